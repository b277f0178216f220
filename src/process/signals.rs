//! What a signal does to the command and its children.

use std::collections::BTreeSet;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, ExitStatus};
use std::time::{Duration, Instant};
use std::{io, thread};

use rustix::process::{Pid, Signal, kill_process};
use signal_hook::consts::{SIGCONT, SIGHUP, SIGINT, SIGKILL, SIGQUIT, SIGSTOP, SIGTERM, SIGUSR1, SIGUSR2};
use signal_hook::iterator::exfiltrator::WithRawSiginfo;
use signal_hook::iterator::{Signals, SignalsInfo};
use signal_hook::low_level::emulate_default_handler;

use super::cleanup::{self, INSTALL_HANDLERS, IS_INTERRUPTED};
use super::tree::Process;

const ENDING: [i32; 4] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM];
/// How long children get to remove their own temporary files.
const GRACE: Duration = Duration::from_secs(2);
const POLL_INTERVAL: Duration = Duration::from_millis(5);

/// From now on, a signal that ends us first ends the supervised children and removes the temporary files.
pub fn clean_up_on_signals() {
    INSTALL_HANDLERS.get_or_init(|| install_handlers);
}

fn install_handlers() {
    let wanted = not_ignored(&ENDING);
    let Ok(mut signals) = Signals::new(&wanted) else { return };
    for signal in wanted {
        let _ = signal_hook::flag::register(signal, IS_INTERRUPTED.clone());
    }
    thread::spawn(move || {
        if let Some(signal) = signals.forever().next() {
            cleanup::clean_up(|children| end_with_descendants(children, signal));
            let _ = emulate_default_handler(signal);
        }
    });
}

/// `nohup` and shells have a command ignore some signals, which then holds for its children too.
fn not_ignored(signals: &[i32]) -> Vec<i32> {
    signals.iter().copied().filter(|&signal| !Process::current().ignores(signal)).collect()
}

/// The children share our process group, for job control to work, so each descendant is signalled by itself.
fn end_with_descendants(children: &[u32], signal: i32) {
    let mut family = BTreeSet::new();
    let mut found: Vec<_> = children.iter().copied().map(Process).collect();
    while !found.is_empty() {
        // A stopped process can neither start another nor orphan one.
        found.iter().for_each(|&process| send(process, SIGSTOP));
        family.extend(found);
        let is_child = |process: &Process| process.parent().is_some_and(|parent| family.contains(&parent));
        found = Process::all().filter(|process| !family.contains(process) && is_child(process)).collect();
    }
    for signal in [signal, SIGCONT] {
        family.iter().for_each(|&process| send(process, signal));
    }
    wait_for_end(&mut family);
    family.iter().for_each(|&process| send(process, SIGKILL));
    // A killed process lives on until it is next scheduled.
    wait_for_end(&mut family);
}

/// Leaves those that outlast the grace period.
fn wait_for_end(family: &mut BTreeSet<Process>) {
    let deadline = Instant::now() + GRACE;
    while !family.is_empty() && Instant::now() < deadline {
        thread::sleep(POLL_INTERVAL);
        family.retain(|process| process.is_alive());
    }
}

fn send(Process(id): Process, signal: i32) {
    if let Some((pid, signal)) = Pid::from_raw(id as i32).zip(Signal::from_named_raw(signal)) {
        let _ = kill_process(pid, signal);
    }
}

/// Leaves it to a child what a signal means. A job may save a checkpoint on one, and go on.
pub struct Relay(SignalsInfo<WithRawSiginfo>);

impl Relay {
    pub fn new() -> io::Result<Self> {
        SignalsInfo::new(not_ignored(&[&ENDING[..], &[SIGUSR1, SIGUSR2]].concat())).map(Self)
    }

    /// Passes on the signals that came since the last call.
    pub fn pass_to(&mut self, child: &Child) {
        for info in self.0.pending() {
            // The terminal sends those of its keys to the whole foreground group, so the child has had them.
            let is_from_key = [SIGINT, SIGQUIT].contains(&info.si_signo) && info.si_code > 0;
            if !is_from_key {
                send(Process(child.id()), info.si_signo);
            }
        }
    }

    /// Dies as the child did, if it was interrupted. Only then does a shell stop its script too.
    pub fn share_fate(self, status: ExitStatus) {
        if let Some(signal @ (SIGHUP | SIGINT | SIGTERM)) = status.signal() {
            let _ = emulate_default_handler(signal);
        }
    }
}
