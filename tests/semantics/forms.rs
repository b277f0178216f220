//! The forms that have semantics, and operands to try them on.

use ptx_opt::isa::{self, Access, Effect, Form, Modifier, Opcode, Role, Takes, Type};

use ptx_opt::semantics::{Concrete, Format, Sampler, Word, evaluate};
use std::collections::HashMap;

/// Every form that should have semantics.
pub fn modelled() -> Vec<&'static Form> {
    let mut forms = Vec::new();
    for row in isa::rows().filter(|row| row.is_exact()) {
        for index in 0..row.mnemonic_count() {
            let form = Form::lookup(row.mnemonic(index).as_bytes(), *row.operand_counts().start());
            let is_typed = !form.types.is_empty() && !form.types.contains(&Type::B128);
            if form.effect == Effect::Pure && form.opcode != Opcode::Other && !form.has(Modifier::Other) && is_typed {
                forms.push(form);
            }
        }
    }
    forms
}

pub fn roles(form: &Form, access: Access) -> impl Iterator<Item = &Role> {
    form.roles.iter().filter(move |role| role.access == access)
}

fn type_of(role: &Role) -> Type {
    role.ty.expect("the operands of a form with semantics have types")
}

/// The widths of the results, the carry last.
pub fn result_widths(form: &Form) -> Vec<u32> {
    roles(form, Access::Write).map(|role| type_of(role).bits()).chain(form.writes_carry.then_some(1)).collect()
}

/// Values for the sources, the carry last.
pub fn sample_sources(form: &Form, sampler: &mut Sampler) -> Vec<Word> {
    let mut sources: Vec<_> = roles(form, Access::Read).map(|role| sample(role, sampler)).collect();
    sources.extend(form.reads_carry.then(|| Word::new(sampler.bits(1), 1)));
    sources
}

fn sample(role: &Role, sampler: &mut Sampler) -> Word {
    let ty = type_of(role);
    let bits = match Format::of(ty) {
        Some(format) => (0..ty.lanes()).fold(0, |bits, lane| bits | sampler.float(format) << (lane * format.width())),
        None if role.takes == Takes::Constant => sampler.index(256) as u64,
        None => sampler.bits(ty.bits()),
    };
    Word::new(bits, ty.bits())
}

#[test]
fn every_pure_form_gives_results_of_the_right_widths() {
    let mut sampler = Sampler::new(1);
    let forms = modelled();
    assert!(forms.len() > 2000, "only {} forms", forms.len());
    for form in forms {
        let widths = result_widths(form);
        for _ in 0..50 {
            let results = evaluate(&mut Concrete::default(), form, &sample_sources(form, &mut sampler), &widths);
            let results = results.unwrap_or_else(|| panic!("{} has no semantics", form.mnemonic));
            assert!(results.iter().map(|result| result.width).eq(widths.iter().copied()), "{}", form.mnemonic);
        }
    }
}

#[test]
fn commutative_forms_commute() {
    let mut sampler = Sampler::new(2);
    for form in modelled().into_iter().filter(|form| form.is_commutative) {
        let run = |sources: &[Word]| evaluate(&mut Concrete::default(), form, sources, &result_widths(form));
        for _ in 0..200 {
            let mut sources = sample_sources(form, &mut sampler);
            // PTX leaves open which of two f64 NaNs is passed on.
            if *form.types == [Type::F64] && sources[..2].iter().all(|word| f64::from_bits(word.bits).is_nan()) {
                continue;
            }
            let straight = run(&sources);
            sources.swap(0, 1);
            assert_eq!(straight, run(&sources), "{} {sources:x?}", form.mnemonic);
        }
    }
}

/// A rule is proved for the forms that it spells, and then matches every form of the same shape.
#[test]
fn forms_of_one_shape_compute_the_same() {
    let (mut sampler, mut firsts, mut merged) = (Sampler::new(8), HashMap::new(), 0);
    for form in modelled() {
        let first = *firsts.entry((form.shape, form.roles.len())).or_insert(form);
        merged += usize::from(first.id != form.id);
        for _ in 0..200 {
            let sources = sample_sources(form, &mut sampler);
            let mut widths = result_widths(form);
            // A byte goes to a wider register.
            widths[0] = if widths[0] == 8 { 32 } else { widths[0] };
            let [own, others] = [form, first].map(|form| {
                let mut sources = sources.clone();
                if form.is_swapped {
                    sources.swap(0, 1);
                }
                evaluate(&mut Concrete::default(), form, &sources, &widths)
            });
            assert_eq!(own, others, "{} and {} on {sources:x?}", form.mnemonic, first.mnemonic);
        }
    }
    assert!(merged > 100, "only {merged} forms share a shape");
}
