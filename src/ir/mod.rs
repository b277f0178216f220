//! One function as an instruction list, a control-flow graph and def-use chains.
//!
//! PTX is not in SSA form, so the chains link *values*: each write of a register makes one, and so does each join
//! that different values of a register reach.
//!
//! ```
//! use ptx_opt::ir::{Cfg, DefUse, Definition, Function};
//! use ptx_opt::syntax::Module;
//!
//! let module = Module::parse(b"
//!     .version 8.0
//!     .target sm_80
//!     .func (.reg .b32 %out) twice(.reg .b32 %in) {
//!         .reg .b32 %r;
//!         mov.b32 %r, 1;
//!         mov.b32 %r, 2;
//!         mul.lo.u32 %out, %in, %r;
//!         ret;
//!     }")?;
//! let function = Function::parse(&module, &module.functions[0])?;
//! let chains = DefUse::new(&function, &Cfg::new(&function));
//!
//! let (mul, _) = function.instructions().nth(2).unwrap();
//! let factor = chains.sources(&function, mul)[1];
//! let Definition::Instruction(producer) = chains[factor].definition else { panic!() };
//! assert_eq!(function.text(producer), b"mov.b32 %r, 2;");
//! # Ok::<(), ptx_opt::Error>(())
//! ```

mod cfg;
mod dominators;
#[cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports, reason = "only tuning copies code"))]
mod editor;
mod emit;
mod function;
mod graph;
mod groups;
mod layout;
mod parse;
mod ssa;
#[cfg(test)]
pub(crate) mod testing;
mod validate;

pub use cfg::{BlockId, Cfg};
#[cfg(test)]
pub(crate) use editor::Region;
#[cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports, reason = "only tuning copies code"))]
pub(crate) use editor::{Builder, Change, Commit, Editor, History, Valued};
pub(crate) use emit::emit;
pub(crate) use function::{Directive, DirectiveKind, Label, Provenance};
pub use function::{
    Function, Instruction, InstructionId, LabelId, Operand, OperandKind, Register, RegisterId, Symbol, SymbolId,
};
pub(crate) use graph::{Graph, View};
pub(crate) use layout::Statement;
pub(crate) use parse::{check_availability, constant_bits, role_at, role_of};
use ssa::RegisterSummary;
pub use ssa::{DefUse, Definition, User, UserList, Users, Value, ValueId};
use validate::validate;

/// A list of `count` items, with room for those that rewriting adds.
pub(crate) fn with_room<T>(count: usize, items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut list = Vec::with_capacity(count + count / 4 + 64);
    list.extend(items);
    list
}

/// As [`with_room`], and quicker for items that a filter picks.
#[inline(always)]
pub(crate) fn gathered<T>(count: usize, items: impl Iterator<Item = T>) -> Vec<T> {
    let mut list = with_room(count, []);
    items.for_each(|item| list.push(item));
    list
}

pub(crate) fn filled<T: Clone>(item: T, count: usize) -> Vec<T> {
    with_room(count, std::iter::repeat_n(item, count))
}

/// Declares a `u32` index type.
macro_rules! id {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub u32);

        impl $name {
            pub fn new(index: usize) -> Self {
                Self(index as u32)
            }

            pub fn index(self) -> usize {
                self.0 as usize
            }
        }
    };
}
use id;
