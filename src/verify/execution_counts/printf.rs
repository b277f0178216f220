//! Device `printf`, as far as instrumented kernels use it: `%llx` and `%%`. Other conversions print as they stand.

use super::memory::BlockMemory;

const LONGEST_FORMAT: u64 = 1 << 16;

/// What `vprintf` prints. `parameters` are the generic addresses of the call's two `.param` variables.
pub fn vprintf(memory: &mut BlockMemory, thread: u64, parameters: [u64; 2]) -> String {
    let [format, mut next] = parameters.map(|address| memory.read(thread, address, 64));
    let bytes = (0..LONGEST_FORMAT).map(|offset| memory.read(thread, format.wrapping_add(offset), 8) as u8);
    let format: String = bytes.take_while(|&byte| byte != 0).map(char::from).collect();
    let convert = |piece: &str| {
        let mut parts = piece.split("%llx");
        let mut text = parts.next().unwrap_or_default().to_owned();
        for part in parts {
            text += &format!("{:x}{part}", memory.read(thread, next, 64));
            next = next.wrapping_add(8);
        }
        text
    };
    format.split("%%").map(convert).collect::<Vec<_>>().join("%")
}
