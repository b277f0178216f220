//! `--log`: a folder with each module before and after, which any number of processes may fill at once.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, RandomState};
use std::io::{self, Write};
use std::path::{self, Path, PathBuf};
use std::{fs, process};

use super::cleaned::Cleaned;
use super::files::{self, Durability};
use crate::demangle::demangle;
use crate::syntax::text_span;

/// Holds a random number, and marks its folder as a log.
const ID_FILE: &str = ".ptx-opt-log";
/// Leaves room for the hash and the extension in a file name.
const MAX_LABEL_CHARS: usize = 80;

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Log {
    folder: PathBuf,
    id: String,
    fingerprint: String,
}

/// A module to keep.
pub struct Entry<'a> {
    /// The file that it was compiled or read from, if that has a lasting name.
    pub origin: Option<&'a Path>,
    pub source: &'a [u8],
    /// There is none if it was skipped.
    pub result: Option<&'a Cleaned<'a>>,
    /// The shell commands that assemble it, without their input and output.
    pub ptxas: &'a [String],
    /// The launches that were ignored, and the variants that were dropped.
    pub notes: &'a [String],
}

impl Log {
    /// Creates the folder if need be. `fingerprint` is that of the options that its new entries are made with.
    pub fn open(folder: &Path, fingerprint: String) -> io::Result<Self> {
        let folder = path::absolute(folder)?;
        let id_file = folder.join(ID_FILE);
        if !id_file.exists() {
            ["before", "after"].into_iter().try_for_each(|side| fs::create_dir_all(folder.join(side)))?;
            files::create(&id_file, format!("{:016x}", RandomState::new().hash_one(process::id())).as_bytes())?;
        }
        Ok(Self { id: hash(fs::read(id_file)?), folder, fingerprint })
    }

    pub fn is_at(folder: &Path) -> bool {
        folder.join(ID_FILE).exists()
    }

    /// Tells this log from any other, and from an earlier one in the same place.
    pub fn id(&self) -> &str {
        &self.id
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// An entry is named by its contents, so processes that pick the same name write the same bytes.
    pub fn keep(&self, entry: &Entry) -> io::Result<()> {
        let name = format!("{}-{}", entry.label(), hash((entry.source, entry.ptxas, &self.fingerprint)));
        let write = |folder: &str, extension: &str, fill: &dyn Fn(&mut dyn Write) -> io::Result<()>| {
            files::replace(
                &self.folder.join(folder).join(format!("{name}.{extension}")),
                Durability::Buffered,
                None,
                fill,
            )
        };
        for (folder, lines) in [("ptxas", entry.ptxas), ("notes", entry.notes)] {
            if !lines.is_empty() {
                write(folder, "txt", &|out| lines.iter().try_for_each(|line| writeln!(out, "{line}")))?;
            }
        }
        let text = text_span(entry.source).map_or(entry.source, |span| span.text(entry.source));
        let Some(result) = entry.result else { return write("skipped", "ptx", &|out| out.write_all(text)) };
        // `compare` and `verify` start from `before`, so in this order they never miss a twin.
        write("after", "ptx", &|out| result.write_to(out))?;
        write("before", "ptx", &|out| out.write_all(text))
    }
}

impl Entry<'_> {
    /// The name of its file, or else of its first kernel, in characters that need no quoting.
    fn label(&self) -> String {
        let first_kernel = || {
            let kernel = self.result?.optimized.functions.iter().find(|function| function.is_kernel)?;
            let name = String::from_utf8_lossy(&self.source[kernel.name.clone()]);
            Some(demangle(&name).unwrap_or_else(|| name.into_owned()))
        };
        let file = self.origin.and_then(Path::file_stem).map(|stem| stem.to_string_lossy().into_owned());
        let label = file.or_else(first_kernel).unwrap_or_else(|| "module".into());
        let plain = |(index, char): (usize, char)| match char {
            '-' | '.' if index > 0 => char,
            _ if char.is_ascii_alphanumeric() => char,
            _ => '_',
        };
        label.chars().take(MAX_LABEL_CHARS).enumerate().map(plain).collect()
    }
}

fn hash(value: impl std::hash::Hash) -> String {
    format!("{:016x}", BuildHasherDefault::<DefaultHasher>::new().hash_one(value))
}
