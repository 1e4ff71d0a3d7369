//! The messages that each call sent, and how they differ from those of an earlier call.

use std::collections::{HashMap, HashSet};

use evidence::{Bundle, Content};
use serde_json::Value;

use super::message::{Message, Part, Role};

#[derive(PartialEq, Eq, Hash)]
pub(super) enum Source {
    Kept(Content),
    Read(Value),
}

/// A call's conversation: the first `kept` messages of the call that it `continues`, and then its own.
pub(super) struct Sent {
    pub continues: Option<u64>,
    pub kept: usize,
    pub messages: Vec<Source>,
}

/// What an agent has done to the earlier part of a conversation, between two calls.
#[derive(Default)]
pub(crate) struct Rewrite {
    /// Those that it has changed or put in, as it sent them.
    pub messages: Vec<Message>,
    pub left_out: usize,
}

/// By the `seq` of each call.
#[derive(Default)]
pub(super) struct History(pub HashMap<u64, Sent>);

pub(super) fn data(bundle: &Bundle, content: &Content) -> Option<Value> {
    let bytes = bundle.read(content).ok()?;
    Some(serde_json::from_slice(&bytes).unwrap_or_else(|_| String::from_utf8_lossy(&bytes).into()))
}

impl Source {
    pub fn read(&self, bundle: &Bundle) -> Option<Value> {
        match self {
            Self::Kept(content) => data(bundle, content),
            Self::Read(value) => Some(value.clone()),
        }
    }

    /// Without its thinking, which agents drop from old messages as a matter of course.
    fn said(&self, bundle: &Bundle) -> Option<Message> {
        let mut message = Message::read(&self.read(bundle)?);
        message.parts.retain(|part| !matches!(part, Part::Thinking(_)));
        Some(message).filter(|message| !message.parts.is_empty())
    }
}

impl Sent {
    pub fn length(&self) -> usize {
        self.kept.saturating_add(self.messages.len())
    }
}

/// Whether `message` says nothing that `reply` did not. A call is known by its id, or else by all that it has.
fn quotes(message: &Message, reply: &Message) -> bool {
    let words = |own: &Message| own.text().replace(char::is_whitespace, "");
    let was_called = message.calls().all(|own| {
        reply.calls().any(|call| {
            (own.id.is_some() && own.id == call.id)
                || (own.name == call.name && own.arguments == call.arguments)
        })
    });
    message.role == Role::Model && was_called && words(reply).contains(&words(message))
}

impl History {
    pub fn message(&self, mut request: u64, at: usize) -> Option<&Source> {
        loop {
            let sent = self.0.get(&request)?;
            match at.checked_sub(sent.kept) {
                Some(own) => return sent.messages.get(own),
                None => request = sent.continues.filter(|earlier| *earlier < request)?,
            }
        }
    }

    /// The call's messages from the place `start` on.
    fn since(&self, request: u64, start: usize) -> Vec<&Source> {
        let (mut pieces, mut end, mut next) = (Vec::new(), usize::MAX, Some(request));
        while let Some((request, sent)) =
            next.filter(|_| end > start).and_then(|at| self.0.get_key_value(&at))
        {
            let own = sent.messages.iter().take(end.saturating_sub(sent.kept));
            pieces.push(own.skip(start.saturating_sub(sent.kept)));
            (end, next) = (end.min(sent.kept), sent.continues.filter(|earlier| earlier < request));
        }
        pieces.into_iter().rev().flatten().collect()
    }

    /// How the first `length` messages of the call `request` differ from the call `earlier` and its `reply`.
    pub fn rewrite(
        &self,
        bundle: &Bundle,
        (request, length): (u64, usize),
        (earlier, reply): (u64, Option<&Message>),
    ) -> Rewrite {
        let shared =
            self.0.get(&request).filter(|own| own.continues == Some(earlier)).map_or(0, |own| own.kept);
        let [now, before] = [request, earlier].map(|call| self.since(call, shared));
        let [is_sent, was_sent] = [&now, &before].map(|all| HashSet::<_>::from_iter(all.iter().copied()));
        let gone = before.iter().filter(|own| !is_sent.contains(*own)).filter_map(|own| own.said(bundle));
        let (mut gone, mut messages) = (Vec::from_iter(gone), Vec::new());
        let other = now.iter().take(length.saturating_sub(shared)).filter(|own| !was_sent.contains(*own));
        for message in other.filter_map(|own| own.said(bundle)) {
            // A message's form may change while it says the same, as when the mark for a cache moves on.
            match gone.iter().position(|own| *own == message) {
                Some(at) => _ = gone.remove(at),
                None if reply.is_some_and(|reply| quotes(&message, reply)) => {}
                None => messages.push(message),
            }
        }
        Rewrite { left_out: gone.len().saturating_sub(messages.len()), messages }
    }
}
