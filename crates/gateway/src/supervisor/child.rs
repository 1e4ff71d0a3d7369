//! The gateway's process, as its parent sees it.

use std::io::{self, Read};
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::Mutex;

use rustix::process::{Pid, WaitId, WaitIdOptions, waitid};

use crate::process::{PROCESS_NAME, serve};
use crate::sync::lock;

/// How much of what the process printed is told, if it fails.
const MAX_LAST_WORDS: u64 = 1000;

/// A gateway that waits for its settings. It takes some milliseconds to load, so start it early.
///
/// Dropping it kills the process, and waits until that has gone.
pub struct Child {
    pub(super) link: UnixStream,
    process: Option<Mutex<std::process::Child>>,
}

impl Child {
    /// The process dies with the thread that calls this, so call it from one that lasts.
    pub fn spawn() -> io::Result<Self> {
        let (link, far) = UnixStream::pair()?;
        let process = Command::new("/proc/self/exe")
            .arg0(PROCESS_NAME)
            .env_clear()
            .current_dir("/")
            // The terminal's signals are for the supervisor, which must still be able to ask for the last events.
            .process_group(0)
            .stdin(OwnedFd::from(far))
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .spawn()?;
        Ok(Self { link, process: Some(process.into()) })
    }

    /// The same gateway on a thread of this process, with no jail. It is for tests and fuzzers, which have no
    /// range.
    pub fn on_a_thread() -> io::Result<Self> {
        let (link, far) = UnixStream::pair()?;
        std::thread::Builder::new().spawn(move || serve(far, || Ok(())))?;
        Ok(Self { link, process: None })
    }

    /// It does not wait.
    pub(super) fn kill(&self) {
        _ = self.link.shutdown(Shutdown::Both);
        if let Some(process) = &self.process {
            _ = lock(process).kill();
        }
    }

    /// Whether a signal has suspended the process.
    pub(super) fn is_suspended(&self) -> bool {
        let Some(process) = &self.process else { return false };
        let options = WaitIdOptions::STOPPED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        matches!(waitid(WaitId::Pid(Pid::from_child(&lock(process))), options), Ok(Some(_)))
    }

    /// Kills the process if it still lives, and says how it ended.
    pub(super) fn cause_of_death(&self) -> Option<String> {
        self.kill();
        let (mut process, mut last_words) = (lock(self.process.as_ref()?), Vec::new());
        let status = process.wait().ok()?;
        process.stderr.take()?.take(MAX_LAST_WORDS).read_to_end(&mut last_words).ok()?;
        Some(
            format!("{status}; {}", String::from_utf8_lossy(&last_words).trim())
                .trim_end_matches("; ")
                .to_owned(),
        )
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        self.kill();
        if let Some(process) = &self.process {
            _ = lock(process).wait();
        }
    }
}
