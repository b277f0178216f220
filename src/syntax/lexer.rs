//! Bytes to tokens. Space and comments yield none.

use logos::{FilterResult, Lexer, Logos, Skip};

use super::{Span, input_error};
use crate::Error;

#[allow(clippy::duplicated_attributes, reason = "several kinds of line are skipped alike")]
#[derive(Logos, Clone, Copy, Debug, PartialEq, Eq)]
#[logos(utf8 = false)]
#[logos(skip r"[ \t\r\n\x0c]+")]
#[logos(skip("//", rest_of_line))]
#[logos(skip(r"#[ \t]*(line|[0-9])", rest_of_line))]
#[logos(skip("@@DWARF", rest_of_line))]
#[logos(subpattern modifier = r"[a-zA-Z0-9_]+(::[a-zA-Z0-9_]+(:[0-9]+)?)*")]
pub enum Kind {
    /// A name with the suffixes that touch it: `%r1`, `%tid.x`, `ld.shared::cta.u32`.
    #[regex(r"([a-zA-Z][a-zA-Z0-9_$]*|[_$%][a-zA-Z0-9_$]+)(\.(?&modifier))*")]
    Name,
    /// A directive, or a modifier that stands apart: `.reg`, `.u32`.
    #[regex(r"\.([a-zA-Z_]|[0-9]+[a-df-z])((?&modifier)|(::[a-zA-Z0-9_]+)*)")]
    Word,
    #[regex(r"([0-9]+|0[xX][0-9a-fA-F]+|0[bB][01]+)U?")]
    Integer,
    #[regex(r"0[fF][0-9a-fA-F]{8}")]
    ExactSingle,
    #[regex(r"0[dD][0-9a-fA-F]{16}")]
    ExactDouble,
    #[regex(r"([0-9]+\.[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?|[0-9]+[eE][+-]?[0-9]+")]
    Decimal,
    #[token("\"", |lexer| skip_past(lexer, b"\""))]
    String,
    /// Raw text of another language, in an `.nv_intermediate_source_section`.
    #[token(".source_begin", |lexer| skip_past(lexer, b".source_end"))]
    EmbeddedSource,
    #[token(",")]
    Comma,
    #[token(";")]
    Semicolon,
    #[token(":")]
    Colon,
    #[token("{")]
    OpenBrace,
    #[token("}")]
    CloseBrace,
    #[token("[")]
    OpenBracket,
    #[token("]")]
    CloseBracket,
    #[token("(")]
    OpenParen,
    #[token(")")]
    CloseParen,
    #[token("@")]
    At,
    #[token("_")]
    Sink,
    #[token("=")]
    Assign,
    #[token("!")]
    Bang,
    #[token("+")]
    Plus,
    #[token("-")]
    Minus,
    #[token("|")]
    Pipe,
    #[token("<")]
    Less,
    #[token(">")]
    Greater,
    #[token("?")]
    Question,
    /// An operator that only constant expressions use.
    #[regex(r"[*/%&^~]|<<|>>|<=|>=|==|!=|&&|\|\|")]
    Operator,
    /// Follows the last token. The pattern is here for its callback, which never yields a token.
    #[token("/*", block_comment)]
    End,
}

fn rest_of_line(lexer: &mut Lexer<Kind>) -> Skip {
    let rest = lexer.remainder();
    lexer.bump(memchr::memchr(b'\n', rest).unwrap_or(rest.len()));
    Skip
}

fn skip_past(lexer: &mut Lexer<Kind>, end: &[u8]) -> bool {
    memchr::memmem::find(lexer.remainder(), end).map(|at| lexer.bump(at + end.len())).is_some()
}

fn block_comment(lexer: &mut Lexer<Kind>) -> FilterResult<(), ()> {
    if skip_past(lexer, b"*/") { FilterResult::Skip } else { FilterResult::Error(()) }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Token {
    pub kind: Kind,
    pub span: Span,
}

/// Appends the tokens of `source[within]` up to the first that `is_last` accepts, then a [`Kind::End`].
#[inline]
pub fn tokenize(
    source: &[u8],
    within: Span,
    tokens: &mut Vec<Token>,
    mut is_last: impl FnMut(Kind) -> bool,
) -> Result<(), Error> {
    let mut lexer = Kind::lexer(&source[..within.end as usize]);
    lexer.bump(within.start as usize);
    let mut end = within.end;
    while let Some(kind) = lexer.next() {
        let span = Span::new(lexer.span());
        let Ok(kind) = kind else { return Err(unreadable(source, span.start)) };
        tokens.push(Token { kind, span });
        if is_last(kind) {
            end = span.end;
            break;
        }
    }
    tokens.push(Token { kind: Kind::End, span: Span { start: end, end } });
    Ok(())
}

/// The error for text at `start` that begins no token.
#[cold]
pub(super) fn unreadable(source: &[u8], start: u32) -> Error {
    let cause = match &source[start as usize..] {
        [b'/', b'*', ..] => "this comment is never closed; is the file truncated?".into(),
        [b'"', ..] => "this string is never closed; is the file truncated?".into(),
        [b'#', ..] => "PTX takes no preprocessor directives; run the file through cpp first".into(),
        rest => format!("unexpected character `{}`", rest[..1].escape_ascii()),
    };
    input_error(source, start, cause)
}
