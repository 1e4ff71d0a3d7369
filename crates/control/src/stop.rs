//! Stops a run from outside, whether or not its supervisor cooperates.

use std::io;
use std::time::Duration;

use crate::live::{DYING, HUB, Live, SUPERVISOR};

/// How long a stopped run may take to verify and seal before `stop` returns without it.
const WINDING_UP: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stopped {
    /// The supervisor stopped the run, and has exited.
    Ended,
    /// The agent is dead and the network is cut. The supervisor is still verifying or sealing.
    WindingUp,
    /// The supervisor did not answer, and was killed with the range. Its bundle has no end.
    Killed,
}

impl Live {
    pub fn stop(&self) -> io::Result<Stopped> {
        let supervisor = self.holder(SUPERVISOR);
        let has_ended =
            |patience| supervisor.as_ref().map_or(!self.is_alive(), |pid| pid.ended_within(patience));
        match (!self.is_suspended()).then(|| self.ask_to_stop()) {
            Some(Ok(_)) if has_ended(WINDING_UP) => return Ok(Stopped::Ended),
            Some(Ok(stopping)) if !stopping.everything => return Ok(Stopped::WindingUp),
            // A supervisor removes its socket just before it exits.
            Some(Err(_)) if has_ended(Duration::from_millis(100)) => return Ok(Stopped::Ended),
            _ => {}
        }
        // The supervisor goes first: it holds the outside sockets, whose queues die with it.
        let supervisor =
            supervisor.ok_or_else(|| io::Error::other("its supervisor is in another PID namespace"))?;
        let processes: Vec<_> = [supervisor].into_iter().chain(self.holder(HUB)).collect();
        processes.iter().try_for_each(sandbox::PidFd::kill)?;
        if !processes.iter().all(|process| process.ended_within(DYING)) {
            return Err(io::Error::other("its processes were killed, but the kernel has not ended them yet"));
        }
        Ok(Stopped::Killed)
    }

    /// Under SIGSTOP or a debugger, it will not answer, so there is no use in waiting.
    fn is_suspended(&self) -> bool {
        let stat =
            self.supervisor_pid().and_then(|pid| std::fs::read_to_string(format!("/proc/{pid}/stat")).ok());
        stat.is_some_and(|stat| stat.rsplit_once(") ").is_some_and(|(_, rest)| rest.starts_with(['T', 't'])))
    }
}
