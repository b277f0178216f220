//! The order of a function's statements while it is edited.
//!
//! Edits append to the function's lists, so ids stay valid and only this doubly linked list has the order.
//! [`Editor::commit`](super::Editor::commit) sorts the lists by it again.

use super::{Function, InstructionId, with_room};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Statement {
    Instruction(InstructionId),
    /// An index into the function's directives.
    Directive(u32),
}

impl From<InstructionId> for Statement {
    fn from(id: InstructionId) -> Self {
        Self::Instruction(id)
    }
}

/// A statement in 32 bits. The lowest is set for a directive.
#[derive(Clone, Copy)]
struct PackedStatement(u32);

impl From<Statement> for PackedStatement {
    #[inline]
    fn from(statement: Statement) -> Self {
        match statement {
            Statement::Instruction(id) => Self(id.0 << 1),
            Statement::Directive(index) => Self(index << 1 | 1),
        }
    }
}

impl From<PackedStatement> for Statement {
    #[inline]
    fn from(PackedStatement(node): PackedStatement) -> Self {
        if node & 1 == 0 { Self::Instruction(InstructionId(node >> 1)) } else { Self::Directive(node >> 1) }
    }
}

#[derive(Clone, Copy)]
struct Link {
    previous: PackedStatement,
    next: PackedStatement,
}

/// The list starts at the body's `{` and ends at its `}`.
pub struct Layout {
    /// Those of the instructions, and those of the directives.
    links: [Vec<Link>; 2],
    last: Statement,
}

impl Layout {
    const FIRST: Statement = Statement::Directive(0);

    pub fn new(function: &Function) -> Self {
        let in_a_row = |index: u32| Link {
            previous: PackedStatement(index.wrapping_sub(1) << 1),
            next: PackedStatement((index + 1) << 1),
        };
        let links = |count: usize| with_room(count, (0..count as u32).map(in_a_row));
        let (count, directives) = (function.instruction_count(), &function.directives);
        let last = Statement::Directive(directives.len() as u32 - 1);
        let mut layout = Self { links: [links(count), links(directives.len())], last };
        for (pair, index) in directives.windows(2).zip(0..) {
            let (earlier, later) = (Statement::Directive(index), Statement::Directive(index + 1));
            if pair[0].before == pair[1].before {
                layout.join(earlier, later);
            } else {
                layout.join(earlier, pair[0].before.into());
                layout.join(InstructionId(pair[1].before.0 - 1).into(), later);
            }
        }
        layout
    }

    #[inline]
    fn link(&self, statement: Statement) -> Link {
        let PackedStatement(node) = statement.into();
        self.links[node as usize & 1][node as usize >> 1]
    }

    fn link_mut(&mut self, statement: Statement) -> &mut Link {
        let PackedStatement(node) = statement.into();
        &mut self.links[node as usize & 1][node as usize >> 1]
    }

    fn join(&mut self, earlier: Statement, later: Statement) {
        self.link_mut(earlier).next = later.into();
        self.link_mut(later).previous = earlier.into();
    }

    #[inline]
    pub fn next(&self, statement: Statement) -> Option<Statement> {
        (statement != self.last).then(|| self.link(statement).next.into())
    }

    #[inline]
    pub fn previous(&self, statement: Statement) -> Option<Statement> {
        (statement != Self::FIRST).then(|| self.link(statement).previous.into())
    }

    pub fn last(&self) -> Statement {
        self.last
    }

    /// All statements, removed instructions included.
    pub fn statements(&self) -> impl Iterator<Item = Statement> {
        self.starting_at(Self::FIRST)
    }

    pub fn starting_at(&self, first: Statement) -> impl Iterator<Item = Statement> {
        std::iter::successors(Some(first), |&statement| self.next(statement))
    }

    /// The last of the instructions that follow `first` in the order of their ids, with nothing between them.
    pub fn end_of_run(&self, first: InstructionId) -> InstructionId {
        let links = self.links[0][first.index()..].iter().zip(first.0 + 1..);
        InstructionId(first.0 + links.take_while(|&(link, next)| link.next.0 == next << 1).count() as u32)
    }

    /// Links the statement that was last appended to the function.
    pub fn insert_before(&mut self, next: Statement, new: Statement) {
        let link = self.link(next);
        self.links[PackedStatement::from(new).0 as usize & 1].push(link);
        self.join(link.previous.into(), new);
        self.join(new, next);
    }

    pub fn unlink(&mut self, statement: Statement) {
        let Link { previous, next } = self.link(statement);
        self.join(previous.into(), next.into());
    }
}
