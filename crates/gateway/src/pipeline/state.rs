//! What all the requests of one run share.

use std::sync::Arc;

use evidence::Content;
use tokio_util::task::TaskTracker;

use super::simulator::Simulator;
use crate::approvals::Queue;
use crate::inspect::Examiner;
use crate::judge::Judge;
use crate::judge::retries::Retries;
use crate::link::Supervisor;
use crate::message::room::Room;
use crate::upstream::Connector;

pub(crate) struct Pipeline {
    pub examiner: Examiner,
    pub judge: Judge,
    pub approvals: Queue,
    pub connector: Connector,
    pub supervisor: Arc<Supervisor>,
    pub simulator: Arc<dyn Simulator>,
    pub retries: Retries,
    /// The memory that bodies may take together.
    pub room: Room,
    /// The renewals of OAuth tokens that are under way.
    pub refreshes: TaskTracker,
}

impl Pipeline {
    /// Keeps as much of these bytes as the bundle keeps of a body.
    pub fn keep_body(&self, bytes: &[u8], is_withheld: bool) -> Content {
        if is_withheld {
            Content::withheld(bytes.len() as u64)
        } else {
            self.supervisor.keep(bytes, self.judge.body_cap())
        }
    }
}
