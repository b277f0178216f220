//! Checks the semantics against things that share no code with it.

mod folding;
mod forms;
mod ieee;
mod manual;
mod symbolic;
