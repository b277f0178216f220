//! Runs the sampled blocks of a launch as a GPU would, and counts how often a warp executes each instruction.
//!
//! All warps of a block share memory and wait for each other at barriers, and calls are followed. Lanes that diverge
//! meet again at the branch's post-dominator. Instructions without semantics here, such as `mma`, give zero, and
//! predicates among their results are true, so that waits end.

mod code;
mod lanes;
mod memory;
mod printf;
mod warp;

use rayon::prelude::*;

use super::interpreter::geometry::Geometry;
use super::interpreter::launch_memory::LaunchMemory;
use super::interpreter::variables::ModuleScope;
use crate::Error;
use crate::launch::Binding;
use crate::syntax::{FunctionOutline, Module};
use code::Code;
use memory::BlockMemory;
use warp::{Block, Tally, Warp};

/// The instructions that the warps of one block may execute in all.
const FUEL: u64 = 8_000_000;

#[derive(Clone, Debug)]
pub struct ExecutionCounts {
    /// Each instruction of the kernel and of the functions that it may call, in the order of the source.
    pub instructions: Vec<InstructionCounts>,
    /// False if a block ran out of fuel, trapped or went too deep in calls. The counts are then too low.
    pub is_complete: bool,
    /// What the blocks printed, one after the other.
    pub printed: String,
}

/// Averages over the warps of the sampled blocks.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct InstructionCounts {
    /// Where the instruction starts in the source.
    pub offset: usize,
    /// How often it is issued, even with a false guard.
    pub executed: f64,
    /// How often its guard holds in some lane. For a branch, that is how often it is taken.
    pub taken: f64,
    /// How often the lanes disagree on its guard or its target. Such a branch both is taken and falls through.
    pub diverged: f64,
}

impl ExecutionCounts {
    /// `binding` must be bound to `kernel`. Fails if the kernel or a function that it names is not valid.
    pub fn measure(module: &Module, kernel: &FunctionOutline, binding: &Binding) -> Result<Self, Error> {
        Self::sample(module, kernel, binding, u64::MAX)
    }

    /// Quicker and rougher: only so many warps of each block run, so a reduction over the block gets other values.
    pub fn sample(
        module: &Module,
        kernel: &FunctionOutline,
        binding: &Binding,
        most_warps: u64,
    ) -> Result<Self, Error> {
        let all_warps = binding.launch.threads_per_block().div_ceil(32);
        let count = all_warps.min(most_warps);
        let chosen: Vec<_> = (0..count).map(|part| (2 * part + 1) * all_warps / (2 * count)).collect();
        let scope = ModuleScope::new(module);
        let functions = code::parse_reachable(&scope, kernel)?;
        let launch = LaunchMemory::new(binding, 0);
        let code = Code::new(&scope, &functions, &launch);
        let blocks =
            binding.launch.sampled_blocks().into_par_iter().map(|block| Geometry::given(binding.launch, block));
        let blocks: Vec<_> = blocks.map(|geometry| run_block(&code, &launch, geometry, &chosen)).collect();
        let warps = (blocks.len() as u64 * count).max(1) as f64;
        let mut instructions = Vec::new();
        for (index, function) in functions.iter().enumerate() {
            instructions.extend(function.instructions().map(|(id, instruction)| {
                let mean = |field: fn(&Tally) -> u64| {
                    blocks.iter().map(|(tallies, ..)| field(&tallies[index][id.index()])).sum::<u64>() as f64 / warps
                };
                let (executed, taken, diverged) =
                    (mean(|one| one.executed), mean(|one| one.taken), mean(|one| one.diverged));
                InstructionCounts { offset: instruction.span.start as usize, executed, taken, diverged }
            }));
        }
        instructions.sort_by_key(|instruction| instruction.offset);
        let printed = blocks.iter().map(|(.., printed)| printed.as_str()).collect();
        Ok(Self { instructions, is_complete: blocks.iter().all(|&(_, is_complete, _)| is_complete), printed })
    }

    /// The instructions that the average warp executes.
    pub fn total(&self) -> f64 {
        self.instructions.iter().map(|instruction| instruction.executed).sum()
    }
}

/// Returns the tallies by function and instruction, whether the block ran to its end, and what it printed.
fn run_block(code: &Code, launch: &LaunchMemory, geometry: Geometry, warps: &[u64]) -> (Vec<Vec<Tally>>, bool, String) {
    let tallies = code.functions.iter().map(|one| vec![Tally::default(); one.program.steps.len()]).collect();
    let mut block = Block {
        code,
        memory: BlockMemory::new(code, launch),
        tallies,
        fuel: FUEL * warps.len() as u64 / geometry.warp_count(),
        is_faulty: false,
        printed: String::new(),
    };
    let mut warps: Vec<_> = warps.iter().map(|&index| Warp::new(code, geometry.warp(index).collect())).collect();
    while block.fuel > 0 && !warps.iter().all(Warp::has_ended) {
        warps.iter_mut().for_each(|warp| warp.run(&mut block));
        // Barriers are not told apart: all open once no warp can go on.
        if !warps.iter().any(Warp::can_run) {
            let votes =
                warps.iter().map(|warp| warp.barrier_votes(&block)).fold([0; 2], |[a, b], [c, d]| [a + c, b + d]);
            warps.iter_mut().for_each(|warp| warp.leave_barrier(code, votes));
        }
    }
    (block.tallies, block.fuel > 0 && !block.is_faulty, block.printed)
}
