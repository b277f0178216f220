//! The rows and sets of `grammar/`, as the build script indexes them. Each is parsed when it is first needed.

use std::sync::OnceLock;

use super::slot::Choice;
use super::{Row, malformed};

include!(concat!(env!("OUT_DIR"), "/grammar.rs"));

/// Every row of the grammar.
pub fn rows() -> impl Iterator<Item = &'static Row> {
    OPCODES.split(' ').flat_map(rows_of)
}

pub(super) fn rows_of(opcode: &str) -> &'static [Row] {
    static ROWS: [OnceLock<Vec<Row>>; OPCODE_COUNT] = [const { OnceLock::new() }; OPCODE_COUNT];
    let Some((index, text)) = find_opcode(opcode) else { return &[] };
    ROWS[index].get_or_init(|| text.lines().map(Row::new).collect())
}

/// The alternatives that a `$name` stands for, or the text itself if it is no such name.
pub(super) fn expand(text: &'static str) -> &'static str {
    find_set(text).map_or(text, |(_, alternatives)| alternatives)
}

/// The words that a `$name` stands for.
pub(super) fn choices(name: &str) -> &'static [Choice] {
    static SETS: [OnceLock<Vec<Choice>>; SET_COUNT] = [const { OnceLock::new() }; SET_COUNT];
    let (index, text) = find_set(name).unwrap_or_else(|| malformed(name));
    SETS[index].get_or_init(|| Choice::parse_all(text).into_owned())
}
