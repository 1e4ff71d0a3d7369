//! The operator's hand on a live gateway. It works from any thread, even if the gateway's own are stuck.

use std::path::Path;
use std::sync::Arc;

use contract::Stage;
use evidence::{ApprovalRequest, Client, Event, Outgoing};

use crate::Shared;

#[derive(Clone)]
pub struct Switch(pub(crate) Arc<Shared>);

impl Switch {
    /// Once this returns, no byte leaves, not even one that was queued, and every request is denied.
    pub fn cut(&self) {
        self.0.dialler.cut();
        self.0.judge.stop();
    }

    /// Once this returns, no byte of a write leaves. Gives the stage that the run was in.
    pub fn drop_to_shadow(&self, by: String) -> Stage {
        let before = self.0.judge.policy.stage(self.0.judge.spent());
        if before > Stage::Shadow {
            self.0.judge.drop_to_shadow();
            self.0.dialler.end_writes();
            self.0.log.append(Event::RunStage { stage: Stage::Shadow.name().to_owned(), by });
            self.0.desk.withdraw(false);
        }
        before
    }

    /// The approval requests that have no answer yet, oldest first.
    pub fn pending(&self) -> Vec<(ApprovalRequest, Client)> {
        if self.0.judge.spent().stopped { Vec::new() } else { self.0.desk.pending() }
    }

    /// What a pending approval request would send.
    pub fn outgoing(&self, id: &str) -> Option<Outgoing> {
        self.0.desk.outgoing(id)
    }

    /// The folder of the bundle, whose events say what becomes of an answer.
    pub fn bundle(&self) -> &Path {
        self.0.log.folder()
    }

    /// Gives whether a client still waits. `None` if no such approval request is pending.
    pub fn answer(&self, id: &str, approves: bool, by: String, note: Option<String>) -> Option<bool> {
        (!self.0.judge.spent().stopped).then(|| self.0.desk.answer(id, approves, by, note)).flatten()
    }
}
