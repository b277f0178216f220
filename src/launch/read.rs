//! Reads the TOML of a launch file.

use std::sync::Arc;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use toml::{Spanned, Value};

use super::argument::Argument;
use super::description::{KernelPattern, Launch, Sample, Varying};
use super::notation::without_payload;
use super::origin::{LaunchOrigin, LaunchText};
use crate::Error;

/// The version of the format. A file without a `format` key has version 1.
pub(super) const FORMAT: i64 = 1;
const MAX_FILE_BYTES: usize = 16 << 20;
const MAX_SAMPLE: i64 = 1 << 16;
const MAX_THREADS: u64 = 1024;
const MAX_BLOCK: [u32; 3] = [1024, 1024, 64];
const MAX_GRID: [u32; 3] = [i32::MAX as u32, 65535, 65535];

/// Read by itself first, since a later format may have keys that this one refuses.
#[derive(Deserialize)]
struct Header {
    format: Option<Spanned<i64>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Document {
    #[serde(rename = "format")]
    _format: Option<i64>,
    #[serde(default)]
    launch: Vec<Table>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a [[launch]] table")]
struct Table {
    name: Option<String>,
    file: Option<String>,
    kernel: Spanned<String>,
    grid: Spanned<Vec<Value>>,
    block: Spanned<Vec<Value>>,
    shared: Option<Spanned<Value>>,
    args: Spanned<Vec<Spanned<Value>>>,
    sample: Option<Spanned<Value>>,
    count: Option<Spanned<i64>>,
}

pub(super) fn launches(name: &str, bytes: &[u8]) -> Result<Vec<Launch>, Error> {
    let source = Arc::new(decode(name, bytes)?);
    if let Header { format: Some(format) } = deserialize(&source)?
        && *format.get_ref() != FORMAT
    {
        let cause = format!("the file has format {format}, and this ptx-opt reads format {FORMAT}");
        return Err(source.error(format.span().start, cause));
    }
    let document: Document = deserialize(&source)?;
    if document.launch.is_empty() {
        return Err(source.error(0, "the file holds no [[launch]]"));
    }
    document.launch.into_iter().map(|table| launch(table, &source)).collect()
}

fn decode(name: &str, bytes: &[u8]) -> Result<LaunchText, Error> {
    let source = |text: &str| LaunchText { name: name.into(), text: text.into() };
    if bytes.len() > MAX_FILE_BYTES {
        return Err(source("").error(0, format!("the file is over the limit of {} MiB", MAX_FILE_BYTES >> 20)));
    }
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    match bytes.utf8_chunks().next() {
        Some(chunk) if !chunk.invalid().is_empty() => {
            Err(source(chunk.valid()).error(chunk.valid().len(), "the text is not UTF-8; save it as UTF-8"))
        }
        chunk => Ok(source(chunk.map_or("", |chunk| chunk.valid()))),
    }
}

fn deserialize<T: DeserializeOwned>(source: &LaunchText) -> Result<T, Error> {
    toml::from_str(&source.text)
        .map_err(|error| source.error(error.span().map_or(0, |span| span.start), error.message().trim_end()))
}

fn launch(table: Table, source: &Arc<LaunchText>) -> Result<Launch, Error> {
    let kernel = convert(source, "kernel", &table.kernel, |pattern| KernelPattern::new(pattern))?;
    let (grid, grid_varies) = convert(source, "grid", &table.grid, |sizes| dimensions(sizes, MAX_GRID))?;
    let (block, block_varies) = convert(source, "block", &table.block, |sizes| block(sizes))?;
    let shared = table.shared.map(|shared| convert(source, "shared", &shared, |bytes| size(bytes, 0, i32::MAX as u32)));
    let (shared, shared_varies) = shared.transpose()?.unwrap_or_default();
    let args = table.args.get_ref().iter().enumerate();
    let args = args.map(|(index, one)| convert(source, &format!("argument {index}"), one, argument));
    let mut launch = Launch {
        name: table.name,
        file: table.file,
        shared,
        varying: Varying { grid: grid_varies, block: block_varies, shared: shared_varies },
        origin: LaunchOrigin {
            source: Some(source.clone()),
            kernel: table.kernel.span().start,
            block: table.block.span().start,
            args: table.args.span().start,
            each_argument: table.args.get_ref().iter().map(|one| one.span().start).collect(),
        },
        ..Launch::new(kernel, grid, block, args.collect::<Result<_, _>>()?)
    };
    if let Some(given) = &table.sample {
        launch.sample = convert(source, "sample", given, |given| sample(given, launch.blocks()))?;
    }
    if let Some(given) = &table.count {
        let positive = |&count: &i64| if count > 0 { Ok(count as u64) } else { Err("it must be at least 1".into()) };
        launch.count = convert(source, "count", given, positive)?;
    }
    Ok(launch)
}

/// Converts the value of `key`, and says where it stands if that fails.
fn convert<T, U>(
    source: &LaunchText,
    key: &str,
    value: &Spanned<T>,
    conversion: impl FnOnce(&T) -> Result<U, String>,
) -> Result<U, Error> {
    conversion(value.get_ref()).map_err(|cause| source.error(value.span().start, format!("{key}: {cause}")))
}

fn argument(value: &Value) -> Result<Argument, String> {
    match value {
        &Value::Integer(value) => Ok(Argument::Integer { value, varies: false }),
        &Value::Boolean(value) => Ok(Argument::Integer { value: value.into(), varies: false }),
        &Value::Float(value) => Ok(Argument::Float { bits: without_payload(value).to_bits(), varies: false }),
        Value::String(text) => text.parse(),
        other => Err(format!("it must be a number or a string, and is of type {}", other.type_str())),
    }
}

/// A size, and whether it varies.
fn size(value: &Value, least: u32, most: u32) -> Result<(u32, bool), String> {
    match argument(value) {
        Ok(Argument::Integer { value, varies }) if (least.into()..=most.into()).contains(&value) => {
            Ok((value as u32, varies))
        }
        _ => Err(format!("{value} is not a size from {least} to {most}")),
    }
}

fn dimensions(given: &[Value], limits: [u32; 3]) -> Result<([u32; 3], [bool; 3]), String> {
    if !(1..=3).contains(&given.len()) {
        return Err(format!("it needs one to three sizes, and has {}", given.len()));
    }
    let (mut sizes, mut varies) = ([1; 3], [false; 3]);
    for (axis, value) in given.iter().enumerate() {
        (sizes[axis], varies[axis]) = size(value, 1, limits[axis])?;
    }
    Ok((sizes, varies))
}

fn block(given: &[Value]) -> Result<([u32; 3], [bool; 3]), String> {
    let (sizes, varies) = dimensions(given, MAX_BLOCK)?;
    match sizes.into_iter().map(u64::from).product() {
        ..=MAX_THREADS => Ok((sizes, varies)),
        threads => Err(format!("{threads} threads are over CUDA's limit of {MAX_THREADS}")),
    }
}

fn sample(value: &Value, blocks: u64) -> Result<Sample, String> {
    let index = |value: &Value| {
        let index = value.as_integer().and_then(|index| u64::try_from(index).ok()).filter(|&index| index < blocks);
        index.ok_or_else(|| format!("{value} is not the index of one of the grid's {blocks} blocks"))
    };
    match value {
        &Value::Integer(count @ 1..=MAX_SAMPLE) => Ok(Sample::Spread(count as u64)),
        Value::Array(list) if !list.is_empty() => list.iter().map(index).collect::<Result<_, _>>().map(Sample::Blocks),
        _ => Err(format!("it must be a number of blocks from 1 to {MAX_SAMPLE}, or a list of their indices")),
    }
}
