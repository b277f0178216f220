//! A change of a module's `.target`.

use serde::Serialize;

use crate::syntax::Module;

#[derive(Serialize)]
pub struct Retargeting {
    before: Directives,
    after: Directives,
}

#[derive(Serialize)]
struct Directives {
    target: String,
    version: String,
}

impl Retargeting {
    /// `None` if two versions of a module have the same target.
    pub fn between(before: &[u8], after: &[u8]) -> Option<Self> {
        let directives = |text| {
            let platform = Module::parse(text).ok()?.platform;
            Some(Directives { target: platform.target.to_string(), version: platform.version.to_string() })
        };
        let (before, after) = (directives(before)?, directives(after)?);
        (before.target != after.target).then_some(Self { before, after })
    }
}
