//! The passes that optimize a function, in order.

use std::cell::Cell;

use rustc_hash::FxHashMap;

use crate::analysis::Transfers;
use crate::edit::RuleId;
use crate::ir::{Change, Editor, Function, History};
#[cfg(feature = "cli")]
use crate::passes::specialize::{Specializer, Version};
use crate::passes::{self, Pass};
use crate::peephole::{self, Catalog, Context, RuleIndex, Stalled};
use crate::{Error, ErrorKind};

/// Those that may change the control flow. Each starts from a fixed point of the peephole rules, with its analyses.
/// After one has changed something, the rules run again and the list starts over.
const PASSES: &[Pass] = &[
    // First, so that no other pass spends code on a path that cannot run.
    passes::FOLD_BRANCHES,
    // Each takes the divisions that the one before has left. No rule can see a division in what they write.
    passes::division::TEST_STEP,
    passes::division::TEST_ANY,
    passes::division::RECIPROCAL,
    passes::LOCAL_ARRAY,
    passes::REPEATED_LOAD,
    passes::TABLE,
    passes::CARRY,
    passes::TEST_GROUP,
    passes::TEST_LOGARITHMS,
];

/// How often the list may start over. Each trip that is peeled off a loop over a table takes three rounds.
const MAX_ROUNDS: usize = 100;
/// How often a statement must have been rewritten for a stall to be blamed on the rules.
const CIRCLING: usize = 16;

/// What a thread keeps from one function for the next. It saves time and changes no output.
#[derive(Default)]
struct Caches {
    transfers: Transfers,
    index: RuleIndex,
}

thread_local! {
    static CACHES: Cell<Option<Box<Caches>>> = const { Cell::new(None) };
}

/// The enabled rules and passes.
pub struct Pipeline {
    pub catalog: Catalog,
    retype: Option<RuleId>,
    passes: Vec<(RuleId, &'static Pass)>,
}

impl Pipeline {
    pub fn new(catalog: Catalog) -> Self {
        let enabled = |name: &str| {
            let index = catalog.rules().iter().position(|rule| rule.name() == name).expect("each pass has a rule");
            Some(RuleId(index as u16)).filter(|&id| catalog.is_enabled(id))
        };
        let passes = PASSES.iter().filter_map(|pass| Some((enabled(pass.name)?, pass))).collect();
        Self { retype: enabled(passes::RETYPE), passes, catalog }
    }

    /// Makes at most `rewrites_left` rewrites, and counts them off. A function that reaches no fixed point within
    /// linear time gives `None`: left as it is, it does the same on a second run. So does one in which the rewrites have
    /// turned out to give ptxas another choice, as by making two products alike that it would fuse.
    pub fn run<'a>(
        &self,
        function: Function<'a>,
        rewrites_left: &mut u64,
        at_fixed_point: impl FnOnce(&mut Context),
    ) -> Result<Option<(Function<'a>, History)>, Error> {
        let mut compiles_the_same = true;
        let check = |context: &mut Context| {
            at_fixed_point(context);
            compiles_the_same = context.compiles_the_same();
        };
        let graph = self.optimize(Editor::new(function, *rewrites_left), &mut |_| {}, check)?;
        Ok(graph
            .filter(|_| compiles_the_same)
            .inspect(|graph| *rewrites_left = graph.rewrites_left)
            .map(Editor::finish))
    }

    /// Turns a kernel into a guarded copy, for `rule`. `None` if it cannot be one.
    #[cfg(feature = "cli")]
    pub fn specialize<'a>(
        &self,
        function: Function<'a>,
        version: &Version,
        rule: RuleId,
    ) -> Result<Option<(Function<'a>, History)>, Error> {
        let mut graph = Editor::new(function, u64::MAX);
        let Some(mut specializer) = Specializer::start(&mut graph, version, rule) else { return Ok(None) };
        let copy = self.optimize(graph, &mut |context| specializer.run(context), |_| {})?;
        Ok(copy.filter(|copy| !crate::analysis::may_be_packed_wrongly(copy)).map(Editor::finish))
    }

    /// `specialize` is one more pass, which comes when no branch is left to fold.
    fn optimize<'a>(
        &self,
        graph: Editor<'a>,
        specialize: &mut dyn FnMut(&mut Context),
        at_fixed_point: impl FnOnce(&mut Context),
    ) -> Result<Option<Editor<'a>>, Error> {
        let mut caches = CACHES.take().unwrap_or_default();
        let Caches { transfers, index } = &mut *caches;
        index.prepare(&self.catalog, graph.function.platform, transfers);
        let mut context = Context::new(graph, transfers);
        let outcome = self.reach_fixed_point(&mut context, index, specialize);
        if outcome.is_ok() {
            at_fixed_point(&mut context);
        }
        let Context { graph, false_rule, .. } = context;
        CACHES.set(Some(caches));
        if let Some(error) = false_rule {
            return Err(error);
        }
        if outcome.is_err() {
            return self.blame_rules(graph.function.source, graph.changes()).map_or(Ok(None), Err);
        }
        Ok(Some(graph))
    }

    fn reach_fixed_point(
        &self,
        context: &mut Context,
        index: &mut RuleIndex,
        specialize: &mut dyn FnMut(&mut Context),
    ) -> Result<(), Stalled> {
        if let Some(rule) = self.retype {
            passes::retype(&mut context.graph, rule);
        }
        for _ in 0..MAX_ROUNDS {
            peephole::run(context, &self.catalog, index)?;
            let changes_something = |&(rule, pass): &(RuleId, &Pass)| {
                (pass.run)(context, rule);
                if pass.name == passes::FOLD_BRANCHES.name && !context.graph.is_edited() {
                    specialize(context);
                }
                context.graph.is_edited()
            };
            if !self.passes.iter().any(changes_something) {
                return Ok(());
            }
            context.commit();
        }
        Err(Stalled)
    }

    /// The error for rules that keep rewriting one statement, if some do and a user can mend one of them.
    fn blame_rules(&self, source: &[u8], changes: &[Change]) -> Option<Error> {
        let mut fired = FxHashMap::<_, Vec<RuleId>>::default();
        for change in changes.iter().filter(|change| change.has_fired) {
            fired.entry((change.span.start, change.anchor)).or_default().push(change.rule);
        }
        let ((start, _), rules) = fired.into_iter().max_by_key(|(place, rules)| (rules.len(), *place))?;
        let latest = || rules[rules.len() / 2..].iter().map(|&rule| self.catalog.rule(rule));
        if rules.len() < CIRCLING || latest().all(|rule| rule.is_built_in()) {
            return None;
        }
        let mut names: Vec<_> = latest().map(|rule| rule.name()).collect();
        names.sort_unstable();
        names.dedup();
        let cause = format!(
            "rewriting never ends here, as rules undo each other or match their own output: {}",
            names.join(", ")
        );
        Some(Error::new(ErrorKind::Rules, cause).at(source, start as usize))
    }
}
