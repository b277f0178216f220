//! Lays out a launch's arguments as a kernel's parameters.

use std::iter;

use super::argument::{Argument, Part};
use super::buffer::{Buffer, splitmix};
use super::description::Launch;
use super::notation::quoted;
use super::scalar::fits;
use super::signature::{Parameter, ParameterKind, Signature};
use crate::Error;

/// CUDA's limit for all the parameters of a kernel.
const MAX_PARAMETER_BYTES: usize = 32764;

/// A launch that fits a kernel.
#[derive(Clone, Debug)]
pub struct Binding<'a> {
    pub launch: &'a Launch,
    pub parameters: Vec<BoundParameter>,
    /// In the order of their pointers. No two overlap.
    pub buffers: Vec<&'a Buffer>,
}

/// A launch, with the kernel of a module that it fits.
#[derive(Clone, Debug)]
pub struct KernelLaunch<'a> {
    /// The launch's place in its file.
    pub index: usize,
    pub kernel: String,
    pub binding: Binding<'a>,
}

/// The value of one parameter.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct BoundParameter {
    /// Zero where a pointer stands.
    pub bytes: Vec<u8>,
    /// For each byte, whether it is only typical. False where a pointer stands.
    pub varies: Vec<bool>,
    pub pointers: Vec<Pointer>,
}

/// Eight bytes of a parameter that hold the address of a buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pointer {
    /// Within the parameter.
    pub offset: usize,
    /// An index into [`Binding::buffers`].
    pub buffer: usize,
}

impl Launch {
    /// Fails if the arguments or the block do not fit `kernel`.
    pub fn bind(&self, kernel: &Signature) -> Result<Binding<'_>, Error> {
        self.check_block(kernel).map_err(|cause| self.error_at(self.origin.block, cause))?;
        let (given, wanted) = (self.args.len(), kernel.parameters.len());
        if given != wanted {
            let cause = format!("{} takes {wanted} arguments, and the launch gives {given}", quoted(&kernel.name));
            return Err(self.error_at(self.origin.args, cause));
        }
        let mut binding = Binding { launch: self, parameters: Vec::new(), buffers: Vec::new() };
        for (index, (argument, parameter)) in iter::zip(&self.args, &kernel.parameters).enumerate() {
            let bound = BoundParameter::new(argument, *parameter, &mut binding.buffers).map_err(|cause| {
                let offset = self.origin.each_argument.get(index).unwrap_or(&self.origin.args);
                self.error_at(*offset, format_args!("argument {index}, {}, {cause}", quoted(&argument.to_string())))
            })?;
            binding.parameters.push(bound);
        }
        Ok(binding)
    }

    fn check_block(&self, kernel: &Signature) -> Result<(), String> {
        let (name, threads) = (quoted(&kernel.name), self.threads_per_block());
        match (kernel.required_threads, kernel.max_threads) {
            (Some(required), _) if required != self.block.map(u64::from) => {
                Err(format!("the block is {:?}, and {name} requires {required:?}", self.block))
            }
            (_, Some(most)) if threads > most => {
                Err(format!("the block has {threads} threads, and {name} allows {most}"))
            }
            _ => Ok(()),
        }
    }
}

impl Binding<'_> {
    /// As [`Buffer::fill`], with other contents for each buffer.
    pub fn fill(&self, buffer: usize, seed: u64, offset: u64, out: &mut [u8]) {
        self.buffers[buffer].fill(splitmix(seed, buffer as u64), offset, out);
    }

    /// The index of the parameter that points to a buffer.
    pub fn parameter_of(&self, buffer: usize) -> usize {
        let points = |parameter: &BoundParameter| parameter.pointers.iter().any(|pointer| pointer.buffer == buffer);
        self.parameters.iter().position(points).expect("each buffer has a pointer")
    }
}

impl BoundParameter {
    /// The bytes, with each pointer set to `address(buffer)`.
    pub fn with_addresses(&self, address: impl Fn(usize) -> u64) -> Vec<u8> {
        let mut bytes = self.bytes.clone();
        for pointer in &self.pointers {
            bytes[pointer.offset..pointer.offset + 8].copy_from_slice(&address(pointer.buffer).to_le_bytes());
        }
        bytes
    }

    fn new<'a>(argument: &'a Argument, parameter: Parameter, buffers: &mut Vec<&'a Buffer>) -> Result<Self, String> {
        let Parameter { size, kind } = parameter;
        if !(1..=MAX_PARAMETER_BYTES).contains(&size) {
            return Err(format!("is for a parameter of {size} bytes, which no launch can pass"));
        }
        match *argument {
            Argument::Integer { value, varies } if kind == ParameterKind::Float => {
                Self::float(value as f64, size, varies)
            }
            Argument::Integer { value, varies } if size >= 8 || fits(value.into(), 8 * size as u32) => {
                let extended = value.to_le_bytes().into_iter().chain(iter::repeat((value >> 63) as u8));
                Ok(Self::number(extended.take(size).collect(), varies))
            }
            Argument::Integer { .. } => Err(format!("does not fit a parameter of {} bits", 8 * size)),
            Argument::Float { .. } if kind == ParameterKind::Integer => {
                Err("is a float, and the parameter is an integer or a pointer".into())
            }
            Argument::Float { bits, varies } => Self::float(f64::from_bits(bits), size, varies),
            Argument::Parts(ref parts) => match Self::from_parts(parts, buffers) {
                bound if bound.bytes.len() != size => {
                    Err(format!("has {} bytes, and the parameter has {size}", bound.bytes.len()))
                }
                bound if kind == ParameterKind::Float && !bound.pointers.is_empty() => {
                    Err("is a pointer, and the parameter is a float".into())
                }
                bound => Ok(bound),
            },
        }
    }

    fn number(bytes: Vec<u8>, varies: bool) -> Self {
        Self { varies: vec![varies; bytes.len()], bytes, pointers: Vec::new() }
    }

    fn float(value: f64, size: usize, varies: bool) -> Result<Self, String> {
        match size {
            4 => Ok(Self::number((value as f32).to_le_bytes().into(), varies)),
            8 => Ok(Self::number(value.to_le_bytes().into(), varies)),
            _ => Err(format!("needs a type, as in \"bf16=0.5\", for a parameter of {size} bytes")),
        }
    }

    fn from_parts<'a>(parts: &'a [Part], buffers: &mut Vec<&'a Buffer>) -> Self {
        let (mut laid_out, mut pointers) = ((Vec::new(), Vec::new()), Vec::new());
        for part in parts {
            match part {
                Part::Values(values) => laid_out.extend(values.bytes()),
                Part::Pointer(buffer) => {
                    pointers.push(Pointer { offset: laid_out.0.len(), buffer: buffers.len() });
                    buffers.push(buffer);
                    laid_out.extend([(0, false); 8]);
                }
            }
        }
        Self { bytes: laid_out.0, varies: laid_out.1, pointers }
    }
}
