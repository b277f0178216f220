//! What a run did, in forms for people and for programs.

mod changes;
mod collector;
mod copies;
mod diff;
mod html;
mod json;
mod lines;
mod locator;
mod retargeting;
mod summary;
mod table;
mod view;

pub use collector::{Formats, Part, Report};
pub use diff::UnifiedDiff;
pub use retargeting::Retargeting;
pub use table::Table;
pub use view::ModuleView;
