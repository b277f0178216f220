//! Use lists: the chains in the other direction.

use super::chains::{DefUse, ValueId};
use crate::ir::{Cfg, Function, InstructionId, filled};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum User {
    /// Reads the value as a source or as its guard.
    Instruction(InstructionId),
    /// A phi or a guarded definition that may pass the value on.
    Value(ValueId),
}

/// A user in 32 bits. The lowest is set for a value.
#[derive(Clone, Copy)]
struct PackedUser(u32);

impl From<User> for PackedUser {
    #[inline]
    fn from(user: User) -> Self {
        match user {
            User::Instruction(id) => Self(id.0 << 1),
            User::Value(value) => Self(value.0 << 1 | 1),
        }
    }
}

impl From<PackedUser> for User {
    #[inline]
    fn from(PackedUser(user): PackedUser) -> Self {
        if user & 1 == 0 { Self::Instruction(InstructionId(user >> 1)) } else { Self::Value(ValueId(user >> 1)) }
    }
}

const END: u32 = u32::MAX;

/// The users of each value, as linked lists.
pub struct Users {
    /// By value, an index into `links`.
    heads: Vec<u32>,
    /// A user, and the index of the next.
    links: Vec<(PackedUser, u32)>,
}

/// The users of one value. One that reads it twice comes twice.
#[derive(Clone)]
pub struct UserList<'u> {
    links: &'u [(PackedUser, u32)],
    next: u32,
}

impl Iterator for UserList<'_> {
    type Item = User;

    #[inline]
    fn next(&mut self) -> Option<User> {
        let user;
        (user, self.next) = *self.links.get(self.next as usize)?;
        Some(user.into())
    }
}

impl Users {
    #[inline]
    pub fn of(&self, value: ValueId) -> UserList<'_> {
        UserList { links: &self.links, next: self.heads.get(value.index()).copied().unwrap_or(END) }
    }

    /// Puts a user at the front of a value's list.
    #[inline]
    pub(crate) fn add(&mut self, value: ValueId, user: User) {
        if value.index() >= self.heads.len() {
            self.heads.resize(value.index() + 1, END);
        }
        if value != ValueId::NONE {
            let next = std::mem::replace(&mut self.heads[value.index()], self.links.len() as u32);
            self.links.push((user.into(), next));
        }
    }
}

impl DefUse {
    /// Each value's list has the guarded definitions and the phis, and then the instructions in order.
    pub fn users(&self, function: &Function, cfg: &Cfg) -> Users {
        let mut heads = filled(END, self.value_count());
        // Each operand has the link of its own index.
        let mut links = filled((PackedUser(0), END), self.operand_values.len());
        let mut guarded = Vec::new();
        // As slices of one length, they need no reloading and share their bounds checks.
        let (values, firsts) = (&self.operand_values[..], &mut heads[..]);
        let own_links = &mut links[..values.len()];
        for (id, instruction) in function.instructions().rev() {
            let (reads, user) = (instruction.reads(), User::Instruction(id).into());
            let mut link = |index: usize| {
                own_links[index] = (user, std::mem::replace(&mut firsts[values[index].index()], index as u32))
            };
            match reads.len() {
                1 => link(reads.start),
                2 => [reads.start, reads.start + 1].into_iter().for_each(link),
                _ => reads.for_each(link),
            }
            if instruction.is_guarded {
                guarded.extend(self.destinations(function, id));
            }
        }
        heads[ValueId::NONE.index()] = END;
        let mut users = Users { heads, links };
        for &phi in self.phis.all() {
            self.merge_inputs(cfg, phi).iter().for_each(|&input| users.add(input, User::Value(phi)));
        }
        guarded.into_iter().for_each(|result| users.add(self[result].overwritten, User::Value(result)));
        users
    }
}
