//! A rule's body for one choice of its `for` values: steps over numbered variables.

use smallvec::SmallVec;

use super::outline::{Fault, RuleKind, fault};
use super::summary::StepSummary;
use super::syntax::{ExpressionParser, number, word};
use super::template::ForValues;
use super::{Expression, Query};
use crate::ir::{constant_bits, role_of};
use crate::isa::{Access, Effect, Form, Modifier, Role, Takes, Type};
use crate::syntax::{self, Atom, Place, Span, Statement, Statements, Term};

pub(crate) const MAX_VARIABLES: usize = 48;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct VariableId(pub u8);

impl VariableId {
    pub fn index(self) -> usize {
        self.0.into()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum VariableKind {
    /// `%x` that no step writes: any register or constant.
    Input,
    /// `$c`: any value that is known to be constant.
    Constant,
    /// Written by a step of the pattern. The replacement may read it too.
    Matched,
    /// Written by the pattern's last step, and anew by the replacement's last.
    Result,
    /// Written by an earlier step of the replacement.
    Temporary,
}

#[derive(Clone, Debug)]
pub struct Variable {
    pub name: String,
    pub width: u32,
    pub kind: VariableKind,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Argument {
    Variable(VariableId),
    Literal(u64),
    /// Only in a replacement, only of constants, and cut to the slot's width.
    Computed(Expression),
    Sink,
}

/// One register or constant of a step.
#[derive(Clone, Debug)]
pub struct Slot {
    pub argument: Argument,
    pub width: u32,
    pub position: u8,
    pub place: Place,
    pub role: Role,
}

/// One instruction of a pattern or of a replacement, with its operands as `semantics::evaluate` takes them.
#[derive(Clone, Debug)]
pub struct Step {
    pub form: &'static Form,
    pub destinations: SmallVec<[Slot; 2]>,
    pub sources: SmallVec<[Slot; 2]>,
}

#[derive(Clone, Debug, Default)]
pub struct Instance {
    /// The `for` values, as in `N=32 T=f16`.
    pub label: String,
    pub variables: Vec<Variable>,
    /// Each step reads only what earlier ones wrote. The last is the root; one that does not feed it is a sibling.
    pub pattern: Vec<Step>,
    pub conditions: Vec<Expression>,
    /// Each `where` as it is written.
    pub(crate) condition_texts: Vec<String>,
    pub replacement: Vec<Step>,
    /// From `as TYPE`: the result is a float of this type, though the pattern makes it with integer instructions.
    pub result_type: Option<Type>,
}

impl Slot {
    pub fn variable(&self) -> Option<VariableId> {
        if let Argument::Variable(id) = self.argument { Some(id) } else { None }
    }
}

impl Instance {
    pub fn root(&self) -> &Step {
        self.pattern.last().expect("a pattern is never empty")
    }

    pub(super) fn step_summaries(&self) -> Vec<StepSummary<'_>> {
        let name = |slot: &Slot| slot.variable().map_or("", |id| &self.variables[id.index()].name);
        let line = |step: &Step| StepSummary {
            shape: step.form.shape,
            written: step.destinations.iter().map(name).collect(),
            read: step.sources.iter().map(name).collect(),
        };
        self.pattern.iter().map(line).collect()
    }

    pub(super) fn parse<'a>(body: &'a str, choice: &ForValues, kind: RuleKind) -> Result<Self, Fault<'a>> {
        let Some((before, replacement)) = body.split_once("=>") else {
            return fault(body, "expected `=>` after the pattern");
        };
        let starts_clause = |text: &&str| {
            word(text).is_none_or(|(word, _)| matches!(word, "where" | "let" | "as"))
                && !text.trim_start().starts_with(['.', '@'])
        };
        let statement_starts = std::iter::once(0).chain(before.match_indices(';').map(|(at, _)| at + 1));
        let clauses = statement_starts.map(|at| &before[at..]).find(starts_clause).unwrap_or(&before[before.len()..]);

        let label = choice.iter().map(|(name, value)| [*name, value].join("=")).collect::<Vec<_>>().join(" ");
        let mut parser = InstanceParser {
            choice,
            instance: Self { label, ..Self::default() },
            lets: Vec::new(),
            widths: Vec::new(),
        };
        parser.instance.pattern = parser.steps(&before[..before.len() - clauses.len()], true)?;
        for id in parser.instance.root().destinations.iter().filter_map(Slot::variable).collect::<Vec<_>>() {
            parser.instance.variables[id.index()].kind = VariableKind::Result;
        }
        parser.clauses(clauses)?;
        parser.instance.replacement = parser.steps(replacement, false)?;
        super::checks::check(&parser.instance, kind).or_else(|cause| fault(replacement.trim_start(), cause))?;
        Ok(parser.instance)
    }
}

struct InstanceParser<'a, 'c> {
    choice: &'c ForValues<'c>,
    instance: Instance,
    lets: Vec<(&'a str, Expression)>,
    /// From `.reg` lines, for a register that is wider than its type in a `cvt`.
    widths: Vec<(&'a str, u32)>,
}

impl<'a> InstanceParser<'a, '_> {
    fn find(&self, name: &str) -> Option<VariableId> {
        self.instance.variables.iter().position(|variable| variable.name == name).map(|index| VariableId(index as u8))
    }

    /// In an expression, a constant's `$` may be left out.
    fn meaning(&self, name: &str) -> Option<Expression> {
        let bare = name.strip_prefix('$').unwrap_or(name);
        let variable = self.find(name).or_else(|| self.find(&format!("${name}")));
        let defined = || self.lets.iter().rfind(|(name, _)| *name == bare).map(|(_, value)| value.clone());
        let chosen = || self.choice.iter().find(|(name, _)| *name == bare).and_then(|(_, value)| number(value));
        variable
            .map(|id| Expression::Variable { id, is_signed: false })
            .or_else(defined)
            .or_else(|| chosen().map(Expression::Number))
    }

    /// Parses an expression, and steps `text` past it.
    fn expression(&self, text: &mut &'a str) -> Result<Expression, Fault<'a>> {
        let names = |name: &str| self.meaning(name);
        let mut parser = ExpressionParser::new(text, &names);
        let expression = parser.expression()?;
        *text = parser.rest;
        Ok(expression)
    }

    fn clauses(&mut self, mut text: &'a str) -> Result<(), Fault<'a>> {
        loop {
            text = text.trim_start_matches(|c: char| c.is_whitespace() || c == ';');
            let at = text;
            match word(text).map(|(keyword, rest)| (keyword, rest, word(rest))) {
                _ if text.is_empty() => return Ok(()),
                Some(("where", rest, _)) => {
                    text = rest;
                    let condition = self.expression(&mut text)?;
                    self.instance.conditions.push(condition);
                    self.instance.condition_texts.push(rest[..rest.len() - text.len()].trim().into());
                }
                Some(("let", _, Some((name, rest)))) if rest.trim_start().starts_with('=') => {
                    text = &rest.trim_start()[1..];
                    let value = self.expression(&mut text)?;
                    self.lets.push((name.trim_start_matches('$'), value));
                }
                Some(("as", _, Some((name, rest)))) if Type::parse(name).is_some_and(Type::is_float) => {
                    (text, self.instance.result_type) = (rest, Type::parse(name));
                }
                _ => return fault(at, "expected `where CONDITION`, `let NAME = VALUE`, `as FLOAT-TYPE` or `=>`"),
            }
        }
    }

    fn steps(&mut self, text: &'a str, is_pattern: bool) -> Result<Vec<Step>, Fault<'a>> {
        let ptx = mask_expressions(text);
        let at_error = |error: crate::Error| {
            let position = error.position.unwrap_or(crate::error::Position { line: 1, column: 1 });
            let line_start: usize = text.split_inclusive('\n').take(position.line - 1).map(str::len).sum();
            Fault { at: text.get(line_start + position.column - 1..).unwrap_or(text), cause: error.message }
        };
        let (mut statements, mut steps) = (Statements::new(&ptx, Span::new(0..ptx.len())), Vec::new());
        while let Some(statement) = statements.advance().map_err(at_error)? {
            match statement {
                Statement::Instruction(instruction) => steps.push(self.step(text, &ptx, instruction, is_pattern)?),
                Statement::Declaration(syntax::Declaration { ty: Some((ty, _)), declarators, .. }) => {
                    self.widths.extend(declarators.iter().map(|one| (&text[one.name.range()], ty.bits())));
                }
                _ => return fault(text.trim_start(), "a rule holds only instructions and `.reg` lines"),
            }
        }
        if steps.is_empty() { fault(text, "expected an instruction") } else { Ok(steps) }
    }

    fn step(
        &mut self,
        text: &'a str,
        ptx: &[u8],
        syntax: &syntax::Instruction,
        is_pattern: bool,
    ) -> Result<Step, Fault<'a>> {
        let (at, mnemonic) = (&text[syntax.span.start as usize..], syntax.mnemonic(ptx));
        let form = Form::lookup(mnemonic, syntax.operand_count);
        let mnemonic = mnemonic.escape_ascii();
        if form.effect == Effect::Unknown {
            return fault(at, format!("PTX has no `{mnemonic}` with {} operands", syntax.operand_count));
        }
        let has_meaning = matches!(form.effect, Effect::Pure | Effect::Warp) && !form.has(Modifier::Other);
        if !has_meaning || form.reads_carry || form.writes_carry {
            return fault(at, format!("`{mnemonic}` does more than compute its operands, so no rule can hold it"));
        }
        if syntax.guard.is_some() || syntax.is_irregular {
            return fault(at, "write a plain instruction: the engine handles guards");
        }
        let mut step = Step { form, destinations: SmallVec::new(), sources: SmallVec::new() };
        let (written, read): (Vec<&Term>, _) =
            syntax.terms.iter().partition(|term| role_of(form, &syntax.terms, term).access == Access::Write);
        for (terms, slots) in [(read, &mut step.sources), (written, &mut step.destinations)] {
            for term in terms {
                slots.push(self.slot(text, term, role_of(form, &syntax.terms, term), is_pattern)?);
            }
        }
        Ok(step)
    }

    fn slot(&mut self, text: &'a str, term: &Term, role: Role, is_pattern: bool) -> Result<Slot, Fault<'a>> {
        let (mut at, name) = (&text[term.span.start as usize..], text.get(term.span.range()).unwrap_or_default());
        let Some(mut width) = role.ty.map(Type::bits).filter(|&width| width <= 64 && !term.is_negated) else {
            return fault(at, "a rule cannot hold this operand");
        };
        let is_written = role.access == Access::Write;
        let argument = match term.atom {
            Atom::Sink if is_written => Argument::Sink,
            Atom::Constant(constant) if !is_written => match constant_bits(constant, role.ty, term.place) {
                (bits, true) => Argument::Literal(bits),
                _ if role.takes == Takes::Register && constant.integer().is_some() => {
                    Argument::Literal(constant_bits(constant, role.ty, term.place).0)
                }
                _ => return fault(at, "this constant does not fit the instruction's type"),
            },
            Atom::Name { offset: 0 } if name.starts_with('$') && !is_pattern && !is_written => {
                at = at.strip_prefix("${").unwrap_or(name);
                let expression = self.expression(&mut at)?;
                let mut is_constant = at.is_empty() || at.trim_start().starts_with('}');
                expression.walk(&mut |part| {
                    is_constant &= !matches!(part, Expression::Query(query) if *query != Query::Demanded)
                        && !matches!(part, Expression::Variable { id, .. } if self.instance.variables[id.index()].kind != VariableKind::Constant);
                });
                if !is_constant {
                    return fault(at, "expected an expression of constants alone, then `}`");
                }
                Argument::Computed(expression)
            }
            Atom::Name { offset: 0 }
                if !name.contains(['.', '{']) && (name.starts_with('%') || name.starts_with('$') && !is_written) =>
            {
                let id = self.variable(name, at, width, is_written, is_pattern)?;
                let own = self.instance.variables[id.index()].width;
                if own != width && !(role.may_be_wider && own > width && (!is_written || !is_pattern || width == 8)) {
                    return fault(at, format!("`{name}` has {own} bits, but here it needs {width}"));
                }
                width = own;
                Argument::Variable(id)
            }
            _ if is_written => return fault(at, "expected a register such as `%x`, or `_`"),
            _ => return fault(at, "expected a register such as `%x`, a constant such as `$c`, or a number"),
        };
        Ok(Slot { argument, width, position: term.operand, place: term.place, role })
    }

    fn variable(
        &mut self,
        name: &str,
        at: &'a str,
        width: u32,
        is_written: bool,
        is_pattern: bool,
    ) -> Result<VariableId, Fault<'a>> {
        let known = self.find(name).map(|id| (id, self.instance.variables[id.index()].kind == VariableKind::Result));
        let kind = match (known, is_written, is_pattern) {
            (Some((id, is_result)), ..) if is_result == is_written => return Ok(id),
            (Some(_), true, _) => return fault(at, format!("`{name}` is used earlier; give each value its own name")),
            (Some(_), false, _) => {
                return fault(at, format!("`{name}` is the result, which the replacement cannot read"));
            }
            (None, false, false) => return fault(at, format!("`{name}` is not defined")),
            (None, false, true) if name.starts_with('$') => VariableKind::Constant,
            (None, false, true) => VariableKind::Input,
            (None, true, true) => VariableKind::Matched,
            (None, true, false) => VariableKind::Temporary,
        };
        if self.instance.variables.len() == MAX_VARIABLES {
            return fault(at, format!("a rule has at most {MAX_VARIABLES} variables"));
        }
        let width = self.widths.iter().find(|(declared, _)| *declared == name).map_or(width, |&(_, width)| width);
        self.instance.variables.push(Variable { name: name.into(), width, kind });
        Ok(VariableId(self.instance.variables.len() as u8 - 1))
    }
}

/// Overwrites each `${...}` so that the PTX parser takes it for one name of the same length.
fn mask_expressions(text: &str) -> Vec<u8> {
    let mut ptx = text.as_bytes().to_vec();
    for start in memchr::memchr_iter(b'$', text.as_bytes()).filter(|start| text[start + 1..].starts_with('{')) {
        let length = text[start..].find('}').unwrap_or(0);
        ptx[start + 1..=start + length].fill(b'_');
    }
    ptx
}
