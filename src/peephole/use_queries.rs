//! What rules may ask about the uses of a value, and about other code that comes after their root.
//!
//! A later rewrite can change the answer. So each answer is recorded with the value whose rules asked, and that value
//! goes back on the worklist when the answer no longer holds.

use std::cell::{OnceCell, RefCell};

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::analysis::{Demand, Demanded, NanFlow, Scope, Uniformity, feeds_conversion};
use crate::ir::{Graph, InstructionId, ValueId, filled, with_room};

#[derive(Clone, Copy)]
enum UseAnswer {
    UseCount(ValueId, u32),
    IsUsedOnce(ValueId, bool),
    Demanded(ValueId, Demanded),
    FeedsConversion(ValueId, bool),
    /// The instruction that defines a value, and what is known of it.
    Definition(ValueId),
    /// No instruction of a shape, by its index among the siblings', has the value as its first source.
    NoReader(ValueId, u32),
    /// One that any edit may change.
    Other,
}

/// Each is made when it is first needed.
#[derive(Default)]
struct Analyses {
    demand: OnceCell<Demand>,
    nan_flow: OnceCell<NanFlow>,
    uniformity: OnceCell<Uniformity>,
    /// Whether an edit may have added uses ahead of the cursor that they do not know.
    is_stale: bool,
}

#[derive(Default)]
pub struct UseQueries {
    /// The result of the root whose rules are being tried.
    pub(super) asker: ValueId,
    analyses: Analyses,
    answers: RefCell<Vec<(ValueId, UseAnswer)>>,
    /// Who asked about each value, by the first `indexed` answers.
    askers: FxHashMap<ValueId, SmallVec<[ValueId; 2]>>,
    indexed: usize,
    /// The values whose instructions were rewritten since the last commit.
    redefined: Vec<ValueId>,
}

impl UseQueries {
    pub(super) fn new(graph: &Graph) -> Self {
        Self { answers: with_room(graph.function.instruction_count(), []).into(), ..Self::default() }
    }

    pub fn use_count(&self, graph: &Graph, value: ValueId) -> u32 {
        let count = graph.chains[value].use_count;
        self.record(UseAnswer::UseCount(value, count));
        count
    }

    #[inline]
    pub fn is_used_once(&self, graph: &Graph, value: ValueId) -> bool {
        let is_used_once = graph.chains[value].use_count == 1;
        self.record(UseAnswer::IsUsedOnce(value, is_used_once));
        is_used_once
    }

    #[inline]
    pub fn demanded(&self, graph: &Graph, value: ValueId) -> Demanded {
        let demanded = self.demand(graph).of(graph, value);
        self.record(UseAnswer::Demanded(value, demanded));
        demanded
    }

    pub fn feeds_conversion(&self, graph: &Graph, value: ValueId) -> bool {
        let feeds = feeds_conversion(graph, value);
        self.record(UseAnswer::FeedsConversion(value, feeds));
        feeds
    }

    /// Whether all lanes of a warp run the instruction together.
    pub fn is_convergent(&self, graph: &Graph, id: InstructionId) -> bool {
        self.retry_after_edits();
        self.analyses.uniformity.get_or_init(|| Uniformity::new(graph, Scope::Warp)).is_convergent(graph, id)
    }

    pub fn is_nan_only_stored(&self, graph: &Graph, value: ValueId) -> bool {
        self.retry_after_edits();
        !self.analyses.is_stale
            && self.analyses.nan_flow.get_or_init(|| NanFlow::new(graph)).is_only_stored(graph, value)
    }

    /// For a rule that failed on something else that lies after its root: tries it again if anything is edited.
    pub fn retry_after_edits(&self) {
        self.record(UseAnswer::Other);
    }

    #[inline]
    fn demand(&self, graph: &Graph) -> &Demand {
        self.analyses.demand.get_or_init(|| Demand::new(graph))
    }

    #[inline]
    fn record(&self, answer: UseAnswer) {
        self.answers.borrow_mut().push((self.asker, answer));
    }

    /// For the phi of a loop, whose bound rests on these values.
    pub(super) fn watch_definitions(&mut self, phi: ValueId, values: &[ValueId]) {
        self.answers.get_mut().extend(values.iter().map(|&value| (phi, UseAnswer::Definition(value))));
    }

    pub(super) fn watch_readers(&self, value: ValueId, shape: u32) {
        self.record(UseAnswer::NoReader(value, shape));
    }

    pub(super) fn note_redefined(&mut self, values: &[ValueId]) {
        self.redefined.extend(values);
    }

    /// Call this before the first edit since a commit, so that demanded bits can tell the new values.
    pub(super) fn prepare_for_edits(&self, graph: &Graph) {
        self.demand(graph);
    }

    /// Gives the worst answers until the next commit. A rewrite may add uses to any value before it.
    pub(super) fn forget_analyses(&mut self) {
        (self.analyses.demand, self.analyses.is_stale) = (Demand::default().into(), true);
    }

    /// A state for [`rewind`](Self::rewind) to go back to.
    pub(super) fn mark(&mut self) -> usize {
        self.answers.get_mut().len()
    }

    pub(super) fn rewind(&mut self, mark: usize) {
        self.answers.get_mut().truncate(mark);
    }

    /// Those who have asked about a value's uses or its definition since this was last called for it.
    pub(super) fn take_askers(&mut self, value: ValueId) -> SmallVec<[ValueId; 2]> {
        let answers = self.answers.get_mut();
        for &(asker, answer) in &answers[std::mem::replace(&mut self.indexed, answers.len())..] {
            if let UseAnswer::UseCount(subject, _)
            | UseAnswer::IsUsedOnce(subject, _)
            | UseAnswer::Definition(subject) = answer
            {
                self.askers.entry(subject).or_default().push(asker);
            }
        }
        self.askers.remove(&value).unwrap_or_default()
    }

    /// After a commit, drops the answers that no longer hold, and returns those who got them.
    pub(super) fn take_outdated(
        &mut self,
        graph: &Graph,
        changed_uses: Vec<ValueId>,
        mut has_reader: impl FnMut(ValueId, u32) -> bool,
    ) -> Vec<ValueId> {
        let mut has_other_uses = filled(false, graph.chains.value_count());
        changed_uses.iter().for_each(|&value| has_other_uses[graph.origin(value).index()] = true);
        let mut demand = std::mem::take(&mut self.analyses.demand);
        if let Some(demand) = demand.get_mut() {
            demand.update(graph, changed_uses);
        }
        (self.analyses, self.askers, self.indexed) =
            (Analyses { demand, ..Analyses::default() }, Default::default(), 0);
        let mut is_redefined = filled(false, graph.chains.value_count());
        self.redefined.drain(..).for_each(|value| is_redefined[value.index()] = true);
        let mut holds = |answer| match answer {
            UseAnswer::UseCount(value, count) => graph.chains[value].use_count == count,
            UseAnswer::IsUsedOnce(value, is_used_once) => (graph.chains[value].use_count == 1) == is_used_once,
            UseAnswer::Demanded(value, demanded) => self.demand(graph).of(graph, value) == demanded,
            UseAnswer::FeedsConversion(value, feeds) => feeds_conversion(graph, value) == feeds,
            UseAnswer::Definition(value) => !is_redefined[value.index()],
            UseAnswer::NoReader(value, shape) => !has_other_uses[value.index()] || !has_reader(value, shape),
            UseAnswer::Other => false,
        };
        let mut answers = self.answers.borrow_mut();
        answers.extract_if(.., |&mut (_, answer)| !holds(answer)).map(|(asker, _)| asker).collect()
    }
}
