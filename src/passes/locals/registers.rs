//! Gives each element of a small array a register. An access with a variable index becomes selects.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;

use super::accesses::Access;
use crate::analysis::LoopForest;
use crate::ir::{Builder, Editor, Graph, Operand, OperandKind};

/// Each element stays in a register for as long as the array is in use.
const MOST_REGISTERS: usize = 8;
/// How many selects and tests an access to memory is worth, with its address.
const ACCESS_COST: isize = 3;

pub struct Cells {
    offsets: BTreeSet<u64>,
    /// That of their registers.
    width: u32,
}

/// The offsets of an access's lanes, for a value of its index.
fn lanes(access: &Access, index: u64) -> impl Iterator<Item = u64> {
    (0..access.lanes).map(move |lane| access.offset_at(index) + lane * access.lane_size())
}

/// The highest bit that tells sorted indices apart, and those of them that lack it and that have it.
fn split(indices: &[u64]) -> Option<(u32, &[u64], &[u64])> {
    let bit = (indices.first()? ^ indices.last()?).checked_ilog2()?;
    let (low, high) = indices.split_at(indices.partition_point(|index| index >> bit & 1 == 0));
    Some((bit, low, high))
}

impl Cells {
    /// `None` unless all accesses are to elements of one size, and the new code is no dearer in any loop.
    pub fn of(graph: &Graph, loops: &OnceCell<LoopForest>, accesses: &[Access]) -> Option<Self> {
        let (size, bits) = (accesses[0].lane_size(), accesses[0].ty.bits());
        let (most, loops) =
            (MOST_REGISTERS / bits.div_ceil(32) as usize, loops.get_or_init(|| LoopForest::new(&graph.cfg)));
        let (mut stored, mut loaded, mut savings) =
            (BTreeSet::new(), BTreeSet::new(), FxHashMap::<_, isize>::default());
        for access in accesses {
            let indices: Vec<_> = access.indices().take(most + 1).collect();
            let offsets = if access.is_store { &mut stored } else { &mut loaded };
            offsets.extend(indices.iter().flat_map(|&index| lanes(access, index)));
            let is_extended = access.data(graph).iter().any(|operand| u32::from(operand.width) != bits);
            if access.lane_size() != size
                || indices.is_empty()
                || offsets.len() > most
                || is_extended && access.ty.is_float()
            {
                return None;
            }
            let (count, moves) = (indices.len() as isize, access.lanes as isize * bits.div_ceil(32) as isize);
            let tests = indices.iter().fold(0, |differing, index| differing | index ^ indices[0]).count_ones() as isize;
            let cost = if access.is_store && count > 1 { count * (moves + 1) } else { (count - 1) * moves + tests };
            *savings.entry(loops.loops_around(graph.cfg.block_of(access.id)).next()).or_default() += ACCESS_COST - cost;
        }
        let is_whole = loaded.is_subset(&stored) && stored.iter().all(|offset| offset % size == 0);
        (is_whole && savings.values().all(|&saved| saved >= 0)).then_some(Self { offsets: stored, width: bits.max(16) })
    }

    pub fn rewrite(&self, editor: &mut Editor, accesses: &[Access]) {
        let new = |&offset: &u64| (offset, editor.new_register(Operand::constant(0, self.width)));
        let registers: BTreeMap<_, _> = self.offsets.iter().map(new).collect();
        for access in accesses {
            let (data, guard) = (access.data(editor).to_vec(), editor.function.guard(access.id).copied());
            let (index, indices) = (access.index.map(|index| index.save(editor)), Vec::from_iter(access.indices()));
            let mut writer = Writer { code: editor.before(access.id), index, guard, tests: FxHashMap::default() };
            for (lane, operand) in data.into_iter().enumerate() {
                let cell = |index| registers[&(access.offset_at(index) + lane as u64 * access.lane_size())];
                if access.is_store {
                    let value = writer.truncated(operand, self.width);
                    indices
                        .iter()
                        .for_each(|&index| writer.store(cell(index), value, (indices.len() > 1).then_some(index)));
                } else {
                    let value = writer.select(&indices, &cell);
                    writer.load(operand, value, access);
                }
            }
        }
    }
}

/// Writes the code for one access.
struct Writer<'e, 'a> {
    code: Builder<'e, 'a>,
    index: Option<Operand>,
    guard: Option<Operand>,
    /// The predicates so far, each by the mask of the index and the value that it tests for.
    tests: FxHashMap<(u64, u64), Operand>,
}

impl Writer<'_, '_> {
    fn test(&mut self, mask: u64, value: u64) -> Operand {
        let (code, index) = (&mut self.code, self.index.expect("there is a choice"));
        *self.tests.entry((mask, value)).or_insert_with(|| {
            let bits =
                if mask == u64::MAX { index } else { code.compute("and.b32", &[index, Operand::constant(mask, 32)]) };
            code.compute("setp.eq.b32", &[bits, Operand::constant(value, 32)])
        })
    }

    fn choose(&mut self, condition: Operand, if_true: Operand, if_false: Operand) -> Operand {
        self.code.compute(&format!("selp.b{}", if_false.width), &[if_true, if_false, condition])
    }

    fn copy_under_guard(&mut self, to: Operand, from: Operand) {
        self.guard.inspect(|&guard| _ = self.code.when(guard));
        self.code.copy(to, from);
    }

    fn select(&mut self, indices: &[u64], cell: &impl Fn(u64) -> Operand) -> Operand {
        let Some((bit, low, high)) = split(indices) else { return cell(indices[0]) };
        let (low, high, is_low) = (self.select(low, cell), self.select(high, cell), self.test(1 << bit, 0));
        self.choose(is_low, low, high)
    }

    fn truncated(&mut self, value: Operand, width: u32) -> Operand {
        match value.kind {
            OperandKind::Register(_) if u32::from(value.width) > width => {
                self.code.compute(&format!("cvt.u{width}.u{}", value.width), &[value])
            }
            _ => value,
        }
    }

    fn store(&mut self, cell: Operand, mut value: Operand, only_at: Option<u64>) {
        if let Some(index) = only_at {
            let is_chosen = self.test(u64::MAX, index);
            value = self.choose(is_chosen, value, cell);
        }
        self.copy_under_guard(cell, value);
    }

    fn load(&mut self, result: Operand, mut value: Operand, access: &Access) {
        let (bits, sign) = (access.ty.bits(), if access.ty.is_signed() { 's' } else { 'u' });
        if u32::from(result.width) > bits {
            value = self.code.compute(&format!("cvt.{sign}{}.{sign}{bits}", result.width), &[value]);
        }
        self.copy_under_guard(result, value);
    }
}
