//! A handle on one process, which no later process with the same number can be mistaken for.

use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::process::{Pid, PidfdFlags, Signal};

/// A process's descriptor.
#[derive(Debug)]
pub struct PidFd(pub(crate) OwnedFd);

impl PidFd {
    /// Opens the process that has this number now.
    pub fn open(pid: Pid) -> io::Result<Self> {
        Ok(Self(rustix::process::pidfd_open(pid, PidfdFlags::empty())?))
    }

    pub(crate) fn number(&self) -> Option<u32> {
        let about = std::fs::read_to_string(format!("/proc/self/fdinfo/{}", self.0.as_raw_fd())).ok()?;
        about.lines().find_map(|line| line.strip_prefix("Pid:")?.trim().parse().ok())
    }

    /// Sends SIGKILL. A process that has already ended counts as killed.
    pub fn kill(&self) -> io::Result<()> {
        match rustix::process::pidfd_send_signal(&self.0, Signal::KILL) {
            Err(rustix::io::Errno::SRCH) => Ok(()),
            result => Ok(result?),
        }
    }

    /// Waits for the process to end. The init of a PID namespace ends only after all its processes.
    pub fn ended_within(&self, timeout: Duration) -> bool {
        readable_within(self.0.as_fd(), Some(timeout))
    }
}

/// Waits until `fd` is readable, and says whether it is. With no `timeout`, it waits without end. A closed
/// peer counts as readable.
pub fn readable_within(fd: BorrowedFd<'_>, timeout: Option<Duration>) -> bool {
    let start = Instant::now();
    let poll = || {
        let left =
            timeout.and_then(|timeout| Timespec::try_from(timeout.saturating_sub(start.elapsed())).ok());
        rustix::event::poll(&mut [PollFd::new(&fd, PollFlags::IN)], left.as_ref())
    };
    rustix::io::retry_on_intr(poll).is_ok_and(|ready| ready > 0)
}
