//! The trials that a launch file gives.

use crate::launch::Binding;
use crate::verify::compare::{Extent, Outcome, Pair};
use crate::verify::interpreter::geometry::Geometry;
use crate::verify::interpreter::inputs::{Inputs, Trial};
use crate::verify::interpreter::launch_memory::LaunchMemory;
use crate::verify::interpreter::memory::Window;
use crate::verify::interpreter::partial::Partial;

/// The instructions that one thread may run.
const FUEL: u64 = 200_000;
/// The instructions after which no further warp of a launch is begun.
const BUDGET: u64 = 6_000_000;

/// Runs the warps of a launch's sampled blocks, the first and last of each block first, until one differs.
pub fn run(
    pair: &Pair,
    binding: &Binding,
    seed: u64,
    effort: f64,
    mut account: impl FnMut(&Outcome),
) -> Option<String> {
    let memory = LaunchMemory::new(binding, seed);
    let mut trial = Trial::new(seed, seed, (FUEL as f64 * effort) as u64);
    for program in &pair.programs {
        for (symbol, bytes) in
            program.symbols_of(&program.function.outline.parameters).into_iter().zip(&memory.parameters)
        {
            let Some(symbol) = symbol else { continue };
            let start = Window::Parameter.generic(program.symbols[symbol].address);
            (start..).zip(bytes).for_each(|(address, &byte)| trial.pin_memory(address, Partial::exact(byte.into(), 8)));
        }
    }
    let blocks: Vec<_> =
        binding.launch.sampled_blocks().into_iter().map(|block| Geometry::given(binding.launch, block)).collect();
    let last = blocks.first()?.warp_count() - 1;
    let mut spent = 0;
    for (warp, block) in (0..=last).flat_map(|turn| blocks.iter().map(move |block| (turn, block))) {
        let mut threads: Vec<_> = block.warp(if warp % 2 == 0 { warp / 2 } else { last - warp / 2 }).collect();
        // Whether warps agree on a barrier shows only if two run in one trial.
        if pair.may_regroup && warp == 0 && last > 0 {
            threads.extend(block.warp(last));
        }
        let outcome =
            pair.compare_threads(Inputs::new(&trial, &pair.constants).with_launch(&memory), Extent::Warp, &threads);
        account(&outcome);
        spent += outcome.cost;
        if let Some(difference) = outcome.difference {
            return Some(format!("{difference}\nof the launch `{}`", binding.launch.label().escape_debug()));
        }
        if spent as f64 > BUDGET as f64 * effort {
            break;
        }
    }
    None
}
