//! Reads and writes the strings that stand for arguments.
//!
//! ```text
//! argument = "~" number | part { " " part }
//! part     = type "=" values | buffer [ "@" alignment ]
//! buffer   = "ptr" | type "[]=" values | field { "+" field } "[" [ count { "*" count } ] "]"
//! field    = [ count "*" ] type [ "(" number "," number ")" ]
//! values   = [ "~" ] number { "," [ "~" ] number }
//! ```

use std::fmt::{self, Display};
use std::str::FromStr;

use super::argument::{Argument, Part};
use super::buffer::{Bounds, Buffer, Contents, Field, record_size};
use super::scalar::{Scalar, ScalarType, Values, fits};
use crate::semantics::{Rounding, mask};

/// 1 TiB, which is more than any GPU has.
const MAX_BUFFER_BYTES: u64 = 1 << 40;

impl FromStr for Argument {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if let Some(number) = text.trim().strip_prefix('~') {
            return match integer(number) {
                Some(value) if fits(value, 64) => Ok(Self::Integer { value: value as i64, varies: true }),
                Some(_) => Err(format!("{} does not fit 64 bits", quoted(number))),
                None => Ok(Self::Float { bits: float(number)?.to_bits(), varies: true }),
            };
        }
        let parts: Vec<_> = words(text).iter().map(|word| part(word)).collect::<Result<_, _>>()?;
        if parts.is_empty() { Err("it is empty".into()) } else { Ok(Self::Parts(parts)) }
    }
}

/// Splits at white space, except next to punctuation: `f32(0, 1)[8 * 4]` is one word.
fn words(text: &str) -> Vec<String> {
    let mut words: Vec<String> = Vec::new();
    for piece in text.split_whitespace() {
        let is_continued = |last: &str| {
            last.ends_with([',', '*', '+', '=', '(', '[', '@'])
                || piece.starts_with([',', '*', '+', '=', '(', '[', '@', ')', ']'])
        };
        match words.last_mut() {
            Some(last) if is_continued(last) => last.push_str(piece),
            _ => words.push(piece.into()),
        }
    }
    words
}

fn part(word: &str) -> Result<Part, String> {
    let (body, alignment) = match word.split_once('@') {
        Some((body, alignment)) => (body, Some(alignment)),
        None => (word, None),
    };
    let contents = if body == "ptr" {
        Contents::Unknown
    } else if let Some((ty, list)) = body.split_once("[]=") {
        Contents::Stated(values(ty, list)?)
    } else if let Some((fields, records)) = body.strip_suffix(']').and_then(|body| body.split_once('[')) {
        random_contents(fields, records)?
    } else if let Some((ty, list)) = word.split_once('=') {
        return Ok(Part::Values(values(ty, list)?));
    } else {
        return Err(format!("{} is neither values such as `bf16=0.5` nor a buffer such as `f32[64]`", quoted(word)));
    };
    let alignment = alignment.map_or(Ok(Buffer::ALLOCATION_ALIGNMENT), count)?;
    if !alignment.is_power_of_two() {
        return Err(format!("the alignment {alignment} is not a power of two"));
    }
    Ok(Part::Pointer(Buffer { contents, alignment }))
}

fn random_contents(fields: &str, records: &str) -> Result<Contents, String> {
    // A `+` between parentheses belongs to a number.
    let mut is_in_bounds = false;
    let is_separator = |next: char| {
        is_in_bounds = next == '(' || is_in_bounds && next != ')';
        next == '+' && !is_in_bounds
    };
    let fields: Vec<_> = fields.split(is_separator).map(field).collect::<Result<_, _>>()?;
    let product = || records.split('*').try_fold(1, |product, factor| count(factor).map(|n| n.saturating_mul(product)));
    let records = (!records.is_empty()).then(product).transpose()?;
    if record_size(&fields).saturating_mul(records.unwrap_or(1).max(1)) > MAX_BUFFER_BYTES {
        return Err("the buffer is over the limit of 1 TiB".into());
    }
    Ok(Contents::Random { fields, records })
}

fn field(text: &str) -> Result<Field, String> {
    let (repeats, rest) = text.split_once('*').unwrap_or(("1", text));
    let (ty, range) = match rest.strip_suffix(')').and_then(|rest| rest.split_once('(')) {
        Some((ty, range)) => (ty, Some(range)),
        None => (rest, None),
    };
    let (count, ty) = (count(repeats)?, scalar_type(ty)?);
    if count == 0 {
        return Err(format!("the field {} holds no value", quoted(text)));
    }
    Ok(Field { count, ty, bounds: range.map(|range| bounds(ty, range)).transpose()? })
}

fn bounds(ty: ScalarType, range: &str) -> Result<Bounds, String> {
    let (low, high) = range.split_once(',').ok_or_else(|| format!("the range {} needs two bounds", quoted(range)))?;
    let bounds = if ty.format().is_some() {
        let (low, high) = (float(low)?, float(high)?);
        (low <= high && low.is_finite() && high.is_finite()).then(|| Bounds::Floats(low.to_bits(), high.to_bits()))
    } else {
        let whole = |text| integer(text).map_or_else(|| float(text).map(|value| value as i128), Ok);
        let (low, high) = (whole(low)?, whole(high)?);
        let is_valid = low < high && fits(low, ty.width()) && fits(high - 1, ty.width());
        (is_valid && high - low <= 1 << ty.width()).then_some(Bounds::Integers(low, high))
    };
    bounds.ok_or_else(|| format!("the range {} is empty, or too wide for {}", quoted(range), ty.name()))
}

fn values(ty: &str, list: &str) -> Result<Values, String> {
    let ty = scalar_type(ty)?;
    let scalar = |text: &str| {
        let number = text.strip_prefix('~').unwrap_or(text);
        let bits = match ty.format() {
            Some(format) => format.encode(float(number)?, Rounding::NearestEven),
            None => match integer(number) {
                Some(value) if fits(value, ty.width()) => value as u64 & mask(ty.width()),
                _ => return Err(format!("{} is no value of {}", quoted(number), ty.name())),
            },
        };
        Ok(Scalar { bits, varies: number.len() < text.len() })
    };
    Ok(Values { ty, values: list.split(',').map(scalar).collect::<Result<_, _>>()? })
}

fn scalar_type(name: &str) -> Result<ScalarType, String> {
    ScalarType::ALL.into_iter().find(|ty| ty.name() == name).ok_or_else(|| {
        format!("{} is not one of the types {}", quoted(name), ScalarType::ALL.map(ScalarType::name).join(", "))
    })
}

fn count(text: &str) -> Result<u64, String> {
    text.parse().map_err(|_| format!("{} is not a count", quoted(text)))
}

fn integer(text: &str) -> Option<i128> {
    match text.split_once("0x") {
        Some((sign @ ("" | "-"), digits)) => i128::from_str_radix(&format!("{sign}{digits}"), 16).ok(),
        _ => text.parse().ok(),
    }
}

fn float(text: &str) -> Result<f64, String> {
    text.parse().map(without_payload).map_err(|_| format!("{} is not a number", quoted(text)))
}

/// Text cannot tell one NaN from another.
pub(super) fn without_payload(value: f64) -> f64 {
    if value.is_nan() { f64::NAN } else { value }
}

pub(super) fn quoted(text: &str) -> String {
    crate::syntax::Span::new(0..text.len()).quote(text.as_bytes())
}

fn joined<T: Display>(items: impl IntoIterator<Item = T>, separator: &str) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(separator)
}

fn mark(varies: bool) -> &'static str {
    if varies { "~" } else { "" }
}

impl Display for Argument {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Integer { value, varies } => write!(out, "{}{value}", mark(*varies)),
            Self::Float { bits, varies } => write!(out, "{}{:?}", mark(*varies), f64::from_bits(*bits)),
            Self::Parts(parts) => out.write_str(&joined(parts, " ")),
        }
    }
}

impl Display for Part {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Values(values) => write!(out, "{}={}", values.ty.name(), list(values)),
            Self::Pointer(buffer) => buffer.fmt(out),
        }
    }
}

impl Display for Buffer {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.contents {
            Contents::Unknown => out.write_str("ptr")?,
            Contents::Stated(values) => write!(out, "{}[]={}", values.ty.name(), list(values))?,
            Contents::Random { fields, records } => write!(out, "{}[{}]", joined(fields, "+"), joined(records, ""))?,
        }
        if self.alignment == Self::ALLOCATION_ALIGNMENT { Ok(()) } else { write!(out, "@{}", self.alignment) }
    }
}

impl Display for Field {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.count != 1 {
            write!(out, "{}*", self.count)?;
        }
        out.write_str(self.ty.name())?;
        match self.bounds {
            Some(Bounds::Integers(low, high)) => write!(out, "({low},{high})"),
            Some(Bounds::Floats(low, high)) => write!(out, "({:?},{:?})", f64::from_bits(low), f64::from_bits(high)),
            None => Ok(()),
        }
    }
}

fn list(Values { ty, values }: &Values) -> String {
    joined(values.iter().map(|one| format!("{}{}", mark(one.varies), ty.show(one.bits))), ",")
}
