//! Stops a run from outside, whether or not its supervisor cooperates.

use std::io;
use std::time::Duration;

use crate::live::{HUB, KILL_TIMEOUT, Live, SUPERVISOR};

/// How long a stopped run may take to verify and seal before `stop` returns without it.
const SEAL_TIMEOUT: Duration = Duration::from_secs(10);

/// How far a stop had got when it returned.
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
    /// Asks the supervisor to stop the run, and kills it and the range if it does not. `by` is who
    /// asks, if that is someone at the console.
    pub fn stop(&self, by: Option<&str>) -> io::Result<Stopped> {
        let supervisor = self.holder(SUPERVISOR);
        let has_ended =
            |timeout| supervisor.as_ref().map_or(!self.is_alive(), |pid| pid.ended_within(timeout));
        match (!self.is_suspended()).then(|| self.ask_to_stop(by)) {
            Some(Ok(_)) if has_ended(SEAL_TIMEOUT) => return Ok(Stopped::Ended),
            Some(Ok(stopping)) if !stopping.everything => return Ok(Stopped::WindingUp),
            // A supervisor removes its socket just before it exits.
            Some(Err(_)) if has_ended(Duration::from_millis(100)) => return Ok(Stopped::Ended),
            _ => {}
        }
        // The supervisor goes first: it holds the outside sockets, whose queues die with it.
        let supervisor =
            supervisor.ok_or_else(|| io::Error::other("its supervisor is in another PID namespace"))?;
        tracing::info!(
            run = self.description.run_id,
            "the supervisor has not stopped the run, so it is killed"
        );
        let processes: Vec<_> = [supervisor].into_iter().chain(self.holder(HUB)).collect();
        for process in &processes {
            process.kill()?;
        }
        if !processes.iter().all(|process| process.ended_within(KILL_TIMEOUT)) {
            return Err(io::Error::other("its processes were killed, but the kernel has not ended them yet"));
        }
        Ok(Stopped::Killed)
    }

    /// Whether the supervisor is under SIGSTOP or a debugger. It will not answer then, so there is no use in
    /// waiting.
    fn is_suspended(&self) -> bool {
        let stat =
            self.supervisor_pid().and_then(|pid| std::fs::read_to_string(format!("/proc/{pid}/stat")).ok());
        stat.is_some_and(|stat| stat.rsplit_once(") ").is_some_and(|(_, rest)| rest.starts_with(['T', 't'])))
    }
}
