//! The instruction set: what each instruction reads, writes and needs, loaded from `grammar/`.

mod form;
mod words;

pub use form::{Access, Effect, Form, Role, Takes};
pub use words::{Class, Modifier, Modifiers, Opcode, Type};
