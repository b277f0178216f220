//! Any bytes as a program's output, also with a right checksum added: the launch file must read back as it is written.

#![no_main]

use libfuzzer_sys::fuzz_target;
use ptx_opt::launch::{LaunchFile, Recording, checksum};

fuzz_target!(|log: &[u8]| {
    let mut recording = Recording::default();
    recording.read(log).unwrap();
    for line in String::from_utf8_lossy(log).lines() {
        let tokens: Vec<_> = line.split(' ').collect();
        let Some((header, numbers)) = tokens.split_at_checked(2) else { continue };
        let numbers: Vec<_> = numbers.iter().filter_map(|number| u64::from_str_radix(number, 16).ok()).collect();
        let whole = format!("ptx-opt-launch-1 {line} {:x}", checksum(&header.join(" "), &numbers));
        recording.read(whole.as_bytes()).unwrap();
    }
    let file = recording.to_file();
    if !file.launches.is_empty() {
        let text = file.to_string();
        assert_eq!(LaunchFile::parse("recorded.toml", text.as_bytes()).unwrap().to_string(), text);
    }
});
