//! Runs this binary again as the launcher, which leaves a helper as the supervisor's own child.

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use rustix::process::{WaitId, WaitIdOptions};

use crate::channel::Channel;
use crate::error::{Setup, Step};
use crate::pidfd::PidFd;
use crate::spec::{HELPER_NAME, QUIET_NAME, ToLauncher};

/// How long a helper that has been killed, or has failed, may take to go.
pub(crate) const EXIT_TIMEOUT: Duration = Duration::from_secs(30);
const STEP: &str = "start the range's helper";

/// A launcher that waits for its one request. It takes some milliseconds to load, so start it early.
pub struct Launcher {
    channel: Channel,
    process: Reaped,
}

struct Reaped(Child);

impl Drop for Reaped {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

impl Launcher {
    /// Starts the launcher. Its helper dies with the thread that calls this, so call it from one that lasts.
    pub fn start() -> Setup<Self> {
        Self::named(HELPER_NAME)
    }

    /// The same, for a range in which no process may say whose it is.
    pub fn start_quietly() -> Setup<Self> {
        Self::named(QUIET_NAME)
    }

    fn named(name: &str) -> Setup<Self> {
        let (channel, far) = Channel::pair().step(STEP)?;
        let process = Command::new("/proc/self/exe")
            .arg0(name)
            .env_clear()
            .current_dir("/")
            .stdin(OwnedFd::from(far))
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .step(STEP)?;
        Ok(Self { channel, process: Reaped(process) })
    }

    pub(crate) fn launch(self, request: &ToLauncher, fds: &[BorrowedFd<'_>]) -> Setup<(Channel, PidFd)> {
        let Self { channel, process: mut launcher } = self;
        channel.send(request, fds).step(STEP)?;
        let (mapped, [helper]): (Setup<()>, _) = channel.reply()?;
        // The launcher must not be killed yet, since it has still to tell the helper to go on.
        _ = launcher.0.wait();
        let helper = PidFd(helper);
        if mapped.is_err() {
            reap(&helper, EXIT_TIMEOUT);
        }
        mapped.map(|()| (channel, helper))
    }
}

/// Waits for a helper to end, collects it, and says whether it has ended.
pub(crate) fn reap(child: &PidFd, timeout: Duration) -> bool {
    let ended = child.ended_within(timeout);
    _ = rustix::process::waitid(
        WaitId::PidFd(child.0.as_fd()),
        WaitIdOptions::EXITED | WaitIdOptions::NOHANG,
    );
    ended
}
