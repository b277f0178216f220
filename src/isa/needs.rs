//! What a form needs of a module, and what a module has.

use std::fmt;

use smallvec::{SmallVec, smallvec};

use super::{Target, Version, grammar, malformed};

/// The `.version` and `.target` of a module.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Platform {
    pub version: Version,
    pub target: Target,
}

impl Platform {
    const FIRST: Self = Self { version: Version::new(1, 0), target: Target::FIRST };

    fn provides(self, required: Self) -> bool {
        self.version >= required.version && self.target.provides(required.target)
    }

    /// The lowest platform that provides both, if either one's target provides the other's.
    fn join(self, other: Self) -> Option<Self> {
        let (ours, theirs) = (self.target, other.target);
        let target = [ours, theirs].into_iter().find(|target| target.provides(ours) && target.provides(theirs))?;
        Some(Self { version: self.version.max(other.version), target })
    }

    /// Reads `8.6`, `sm_100` or `sm_89@8.1`.
    fn parse_requirement(text: &str) -> Option<Self> {
        text.split(['@']).try_fold(Self::FIRST, |platform, part| match part.starts_with("sm_") {
            true => Some(Self { target: part.parse().ok()?, ..platform }),
            false => Some(Self { version: part.parse().ok()?, ..platform }),
        })
    }
}

/// A minimum version and target, or several to choose from. It displays as "PTX 8.6 and sm_100".
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Needs(SmallVec<[Platform; 2]>);

impl Needs {
    pub(super) fn nothing() -> Self {
        Self(smallvec![Platform::FIRST])
    }

    /// A module must provide one of these. A version here may be older than the target beside it.
    pub fn alternatives(&self) -> &[Platform] {
        &self.0
    }

    pub fn are_met_by(&self, platform: Platform) -> bool {
        self.0.iter().any(|&required| platform.provides(required))
    }

    /// Adds a requirement as the grammar spells it: `a|b` or a `$set`, of which one must be met.
    pub(super) fn add(&mut self, text: &'static str) {
        let mut both = Self(SmallVec::new());
        for alternative in grammar::expand(text).split(['|']) {
            let added = Platform::parse_requirement(alternative).unwrap_or_else(|| malformed(text));
            for joined in self.0.iter().filter_map(|known| known.join(added)) {
                if !both.are_met_by(joined) {
                    both.0.push(joined);
                }
            }
        }
        *self = if both.0.is_empty() { malformed(text) } else { both };
    }
}

impl fmt::Display for Needs {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        for (index, group) in self.0.chunk_by(|a, b| a.version == b.version).enumerate() {
            write!(out, "{}PTX {}", if index == 0 { "" } else { ", or " }, group[0].version)?;
            for (index, required) in group.iter().filter(|required| required.target != Target::FIRST).enumerate() {
                write!(out, " {} {}", if index == 0 { "and" } else { "or" }, required.target)?;
            }
        }
        Ok(())
    }
}
