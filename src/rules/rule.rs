//! A rule as it stands in its file.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use smallvec::SmallVec;

use super::syntax::Fault;
use super::{Instance, Shape};
use crate::error::Position;
use crate::{Error, ErrorKind};

/// A rule file's name and text.
#[derive(Debug)]
pub(super) struct Source {
    pub name: Cow<'static, str>,
    pub text: Cow<'static, str>,
}

impl Source {
    pub fn error(&self, offset: usize, cause: impl Into<String>) -> Error {
        Error {
            file: Some(self.name.to_string()),
            ..Error::new(ErrorKind::Rules, cause).at(self.text.as_bytes(), offset)
        }
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Kind {
    pub is_pass: bool,
    pub is_approximate: bool,
    pub is_speculative: bool,
    pub is_tidying: bool,
}

/// `for (A, B) in (1, 2), (3, 4)`, as ranges of the file. The values are row by row.
#[derive(Clone, Debug, Default)]
pub(super) struct Loop {
    pub names: SmallVec<[Range<u32>; 4]>,
    pub values: SmallVec<[Range<u32>; 8]>,
}

/// The value of each `for` variable in one instance.
pub(super) type Choice<'a> = SmallVec<[(&'a str, &'a str); 8]>;

/// A named rewrite: a pattern with its replacement, or a pass in Rust.
#[derive(Clone, Debug)]
pub struct Rule {
    pub(super) source: Arc<Source>,
    pub(super) name: String,
    pub(super) kind: Kind,
    pub(super) loops: Vec<Loop>,
    pub(super) comment: Range<usize>,
    /// From the first keyword to the closing brace.
    pub(super) text: Range<usize>,
    /// Within the braces.
    pub(super) body: Range<usize>,
    /// The target, if any, and the text within the braces.
    pub(super) example: Option<(Range<usize>, Range<usize>)>,
}

/// Statements that a rule rewrites. A register's name gives its type: `%p`, `%h`, `%r` and `%rd` are predicates and
/// 16, 32 and 64 bits.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Example {
    pub target: String,
    pub before: String,
    pub after: String,
}

impl Rule {
    /// `group/name`
    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn group(&self) -> &str {
        self.name.split('/').next().unwrap_or_default()
    }

    /// Whether a name from a list such as `--select` stands for this rule.
    pub fn is_named_by(&self, name: &str) -> bool {
        ["all", self.group(), self.name()].contains(&name)
    }

    /// The `///` comment. Its first line is a summary.
    pub fn description(&self) -> String {
        let lines = self.source.text[self.comment.clone()].lines();
        lines.filter_map(|line| Some(line.trim().strip_prefix("///")?.trim())).collect::<Vec<_>>().join("\n")
    }

    /// Whether it may change a result, and so needs `--allow-approx`.
    pub fn is_approximate(&self) -> bool {
        self.kind.is_approximate
    }

    /// Whether it loses too often to run without the check of `--tune`.
    pub fn is_speculative(&self) -> bool {
        self.kind.is_speculative
    }

    /// Whether it rewrites only what other rules emit. ptxas would do as much, but later rules and readers gain.
    pub fn is_tidying(&self) -> bool {
        self.kind.is_tidying
    }

    /// Whether it is written in Rust, and so has no instances.
    pub fn is_pass(&self) -> bool {
        self.kind.is_pass
    }

    /// The rule's text.
    pub fn source(&self) -> &str {
        &self.source.text[self.text.clone()]
    }

    pub fn example(&self) -> Option<Example> {
        let (target, body) = self.example.clone()?;
        let (before, after) = self.source.text[body].split_once("=>")?;
        let tidy =
            |text: &str| text.lines().map(str::trim).filter(|line| !line.is_empty()).collect::<Vec<_>>().join("\n");
        let target = Some(self.source.text[target].trim()).filter(|name| !name.is_empty()).unwrap_or("sm_90");
        Some(Example { target: target.into(), before: tidy(before), after: tidy(after) })
    }

    /// One for each combination of `for` values.
    pub fn instance_count(&self) -> usize {
        let rows = self.loops.iter().map(|each| each.values.len() / each.names.len());
        if self.is_pass() { 0 } else { rows.fold(1, usize::saturating_mul) }
    }

    pub fn instance(&self, index: usize) -> Result<Instance, Error> {
        let choice = self.choice(index);
        let body = expand(&blank_comments(&self.source.text[self.body.clone()]), &choice);
        Instance::parse(&body, &choice, self.kind).map_err(|Fault { at, cause }| {
            // Substitution keeps lines, and moves columns only a little.
            let inner = Position::of(body.as_bytes(), at.as_ptr() as usize - body.as_ptr() as usize);
            let mut error = self.source.error(self.body.start, format!("in rule {}: {cause}", self.name));
            error.position = error.position.map(|start| Position {
                line: start.line + inner.line - 1,
                column: inner.column + if inner.line == 1 { start.column - 1 } else { 0 },
            });
            error
        })
    }

    pub fn instances(&self) -> impl Iterator<Item = Result<Instance, Error>> + '_ {
        (0..self.instance_count()).map(|index| self.instance(index))
    }

    /// An error at the rule's first line.
    pub fn error(&self, cause: impl Into<String>) -> Error {
        self.source.error(self.text.start, cause)
    }

    fn choice(&self, mut index: usize) -> Choice<'_> {
        let text = |range: &Range<u32>| &self.source.text[range.start as usize..range.end as usize];
        let mut choice = Choice::new();
        for Loop { names, values } in &self.loops {
            let rows = values.len() / names.len();
            let row = &values[index % rows * names.len()..];
            choice.extend(names.iter().zip(row).map(|(name, value)| (text(name), text(value))));
            index /= rows;
        }
        choice
    }

    /// The mnemonics, with `for` variables still in them, of the pattern's last instruction and of the one that
    /// feeds it, if one does. Only built-in rules are read this way; a test holds it against the parser.
    pub(crate) fn root_mnemonics<'a>(&'a self) -> (&'a str, Option<&'a str>) {
        let (mut rest, mut root, mut previous) = (&self.source.text[self.body.clone()], "", "");
        while let Some(end) = memchr::memchr(b'\n', rest.as_bytes()) {
            let line = rest[..end].trim_ascii();
            match line.as_bytes() {
                [] | [b'.' | b'/', ..] => {}
                [.., b';'] => (previous, root) = (root, line),
                _ => break,
            }
            rest = &rest[end + 1..];
        }
        let mnemonic = |step: &'a str| &step[..step.bytes().position(|byte| byte == b' ').unwrap_or(0)];
        let is_read = |result: &[u8]| registers(root).any(|name| name == result);
        (mnemonic(root), registers(previous).next().is_some_and(is_read).then(|| mnemonic(previous)))
    }

    /// The shape of one of [`root_mnemonics`](Self::root_mnemonics) in an instance.
    pub(crate) fn shape_in(&self, mnemonic: &str, instance: usize) -> Shape {
        Shape::parse(&expand(mnemonic, &self.choice(instance)))
    }

    /// The opcodes that one of [`root_mnemonics`](Self::root_mnemonics) may have.
    pub(crate) fn opcodes_of<'a>(&'a self, mnemonic: &'a str) -> SmallVec<[&'a str; 8]> {
        let (opcode, _) = mnemonic
            .strip_prefix('$')
            .map_or_else(|| (&mnemonic[..mnemonic.find(['.', '$']).unwrap_or(0)], ""), split_name);
        let text = |range: &Range<u32>| &self.source.text[range.start as usize..range.end as usize];
        for Loop { names, values } in &self.loops {
            if let Some(column) = names.iter().position(|name| text(name) == opcode) {
                let column = values[column..].iter().step_by(names.len());
                return column.filter_map(|value| text(value).split('.').next()).collect();
            }
        }
        smallvec::smallvec![opcode]
    }
}

fn registers(step: &str) -> impl Iterator<Item = &[u8]> {
    step.as_bytes()
        .split(|&byte| byte == b'%')
        .skip(1)
        .map(|rest| &rest[..rest.iter().take_while(|&&byte| byte.is_ascii_alphanumeric() || byte == b'_').count()])
}

/// A `for` variable is in capitals, so `$Hx2` is `$H` and `x2`.
fn split_name(text: &str) -> (&str, &str) {
    text.split_at(text.bytes().take_while(u8::is_ascii_uppercase).count())
}

fn expand(template: &str, choice: &Choice) -> String {
    let mut text = String::with_capacity(template.len() + 16);
    let mut pieces = template.split(['$']);
    text.extend(pieces.next());
    for piece in pieces {
        let (name, rest) = split_name(piece);
        match choice.iter().find(|(variable, _)| *variable == name) {
            Some(&(_, value)) => text.extend([if value == "_" { "" } else { value }, rest]),
            None => text.extend(["$", piece]),
        }
    }
    text
}

fn blank_comments(text: &str) -> String {
    let code = |line| str::split_once(line, "//").map_or(line, |(code, _)| code);
    text.split('\n').map(code).collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests {
    use crate::rules::{Shape, Slot, built_in};

    #[test]
    fn the_quick_reading_of_a_built_in_rule_agrees_with_the_parser() {
        for rule in built_in().iter().filter(|rule| !rule.is_pass()) {
            let (root, feeder) = rule.root_mnemonics();
            for (index, instance) in rule.instances().map(Result::unwrap).enumerate() {
                let form = instance.root().form;
                assert_eq!(rule.shape_in(root, index), Shape::of(form).0, "{}", rule.name());
                assert!(rule.opcodes_of(root).contains(&form.opcode.name()), "{}", rule.name());
                let is_read = |slot: &Slot| {
                    slot.variable().is_some()
                        && instance.root().sources.iter().any(|source| source.variable() == slot.variable())
                };
                let mut feeders = instance.pattern.iter().filter(|step| step.destinations.iter().any(is_read));
                let is_fed_by = |mnemonic| feeders.any(|step| Shape::of(step.form).0 == rule.shape_in(mnemonic, index));
                assert!(feeder.is_none_or(is_fed_by), "{}", rule.name());
            }
        }
    }
}
