//! Finds threads that ran an instruction together in the version before, and no longer do.

use rustc_hash::FxHashMap;

use crate::verify::interpreter::program::{Convergence, Program};
use crate::verify::interpreter::thread::Thread;
use crate::verify::interpreter::trace::Observation;

/// The traces of `before` and `after` must agree.
pub fn difference(programs: &[Program; 2], is_changed: &[bool], before: &[Thread], after: &[Thread]) -> Option<String> {
    regrouped(programs, before, after).or_else(|| split_exchange(&programs[1], before, after)).or_else(|| {
        // A `.uni` that was there before is no more wrong than it was, and invented inputs may break its promise.
        let (at, thread) =
            divergent_choice(after, |at| is_changed[at]).filter(|_| divergent_choice(before, |_| true).is_none())?;
        let (line, mnemonic) = (programs[1].line(at), programs[1].mnemonic(at));
        Some(format!("after:  lanes go different ways at {mnemonic} in line {line}\nin {}", thread.geometry))
    })
}

fn regrouped(programs: &[Program; 2], before: &[Thread], after: &[Thread]) -> Option<String> {
    // For each execution of an instruction in one version, the instruction that stands for it in the other.
    let mut counterparts = FxHashMap::default();
    for (old, new) in before.iter().zip(after) {
        let mut executions = FxHashMap::<_, u32>::default();
        for ats in effects(old).zip(effects(new)).map(<[usize; 2]>::from) {
            let convergence = programs[0].steps[ats[0]].convergence;
            let sides = match convergence {
                Convergence::None | Convergence::Uniform => continue,
                Convergence::Warp | Convergence::Block => 0..1,
                Convergence::ActiveLanes => 0..2,
            };
            let warp = (convergence != Convergence::Block).then(|| old.geometry.warp_index());
            for side in sides {
                let execution = executions.entry((side, ats[side])).or_default();
                *execution += 1;
                let other = *counterparts.entry((side, ats[side], *execution, warp)).or_insert(ats[1 - side]);
                if other != ats[1 - side] {
                    let lines = [other, ats[1 - side]].map(|at| programs[1 - side].line(at));
                    let mut parts = [
                        format!(
                            "threads run {} together in line {}",
                            programs[side].mnemonic(ats[side]),
                            programs[side].line(ats[side])
                        ),
                        format!("some run it in line {}, and others in line {}", lines[0], lines[1]),
                    ];
                    parts.rotate_left(side);
                    return Some(format!("before: {}\nafter:  {}\nin {}", parts[0], parts[1], old.geometry));
                }
            }
        }
    }
    None
}

fn effects(thread: &Thread) -> impl Iterator<Item = usize> {
    thread.trace.iter().filter(|event| matches!(event.observation, Observation::Effect(_))).map(|event| event.at)
}

fn split_exchange(program: &Program, before: &[Thread], after: &[Thread]) -> Option<String> {
    let (at, thread) = after.iter().find_map(|thread| Some((thread.split_exchange?, thread)))?;
    before.iter().all(|thread| thread.split_exchange.is_none()).then(|| {
        let (line, mnemonic) = (program.line(at), program.mnemonic(at));
        format!("after:  only part of the warp runs {mnemonic} in line {line}\nin {}", thread.geometry)
    })
}

/// A `.uni` instruction at which two lanes of a warp went different ways.
fn divergent_choice(threads: &[Thread], matters: impl Fn(usize) -> bool) -> Option<(usize, &Thread)> {
    let mut ways = FxHashMap::default();
    threads.iter().find_map(|thread| {
        let mut executions = FxHashMap::<_, u32>::default();
        let (at, _) = thread.uniform_choices.iter().filter(|(at, _)| matters(*at)).find(|&&(at, way)| {
            let execution = executions.entry(at).or_default();
            *execution += 1;
            *ways.entry((thread.geometry.warp_index(), at, *execution)).or_insert(way) != way
        })?;
        Some((*at, thread))
    })
}
