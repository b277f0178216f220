//! PTX versions and GPU targets.

use std::fmt;
use std::str::FromStr;
use std::sync::LazyLock;

use super::{data_lines, malformed};

/// A PTX ISA version, as in `.version 9.4`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Version {
    pub major: u16,
    pub minor: u16,
}

impl Version {
    /// The newest version that the grammar describes.
    pub const NEWEST: Self = Self::new(9, 5);
    /// An older module may need what has gone since: variables outside the ABI, or `mad.f32` without a rounding.
    pub(crate) const OLDEST_RAISED: Self = Self::new(3, 2);

    pub const fn new(major: u16, minor: u16) -> Self {
        Self { major, minor }
    }
}

impl FromStr for Version {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parse = || text.split_once('.').and_then(|(major, minor)| Some(Self::new(number(major)?, number(minor)?)));
        parse().ok_or_else(|| format!("`{text}` is not a PTX version such as 9.4"))
    }
}

impl fmt::Display for Version {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}.{}", self.major, self.minor)
    }
}

/// Which GPUs run the code of a target. The narrower the reach, the more features it has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Reach {
    /// No suffix: every later GPU.
    Later,
    /// `f`: the later members of its family.
    Family,
    /// `a`: that GPU only.
    Single,
}

/// A GPU target, as in `.target sm_90a`. Targets that `grammar/targets.txt` lacks parse too.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Target {
    number: u16,
    reach: Reach,
}

/// The first target whose threads are scheduled one by one, and not as whole warps.
const INDEPENDENT_THREADS: u32 = 70;
/// Before this target, every f32 instruction flushes subnormals, and an f64 may be computed as an f32.
const IEEE_FLOATS: u32 = 20;

impl Target {
    /// The target that every other provides.
    pub(super) const FIRST: Self = Self { number: 10, reach: Reach::Later };

    /// The number in the name: 90 for `sm_90a`. Compare targets with [`Self::provides`], not by number.
    pub fn number(self) -> u32 {
        self.number.into()
    }

    /// The first version that has this target, or `None` if the target is unknown.
    pub fn min_version(self) -> Option<Version> {
        self.known().map(|known| known.since)
    }

    /// Every target in the grammar, by rising number.
    pub fn all() -> impl Iterator<Item = Self> {
        KNOWN.iter().map(|known| known.target)
    }

    pub fn has_ieee_floats(self) -> bool {
        self.number() >= IEEE_FLOATS
    }

    /// Whether this target has every feature of `required`.
    pub fn provides(self, required: Self) -> bool {
        match required.reach {
            Reach::Later => self.number >= required.number,
            Reach::Family => {
                self.reach != Reach::Later && self.number >= required.number && self.family() == required.family()
            }
            Reach::Single => self == required,
        }
    }

    /// Whether a module for this target keeps its meaning under `new`. The error gives the cause.
    pub fn check_raise_to(self, new: Self) -> Result<(), String> {
        let cause = if new.known().is_none() {
            format!("{new} is not a known target")
        } else if new.number < self.number {
            format!("{new} is a lower target")
        } else if !new.provides(self) {
            format!("the module may use features of {self} that {new} lacks")
        } else if self.has_ieee_floats() != new.has_ieee_floats() {
            format!("floats are computed differently from sm_{IEEE_FLOATS} on")
        } else if self.number() < INDEPENDENT_THREADS && new.number() >= INDEPENDENT_THREADS {
            format!("warps are scheduled differently from sm_{INDEPENDENT_THREADS} on")
        } else {
            return Ok(());
        };
        Err(format!("cannot change the target from {self} to {new}: {cause}"))
    }

    fn known(self) -> Option<&'static Known> {
        KNOWN.iter().find(|known| known.target == self)
    }

    /// The number of the family's first member. An unknown target is a family of its own.
    fn family(self) -> u16 {
        self.known().map_or(self.number, |known| known.family)
    }
}

impl FromStr for Target {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parse = || {
            let name = text.strip_prefix("sm_").or_else(|| text.strip_prefix("compute_"))?;
            let (digits, reach) = match name.split_at_checked(name.len().checked_sub(1)?)? {
                (digits, "a") => (digits, Reach::Single),
                (digits, "f") => (digits, Reach::Family),
                _ => (name, Reach::Later),
            };
            Some(Self { number: number(digits)?, reach })
        };
        parse().ok_or_else(|| format!("`{text}` is not a target such as sm_90, sm_90a or sm_100f"))
    }
}

impl fmt::Display for Target {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let suffix = match self.reach {
            Reach::Later => "",
            Reach::Family => "f",
            Reach::Single => "a",
        };
        write!(out, "sm_{}{suffix}", self.number)
    }
}

/// Reads decimal digits. `str::parse` alone would take a sign too.
fn number(digits: &str) -> Option<u16> {
    digits.parse().ok().filter(|_| !digits.starts_with('+'))
}

/// A line of `grammar/targets.txt`.
struct Known {
    target: Target,
    since: Version,
    family: u16,
}

impl Known {
    fn parse(line: &str) -> Option<Self> {
        let mut fields = line.split_ascii_whitespace();
        let target: Target = fields.next()?.parse().ok()?;
        let since = fields.next()?.parse().ok()?;
        Some(Self { target, since, family: fields.next().map_or(Some(target.number), number)? })
    }
}

static KNOWN: LazyLock<Vec<Known>> = LazyLock::new(|| {
    let lines = data_lines(include_str!("../../grammar/targets.txt"));
    lines.map(|line| Known::parse(line).unwrap_or_else(|| malformed(line))).collect()
});
