//! The operator's hand on a live gateway. It works from any thread.

use std::path::Path;
use std::sync::Arc;

use contract::{AGENT, Destination, Rule, Stage, ToolRules, UrlHost};
use evidence::{ApprovalRequest, Client, Event, Log, Outgoing};
use policy::{Action, Policy, Spent};

use super::orders::Orders;
use crate::dialler::Dialler;
use crate::link::channel::Attached;
use crate::link::front::{Admitted, FrontSettings};
use crate::link::messages::{FromSupervisor, Order};
use crate::policies::Policies;

/// Stops a gateway, widens it, drops it to shadow, and answers its approval requests.
#[derive(Clone)]
pub struct Switch {
    pub(super) dialler: Arc<Dialler>,
    pub(super) orders: Arc<Orders>,
    pub(super) log: Log,
    pub(super) policy: Arc<Policies>,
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

    /// Adds rules for the agent, once `event` is on the disk. It refuses those that would change nothing, or
    /// that are not for the outside.
    pub fn widen(&self, rules: Vec<Rule>, event: Event) -> Result<(), String> {
        let wider = self.policy.with(&rules);
        for rule in rules.iter().filter(|rule| rule.allows()) {
            if Policy::is_too_wide(rule) {
                return Err("one rule covers at most 256 addresses".to_owned());
            }
            let Destination::Name(name) = &rule.to else { continue };
            if !wider.is_outside(&UrlHost::Name(name.clone())) {
                return Err(format!("`{name}` is in the range, and only its contract has rules for that"));
            }
            let decision = wider.decide(AGENT, &Action::Lookup(name), Spent::default());
            if !decision.is_allowed() {
                return Err(format!(
                    "its contract denies `{name}`, by {}",
                    decision.rule().unwrap_or("a rule")
                ));
            }
        }
        self.change_rules(Vec::new(), rules, event)
    }

    /// Records `event`, takes away the rules with the labels in `gone`, and adds `rules`.
    pub fn change_rules(&self, gone: Vec<String>, rules: Vec<Rule>, event: Event) -> Result<(), String> {
        self.record_for_good(event)?;
        self.policy.change(&gone, rules.clone());
        self.have_it_listen(Order::ChangeRules { gone, rules })
    }

    fn record_for_good(&self, event: Event) -> Result<(), String> {
        let is_durable = self.log.append(event).is_some_and(|seq| self.log.make_durable(seq, None));
        is_durable.then_some(()).ok_or_else(|| "it cannot be recorded".to_owned())
    }

    /// Has a guard serve its clients.
    pub fn open_front(&self, settings: FrontSettings) -> Result<(), String> {
        self.have_it_listen(Order::OpenFront(settings))
    }

    /// Records `event`, and gives a guard these rules and these clients.
    pub fn reload(&self, rules: ToolRules, clients: Vec<Admitted>, event: Event) -> Result<(), String> {
        self.record_for_good(event)?;
        self.orders.give(Order::Reload(rules.into(), clients)).wait().map_err(|error| error.to_string())
    }

    /// Has a guard take no more calls, and waits a while for those that it has taken.
    pub fn close_front(&self) {
        _ = self.orders.give(Order::CloseFront).wait::<()>();
    }

    pub(super) fn have_it_listen(&self, order: Order) -> Result<(), String> {
        self.orders.give(order).wait().map_err(|error| error.to_string())?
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

    /// `None` if no such approval request is pending.
    pub fn answer(&self, answer: evidence::Answer) -> Option<evidence::Answered> {
        self.orders.give(Order::Answer(answer)).wait().ok()?
    }
}
