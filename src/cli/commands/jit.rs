//! `ptx-opt jit`, which optimizes the modules that the Python hooks of `run` send it, until stdin ends.
//!
//! A frame is a length of eight bytes, least first, and then so many bytes. A request has two: the module's name and
//! the words of its ptxas command with NULs between them, and its text. A reply has three, of which any may be empty:
//! an error, the warnings with NULs between them, and the new text.

use std::ffi::{OsStr, OsString};
use std::io::{self, BufRead, Read};
use std::os::unix::ffi::OsStrExt;

use clap::Args;

use crate::cli::build::{BuildOptimizer, Journal};
use crate::cli::options::OptimizerArgs;
use crate::cli::status::{Failure, Status};
use crate::cli::{console, files};

#[derive(Args)]
pub struct JitArgs {
    /// The key that the JIT compiler's cache was given
    #[arg(long)]
    cache_key: String,
    #[command(flatten)]
    optimizer: OptimizerArgs,
}

pub fn run(args: &JitArgs) -> Result<Status, Failure> {
    let optimizer = BuildOptimizer::for_step(&args.optimizer, Some(&args.cache_key));
    let mut stdin = io::stdin().lock();
    while let Some([words, source]) = read_request(&mut stdin).map_err(|error| Failure::reading("-".as_ref(), error))? {
        let reply = match &optimizer {
            Ok(optimizer) => optimize(optimizer, &words, &source),
            Err(Failure(cause)) => [cause.clone().into(), Vec::new(), Vec::new()],
        };
        console::print_with(|out| {
            reply.iter().try_for_each(|frame| {
                out.write_all(&(frame.len() as u64).to_le_bytes()).and_then(|()| out.write_all(frame))
            })
        })?;
    }
    Ok(Status::Success)
}

fn optimize(optimizer: &BuildOptimizer, words: &[u8], source: &[u8]) -> [Vec<u8>; 3] {
    let words: Vec<OsString> = words.split(|&byte| byte == 0).map(|word| OsStr::from_bytes(word).into()).collect();
    let (name, ptxas) = (words[0].to_string_lossy(), &words[1..]);
    let (text, warnings) = Journal::collecting(|journal| optimizer.optimize_for_jit(&name, source, ptxas, journal));
    [Vec::new(), warnings.join("\0").into(), text]
}

fn read_request(input: &mut impl BufRead) -> io::Result<Option<[Vec<u8>; 2]>> {
    if input.fill_buf()?.is_empty() { Ok(None) } else { Ok(Some([read_frame(input)?, read_frame(input)?])) }
}

fn read_frame(input: &mut impl Read) -> io::Result<Vec<u8>> {
    let mut length = [0; 8];
    input.read_exact(&mut length)?;
    let length = u64::from_le_bytes(length);
    let frame = files::read_stream(input.take(length), 0)?;
    if frame.len() as u64 == length { Ok(frame) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::mutations::mutations;

    #[test]
    fn fuzzed_requests_are_whole_or_refused() {
        let frame = |bytes: &[u8]| [&(bytes.len() as u64).to_le_bytes()[..], bytes].concat();
        let request = [frame(b"k\0ptxas"), frame(b".version 8.0")].concat();
        assert_eq!(read_request(&mut &request[..]).unwrap().unwrap(), [&b"k\0ptxas"[..], b".version 8.0"]);
        assert!((1..request.len()).all(|end| read_request(&mut &request[..end]).is_err()));
        for text in mutations(&request, &["\0", "\x01\0\0\0\0\0\0\0"]) {
            if let Ok(Some(frames)) = read_request(&mut &text[..]) {
                assert!(text.starts_with(&frames.map(|bytes| frame(&bytes)).concat()));
            }
        }
    }
}
