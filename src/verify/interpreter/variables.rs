//! What the declarations say about the variables and functions that a body names.

use rustc_hash::FxHashMap;

use super::memory::Window;
use crate::ir::{Function, constant_bits};
use crate::syntax::{Declaration, Declarator, Module, Place, Statement, Statements};

/// The names at module scope.
pub struct ModuleScope<'a> {
    #[cfg_attr(not(feature = "cli"), allow(dead_code, reason = "only the execution counts read it"))]
    pub module: &'a Module<'a>,
    variables: FxHashMap<&'a [u8], (&'a Declaration, Declarator)>,
    /// Indices into `module.functions`.
    pub functions: FxHashMap<&'a [u8], usize>,
    /// Whether the text of some `.func` has an `exit`.
    pub has_exiting_function: bool,
}

/// A variable as it is declared. A function, or any other name, has size 0.
#[derive(Clone, Debug)]
pub struct Variable<'a> {
    /// The name, and the 7 of `tile7` if it is declared as `tile<9>`. All dynamic shared arrays are one, with no name.
    pub name: (&'a [u8], Option<u32>),
    pub window: Window,
    /// Whether the function declares it.
    pub is_own: bool,
    /// In bytes, or 0 if the declaration leaves it open.
    pub size: u64,
    pub alignment: u64,
    /// For a `.ptr` parameter, the alignment that it promises of what it points to.
    pub target_alignment: Option<u64>,
    /// The first bytes, if an initializer gives them all as numbers. The others are zero.
    pub initializer: Option<Vec<u8>>,
}

impl<'a> ModuleScope<'a> {
    pub fn new(module: &'a Module<'a>) -> Self {
        let source = module.source;
        let variables = module.variables.iter().flat_map(|declaration| {
            declaration.declarators.iter().map(move |&one| (one.name.text(source), (declaration, one)))
        });
        let mut callees = module.functions.iter().filter(|function| !function.is_kernel);
        Self {
            module,
            variables: variables.collect(),
            functions: module.functions.iter().enumerate().map(|(index, one)| (one.name.text(source), index)).collect(),
            has_exiting_function: callees.any(|one| memchr::memmem::find(one.body.text(source), b"exit").is_some()),
        }
    }

    /// The variable of each of a function's symbols. `reads_initializer` is asked once for each name.
    pub fn variables(&self, function: &Function<'a>, reads_initializer: impl Fn(&[u8]) -> bool) -> Vec<Variable<'a>> {
        let (source, outline) = (function.source, function.outline);
        let mut own: Vec<_> = outline.parameters.iter().chain(&outline.returns).cloned().collect();
        let mut statements = Statements::new(source, outline.body);
        while let Ok(Some(statement)) = statements.advance() {
            if let Statement::Declaration(declaration) = statement {
                own.push(declaration);
            }
        }
        let by_place: FxHashMap<_, _> = own
            .iter()
            .flat_map(|declaration| {
                declaration.declarators.iter().map(move |&one| (one.name.start, (declaration, one)))
            })
            .collect();
        // Each use of a name at module scope is a symbol, and a large table is worth reading only once.
        let mut seen = rustc_hash::FxHashSet::default();
        let variables = function.symbols.iter().map(|symbol| {
            let (name, window) = (symbol.name.text(source), Window::of_space(symbol.space));
            let own = by_place.get(&symbol.name.start);
            let mut variable = Variable {
                name: (name, symbol.number),
                window,
                is_own: own.is_some(),
                size: 0,
                alignment: 1,
                target_alignment: None,
                initializer: None,
            };
            let Some(&(declaration, declarator)) = own.or(self.variables.get(name)) else {
                return variable;
            };
            let element = u64::from(declaration.ty.map_or(0, |(ty, _)| ty.bits() / 8) * u32::from(declaration.vector));
            variable.size = element.saturating_mul(declarator.elements);
            variable.alignment = declaration.alignment.unwrap_or(1).max(element).clamp(1, 1 << 15);
            if memchr::memmem::find(declaration.span.text(source), b".ptr").is_some() {
                variable.target_alignment = Some(declaration.alignment.unwrap_or(4).max(1));
            }
            if window == Window::Shared && declarator.elements == 0 {
                variable.name = (b"", None);
            }
            if seen.insert(name) && reads_initializer(name) {
                variable.initializer = initial_bytes(source, declaration, declarator);
            }
            variable.size = variable.size.max(variable.initializer.as_ref().map_or(0, |bytes| bytes.len() as u64));
            variable
        });
        variables.collect()
    }
}

fn initial_bytes(source: &[u8], declaration: &Declaration, declarator: Declarator) -> Option<Vec<u8>> {
    let (ty, _) = declaration.ty.filter(|(ty, _)| (8..=64).contains(&ty.bits()))?;
    let bytes =
        |value| constant_bits(value, Some(ty), Place::Alone).0.to_le_bytes().into_iter().take(ty.bits() as usize / 8);
    Some(declaration.initial_values(source, declarator)?.into_iter().flat_map(bytes).collect())
}

/// The `width` bits at `offset`, with zeros past the end.
pub fn bits_at(bytes: &[u8], offset: u64, width: u32) -> u64 {
    let bytes = bytes.iter().skip(offset as usize).take(width.div_ceil(8) as usize);
    bytes.rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::mutations::mutations;

    /// The bytes of each variable that the text declares, if it parses.
    fn read(declarations: &[u8]) -> Vec<Option<Vec<u8>>> {
        let source = [b".version 8.0 .target sm_80 ", declarations].concat();
        let variables = Module::parse(&source).map_or(Vec::new(), |module| module.variables);
        let each = variables.iter().flat_map(|one| one.declarators.iter().map(move |&declarator| (one, declarator)));
        each.map(|(declaration, declarator)| initial_bytes(&source, declaration, declarator)).collect()
    }

    #[test]
    fn fuzzed_initializers_are_read_alike_whatever_stands_around_them() {
        let text =
            b".const .u16 a[2][2] = {{1, 0x203}, {-1, 8 / 2}}, b[3] = {7}; .global .f32 c = 1.0, d[2][2] = {{1}};";
        let expected = [Some(&[1, 0, 3, 2, 255, 255, 4, 0][..]), Some(&[7, 0]), Some(&[0, 0, 128, 63]), None];
        assert_eq!(read(text), expected.map(|bytes| bytes.map(Vec::from)));
        let words = [
            "{",
            "}",
            ",",
            "=",
            "[]",
            "[9223372036854775807]",
            "(",
            ")",
            "/ 0",
            "% -1",
            "<< 99",
            "?",
            "~",
            "1e999",
            "0f7FC00001",
            "-9223372036854775808",
            "generic(a)",
            "0xFF(a)",
            " .v4 ",
            " .f16x2 ",
            " .f16 ",
            " .s64 ",
            " .b8 ",
            " .b128 ",
            " .pred ",
            " .f64 ",
        ];
        for text in mutations(text, &words) {
            let alone = read(&text);
            assert!(alone.iter().flatten().all(|bytes| bytes.len() <= 8 * text.len()));
            let among_others = read(&[b".global .u8 x = 5;\n", &text[..], b"\n.global .u8 y[1] = {6};"].concat());
            let expected = [&[Some(vec![5])], &alone[..], &[Some(vec![6])]].concat();
            assert!(alone.is_empty() || among_others.is_empty() || among_others == expected, "{}", text.escape_ascii());
        }
    }
}
