//! Runs a kernel before and after the whole optimizer, from the same memory.

use std::iter;
use std::sync::LazyLock;
use std::time::Instant;

use ptx_opt::cuda::driver::{DriverError, Gpu, LaunchConfig};
use ptx_opt::semantics::Format;
use ptx_opt::{Optimizer, Options};

use crate::case::Verdict;
use crate::runner::Report;

pub static OPTIMIZER: LazyLock<Optimizer> =
    LazyLock::new(|| Optimizer::new(&Options { speculative: true, ..Options::default() }).unwrap());

pub struct Twin {
    pub name: String,
    pub kernel: String,
    /// The module before and after.
    pub versions: [Vec<u8>; 2],
    pub config: LaunchConfig,
    /// For each parameter, the words that it points to.
    pub buffers: Vec<Vec<u32>>,
}

/// The start of a module that a GPU of this compute capability can load.
pub fn header(sm: u32) -> String {
    format!(".version 8.0\n.target sm_{}\n.address_size 64\n", sm.min(90))
}

/// The module before and after, unless they are the same.
pub fn versions(source: String) -> Option<[Vec<u8>; 2]> {
    let optimized = OPTIMIZER.optimize(source.as_bytes()).unwrap().to_vec();
    (optimized != source.as_bytes()).then(|| [source.into_bytes(), optimized])
}

pub fn run(gpu: &Gpu, twins: impl IntoIterator<Item = Twin>) -> Report {
    let (start, mut report) = (Instant::now(), Report::new(gpu));
    for twin in twins {
        match twin.judge(gpu) {
            Ok(verdict) => report.add(&twin.name, verdict),
            Err(error) => drop(report.errors.insert(twin.name, error.to_string())),
        }
        // After a fault, every call fails.
        if gpu.synchronize().is_err() {
            break;
        }
    }
    report.seconds = start.elapsed().as_secs();
    report
}

impl Twin {
    fn judge(&self, gpu: &Gpu) -> Result<Verdict, DriverError> {
        let before = match self.launch(gpu, &self.versions[0]) {
            Err(refusal @ DriverError::Compiler { .. }) => return Ok(Verdict::NotRun(refusal.to_string())),
            before => before?,
        };
        let after = self.launch(gpu, &self.versions[1])?;
        let differing = (0..before.len()).filter(|&word| !is_same(before[word], after[word]));
        let explain = |word: usize| format!("word {word} was {:#010x}, and is {:#010x}", before[word], after[word]);
        Ok(Verdict::of_rows(differing, explain))
    }

    /// The words of all buffers afterwards.
    fn launch(&self, gpu: &Gpu, module: &[u8]) -> Result<Vec<u32>, DriverError> {
        let words = self.buffers.iter().flatten();
        let bytes: Vec<u8> = words.flat_map(|word| word.to_le_bytes()).collect();
        let (module, memory) = (gpu.load(module)?, gpu.allocate(bytes.len())?);
        memory.upload(&bytes)?;
        let start = |index| memory.address() + 4 * self.buffers[..index].iter().map(Vec::len).sum::<usize>() as u64;
        let pointers: Vec<_> = (0..self.buffers.len()).map(|index| start(index).to_le_bytes().to_vec()).collect();
        // SAFETY: the kernel takes one pointer for each buffer.
        unsafe { module.kernel(&self.kernel, self.config)?.launch(&pointers) }?;
        Ok(memory.download()?.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect())
    }
}

/// The sign and payload of a stored f32 or half NaN may differ.
fn is_same(before: u32, after: u32) -> bool {
    let are_nans = |format: Format, a: u32, b: u32| [a, b].iter().all(|&bits| format.decode(bits.into()).is_nan());
    let halves = |word: u32| [word & 0xffff, word >> 16];
    before == after
        || are_nans(Format::F32, before, after)
        || iter::zip(halves(before), halves(after))
            .all(|(a, b)| a == b || are_nans(Format::F16, a, b) || are_nans(Format::Bf16, a, b))
}
