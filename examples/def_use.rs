//! Walks def-use chains: prints each store of a module, and the instructions that its operands come from.
//!
//! ```sh
//! cargo run --example def_use corpus/ptx/nvcc/strided.sm_90.ptx
//! ```

use std::collections::BTreeSet;
use std::error::Error;
use std::{env, fs};

use ptx_opt::ir::{Cfg, DefUse, Definition, Function, InstructionId, ValueId};
use ptx_opt::isa::Opcode;
use ptx_opt::syntax::Module;

fn main() -> Result<(), Box<dyn Error>> {
    let source = fs::read(env::args_os().nth(1).ok_or("usage: def_use FILE")?)?;
    let module = Module::parse(&source)?;
    for outline in &module.functions {
        println!("{}", String::from_utf8_lossy(outline.name.text(&source)));
        let function = Function::parse(&module, outline)?;
        let cfg = Cfg::new(&function);
        let chains = DefUse::new(&function, &cfg);
        let text = |id| String::from_utf8_lossy(function.text(id));
        for (store, _) in function.instructions().filter(|(_, instruction)| instruction.form.opcode == Opcode::St) {
            println!("  {}", text(store));
            for producer in producers(&function, &cfg, &chains, store) {
                println!("    from {}", text(producer));
            }
        }
    }
    Ok(())
}

/// The instructions whose results `reader` may read, on any path and under any guards.
fn producers(function: &Function, cfg: &Cfg, chains: &DefUse, reader: InstructionId) -> BTreeSet<InstructionId> {
    let mut pending = chains.sources(function, reader).to_vec();
    // Loops make cycles of merges. Operands that are not registers have no value.
    let mut seen = BTreeSet::from([ValueId::NONE]);
    let mut producers = BTreeSet::new();
    while let Some(value) = pending.pop() {
        if !seen.insert(value) {
            continue;
        }
        match chains[value].definition {
            Definition::Instruction(id) => {
                producers.insert(id);
                pending.push(chains[value].overwritten);
            }
            Definition::Merge(_) => pending.extend(chains.merge_inputs(cfg, value)),
            Definition::Entry | Definition::Untraced => {}
        }
    }
    producers
}
