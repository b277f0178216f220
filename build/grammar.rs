//! Indexes the instruction files in `grammar/` by opcode and by set name.

use std::collections::BTreeMap;
use std::error::Error;
use std::fs;

/// The rows of one opcode are tried in this order.
const THEMES: [&str; 9] =
    ["arithmetic", "comparison", "conversion", "control", "memory", "asynchronous", "matrix", "texture", "video"];

type Table = BTreeMap<String, String>;

pub fn index() -> Result<String, Box<dyn Error>> {
    let (mut opcodes, mut sets) = (Table::new(), Table::new());
    for theme in THEMES {
        let path = format!("grammar/{theme}.txt");
        println!("cargo::rerun-if-changed={path}");
        for line in fs::read_to_string(&path)?.lines().filter(|line| !line.starts_with("//")) {
            match line.split_whitespace().collect::<Vec<_>>()[..] {
                [] => {}
                [name, "=", choices] => {
                    if sets.insert(name.into(), choices.into()).is_some() {
                        return Err(format!("{path}: {name} is defined twice").into());
                    }
                }
                ref row => *opcodes.entry(row[0].into()).or_default() += &(row.join(" ") + "\n"),
            }
        }
    }
    let names = opcodes.keys().cloned().collect::<Vec<_>>().join(" ");
    Ok(format!("const OPCODES: &str = {names:?};\n{}{}", finder("opcode", &opcodes), finder("set", &sets)))
}

/// A function from a name to its number and text. Unlike a table of strings, a `match` needs no relocations.
fn finder(kind: &str, table: &Table) -> String {
    let arms =
        table.iter().enumerate().map(|(index, (name, text))| format!("{name:?} => Some(({index}, {text:?})),\n"));
    format!(
        "const {}_COUNT: usize = {};
        fn find_{kind}(name: &str) -> Option<(usize, &'static str)> {{ match name {{ {} _ => None }} }}\n",
        kind.to_uppercase(),
        table.len(),
        arms.collect::<String>(),
    )
}
