//! All the memory that one block sees, made line by line as it is touched.

use rustc_hash::FxHashMap;

use super::code::{Code, STACK_START};
use crate::semantics::mask;
use crate::verify::interpreter::launch_memory::LaunchMemory;
use crate::verify::interpreter::memory::Window;

const LINE: u64 = 32;

pub struct BlockMemory<'a> {
    pub launch: &'a LaunchMemory<'a>,
    lines: FxHashMap<u64, [u8; LINE as usize]>,
}

impl<'a> BlockMemory<'a> {
    pub fn new(code: &Code, launch: &'a LaunchMemory<'a>) -> Self {
        let mut memory = Self { launch, lines: FxHashMap::default() };
        for (start, bytes) in &code.contents {
            (*start..).zip(bytes).for_each(|(address, &byte)| memory.write(0, address, 8, byte.into()));
        }
        memory
    }

    /// `thread` is the rank in the block, and `address` is generic.
    pub fn read(&mut self, thread: u64, address: u64, width: u32) -> u64 {
        self.bytes(thread, address, width).iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte))
    }

    pub fn write(&mut self, thread: u64, address: u64, width: u32, bits: u64) {
        let bytes = self.bytes(thread, address, width);
        bytes.copy_from_slice(&bits.to_le_bytes()[..bytes.len()]);
    }

    /// A misaligned access, which would fault, is rounded down.
    fn bytes(&mut self, thread: u64, address: u64, width: u32) -> &mut [u8] {
        let size = u64::from(width.div_ceil(8)).next_power_of_two().min(8);
        let is_on_stack = matches!(Window::of_address(address), Window::Local | Window::Parameter)
            && address & mask(32) >= STACK_START;
        let key = if is_on_stack { 1 << 63 | thread << 32 | address & mask(32) } else { address };
        let line = self.lines.entry(key / LINE).or_insert_with(|| {
            let mut line = [0; LINE as usize];
            self.launch.fill(key / LINE * LINE, &mut line);
            line
        });
        &mut line[((key % LINE) & !(size - 1)) as usize..][..size as usize]
    }
}
