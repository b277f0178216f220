//! The measures of a function's machine code, and what counts as better or worse.

use serde::Serialize;

/// Static counts over one function's SASS, subroutines that ptxas appends to it included.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct KernelStats {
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
    /// Warps per multiprocessor that the registers allow.
    pub warps: u32,
    #[serde(skip)]
    pub is_kernel: bool,
    /// Outermost loops.
    #[serde(skip)]
    pub loops: u32,
    /// Loads, stores and atomics on global and shared memory.
    #[serde(skip)]
    pub accesses: u32,
    #[serde(skip)]
    pub accesses_in_loops: u32,
}

/// How a function's machine code changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    /// Fewer instructions, and not worse.
    Better,
    Same,
    /// More instructions, more spills or fewer warps.
    Worse,
}

impl KernelStats {
    pub fn versus(&self, before: &Self) -> Verdict {
        if self.instructions > before.instructions || self.spills > before.spills || self.warps < before.warps {
            Verdict::Worse
        } else if self.instructions < before.instructions {
            Verdict::Better
        } else {
            Verdict::Same
        }
    }

    /// Whether ptxas seems to have unrolled a loop less than it did `before`, which shortens the code and not the
    /// work. Rewrites leave loops and memory accesses alone, so a change in their number comes from unrolling.
    pub fn is_less_unrolled_than(&self, before: &Self) -> bool {
        let reshaped = (self.loops, self.accesses_in_loops) != (before.loops, before.accesses_in_loops);
        self.loops > 0 && reshaped && self.accesses <= before.accesses
    }
}

/// A multiprocessor has four partitions, each with 16 warp slots and 512 registers a lane, given out in eights.
pub(super) fn warps_for(registers: u32) -> u32 {
    4 * (512 / registers.max(1).next_multiple_of(8)).min(16)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn occupancy_falls_in_steps() {
        assert_eq!([0, 32, 33, 40, 41, 64, 65, 128, 129, 255].map(warps_for), [64, 64, 48, 48, 40, 32, 28, 16, 12, 8]);
    }

    #[test]
    fn shorter_code_is_still_worse_if_it_spills_or_loses_warps() {
        let before = KernelStats { instructions: 100, registers: 33, warps: 48, ..KernelStats::default() };
        let shorter = KernelStats { instructions: 90, ..before };
        assert_eq!(shorter.versus(&before), Verdict::Better);
        assert_eq!(before.versus(&shorter), Verdict::Worse);
        assert_eq!(KernelStats { registers: 40, ..before }.versus(&before), Verdict::Same);
        assert_eq!(KernelStats { spills: 4, ..shorter }.versus(&before), Verdict::Worse);
        assert_eq!(KernelStats { warps: 40, ..shorter }.versus(&before), Verdict::Worse);
    }
}
