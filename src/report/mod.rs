//! What a run did, in forms for people and for programs.

pub mod diff;
