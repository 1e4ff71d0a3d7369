//! Takes a person's answer to the run that asked, and finds out what became of it.

use std::io;
use std::path::Path;
use std::time::{Duration, Instant};

use evidence::{Answer, Answered, Bundle};

use crate::fate::{Fate, Follower};
use crate::home::Home;
use crate::latest::latest_runs;
use crate::live::Live;
use crate::messages::Order;

/// How many of the runs that have ended are searched for an approval request.
const LATEST: usize = 25;
const POLL_INTERVAL: Duration = Duration::from_millis(20);

/// An approval request, in a run that may have ended since.
pub struct TrackedApproval {
    id: String,
    run: Option<Live>,
    follower: Follower,
}

/// What a run did with an answer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reception {
    /// The run took the answer.
    Taken { client_waits: bool },
    /// The run is suspended or stuck. It takes the answer if it goes on.
    Queued,
    /// The approval request was no longer pending.
    TooLate,
    /// The contract does not let this person approve.
    NotAllowed,
}

impl From<Option<Answered>> for Reception {
    fn from(answered: Option<Answered>) -> Self {
        match answered {
            Some(Answered::Taken { client_waits }) => Self::Taken { client_waits },
            Some(Answered::NotAllowed) => Self::NotAllowed,
            None => Self::TooLate,
        }
    }
}

impl Reception {
    /// What the person must be told beside the approval request's fate.
    pub fn remark(self) -> Option<&'static str> {
        match self {
            Self::Taken { .. } => None,
            Self::Queued => Some(
                "Its run does not respond, and may be suspended. Your answer is queued, and counts if the run goes on in time.",
            ),
            Self::TooLate => Some("It was no longer pending, so this answer changed nothing."),
            Self::NotAllowed => Some(
                "Not approved: only those whom the contract names under `approvals.by` may approve, once they have signed in to the console.",
            ),
        }
    }
}

/// A damaged bundle is passed over, since it must not keep a person from answering another run.
fn has_asked(folder: &Path, id: &str) -> bool {
    Bundle::at(folder.to_owned()).has_asked(id).unwrap_or(false)
}

impl TrackedApproval {
    /// Finds the run that made the approval request. It reads bundles and asks no supervisor, since the one
    /// that has the request may be one that does not respond.
    pub fn find(home: &Home, id: &str) -> Option<Self> {
        let run = Live::list(home).into_iter().find(|run| has_asked(&run.description.bundle, id));
        let folder = match &run {
            Some(run) => run.description.bundle.clone(),
            None => {
                let latest = latest_runs(home).into_iter().take(LATEST);
                latest.map(|(_, run)| home.runs().join(run)).find(|folder| has_asked(folder, id))?
            }
        };
        Some(Self { id: id.to_owned(), run, follower: Follower::of(&Bundle::at(folder)).ok()? })
    }

    /// Gives the run a person's answer.
    pub fn answer(&self, answer: Answer) -> io::Result<Reception> {
        let Some(run) = &self.run else { return Ok(Reception::TooLate) };
        match run.order(Order::Answer(answer)) {
            Ok(answered) => Ok(answered.into()),
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => Ok(Reception::Queued),
            Err(error) => Err(error),
        }
    }

    /// What has become of the request so far.
    pub fn fate(&mut self) -> Option<Fate> {
        let is_live = self.run.as_ref().is_some_and(Live::is_alive);
        self.follower.fate(&self.id, is_live)
    }

    /// Waits until its fate is final, or until `timeout` has passed, and gives it as it then stands.
    pub fn fate_within(&mut self, timeout: Duration) -> Option<Fate> {
        let start = Instant::now();
        while !self.fate()?.is_final && start.elapsed() < timeout {
            std::thread::sleep(POLL_INTERVAL);
        }
        self.fate()
    }
}
