//! Reads and writes whole files, so that a fault leaves each one either old or new.

use std::fs::{self, File, Metadata};
use std::io::{self, BufWriter, ErrorKind, Read, Write};
use std::path::{self, Path, PathBuf};

use crate::MAX_INPUT_BYTES;
use crate::process::Temporary;

/// Holds many edits and the text between them, so that writing takes few system calls.
const BUFFER_BYTES: usize = 1 << 18;
/// How much of a large file one thread reads at a time.
#[cfg(unix)]
const CHUNK_BYTES: usize = 2 << 20;

/// Whether new contents reach the disk before they replace the old.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Durability {
    /// For a file that may be the only copy of an input, which a power cut must not leave empty.
    Synced,
    /// For a file that can be made again.
    Buffered,
}

/// Reads a file, or refuses it unread if it is too long.
pub fn read(path: &Path) -> io::Result<Vec<u8>> {
    let file = File::open(path)?;
    let length = within_limit(file.metadata()?.len())?;
    #[cfg(unix)]
    if length > 2 * CHUNK_BYTES && rayon::current_num_threads() > 1 {
        return read_in_chunks(&file, length);
    }
    read_stream(file, length)
}

/// Page faults and copying take most of a large read's time, so all threads share them.
#[cfg(unix)]
fn read_in_chunks(file: &File, length: usize) -> io::Result<Vec<u8>> {
    use rayon::prelude::*;
    let mut bytes = vec![0; length];
    let read = |(index, chunk)| std::os::unix::fs::FileExt::read_exact_at(file, chunk, (index * CHUNK_BYTES) as u64);
    bytes.par_chunks_mut(CHUNK_BYTES).enumerate().try_for_each(read)?;
    Ok(bytes)
}

/// Reads a stream, and gives up at the limit on one that never ends.
pub fn read_stream(stream: impl Read, expected_length: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(expected_length);
    stream.take(MAX_INPUT_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    within_limit(bytes.len() as u64)?;
    Ok(bytes)
}

fn within_limit(length: u64) -> io::Result<usize> {
    usize::try_from(length).ok().filter(|&length| length <= MAX_INPUT_BYTES).ok_or_else(|| {
        io::Error::new(ErrorKind::FileTooLarge, format!("it is over the limit of {} GiB", MAX_INPUT_BYTES >> 30))
    })
}

/// The absolute path, free of links, of a file that need not exist yet.
pub fn resolve(path: &Path) -> io::Result<PathBuf> {
    let missing = match fs::canonicalize(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => error,
        found => return found,
    };
    let path = path::absolute(path)?;
    let (Some(folder), Some(name)) = (path.parent(), path.file_name()) else { return Err(missing) };
    match fs::read_link(&path) {
        Ok(dangling) => resolve(&folder.join(dangling)),
        Err(_) => Ok(resolve(folder)?.join(name)),
    }
}

/// The number of the open file descriptor that a path such as `/dev/stderr` or `/dev/fd/3` stands for.
pub fn descriptor(path: &Path) -> Option<usize> {
    let name = path.file_name()?.to_str()?;
    match path.parent()?.to_str()? {
        "/dev" => ["stdin", "stdout", "stderr"].iter().position(|&stream| stream == name),
        "/dev/fd" | "/proc/self/fd" => name.parse().ok(),
        _ => None,
    }
}

pub fn is_stdout(path: &Path) -> bool {
    path.as_os_str() == "-" || descriptor(path) == Some(1)
}

/// Writes to an output that the user named. An open descriptor may lead to a log, so it is added to.
pub fn write(
    path: &Path,
    durability: Durability,
    length: Option<usize>,
    fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    match descriptor(path) {
        Some(_) => write_buffered(File::options().append(true).open(path)?, fill),
        None => replace(path, durability, length, fill),
    }
}

/// Gives the file at `path` new contents in one step, creating its folder if need be.
///
/// A link stays a link, and an existing file keeps its permissions. A device or a pipe is written directly. Knowing
/// the `length` makes a large write quicker.
pub fn replace(
    path: &Path,
    durability: Durability,
    length: Option<usize>,
    fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    let old = fs::metadata(path).ok();
    if let Some(old) = &old {
        if old.is_file() && old.permissions().readonly() {
            return Err(io::Error::new(ErrorKind::PermissionDenied, "the file is read-only"));
        }
        // This also asks for leave to write. Renaming needs only the folder's, and would get past the file's.
        let existing = File::options().append(true).open(path)?;
        if !old.is_file() {
            return write_buffered(existing, fill);
        }
    }
    let path = resolve(path)?;
    let folder = path.parent().expect("only the root has no parent, and it is no file");
    if old.is_none() {
        fs::create_dir_all(folder)?;
    }
    let (draft, file) = Temporary::file_in(folder)?;
    if let Some(old) = &old {
        copy_access(old, &file)?;
    }
    length.filter(|&length| length > BUFFER_BYTES).inspect(|&length| reserve(&file, length));
    write_buffered(&file, fill)?;
    if old.is_some() && durability == Durability::Synced {
        file.sync_all()?;
    }
    draft.rename(&path)
}

/// Creates a file in one step, unless it exists. Of processes that race, one's `contents` stay.
pub fn create(path: &Path, contents: &[u8]) -> io::Result<()> {
    let mut draft = tempfile::Builder::new().make_in(path.parent().unwrap_or(path), |draft| File::create_new(draft))?;
    draft.write_all(contents)?;
    match draft.persist_noclobber(path) {
        Err(failure) if failure.error.kind() != ErrorKind::AlreadyExists => Err(failure.error),
        _ => Ok(()),
    }
}

/// Lets `fill` write to `out` in small pieces, and reports a failure of the last piece too.
pub fn write_buffered(out: impl Write, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let mut out = BufWriter::with_capacity(BUFFER_BYTES, out);
    fill(&mut out)?;
    out.flush()
}

/// Allocates a file's blocks in one step, as linkers do. On ext4 that halves the time to write and rename it.
#[cfg_attr(not(target_os = "linux"), allow(unused_variables))]
fn reserve(file: &File, length: usize) {
    // Not every file system can, and a full disk fails the writes too.
    #[cfg(target_os = "linux")]
    let _ = rustix::fs::fallocate(file, rustix::fs::FallocateFlags::KEEP_SIZE, 0, length as u64);
}

fn copy_access(from: &Metadata, to: &File) -> io::Result<()> {
    #[cfg(unix)]
    {
        use std::os::unix::fs::{MetadataExt, fchown};
        // Only root may give a file away, and for anyone else it is no error.
        let _ = fchown(to, Some(from.uid()), Some(from.gid())).or_else(|_| fchown(to, None, Some(from.gid())));
    }
    to.set_permissions(from.permissions())
}
