//! `ptx-opt validate`.

use clap::Args;
use rustc_hash::FxHashSet;

use crate::cli::args::BatchArgs;
use crate::cli::batch;
use crate::cli::console::{self, counted};
use crate::cli::inputs::{self, Input};
use crate::cli::panics::contain_panic;
use crate::cli::status::{Failure, Status};
use crate::error::Position;
use crate::syntax::{Span, Statement, Statements};

/// For each file.
const MAX_WARNINGS: usize = 20;

#[derive(Args)]
pub struct ValidateArgs {
    #[command(flatten)]
    batch: BatchArgs,
}

pub fn run(ValidateArgs { batch: args }: &ValidateArgs) -> Result<Status, Failure> {
    args.threads.limit();
    let inputs = inputs::find(args, None)?;
    let (total, mut valid, mut unchecked) = (inputs.len(), 0, 0);
    let failures = batch::run_all(inputs, !args.quiet, validate, |Unchecked { count, warnings }| {
        (valid, unchecked) = (valid + 1, unchecked + count);
        warnings.iter().filter(|_| !args.quiet).for_each(console::warning);
    });
    if !args.quiet {
        let caveat =
            if unchecked > 0 { format!("; {} not checked", counted(unchecked, "instruction")) } else { String::new() };
        console::say(format_args!("{valid} of {} valid{caveat}", counted(total, "file")));
    }
    Ok(failures.status())
}

/// The instructions of a file whose forms the grammar lacks.
struct Unchecked {
    count: usize,
    /// One for each mnemonic, at its first use.
    warnings: Vec<String>,
}

fn validate(input: Input) -> Result<Unchecked, Failure> {
    let source = input.read()?;
    let statements = contain_panic(|| crate::unchecked_instructions(&source));
    let statements = statements.map_err(|error| Failure::in_module(&input.path, &error))?;
    let mut seen = FxHashSet::default();
    let mnemonics = statements.iter().filter_map(|&statement| match Statements::new(&source, statement).advance() {
        Ok(Some(Statement::Instruction(instruction))) => Some((statement, instruction.mnemonic(&source).to_vec())),
        _ => None,
    });
    let warning = |(statement, mnemonic): (Span, Vec<u8>)| {
        let Position { line, column } = Position::of(&source, statement.start as usize);
        let (path, mnemonic) = (input.path.display(), mnemonic.escape_ascii());
        format!("{path}:{line}:{column}: cannot check `{mnemonic}`, since ptx-opt knows no such form")
    };
    let firsts = mnemonics.filter(|(_, mnemonic)| seen.insert(mnemonic.clone()));
    Ok(Unchecked { count: statements.len(), warnings: firsts.take(MAX_WARNINGS).map(warning).collect() })
}
