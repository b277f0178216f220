//! The instruction set: what each instruction reads, writes and needs, loaded from `grammar/`.

mod by_form;
mod form;
mod grammar;
mod intern;
mod needs;
mod retired;
mod row;
mod shape;
mod slot;
mod special;
mod target;
mod words;

pub(crate) use by_form::ByForm;
pub use form::{Access, Effect, Form, Role, Takes};
pub use grammar::rows;
pub use needs::{Needs, Platform};
pub use row::Row;
pub use shape::Shape;
pub(crate) use shape::Shapes;
pub use special::SpecialRegister;
pub use target::{Target, Version};
pub use words::{Class, Modifier, Modifiers, Opcode, Type};

/// The lines of a file in `grammar/` that are neither blank nor comments.
fn data_lines(text: &'static str) -> impl Iterator<Item = &'static str> {
    text.lines().filter(|line| !line.is_empty() && !line.starts_with("//"))
}

/// Stops at a fault in `grammar/`. The files are embedded and the tests read every line, so no input leads here.
fn malformed(text: &str) -> ! {
    panic!("malformed grammar at `{text}`")
}
