//! Decodes as much of SASS as the cost model and the rounding check need: an instruction's kind and its successors.
//!
//! NVIDIA does not document the encoding. `tests/toolchain.rs` holds this against nvdisasm.

use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};

use super::KernelStats;

/// From sm_70 on, every instruction takes this many bytes.
pub(super) const WIDTH: usize = 16;
pub(super) const OLDEST_SM: u32 = 70;
/// The predicate field that reads `PT`.
const ALWAYS: u128 = 7;
/// The register field that reads `RZ`.
const ZERO_REGISTER: u128 = 255;
/// How many instructions back the producer of an addend is sought.
const ADDEND_REACH: usize = 512;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Nop,
    /// Copies, constants and the marks of convergence, which ptxas places where it likes.
    Bookkeeping,
    Slow,
    Access,
    Branch,
    IndirectBranch,
    Call,
    Leave,
    Other,
}

/// How a float instruction rounds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum FloatKind {
    Add,
    Multiply,
    /// `FMUL.M2`, `FMUL.D2` and the like: two multiplies with one rounding.
    ScaledMultiply,
    Fused,
    /// `MUFU`.
    Approximation,
}

#[derive(Clone, Copy)]
pub(super) struct Instruction(u128);

impl Instruction {
    fn field(self, start: u32, width: u32) -> u128 {
        (self.0 >> start) & ((1 << width) - 1)
    }

    pub fn kind(self) -> Kind {
        // The three bits above these only say where the operands come from.
        match self.field(0, 9) {
            0x118 => Kind::Nop,
            0x028..=0x02b => Kind::Slow,                   // DMUL, DADD, DSETP, DFMA
            0x104..=0x108 | 0x110..=0x113 => Kind::Slow,   // F2F, F2I, I2F, FRND, MUFU
            0x180 | 0x181 | 0x184 | 0x03b => Kind::Access, // LD, LDG, LDS, LDSM
            0x185 | 0x186 | 0x188 | 0x1ae => Kind::Access, // ST, STG, STS, LDGSTS
            0x18a..=0x18e | 0x1a2 | 0x1a3 | 0x1a6 | 0x1a8 | 0x1a9 => Kind::Access, // ATOM, RED
            0x147 => Kind::Branch,
            0x149 => Kind::IndirectBranch,
            0x002 | 0x082 | 0x005 | 0x119 | 0x1c3 => Kind::Bookkeeping, // MOV, UMOV, CS2R, S2R, S2UR
            0x182 | 0x0b9 | 0x1ac => Kind::Bookkeeping,                 // LDC, ULDC, LDCU
            0x141 | 0x145 | 0x148 => Kind::Bookkeeping,                 // BSYNC, BSSY, WARPSYNC
            0x024 | 0x031 | 0x035 if self.field(24, 8) == ZERO_REGISTER => Kind::Bookkeeping, // IMAD.MOV, HFMA2 of zero
            0x144 => Kind::Call,
            0x14d | 0x150 => Kind::Leave, // EXIT, RET
            _ => Kind::Other,
        }
    }

    fn float_kind(self) -> Option<FloatKind> {
        const UNSCALED: u128 = 4;
        Some(match self.field(0, 9) {
            0x020 if self.field(84, 3) != UNSCALED => FloatKind::ScaledMultiply,
            0x020 | 0x028 | 0x032 | 0x04a | 0x056 => FloatKind::Multiply, // FMUL, DMUL, HMUL2, FMUL2, UFMUL
            0x021 | 0x029 | 0x030 | 0x04b | 0x054 => FloatKind::Add,      // FADD, DADD, HADD2, FADD2, UFADD
            0x023 | 0x02b | 0x049 | 0x055 => FloatKind::Fused,            // FFMA, DFMA, FFMA2, UFFMA
            0x031 | 0x035 => self.half_fma_kind()?,                       // HFMA2, HFMA2.MMA
            0x108 => FloatKind::Approximation,
            _ => return None,
        })
    }

    /// ptxas also uses this instruction to load a constant, to add and to multiply.
    fn half_fma_kind(self) -> Option<FloatKind> {
        let ones = if self.field(85, 1) == 1 { 0x3f80_3f80 } else { 0x3c00_3c00 };
        let has_literal_factor = self.field(9, 3) == 4;
        Some(match () {
            () if self.field(24, 8) == ZERO_REGISTER => return None,
            () if has_literal_factor && self.field(32, 32) == ones => FloatKind::Add,
            () if self.addend() == Some(ZERO_REGISTER) && self.field(84, 1) == 1 => FloatKind::Multiply,
            () => FloatKind::Fused,
        })
    }

    /// The register that a fused multiply-add adds, if that operand is one.
    fn addend(self) -> Option<u128> {
        matches!(self.field(9, 3), 1 | 4 | 5 | 6).then(|| self.field(64, 8))
    }

    pub fn is_guarded(self) -> bool {
        self.field(12, 4) != ALWAYS
    }

    pub fn is_access_or_float(self) -> bool {
        self.kind() == Kind::Access || self.float_kind().is_some()
    }

    /// Whether this is `BRA.DIV`.
    pub fn tests_divergence(self) -> bool {
        self.kind() == Kind::Branch && self.field(32, 2) == 2
    }

    /// Whether this is likely to run when the PTX on its line does, and only then.
    pub fn follows_its_line(self) -> bool {
        match self.kind() {
            Kind::Nop | Kind::Bookkeeping => false,
            Kind::Branch | Kind::Leave => self.falls_through(),
            _ => !self.is_guarded(),
        }
    }

    pub fn falls_through(self) -> bool {
        let is_guarded = self.is_guarded() || self.field(87, 4) != ALWAYS;
        match self.kind() {
            // `BRA.U` and `BRA.DIV` have a condition of their own.
            Kind::Branch => is_guarded || self.field(32, 2) != 0,
            Kind::Leave | Kind::IndirectBranch => is_guarded,
            _ => true,
        }
    }

    /// Where this goes if it stands at `index`. Calls count, since ptxas also leaves loops with them.
    pub fn target(self, index: usize, sm: u32) -> Option<usize> {
        let high = (self.field(34, 48) as i64) << 16 >> 16;
        let words = if sm >= 90 { high << 8 | self.field(16, 8) as i64 } else { high };
        let jumps = matches!(self.kind(), Kind::Branch | Kind::Call);
        (index + 1).checked_add_signed((words / 4) as isize).filter(|_| jumps)
    }
}

pub(super) fn decode(code: &[u8]) -> impl DoubleEndedIterator<Item = Instruction> + ExactSizeIterator {
    code.as_chunks::<WIDTH>().0.iter().map(|&bytes| Instruction(u128::from_le_bytes(bytes)))
}

/// The byte offset of each instruction, and its kind if it is float arithmetic.
pub(super) fn float_kinds(code: &[u8]) -> impl Iterator<Item = (usize, Option<FloatKind>)> {
    (0..).step_by(WIDTH).zip(decode(code).map(Instruction::float_kind))
}

/// The byte offset of the multiply whose result the fused multiply-add at `offset` adds, if it is one.
pub(super) fn multiply_added_by(code: &[u8], offset: usize) -> Option<usize> {
    let addend = decode(&code[offset..]).next()?.addend()?;
    let mut earlier = decode(&code[..offset]).enumerate().rev().take(ADDEND_REACH);
    // A branch has other bits in the field of the destination, and a store or a comparison has zeros.
    let writes = |it: &Instruction| {
        it.field(16, 8) == addend
            && !matches!(it.kind(), Kind::Branch | Kind::Call)
            && (addend != 0 || it.float_kind().is_some())
    };
    let (index, writer) = earlier.find(|(_, it)| writes(it))?;
    matches!(writer.float_kind()?, FloatKind::Multiply | FloatKind::ScaledMultiply).then_some(index * WIDTH)
}

/// The figures that a function's code shows. `is_cold` is asked about byte offsets.
pub(super) fn count(code: &[u8], sm: u32, is_cold: impl Fn(usize) -> bool) -> KernelStats {
    let code: Vec<_> = decode(code).collect();
    let nests = loop_nests(&code, sm);
    let mut repeats = vec![false; code.len()];
    nests.iter().flatten().for_each(|node| repeats[node.index()] = true);
    let mut stats = KernelStats::default();
    for (index, kind) in code.iter().map(|instruction| instruction.kind()).enumerate() {
        if kind != Kind::Nop {
            stats.instructions += 1;
            stats.in_loops += u32::from(repeats[index]);
            stats.slow += u32::from(kind == Kind::Slow);
            stats.cold += u32::from(is_cold(index * WIDTH));
        }
    }
    stats
}

/// The instructions of each outermost loop. A backward branch alone makes no loop: ptxas moves rare paths past the
/// end and jumps back from them. Nor does the branch to itself that ends every function.
fn loop_nests(code: &[Instruction], sm: u32) -> Vec<Vec<NodeIndex<usize>>> {
    let edges = code.iter().enumerate().flat_map(|(index, instruction)| {
        let successors =
            instruction.target(index, sm).into_iter().chain(instruction.falls_through().then_some(index + 1));
        successors.filter(|&next| next < code.len()).map(move |next| (index, next))
    });
    let mut components = kosaraju_scc(&DiGraph::<(), (), usize>::from_edges(edges));
    components.retain(|component| component.len() > 1);
    components
}
