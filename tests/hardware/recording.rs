//! Instrumented kernels print on the GPU, and their lines must give back their launches.

use std::env;
use std::process::Command;

use ptx_opt::Optimizer;
use ptx_opt::cuda::driver::{Gpu, LaunchConfig};
use ptx_opt::instrument::instrument;
use ptx_opt::launch::{LaunchFile, Recording};
use serde_json::json;

const EXPECTED: &str = r#"
[[launch]]
name = "fields"
kernel = "^fields$"
grid = [3, 2]
block = [64]
shared = 16
args = ["u32=4 u32=8 u32=~0 f32=0.5 ptr@16", 0.25, -3, 0]

[[launch]]
name = "strided"
kernel = "^strided$"
grid = [3, 2]
block = [64]
shared = 16
args = [50, "u64[]=7,~0,2", "ptr@32", "ptr@64", "ptr@128"]
count = 1024
"#;

/// The driver prints to the stdout of the process, so this runs in one of its own.
#[test]
#[ignore = "a step of gpu_recording"]
fn print_launches() {
    let optimizer = Optimizer::new(&Default::default()).unwrap();
    // The driver's compiler is all there is, so no ptxas checks the probes.
    let (module, _) = instrument(include_bytes!("../data/recorded.ptx"), &optimizer, Vec::new()).unwrap();
    let gpu = Gpu::open().unwrap();
    let (module, memory) = (gpu.load(&module.to_vec()).unwrap(), gpu.allocate(4096).unwrap());
    let mut bytes = [7_u64, 9, 2].map(u64::to_le_bytes).concat();
    bytes.resize(memory.size(), 0);
    memory.upload(&bytes).unwrap();
    let pointer = |offset: u64| (memory.address() + offset).to_le_bytes().to_vec();
    let launch = |kernel, parameters: &[Vec<u8>]| {
        let config = LaunchConfig { grid: [3, 2, 1], block: [64, 1, 1], shared: 16 };
        // SAFETY: the parameters are the kernel's, and it stays within `memory`.
        unsafe { module.kernel(kernel, config).unwrap().launch(parameters) }.unwrap();
    };
    for _ in 0..1500 {
        launch("strided", &[50_u32.to_le_bytes().into(), pointer(0), pointer(32), pointer(64), pointer(1024 + 128)]);
    }
    let all = [[4, 8, 99, 0.5_f32.to_bits()].map(u32::to_le_bytes).concat(), pointer(2048 + 16)].concat();
    launch("fields", &[all, 0.25_f32.to_le_bytes().into(), (-3_i16).to_le_bytes().into(), vec![0; 8]]);
    gpu.synchronize().unwrap();
}

#[test]
#[ignore = "needs a GPU"]
fn gpu_recording() {
    let mut step = Command::new(env::current_exe().unwrap());
    let output = step.args(["--ignored", "--exact", "recording::print_launches", "--nocapture"]).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let mut recording = Recording::default();
    recording.read(&output.stdout[..]).unwrap();
    let (found, expected) = (recording.to_file(), LaunchFile::parse("expected", EXPECTED.as_bytes()).unwrap());
    let result = json!({"agreed": found == expected, "torn": recording.torn, "launches": found.to_string()});
    crate::write_result("recording", &result);
    assert!(found == expected && recording.torn == 0, "{result}");
}
