//! Puts a launch on the GPU: its buffers between poisoned margins, and each version's kernel.

use std::ops::Range;

use rayon::prelude::*;

use crate::cuda::driver::{Allocation, DeviceMemory, DriverError, Gpu, Kernel, LaunchConfig, LoadedModule};
use crate::launch::{Binding, Buffer};

/// At least so many bytes of poison lie on each side of a buffer.
const MARGIN: u64 = 1 << 16;
/// Repeated, this is a NaN in every float format of 16 bits or more, and too large for an index.
const POISON: [u8; 2] = 0x7ff5_u16.to_le_bytes();
const FILL_CHUNK: usize = 1 << 20;

/// A buffer with its margins. All versions get the same one, so they see the same addresses.
pub struct GuardedBuffer<'a> {
    pub name: String,
    pub buffer: &'a Buffer,
    pub memory: Allocation<'a>,
    /// Where the buffer lies in `memory`.
    pub inside: Range<usize>,
    pub initial: Vec<u8>,
}

/// A `.global` variable of one module.
pub struct Variable<'a> {
    pub name: &'a str,
    pub memory: DeviceMemory<'a>,
    pub initial: &'a [u8],
}

/// A loaded module, and what its variables held at first.
pub struct Program<'g> {
    module: LoadedModule<'g>,
    variables: Vec<(String, Vec<u8>)>,
}

impl<'g> Program<'g> {
    pub fn load(gpu: &'g Gpu, image: &[u8], variable_names: &[String]) -> Result<Self, DriverError> {
        let (module, mut variables) = (gpu.load(image)?, Vec::new());
        for name in variable_names {
            if let Some(memory) = module.variable(name)? {
                variables.push((name.clone(), memory.download()?));
            }
        }
        Ok(Self { module, variables })
    }
}

pub struct Version<'a> {
    kernel: Kernel<'a>,
    pub variables: Vec<Variable<'a>>,
}

pub struct Setup<'a> {
    pub gpu: &'a Gpu,
    pub buffers: Vec<GuardedBuffer<'a>>,
    pub before: Version<'a>,
    pub after: Version<'a>,
    /// BEFORE, loaded a second time.
    pub control: Version<'a>,
    parameters: Vec<Vec<u8>>,
}

impl<'a> Setup<'a> {
    /// # Safety
    ///
    /// `binding` must fit `kernel` in each of the `programs`.
    pub unsafe fn new(
        gpu: &'a Gpu,
        programs: &'a [Program; 3],
        kernel: &str,
        binding: &Binding<'a>,
        seed: u64,
    ) -> Result<Self, DriverError> {
        let launch = binding.launch;
        let config = LaunchConfig { grid: launch.grid, block: launch.block, shared: launch.shared };
        let [before, after, control] = programs.each_ref().map(|program| Version::new(program, kernel, config));
        let buffers = (0..binding.buffers.len()).map(|index| GuardedBuffer::new(gpu, binding, index, seed));
        let buffers: Vec<_> = buffers.collect::<Result<_, _>>()?;
        let address = |index: usize| buffers[index].memory.address() + buffers[index].inside.start as u64;
        let parameters = binding.parameters.iter().map(|parameter| parameter.with_addresses(address)).collect();
        Ok(Self { gpu, buffers, before: before?, after: after?, control: control?, parameters })
    }

    /// Queues a launch of one of the versions.
    pub fn launch(&self, version: &Version) -> Result<(), DriverError> {
        // SAFETY: the caller of `new` has promised that the parameters fit.
        unsafe { version.kernel.launch(&self.parameters) }
    }

    /// All the memory that a version can reach, each with its initial contents: the buffers, then its variables.
    pub fn memory<'s>(&'s self, version: &'s Version) -> impl Iterator<Item = (&'s DeviceMemory<'s>, &'s [u8])> {
        let buffers = self.buffers.iter().map(|buffer| (&*buffer.memory, &buffer.initial[..]));
        buffers.chain(version.variables.iter().map(|variable| (&variable.memory, variable.initial)))
    }
}

impl<'a> Version<'a> {
    fn new(program: &'a Program, kernel: &str, config: LaunchConfig) -> Result<Self, DriverError> {
        let mut variables = Vec::new();
        for (name, initial) in &program.variables {
            variables.extend(program.module.variable(name)?.map(|memory| Variable { name, memory, initial }));
        }
        Ok(Self { kernel: program.module.kernel(kernel, config)?, variables })
    }
}

impl<'a> GuardedBuffer<'a> {
    fn new(gpu: &'a Gpu, binding: &Binding<'a>, index: usize, seed: u64) -> Result<Self, DriverError> {
        let buffer = binding.buffers[index];
        let size = buffer.size().expect("the plan refuses a buffer without a size");
        // A lesser alignment is made exact, so that the kernel takes the path that it takes in its own program.
        let boundary = buffer.alignment.max(Buffer::ALLOCATION_ALIGNMENT);
        let memory = gpu.allocate((size + boundary + buffer.alignment % boundary + 2 * MARGIN) as usize)?;
        let address = (memory.address() + MARGIN).next_multiple_of(boundary) + buffer.alignment % boundary;
        let start = (address - memory.address()) as usize;
        let inside = start..start + size as usize;

        let mut initial = vec![0; memory.size()];
        for at in (0..inside.start).chain(inside.end..initial.len()) {
            initial[at] = POISON[at % 2];
        }
        let fill = |(chunk, bytes): (usize, &mut [u8])| binding.fill(index, seed, (chunk * FILL_CHUNK) as u64, bytes);
        initial[inside.clone()].par_chunks_mut(FILL_CHUNK).enumerate().for_each(fill);
        Ok(Self { name: buffer_name(binding, index), buffer, memory, inside, initial })
    }
}

pub fn buffer_name(binding: &Binding, buffer: usize) -> String {
    let parameter = binding.parameter_of(buffer);
    match &binding.parameters[parameter].pointers[..] {
        [_] => format!("argument {parameter}"),
        several => format!("argument {parameter}, pointer {}", buffer - several[0].buffer),
    }
}
