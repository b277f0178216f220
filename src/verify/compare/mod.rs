//! Runs both versions of a function on one trial, and compares what they do.

mod accesses;
mod changes;
mod contraction;
mod convergence;
mod traces;

pub use changes::without_spaces;

use super::interpreter::geometry::Geometry;
use super::interpreter::inputs::{Draw, Inputs, Site, Trial};
use super::interpreter::memory::Window;
use super::interpreter::program::{Action, Convergence, Program};
use super::interpreter::taint::Taint;
use super::interpreter::thread::{Context, Coverage, Progress, Status, Thread};
use super::interpreter::values::mix;
use super::interpreter::warp::{run_alone, run_together};
use crate::ir::OperandKind;
use crate::isa::Opcode;
use contraction::Products;
use traces::{Difference, Traces};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extent {
    /// Quick, and exact unless the function exchanges values between lanes.
    Thread,
    /// The thread's warp, and another of its block if a barrier may have changed.
    Warp,
}

pub struct Pair<'a> {
    /// Before and after.
    pub programs: [Program<'a>; 2],
    /// What the code compares, clamps and masks with.
    pub constants: Vec<u64>,
    /// For each version, by instruction.
    pub is_changed: [Vec<bool>; 2],
    /// Whether a thread that runs alone can only guess at what its neighbours hold.
    pub has_exchanges: bool,
    /// Whether threads may run a barrier, a vote or the like in other groups than before.
    pub may_regroup: bool,
    /// Whether both versions have the same stores in the same order.
    have_one_order: bool,
    pub products: Products,
}

/// What came of one trial.
pub struct Outcome<'a> {
    pub difference: Option<String>,
    /// For each version, the instructions that ran before something was compared.
    pub observed: [Vec<usize>; 2],
    /// Roughly in instructions.
    pub cost: u64,
    pub is_out_of_fuel: bool,
    pub draws: Vec<Draw>,
    /// Of the version before, if one thread ran.
    pub taint: Option<Taint<'a>>,
    /// Those of that thread's accesses, by index, that changed their order with a store.
    pub moved_accesses: Vec<usize>,
}

/// The threads of one version, at their end.
struct Run<'a> {
    threads: Vec<Thread>,
    statuses: Vec<Status>,
    coverage: Coverage,
    taint: Option<Taint<'a>>,
    cost: u64,
}

impl Run<'_> {
    fn has_ended(&self) -> bool {
        self.statuses.iter().all(|&status| status == Status::Ended)
    }
}

impl<'a> Pair<'a> {
    pub fn new(programs: [Program<'a>; 2]) -> Self {
        let steps = || programs.iter().flat_map(|program| &program.steps);
        let tests = steps().filter(|step| {
            matches!(step.form.opcode, Opcode::Setp | Opcode::Set | Opcode::Min | Opcode::Max | Opcode::And)
        });
        let operands = tests.flat_map(|step| step.sources).filter(|operand| operand.kind == OperandKind::Constant);
        let mut constants: Vec<_> = operands.map(|operand| operand.bits).collect();
        constants.sort_unstable();
        constants.dedup();
        let is_changed = changes::changed_instructions(&programs);
        let mut changed = steps().zip(is_changed.iter().flatten()).filter(|(_, is_changed)| **is_changed);
        let may_regroup = steps().any(|step| step.convergence != Convergence::None)
            && changed.any(|(step, _)| step.convergence != Convergence::None || step.action == Action::Branch);
        Self {
            has_exchanges: steps().any(|step| step.action == Action::Exchange),
            may_regroup,
            have_one_order: changes::have_one_order_of_stores(&programs),
            products: Products::new(&programs, &is_changed),
            is_changed,
            programs,
            constants,
        }
    }

    /// Invents a launch for a trial, and runs part of it.
    pub fn compare(&self, trial: &Trial, extent: Extent) -> Outcome<'_> {
        let mut inputs = Inputs::new(trial, &self.constants);
        let geometry = Geometry::new(self.programs[0].function.outline, &mut inputs);
        let (own, last) = (geometry.warp_index(), geometry.warp_count() - 1);
        let has_barriers = || self.programs[0].steps.iter().any(|step| step.convergence == Convergence::Block);
        let threads = match extent {
            Extent::Thread => vec![geometry],
            Extent::Warp if self.may_regroup && last > 0 && has_barriers() => {
                geometry.warp(own).chain(geometry.warp(if own == last { 0 } else { last })).collect()
            }
            Extent::Warp => geometry.warp(own).collect(),
        };
        self.compare_threads(inputs, extent, &threads)
    }

    /// With [`Extent::Warp`], `threads` are whole warps of one block.
    pub fn compare_threads(&self, mut inputs: Inputs, extent: Extent, threads: &[Geometry]) -> Outcome<'_> {
        let trial = inputs.trial;
        let before = self.run(0, &mut inputs, extent, threads.iter().map(|&geometry| (geometry, trial.fuel, None)));
        let draw_count = inputs.draws.len();

        // The version after need not go further than the one before did, and may take longer to get there.
        let limits = before.threads.iter().zip(&before.statuses).map(|(thread, &status)| {
            let fuel = 8 * (trial.fuel - thread.fuel) + self.programs[1].steps.len() as u64;
            let bytes_stored = if self.have_one_order { thread.progress.bytes_stored } else { 0 };
            (thread.geometry, fuel, (status != Status::Ended).then_some(Progress { bytes_stored, ..thread.progress }))
        });
        let after = self.run(1, &mut inputs, extent, limits);

        let is_aligned =
            before.threads.iter().all(|thread| thread.misaligned.is_none()) && self.keeps_promised_alignments(&inputs);
        let is_whole = before.has_ended() && before.threads.iter().all(|thread| !thread.has_unspecified_load);
        let are_accesses_new = is_whole && !accesses::are_alike(&before.threads, &after.threads);
        let difference = self
            .trace_difference(&before, &after, trial)
            .or_else(|| self.misaligned_access(&after).filter(|_| is_whole && is_aligned))
            .or_else(|| are_accesses_new.then(|| self.stray_load(&before, &after, &mut inputs))?)
            .or_else(|| convergence::difference(&self.programs, &self.is_changed[1], &before.threads, &after.threads))
            .or_else(|| {
                is_whole.then(|| {
                    self.products.difference_in_run(&self.programs, [&before.coverage.runs, &after.coverage.runs])
                })?
            })
            .filter(|_| is_aligned || !trial.must_be_aligned);
        inputs.draws.truncate(draw_count);
        let looks_for_moves = are_accesses_new && extent == Extent::Thread;
        Outcome {
            difference: difference.map(|difference| difference + &self.list_inputs(&inputs.draws)),
            cost: before.cost + after.cost + 8 * draw_count as u64,
            is_out_of_fuel: before.statuses.contains(&Status::OutOfFuel),
            observed: [&before, &after].map(|run| run.coverage.observed(self.have_one_order).to_vec()),
            moved_accesses: if looks_for_moves {
                accesses::moved(&before.threads[0], &after.threads[0])
            } else {
                Vec::new()
            },
            draws: inputs.draws,
            taint: before.taint,
        }
    }

    /// `limits` gives each thread its fuel, and the progress at which it stops.
    fn run(
        &self,
        side: usize,
        inputs: &mut Inputs,
        extent: Extent,
        limits: impl Iterator<Item = (Geometry, u64, Option<Progress>)>,
    ) -> Run<'_> {
        let program = &self.programs[side];
        let coin = inputs.trial.pins.values().fold(inputs.trial.data_seed, |coin, &pin| coin ^ mix(pin, 0));
        let taint = (side == 0 && extent == Extent::Thread).then(|| Taint::new(program, &self.is_changed[0], coin));
        let mut context =
            Context { taint, is_warp: extent == Extent::Warp, ..Context::new(program, inputs, side == 0) };
        let mut threads: Vec<_> =
            limits.map(|(geometry, fuel, limit)| Thread::new(&mut context, geometry, fuel, limit)).collect();
        let fuel_left = |threads: &[Thread]| threads.iter().map(|thread| thread.fuel).sum::<u64>();
        let fuel = fuel_left(&threads);
        let statuses = match extent {
            Extent::Thread => threads.iter_mut().map(|thread| run_alone(&mut context, thread)).collect(),
            Extent::Warp => threads
                .chunk_by_mut(|a, b| a.geometry.warp_index() == b.geometry.warp_index())
                .flat_map(|warp| run_together(&mut context, warp))
                .collect(),
        };
        let setup = (threads.len() * (20 + program.steps.len() / 16)) as u64;
        let cost = setup + fuel - fuel_left(&threads);
        Run { threads, statuses, coverage: context.coverage, taint: context.taint, cost }
    }

    fn trace_difference(&self, before: &Run, after: &Run, trial: &Trial) -> Option<String> {
        let [old, new] = &self.programs;
        let traces = Traces {
            before: old,
            have_one_order: self.have_one_order,
            have_canonical_nans: trial.has_canonical_nans(),
        };
        before.threads.iter().zip(&after.threads).zip(&after.statuses).find_map(|((first, second), &status)| {
            let (expected, found) = match traces.first_difference(&first.trace, &second.trace)? {
                Difference::Event(expected, Some(found)) => (expected.describe(old), found.describe(new)),
                Difference::Event(_, None) if !before.has_ended() => return None,
                Difference::Event(expected, None) if status == Status::OutOfFuel => {
                    (expected.describe(old), format!("line {} is still in a loop", new.line(second.at)))
                }
                Difference::Event(expected, None) => {
                    (expected.describe(old), format!("the thread gets no further than line {}", new.line(second.at)))
                }
                Difference::LostStore(lost) => (lost.describe(old), "not all of that is stored".into()),
                Difference::NewStore(added) => ("not all of that is stored".into(), added.describe(new)),
            };
            Some(format!("before: {expected}\nafter:  {found}\nin {}", first.geometry))
        })
    }

    fn misaligned_access(&self, after: &Run) -> Option<String> {
        let (access, thread) = after.threads.iter().find_map(|thread| Some((thread.misaligned?, thread)))?;
        let access = access.describe(&self.programs[1]);
        Some(format!("before: every access is aligned\nafter:  {access}, which is misaligned\nin {}", thread.geometry))
    }

    /// What any thread of the launch loads is there to load, so the first threads run too before a load is reported.
    fn stray_load(&self, before: &Run, after: &Run, inputs: &mut Inputs) -> Option<String> {
        let (trial, program) = (inputs.trial, &self.programs[1]);
        let (thread, _) = accesses::stray_load(&[&before.threads], &after.threads, program, trial.skew != 0)?;
        let limits = thread.geometry.first_threads().into_iter().map(|geometry| (geometry, trial.fuel, None));
        let first = Some(self.run(0, inputs, Extent::Thread, limits)).filter(Run::has_ended)?;
        let (thread, load) =
            accesses::stray_load(&[&before.threads, &first.threads], &after.threads, program, trial.skew != 0)?;
        let load = load.describe(program);
        Some(format!("before: those bytes are not accessed\nafter:  {load}, which may fault\nin {}", thread.geometry))
    }

    /// Whether each pointer that was read from a `.ptr .align` parameter is as aligned as that says.
    fn keeps_promised_alignments(&self, inputs: &Inputs) -> bool {
        let symbols = self.programs.iter().flat_map(|program| &program.symbols);
        symbols.filter(|placed| placed.variable.window == Window::Parameter).all(|placed| {
            let address = Window::Parameter.generic(placed.address(inputs.trial.skew != 0));
            placed
                .variable
                .target_alignment
                .is_none_or(|alignment| inputs.known(address, 64).bits.is_multiple_of(alignment))
        })
    }

    fn list_inputs(&self, draws: &[Draw]) -> String {
        const MOST: usize = 16;
        let program = &self.programs[0];
        let listed = draws.iter().filter_map(|draw| match draw.site {
            Site::Geometry(_) => None,
            Site::Register(register) => {
                let name = program.function.registers[register as usize].name;
                Some(format!("{} = {:#x}", name.quote(program.function.source), draw.value.bits))
            }
            Site::Result { at, .. } => Some(format!("line {} reads {:#x}", program.line(at as usize), draw.value.bits)),
        });
        let listed: Vec<_> = listed.take(MOST).collect();
        if listed.is_empty() { String::new() } else { format!("\nfirst inputs: {}", listed.join(", ")) }
    }
}
