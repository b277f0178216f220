//! Runs the `ptx-opt` binary as its users do.

#![cfg(all(feature = "cli", unix))]

mod commands;
mod compare;
mod diff;
mod faults;
mod files;
mod prove;
mod reports;
mod support;
mod tune;
mod verify;
mod wrap;
