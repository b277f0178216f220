//! What a launch passes for one parameter.

use super::buffer::Buffer;
use super::scalar::Values;

/// If a number `varies`, it differs from launch to launch and the one given is only typical.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Argument {
    /// As wide as the parameter. Zero is also the null pointer.
    Integer { value: i64, varies: bool },
    /// As wide as the parameter. `bits` are those of an `f64`.
    Float { bits: u64, varies: bool },
    /// Exactly these bytes, without padding: a pointer, a narrow float or a struct.
    Parts(Vec<Part>),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Part {
    Values(Values),
    /// Takes eight bytes.
    Pointer(Buffer),
}
