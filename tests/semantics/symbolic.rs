//! Checks that simplifying terms keeps their values.

use crate::forms;
use ptx_opt::isa::{Form, Type};
use ptx_opt::semantics::symbolic::{Assignment, Term, Terms};
use ptx_opt::semantics::{Bits, Concrete, Floats, Sampler, Word, evaluate};
use std::collections::BTreeMap;

/// A random program, run on actual bits and on terms side by side.
#[derive(Default)]
struct Program {
    terms: Terms,
    inputs: Assignment,
    values: Vec<(Term, Word)>,
    listing: Vec<String>,
}

impl Program {
    /// Mostly an earlier result, and otherwise `fresh` as a constant or as a variable.
    fn operand(&mut self, fresh: Word, sampler: &mut Sampler) -> (Term, Word) {
        let earlier = self.values.iter().rev().filter(|(_, word)| word.width == fresh.width).nth(sampler.index(3));
        match (sampler.index(3), earlier) {
            (0, _) => (self.terms.constant(fresh.bits, fresh.width), fresh),
            (_, Some(&value)) => value,
            (_, None) => {
                let variable = self.terms.variable(fresh.width);
                self.inputs.insert(variable, fresh.bits);
                (variable, fresh)
            }
        }
    }

    fn append(&mut self, form: &Form, sampler: &mut Sampler) {
        let (terms, words): (Vec<_>, Vec<_>) =
            forms::sample_sources(form, sampler).into_iter().map(|fresh| self.operand(fresh, sampler)).unzip();
        let (widths, mut domain) = (forms::result_widths(form), Concrete::default());
        let expected = evaluate(&mut domain, form, &words, &widths).unwrap();
        let has_payload = form.types.contains(&Type::F64) && !self.terms.follows_nan_payloads();
        let is_nan = |word: &Word| word.width == 64 && f64::from_bits(word.bits).is_nan();
        if !(domain.unspecified || has_payload && words.iter().chain(&expected).any(is_nan)) {
            let results = evaluate(&mut self.terms, form, &terms, &widths).unwrap();
            self.listing.push(format!("{} {results:?} {terms:?} {words:x?}", form.mnemonic));
            self.values.extend(results.into_iter().zip(expected));
        }
    }
}

#[test]
fn terms_have_the_values_that_concrete_evaluation_gives() {
    let mut by_opcode = BTreeMap::<_, Vec<_>>::new();
    forms::modelled().into_iter().for_each(|form| by_opcode.entry(form.opcode.name()).or_default().push(form));
    // The simplifier has most to say about these.
    let favourites = ["and", "or", "xor", "shl", "shr", "cvt", "add", "prmt", "bfi"].map(|opcode| &by_opcode[opcode]);
    let families: Vec<_> = by_opcode.values().chain(favourites.into_iter().cycle().take(100)).collect();
    let mut sampler = Sampler::new(5);
    for round in 0..20_000 {
        let terms = if round % 4 == 0 { Terms::with_gpu_nans() } else { Terms::default() };
        let mut program = Program { terms, ..Program::default() };
        for _ in 0..10 {
            let family = families[sampler.index(families.len())];
            program.append(family[sampler.index(family.len())], &mut sampler);
        }
        let (terms, expected): (Vec<_>, Vec<_>) = program.values.iter().map(|&(term, word)| (term, word.bits)).unzip();
        assert_eq!(program.terms.values(&terms, &program.inputs), expected, "{:#?}", program.listing);
    }
}
