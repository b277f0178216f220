//! The measures of a function's machine code, and what counts as better or worse.

use serde::Serialize;

/// The cost of one function's SASS, and static counts over it, subroutines that ptxas appends to it included.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct KernelStats {
    /// The instructions that the average warp executes. [`Assembly::estimate_costs`](super::Assembly::estimate_costs)
    /// fills it in.
    pub executed: f64,
    /// Whether `executed` comes from launches, and not from a guess.
    pub is_launched: bool,
    /// What `executed` would be without launches.
    #[serde(skip)]
    pub guessed: f64,
    /// Every instruction but `NOP`.
    pub instructions: u32,
    /// Those on a cycle of the control-flow graph.
    pub in_loops: u32,
    /// Those that run at a fraction of the full rate: `MUFU`, most conversions and FP64.
    pub slow: u32,
    /// Those in ptxas's own subroutines, such as the slow path of a division.
    pub cold: u32,
    /// Registers per thread. ptxas reports them for kernels only.
    pub registers: u32,
    /// Bytes of spill stores and loads.
    pub spills: u32,
    /// Warps per multiprocessor that the registers and the target allow.
    pub warps: u32,
    #[serde(skip)]
    pub is_kernel: bool,
}

/// How a function's machine code changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum CostChange {
    /// Executes less, and is not worse.
    Better,
    Same,
    /// Executes more, spills more or fits fewer warps.
    Worse,
}

impl KernelStats {
    pub fn versus(&self, before: &Self) -> CostChange {
        let (after, before) = (self.on_the_basis_of(before), before.on_the_basis_of(self));
        if after.executed > before.executed || after.takes_more_room_than(&before) {
            CostChange::Worse
        } else if after.executed < before.executed {
            CostChange::Better
        } else {
            CostChange::Same
        }
    }

    /// Whether it spills more or fits fewer warps. If not, it also allows as large a block.
    pub fn takes_more_room_than(&self, before: &Self) -> bool {
        self.spills > before.spills || self.warps < before.warps
    }

    /// A count from launches cannot be held against a guess, so where only one version has that, both are guessed.
    pub(super) fn on_the_basis_of(&self, other: &Self) -> Self {
        if other.is_launched { *self } else { Self { executed: self.guessed, is_launched: false, ..*self } }
    }
}

/// On every target a multiprocessor has four partitions, each with 512 registers a lane, given out in eights.
pub(super) fn warps_for(registers: u32, sm: u32) -> u32 {
    let slots = match sm {
        75 | 107 => 32,
        86..=89 | 101 | 110.. => 48,
        _ => 64,
    };
    slots.min(4 * (512 / registers.max(1).next_multiple_of(8)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn occupancy_falls_in_steps_from_the_limit_of_the_target() {
        let warps = |sm| [0, 32, 33, 40, 41, 64, 65, 128, 129, 255].map(|registers| warps_for(registers, sm));
        assert_eq!(warps(90), [64, 64, 48, 48, 40, 32, 28, 16, 12, 8]);
        assert_eq!(warps(120), [48, 48, 48, 48, 40, 32, 28, 16, 12, 8]);
        assert_eq!(warps(75), [32, 32, 32, 32, 32, 32, 28, 16, 12, 8]);
    }

    #[test]
    fn a_smaller_largest_block_always_shows_as_fewer_warps() {
        let largest_block = |registers: u32| (65536 / (32 * registers.next_multiple_of(8)) / 4 * 4 * 32).min(1024);
        for (sm, registers) in [75, 90, 120].into_iter().flat_map(|sm| (1..255).map(move |registers| (sm, registers))) {
            let shrinks = largest_block(registers + 1) < largest_block(registers);
            assert!(!shrinks || warps_for(registers + 1, sm) < warps_for(registers, sm), "{registers} on sm_{sm}");
        }
    }

    #[test]
    fn what_runs_decides_and_not_the_size() {
        let before =
            KernelStats { executed: 50.0, is_launched: true, instructions: 100, warps: 48, ..KernelStats::default() };
        let faster = KernelStats { executed: 40.0, instructions: 200, ..before };
        assert_eq!(faster.versus(&before), CostChange::Better);
        assert_eq!(before.versus(&faster), CostChange::Worse);
        assert_eq!(KernelStats { instructions: 10, ..before }.versus(&before), CostChange::Same);
        assert_eq!(KernelStats { spills: 4, ..faster }.versus(&before), CostChange::Worse);
        assert_eq!(KernelStats { warps: 40, ..faster }.versus(&before), CostChange::Worse);
        assert_eq!(KernelStats { is_launched: false, guessed: 1.0, ..faster }.versus(&before), CostChange::Worse);
    }
}
