//! The index of the instruction files in `grammar/`. A line is parsed when it is first needed.

use std::sync::{LazyLock, OnceLock};

use rustc_hash::FxHashMap;

use super::slot::Choice;
use super::{Row, data_lines, malformed};

const FILES: [&str; 9] = [
    include_str!("../../grammar/arithmetic.txt"),
    include_str!("../../grammar/comparison.txt"),
    include_str!("../../grammar/conversion.txt"),
    include_str!("../../grammar/control.txt"),
    include_str!("../../grammar/memory.txt"),
    include_str!("../../grammar/asynchronous.txt"),
    include_str!("../../grammar/matrix.txt"),
    include_str!("../../grammar/texture.txt"),
    include_str!("../../grammar/video.txt"),
];

/// A named list of alternatives.
struct Set {
    text: &'static str,
    choices: OnceLock<Vec<Choice>>,
}

#[derive(Default)]
struct Index {
    /// Sorted by opcode. The rows of one opcode keep the order of the files.
    rows: Vec<Row>,
    sets: FxHashMap<&'static str, Set>,
}

static INDEX: LazyLock<Index> = LazyLock::new(|| {
    let mut index = Index::default();
    for line in FILES.into_iter().flat_map(data_lines) {
        if let Some(definition) = line.strip_prefix('$') {
            let (name, text) = definition.split_once('=').unwrap_or_else(|| malformed(line));
            let set = Set { text: text.trim_ascii(), choices: OnceLock::new() };
            if index.sets.insert(name.trim_ascii(), set).is_some() {
                malformed(line);
            }
        } else {
            index.rows.push(Row::new(line));
        }
    }
    index.rows.sort_by_key(Row::opcode);
    index
});

/// Every row of the grammar.
pub fn rows() -> &'static [Row] {
    &INDEX.rows
}

pub(super) fn rows_of(opcode: &str) -> impl Iterator<Item = &'static Row> {
    let first = rows().partition_point(|row| row.opcode() < opcode);
    rows()[first..].iter().take_while(move |row| row.opcode() == opcode)
}

fn set(name: &str) -> &'static Set {
    INDEX.sets.get(name).unwrap_or_else(|| malformed(name))
}

pub(super) fn set_text(name: &str) -> &'static str {
    set(name).text
}

pub(super) fn set_choices(name: &str) -> &'static [Choice] {
    let set = set(name);
    set.choices.get_or_init(|| Choice::parse_all(set.text).into_owned())
}
