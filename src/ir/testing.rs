//! Edits modules directly, for the editor's tests.

use super::{Builder, Editor, Function, Operand, OperandKind, emit};
use crate::edit::{FunctionEdits, Optimized};
use crate::isa::SpecialRegister;
use crate::syntax::Module;

/// A module's text, after `edit` has had each of its functions.
pub fn edited(source: &str, mut edit: impl FnMut(&mut Editor)) -> String {
    let module = Module::parse(source.as_bytes()).unwrap();
    let edit_function = |outline| {
        let mut editor = Editor::new(Function::parse(&module, outline).unwrap(), u64::MAX);
        edit(&mut editor);
        editor.commit();
        let (function, history) = editor.finish();
        let edits = emit(&module, function, history).unwrap_or_else(|error| panic!("{error}\n{source}"));
        FunctionEdits { name: outline.name.range(), body: outline.body.range(), is_kernel: outline.is_kernel, edits }
    };
    let functions = module.functions.iter().map(edit_function).collect();
    String::from_utf8(Optimized { source: source.as_bytes(), header: Vec::new(), functions }.to_vec()).unwrap()
}

/// A predicate that is the same in all threads, and that launches set both ways.
pub fn coin(code: &mut Builder) -> Operand {
    let special = OperandKind::Special(SpecialRegister::lookup(b"%nctaid.x").unwrap());
    let blocks = code.editor.new_register(Operand::constant(0, 32));
    code.copy(blocks, Operand { kind: special, ..blocks });
    let bit = code.compute("and.b32", &[blocks, Operand::constant(1, 32)]);
    code.compute("setp.ne.b32", &[bit, Operand::constant(0, 32)])
}
