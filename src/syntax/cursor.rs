//! Reads the few things that compilers write line after line straight from the bytes, without tokens.
//!
//! It reports no errors. At anything unusual it gives `None`, and the caller hands the whole statement to the
//! general parser, which alone defines the language.

use smallvec::smallvec;

use super::{Declaration, Declarator, Space, Span, Statement};
use crate::isa::Type;

const SPACE: u8 = 1;
const NAME: u8 = 2;
const DIGIT: u8 = 4;

static CLASSES: [u8; 256] = {
    let (mut classes, mut byte) = ([0; 256], 0);
    while byte < 128u8 {
        classes[byte as usize] = match byte {
            b' ' | b'\t' | b'\r' | b'\n' => SPACE,
            b'0'..=b'9' => NAME | DIGIT,
            b'a'..=b'z' | b'A'..=b'Z' | b'_' | b'$' => NAME,
            _ => 0,
        };
        byte += 1;
    }
    classes
};

/// By their number, a mask of the low bytes.
static LOW_BYTES: [u128; 17] = {
    let (mut masks, mut count) = ([u128::MAX; 17], 0);
    while count < 16 {
        masks[count] = (1 << (8 * count)) - 1;
        count += 1;
    }
    masks
};

const fn in_each_byte(byte: u8) -> u64 {
    u64::from_le_bytes([byte; 8])
}

/// Sets the top bit of each byte that is no digit, at least up to the first byte that is not ASCII.
#[inline(always)]
fn non_digits(word: u64) -> u64 {
    let offsets = word ^ in_each_byte(b'0');
    (offsets.wrapping_add(in_each_byte(0x80 - 10)) | offsets) & in_each_byte(0x80)
}

/// The number that a word starts with, and how many digits it has: one to seven.
#[inline(always)]
fn short_decimal(word: u64) -> Option<(u32, usize)> {
    let count @ 1..8 = non_digits(word).trailing_zeros() / 8 else { return None };
    Some((decimal(word, count), count as usize))
}

/// The number in the first `count` bytes of a word, each a digit or 0.
#[inline(always)]
fn decimal(word: u64, count: u32) -> u32 {
    let ones = (word & in_each_byte(0x0f)) << (64 - 8 * count);
    let pairs = (ones.wrapping_mul(10 << 8 | 1) >> 8) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_ffff_0000_ffff;
    (fours.wrapping_mul(10_000 << 32 | 1) >> 32) as u32
}

pub struct Numbered {
    pub prefix: Prefix,
    pub number: u32,
    pub length: usize,
    /// The bytes after the number.
    pub next: [u8; 2],
}

/// Any text without spaces. Most mnemonics fit in the head, which is quick to hash and to compare.
#[derive(Clone, Copy)]
pub struct Mnemonic<'a> {
    /// The first sixteen bytes, with zeros after the end.
    pub head: u128,
    pub text: &'a [u8],
}

/// Up to seven bytes of a name, as one number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Prefix(pub u64);

impl Prefix {
    pub fn new(name: &[u8]) -> Option<Self> {
        (name.len() < 8).then(|| Self(name.iter().rev().fold(1, |higher, &byte| higher << 8 | u64::from(byte))))
    }
}

#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    pub(super) source: &'a [u8],
    rest: &'a [u8],
}

impl<'a> Cursor<'a> {
    pub(super) fn new(source: &'a [u8], at: usize) -> Self {
        Self { source, rest: &source[at..] }
    }

    #[inline(always)]
    pub fn at(&self) -> usize {
        self.source.len() - self.rest.len()
    }

    /// Steps over bytes that are known to be there.
    #[inline(always)]
    pub fn advance(&mut self, count: usize) -> &mut Self {
        self.rest = &self.rest[count..];
        self
    }

    /// The next byte, or 0 at the end.
    #[inline(always)]
    pub fn peek(&self) -> u8 {
        self.rest.first().copied().unwrap_or(0)
    }

    #[inline(always)]
    fn word(&self) -> Option<u64> {
        self.rest.first_chunk().copied().map(u64::from_le_bytes)
    }

    #[inline(always)]
    fn is_at(&self, class: u8) -> bool {
        self.rest.first().is_some_and(|&byte| CLASSES[usize::from(byte)] & class != 0)
    }

    #[inline(always)]
    fn skip(&mut self, class: u8) {
        while self.is_at(class) {
            self.advance(1);
        }
    }

    #[inline(always)]
    fn skip_some(&mut self, class: u8) -> Option<()> {
        let is_other = |&byte: &u8| CLASSES[usize::from(byte)] & class == 0;
        let count = self.rest.iter().position(is_other).unwrap_or(self.rest.len());
        self.advance(count);
        (count > 0).then_some(())
    }

    #[inline(always)]
    pub fn keyword(&mut self, text: &[u8]) -> Option<()> {
        self.rest.strip_prefix(text).map(|rest| self.rest = rest)
    }

    #[inline(always)]
    pub fn eat(&mut self, byte: u8) -> bool {
        let is_next = self.rest.first() == Some(&byte);
        if is_next {
            self.advance(1);
        }
        is_next
    }

    #[inline(always)]
    pub fn skip_space(&mut self) {
        self.skip(SPACE);
    }

    /// As [`skip_space`](Self::skip_space), and quicker for the spacing that compilers write after a mnemonic.
    #[inline(always)]
    pub fn skip_gap(&mut self) {
        if !self.skip_before_token(*b" \t") {
            self.skip(SPACE);
        }
    }

    /// Skips these two bytes if a token follows them.
    #[inline(always)]
    fn skip_before_token(&mut self, spaces: [u8; 2]) -> bool {
        let is_there = matches!(self.rest, &[a, b, next, ..] if [a, b] == spaces && next > b' ' && next != b'/');
        if is_there {
            self.advance(2);
        }
        is_there
    }

    #[inline(always)]
    pub fn skip_space_and_comments(&mut self) {
        if self.skip_before_token(*b"\n\t") {
            return;
        }
        self.skip(SPACE);
        while self.peek() == b'/' && self.keyword(b"//").is_some() {
            self.advance(memchr::memchr(b'\n', self.rest).unwrap_or(self.rest.len()));
            self.skip(SPACE);
        }
    }

    /// All up to the next space or `;`.
    #[inline(always)]
    pub fn mnemonic(&mut self) -> Option<Mnemonic<'a>> {
        let (text, head) = (self.rest, u128::from_le_bytes(*self.rest.first_chunk()?));
        let below = |word: u64, limit: u8| word.wrapping_sub(in_each_byte(limit)) & !word & in_each_byte(0x80);
        let ends = |word: u64| below(word, b' ' + 1) | below(word ^ in_each_byte(b';'), 1);
        let length = match u128::from(ends(head as u64)) | u128::from(ends((head >> 64) as u64)) << 64 {
            0 => 16 + text[16..].iter().position(|&byte| byte <= b' ' || byte == b';')?,
            ends => ends.trailing_zeros() as usize / 8,
        };
        self.advance(length);
        Some(Mnemonic { head: head & LOW_BYTES[length.min(16)], text: &text[..length] })
    }

    /// Looks at a name such as `%r12`: whatever stands before the next digits, and their number.
    #[inline(always)]
    pub fn numbered(&self) -> Option<Numbered> {
        let window: &[u8; 24] = self.rest.first_chunk()?;
        let word_at = |at: usize| u64::from_le_bytes(*window[at..].first_chunk().expect("the window has room"));
        let (word, others) = (word_at(0), non_digits(word_at(0)));
        let digits = others ^ in_each_byte(0x80);
        let marker = (digits & digits.wrapping_neg()) >> 7;
        let before = marker.checked_sub(1)?;
        // Most names end within the first word.
        let (number, length) = match (others & !before).trailing_zeros() / 8 {
            length @ 1..8 => (decimal(word & !before, length), length as usize),
            _ => {
                let start = digits.trailing_zeros() as usize / 8 % 8;
                short_decimal(word_at(start)).map(|(number, count)| (number, start + count))?
            }
        };
        let next = [window[length], window[length + 1]];
        Some(Numbered { prefix: Prefix(word & before | marker), number, length, next })
    }

    /// A small decimal number, and the `;` after it.
    #[inline(always)]
    pub fn last_number(&mut self) -> Option<u64> {
        let (number, count) = self.word().and_then(short_decimal)?;
        let is_octal = self.peek() == b'0' && count > 1;
        (self.rest[count] == b';' && !is_octal).then(|| self.advance(count + 1))?;
        Some(number.into())
    }

    /// A decimal or hexadecimal integer, perhaps negated.
    #[inline(always)]
    pub fn integer(&mut self) -> Option<u64> {
        let is_negative = self.eat(b'-');
        let bits = match self.rest {
            [b'0', b'x', ..] => self.advance(2).digits(16, 1..=16)?,
            [b'0', b'0'..=b'9', ..] => return None,
            _ => match self.word().and_then(short_decimal) {
                Some((number, count)) => {
                    self.advance(count);
                    number.into()
                }
                None => self.digits(10, 1..=20)?,
            },
        };
        self.eat(b'U');
        Some(if is_negative { bits.wrapping_neg() } else { bits })
    }

    /// The bits of an `0f` or `0d` literal, and how many there are.
    #[inline(always)]
    pub fn exact_float(&mut self) -> Option<(u64, u8)> {
        match self.rest {
            [b'0', b'f', ..] => Some((self.advance(2).digits(16, 8..=8)?, 32)),
            [b'0', b'd', ..] => Some((self.advance(2).digits(16, 16..=16)?, 64)),
            _ => None,
        }
    }

    #[inline(always)]
    fn digits(&mut self, radix: u32, count: std::ops::RangeInclusive<usize>) -> Option<u64> {
        let (start, mut value) = (self.at(), 0u64);
        while let Some(digit) = char::from(self.peek()).to_digit(radix) {
            value = value.wrapping_mul(radix.into()).wrapping_add(digit.into());
            self.advance(1);
        }
        count.contains(&(self.at() - start)).then_some(value)
    }

    /// A name, perhaps with a suffix of one letter as in `%tid.x`.
    #[inline(always)]
    pub fn name(&mut self) -> Option<Span> {
        let start = self.at();
        match self.peek() {
            b'%' | b'$' | b'_' => self.advance(1).skip_some(NAME)?,
            b'a'..=b'z' | b'A'..=b'V' | b'X'..=b'Z' => self.skip(NAME),
            // `WARP_SZ` is a constant.
            _ => return None,
        }
        self.advance(if let [b'.', b'a'..=b'z', ..] = self.rest { 2 } else { 0 });
        Some(Span::new(start..self.at()))
    }

    /// A brace, a label, a `.loc`, or a declaration of scalars.
    pub(super) fn simple_statement(&mut self) -> Option<Statement<'static>> {
        let first = Span::new(self.at()..self.at() + 1);
        match self.peek() {
            b'{' => self.eat(b'{').then_some(Statement::Open(first)),
            b'}' => self.eat(b'}').then_some(Statement::Close(first)),
            b'.' if self.keyword(b".loc").is_some() => {
                self.location().map(|end| Statement::Location(Span { end, ..first }))
            }
            b'.' => self.declaration().map(Statement::Declaration),
            _ => self.label().map(Statement::Label),
        }
    }

    fn label(&mut self) -> Option<Span> {
        let name = self.name()?;
        self.eat(b':').then(|| self.skip_some(SPACE))??;
        self.skip_space_and_comments();
        let names_a_list = matches!(self.rest, [b'.', b'b' | b'c', ..]);
        (self.is_at_statement() && !names_a_list).then_some(name)
    }

    fn declaration(&mut self) -> Option<Declaration> {
        let start = self.at();
        let space = self.keyword(b".param").map(|()| Space::Parameter);
        let space = space.or_else(|| self.keyword(b".reg").map(|()| Space::Register))?;
        self.skip_some(SPACE)?;
        let type_start = self.at();
        self.eat(b'.').then(|| self.skip(NAME))?;
        let type_span = Span::new(type_start..self.at());
        let ty = Type::parse(str::from_utf8(&type_span.text(self.source)[1..]).ok()?)?;
        self.skip_some(SPACE)?;
        let mut declarators = smallvec![self.declarator()?];
        while self.eat(b',') {
            self.skip_space();
            declarators.push(self.declarator()?);
        }
        self.eat(b';').then(|| Declaration {
            span: Span::new(start..self.at()),
            space,
            ty: Some((ty, type_span)),
            vector: 1,
            alignment: None,
            declarators,
        })
    }

    #[inline(always)]
    fn declarator(&mut self) -> Option<Declarator> {
        let name = self.name().filter(|name| !matches!(name.text(self.source), [.., b'.', _]))?;
        let count = if self.eat(b'<') { Some(self.range_count()?) } else { None };
        Some(Declarator { name, count, elements: 1 })
    }

    /// The `12>` of `%r<12>`.
    fn range_count(&mut self) -> Option<u64> {
        let count = matches!(self.peek(), b'1'..=b'9').then(|| self.digits(10, 1..=9))??;
        self.eat(b'>').then_some(count)
    }

    /// Returns where its last number ends.
    fn location(&mut self) -> Option<u32> {
        let position = |this: &mut Self| (0..3).try_for_each(|_| this.skip_some(SPACE).and(this.skip_some(DIGIT)));

        position(self)?;
        if self.keyword(b", function_name ").is_some() {
            self.name()?;
            self.keyword(b", inlined_at")?;
            position(self)?;
        }
        let end = self.at() as u32;
        self.skip_some(SPACE)?;
        self.skip_space_and_comments();
        self.is_at_statement().then_some(end)
    }

    /// Whether what follows is certain to be a token, and no `,`.
    fn is_at_statement(&self) -> bool {
        self.is_at(NAME) || matches!(self.rest, [b'.' | b'{' | b'}', ..] | [b'@', b'%' | b'!', ..])
    }
}
