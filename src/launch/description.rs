//! One launch, apart from any kernel.

use std::fmt::Display;
use std::hash::{Hash, Hasher};
use std::path::Path;

use regex_lite::Regex;

use super::argument::Argument;
use super::buffer::splitmix;
use super::notation::quoted;
use super::origin::LaunchOrigin;
use crate::Error;

/// One `[[launch]]`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Launch {
    pub name: Option<String>,
    /// The end of the module's path.
    pub file: Option<String>,
    pub kernel: KernelPattern,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    /// Bytes of dynamic shared memory.
    pub shared: u32,
    pub varying: Varying,
    pub args: Vec<Argument>,
    pub sample: Sample,
    /// How often the launch ran.
    pub count: u64,
    pub(super) origin: LaunchOrigin,
}

/// Which sizes of a [`Launch`] differ from one time to the next, and so are only typical.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Varying {
    pub grid: [bool; 3],
    pub block: [bool; 3],
    pub shared: bool,
}

/// The blocks that stand for the grid where running all would take too long.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Sample {
    /// So many, spread over the grid.
    Spread(u64),
    /// Linear indices.
    Blocks(Vec<u64>),
}

impl Default for Sample {
    fn default() -> Self {
        Self::Spread(2)
    }
}

impl Launch {
    /// A launch that ran once, with the defaults of a launch file.
    pub fn new(kernel: KernelPattern, grid: [u32; 3], block: [u32; 3], args: Vec<Argument>) -> Self {
        let (varying, sample, origin) = Default::default();
        Self { name: None, file: None, kernel, grid, block, shared: 0, varying, args, sample, count: 1, origin }
    }

    /// The name, or else the kernel as it is written.
    pub fn label(&self) -> &str {
        self.name.as_deref().unwrap_or(self.kernel.as_str())
    }

    pub fn blocks(&self) -> u64 {
        self.grid.into_iter().map(u64::from).fold(1, u64::saturating_mul)
    }

    pub fn threads_per_block(&self) -> u64 {
        self.block.into_iter().map(u64::from).fold(1, u64::saturating_mul)
    }

    /// The `%ctaid` of each sampled block.
    pub fn sampled_blocks(&self) -> Vec<[u32; 3]> {
        let [x, y, _] = self.grid.map(u64::from);
        let coordinates = |index: u64| [index % x, index / x % y, index / (x * y)].map(|one| one as u32);
        match &self.sample {
            Sample::Blocks(indices) => indices.iter().copied().map(coordinates).collect(),
            Sample::Spread(wanted) => {
                // One from each of equal parts, at a random place: even steps could all hit the same column.
                let parts = self.blocks().min(*wanted);
                let start = |part: u64| (u128::from(part) * u128::from(self.blocks()) / u128::from(parts)) as u64;
                let pick = |part| start(part) + splitmix(0, part) % (start(part + 1) - start(part));
                (0..parts).map(pick).map(coordinates).collect()
            }
        }
    }

    /// Whether `file` is left out, or names the last components of `path`. A cubin also goes by the name of its PTX.
    pub fn is_for_file(&self, path: &Path) -> bool {
        let Some(file) = &self.file else { return true };
        let file = file.strip_prefix("./").unwrap_or(file);
        let is_cubin = path.extension().is_some_and(|extension| extension == "cubin");
        path.ends_with(file) || is_cubin && path.with_extension("ptx").ends_with(file)
    }

    /// An error that points at this launch in its file.
    pub fn error(&self, cause: impl Display) -> Error {
        self.error_at(self.origin.kernel, cause)
    }

    pub(super) fn error_at(&self, offset: usize, cause: impl Display) -> Error {
        self.origin.error(offset, format!("launch {}: {cause}", quoted(self.label())))
    }
}

/// A kernel's name, or a regular expression that is found in the name of one kernel.
#[derive(Clone, Debug)]
pub struct KernelPattern(Regex);

impl KernelPattern {
    pub fn new(pattern: &str) -> Result<Self, String> {
        let invalid = |cause| format!("{} is neither a name nor a regular expression: {cause}", quoted(pattern));
        Regex::new(pattern).map(Self).map_err(invalid)
    }

    pub fn as_str(&self) -> &str {
        self.0.as_str()
    }

    pub(super) fn is_found_in(&self, name: &str) -> bool {
        let is_plain = self.as_str().bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        if is_plain { name.contains(self.as_str()) } else { self.0.is_match(name) }
    }
}

impl PartialEq for KernelPattern {
    fn eq(&self, other: &Self) -> bool {
        self.as_str() == other.as_str()
    }
}

impl Eq for KernelPattern {}

impl Hash for KernelPattern {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.as_str().hash(state);
    }
}
