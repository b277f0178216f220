//! From the spelling of an instruction to its one [`Form`].

use std::cell::RefCell;
use std::ops::RangeInclusive;
use std::sync::{LazyLock, Mutex, PoisonError};

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::slot::Filling;
use super::{Effect, Form, Modifiers, Needs, Opcode, Row, Shape, grammar};

/// No form has this many operands.
const OPERAND_LIMIT: usize = 16;
/// No mnemonic is this long. With [`CACHE_LIMIT`], it bounds what odd input can make a thread keep.
const MNEMONIC_LIMIT: usize = 256;
const CACHE_LIMIT: usize = 4096;

/// Forms by operand count and then by mnemonic.
type Table = [FxHashMap<Box<[u8]>, &'static Form>; OPERAND_LIMIT];

/// Every form so far, under the grammar's spelling.
static FORMS: LazyLock<Mutex<Table>> = LazyLock::new(Mutex::default);

thread_local! {
    /// The spellings that this thread has met, so that it rarely takes the lock.
    static CACHE: RefCell<Table> = RefCell::default();
}

static UNKNOWN: LazyLock<Form> = LazyLock::new(|| Form {
    id: 0,
    mnemonic: Box::default(),
    opcode: Opcode::Other,
    modifiers: Modifiers::default(),
    types: Box::default(),
    shape: Shape::new(Opcode::Other, Modifiers::default(), &[]).0,
    is_swapped: false,
    has_float: false,
    roles: Box::default(),
    effect: Effect::Unknown,
    reads_carry: true,
    writes_carry: true,
    is_commutative: false,
    needs: Needs::nothing(),
});

impl Form {
    /// The form of a mnemonic without spaces. Everything that the grammar lacks gives one form, with
    /// [`Effect::Unknown`]. A vector, a list, an address and `a|b` each count as one operand.
    ///
    /// ```
    /// use ptx_opt::isa::Form;
    ///
    /// let form = Form::lookup(b"add.f32x2.ftz", 3);
    /// assert_eq!(&*form.mnemonic, "add.ftz.f32x2");
    /// assert_eq!(form.needs.to_string(), "PTX 8.6 and sm_100");
    /// ```
    pub fn lookup(mnemonic: &[u8], operand_count: usize) -> &'static Self {
        if operand_count >= OPERAND_LIMIT || mnemonic.len() >= MNEMONIC_LIMIT {
            return &UNKNOWN;
        }
        CACHE.with_borrow_mut(|cache| {
            let cache = &mut cache[operand_count];
            if let Some(&form) = cache.get(mnemonic) {
                return form;
            }
            if cache.len() >= CACHE_LIMIT {
                cache.clear();
            }
            let form = intern(mnemonic, operand_count).unwrap_or_else(|| &UNKNOWN);
            cache.insert(mnemonic.into(), form);
            form
        })
    }

    /// The one form of everything that the grammar lacks.
    pub fn unknown() -> &'static Self {
        &UNKNOWN
    }

    /// The fewest and the most operands of a mnemonic, or `None` if the grammar lacks it.
    pub fn operand_counts(mnemonic: &[u8]) -> Option<RangeInclusive<usize>> {
        let counts = matching_rows(mnemonic).map(|(row, _)| row.operand_counts());
        counts.reduce(|all, next| *all.start().min(next.start())..=*all.end().max(next.end()))
    }
}

#[cold]
fn intern(mnemonic: &[u8], operand_count: usize) -> Option<&'static Form> {
    let (row, filling) = matching_rows(mnemonic).find(|(row, _)| row.operand_counts().contains(&operand_count))?;
    let spelling = row.spell(&filling);
    let mut forms = FORMS.lock().unwrap_or_else(PoisonError::into_inner);
    let id = UNKNOWN.id + 1 + forms.iter().map(|forms| forms.len() as u32).sum::<u32>();
    let entry = forms[operand_count].entry(spelling.as_bytes().into());
    Some(entry.or_insert_with(|| Box::leak(Box::new(row.form(id, &spelling, &filling, operand_count)))))
}

fn matching_rows(mnemonic: &[u8]) -> impl Iterator<Item = (&'static Row, Filling<'_>)> {
    let mut words = str::from_utf8(mnemonic).unwrap_or_default().split(['.']);
    let rows = grammar::rows_of(words.next().unwrap_or_default());
    let words: SmallVec<[&str; 8]> = words.collect();
    rows.iter().filter_map(move |row| Some((row, row.fill(&words)?)))
}
