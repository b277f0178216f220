//! Cuts a rule file into rules, without looking into their bodies.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use super::Rule;
use super::rule::{Kind, Loop, Source};
use crate::Error;
use crate::syntax::BlockSkipper;

/// The version of the rule language. A file without a `format` line has version 1.
const FORMAT: &str = "1";
const MAX_INSTANCES: usize = 4096;

macro_rules! groups {
    ($($name:literal)*) => { [$((concat!($name, ".rules"), include_str!(concat!("../../rules/", $name, ".rules")))),*] };
}

/// The built-in rules. Where several match an instruction, the first wins.
pub fn built_in() -> Vec<Rule> {
    let files = groups!(
        "retype" "minmax" "fold" "bfe" "warp" "async-copy" "divide" "narrow" "multiply" "address" "ex2" "half"
        "mixed" "integer" "bits" "ftz" "float"
    );
    let mut rules = Vec::with_capacity(200);
    for (name, text) in files {
        parse(Source { name: name.into(), text: text.into() }, &mut rules).expect("the tests load every built-in rule");
    }
    rules
}

/// A user's rules.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct RuleFile {
    /// The path, for messages. Its stem names the rules' group, unless a `group` line does.
    pub name: String,
    pub text: Vec<u8>,
}

impl RuleFile {
    /// Parses every rule whole. Whether they are true is another matter.
    pub fn parse(&self) -> Result<Vec<Rule>, Error> {
        let in_file = |error| Error { kind: crate::ErrorKind::Rules, file: Some(self.name.clone()), ..error };
        let text = crate::syntax::text_span(&self.text).map_err(in_file)?.text(&self.text);
        let mut rules = Vec::new();
        let source = Source { name: self.name.clone().into(), text: String::from_utf8_lossy(text).into_owned().into() };
        parse(source, &mut rules).map_err(in_file)?;
        if rules.is_empty() {
            return Err(in_file(Error::new(crate::ErrorKind::Rules, "the file holds no rule").at(text, 0)));
        }
        for rule in &rules {
            if rule.is_pass() {
                return Err(rule.error("a `pass` is written in Rust, so only a built-in group can have one"));
            }
            if rule.instance_count() > MAX_INSTANCES {
                return Err(rule.error(format!("the `for` lists make more than {MAX_INSTANCES} instances")));
            }
            rule.instances().try_for_each(|instance| instance.map(drop))?;
        }
        Ok(rules)
    }
}

fn parse(source: Source, rules: &mut Vec<Rule>) -> Result<(), Error> {
    let source = Arc::new(source);
    let mut reader = Reader { source: &source, at: 0, blocks: BlockSkipper::new(source.text.as_bytes()) };
    let mut group = Path::new(&*source.name).file_stem().unwrap_or_default().to_string_lossy().replace([',', ' '], "-");
    let first = rules.len();
    loop {
        let comment = reader.skip_space();
        let start = reader.at;
        match reader.word() {
            "" if start == source.text.len() => return Ok(()),
            "format" if reader.word() == FORMAT => {}
            "format" => return Err(source.error(start, format!("this ptx-opt reads format {FORMAT} only; upgrade it"))),
            "group" => group = reader.name()?.into(),
            "example" if rules.len() > first => {
                let target = reader.word_range();
                rules.last_mut().expect("there is a rule").example = Some((target, reader.block()?));
            }
            _ => {
                reader.at = start;
                rules.push(reader.rule(&group, comment)?);
            }
        }
    }
}

struct Reader<'a> {
    source: &'a Arc<Source>,
    at: usize,
    blocks: BlockSkipper<'a>,
}

impl<'a> Reader<'a> {
    fn rest(&self) -> &'a str {
        &self.source.text[self.at..]
    }

    /// Steps over space and comments, and returns their range.
    fn skip_space(&mut self) -> Range<usize> {
        let start = self.at;
        loop {
            let rest = self.rest().trim_ascii_start();
            self.at = self.source.text.len() - rest.len();
            if !rest.starts_with("//") {
                return start..self.at;
            }
            self.at += memchr::memchr(b'\n', rest.as_bytes()).unwrap_or(rest.len());
        }
    }

    fn word_range(&mut self) -> Range<usize> {
        let start = self.skip_space().end;
        self.at += self.rest().bytes().take_while(|byte| byte.is_ascii_alphanumeric() || b"_-.".contains(byte)).count();
        start..self.at
    }

    fn word(&mut self) -> &'a str {
        &self.source.text[self.word_range()]
    }

    fn name(&mut self) -> Result<&'a str, Error> {
        Some(self.word()).filter(|name| !name.is_empty()).ok_or_else(|| self.expected("a name"))
    }

    fn eat(&mut self, symbol: &str) -> bool {
        self.skip_space();
        let found = self.rest().starts_with(symbol);
        self.at += if found { symbol.len() } else { 0 };
        found
    }

    fn expected(&self, what: &str) -> Error {
        self.source.error(self.at, format!("expected {what}"))
    }

    /// The text within the next braces.
    fn block(&mut self) -> Result<Range<usize>, Error> {
        if !self.eat("{") {
            return Err(self.expected("`{`"));
        }
        let block = self.blocks.block(self.at as u32 - 1)?.range();
        self.at = block.end;
        Ok(block.start + 1..block.end - 1)
    }

    fn rule(&mut self, group: &str, comment: Range<usize>) -> Result<Rule, Error> {
        let (start, mut kind) = (self.at, Kind::default());
        loop {
            let word = self.word_range();
            match &self.source.text[word.clone()] {
                "approximate" => kind.is_approximate = true,
                "speculative" => kind.is_speculative = true,
                "tidying" => kind.is_tidying = true,
                keyword @ ("rule" | "pass") => break kind.is_pass = keyword == "pass",
                _ => return Err(self.source.error(word.start, "expected `rule`")),
            }
        }
        let name = [group, self.name()?].join("/");
        let mut loops = Vec::new();
        while !kind.is_pass && self.eat("for") {
            loops.push(self.for_loop()?);
        }
        let body = if kind.is_pass { self.at..self.at } else { self.block()? };
        Ok(Rule { source: self.source.clone(), name, kind, loops, comment, text: start..self.at, body, example: None })
    }

    fn for_loop(&mut self) -> Result<Loop, Error> {
        let mut each = Loop::default();
        self.tuple(|name| each.names.push(name))?;
        let text = |name: &Range<u32>| &self.source.text[name.start as usize..name.end as usize];
        if let Some(name) = each.names.iter().find(|name| !text(name).bytes().all(|byte| byte.is_ascii_uppercase())) {
            return Err(self.source.error(name.start as usize, "a `for` variable is written in capital letters"));
        }
        if !self.eat("in") {
            return Err(self.expected("`in`"));
        }
        loop {
            let count = each.values.len() + each.names.len();
            self.tuple(|value| each.values.push(value))?;
            if each.values.len() != count {
                return Err(self.expected(&format!("{} values in each row", each.names.len())));
            }
            if !self.eat(",") {
                return Ok(each);
            }
        }
    }

    /// One word, or several in parentheses.
    fn tuple(&mut self, mut keep: impl FnMut(Range<u32>)) -> Result<(), Error> {
        let is_parenthesized = self.eat("(");
        loop {
            let length = self.name()?.len();
            keep((self.at - length) as u32..self.at as u32);
            if !is_parenthesized || self.eat(")") {
                return Ok(());
            }
            if !self.eat(",") {
                return Err(self.expected("`,` or `)`"));
            }
        }
    }
}
