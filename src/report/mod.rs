//! What a run did, in forms for people and for programs.

mod collector;
pub mod diff;
mod html;
mod json;
mod locator;
mod summary;
mod table;
mod view;

pub use collector::{Formats, Part, Report};
pub use table::Table;
pub use view::ModuleView;
