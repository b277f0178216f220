//! The line of PTX that each machine instruction comes from. ptxas writes this table under `-lineinfo`.

use gimli::{DebugLine, DebugLineOffset, LittleEndian};
use object::read::elf::ElfFile64;
use object::{Endianness, Object, ObjectSection, ObjectSymbol, RelocationTarget, SectionIndex};
use rustc_hash::FxHashMap;

use super::cubin::Malformed;

const SECTION: &str = ".nv_debug_line_sass";
const ADDRESS_BYTES: usize = 8;

/// The lines of one function's machine code.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct LineTable {
    /// Where each run of instructions starts, and its line. In order.
    rows: Vec<(u32, u32)>,
}

impl LineTable {
    /// The flag with which ptxas writes the table. It does not change the machine code.
    pub const FLAG: &str = "-lineinfo";

    /// The line, from 1 on, of the instruction at a byte offset. Inlined code has the lines of its `.func`.
    pub fn line_at(&self, offset: usize) -> Option<u32> {
        let next = self.rows.partition_point(|&(start, _)| start as usize <= offset);
        Some(self.rows[next.checked_sub(1)?].1).filter(|&line| line != 0)
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    /// The table of each section of code.
    pub(super) fn read(elf: &ElfFile64<Endianness>) -> Result<FxHashMap<SectionIndex, Self>, Malformed> {
        let mut tables = FxHashMap::<_, Self>::default();
        let (data, mut start) = (relocated(elf)?, 0);
        while start < data.len() {
            let program =
                DebugLine::new(&data, LittleEndian).program(DebugLineOffset(start), ADDRESS_BYTES as u8, None, None)?;
            start += program.header().unit_length() + usize::from(program.header().format().initial_length_size());
            let mut rows = program.rows();
            while let Some((_, row)) = rows.next_row()? {
                let line = row.line().filter(|_| !row.end_sequence()).map_or(0, |line| line.get() as u32);
                let table = tables.entry(SectionIndex((row.address() >> 32) as usize)).or_default();
                table.rows.push((row.address() as u32, line));
            }
        }
        // The end of one sequence may be the start of the next.
        tables.values_mut().for_each(|table| table.rows.sort_by_key(|&(offset, line)| (offset, line != 0)));
        Ok(tables)
    }
}

/// The line programs, linked as if section N of the cubin were at address N << 32.
fn relocated(elf: &ElfFile64<Endianness>) -> Result<Vec<u8>, Malformed> {
    let Some(section) = elf.section_by_name(SECTION) else { return Ok(Vec::new()) };
    let mut data = section.data()?.to_vec();
    for (offset, relocation) in section.relocations() {
        let RelocationTarget::Symbol(symbol) = relocation.target() else { continue };
        let symbol = elf.symbol_by_index(symbol)?;
        let field = data.get_mut(offset as usize..).and_then(|rest| rest.first_chunk_mut::<ADDRESS_BYTES>());
        let field = field.ok_or(Malformed::Relocation)?;
        let base = (symbol.section_index().map_or(0, |index| index.0 as u64) << 32).wrapping_add(symbol.address());
        let addend = if relocation.has_implicit_addend() { i64::from_le_bytes(*field) } else { relocation.addend() };
        *field = base.wrapping_add_signed(addend).to_le_bytes();
    }
    Ok(data)
}
