//! Runs both versions of a function on one trial, and compares what they do.

use super::changes::changed_instructions;
use super::clues::Clues;
use super::inputs::{Draw, Inputs, Site, Trial};
use super::launch::Launch;
use super::program::Program;
use super::thread::{Context, Coverage, Pause, Thread};
use super::trace::first_difference;
use super::values::mix;
use super::warp::{run_alone, run_together};
use crate::ir::OperandKind;
use crate::isa::Opcode;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extent {
    /// Quick, and exact unless the function exchanges values between lanes.
    Thread,
    Warp,
}

pub struct Pair<'a> {
    /// Before and after.
    pub programs: [Program<'a>; 2],
    /// What the code compares, clamps and masks with.
    pub constants: Vec<u64>,
    /// For each version, by instruction.
    pub is_changed: [Vec<bool>; 2],
}

/// What came of one trial.
pub struct Outcome<'a> {
    pub difference: Option<String>,
    /// Before and after.
    pub coverage: [Coverage; 2],
    /// Roughly in instructions.
    pub cost: u64,
    pub is_out_of_fuel: bool,
    pub draws: Vec<Draw>,
    /// Of the version before, unless a whole warp ran.
    pub clues: Option<Clues<'a>>,
}

/// The threads of one version, at their end.
struct Run<'a> {
    threads: Vec<Thread>,
    pauses: Vec<Pause>,
    coverage: Coverage,
    clues: Option<Clues<'a>>,
    cost: u64,
}

impl<'a> Pair<'a> {
    pub fn new(programs: [Program<'a>; 2]) -> Self {
        let steps = programs.iter().flat_map(|program| &program.steps);
        let tests = steps.filter(|step| {
            matches!(step.form.opcode, Opcode::Setp | Opcode::Set | Opcode::Min | Opcode::Max | Opcode::And)
        });
        let operands = tests.flat_map(|step| step.sources).filter(|operand| operand.kind == OperandKind::Constant);
        let mut constants: Vec<_> = operands.map(|operand| operand.bits).collect();
        constants.sort_unstable();
        constants.dedup();
        Self { is_changed: changed_instructions(&programs), programs, constants }
    }

    pub fn compare(&self, trial: &Trial, extent: Extent) -> Outcome<'_> {
        let mut inputs = Inputs::new(trial, &self.constants);
        let launch = Launch::new(self.programs[0].function.outline, &mut inputs);
        let launches = if extent == Extent::Warp { launch.warp().collect() } else { vec![launch] };
        let limits = launches.into_iter().map(|launch| (launch, trial.fuel, u64::MAX));
        let before = self.run(0, &mut inputs, extent, limits);
        let draw_count = inputs.draws.len();

        // The version after need not go further than the one before did, and may take longer to get there.
        let limits = before.threads.iter().zip(&before.pauses).map(|(thread, &pause)| {
            let fuel = 8 * (trial.fuel - thread.fuel) + self.programs[1].steps.len() as u64;
            (thread.launch, fuel, if pause == Pause::Ended { u64::MAX } else { thread.progress })
        });
        let after = self.run(1, &mut inputs, extent, limits);
        inputs.draws.truncate(draw_count);
        Outcome {
            difference: self.difference(&before, &after, &inputs.draws),
            cost: before.cost + after.cost + 8 * draw_count as u64,
            is_out_of_fuel: before.pauses.contains(&Pause::OutOfFuel),
            coverage: [before.coverage, after.coverage],
            draws: inputs.draws,
            clues: before.clues,
        }
    }

    /// `limits` gives each thread its fuel and its horizon.
    fn run(
        &self,
        side: usize,
        inputs: &mut Inputs,
        extent: Extent,
        limits: impl Iterator<Item = (Launch, u64, u64)>,
    ) -> Run<'_> {
        let (program, is_reference) = (&self.programs[side], side == 0);
        let coin = inputs.trial.pins.values().fold(inputs.trial.data_seed, |coin, &pin| coin ^ mix(pin, 0));
        let clues = (is_reference && extent == Extent::Thread).then(|| Clues::new(program, &self.is_changed[0], coin));
        let mut context = Context { program, inputs, is_reference, clues, coverage: Coverage::new(program) };
        let mut threads: Vec<_> =
            limits.map(|(launch, fuel, horizon)| Thread::new(&mut context, launch, fuel, horizon)).collect();
        let fuel_left = |threads: &[Thread]| threads.iter().map(|thread| thread.fuel).sum::<u64>();
        let fuel = fuel_left(&threads);
        let pauses = match extent {
            Extent::Thread => vec![run_alone(&mut context, &mut threads[0])],
            Extent::Warp => run_together(&mut context, &mut threads),
        };
        let setup = (threads.len() * (20 + program.steps.len() / 16)) as u64;
        let cost = setup + fuel - fuel_left(&threads);
        Run { threads, pauses, coverage: context.coverage, clues: context.clues, cost }
    }

    fn difference(&self, before: &Run, after: &Run, draws: &[Draw]) -> Option<String> {
        let has_ended = before.pauses.iter().all(|&pause| pause == Pause::Ended);
        before.threads.iter().zip(&after.threads).zip(&after.pauses).find_map(|((before, after), &pause)| {
            let (expected, found) = first_difference(&before.trace, &after.trace)?;
            let found = match found {
                Some(found) => found.describe(&self.programs[1]),
                None if !has_ended => return None,
                None if pause == Pause::OutOfFuel => {
                    format!("line {} is still in a loop", self.programs[1].line(after.at))
                }
                None => format!("the thread gets no further than line {}", self.programs[1].line(after.at)),
            };
            let expected = expected.describe(&self.programs[0]);
            Some(format!("before: {expected}\nafter:  {found}\nin {}{}", before.launch, self.list_inputs(draws)))
        })
    }

    fn list_inputs(&self, draws: &[Draw]) -> String {
        const MOST: usize = 16;
        let program = &self.programs[0];
        let listed = draws.iter().filter_map(|draw| match draw.site {
            Site::Launch(_) => None,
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
