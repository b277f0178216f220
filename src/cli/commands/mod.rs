//! One file for each command: its arguments, and what it does with them.

pub mod bench;
pub mod compare;
pub mod inspect;
#[cfg(unix)]
pub mod jit;
pub mod launches;
pub mod optimize;
pub mod prove;
pub mod rules;
#[cfg(unix)]
pub mod run;
pub mod validate;
pub mod verify;
pub mod wrap;
