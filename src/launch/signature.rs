//! What a kernel asks of its launches.

use crate::isa::Type;
use crate::syntax::{Declaration, FunctionOutline, Module};

/// A kernel's name, parameters and launch bounds, from PTX or from a cubin.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Signature {
    pub name: String,
    pub parameters: Vec<Parameter>,
    /// `.reqntid`.
    pub required_threads: Option<[u64; 3]>,
    /// The product of `.maxntid`.
    pub max_threads: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Parameter {
    /// In bytes.
    pub size: usize,
    pub kind: ParameterKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ParameterKind {
    /// Or a pointer.
    Integer,
    Float,
    /// A `.b32`, an array, or any parameter of a cubin.
    Untyped,
}

impl Signature {
    pub fn of(module: &Module, kernel: &FunctionOutline) -> Self {
        Self {
            name: String::from_utf8_lossy(kernel.name.text(module.source)).into_owned(),
            parameters: kernel.parameters.iter().map(Parameter::of).collect(),
            required_threads: kernel.required_threads,
            max_threads: kernel.max_threads,
        }
    }

    /// Those of a module's kernels, in order.
    pub fn all(module: &Module) -> Vec<Self> {
        module.functions.iter().filter(|one| one.is_kernel).map(|kernel| Self::of(module, kernel)).collect()
    }
}

impl Parameter {
    fn of(declaration: &Declaration) -> Self {
        use Type::*;
        let ty = declaration.ty.map(|(ty, _)| ty);
        let elements = declaration.declarators[0].elements.saturating_mul(declaration.vector.into());
        let kind = match (ty, elements) {
            (Some(U8 | U16 | U32 | U64 | S8 | S16 | S32 | S64), 1) => ParameterKind::Integer,
            (Some(F32 | F64), 1) => ParameterKind::Float,
            _ => ParameterKind::Untyped,
        };
        // An opaque type, such as `.texref`, is passed as a handle.
        let element_size = ty.map_or(8, |ty| ty.bits().div_ceil(8));
        Self { size: elements.saturating_mul(element_size.into()) as usize, kind }
    }
}
