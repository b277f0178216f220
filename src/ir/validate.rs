//! Checks a graph's invariants. Debug builds run it after every commit, so a faulty edit fails where it is made.

use super::{BlockId, Cfg, DefUse, Definition, DirectiveKind, Function, Graph, Provenance, Statement, ValueId};

/// Panics, and names the invariant that does not hold.
pub fn validate(graph: &Graph) {
    check_layout(graph);
    let cfg = Cfg::new(&graph.function);
    assert_eq!(cfg.starts, graph.cfg.starts, "the blocks are out of date");
    for block in (0..cfg.block_count()).map(BlockId::new) {
        assert_eq!(cfg.successors(block), graph.cfg.successors(block), "the edges are out of date");
    }
    check_chains(graph, &DefUse::new(&graph.function, &cfg));
}

/// Statements follow the source, braces balance, and each branch sees its label.
fn check_layout(graph: &Graph) {
    let function = &graph.function;
    let (mut anchor, mut open, mut scope_count) = (0, Vec::new(), 0);
    let (mut label_scopes, mut branches) = (vec![None; function.labels.len()], Vec::new());
    for statement in graph.layout().statements() {
        let (span, here, provenance) = match statement {
            Statement::Instruction(id) => {
                let labels = function.labels_of(id).filter(|label| function.labels[label.index()].entries.is_empty());
                branches.extend(labels.filter(|_| function[id].is_new()).map(|label| (label, open.clone())));
                (function[id].span, function[id].anchor, function[id].provenance)
            }
            Statement::Directive(index) => {
                let directive = function.directives[index as usize];
                match directive.kind {
                    DirectiveKind::Open => {
                        scope_count += 1;
                        open.push(scope_count);
                    }
                    DirectiveKind::Close => assert!(open.pop().is_some(), "a scope is closed twice"),
                    DirectiveKind::Label(label) => {
                        let earlier = std::mem::replace(&mut label_scopes[label.index()], open.last().copied());
                        assert!(earlier.is_none(), "a label is placed twice");
                        assert_eq!(function.targets(label), [directive.before], "a label's target is out of date");
                    }
                    _ => {}
                }
                (directive.span, directive.anchor, directive.provenance)
            }
        };
        assert!(anchor <= here && (provenance != Provenance::Source || span.start == here), "a statement has moved");
        anchor = here;
    }
    assert!(open.is_empty(), "a scope is left open");
    for (label, scopes) in branches {
        assert!(
            label_scopes[label.index()].is_some_and(|scope| scopes.contains(&scope)),
            "a branch cannot see its label"
        );
    }
}

/// Each operand has the definition and the use count that linking from scratch finds.
fn check_chains(graph: &Graph, fresh: &DefUse) {
    let function: &Function = &graph.function;
    let describe = |chains: &DefUse, value: ValueId| {
        let value = (value != ValueId::NONE).then(|| chains[value])?;
        let definition = if value.is_phi() { Definition::Merge(value.block.0) } else { value.definition };
        Some((value.register, definition, value.use_count))
    };
    for (id, instruction) in function.instructions() {
        let text = function.text(id).escape_ascii();
        for index in instruction.operands() {
            let kept = describe(&graph.chains, graph.chains.operand_values[index]);
            assert_eq!(kept, describe(fresh, fresh.operand_values[index]), "a chain is out of date at `{text}`");
            if let Some((register, Definition::Entry, _)) = kept.filter(|_| register_is_new(function, index)) {
                panic!("the new register {register:?} is read before it is written at `{text}`");
            }
        }
    }
}

fn register_is_new(function: &Function, operand: usize) -> bool {
    function.operands[operand].register().is_some_and(|register| function.is_new_register(register))
}
