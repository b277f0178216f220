//! What rules may ask about the uses of a value. Rewrites further on can change the answers, so each one that a
//! failed attempt got is kept for the [review](super::review).

use std::cell::{Cell, OnceCell, RefCell};

use crate::analysis::{Demand, Demanded, NanFlow, Scope, Uniformity};
use crate::ir::{Graph, InstructionId, ValueId, with_room};

#[derive(Clone, Copy)]
pub enum Answer {
    UseCount(ValueId, u32),
    IsUsedOnce(ValueId, bool),
    Demanded(ValueId, Demanded),
    /// One that only asking again can check.
    Other,
}

#[derive(Default)]
pub struct Outlook {
    demand: OnceCell<Demand>,
    uniformity: OnceCell<Uniformity>,
    nan_flow: OnceCell<NanFlow>,
    answers: RefCell<Vec<Answer>>,
    /// Whether the sweep did something that only going through it again can check.
    pub needs_rehearsal: Cell<bool>,
}

impl Outlook {
    /// For a graph that is about to change. The default one looks at the graph when it is first asked.
    pub fn new(graph: &Graph) -> Self {
        let answers = with_room(graph.function.instruction_count(), []).into();
        Self { demand: Demand::new(graph).into(), answers, ..Self::default() }
    }

    #[inline]
    fn demand(&self, graph: &Graph) -> &Demand {
        self.demand.get_or_init(|| Demand::new(graph))
    }

    pub fn use_count(&self, graph: &Graph, value: ValueId) -> u32 {
        let count = graph.chains[value].use_count;
        self.note(Answer::UseCount(value, count));
        count
    }

    #[inline]
    pub fn is_used_once(&self, graph: &Graph, value: ValueId) -> bool {
        let is_used_once = graph.chains[value].use_count == 1;
        self.note(Answer::IsUsedOnce(value, is_used_once));
        is_used_once
    }

    #[inline]
    pub fn demanded(&self, graph: &Graph, value: ValueId) -> Demanded {
        let demanded = self.demand(graph).of(graph, value);
        self.note(Answer::Demanded(value, demanded));
        demanded
    }

    /// Whether all lanes of a warp run the instruction together.
    pub fn is_convergent(&self, graph: &Graph, id: InstructionId) -> bool {
        self.note(Answer::Other);
        self.uniformity.get_or_init(|| Uniformity::new(graph, Scope::Warp)).is_convergent(graph, id)
    }

    pub fn is_nan_only_stored(&self, graph: &Graph, value: ValueId) -> bool {
        self.note(Answer::Other);
        self.nan_flow.get_or_init(|| NanFlow::new(graph)).is_only_stored(value)
    }

    #[inline]
    pub fn note(&self, answer: Answer) {
        self.answers.borrow_mut().push(answer);
    }

    pub fn answers(&mut self) -> &mut Vec<Answer> {
        self.answers.get_mut()
    }

    pub fn still_gives(&self, graph: &Graph, answer: Answer) -> bool {
        match answer {
            Answer::UseCount(value, count) => graph.chains[value].use_count == count,
            Answer::IsUsedOnce(value, is_used_once) => (graph.chains[value].use_count == 1) == is_used_once,
            Answer::Demanded(value, demanded) => self.demand(graph).of(graph, value) == demanded,
            Answer::Other => false,
        }
    }
}
