//! Any bytes as a launch file: an error is fine, but what loads must be usable and must read back as it is written.

#![no_main]

use libfuzzer_sys::fuzz_target;
use ptx_opt::launch::{LaunchFile, Parameter, ParameterKind, Signature};

fuzz_target!(|text: &[u8]| {
    let Ok(file) = LaunchFile::parse("fuzzed.toml", text) else { return };
    assert_eq!(LaunchFile::parse("written.toml", file.to_string().as_bytes()).as_ref(), Ok(&file));
    for launch in &file.launches {
        assert!(launch.sampled_blocks().iter().all(|block| (0..3).all(|axis| block[axis] < launch.grid[axis])));
        let parameters = vec![Parameter { size: 8, kind: ParameterKind::Untyped }; launch.args.len()];
        let Ok(binding) = launch.bind(&Signature { parameters, ..Signature::default() }) else { continue };
        for buffer in 0..binding.buffers.len() {
            let (mut whole, mut piece) = ([0; 64], [0; 9]);
            binding.fill(buffer, 1, 0, &mut whole);
            binding.fill(buffer, 1, 37, &mut piece);
            assert_eq!(piece, whole[37..46]);
        }
    }
});
