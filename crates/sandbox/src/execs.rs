//! Hears of each program that a host's processes run, through seccomp's notifications.
//!
//! The kernel holds the call until it has been read. The caller's memory is its own to change
//! meanwhile, so what is read here is advice, and nothing is decided by it.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, BufRead, BufReader, PipeReader, Read};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::fs::{Mode, OFlags, ResolveFlags};

use serde::{Deserialize, Serialize};

use crate::sys;

/// How much of a command line is read.
const MAX_BYTES: usize = 16 << 10;
/// No page is smaller, and a read that crosses into an unmapped one fails whole.
const PAGE: u64 = 4096;
/// How long a search of the PATH may pause before its last miss is reported.
const SEARCH_PAUSE: Timespec = Timespec { tv_sec: 0, tv_nsec: 100_000_000 };
/// The flag in `/proc/PID/stat` of a process that has forked and not yet run a program.
const FORKED_ONLY: u64 = 0x40;

/// One program that a process asked to run.
#[derive(Serialize, Deserialize)]
pub struct Exec {
    pub pid: u32,
    pub parent: Option<u32>,
    /// The program's path, or `None` if that could not be read or was given as a descriptor.
    pub program: Option<String>,
    pub command: Vec<String>,
    pub missing: bool,
    pub truncated: bool,
}

/// The source of one host's [`Exec`]s.
pub struct Execs {
    pub(crate) listener: OwnedFd,
    /// `listener` is a pipe, with a line of JSON for each that a guest has heard of.
    pub(crate) is_relayed: bool,
    pub(crate) init: Option<u32>,
    /// The init is starting a command for the supervisor, which records that itself.
    pub(crate) spawning: Arc<AtomicBool>,
}

impl Execs {
    /// Hands each to `each` until `done` is closed. A search of the PATH counts once.
    pub fn read_until(&self, done: &PipeReader, mut each: impl FnMut(Exec)) -> io::Result<()> {
        if self.is_relayed {
            let (mut lines, mut line) = (BufReader::new(File::from(self.listener.try_clone()?)), Vec::new());
            while (&mut lines).take(16 * MAX_BYTES as u64).read_until(b'\n', &mut line)? > 0 {
                // The last may be cut short.
                if let Ok(exec) = serde_json::from_slice(&std::mem::take(&mut line)) {
                    each(exec);
                }
            }
            return Ok(());
        }
        let mut misses: HashMap<u32, Exec> = HashMap::new();
        loop {
            let mut fds = [PollFd::new(&self.listener, PollFlags::IN), PollFd::new(done, PollFlags::IN)];
            let pause = (!misses.is_empty()).then_some(&SEARCH_PAUSE);
            let ready = rustix::io::retry_on_intr(|| rustix::event::poll(&mut fds, pause))?;
            if !fds[0].revents().contains(PollFlags::IN) || misses.len() > 1000 {
                for (_, miss) in misses.drain() {
                    each(miss);
                }
            }
            if !fds[0].revents().contains(PollFlags::IN) {
                match ready {
                    0 => continue,
                    _ => return Ok(()),
                }
            }
            let Some(call) = sys::receive_call(&self.listener)? else { continue };
            if let Some(exec) = self.read(&call) {
                if let Some(miss) = misses.remove(&exec.pid).filter(|miss| miss.command != exec.command) {
                    each(miss);
                }
                if exec.missing { _ = misses.insert(exec.pid, exec) } else { each(exec) }
            }
            sys::continue_call(&self.listener, call.id);
        }
    }

    fn read(&self, call: &libc::seccomp_notif) -> Option<Exec> {
        let pid = call.pid;
        let stat = std::fs::read(format!("/proc/{pid}/stat")).unwrap_or_default();
        let after_name =
            String::from_utf8_lossy(stat.rsplit(|byte| *byte == b')').next().unwrap_or_default());
        let field = |at| after_name.split_whitespace().nth(at)?.parse::<u64>().ok();
        let parent = field(1).map(|parent| parent as u32);
        let is_the_inits = parent == self.init && field(6).is_some_and(|flags| flags & FORKED_ONLY != 0);
        if is_the_inits && self.spawning.load(Ordering::SeqCst) {
            return None;
        }
        let (path, words) = match (i64::from(call.data.nr), call.data.args) {
            (libc::SYS_execveat, [_, path, words, ..]) | (_, [path, words, ..]) => (path, words),
        };
        let program = text_at(pid, path, PAGE as usize).filter(|path| !path.is_empty());
        let (command, truncated) = words_at(pid, words);
        Some(Exec {
            pid,
            parent,
            missing: program.as_deref().is_some_and(|path| is_missing(pid, path)),
            program: program.map(|path| String::from_utf8_lossy(&path).into_owned()),
            command,
            truncated,
        })
    }
}

/// The bytes before a NUL, or the first `most` of them.
fn text_at(pid: u32, mut address: u64, most: usize) -> Option<Vec<u8>> {
    let mut text = Vec::new();
    while text.len() < most {
        let mut piece = vec![0; (PAGE - address % PAGE).min(512) as usize];
        sys::read_memory(pid, address, &mut piece).ok()?;
        let end = piece.iter().position(|byte| *byte == 0);
        text.extend(piece.iter().take(end.unwrap_or(usize::MAX)));
        if end.is_some() {
            break;
        }
        address = address.checked_add(piece.len() as u64)?;
    }
    text.truncate(most);
    Some(text)
}

/// The words of an `argv`, and whether any of it is left out.
fn words_at(pid: u32, list: u64) -> (Vec<String>, bool) {
    let (mut words, mut room) = (Vec::new(), MAX_BYTES);
    while room > 0 {
        let mut pointer = [0; 8];
        let read = sys::read_memory(pid, list.wrapping_add(8 * words.len() as u64), &mut pointer);
        let word = match read.map(|()| u64::from_ne_bytes(pointer)) {
            Ok(0) => return (words, false),
            address => address.ok().and_then(|address| text_at(pid, address, room)),
        };
        let Some(word) = word else { break };
        room = room.saturating_sub(word.len() + 8);
        words.push(String::from_utf8_lossy(&word).into_owned());
    }
    (words, true)
}

/// Looks within the caller's own root, and opens nothing for reading.
fn is_missing(pid: u32, path: &[u8]) -> bool {
    let look = |root: File| {
        let (flags, resolve) =
            (OFlags::PATH | OFlags::CLOEXEC, ResolveFlags::IN_ROOT | ResolveFlags::NO_MAGICLINKS);
        rustix::fs::openat2(root, OsStr::from_bytes(path), flags, Mode::empty(), resolve).err()
    };
    // There `self` would mean this process.
    let is_plain = path.starts_with(b"/") && !path.starts_with(b"/proc/") && !path.starts_with(b"/dev/");
    is_plain && File::open(format!("/proc/{pid}/root")).ok().and_then(look) == Some(rustix::io::Errno::NOENT)
}
