//! Runs one thread or a whole warp, and carries out the shuffles and reductions at which the threads meet.

use super::partial::Partial;
use super::program::{Program, Step};
use super::thread::{Context, Status, Thread, domain};
use crate::isa::Opcode;
use crate::semantics::warp::{LANES, reduce, shuffle_source};
use crate::semantics::{Floats, Format, mask};

/// A lane's value, its two operands of a shuffle, and its member mask.
#[derive(Clone, Copy)]
struct Offer {
    value: Partial,
    selectors: [Partial; 2],
    members: Partial,
}

/// Runs a thread as if all lanes of its warp held the same values.
pub fn run_alone(context: &mut Context, thread: &mut Thread) -> Status {
    loop {
        if let Err(status) = step_alone(context, thread) {
            return status;
        }
    }
}

/// One instruction of [`run_alone`].
#[inline]
pub fn step_alone(context: &mut Context, thread: &mut Thread) -> Result<(), Status> {
    match thread.step(context) {
        Err(Status::Waiting) => {
            let offer = offer(context, thread);
            deliver(context, thread, &[Some(offer); LANES as usize], 0);
            Ok(())
        }
        other => other,
    }
}

/// Runs the lanes of a warp until none can go on, and returns why each cannot.
pub fn run_together(context: &mut Context, threads: &mut [Thread]) -> Vec<Status> {
    let mut statuses: Vec<_> = threads.iter_mut().map(|thread| thread.run(context)).collect();
    loop {
        let offers: [_; LANES as usize] = std::array::from_fn(|lane| {
            (statuses.get(lane) == Some(&Status::Waiting)).then(|| offer(context, &mut threads[lane]))
        });
        let lanes_where = |test: &dyn Fn(usize) -> bool| {
            (0..threads.len()).filter(|&lane| test(lane)).fold(0_u64, |lanes, lane| lanes | 1 << lane)
        };
        let gone = lanes_where(&|lane| statuses[lane] == Status::Ended) | !mask(threads.len() as u32);
        let complete = (0..threads.len()).find_map(|first| {
            let members = offers[first]?.members;
            let here = lanes_where(&|lane| {
                offers[lane].is_some_and(|offer| {
                    meet(context.program, [threads[first].at, threads[lane].at], members == offer.members)
                })
            });
            (members.open == 0 && members.bits & !(here | gone) == 0)
                .then_some((here & members.bits | 1 << first, threads[first].at))
        });
        let Some((group, at)) = complete else { return statuses };
        let is_member = |lane: &usize| group >> lane & 1 != 0;
        let offers = std::array::from_fn(|lane| offers[lane].filter(|_| is_member(&lane)));
        for lane in (0..threads.len()).filter(is_member) {
            if threads[lane].at != at {
                let own = threads[lane].at;
                threads[lane].split_exchange.get_or_insert(own);
            }
            deliver(context, &mut threads[lane], &offers, gone);
            statuses[lane] = threads[lane].run(context);
        }
    }
}

/// From sm_70 on, lanes also meet at different instructions that have the same form and mask.
fn meet(program: &Program, [a, b]: [usize; 2], have_one_mask: bool) -> bool {
    a == b
        || have_one_mask
            && program.function.platform.target.number() >= 70
            && program.steps[a].form == program.steps[b].form
}

fn offer(context: &mut Context, thread: &mut Thread) -> Offer {
    let sources = context.program.steps[thread.at].sources;
    let mut read = |index: usize| thread.read(context, &sources[index.min(sources.len() - 1)]);
    Offer { value: read(0), selectors: [read(1), read(2)], members: read(3) }
}

fn deliver(context: &mut Context, thread: &mut Thread, offers: &[Option<Offer>; LANES as usize], gone: u64) {
    let (step, lane) = (&context.program.steps[thread.at], thread.geometry.lane());
    let unspecified = Partial::new(context.inputs.trial.data_seed, u64::MAX, 32);
    let own = offers[lane as usize].filter(|own| own.members.bits >> lane & 1 != 0);
    let results = own.and_then(|own| match step.form.opcode {
        Opcode::Shfl => shuffle(step, lane, own, offers, unspecified),
        _ => Some([reduction(context, step, own.members.bits & !gone, offers)?; 2]),
    });
    for (operand, value) in step.destinations.iter().zip(results.unwrap_or([unspecified; 2])) {
        thread.write(context, operand, value);
    }
    if let Some(taint) = &mut context.taint {
        taint.note_result(thread.at, step, &[], 0);
    }
    context.tape.iter_mut().for_each(|tape| tape.finish(thread.at, step));
    thread.at += 1;
}

fn shuffle(step: &Step, lane: u32, own: Offer, offers: &[Option<Offer>], absent: Partial) -> Option<[Partial; 2]> {
    let [b, c] = own.selectors;
    let source = (b.open | c.open == 0).then(|| shuffle_source(step.form, lane, b.bits as u32, c.bits as u32))?;
    let value = offers[source.unwrap_or(lane) as usize].map_or(absent, |offer| offer.value);
    Some([value, Partial::exact(source.is_some().into(), 1)])
}

fn reduction(context: &Context, step: &Step, members: u64, offers: &[Option<Offer>]) -> Option<Partial> {
    let format = Format::of(step.form.types[0]);
    let mut values = Vec::new();
    for lane in (0..offers.len()).filter(|lane| members >> lane & 1 != 0) {
        let value = offers[lane]?.value;
        values
            .push((value.open == 0 || format.is_some_and(|format| value.is_nan(format))).then_some(value.bits as u32)?);
    }
    let result = Partial::exact(reduce(step.form, values)?.into(), 32);
    Some(format.map_or(result, |format| domain(context).any_nan(result, format)))
}
