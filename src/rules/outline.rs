//! Cuts a rule file into rules, without looking into their bodies.

use std::ops::Range;

use super::template::{ForList, Template};

/// The version of the rule language. A file without a `format` line has version 1.
const FORMAT: &str = "1";

/// What is wrong, and the text from there on.
pub struct Fault<'a> {
    pub at: &'a str,
    pub cause: String,
}

pub fn fault<T>(at: &str, cause: impl Into<String>) -> Result<T, Fault<'_>> {
    Err(Fault { at, cause: cause.into() })
}

#[derive(Clone, Copy, Debug, Default)]
pub struct RuleKind {
    pub is_pass: bool,
    pub is_approximate: bool,
    pub is_speculative: bool,
    pub is_tidying: bool,
}

/// Where the parts of a rule stand in its file.
#[derive(Clone, Debug)]
pub struct RuleOutline {
    pub kind: RuleKind,
    pub comment: Range<usize>,
    /// From the first keyword to the closing brace.
    pub text: Range<usize>,
    /// Where the `for` lists start.
    pub loops: usize,
    /// Within the braces.
    pub body: Range<usize>,
    /// The target, if any, and the text within the braces.
    pub example: Option<(Range<usize>, Range<usize>)>,
}

impl RuleOutline {
    pub fn template<'a>(&self, file: &'a str) -> Template<'a> {
        let loops = OutlineParser { file: &file[..self.body.start], at: self.loops }.loops().ok();
        let body = (!self.kind.is_pass).then(|| &file[self.body.clone()]);
        Template { loops: loops.expect("the file was cut"), body }
    }
}

/// Each rule with its full name. `group` holds until a `group` line names another.
pub fn cut<'a>(file: &'a str, mut group: &'a str) -> Result<Vec<(String, RuleOutline)>, Fault<'a>> {
    let (mut parser, mut rules) = (OutlineParser { file, at: 0 }, Vec::<(String, RuleOutline)>::new());
    loop {
        let comment = parser.skip_space();
        let start = parser.at;
        match (parser.word(), rules.last_mut()) {
            ("", _) if start == file.len() => return Ok(rules),
            ("format", _) if parser.word() == FORMAT => {}
            ("format", _) => {
                return fault(&file[start..], format!("this ptx-opt reads format {FORMAT} only; upgrade it"));
            }
            ("group", _) => group = parser.name()?,
            ("example", Some((_, rule))) => rule.example = Some((parser.word_range(), parser.block()?)),
            _ => {
                parser.at = start;
                let (name, outline) = parser.rule(comment)?;
                rules.push((format!("{group}/{name}"), outline));
            }
        }
    }
}

struct OutlineParser<'a> {
    file: &'a str,
    at: usize,
}

impl<'a> OutlineParser<'a> {
    fn rest(&self) -> &'a str {
        &self.file[self.at..]
    }

    /// Steps over space and comments, and returns their range.
    fn skip_space(&mut self) -> Range<usize> {
        let start = self.at;
        loop {
            let rest = self.rest().trim_ascii_start();
            self.at = self.file.len() - rest.len();
            self.at += match rest.as_bytes() {
                [b'/', b'/', ..] => rest.find('\n').unwrap_or(rest.len()),
                [b'/', b'*', ..] if rest[2..].contains("*/") => 4 + rest[2..].find("*/").unwrap_or(0),
                _ => return start..self.at,
            };
        }
    }

    fn word_range(&mut self) -> Range<usize> {
        let start = self.skip_space().end;
        self.at += self.rest().bytes().take_while(|byte| byte.is_ascii_alphanumeric() || b"_-.".contains(byte)).count();
        start..self.at
    }

    fn word(&mut self) -> &'a str {
        &self.file[self.word_range()]
    }

    fn name(&mut self) -> Result<&'a str, Fault<'a>> {
        Some(self.word()).filter(|name| !name.is_empty()).map_or_else(|| self.expected("a name"), Ok)
    }

    fn eat(&mut self, symbol: &str) -> bool {
        self.skip_space();
        let found = self.rest().starts_with(symbol);
        self.at += if found { symbol.len() } else { 0 };
        found
    }

    fn expect(&mut self, symbol: &str, what: &str) -> Result<(), Fault<'a>> {
        if self.eat(symbol) { Ok(()) } else { self.expected(what) }
    }

    fn expected<T>(&self, what: &str) -> Result<T, Fault<'a>> {
        fault(self.rest(), format!("expected {what}"))
    }

    /// The text within the next braces.
    fn block(&mut self) -> Result<Range<usize>, Fault<'a>> {
        self.expect("{", "`{`")?;
        let (start, mut depth) = (self.at, 1);
        while depth > 0 {
            self.skip_space();
            match self.rest().chars().next() {
                None => return fault(&self.file[start - 1..], "this `{` is never closed; is the file truncated?"),
                Some('/') if self.rest().starts_with("/*") => {
                    return fault(self.rest(), "this comment is never closed");
                }
                Some(next) => {
                    depth += i64::from(next == '{') - i64::from(next == '}');
                    self.at += next.len_utf8();
                }
            }
        }
        Ok(start..self.at - 1)
    }

    fn rule(&mut self, comment: Range<usize>) -> Result<(&'a str, RuleOutline), Fault<'a>> {
        let (start, mut kind) = (self.at, RuleKind::default());
        loop {
            let word = self.word_range();
            match &self.file[word.clone()] {
                "approximate" => kind.is_approximate = true,
                "speculative" => kind.is_speculative = true,
                "tidying" => kind.is_tidying = true,
                keyword @ ("rule" | "pass") => break kind.is_pass = keyword == "pass",
                _ => return fault(&self.file[word.start..], "expected `rule`"),
            }
        }
        let (name, loops) = (self.name()?, self.at);
        let body = if kind.is_pass { loops..loops } else { self.loops().and_then(|_| self.block())? };
        Ok((name, RuleOutline { kind, comment, text: start..self.at, loops, body, example: None }))
    }

    fn loops(&mut self) -> Result<Vec<ForList<'a>>, Fault<'a>> {
        std::iter::from_fn(|| self.eat("for").then(|| self.for_loop())).collect()
    }

    fn for_loop(&mut self) -> Result<ForList<'a>, Fault<'a>> {
        let mut each = ForList::default();
        self.tuple(&mut each.names)?;
        if let Some(name) = each.names.iter().find(|name| !name.bytes().all(|byte| byte.is_ascii_uppercase())) {
            let at = name.as_ptr().addr() - self.file.as_ptr().addr();
            return fault(&self.file[at..], "a `for` variable is written in capital letters");
        }
        self.expect("in", "`in`")?;
        loop {
            let count = each.values.len() + each.names.len();
            self.tuple(&mut each.values)?;
            if each.values.len() != count {
                return self.expected(&format!("{} values in each row", each.names.len()));
            }
            if !self.eat(",") {
                return Ok(each);
            }
        }
    }

    /// One word, or several in parentheses.
    fn tuple(&mut self, words: &mut Vec<&'a str>) -> Result<(), Fault<'a>> {
        let is_parenthesized = self.eat("(");
        loop {
            words.push(self.name()?);
            if !is_parenthesized || self.eat(")") {
                return Ok(());
            }
            self.expect(",", "`,` or `)`")?;
        }
    }
}
