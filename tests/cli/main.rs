//! Runs the `ptx-opt` binary as its users do.

#![cfg(all(feature = "cli", unix))]

mod commands;
mod diff;
mod faults;
mod files;
mod support;
mod verify;
mod wrap;
