//! The rule engine. It owns the hazards, once for all rules: guards, commutativity, overwritten and hidden
//! operands, register types, dead producers, contraction, asynchronous registers, targets and termination.
//!
//! A function is swept in rounds until one changes nothing, or a review shows that the next would not. Each round
//! starts from nothing but the instruction list, just as a second run of the tool would, which makes it idempotent.

mod apply;
mod catalog;
mod gates;
mod literals;
mod matcher;
mod memo;
mod neighbours;
mod outlook;
mod passes;
mod review;
mod scene;
mod signs;
mod survey;
mod sweep;

use std::cell::Cell;

use rustc_hash::FxHashMap;

pub use catalog::Catalog;
use memo::Memo;
use sweep::Sweep;

use crate::edit::RuleId;
use crate::ir::Function;
use crate::syntax::Span;
use crate::{Error, ErrorKind};

/// How often one statement may be rewritten before the rules are taken to be going in circles.
const MAX_REWRITES: usize = 200;

/// A rule's part in the fate of one statement of the source.
#[derive(Clone, Copy, Debug)]
pub struct Event {
    pub span: Span,
    pub rule: RuleId,
    /// Whether the rule fired here, rather than removing the statement or saving one of its operands.
    pub has_fired: bool,
}

#[derive(Default)]
pub struct History {
    pub events: Vec<Event>,
    /// Type words of declarations, with their new spelling.
    pub retyped: Vec<(Span, &'static str, RuleId)>,
}

thread_local! {
    static MEMO: Cell<Option<Box<Memo>>> = const { Cell::new(None) };
}

/// Applies the catalog's rules until none matches.
pub fn rewrite(function: &mut Function, catalog: &Catalog) -> Result<History, Error> {
    let mut history = History::default();
    if let Some(rule) = catalog.retype {
        history.retyped = passes::retype(function, rule);
    }

    if !function.instructions().any(|(_, instruction)| catalog.get(instruction.form).has_rules) {
        return Ok(history);
    }
    let mut memo = MEMO.take().unwrap_or_default();
    for round in 0.. {
        let before = history.events.len();
        let mut sweep = Sweep::new(function, catalog, &mut memo, &mut history.events);
        let is_bounded = sweep.run().is_ok();
        let is_finished = is_bounded && (sweep.events.len() == before || sweep.review());
        if !is_bounded || round >= MAX_REWRITES {
            check_progress(function, catalog, &history.events)?;
        }
        if is_finished {
            break;
        }
    }
    MEMO.set(Some(memo));
    Ok(history)
}

fn check_progress(function: &Function, catalog: &Catalog, events: &[Event]) -> Result<(), Error> {
    let mut fired = FxHashMap::<u32, Vec<RuleId>>::default();
    for event in events.iter().filter(|event| event.has_fired) {
        let rules = fired.entry(event.span.start).or_default();
        rules.push(event.rule);
        if rules.len() >= MAX_REWRITES {
            let mut names: Vec<_> = rules[MAX_REWRITES / 2..].iter().map(|&rule| catalog.rule(rule).name()).collect();
            names.sort_unstable();
            names.dedup();
            let cause = format!(
                "rewriting never ends here, as rules undo each other or match their own output: {}",
                names.join(", ")
            );
            return Err(Error::new(ErrorKind::Rules, cause).at(function.source, event.span.start as usize));
        }
    }
    Ok(())
}
