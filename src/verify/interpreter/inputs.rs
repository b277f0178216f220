//! The state that both versions start from. Nothing exists until the first of them reads it.

use fastrand::Rng;
use rustc_hash::FxHashMap;

use super::launch_memory::LaunchMemory;
use super::memory::{Bytes, Memory};
use super::partial::Partial;
use super::taint::CHANGE;
use super::usage::{Content, Usage};
use super::values::{Distribution, mix};
use crate::semantics::mask;

/// A place where a value enters the function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Site {
    /// One of the twelve numbers that describe a launch and a thread in it.
    Geometry(u8),
    /// A `.reg` parameter.
    Register(u32),
    /// An element of the result of a load, a call or an uninterpreted instruction.
    Result { at: u32, element: u16 },
}

/// All that decides one run.
#[derive(Clone, Debug)]
pub struct Trial {
    /// For the launch and the values that steer.
    pub control_seed: u64,
    /// For all other values.
    pub data_seed: u64,
    /// The sites that give a chosen value.
    pub pins: FxHashMap<Site, u64>,
    /// Chosen contents of memory, by key. They come before the pins of sites, and hold for both versions' loads.
    pub memory: Memory,
    /// The most instructions that a thread runs.
    pub fuel: u64,
    /// If not zero, pointers are only this well aligned, and variables only as well as they are declared.
    pub skew: u64,
    /// Whether pointers were moved on purpose, so that the trial counts only if the version before stays aligned.
    pub must_be_aligned: bool,
}

impl Trial {
    pub fn new(control_seed: u64, data_seed: u64, fuel: u64) -> Self {
        let (pins, memory) = Default::default();
        Self { control_seed, data_seed, pins, memory, fuel, skew: 0, must_be_aligned: false }
    }

    /// Makes the site of a draw give another value.
    pub fn pin(&mut self, draw: &Draw, bits: u64) {
        let value = Partial::exact(bits, draw.value.width);
        self.pins.insert(draw.site, value.bits);
        if let Some(key) = draw.key.filter(|&key| self.memory.read(key, value.width).present != 0) {
            self.pin_memory(key, value);
        }
    }

    pub fn pin_memory(&mut self, key: u64, value: Partial) {
        self.memory.write(key, Bytes::new(value, 0));
    }

    /// Whether arithmetic gives the one NaN that GPUs give, so that integer code which reads it has a defined result.
    pub fn has_canonical_nans(&self) -> bool {
        self.data_seed % 3 == 1
    }
}

/// The first value that a site gave.
#[derive(Clone, Copy, Debug)]
pub struct Draw {
    pub site: Site,
    /// Where in memory, unless it is part of the geometry.
    pub key: Option<u64>,
    pub usage: Usage,
    pub value: Partial,
    /// The bit that stands for the site in a set of origins. Late sites share theirs.
    pub origin: u64,
}

pub struct Inputs<'a> {
    pub trial: &'a Trial,
    /// Constants that the code compares with.
    constants: &'a [u64],
    pub control: Distribution,
    data: Distribution,
    memory: Memory,
    /// The bytes that `ld.global.nc` has read.
    read_only: Memory,
    /// The buffers of a launch from a launch file.
    pub launch: Option<&'a LaunchMemory<'a>>,
    pub draws: Vec<Draw>,
    origins: FxHashMap<Site, u64>,
}

impl<'a> Inputs<'a> {
    pub fn new(trial: &'a Trial, constants: &'a [u64]) -> Self {
        let (control, data) = (Distribution::new(trial.control_seed), Distribution::new(trial.data_seed));
        let (memory, read_only, draws, origins) = Default::default();
        Self { trial, constants, control, data, memory, read_only, launch: None, draws, origins }
    }

    pub fn with_launch(self, launch: &'a LaunchMemory<'a>) -> Self {
        Self { launch: Some(launch), ..self }
    }

    /// The key of what a load finds at an address: that of the current epoch, unless the contents never change.
    pub fn key_of_load(&mut self, address: u64, key: u64, width: u32, is_read_only: bool, is_reference: bool) -> u64 {
        if is_read_only && is_reference {
            self.read_only.write(address, Bytes::new(Partial::exact(0, width), 0));
        }
        let is_unchanging = is_read_only
            || key == address
            || self.launch.is_some_and(|launch| launch.read(address, 8).is_some())
            || self.read_only.read(address, width).present != 0 && self.memory.read(key, width).present == 0;
        if is_unchanging { address } else { key }
    }

    /// The contents at a key that some thread has read.
    pub fn known(&self, key: u64, width: u32) -> Bytes {
        self.memory.read(key, width)
    }

    /// The contents at a key. Only the version before has sites.
    pub fn read(&mut self, key: u64, width: u32, site: Option<Site>, usage: Usage) -> Bytes {
        let known = self.memory.read(key, width);
        if known.present == mask(width) {
            return known;
        }
        let pinned = site.and_then(|site| self.trial.pins.get(&site).copied());
        let given = pinned.or_else(|| self.launch?.read(key, width));
        let below = Partial::exact(given.unwrap_or_else(|| self.invent(key, width, usage)), width);
        let value = self.trial.memory.read(key, width).over(Bytes::new(below, 0)).value(width);
        let origins = site.map_or(0, |site| self.note(site, Some(key), usage, value));
        let bytes = known.over(Bytes::new(value, origins));
        self.memory.write(key, bytes);
        bytes
    }

    fn invent(&self, key: u64, width: u32, usage: Usage) -> u64 {
        let is_control = usage.steers && !matches!(usage.content, Content::Float(_));
        let (seed, distribution) =
            if is_control { (self.trial.control_seed, self.control) } else { (self.trial.data_seed, self.data) };
        let bits = distribution.value(&mut Rng::with_seed(mix(seed, key)), usage, width, self.constants);
        let is_skewed = usage.content == Content::Pointer && mix(self.trial.data_seed, key) & 1 == 0;
        bits.wrapping_add(if is_skewed { self.trial.skew } else { 0 })
    }

    /// Records what a site gave, and returns its origin.
    pub fn note(&mut self, site: Site, key: Option<u64>, usage: Usage, value: Partial) -> u64 {
        const OWN_BITS: usize = 44;
        *self.origins.entry(site).or_insert_with(|| {
            let number = self.draws.len();
            let origin =
                1 << if number < OWN_BITS { number } else { OWN_BITS + number % (CHANGE.ilog2() as usize - OWN_BITS) };
            self.draws.push(Draw { site, key, usage, value, origin });
            origin
        })
    }

    /// The origin of a site that has given a value.
    pub fn origin(&self, site: Site) -> u64 {
        self.origins.get(&site).copied().unwrap_or(0)
    }
}
