//! From the text of a function's body to its instructions.
//!
//! `general` defines the language and reports every error. `fast` takes the instructions that look like one which
//! `general` has accepted before, as `form_cache` records.

mod check;
mod fast;
mod form_cache;
mod general;
mod labels;
mod scopes;

pub(crate) use check::{check_availability, constant_bits, role_at, role_of};
