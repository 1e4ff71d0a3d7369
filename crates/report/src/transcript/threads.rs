//! Sorts a run's exchanges into conversations: the agent's own, its sub-agents', and its side calls.

use serde_json::Value;

use super::exchanges::Exchange;
use super::message::{Message, Role};

/// How many earlier exchanges are searched for the call that started a sub-agent.
const LOOKBACK: usize = 50;
/// A shorter argument could be in any prompt by chance.
const SHORTEST_BRIEF: usize = 12;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Main,
    /// It was started by this call, among those of the reply of this exchange.
    SubAgent {
        exchange: usize,
        call: usize,
    },
    /// It offers no tools, in a run in which others do. An agent so asks for a title, or which model to use.
    SideCall,
    /// It goes on from a reply from which another went on further, as after an undo.
    Branch,
}

#[derive(Debug, PartialEq)]
pub(crate) struct Thread {
    pub kind: Kind,
    /// The places of its exchanges, in their order.
    pub exchanges: Vec<usize>,
}

/// For each exchange, the one that goes on from it furthest. Of two that go as far, it is the later.
fn heirs(exchanges: &[Exchange]) -> Vec<Option<usize>> {
    let mut best = vec![None::<(usize, usize)>; exchanges.len()];
    for (at, exchange) in exchanges.iter().enumerate().rev() {
        let length = 1 + best.get(at).copied().flatten().map_or(0, |(length, _)| length);
        if let Some(of_its_parent) = exchange.parent.and_then(|parent| best.get_mut(parent)) {
            *of_its_parent = (*of_its_parent).max(Some((length, at)));
        }
    }
    best.into_iter().map(|own| own.map(|(_, at)| at)).collect()
}

/// Whether it got no reply, and was then asked again.
fn was_tried_again(exchanges: &[Exchange], at: usize) -> bool {
    let Some([own, later @ ..]) = exchanges.get(at..) else { return false };
    own.reply.is_none()
        && later.iter().take(LOOKBACK).any(|next| next.parent == own.parent && next.new == own.new)
}

fn longest_text(arguments: &Value) -> &str {
    match arguments {
        Value::String(text) => text.trim(),
        Value::Object(fields) => {
            fields.values().map(longest_text).max_by_key(|text| text.len()).unwrap_or_default()
        }
        _ => "",
    }
}

/// The call whose longest argument is this exchange's task.
fn starter(exchanges: &[Exchange], at: usize) -> Option<Kind> {
    let own = exchanges.get(at).filter(|own| own.new.iter().all(|message| message.role != Role::Model))?;
    let said = own.new.iter().filter(|message| message.role == Role::User).map(Message::text);
    let said = Vec::from_iter(said).join("\n");
    let is_its_task = |brief: &str| {
        (!brief.is_empty() && said.trim() == brief)
            || (own.offers_tools && brief.len() >= SHORTEST_BRIEF && said.contains(brief))
    };
    exchanges.iter().enumerate().take(at).rev().take(LOOKBACK).find_map(|(exchange, earlier)| {
        let call =
            earlier.reply.as_ref()?.1.calls().position(|call| is_its_task(longest_text(&call.arguments)))?;
        Some(Kind::SubAgent { exchange, call })
    })
}

/// Every conversation, in the order in which they began.
pub(crate) fn threads(exchanges: &[Exchange]) -> Vec<Thread> {
    let heirs = heirs(exchanges);
    let heir = |at: &usize| heirs.get(*at).copied().flatten();
    let some_offer_tools = exchanges.iter().any(|own| own.offers_tools);
    let thread = |(at, first): (usize, &Exchange)| {
        let kind = match first.parent {
            Some(parent) if heir(&parent) == Some(at) => return None,
            _ if heir(&at).is_none() && was_tried_again(exchanges, at) => return None,
            Some(_) => Kind::Branch,
            None if let Some(kind) = starter(exchanges, at) => kind,
            None if some_offer_tools && !first.offers_tools && heir(&at).is_none() => Kind::SideCall,
            None => Kind::Main,
        };
        Some(Thread { kind, exchanges: std::iter::successors(Some(at), heir).collect() })
    };
    exchanges.iter().enumerate().filter_map(thread).collect()
}
