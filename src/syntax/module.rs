//! The outline of a module: its header, its names, and where each function's body lies.

use std::sync::OnceLock;

use nom::Parser;
use nom::combinator::opt;
use rustc_hash::FxHashMap;

use super::constant::integer_literal;
use super::declaration::{declaration, parameter, parenthesized};
use super::skip::BlockSkipper;
use super::statement::{file, through_semicolon};
use super::tokens::{Parsed, Problem, Tokens, comma_list, explain, name, token};
use super::{Declaration, Kind, Space, Span, Token, chunks, encoding, input_error, tokenize};
use crate::Error;
use crate::isa::{Platform, Target, Version};

/// A function definition whose body is not parsed yet.
#[derive(Clone, Debug, Default)]
pub struct FunctionOutline {
    pub name: Span,
    pub is_kernel: bool,
    pub returns: Vec<Declaration>,
    pub parameters: Vec<Declaration>,
    /// `.reqntid`, with 1 for the dimensions that it leaves out.
    pub required_threads: Option<[u64; 3]>,
    /// The product of `.maxntid`, which bounds nothing else.
    pub max_threads: Option<u64>,
    /// Braces included.
    pub body: Span,
}

/// What the text of a module tells of the `.func`s that ptxas may inline. All is false unless they may round.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Callees {
    /// Whether ptxas may find something to fuse or fold in one.
    pub may_round: bool,
    /// Whether one may multiply, divide or approximate floats.
    pub may_multiply: bool,
    pub may_call: bool,
}

/// A parsed module.
#[derive(Debug)]
pub struct Module<'a> {
    pub source: &'a [u8],
    pub platform: Platform,
    /// Where the number after `.version` stands.
    pub version_span: Span,
    /// Each architecture after a `.target`, and where it stands.
    pub targets: Vec<(Target, Span)>,
    pub variables: Vec<Declaration>,
    pub functions: Vec<FunctionOutline>,
    /// The space of every name at module scope; that of a function is [`Space::Other`].
    pub names: FxHashMap<&'a [u8], Space>,
    /// The size in bytes of each variable that is aligned to 16 of them.
    pub(crate) aligned_sizes: FxHashMap<&'a [u8], u64>,
    /// Those that might clash with the name of a new register or label.
    pub(crate) reserved_names: Vec<&'a [u8]>,
    /// Whether a `.reg` stands at module scope, as only code without the ABI may have.
    pub(crate) has_registers: bool,
    /// False once the optimizer has seen that ptxas can fuse or fold nothing in the module.
    pub(crate) may_round: bool,
    callees: OnceLock<Callees>,
    /// Whether it has a `.section`, whose debug information may name the variables of functions.
    pub(crate) has_sections: bool,
}

impl<'a> Module<'a> {
    /// Reads all but the function bodies, which [`Function::parse`](crate::ir::Function::parse) takes one by one.
    pub fn parse(source: &'a [u8]) -> Result<Self, Error> {
        Self::parse_in_chunks(source, 1)
    }

    /// As [`parse`](Self::parse), in up to `count` chunks on the current rayon pool.
    pub(crate) fn parse_in_chunks(source: &'a [u8], count: usize) -> Result<Self, Error> {
        let text = encoding::text_span(source)?;
        let read = |chunk: Span| Outline::read(source, chunk, chunk.start == text.start);
        // A chunk that ends within an item fails, and only the whole text can tell whether that is an error.
        let outline = chunks::each(source, text, count, read).and_then(|all| all.into_iter().reduce(Outline::append));
        let Outline { version, targets, variables, functions, declared, has_sections } =
            outline.map_or_else(|| read(text), Ok)?;
        let (version, version_span) = version.ok_or_else(|| input_error(source, text.start, NO_VERSION))?;
        let no_target = || input_error(source, version_span.end, "no `.target` follows `.version`");
        // A later `.target` may add features for the code after it. The first holds for all code.
        let target = targets.first().ok_or_else(no_target)?.0;
        let mut names: FxHashMap<_, _> = declared.iter().map(|name| (name.text(source), Space::Other)).collect();
        for variable in &variables {
            names.extend(variable.declarators.iter().map(|one| (one.name.text(source), variable.space)));
        }
        let mut aligned_sizes = FxHashMap::default();
        for variable in variables.iter().filter(|variable| variable.alignment >= Some(16)) {
            let element = variable.ty.map_or(0, |(ty, _)| u64::from(ty.bits() / 8) * u64::from(variable.vector));
            let sizes = variable.declarators.iter().map(|one| (one.name, one.elements.saturating_mul(element)));
            aligned_sizes.extend(sizes.map(|(name, size)| (name.text(source), size)));
        }
        let reserved_names = names.keys().copied().filter(|name| name[1..].starts_with(b"opt")).collect();
        Ok(Self {
            source,
            platform: Platform { version, target },
            version_span,
            targets,
            aligned_sizes,
            reserved_names,
            may_round: true,
            has_sections,
            has_registers: variables.iter().any(|variable| variable.space == Space::Register),
            callees: OnceLock::new(),
            variables,
            functions,
            names,
        })
    }

    pub(crate) fn callees(&self) -> Callees {
        *self.callees.get_or_init(|| {
            let functions = self.functions.iter().filter(|function| self.may_round && !function.is_kernel);
            let mut bodies = functions.map(|function| function.body.text(self.source));
            Callees {
                may_round: self.may_round,
                may_multiply: bodies.clone().any(may_multiply_floats),
                may_call: bodies.any(|body| memchr::memmem::find(body, b"call").is_some()),
            }
        })
    }

    /// Whether the name is that of a register at module scope, or has the prefix of a range of them.
    pub(crate) fn declares_register(&self, name: &[u8]) -> bool {
        let is_register = |name| self.names.get(name) == Some(&Space::Register);
        let digits = name.iter().rev().take_while(|byte| byte.is_ascii_digit()).count();
        self.has_registers && (is_register(name) || is_register(&name[..name.len() - digits]))
    }
}

/// Errs on the side of yes, and is far quicker than parsing the body.
fn may_multiply_floats(body: &[u8]) -> bool {
    let has_any = |words: &[&str]| words.iter().any(|word| memchr::memmem::find(body, word.as_bytes()).is_some());
    has_any(&["f32", "f64", "f16"]) && has_any(&["mul", "div", "rcp", "approx"])
}

const NO_VERSION: &str = "this is not a PTX module: it does not start with `.version`";

/// Cuts the text into runs of tokens that end at a `;` or a block, and leaves the blocks unlexed.
struct ItemReader<'a> {
    source: &'a [u8],
    at: u32,
    blocks: BlockSkipper<'a>,
    needs_version: bool,
    outline: Outline,
}

impl ItemReader<'_> {
    /// Returns whether any text is left.
    fn read_item(&mut self, tokens: &mut Vec<Token>) -> Result<bool, Error> {
        tokens.clear();
        while !self.read_run(tokens)? {}
        let mut input = Tokens { source: self.source, rest: tokens };
        if std::mem::take(&mut self.needs_version) && input.text() != b".version" {
            return Err(input_error(self.source, input.next().span.start, NO_VERSION));
        }
        while input.kind() != Kind::End {
            input = self.outline.item(input).map_err(|error| explain(self.source, error))?.0;
        }
        Ok((self.at as usize) < self.source.len())
    }

    /// Appends tokens up to a `;` or through a block, and returns whether that ends the item.
    fn read_run(&mut self, tokens: &mut Vec<Token>) -> Result<bool, Error> {
        tokens.pop();
        let rest = Span::new(self.at as usize..self.source.len());
        let first = tokens.len();
        tokenize(self.source, rest, tokens, |kind| matches!(kind, Kind::Semicolon | Kind::OpenBrace))?;
        self.at = tokens[tokens.len() - 1].span.end;
        let [.., before, last, _] = tokens[first..] else { return Ok(true) };
        if last.kind != Kind::OpenBrace {
            // A `.pragma "...";` may stand between a signature and its body.
            let is_function = |token: &Token| matches!(token.span.text(self.source), b".entry" | b".func");
            return Ok(!(last.kind == Kind::Semicolon
                && before.kind == Kind::String
                && tokens.iter().any(is_function)));
        }
        let block = if before.span.text(self.source) == b".nv_intermediate_source_section" {
            self.embedded_sources(last.span.start)?
        } else {
            self.blocks.block(last.span.start)?
        };
        self.at = block.end;
        tokens.pop();
        let close = Token { kind: Kind::CloseBrace, span: Span { start: block.end - 1, end: block.end } };
        tokens.extend([close, Token { kind: Kind::End, span: Span { start: block.end, end: block.end } }]);
        Ok(before.kind != Kind::Assign)
    }

    /// Raw text may hold any braces and quotes, so only the lexer can find the end of this block.
    fn embedded_sources(&self, open: u32) -> Result<Span, Error> {
        let (mut tokens, mut depth) = (Vec::new(), 0);
        tokenize(self.source, Span::new(open as usize..self.source.len()), &mut tokens, |kind| {
            depth += i64::from(kind == Kind::OpenBrace) - i64::from(kind == Kind::CloseBrace);
            depth == 0
        })?;
        let end = tokens[tokens.len() - 1].span.end;
        if depth > 0 {
            return Err(input_error(self.source, end, "the text ends inside a source section; is the file truncated?"));
        }
        Ok(Span { start: open, end })
    }
}

#[derive(Default)]
struct Outline {
    version: Option<(Version, Span)>,
    targets: Vec<(Target, Span)>,
    variables: Vec<Declaration>,
    functions: Vec<FunctionOutline>,
    /// The names of functions, prototypes included.
    declared: Vec<Span>,
    has_sections: bool,
}

impl Outline {
    fn read(source: &[u8], chunk: Span, is_first: bool) -> Result<Self, Error> {
        let source = &source[..chunk.end as usize];
        let blocks = BlockSkipper::new(source);
        let mut reader =
            ItemReader { source, at: chunk.start, blocks, needs_version: is_first, outline: Self::default() };
        let mut tokens = Vec::new();
        while reader.read_item(&mut tokens)? {}
        Ok(reader.outline)
    }

    fn append(mut self, later: Self) -> Self {
        self.version = later.version.or(self.version);
        self.targets.extend(later.targets);
        self.variables.extend(later.variables);
        self.functions.extend(later.functions);
        self.declared.extend(later.declared);
        self.has_sections |= later.has_sections;
        self
    }

    fn item<'t>(&mut self, input: Tokens<'t>) -> Parsed<'t, ()> {
        let (rest, _) = token(Kind::Word, "a directive")(input)?;
        match input.text() {
            b".version" => {
                let Ok(version) = String::from_utf8_lossy(rest.text()).parse() else {
                    return rest.expected("a version");
                };
                self.version = Some((version, rest.next().span));
                Ok((rest.advance(), ()))
            }
            b".target" => comma_list(rest, name, |span| {
                self.targets
                    .extend(String::from_utf8_lossy(span.text(input.source)).parse().map(|target| (target, span)));
            }),
            b".address_size" => integer_literal.map(drop).parse(rest),
            b".file" => file(rest),
            b".section" => (token(Kind::Word, "a name").or(name), block).map(|_| self.has_sections = true).parse(rest),
            b".nv_intermediate_source_section" => block.map(drop).parse(rest),
            b".visible" | b".extern" | b".weak" | b".common" if rest.kind() != Kind::End => Ok((rest, ())),
            b".entry" | b".func" => self.function(rest, input.text() == b".entry"),
            b".global" | b".shared" | b".const" | b".local" | b".reg" | b".tex" | b".align" => {
                declaration.map(|variable| self.variables.push(variable)).parse(input)
            }
            _ => unknown_directive(rest),
        }
    }

    fn function<'t>(&mut self, mut input: Tokens<'t>, is_kernel: bool) -> Parsed<'t, ()> {
        if input.text() == b".attribute" {
            input = parenthesized(input.advance())?.0;
        }
        let (mut input, (returns, name, parameters)) = (parameter_list, name, parameter_list).parse(input)?;
        let mut function = FunctionOutline { name, is_kernel, returns, parameters, ..FunctionOutline::default() };
        self.declared.push(name);
        while input.kind() == Kind::Word && !starts_item(input.text()) {
            input = tuning_directive(input, &mut function)?.0;
        }
        // The prototype of a `.func` needs no semicolon, and nvcc 3 and 4 wrote none.
        let is_prototype = input.eat(Kind::Semicolon) || !is_kernel && matches!(input.kind(), Kind::Word | Kind::End);
        if !is_prototype {
            (input, function.body) = block(input)?;
            self.functions.push(function);
        }
        Ok((input, ()))
    }
}

/// Whether the directive cannot be part of a function's signature.
fn starts_item(word: &[u8]) -> bool {
    const WORDS: &str = ".visible .extern .weak .common .entry .func .global .shared .const .local .reg .tex .align \
        .file .section .nv_intermediate_source_section .alias .version .target .address_size";
    WORDS.split(' ').any(|each| each.as_bytes() == word)
}

fn block(input: Tokens) -> Parsed<Span> {
    let braces = (token(Kind::OpenBrace, "`{`"), token(Kind::CloseBrace, "`}`"));
    braces.map(|(open, close): (Span, Span)| Span { start: open.start, end: close.end }).parse(input)
}

fn parameter_list(mut input: Tokens) -> Parsed<Vec<Declaration>> {
    let mut parameters = Vec::new();
    if input.eat(Kind::OpenParen) && !input.eat(Kind::CloseParen) {
        input = comma_list(input, parameter, |one| parameters.push(one))?.0;
        input = token(Kind::CloseParen, "`,` or `)`")(input)?.0;
    }
    Ok((input, parameters))
}

fn tuning_directive<'t>(input: Tokens<'t>, function: &mut FunctionOutline) -> Parsed<'t, ()> {
    let rest = input.advance();
    if input.text() == b".pragma" {
        return through_semicolon(rest);
    }
    if !matches!(input.text(), b".reqntid" | b".maxntid") {
        return Ok((arguments(rest), ()));
    }
    let mut sizes = Vec::new();
    let (rest, ()) = comma_list(rest, integer_literal, |size| sizes.push(size))?;
    if sizes.len() > 3 || sizes.contains(&0) {
        return input.fail(Problem::Invalid("a block has one to three dimensions, none of them zero"));
    }
    sizes.resize(3, 1);
    if input.text() == b".reqntid" {
        function.required_threads = Some([sizes[0], sizes[1], sizes[2]]);
    } else {
        function.max_threads = Some(sizes.into_iter().fold(1, u64::saturating_mul));
    }
    Ok((rest, ()))
}

fn arguments(mut input: Tokens) -> Tokens {
    while matches!(input.kind(), Kind::Integer | Kind::Decimal | Kind::String | Kind::Name | Kind::Comma) {
        input = input.advance();
    }
    input
}

/// `.alias`, `.pragma` and whatever a later PTX adds.
fn unknown_directive(input: Tokens) -> Parsed<()> {
    let mut rest = arguments(input);
    match rest.kind() {
        Kind::End => rest.expected("`;`"),
        _ if rest.eat(Kind::Semicolon) => Ok((rest, ())),
        _ => opt(block).map(drop).parse(rest),
    }
}
