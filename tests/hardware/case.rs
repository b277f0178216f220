//! One hardware test: code for one thread, its operands, and a judge of its results.

use crate::ptx;

/// The values of one register, in each thread.
pub type Column = Vec<u64>;

#[derive(Clone, Copy)]
pub struct Scale {
    /// How many threads run each case. A multiple of 64.
    pub rows: usize,
    /// Whether a sweep takes all 2^32 values.
    pub is_exhaustive: bool,
}

impl Scale {
    pub const FULL: Self = Self { rows: 4096, is_exhaustive: true };
}

pub struct Case {
    pub name: String,
    /// The registers that are loaded before the body, and those that are stored after it.
    pub inputs: Vec<String>,
    pub outputs: Vec<String>,
    /// In the notation of [`ptx`].
    pub body: String,
    pub threads_per_block: u32,
    /// Makes the operands, which all cases together would have no room for.
    pub prepare: Box<dyn Fn(Scale) -> Trial + Send + Sync>,
}

pub type Judge = Box<dyn FnOnce(&[Column], &[Column]) -> Verdict + Send>;

pub struct Trial {
    pub inputs: Vec<Column>,
    /// Takes the inputs and the outputs.
    pub judge: Judge,
}

pub enum Verdict {
    Agrees,
    Differs(String),
    /// What the GPU does where nothing is assumed.
    Observed(String),
    NotRun(String),
}

impl Case {
    pub fn new(
        name: impl Into<String>,
        (inputs, outputs): (Vec<String>, Vec<String>),
        body: String,
        prepare: impl Fn(Scale) -> Trial + Send + Sync + 'static,
    ) -> Self {
        Self { name: name.into(), inputs, outputs, body, threads_per_block: 64, prepare: Box::new(prepare) }
    }

    /// Whether it runs so long that it needs a launch of its own, for a GPU with a watchdog.
    pub fn has_loop(&self) -> bool {
        ptx::statements(&self.body).any(|statement| statement.mnemonic == "bra")
    }
}

impl Trial {
    pub fn new(inputs: Vec<Column>, judge: impl FnOnce(&[Column], &[Column]) -> Verdict + Send + 'static) -> Self {
        Self { inputs, judge: Box::new(judge) }
    }
}

impl Verdict {
    /// Agrees if there is no wrong row, and otherwise explains the first.
    pub fn of_rows(mut wrong: impl Iterator<Item = usize>, explain: impl FnOnce(usize) -> String) -> Self {
        let Some(first) = wrong.next() else { return Self::Agrees };
        Self::Differs(format!("{}; wrong rows: {}", explain(first), wrong.count() + 1))
    }
}

/// One row of some columns, in hexadecimal.
pub fn show_row(columns: &[Column], row: usize) -> String {
    columns.iter().map(|column| format!("{:#x}", column[row])).collect::<Vec<_>>().join(", ")
}
