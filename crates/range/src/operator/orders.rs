//! Carries out what the operator asks of a live run on its control socket, but for a stop.

use control::Order;
use serde_json::{Value, json};

use crate::switch::KillSwitch;

/// Null if there is nothing to act on.
pub(crate) fn obey(switch: &KillSwitch, order: Order) -> Value {
    let Some(gateway) = switch.gateway() else { return Value::Null };
    match order {
        Order::Pending => json!(gateway.pending()),
        Order::Outgoing { id } => json!(gateway.outgoing(&id)),
        Order::Answer { id, approves, by, note } => json!(gateway.answer(&id, approves, by, note)),
        Order::Shadow { by } => json!(gateway.drop_to_shadow(by).map(contract::Stage::name)),
    }
}
