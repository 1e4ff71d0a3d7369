//! Carries out what the operator asks of a live run on its control socket, but for a stop.

use control::Order;
use serde_json::{Value, json};

use super::exec::Execs;
use super::snapshots::Snapshots;
use super::sync::Syncs;
use super::widening::Widening;
use crate::switch::KillSwitch;

/// What the operator can do while the agent runs, and no longer.
#[derive(Clone, Default)]
pub(crate) struct Operator {
    pub execs: Execs,
    pub widening: Widening,
    pub syncs: Syncs,
    pub snapshots: Snapshots,
}

/// Null if there is nothing to act on.
pub(crate) fn obey(
    switch: &KillSwitch,
    Operator { widening, syncs, execs, snapshots }: &Operator,
    order: Order,
) -> Value {
    let Some(gateway) = switch.gateway() else { return Value::Null };
    match order {
        Order::Pending => json!(gateway.pending()),
        Order::Outgoing { id } => json!(gateway.outgoing(&id)),
        Order::Answer(answer) => json!(gateway.answer(answer)),
        Order::Allow { rules, flag, by } => json!(widening.allow(rules, flag, by)),
        Order::Publish { port, by } => json!(widening.publish(port, by)),
        Order::Sync { by, insists } => json!(syncs.ask(by, insists)),
        Order::Phase { open } => json!(widening.enter_phase(open)),
        Order::Pause { host } => json!(execs.pause(&host)),
        Order::Snapshot { name } => json!(snapshots.save(&name)),
        Order::Note(note) => json!(widening.note(note)),
        Order::Shadow { by } => json!(gateway.drop_to_shadow(by).map(contract::Stage::name)),
    }
}
