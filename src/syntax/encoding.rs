//! Tells PTX text from the files that are mistaken for it.

use memchr::{memchr, memmem};

use super::{Span, input_error};
use crate::Error;

/// The largest module that is accepted: 1 GiB.
pub const MAX_INPUT_BYTES: usize = 1 << 30;

/// The PTX within a file: all but a byte-order mark and trailing NULs.
pub fn text_span(source: &[u8]) -> Result<Span, Error> {
    let cause = match source {
        _ if source.len() > MAX_INPUT_BYTES => "the input is larger than the limit of 1 GiB",
        [0x7f, b'E', b'L', b'F', ..] => {
            "this is a cubin or another ELF binary, not PTX text; `cuobjdump -xptx all FILE` extracts any PTX in it"
        }
        [0x50, 0xed, 0x55, 0xba, ..] => "this is a fatbin, not PTX text; `cuobjdump -xptx all FILE` extracts its PTX",
        _ if source.starts_with(b"!<arch>\n") => {
            "this is an archive of object files, not PTX text; `cuobjdump -xptx all FILE` extracts its PTX"
        }
        [b'P', b'K', 3, 4, ..] => {
            "this is a wheel or another zip archive, not PTX text; unzip it, and `cuobjdump -xptx all FILE` extracts \
             the PTX of each library in it"
        }
        _ if is_packed(source) => "this is a compressed file or a tar archive, not PTX text; unpack it first",
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] | [1..=127, 0, 1..=127, 0, ..] | [0, 1..=127, 0, 1..=127, ..] => {
            "the text is UTF-16; save it as UTF-8 or ASCII"
        }
        _ if is_one_long_comment(source) => "the lines end in CR alone, which ends no comment; save it with LF or CRLF",
        _ => {
            let start = if source.starts_with("\u{feff}".as_bytes()) { 3 } else { 0 };
            let end = source.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1);
            return Ok(Span::new(start..end));
        }
    };
    Err(input_error(source, 0, cause))
}

/// gzip, xz, zstd, bzip2 or tar.
fn is_packed(source: &[u8]) -> bool {
    [&b"\x1f\x8b"[..], b"\xfd7zXZ", b"\x28\xb5\x2f\xfd", b"BZh"].iter().any(|magic| source.starts_with(magic))
        || matches!(source.get(257..265), Some(b"ustar\x0000" | b"ustar  \0"))
}

fn is_one_long_comment(source: &[u8]) -> bool {
    memchr(b'\n', source).is_none()
        && memmem::find(source, b"//").is_some_and(|comment| source[comment..].trim_ascii_end().contains(&b'\r'))
}
