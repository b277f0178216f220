//! The parameters and buffers of a launch from a launch file. Contents are computed where they are read.

use crate::isa::SpecialRegister;
use crate::launch::{Binding, Buffer};

/// Buffers lie this far apart, from this address on.
const SPACING: u64 = 1 << 36;

pub struct LaunchMemory<'a> {
    binding: &'a Binding<'a>,
    seed: u64,
    /// The bytes of each parameter.
    pub parameters: Vec<Vec<u8>>,
}

impl<'a> LaunchMemory<'a> {
    pub fn new(binding: &'a Binding<'a>, seed: u64) -> Self {
        let parameters = binding.parameters.iter().map(|one| one.with_addresses(|buffer| start(binding, buffer)));
        Self { binding, seed, parameters: parameters.collect() }
    }

    /// Writes the bytes from a global address on, and returns whether that address belongs to a buffer.
    pub fn fill(&self, address: u64, out: &mut [u8]) -> bool {
        let Some(buffer) = (0..self.binding.buffers.len()).find(|&one| address / SPACING == one as u64 + 1) else {
            return false;
        };
        let start = start(self.binding, buffer);
        let skipped = start.saturating_sub(address).min(out.len() as u64) as usize;
        if skipped < out.len() {
            self.binding.fill(buffer, self.seed, address.saturating_sub(start), &mut out[skipped..]);
        }
        true
    }

    /// The `width` bits at a global address, if that belongs to a buffer.
    pub fn read(&self, address: u64, width: u32) -> Option<u64> {
        let mut bytes = [0; 8];
        self.fill(address, &mut bytes[..width.div_ceil(8) as usize]).then(|| u64::from_le_bytes(bytes))
    }

    /// The value of a special register that the launch decides, apart from its geometry.
    pub fn special(&self, register: SpecialRegister) -> Option<u64> {
        (register.name() == "%dynamic_smem_size").then_some(self.binding.launch.shared.into())
    }
}

/// A buffer is no better aligned than the launch says.
fn start(binding: &Binding, buffer: usize) -> u64 {
    let alignment = binding.buffers[buffer].alignment;
    (buffer as u64 + 1) * SPACING + if alignment < Buffer::ALLOCATION_ALIGNMENT { alignment } else { 0 }
}
