//! Reads each function's figures from a cubin and from the log of `ptxas -v`. nvdisasm takes longer to start.

use std::ops::Range;

use object::read::elf::ElfFile64;
use object::{Endianness, Object, ObjectSection, ObjectSymbol, SectionIndex};
use rustc_hash::FxHashMap;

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
    let subroutines = subroutines(&elf)?;
    let mut line_tables = LineTable::read(&elf)?;
    let mut assembly = Assembly::default();
    for section in elf.sections() {
        if let Some(name) = section.name()?.strip_prefix(".text.") {
            let cold = subroutines.get(&section.index()).map_or(&[][..], Vec::as_slice);
            let is_cold = |offset| cold.iter().any(|range| range.contains(&offset));
            let (bytes, lines) = (section.data()?.to_vec(), line_tables.remove(&section.index()).unwrap_or_default());
            assembly.stats.insert(name.to_owned(), sass::count(&bytes, sm, is_cold));
            assembly.code.insert(name.to_owned(), MachineCode { bytes, lines }.into());
        }
    }
    add_resources(&mut assembly, log);
    Ok(assembly)
}

/// Where each section holds ptxas's own routines, which have names like `$__internal_0_$__cuda_sm20_div_u64`.
fn subroutines(elf: &ElfFile64<Endianness>) -> object::Result<FxHashMap<SectionIndex, Vec<Range<u64>>>> {
    let mut ranges = FxHashMap::<_, Vec<_>>::default();
    for symbol in elf.symbols() {
        let is_built_in = symbol.name()?.rsplit('$').next().is_some_and(|name| name.starts_with("__cuda_"));
        if let Some(section) = symbol.section_index().filter(|_| is_built_in) {
            ranges.entry(section).or_default().push(symbol.address()..symbol.address() + symbol.size());
        }
    }
    Ok(ranges)
}

fn add_resources(assembly: &mut Assembly, log: &str) {
    for report in log.split("Function properties for ").skip(1) {
        let Some(figures) = report.lines().next().and_then(|name| assembly.stats.get_mut(name)) else { continue };
        let number_before = |unit| report.split_once(unit)?.0.rsplit(' ').next()?.parse::<u32>().ok();
        let registers = number_before(" registers");
        figures.spills = [" bytes spill stores", " bytes spill loads"].into_iter().filter_map(number_before).sum();
        figures.registers = registers.unwrap_or(0);
        figures.is_kernel = registers.is_some();
    }
    assembly.stats.values_mut().for_each(|figures| figures.warps = warps_for(figures.registers));
}
