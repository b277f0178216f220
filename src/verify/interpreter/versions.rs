//! Prepares two versions of a function to run in one address space.

use rustc_hash::{FxHashMap, FxHashSet};

use super::memory::Window;
use super::program::{Action, Placed, Program};
use super::variables::ModuleScope;
use crate::ir::{Function, Operand, OperandKind};
use crate::syntax::Place;

/// Gives each name one address in both versions, and finds the local variables that nothing else can see.
///
/// The host may overwrite a variable before a launch, so those that the version before names get invented contents.
/// Only a table that is new to the function holds its initializer.
pub fn programs<'a>(versions: [(&'a Function<'a>, &ModuleScope<'a>); 2]) -> [Program<'a>; 2] {
    let [(before, before_scope), (after, after_scope)] = versions;
    let old = before_scope.variables(before, |_| false);
    let old_names: FxHashSet<_> = old.iter().map(|variable| variable.name.0).collect();
    let new = after_scope.variables(after, |name| !old_names.contains(name));
    let mut slots = FxHashMap::default();
    for variable in old.iter().chain(&new) {
        let next = slots.len() as u64;
        let (_, alignment) = slots.entry(variable.name).or_insert((next, 1));
        *alignment = variable.alignment.max(*alignment);
    }
    let mut programs = [(before, before_scope, old), (after, after_scope, new)].map(|(function, scope, variables)| {
        let placed = variables.into_iter().map(|variable| {
            let (slot, skew) = slots[&variable.name];
            Placed { address: variable.window.place(slot), skew, variable }
        });
        Program::new(function, scope, placed.collect())
    });
    let pointers = programs.each_ref().map(local_pointers);
    if programs.iter().zip(&pointers).all(|(program, pointers)| !leaks(program, pointers)) {
        for (program, pointers) in programs.iter_mut().zip(&pointers) {
            for at in 0..program.steps.len() {
                let address = program.steps[at].sources.iter().find(|operand| operand.place == Place::Address);
                program.steps[at].is_private =
                    address.is_some_and(|address| is_local_pointer(program, pointers, address));
            }
        }
    }
    programs
}

fn is_local_pointer(program: &Program, pointers: &[bool], operand: &Operand) -> bool {
    match operand.kind {
        OperandKind::Symbol(symbol) => {
            let Placed { variable, .. } = &program.symbols[symbol.index()];
            variable.is_own && variable.window == Window::Local
        }
        OperandKind::Register(register) => pointers[register.index()],
        _ => false,
    }
}

/// By register, whether it may be computed from the address of a local variable.
fn local_pointers(program: &Program) -> Vec<bool> {
    let mut pointers = vec![false; program.usages.len()];
    let mut is_growing = program.symbols.iter().any(|placed| placed.variable.window == Window::Local);
    while std::mem::take(&mut is_growing) {
        for step in program.steps.iter().filter(|step| matches!(step.action, Action::Compute | Action::Rebase(_))) {
            if step.widths.first() != Some(&1)
                && step.sources.iter().any(|one| is_local_pointer(program, &pointers, one))
            {
                step.written().for_each(|register| is_growing |= !std::mem::replace(&mut pointers[register], true));
            }
        }
    }
    pointers
}

/// Whether the address of a local variable is stored, passed on or returned.
fn leaks(program: &Program, pointers: &[bool]) -> bool {
    let is_returned = program.function.registers.iter().zip(pointers).any(|(register, &is)| register.is_result && is);
    is_returned
        || program.steps.iter().any(|step| {
            let mut uses = step.sources.iter().filter(|operand| is_local_pointer(program, pointers, operand));
            match step.action {
                Action::Compute | Action::Rebase(_) => false,
                Action::Load { .. } | Action::Store { .. } => uses.any(|operand| operand.place != Place::Address),
                _ => uses.next().is_some(),
            }
        })
}
