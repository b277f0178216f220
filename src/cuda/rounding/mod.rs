//! The rounding check: whether ptxas fuses, merges and folds the same float instructions in two versions of a module.
//!
//! Assemble each version's [`Listing`] with [`LineTable::FLAG`](super::LineTable::FLAG), read its [`Choices`], and ask
//! for their [`differences`]. The check compares kinds of machine instruction and not their counts, since unrolling
//! changes those. Where kinds leave doubt, it reports a difference.

mod folding;
mod listing;
mod origins;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use folding::Folding;
pub use listing::Listing;
use listing::Statement;
pub use origins::Origins;
use rustc_hash::FxHashMap;

use super::sass::{self, FloatKind};
use super::{Assembly, MachineCode};

/// The float machine instructions of one PTX instruction, over all the copies that ptxas made of it.
#[derive(Clone, Debug, Default)]
struct Choice {
    adds: u32,
    fused: u32,
    multiplies: u32,
    scaled: u32,
    approximations: u32,
    /// The statements whose rounded products its fused copies add.
    addends: BTreeSet<usize>,
}

/// The statements that have code in one function, inlined ones included.
type FunctionChoices = BTreeMap<usize, Choice>;

/// What ptxas made of each instruction of a module.
pub struct Choices {
    listing: Listing,
    /// `None` for a function without a line table.
    functions: BTreeMap<String, Option<FunctionChoices>>,
}

impl Choices {
    /// `assembly` must come from the listing's text.
    pub fn read(listing: Listing, assembly: &Assembly) -> Self {
        let read = |code: &MachineCode| (!code.lines.is_empty()).then(|| read_function(&listing, code));
        let functions = assembly.keys().map(|name| (name.clone(), assembly.code(name).and_then(read))).collect();
        Self { listing, functions }
    }
}

fn read_function(listing: &Listing, code: &MachineCode) -> FunctionChoices {
    let statement_at = |offset| listing.statement_on(code.lines.line_at(offset)?);
    let mut choices = FunctionChoices::new();
    for (offset, kind) in sass::float_kinds(&code.bytes) {
        let Some(statement) = statement_at(offset) else { continue };
        let choice = choices.entry(statement).or_default();
        match kind {
            Some(FloatKind::Add) => choice.adds += 1,
            Some(FloatKind::Multiply) => choice.multiplies += 1,
            Some(FloatKind::ScaledMultiply) => choice.scaled += 1,
            Some(FloatKind::Approximation) => choice.approximations += 1,
            Some(FloatKind::Fused) => {
                choice.fused += 1;
                if !listing.statements[statement].rival_products.is_empty() {
                    choice.addends.extend(sass::multiply_added_by(&code.bytes, offset).and_then(statement_at));
                }
            }
            None => {}
        }
    }
    choices
}

/// An instruction whose result may have other bits.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Difference {
    /// The function whose machine code has it, perhaps inlined.
    pub function: String,
    /// Where the instruction starts in the first version. `None` if the cause is no single instruction.
    pub offset: Option<usize>,
    pub cause: Cause,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// A sum is fused in one version only, or with another product, or on other trips of a loop.
    Fusion,
    /// A product is rounded by itself in one version only.
    Product,
    /// An approximate instruction is folded in one version only.
    Folding,
    NoLineTable,
}

impl fmt::Display for Cause {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Self::Fusion => "ptxas may fuse a sum differently",
            Self::Product => "ptxas may round a product differently",
            Self::Folding => "ptxas may fold an approximate instruction differently",
            Self::NoLineTable => "ptxas wrote no line table to check the rounding by",
        })
    }
}

/// The first difference in each function that both versions have code for.
///
/// `origin` takes the byte offset of an instruction of `after`, and gives that of the one in `before` that it stands
/// for, or `None` to leave it unchecked. Several may stand for one, as the steps of a replacement or the copies in a
/// cloned body do, and each must round as that one did. An instruction for which none stands counts as dead.
pub fn differences(before: &Choices, after: &Choices, origin: impl Fn(usize) -> Option<usize>) -> Vec<Difference> {
    let origin_of = |statement: &Statement| before.listing.statement_at(origin(statement.bytes.start)?);
    let origins: Vec<_> = after.listing.statements.iter().map(origin_of).collect();
    let mut copies = FxHashMap::<usize, Vec<usize>>::default();
    for (copy, origin) in origins.iter().enumerate() {
        origin.inspect(|&origin| copies.entry(origin).or_default().push(copy));
    }
    let versions = Versions { before: &before.listing.statements, after: &after.listing.statements, origins, copies };
    let difference = |(name, new): (&String, &Option<FunctionChoices>)| {
        let (offset, cause) = match (before.functions.get(name)?, new) {
            (Some(old), Some(new)) => versions.compare(old, new).map(|(offset, cause)| (Some(offset), cause))?,
            _ => versions.before.iter().any(|it| it.form.has_float).then_some((None, Cause::NoLineTable))?,
        };
        Some(Difference { function: name.clone(), offset, cause })
    };
    after.functions.iter().filter_map(difference).collect()
}

struct Versions<'v> {
    before: &'v [Statement],
    after: &'v [Statement],
    /// For each statement of `after`.
    origins: Vec<Option<usize>>,
    copies: FxHashMap<usize, Vec<usize>>,
}

impl Versions<'_> {
    fn compare(&self, old: &FunctionChoices, new: &FunctionChoices) -> Option<(usize, Cause)> {
        let with_code: BTreeSet<_> = old.keys().copied().chain(new.keys().filter_map(|&it| self.origins[it])).collect();
        let none = Choice::default();
        let is_reachable = |&copy: &usize| {
            self.after[copy].storing_block.clone().is_none_or(|block| new.range(block).next().is_some())
        };
        with_code.into_iter().find_map(|index| {
            let (original, was) = (&self.before[index], old.get(&index).unwrap_or(&none));
            let copies: Vec<_> = self.copies.get(&index)?.iter().copied().filter(is_reachable).collect();
            let has_lost_sum = !copies.is_empty() && !copies.iter().any(|&copy| self.after[copy].form.is_float_sum());
            let kind = |statement: &Statement| (statement.form.is_float_sum(), statement.form.is_approximate());
            let is_alike = |&&copy: &&usize| kind(&self.after[copy]) == kind(original);
            // A group test clones instructions too, but leaves their operands and trip counts as they were.
            let in_copied_kernel = self.copies[&index].iter().filter(|&&copy| self.after[copy].is_beside_copy);
            let is_cloned = in_copied_kernel.filter(is_alike).count() > 1;
            let cause = if original.form.is_float_sum() && was.fused > 0 && has_lost_sum {
                Cause::Fusion
            } else {
                let compare = |&copy: &usize| {
                    let is = new.get(&copy).unwrap_or(&none);
                    let takes_other =
                        || self.takes_other_product(original, [was, is], [old, new]).then_some(Cause::Fusion);
                    let doubt = || doubt_in_clone(original, &self.after[copy], is).filter(|_| is_cloned);
                    cause(original, was, &self.after[copy], is).or_else(takes_other).or_else(doubt)
                };
                copies.iter().find_map(compare)?
            };
            Some((original.bytes.start, cause))
        })
    }

    fn takes_other_product(&self, sum: &Statement, [was, is]: [&Choice; 2], [old, new]: [&FunctionChoices; 2]) -> bool {
        if was.fused == 0 || is.fused == 0 {
            return false;
        }
        if !was.addends.is_empty() && !is.addends.is_empty() {
            return is.addends.iter().filter_map(|&addend| self.origins[addend]).collect::<BTreeSet<_>>()
                != was.addends;
        }
        // A move or a branch hides the addend. Each copy of a product must then multiply as often for each sum.
        let multiplies = |choices: &FunctionChoices, index| choices.get(index).map_or(0, |choice| choice.multiplies);
        sum.rival_products.iter().any(|product| {
            let mut copies = self.copies.get(product).into_iter().flatten();
            copies.any(|copy| multiplies(old, product) * is.fused != multiplies(new, copy) * was.fused)
        })
    }
}

/// A guarded copy has new literals and other trip counts, so there even equal counts of machine instructions may hide
/// a trip or a path that rounds otherwise.
fn doubt_in_clone(original: &Statement, copy: &Statement, is: &Choice) -> Option<Cause> {
    let may_fold_in_part = original.folding == Folding::OnSomeTrip || copy.folding > original.folding;
    if copy.form.is_float_sum() {
        (is.fused > 0 && (may_fold_in_part || is.adds > 0)).then_some(Cause::Fusion)
    } else {
        (is.approximations > 0 && copy.form == original.form && may_fold_in_part).then_some(Cause::Folding)
    }
}

fn cause(original: &Statement, was: &Choice, copy: &Statement, is: &Choice) -> Option<Cause> {
    let differs = |count: fn(&Choice) -> u32| (count(was) > 0) != (count(is) > 0);
    if copy.form.is_float_sum() {
        let was_fused = original.form.is_float_sum() && was.fused > 0;
        let is_mixed = was.adds > 0 || is.adds > 0;
        let is_same =
            was_fused == (is.fused > 0) && !(was_fused && is_mixed && (was.adds, was.fused) != (is.adds, is.fused));
        return (!is_same).then_some(Cause::Fusion);
    }
    if copy.form.is_approximate() && original.form.is_approximate() {
        let is_in_doubt = original.depends_on_unrolling && was.approximations != is.approximations;
        if differs(|it| it.approximations) || is_in_doubt {
            return Some(Cause::Folding);
        }
    }
    let is_same_multiply = original.is_absorbable && copy.form == original.form;
    let has_merged = differs(|it| it.scaled) && (is.scaled > 0 || copy.form.opcode == original.form.opcode);
    (has_merged || is_same_multiply && differs(|it| it.multiplies)).then_some(Cause::Product)
}
