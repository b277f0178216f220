//! Runs one version of a function, thread by thread, from an invented state, and records what each thread does.

pub mod geometry;
pub mod inputs;
pub mod launch_memory;
pub mod memory;
pub mod partial;
pub mod program;
pub mod taint;
pub mod tape;
pub mod thread;
pub mod trace;
pub mod usage;
pub mod values;
pub mod variables;
pub mod versions;
mod view;
pub mod warp;
