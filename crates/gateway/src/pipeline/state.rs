//! What all the requests of one run share.

use std::sync::Arc;

use evidence::Content;
use tokio_util::task::TaskTracker;

use super::simulator::Simulator;
use crate::approvals::Queue;
use crate::inspect::Examiner;
use crate::judge::Judge;
use crate::judge::rates::Rates;
use crate::judge::retries::Retries;
use crate::link::Supervisor;
use crate::message::room::Room;
use crate::upstream::Connector;

pub(crate) struct Pipeline {
    pub examiner: Arc<Examiner>,
    pub judge: Judge,
    pub approvals: Arc<Queue>,
    pub connector: Arc<Connector>,
    pub supervisor: Arc<Supervisor>,
    pub simulator: Arc<dyn Simulator>,
    pub retries: Arc<Retries>,
    /// The memory that bodies may take together.
    pub room: Room,
    /// The renewals of OAuth tokens that are under way.
    pub refreshes: TaskTracker,
}

impl Pipeline {
    /// The same pipeline with a judge of its own, for one run of a guard's client.
    pub fn for_a_client(&self, rates: Rates) -> Self {
        Self {
            judge: self.judge.for_a_client(rates),
            examiner: self.examiner.clone(),
            approvals: self.approvals.clone(),
            connector: self.connector.clone(),
            supervisor: self.supervisor.clone(),
            simulator: self.simulator.clone(),
            retries: self.retries.clone(),
            room: self.room.clone(),
            refreshes: self.refreshes.clone(),
        }
    }

    /// Keeps as much of these bytes as the bundle keeps of a body.
    pub fn keep_body(&self, bytes: &[u8], is_withheld: bool) -> Content {
        if is_withheld {
            Content::withheld(bytes.len() as u64)
        } else {
            self.supervisor.keep(bytes, self.judge.body_cap())
        }
    }
}
