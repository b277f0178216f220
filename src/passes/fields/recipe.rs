//! The code for a group of roots. It is first kept as a list of steps, so that roots share them and their cost is known.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::field::{ENTRIES, Field, Table, is_nan};
use super::roots::Root;
use crate::ir::{Editor, Graph, InstructionId, Operand, OperandKind, ValueId};
use crate::isa::{Form, Platform};
use crate::peephole::Input;
use crate::semantics::{Concrete, Format, Word, evaluate, mask};
use crate::syntax::Place;

/// Times a nibble, this repeats it all over a word.
const NIBBLES: u32 = 0x1111_1111;
const BYTES: u32 = 0x0101_0101;
const IDENTITY: u32 = 0x3210;
/// `a & b ^ c`, for `lop3`.
const AND_XOR: u32 = 0x6a;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Term {
    Constant(u32),
    /// A step, and which of its results.
    Result(usize, usize),
}
use Term::Constant;

/// A word, and one of its bytes.
type Byte = (Term, u32);
type Sources = SmallVec<[Term; 4]>;

enum Step {
    Read(Input),
    /// The four words of a table, by a mnemonic and an address.
    Load(&'static str, Operand),
    Compute(&'static str, Sources),
    /// Puts the term in the place of a root.
    Replace(InstructionId, Term),
}

#[derive(PartialEq, Eq, Hash)]
enum Key {
    Read(ValueId),
    Load(Box<[u8]>, u64),
    Compute(&'static str, Sources),
}

pub struct Recipe {
    platform: Platform,
    steps: Vec<Step>,
    places: FxHashMap<Key, usize>,
}

impl Recipe {
    pub fn new(platform: Platform) -> Self {
        Self { platform, steps: Vec::new(), places: FxHashMap::default() }
    }

    /// Roots must come in the order of the code.
    pub fn add(&mut self, graph: &Graph, root: &Root) {
        let [(low, _), _, (high, _), _] = root.bytes;
        let direct = if root.is_pair { self.small_integers(low, high) } else { self.sign_extensions(root.bytes) };
        let word = direct.unwrap_or_else(|| {
            let bytes = root.bytes.map(|(field, byte)| self.look_up(graph, field, byte));
            self.gather(bytes)
        });
        self.steps.push(Step::Replace(root.id, word));
    }

    pub fn reads(&self, value: ValueId) -> bool {
        self.places.contains_key(&Key::Read(value))
    }

    pub fn values_read(&self) -> impl Iterator<Item = ValueId> {
        self.places.keys().filter_map(|key| if let Key::Read(value) = key { Some(*value) } else { None })
    }

    /// In machine instructions, each of which has room for one constant. `None` if the target lacks one.
    pub fn cost(&self) -> Option<u32> {
        let (mut count, mut in_registers) = (0, FxHashSet::<&Term>::default());
        for step in &self.steps {
            match step {
                Step::Read(input) => count += u32::from(input.operand.width == 16),
                Step::Load(..) => count += 2,
                Step::Compute(mnemonic, sources) => {
                    form(mnemonic, sources.len()).is_available(self.platform).then_some(())?;
                    let constants = sources.iter().take(3).filter(|term| matches!(term, Constant(1..)));
                    // ptxas takes a table through a uniform register.
                    let moves = if *mnemonic == "prmt.b32" { 2 } else { 1 };
                    count += moves * constants.skip(1).filter(|&term| in_registers.insert(term)).count() as u32;
                    count += 1;
                }
                Step::Replace(..) => {}
            }
        }
        Some(count)
    }

    fn step(&mut self, key: Key, step: Step) -> usize {
        *self.places.entry(key).or_insert_with(|| {
            self.steps.push(step);
            self.steps.len() - 1
        })
    }

    fn compute(&mut self, mnemonic: &'static str, sources: &[Term]) -> Term {
        Term::Result(self.step(Key::Compute(mnemonic, sources.into()), Step::Compute(mnemonic, sources.into())), 0)
    }

    fn shift(&mut self, word: Term, count: u32) -> Term {
        if count == 0 { word } else { self.compute("shr.u32", &[word, Constant(count)]) }
    }

    /// The field's word, shifted right.
    fn read(&mut self, field: Field, count: u32) -> Term {
        let word = Term::Result(self.step(Key::Read(field.source.value), Step::Read(field.source)), 0);
        self.shift(word, count)
    }

    fn permute(&mut self, words: [Term; 2], selector: Term) -> Term {
        self.compute("prmt.b32", &[words[0], words[1], selector])
    }

    /// One byte of each entry, in four words.
    fn table(&mut self, graph: &Graph, field: Field, byte: u32) -> [Term; 4] {
        match field.table {
            Table::Constant(entries) => {
                let bytes = entries.map(|entry| (entry >> (8 * byte)) as u8);
                std::array::from_fn(|word| Constant(u32::from_le_bytes(bytes.as_chunks().0[word])))
            }
            Table::Memory { address, load } => {
                let OperandKind::Symbol(symbol) = address.kind else { unreachable!("a table has a name") };
                let name = graph.function.symbols[symbol.index()].name.text(graph.function.source);
                let is_constant = graph[load].form.mnemonic.starts_with("ld.const");
                let mnemonic = if is_constant { "ld.const.v4.b32" } else { "ld.global.nc.v4.b32" };
                let step = self.step(Key::Load(name.into(), address.bits), Step::Load(mnemonic, address));
                std::array::from_fn(|word| Term::Result(step, word))
            }
        }
    }

    /// Looks up a field, along with those a multiple of four bits away in its half of the word.
    fn look_up(&mut self, graph: &Graph, field: Field, byte: u32) -> Byte {
        let (table, lane, half) = (self.table(graph, field, byte), field.offset / 4 % 4, field.offset & 16);
        if matches!(table[0], Constant(word) if word == word.rotate_left(8)) && table == [table[0]; 4] {
            return (table[0], lane);
        }
        let word = self.read(field, field.offset % 4);
        let selectors = self.compute("and.b32", &[word, Constant((mask(field.bits.min(3)) as u32) * NIBBLES)]);
        let selectors = self.shift(selectors, half);
        let low = self.permute([table[0], if field.bits > 2 { table[1] } else { Constant(0) }], selectors);
        if 1 << field.bits < ENTRIES || table[..2] == table[2..] {
            return (low, lane);
        }
        // The fourth bit of a selector would spread a sign, so it chooses between two lookups instead.
        let high = self.permute([table[2], table[3]], selectors);
        let choices = self.shift(word, 1);
        let choices = self.compute("and.b32", &[choices, Constant(4 * NIBBLES)]);
        let choices = self.compute("or.b32", &[choices, Constant(IDENTITY * 0x1_0001)]);
        let choices = self.shift(choices, half);
        (self.permute([low, high], choices), lane)
    }

    fn gather(&mut self, mut bytes: [Byte; 4]) -> Term {
        let first = bytes[0].0;
        let second = bytes.iter().map(|byte| byte.0).find(|&word| word != first).unwrap_or(first);
        if bytes.iter().any(|byte| byte.0 != first && byte.0 != second) {
            // A transposition: each pair brings along its neighbours, which another root is likely to want.
            for pair in bytes.as_chunks_mut::<2>().0 {
                let [(a, i), (b, j)] = *pair;
                let (odd, j) = (i & 1, j ^ i & 1);
                let word = self.permute([a, b], Constant(selector([i & 2, 4 + j, i | 1, 4 + (j ^ 1)])));
                *pair = [(word, 2 * odd), (word, 2 * odd + 1)];
            }
            return self.gather(bytes);
        }
        match selector(bytes.map(|(word, byte)| byte + 4 * u32::from(word != first))) {
            IDENTITY => first,
            selector => self.permute([first, second], Constant(selector)),
        }
    }

    /// Extends the signs of four fields that lie a byte apart, if that gives their tables. A multiply copies each sign.
    fn sign_extensions(&mut self, bytes: [(Field, u32); 4]) -> Option<Term> {
        let first = bytes[0].0;
        let (sign, spread) = (1 << (first.bits - 1), (0x100 - (1 << first.bits)) >> (first.bits - 1));
        let extends = |(place, (field, byte)): (u32, (Field, u32))| {
            let Table::Constant(entries) = field.table else { return false };
            let is_extended =
                |index: u32| entries[index as usize] >> (8 * byte) & 0xff == index | ((index & sign) * spread);
            (field.source.value, field.offset, field.bits) == (first.source.value, first.offset + 8 * place, first.bits)
                && (0..1 << field.bits).all(is_extended)
        };
        (0..).zip(bytes).all(extends).then_some(())?;
        let word = self.read(first, first.offset);
        let signs = self.compute("and.b32", &[word, Constant(sign * BYTES)]);
        let copies = self.compute("mul.lo.u32", &[signs, Constant(spread)]);
        Some(self.compute("lop3.b32", &[word, Constant(mask(first.bits) as u32 * BYTES), copies, Constant(AND_XOR)]))
    }

    /// Sets two fields in the low bits of a large half, and subtracts a constant, if that gives their tables.
    fn small_integers(&mut self, low: Field, high: Field) -> Option<Term> {
        let (Table::Constant(entries), Table::Constant(others)) = (low.table, high.table) else { return None };
        let mut ways = SUBTRACTIONS.iter().flat_map(|way| [(way, 0), (way, 1 << (low.bits - 1))]);
        let (way, base, sources) = ways.find_map(|(way, sign)| {
            let base = way.unit_base() | sign;
            let fits = entries == others && low.bits == high.bits;
            Some((way, base, way.constants(base, &entries[..1 << low.bits], self.platform).filter(|_| fits)?))
        })?;
        let both = if low.source.value == high.source.value && high.offset == low.offset + 16 {
            self.read(low, low.offset)
        } else {
            let words = [low, high].map(|field| self.read(field, field.offset % 8));
            self.permute(words, Constant(selector([low.offset / 8, 0, 4 + high.offset / 8, 0])))
        };
        let twice = |half: u32| Constant(half * 0x1_0001);
        let large = self.compute("lop3.b32", &[both, twice(mask(low.bits) as u32), twice(base), Constant(AND_XOR)]);
        Some(
            self.compute(way.mnemonic, &[large].into_iter().chain(sources.into_iter().map(twice)).collect::<Sources>()),
        )
    }

    /// Each step stands before the first root that needs it.
    pub fn emit(&self, editor: &mut Editor) {
        let mut results = Vec::<SmallVec<[Operand; 1]>>::new();
        for steps in self.steps.split_inclusive(|step| matches!(step, Step::Replace(..))) {
            let Some(&Step::Replace(root, _)) = steps.last() else { unreachable!("a root asked for each step") };
            for step in steps {
                let operand = |term: &Term| match *term {
                    Constant(bits) => Operand::constant(bits.into(), 32),
                    Term::Result(step, place) => results[step][place],
                };
                let written = match step {
                    Step::Read(input) => {
                        let mnemonic = if input.operand.width == 16 { "cvt.u32.u16" } else { "mov.b32" };
                        [editor.before(input.reader).compute(mnemonic, &[input.operand])].into()
                    }
                    Step::Load(mnemonic, address) => {
                        let like = Operand { place: Place::Vector, ..Operand::constant(0, 32) };
                        let words = [like; 4].map(|like| editor.new_register(like));
                        let address = Operand { position: 1, place: Place::Address, ..*address };
                        editor.before(root).push(form(mnemonic, 1), &words, &[address]);
                        words[..].into()
                    }
                    Step::Compute(mnemonic, sources) => {
                        let sources: SmallVec<[Operand; 4]> = sources.iter().map(operand).collect();
                        [editor.before(root).compute(mnemonic, &sources)].into()
                    }
                    Step::Replace(_, term) => {
                        let result = editor.function.destinations(root)[0];
                        let mnemonic = if result.width == 16 { "cvt.u16.u32" } else { "mov.b32" };
                        editor.before(root).assign(result, mnemonic, &[operand(term)]);
                        editor.delete(root);
                        SmallVec::new()
                    }
                };
                results.push(written);
            }
        }
    }
}

fn form(mnemonic: &str, source_count: usize) -> &'static Form {
    Form::lookup(mnemonic.as_bytes(), source_count + 1)
}

fn selector(choices: [u32; 4]) -> u32 {
    choices.iter().rev().fold(0, |all, choice| all << 4 | choice)
}

/// A way to subtract a constant from two halves.
struct Subtraction {
    mnemonic: &'static str,
    format: Format,
    is_fma: bool,
}

const SUBTRACTIONS: [Subtraction; 3] = [
    Subtraction { mnemonic: "sub.rn.f16x2", format: Format::F16, is_fma: false },
    Subtraction { mnemonic: "sub.rn.bf16x2", format: Format::Bf16, is_fma: false },
    Subtraction { mnemonic: "fma.rn.bf16x2", format: Format::Bf16, is_fma: true },
];

impl Subtraction {
    /// The power of two whose last bit is worth 1.
    fn unit_base(&self) -> u32 {
        self.format.one() as u32 + (self.format.fraction_bits() << self.format.fraction_bits())
    }

    /// The operands after the first, with which the instruction makes each entry of `base ^ index`.
    fn constants(&self, base: u32, entries: &[u32], platform: Platform) -> Option<SmallVec<[u32; 2]>> {
        let (one, sign) = (self.format.one() as u32, self.format.sign() as u32);
        let operands = |bias: u32| {
            SmallVec::<[u32; 2]>::from_slice(&[one, bias ^ sign, bias][if self.is_fma { 0..2 } else { 2..3 }])
        };
        let form = Some(form(self.mnemonic, 1 + operands(0).len())).filter(|form| form.is_available(platform))?;
        let subtract = |half: u32, bias: u32| {
            let words: SmallVec<[Word; 3]> =
                [half].into_iter().chain(operands(bias)).map(|half| Word::new(half.into(), 32)).collect();
            let difference = evaluate(&mut Concrete::default(), form, &words, &[32])?[0].bits & 0xffff;
            (!is_nan(difference, self.format)).then_some(difference as u32)
        };
        let bias = subtract(base, entries[0])?;
        (0..).zip(entries).all(|(index, &entry)| subtract(base ^ index, bias) == Some(entry)).then(|| operands(bias))
    }
}
