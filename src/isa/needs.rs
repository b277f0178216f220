//! What a form needs of a module, and what a module has.

use std::fmt;

use super::{Target, Version, grammar, malformed};

/// The `.version` and `.target` of a module.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Platform {
    pub version: Version,
    pub target: Target,
}

/// A minimum version and target. It displays as "PTX 8.6 and sm_100".
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Needs {
    version: Version,
    targets: Vec<Target>,
}

impl Needs {
    pub(super) const NOTHING: Self = Self { version: Version::new(1, 0), targets: Vec::new() };

    /// The lowest version. The target may need a higher one.
    pub fn version(&self) -> Version {
        self.version
    }

    /// A module's target must provide one of these. Empty if any target will do.
    pub fn targets(&self) -> &[Target] {
        &self.targets
    }

    pub fn are_met_by(&self, platform: Platform) -> bool {
        platform.version >= self.version && self.admits(platform.target)
    }

    fn admits(&self, target: Target) -> bool {
        self.targets.is_empty() || provides_any(target, &self.targets)
    }

    /// Adds a requirement as the grammar spells it: a version, or targets of which one must be provided.
    pub(super) fn add(&mut self, text: &'static str) {
        if text.starts_with(|first: char| first.is_ascii_digit()) {
            self.version = self.version.max(text.parse().unwrap_or_else(|_| malformed(text)));
            return;
        }
        let names = text.strip_prefix('$').map_or(text, grammar::set_text).split('|');
        let added: Vec<Target> = names.map(|name| name.parse().unwrap_or_else(|_| malformed(text))).collect();
        let mut both: Vec<Target> = added.iter().copied().filter(|&target| self.admits(target)).collect();
        for &target in &self.targets {
            if provides_any(target, &added) && !both.contains(&target) {
                both.push(target);
            }
        }
        if both.is_empty() {
            malformed(text);
        }
        self.targets = both;
    }
}

fn provides_any(target: Target, required: &[Target]) -> bool {
    required.iter().any(|&required| target.provides(required))
}

impl fmt::Display for Needs {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "PTX {}", self.version)?;
        for (index, target) in self.targets.iter().enumerate() {
            write!(out, " {} {target}", if index == 0 { "and" } else { "or" })?;
        }
        Ok(())
    }
}
