//! Reads each function's stats from a cubin and from the log of `ptxas -v`. nvdisasm takes longer to start.

use object::read::elf::ElfFile64;
use object::{Endianness, Object, ObjectSection, ObjectSymbol, SectionIndex, SymbolKind};
use rustc_hash::FxHashMap;

use super::assembly::Subroutine;
use super::stats::warps_for;
use super::{Assembly, LineTable, MachineCode, sass};

#[derive(Debug, thiserror::Error)]
pub(super) enum Malformed {
    #[error(transparent)]
    Elf(#[from] object::Error),
    #[error("bad line table: {0}")]
    LineTable(#[from] gimli::Error),
    #[error("a relocation lies outside the line table")]
    Relocation,
}

pub(super) fn read(cubin: &[u8], log: &str, sm: u32) -> Result<Assembly, Malformed> {
    let elf = ElfFile64::<Endianness>::parse(cubin)?;
    let mut subroutines = subroutines(&elf)?;
    let mut line_tables = LineTable::read(&elf)?;
    let mut assembly = Assembly::default();
    for section in elf.sections() {
        if let Some(name) = section.name()?.strip_prefix(".text.") {
            let (bytes, lines) = (section.data()?.to_vec(), line_tables.remove(&section.index()).unwrap_or_default());
            let mut subroutines = subroutines.remove(&section.index()).unwrap_or_default();
            subroutines.retain(|subroutine| (1..bytes.len()).contains(&subroutine.start));
            subroutines.sort_unstable();
            let is_cold = |offset| subroutines.iter().rfind(|it| it.start <= offset).is_some_and(|it| it.is_built_in);
            assembly.stats.insert(name.to_owned(), sass::count(&bytes, sm, is_cold));
            assembly.code.insert(name.to_owned(), MachineCode { bytes, lines, sm, subroutines }.into());
        }
    }
    add_resources(&mut assembly, log, sm);
    Ok(assembly)
}

/// The functions in each section. ptxas's own have names like `$__internal_0_$__cuda_sm20_div_u64`.
fn subroutines(elf: &ElfFile64<Endianness>) -> object::Result<FxHashMap<SectionIndex, Vec<Subroutine>>> {
    let mut subroutines = FxHashMap::<_, Vec<_>>::default();
    for symbol in elf.symbols().filter(|symbol| symbol.kind() == SymbolKind::Text) {
        let is_built_in = symbol.name()?.rsplit('$').next().is_some_and(|name| name.starts_with("__cuda_"));
        if let Some(section) = symbol.section_index() {
            subroutines.entry(section).or_default().push(Subroutine { start: symbol.address() as usize, is_built_in });
        }
    }
    Ok(subroutines)
}

fn add_resources(assembly: &mut Assembly, log: &str, sm: u32) {
    for report in log.split("Function properties for ").skip(1) {
        let Some(stats) = report.lines().next().and_then(|name| assembly.stats.get_mut(name)) else { continue };
        let number_before = |unit| report.split_once(unit)?.0.rsplit(' ').next()?.parse::<u32>().ok();
        let registers = number_before(" registers");
        stats.spills = [" bytes spill stores", " bytes spill loads"].into_iter().filter_map(number_before).sum();
        stats.registers = registers.unwrap_or(0);
        stats.is_kernel = registers.is_some();
    }
    assembly.stats.values_mut().for_each(|stats| stats.warps = warps_for(stats.registers, sm));
}
