//! Runs the `ptx-opt` binary as its users do.

#![cfg(all(feature = "cli", unix))]

mod bench;
mod commands;
mod compare;
mod diff;
mod faults;
mod files;
mod inspect;
mod pack;
mod prove;
mod recording;
mod reports;
mod run;
mod specialize;
#[path = "../stand_in/mod.rs"]
mod stand_in;
mod support;
mod tune;
mod tune_in_builds;
mod verify;
mod wrap;
