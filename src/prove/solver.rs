//! The two ways to decide a claim outright: a z3 process, and trying every input.

use std::io::{self, Write};
use std::process::{Command, Stdio};
use std::time::Instant;

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::smt;
use crate::semantics::symbolic::{Assignment, Batch, Claim, Op, Term};
use crate::semantics::{Bits, mask};

#[derive(Debug)]
pub(super) enum Answer {
    Holds,
    Fails(Assignment),
    OutOfTime,
}

/// Asks z3, to which an approximate function is any function.
pub(super) fn solve(claim: &Claim, deadline: Instant) -> io::Result<Answer> {
    if claim.terms.known(claim.goal) == Some(1)
        || claim.assumptions.iter().any(|&term| claim.terms.known(term) == Some(0))
    {
        return Ok(Answer::Holds);
    }
    let Some(limit) = deadline.checked_duration_since(Instant::now()) else { return Ok(Answer::OutOfTime) };
    let variables = claim.terms.variables(claim.roots());
    let mut z3 = Command::new("z3")
        .args(["-in", &format!("-T:{}", limit.as_secs() + 1)])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()?;
    let written = z3.stdin.take().expect("it is piped").write_all(smt::script(claim, &variables).as_bytes());
    let output = z3.wait_with_output()?;
    let text = String::from_utf8_lossy(&output.stdout);
    let mut lines = text.lines();
    Ok(match lines.next() {
        Some("unsat") => Answer::Holds,
        Some("unknown" | "timeout") => Answer::OutOfTime,
        Some("sat") => {
            let model = variables.iter().map(|&variable| Some((variable, lines.next()?.parse().ok()?)));
            model.collect::<Option<_>>().map_or(Answer::OutOfTime, Answer::Fails)
        }
        other => {
            written?;
            return Err(io::Error::other(format!("it ended with {}: {}", output.status, other.unwrap_or_default())));
        }
    })
}

/// The runs of bits of its variables that a claim depends on.
pub(super) struct Inputs(Vec<Field>);

struct Field {
    variable: Term,
    offset: u32,
    width: u32,
}

impl Inputs {
    pub(super) fn of(claim: &Claim) -> Self {
        let terms = &claim.terms;
        let mut used: FxHashMap<Term, u64> = claim.roots().into_iter().map(|root| (root, 1)).collect();
        for node in terms.reachable(claim.roots()).into_iter().map(|term| &terms[term]) {
            for &operand in &node.operands {
                let bits = if let Op::Extract(offset) = node.op { mask(node.width) << offset } else { u64::MAX };
                *used.entry(operand).or_default() |= bits & mask(terms[operand].width);
            }
        }
        let mut fields = Vec::new();
        for variable in terms.variables(claim.roots()) {
            let mut bits = used[&variable];
            while bits != 0 {
                let offset = bits.trailing_zeros();
                let width = (bits >> offset).trailing_ones();
                fields.push(Field { variable, offset, width });
                bits &= !mask(offset + width);
            }
        }
        Self(fields)
    }

    pub(super) fn bits(&self) -> u32 {
        self.0.iter().map(|field| field.width).sum()
    }

    /// Deals the bits of the numbers from `first` on to the variables, one number for each lane.
    fn deal(&self, batch: &mut Batch, first: u64) {
        self.0.iter().for_each(|field| batch.inputs(field.variable).fill(0));
        let mut position = 0;
        for field in &self.0 {
            for (number, input) in (first..).zip(batch.inputs(field.variable)) {
                *input |= (number >> position & mask(field.width)) << field.offset;
            }
            position += field.width;
        }
    }
}

/// How many inputs a thread tries between looks at the clock.
const CHUNK: u64 = 1 << 16;

/// Tries every input of a claim, which must be free of approximate functions.
pub(super) fn exhaust(claim: &Claim, deadline: Instant) -> Answer {
    let inputs = Inputs::of(claim);
    let count = 1u64 << inputs.bits();
    let try_chunk = |chunk: u64| {
        if Instant::now() > deadline {
            return Some(Answer::OutOfTime);
        }
        let mut batch = Batch::new(&claim.terms, claim.roots());
        (chunk * CHUNK..count.min((chunk + 1) * CHUNK)).step_by(Batch::LANES).find_map(|first| {
            inputs.deal(&mut batch, first);
            batch.evaluate();
            let is_assumed = |lane: usize| claim.assumptions.iter().all(|&term| batch.values(term)[lane] == 1);
            let lane = (0..Batch::LANES).find(|&lane| batch.values(claim.goal)[lane] == 0 && is_assumed(lane))?;
            Some(Answer::Fails(batch.assignment(lane)))
        })
    };
    (0..count.div_ceil(CHUNK)).into_par_iter().find_map_first(try_chunk).unwrap_or(Answer::Holds)
}
