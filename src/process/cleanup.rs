//! The registry of what must go when the command is interrupted.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock, Mutex, Once, OnceLock, RwLock, RwLockReadGuard};
use std::{io, mem, thread};

/// Set by the signal handler itself, and so before a child that got the same signal is seen to end.
pub(super) static IS_INTERRUPTED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);
/// Installs the handlers, once there is something to clean up. It is unset in a program that embeds us.
pub(super) static INSTALL_HANDLERS: OnceLock<fn()> = OnceLock::new();

/// Held for reading while something is made or removed, and for writing by the cleanup.
static GATE: RwLock<()> = RwLock::new(());
static REGISTRY: Mutex<Registry> = Mutex::new(Registry { children: Vec::new(), paths: Vec::new() });

#[derive(Default)]
struct Registry {
    children: Vec<u32>,
    paths: Vec<PathBuf>,
}

fn update_registry(change: impl FnOnce(&mut Registry)) {
    // A program that embeds us may fork, and must not inherit a held lock.
    if INSTALL_HANDLERS.get().is_some() {
        change(&mut REGISTRY.lock().expect("no holder panics"));
    }
}

fn enter_gate() -> RwLockReadGuard<'static, ()> {
    static INSTALLED: Once = Once::new();
    if let Some(install) = INSTALL_HANDLERS.get() {
        INSTALLED.call_once(install);
    }
    halt_if_interrupted();
    GATE.read().expect("no holder panics")
}

/// After a signal, stops the calling thread for good, since the cleanup ends the process.
pub fn halt_if_interrupted() {
    while IS_INTERRUPTED.load(Ordering::SeqCst) {
        thread::park();
    }
}

/// Closes the gate for good, and removes the temporary files once `end_children` has returned.
#[cfg(unix)]
pub(super) fn clean_up(end_children: impl FnOnce(&[u32])) {
    mem::forget(GATE.write());
    let Registry { children, paths } = mem::take(&mut *REGISTRY.lock().expect("no holder panics"));
    end_children(&children);
    paths.iter().for_each(|path| remove(path));
}

fn remove(path: &Path) {
    let _ = fs::remove_file(path).or_else(|_| fs::remove_dir_all(path));
}

/// Starts `command`, and has `wait` see it to its end. A signal to us meanwhile ends it and its descendants.
pub fn supervise<T, E: From<io::Error>>(
    command: &mut Command,
    wait: impl FnOnce(Child) -> Result<T, E>,
) -> Result<T, E> {
    let gate = enter_gate();
    let child = command.spawn()?;
    let id = child.id();
    update_registry(|registry| registry.children.push(id));
    drop(gate);
    let result = wait(child);
    let _gate = enter_gate();
    update_registry(|registry| registry.children.retain(|&child| child != id));
    result
}

/// A file or folder that is removed on drop, or on a signal.
pub struct Temporary {
    path: PathBuf,
    is_renamed: bool,
}

impl Temporary {
    /// A new folder in `TMPDIR`.
    pub fn folder() -> io::Result<Self> {
        let _gate = enter_gate();
        Ok(Self::register(tempfile::Builder::new().prefix("ptx-opt-").tempdir()?.keep()))
    }

    /// A new hidden file, with the permissions that the umask gives.
    pub fn file_in(folder: &Path) -> io::Result<(Self, File)> {
        let _gate = enter_gate();
        let draft = tempfile::Builder::new().prefix(".ptx-opt-").make_in(folder, |path| File::create_new(path))?;
        let (file, path) = draft.keep()?;
        Ok((Self::register(path), file))
    }

    fn register(path: PathBuf) -> Self {
        update_registry(|registry| registry.paths.push(path.clone()));
        Self { path, is_renamed: false }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn rename(mut self, to: &Path) -> io::Result<()> {
        let gate = enter_gate();
        let result = fs::rename(&self.path, to);
        drop(gate);
        self.is_renamed = result.is_ok();
        result
    }
}

impl Drop for Temporary {
    fn drop(&mut self) {
        let _gate = enter_gate();
        if !self.is_renamed {
            remove(&self.path);
        }
        update_registry(|registry| registry.paths.retain(|path| *path != self.path));
    }
}
