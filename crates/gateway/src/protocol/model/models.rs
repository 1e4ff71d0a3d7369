//! What the gateway remembers from one call to a model to the next.

use std::sync::{Arc, Mutex};

use contract::Server;
use evidence::Event;
use policy::Policy;

use super::asked::{Asked, Stored};
use super::call::Call;
use super::history::{History, Turn};
use super::listener::Listener;
use super::{script, speech};
use crate::message::body::Response;
use crate::pipeline::{Pipeline, replies};
use crate::sync::lock;

#[derive(Default)]
pub(crate) struct Models {
    history: Mutex<History>,
    /// The place in the model's script.
    next_turn: Mutex<usize>,
    stored: Arc<Mutex<Stored>>,
}

impl Models {
    /// The scripted model's answer.
    pub fn answer_from_script(&self, policy: &Policy, call: &Call) -> Response {
        let turns = match policy.model_of(call.provider).map(|model| &model.server) {
            Some(Server::Script(script)) => script.turns.as_slice(),
            _ => &[],
        };
        let said =
            call.api.is_inference().then(|| script::next(turns, &mut lock(&self.next_turn), &call.body));
        let (content_type, body) = speech::speak(call, &said.unwrap_or_default());
        replies::with_body(content_type, body)
    }

    /// Records the call, and gives what will record its reply. `None` for what is no inference.
    pub fn record(&self, pipeline: &Arc<Pipeline>, request: u64, call: Call) -> Option<Listener> {
        if !call.api.is_inference() {
            return None;
        }
        let asked = Asked::of(&call, &lock(&self.stored));
        let Call { provider, api, model, hides_usage, body, findings, .. } = call;
        let Turn { continues, kept, messages, settings, attachments } =
            lock(&self.history).add(&pipeline.supervisor, request, body);
        let price = model.as_deref().and_then(|name| pipeline.judge.policy.price(name));
        let (provider, removed) = (provider.name().to_owned(), findings.removed);
        pipeline.supervisor.record(Event::ModelRequest {
            request,
            provider,
            model,
            removed,
            settings,
            continues,
            kept,
            messages,
            attachments,
        });
        Some(Listener::new(pipeline.clone(), self.stored.clone(), request, api, asked, price, hides_usage))
    }
}
