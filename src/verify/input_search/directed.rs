//! Trials that are solved for: one that reaches a chosen instruction, and one in which two accesses overlap.

use fastrand::Rng;
use smallvec::SmallVec;

use super::branch_targets::usual_fuel;
use super::solver::solve;
use crate::verify::compare::Pair;
use crate::verify::interpreter::geometry::Geometry;
use crate::verify::interpreter::inputs::{Inputs, Trial};
use crate::verify::interpreter::program::{Action, Program};
use crate::verify::interpreter::tape::{Choice, Tape, Traced};
use crate::verify::interpreter::thread::{Context, Status, Thread};
use crate::verify::interpreter::values::pick;
use crate::verify::interpreter::warp::step_alone;

/// How many runs in a row may fail to get further along a route.
const MOST_FAILURES: u32 = 5;

/// The control flow of one version without the edges that close loops.
pub struct Routes<'a> {
    pair: &'a Pair<'a>,
    side: usize,
    /// By instruction, its place in postorder, from 1. An edge to a place that is no lower closes a loop.
    postorder: Vec<u32>,
    predecessors: Vec<SmallVec<[usize; 2]>>,
}

impl<'a> Routes<'a> {
    pub fn new(pair: &'a Pair<'a>, side: usize) -> Self {
        let program = &pair.programs[side];
        let (mut postorder, mut count) = (vec![0; program.steps.len()], 0);
        let mut is_visited = vec![false; program.steps.len()];
        let mut stack = Vec::from_iter((!program.steps.is_empty()).then_some((0, false)));
        while let Some((at, is_done)) = stack.pop() {
            if is_done {
                count += 1;
                postorder[at] = count;
            } else if !std::mem::replace(&mut is_visited[at], true) {
                stack.push((at, true));
                stack.extend(program.successors(at).map(|next| (next, false)));
            }
        }
        let mut predecessors = program.predecessors();
        for (at, list) in predecessors.iter_mut().enumerate() {
            list.retain(|from| postorder[*from] > postorder[at]);
        }
        Self { pair, side, postorder, predecessors }
    }

    /// Changes a trial until it runs `target` or gets no closer. Returns the cost.
    ///
    /// Each run stops at the first branch that leaves the route, which is then solved for.
    pub fn steer(&self, rng: &mut Rng, trial: &mut Trial, target: usize) -> u64 {
        let program = &self.pair.programs[self.side];
        let mut is_on_route = vec![false; program.steps.len() + 1];
        let mut stack = vec![target];
        while let Some(at) = stack.pop() {
            if !std::mem::replace(&mut is_on_route[at], true) {
                stack.extend(&self.predecessors[at]);
            }
        }
        let (mut cost, mut failures, mut furthest) = (program.steps.len() as u64 / 8, 0, u32::MAX);
        while is_on_route[0] && failures < MOST_FAILURES {
            let (mut constraint, mut loop_exit, mut place) = (None, None, u32::MAX);
            let run = taped_run(
                self.pair,
                self.side,
                trial,
                |choice, next| {
                    let turned = choice.selector.value.bits ^ 1;
                    if choice.is_guard && self.postorder.get(next).is_some_and(|&to| to >= self.postorder[choice.at]) {
                        loop_exit = Some((choice.selector, turned));
                    }
                    let is_wrong =
                        if choice.at == target { choice.is_guard && turned == 1 } else { !is_on_route[next] };
                    if is_on_route[choice.at] && is_wrong {
                        let wanted =
                            if choice.is_guard { turned } else { case_on_route(program, choice.at, &is_on_route) };
                        (constraint, place) = (Some((choice.selector, wanted)), self.postorder[choice.at]);
                    }
                    constraint.is_some()
                },
                Some(target),
            );
            cost += run.cost;
            // The version before may read these for another use, and would then invent other values.
            run.tape.steering_inputs.iter().for_each(|&(key, value)| trial.pin_memory(key, value));
            match constraint.or(loop_exit.filter(|_| run.status == Some(Status::OutOfFuel))) {
                None => break,
                Some((Traced { source: None, .. }, _)) if constraint.is_some() => break,
                Some((Traced { source: None, .. }, _)) => trial.fuel = (4 * trial.fuel).min(64 * usual_fuel(program)),
                Some(constraint) => cost += solve(rng, program, &run.tape, trial, constraint),
            }
            failures = if place < furthest { 0 } else { failures + 1 };
            furthest = furthest.min(place);
        }
        cost
    }
}

fn case_on_route(program: &Program, at: usize, is_on_route: &[bool]) -> u64 {
    program.steps[at].targets.iter().position(|target| is_on_route[target.index()]).unwrap_or(0) as u64
}

/// Changes a trial so that one of the `moved` accesses of the version before may overlap another, of which one is a
/// store. Returns the cost.
pub fn make_overlap(rng: &mut Rng, pair: &Pair, trial: &mut Trial, moved: &[usize]) -> u64 {
    let run = taped_run(pair, 0, trial, |_, _| false, None);
    let (accesses, first) = (&run.thread.accesses, pick(rng, moved));
    let Some(access) = accesses.get(first) else { return run.cost };
    let mut others: Vec<_> = (0..accesses.len())
        .filter(|&other| (accesses[other].is_store || access.is_store) && accesses[other].address != access.address)
        .collect();
    others.sort_by_key(|other| other.abs_diff(first));
    others.truncate(pick(rng, &[2, 8, 64]));
    let Some(second) = rng.choice(others) else { return run.cost };
    let [from, to] = pick(rng, &[[first, second], [second, first]]);
    let size = accesses[from].size.next_power_of_two();
    let distance = (accesses[to].address.wrapping_add(rng.u64(..accesses[to].size.max(1))) & !(size - 1))
        .wrapping_sub(accesses[from].address);
    let address = run.tape.addresses[from];
    trial.must_be_aligned = true;
    run.cost + solve(rng, &pair.programs[0], &run.tape, trial, (address, address.value.bits.wrapping_add(distance)))
}

struct TapedRun {
    tape: Tape,
    thread: Thread,
    /// `None` if it was told to stop, or ran its target.
    status: Option<Status>,
    cost: u64,
}

/// Runs one thread of one version, until it `stops` at a choice, given the instruction that comes next.
fn taped_run(
    pair: &Pair,
    side: usize,
    trial: &Trial,
    mut stops: impl FnMut(&Choice, usize) -> bool,
    target: Option<usize>,
) -> TapedRun {
    let (program, mut inputs) = (&pair.programs[side], Inputs::new(trial, &pair.constants));
    let geometry = Geometry::new(program.function.outline, &mut inputs);
    let mut context = Context { tape: Some(Tape::default()), ..Context::new(program, &mut inputs, side == 0) };
    let mut thread = Thread::new(&mut context, geometry, trial.fuel, None);
    let status = loop {
        let result = step_alone(&mut context, &mut thread);
        let choices = context.tape.as_mut().map(|tape| std::mem::take(&mut tape.choices)).unwrap_or_default();
        let has_left = |choice: &Choice| {
            result.is_err() && matches!(program.steps[choice.at].action, Action::Leave | Action::Branch)
        };
        let next = |choice| if has_left(choice) { program.steps.len() } else { thread.at };
        if target.is_some_and(|at| context.coverage.runs[at] > 0)
            || choices.last().is_some_and(|last| stops(last, next(last)))
        {
            break None;
        }
        if let Err(status) = result {
            break Some(status);
        }
    };
    let cost = 20 + program.steps.len() as u64 / 16 + 2 * (trial.fuel - thread.fuel);
    TapedRun { tape: context.tape.unwrap_or_default(), thread, status, cost }
}
