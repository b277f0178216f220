//! Every instruction form that has semantics, on edge and random operands.

use std::collections::HashSet;
use std::iter;

use ptx_opt::isa::{self, Access, Effect, Form, Modifier, Opcode, Takes, Type};
use ptx_opt::semantics::symbolic::{Batch, Term, Terms};
use ptx_opt::semantics::{Concrete, Format, Rounding, Sampler, Word, evaluate, mask, warp};

use crate::case::{Case, Column, Trial, Verdict, show_row};
use crate::ptx::register;

/// The truth tables that `lop3` is tried with.
const TABLES: [u64; 6] = [0x00, 0x1e, 0x78, 0x96, 0xca, 0xe8];

pub fn cases() -> Vec<Case> {
    let forms = isa::rows().filter(|row| row.is_exact()).flat_map(|row| {
        let mnemonics = (0..row.mnemonic_count()).map(|index| row.mnemonic(index));
        mnemonics.flat_map(|mnemonic| row.operand_counts().map(move |count| Form::lookup(mnemonic.as_bytes(), count)))
    });
    // Rows overlap.
    let (mut cases, mut seen) = (Vec::new(), HashSet::new());
    for form in forms.filter(|form| seen.insert(form.id)) {
        match form.opcode {
            Opcode::Shfl if form.has(Modifier::Sync) => cases.push(shuffle(form)),
            Opcode::Redux => cases.push(reduction(form)),
            _ => cases.extend(Instruction::variants(form).into_iter().map(Instruction::into_case)),
        }
    }
    cases.extend(Instruction::packing_moves().map(Instruction::into_case));
    cases
}

#[derive(Clone, Copy)]
pub struct Source {
    pub ty: Type,
    /// That of the register, which may be wider than the type.
    width: u32,
    constant: Option<u64>,
}

/// Makes the value of the source with an index.
pub type Operands = fn(&mut Sampler, usize, Source) -> u64;

/// A form with a choice of operands.
#[derive(Clone)]
pub struct Instruction {
    form: &'static Form,
    /// The widths of the results, without the carry.
    results: Vec<u32>,
    sources: Vec<Source>,
    /// By default, edge and random values.
    pub operands: Option<Operands>,
    /// Whether a computed NaN must have the bits that the model gives it, where PTX allows any.
    pub has_exact_nans: bool,
}

impl Instruction {
    /// The first variant of a form that must have semantics.
    pub fn named(mnemonic: &str, operand_count: usize) -> Self {
        Self::variants(Form::lookup(mnemonic.as_bytes(), operand_count)).into_iter().next().expect(mnemonic)
    }

    /// None if the form has no semantics.
    fn variants(form: &'static Form) -> Vec<Self> {
        let Some(plain) = Self::plain(form) else { return Vec::new() };
        let mut variants = vec![plain.clone()];
        if let Some(at) = form.roles.iter().position(|role| role.takes == Takes::Constant) {
            variants = vec![plain.clone(); TABLES.len()];
            iter::zip(&mut variants, TABLES).for_each(|(one, table)| one.sources[at - 1].constant = Some(table));
        }
        let is_narrow_integer = |ty: Type| ty.bits() < 32 && !ty.is_float();
        if form.roles.iter().any(|role| role.may_be_wider && role.ty.is_some_and(is_narrow_integer)) {
            let mut wide = plain;
            let widths = wide.results.iter_mut().chain(wide.sources.iter_mut().map(|source| &mut source.width));
            for (width, role) in widths.zip(&form.roles) {
                *width = if role.may_be_wider && role.ty.is_some_and(is_narrow_integer) { 32 } else { *width };
            }
            variants.push(wide);
        }
        variants
    }

    fn plain(form: &'static Form) -> Option<Self> {
        let (destination, sources) = form.roles.split_first().filter(|_| form.effect == Effect::Pure)?;
        let mut results = vec![destination.ty?.bits()];
        let has_second_predicate = match form.opcode {
            Opcode::Setp => !matches!(form.types[0], Type::F16 | Type::Bf16),
            Opcode::Lop3 => form.roles.len() == 6,
            _ => false,
        };
        results.extend(has_second_predicate.then_some(1));
        let source = |ty: Type| Source { ty, width: ty.bits(), constant: None };
        let sources = sources.iter().map(|role| role.ty.filter(|_| role.access == Access::Read).map(source));
        let mut sources: Vec<_> = sources.collect::<Option<_>>()?;
        sources.extend(form.reads_carry.then(|| source(Type::Pred)));
        let operands = form.is_approximate().then_some(moderate as Operands);
        Some(Self { form, results, sources, operands, has_exact_nans: false }).filter(Self::has_semantics)
    }

    /// `mov` from a vector, and to one.
    fn packing_moves() -> impl Iterator<Item = Self> {
        [(16, 8), (32, 8), (32, 16), (64, 16), (64, 32)].into_iter().flat_map(|(whole, part)| {
            let (copy, count) = (Self::named(&format!("mov.b{whole}"), 2), (whole / part) as usize);
            let source = Source { ty: Type::untyped(part).unwrap(), width: part, constant: None };
            [Self { sources: vec![source; count], ..copy.clone() }, Self { results: vec![part; count], ..copy }]
        })
    }

    fn has_semantics(&self) -> bool {
        let zeros = || self.sources.iter().map(|source| Word::new(0, source.width)).collect::<Vec<_>>();
        self.sources.iter().map(|source| source.width).chain(self.widths()).all(|width| width <= 64)
            && evaluate(&mut Concrete::default(), self.form, &zeros(), &self.widths()).is_some()
    }

    fn widths(&self) -> Vec<u32> {
        self.results.iter().copied().chain(self.form.writes_carry.then_some(1)).collect()
    }

    pub fn into_case(self) -> Case {
        let form = self.form;
        let inputs: Vec<_> = iter::zip('a'.., &self.sources).map(|(name, one)| register(one.width, name)).collect();
        let outputs: Vec<_> = iter::zip('w'.., self.widths()).map(|(name, width)| register(width, name)).collect();
        let spelled = iter::zip(&self.sources, &inputs).take(inputs.len() - usize::from(form.reads_carry));
        let sources: Vec<_> = spelled.map(|(one, name)| one.constant.map_or(name.clone(), |c| c.to_string())).collect();
        let results = &outputs[..self.results.len()];
        let operands = match (form.opcode, results.len(), sources.len()) {
            (Opcode::Mov, 2.., _) => format!("{{{}}}, {}", results.join(", "), sources[0]),
            (Opcode::Mov, _, 2..) => format!("{}, {{{}}}", results[0], sources.join(", ")),
            _ => format!("{}, {}", results.join("|"), sources.join(", ")),
        };
        let name = format!("{} {operands}", form.mnemonic);
        let mut body = format!("{name};\n");
        if let Some(carry) = inputs.last().filter(|_| form.reads_carry) {
            body = format!("selp.b32 %r_carry, 1, 0, {carry};\nadd.cc.u32 %r_carry, %r_carry, -1;\n{body}");
        }
        if let Some(carry) = outputs.last().filter(|_| form.writes_carry) {
            body += &format!("addc.u32 %r_carry, 0, 0;\nsetp.ne.u32 {carry}, %r_carry, 0;\n");
        }
        Case::new(name, (inputs, outputs), body, move |scale| self.clone().trial(scale.rows))
    }

    fn trial(self, rows: usize) -> Trial {
        let mut sampler = Sampler::new(1);
        let mut inputs = vec![Column::new(); self.sources.len()];
        for _ in 0..rows {
            for (index, &source) in self.sources.iter().enumerate() {
                // Ties, and sums that cancel, need operands that are alike.
                let earlier = index.checked_sub(1).filter(|&earlier| self.sources[earlier].ty == source.ty);
                let bits = match earlier.filter(|_| self.operands.is_none() && sampler.index(8) == 0) {
                    Some(earlier) => sampler.nudge(*inputs[earlier].last().unwrap()),
                    None => self.operands.unwrap_or(edge_or_random)(&mut sampler, index, source),
                };
                inputs[index].push(source.constant.unwrap_or(bits) & mask(source.width));
            }
        }
        Trial::new(inputs, move |inputs, outputs| self.judge(inputs, outputs))
    }

    fn judge(&self, inputs: &[Column], outputs: &[Column]) -> Verdict {
        let mut terms = if self.has_exact_nans { Terms::with_gpu_nans() } else { Terms::default() };
        let sources: Vec<_> = self.sources.iter().map(|source| terms.variable(source.width)).collect();
        let actual: Vec<_> = self.widths().into_iter().map(|width| terms.variable(width)).collect();
        let expected = evaluate(&mut terms, self.form, &sources, &self.widths()).expect("it has semantics");
        let allowed: Vec<_> = iter::zip(&expected, &actual).map(|(&model, &gpu)| terms.allows(model, gpu)).collect();
        let roots: Vec<_> = iter::once(terms.all(allowed)).chain(expected).collect();
        let known: Vec<_> = iter::zip(sources, inputs).chain(iter::zip(actual, outputs)).collect();

        // The model leaves one bit open, for what `.relu` does to -0. Either answer will do, if it holds throughout.
        let verdict = |open_bit| {
            let columns = evaluate_columns(&terms, &roots, &known, open_bit);
            let (is_allowed, expected) = columns.split_first().unwrap();
            let is_wrong = |&row: &usize| is_allowed[row] == 0 && !self.is_close(expected[0][row], outputs[0][row]);
            Verdict::of_rows((0..is_allowed.len()).filter(is_wrong), |row| {
                let [inputs, gpu, model] = [inputs, outputs, expected].map(|columns| show_row(columns, row));
                format!("on {inputs} the GPU gives {gpu}, and the model {model}")
            })
        };
        match verdict(0) {
            Verdict::Differs(_) if matches!(verdict(1), Verdict::Agrees) => Verdict::Agrees,
            first => first,
        }
    }

    /// The model of an approximate instruction is the true function, which the GPU need only come near.
    fn is_close(&self, expected: u64, actual: u64) -> bool {
        let ty = self.form.roles[0].ty.filter(|_| self.form.is_approximate());
        let Some((ty, format)) = ty.zip(ty.and_then(Format::of)) else { return false };
        let tolerance = 0.5_f64.powi((format.fraction_bits() as i32 - 2).min(10));
        (0..ty.lanes()).all(|lane| {
            let [x, y] =
                [expected, actual].map(|bits| format.decode(bits >> (lane * format.width()) & mask(format.width())));
            x == y || x.is_nan() && y.is_nan() || x.is_finite() && (x - y).abs() <= tolerance * x.abs().max(1.0)
        })
    }
}

/// A value of a float type, from one for each lane.
pub fn in_lanes(ty: Type, mut lane: impl FnMut(Format) -> u64) -> Option<u64> {
    let format = Format::of(ty)?;
    Some((0..ty.lanes()).fold(0, |bits, index| bits | lane(format) << (index * format.width())))
}

pub fn edge_or_random(sampler: &mut Sampler, _: usize, source: Source) -> u64 {
    in_lanes(source.ty, |format| sampler.float(format)).unwrap_or_else(|| sampler.bits(source.width))
}

/// Special values, and numbers from 1/16 to 8 in size, where the error bounds of all approximate instructions hold.
fn moderate(sampler: &mut Sampler, _: usize, source: Source) -> u64 {
    let lane = |format: Format| {
        let magnitude = match sampler.index(32) {
            special @ 0..3 => [0.0, f64::INFINITY, f64::NAN][special],
            _ => (sampler.index(7 << 20) as f64 / f64::from(1 << 20) - 4.0).exp2(),
        };
        format.encode(if sampler.index(3) == 0 { -magnitude } else { magnitude }, Rounding::NearestEven)
    };
    in_lanes(source.ty, lane).expect("approximate instructions take floats")
}

/// The values of `roots` in each row. A variable that is not `known` is 0, or `open_bit` if it has one bit.
fn evaluate_columns(terms: &Terms, roots: &[Term], known: &[(Term, &Column)], open_bit: u64) -> Vec<Column> {
    let mut batch = Batch::new(terms, roots.iter().copied());
    let (variables, mut columns) = (batch.variables(), vec![Column::new(); roots.len()]);
    for start in (0..known[0].1.len()).step_by(Batch::LANES) {
        for &variable in &variables {
            match known.iter().find(|(term, _)| *term == variable) {
                Some((_, column)) => batch.inputs(variable).copy_from_slice(&column[start..][..Batch::LANES]),
                None => batch.inputs(variable).fill(if terms[variable].width == 1 { open_bit } else { 0 }),
            }
        }
        batch.evaluate();
        iter::zip(&mut columns, roots).for_each(|(column, &root)| column.extend(batch.values(root)));
    }
    columns
}

/// A case across the lanes of whole warps. `model` takes the inputs, the first row of the warp and a lane.
fn across_lanes(
    statement: String,
    (inputs, outputs): (&[&str], &[&str]),
    ty: Type,
    model: impl Fn(&[Column], usize, u32) -> Vec<u64> + Copy + Send + Sync + 'static,
) -> Case {
    let [inputs, outputs] = [inputs, outputs].map(|names| names.iter().map(ToString::to_string).collect::<Vec<_>>());
    let (count, source) = (inputs.len(), Source { ty, width: 32, constant: None });
    Case::new(statement.clone(), (inputs, outputs), statement + ";\n", move |scale| {
        let mut sampler = Sampler::new(1);
        let inputs = (0..count).map(|_| (0..scale.rows).map(|_| edge_or_random(&mut sampler, 0, source)).collect());
        Trial::new(inputs.collect(), move |inputs, outputs| {
            let expected = |row: usize| model(inputs, row - row % warp::LANES as usize, row as u32 % warp::LANES);
            let is_nan = |bits| ty == Type::F32 && Format::F32.decode(bits).is_nan();
            let is_wrong = |&row: &usize| {
                iter::zip(expected(row), outputs)
                    .any(|(bits, gpu)| bits != gpu[row] && !(is_nan(bits) && is_nan(gpu[row])))
            };
            Verdict::of_rows((0..scale.rows).filter(is_wrong), |row| {
                format!("in row {row} the GPU gives {}, and the model {:x?}", show_row(outputs, row), expected(row))
            })
        })
    })
}

fn shuffle(form: &'static Form) -> Case {
    let statement = format!("{} %r_w|%p_x, %r_a, %r_b, %r_c, -1", form.mnemonic);
    across_lanes(statement, (&["%r_a", "%r_b", "%r_c"], &["%r_w", "%p_x"]), Type::B32, move |inputs, first, lane| {
        let [b, c] = [1, 2].map(|input| inputs[input][first + lane as usize] as u32);
        let source = warp::shuffle_source(form, lane, b, c);
        vec![inputs[0][first + source.unwrap_or(lane) as usize], source.is_some().into()]
    })
}

fn reduction(form: &'static Form) -> Case {
    let statement = format!("{} %r_w, %r_a, -1", form.mnemonic);
    across_lanes(statement, (&["%r_a"], &["%r_w"]), form.types[0], move |inputs, first, _| {
        let values = inputs[0][first..][..warp::LANES as usize].iter().map(|&value| value as u32);
        vec![warp::reduce(form, values).expect("it has semantics").into()]
    })
}
