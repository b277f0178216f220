//! Writes a launch as TOML.

use std::fmt;

use toml::Value;

use super::argument::Argument;
use super::description::{Launch, Sample};

/// Leaves out the keys that have their defaults.
pub(super) fn launch(launch: &Launch, out: &mut fmt::Formatter<'_>) -> fmt::Result {
    let Launch { varying, .. } = launch;
    let integer = |value: u64| Value::Integer(value.try_into().unwrap_or(i64::MAX));
    let sample = match &launch.sample {
        Sample::Spread(count) => integer(*count),
        Sample::Blocks(indices) => Value::Array(indices.iter().copied().map(integer).collect()),
    };
    let keys = [
        ("name", launch.name.clone().map(Value::String)),
        ("file", launch.file.clone().map(Value::String)),
        ("kernel", Some(launch.kernel.as_str().into())),
        ("grid", Some(dimensions(launch.grid, varying.grid))),
        ("block", Some(dimensions(launch.block, varying.block))),
        ("shared", (launch.shared != 0 || varying.shared).then(|| size(launch.shared, varying.shared))),
        ("args", Some(Value::Array(launch.args.iter().map(argument).collect()))),
        ("sample", (launch.sample != Sample::default()).then_some(sample)),
        ("count", (launch.count != 1).then(|| integer(launch.count))),
    ];
    writeln!(out, "\n[[launch]]")?;
    keys.into_iter().try_for_each(|(key, value)| value.map_or(Ok(()), |value| writeln!(out, "{key} = {value}")))
}

fn argument(argument: &Argument) -> Value {
    match *argument {
        Argument::Integer { value, varies: false } => Value::Integer(value),
        Argument::Float { bits, varies: false } => Value::Float(f64::from_bits(bits)),
        _ => Value::String(argument.to_string()),
    }
}

fn size(size: u32, varies: bool) -> Value {
    argument(&Argument::Integer { value: size.into(), varies })
}

fn dimensions(sizes: [u32; 3], varies: [bool; 3]) -> Value {
    let last = (1..3).rfind(|&axis| sizes[axis] != 1 || varies[axis]).unwrap_or(0);
    Value::Array((0..=last).map(|axis| size(sizes[axis], varies[axis])).collect())
}
