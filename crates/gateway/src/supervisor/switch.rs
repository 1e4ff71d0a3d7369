//! The operator's hand on a live gateway. It works from any thread.

use std::path::Path;
use std::sync::Arc;

use contract::Stage;
use evidence::{ApprovalRequest, Client, Log, Outgoing};

use super::orders::Orders;
use crate::dialler::Dialler;
use crate::link::channel::Attached;
use crate::link::messages::{FromSupervisor, Order};

/// Stops a gateway, drops it to shadow, and answers its approval requests.
#[derive(Clone)]
pub struct Switch {
    pub(super) dialler: Arc<Dialler>,
    pub(super) orders: Arc<Orders>,
    pub(super) log: Log,
}

impl Switch {
    /// Once this returns no byte leaves, not even one that was queued. It waits for nothing, so it works with
    /// a gateway that is stuck.
    pub fn cut(&self) {
        self.dialler.cut();
        self.orders.tell(&FromSupervisor::Stopped, Attached::default());
    }

    /// Once this returns, no byte of a write leaves. Gives the stage that the run was in, or `None` if the
    /// gateway did not answer.
    pub fn drop_to_shadow(&self, by: String) -> Option<Stage> {
        let before = self.orders.give(Order::DropToShadow { by }).wait().ok();
        if before.is_none() {
            self.dialler.end_writes();
        }
        before
    }

    /// The approval requests that have no answer yet, oldest first. `None` if the gateway did not answer.
    pub fn pending(&self) -> Option<Vec<(ApprovalRequest, Client)>> {
        self.orders.give(Order::ListApprovals).wait().ok()
    }

    /// What a pending approval request would send.
    pub fn outgoing(&self, id: &str) -> Option<Outgoing> {
        self.orders.give(Order::ShowApproval { id: id.to_owned() }).wait().ok()?
    }

    /// The folder of the bundle, whose events say what becomes of an answer.
    pub fn bundle(&self) -> &Path {
        self.log.folder()
    }

    /// Gives whether a client still waits. `None` if no such approval request is pending.
    pub fn answer(&self, id: &str, approves: bool, by: String, note: Option<String>) -> Option<bool> {
        self.orders.give(Order::Answer { id: id.to_owned(), approves, by, note }).wait().ok()?
    }
}
