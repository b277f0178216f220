//! The state that both versions start from. Nothing exists until the first of them reads it.

use fastrand::Rng;
use rustc_hash::FxHashMap;

use super::clues::CHANGE;
use super::memory::{Bytes, Memory};
use super::partial::Partial;
use super::usage::{Content, Usage};
use super::values::{Mood, mix};
use crate::semantics::mask;

/// A place where a value enters the function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Site {
    /// One of the twelve numbers that describe a launch and a thread in it.
    Launch(u8),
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
    /// The most instructions that a thread runs.
    pub fuel: u64,
}

/// The first value that a site gave.
#[derive(Clone, Copy, Debug)]
pub struct Draw {
    pub site: Site,
    pub usage: Usage,
    pub value: Partial,
    /// The bit that stands for the site in a set of origins. Late sites share theirs.
    pub origin: u64,
}

pub struct Inputs<'a> {
    pub trial: &'a Trial,
    /// Constants that the code compares with.
    constants: &'a [u64],
    pub control: Mood,
    data: Mood,
    memory: Memory,
    pub draws: Vec<Draw>,
    origins: FxHashMap<Site, u64>,
}

impl<'a> Inputs<'a> {
    pub fn new(trial: &'a Trial, constants: &'a [u64]) -> Self {
        let (control, data) = (Mood::new(trial.control_seed), Mood::new(trial.data_seed));
        let (memory, draws, origins) = Default::default();
        Self { trial, constants, control, data, memory, draws, origins }
    }

    /// What memory holds at the start.
    pub fn read(&mut self, address: u64, width: u32, site: Site, usage: Usage) -> Bytes {
        let known = self.memory.read(address, width);
        if known.present == mask(width) {
            return known;
        }
        let bits = self.trial.pins.get(&site).copied().unwrap_or_else(|| {
            let is_control = usage.steers && !matches!(usage.content, Content::Float(_));
            let (seed, mood) =
                if is_control { (self.trial.control_seed, self.control) } else { (self.trial.data_seed, self.data) };
            mood.value(&mut Rng::with_seed(mix(seed, address)), usage, width, self.constants)
        });
        let value = Partial::exact(bits, width);
        let bytes = known.over(Bytes::new(value, self.note(site, usage, value)));
        self.memory.write(address, bytes);
        bytes
    }

    /// Records what a site gave, and returns its origin.
    pub fn note(&mut self, site: Site, usage: Usage, value: Partial) -> u64 {
        const OWN_BITS: usize = 44;
        *self.origins.entry(site).or_insert_with(|| {
            let number = self.draws.len();
            let origin =
                1 << if number < OWN_BITS { number } else { OWN_BITS + number % (CHANGE.ilog2() as usize - OWN_BITS) };
            self.draws.push(Draw { site, usage, value, origin });
            origin
        })
    }

    /// The origin of a site that has given a value.
    pub fn origin(&self, site: Site) -> u64 {
        self.origins.get(&site).copied().unwrap_or(0)
    }
}
