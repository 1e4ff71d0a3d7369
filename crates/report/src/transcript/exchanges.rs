//! Finds what is new in each call of a model, and which reply it goes on from.
//!
//! A call repeats its whole conversation, but agents rewrite the old messages as they go. So a call is tied to
//! the one before it by the last reply that it quotes, and not by a common start.

use std::collections::HashMap;

use evidence::{Bundle, Event, Record, digest};
use serde_json::Value;

use super::history::{History, Rewrite, Sent, Source, data};
use super::message::{Call, Message, Part, Role};

/// How many bytes of messages are held.
const MAX_HELD: usize = 32 << 20;
const PROMPTS: [&str; 4] = ["system", "instructions", "systemInstruction", "system_instruction"];
/// With one of these, the provider has the earlier messages.
const STORED_BEFORE: [&str; 3] = ["previous_response_id", "previous_interaction_id", "conversation"];
/// Claude Code starts its prompt with this line, which differs in every call.
const CHECKSUM: &str = "x-anthropic-billing-header: cc_version=";

/// One call of a model, and its reply.
pub(crate) struct Exchange {
    /// The `seq` of its `http.request` or `eval.call`.
    pub request: u64,
    /// The place of the exchange whose reply it goes on from.
    pub parent: Option<usize>,
    /// Its system prompt, unless that is its parent's.
    pub prompt: String,
    /// The messages since that reply.
    pub new: Vec<Message>,
    pub rewrite: Rewrite,
    pub offers_tools: bool,
    /// With the `seq` of its event.
    pub reply: Option<(u64, Message)>,
    prompt_digest: String,
}

#[derive(Default)]
pub(crate) struct Transcript {
    pub exchanges: Vec<Exchange>,
    /// It ends before the run does.
    pub is_cut: bool,
    /// The bundle lacks some messages, as it does when the contract keeps them out.
    pub has_holes: bool,
    history: History,
    /// The place of each call's exchange.
    places: HashMap<u64, usize>,
    /// The latest exchange whose reply has a mark, among those that offer tools and those that do not.
    replies: HashMap<(bool, String), usize>,
    last_of_a_harness: Option<u64>,
    held: usize,
}

/// What a model's message can be known by when it comes back, the surest first.
fn marks(message: &Message) -> impl Iterator<Item = String> {
    let ids = message.calls().filter_map(|call| call.id.clone());
    let calls = message.calls().map(|call| format!("{} {}", call.name, call.arguments));
    let words = Some(message.text().replace(char::is_whitespace, "")).filter(|text| !text.is_empty());
    ids.chain(calls.chain(words).map(|text| digest(text.as_bytes())))
}

fn prompt_in(settings: &Value) -> String {
    let prompt = PROMPTS.iter().find_map(|key| settings.get(key)).map(|own| Message::read(own).text());
    let prompt = prompt.unwrap_or_default();
    Vec::from_iter(prompt.lines().filter(|line| !line.starts_with(CHECKSUM))).join("\n")
}

impl Transcript {
    pub fn add(&mut self, bundle: &Bundle, Record { seq, event, .. }: &Record) {
        match event {
            Event::ModelRequest { .. } | Event::EvalCall { .. } if self.held > MAX_HELD => self.is_cut = true,
            Event::ModelRequest { request, settings, continues, kept, messages, .. } => {
                let messages = messages.iter().cloned().map(Source::Kept).collect();
                let sent = Sent { continues: *continues, kept: *kept, messages };
                self.ask(bundle, *request, sent, &data(bundle, settings).unwrap_or_default());
            }
            Event::ModelResponse { request, text, thinking, tool_calls, .. } => {
                let calls = tool_calls
                    .iter()
                    .map(|own| Call::new(own.id.clone(), own.name.clone(), own.arguments.as_str().into()));
                let parts = [
                    (!thinking.is_empty()).then(|| Part::Thinking(thinking.clone())),
                    (!text.is_empty()).then(|| Part::Text(text.clone())),
                ];
                let parts = parts.into_iter().flatten().chain(calls.map(Part::Call)).collect();
                self.held += text.len()
                    + thinking.len()
                    + tool_calls.iter().map(|own| own.arguments.len()).sum::<usize>();
                self.answer(*request, *seq, Message { role: Role::Model, parts });
            }
            Event::EvalCall { kept, messages, reply, .. } => {
                self.held = self.held.saturating_add(reply.size as usize);
                let [messages, reply] = [messages, reply].map(|own| data(bundle, own).unwrap_or_default());
                self.has_holes |= !messages.is_array();
                let messages = messages.as_array().into_iter().flatten().cloned().map(Source::Read).collect();
                let sent = Sent { continues: self.last_of_a_harness.replace(*seq), kept: *kept, messages };
                self.ask(bundle, *seq, sent, &Value::Null);
                let parts = Message::read(reply.pointer("/choices/0/message").unwrap_or(&reply)).parts;
                self.answer(*seq, *seq, Message { role: Role::Model, parts });
            }
            _ => {}
        }
    }

    /// The message, and whether it is a list of tools.
    fn message(&mut self, bundle: &Bundle, request: u64, at: usize) -> Option<(Message, bool)> {
        let value = self.history.message(request, at)?.read(bundle)?;
        self.held += size_of::<Message>() + value.to_string().len();
        Some((Message::read(&value), value.get("tools").is_some()))
    }

    /// What the first `length` messages of a call have that the exchange at `parent` had not.
    fn rewrite(&mut self, bundle: &Bundle, call: (u64, usize), parent: usize) -> Rewrite {
        let Some(Exchange { request, reply, .. }) = self.exchanges.get(parent) else {
            return Rewrite::default();
        };
        let rewrite = self.history.rewrite(bundle, call, (*request, reply.as_ref().map(|(_, reply)| reply)));
        self.held += rewrite.messages.iter().map(Message::size).sum::<usize>();
        rewrite
    }

    fn ask(&mut self, bundle: &Bundle, request: u64, sent: Sent, settings: &Value) {
        let has_tools = ["/tools/0", "/toolConfig/tools/0", "/functions/0"]
            .iter()
            .any(|at| settings.pointer(at).is_some());
        // An agent that rewrites the replies too can still be followed if it has kept all of an earlier call.
        let is_kept =
            |earlier: &u64| self.history.0.get(earlier).is_some_and(|own| own.length() <= sent.kept);
        let extended = sent.continues.filter(is_kept).and_then(|earlier| self.places.get(&earlier).copied());
        let length = sent.length();
        self.history.0.insert(request, sent);
        self.places.insert(request, self.exchanges.len());
        let (mut new, mut parent, mut lists_tools, mut is_history) = (Vec::new(), None, false, false);
        let mut rewrite = Rewrite::default();
        for at in (0..length).rev() {
            let Some((message, is_a_list_of_tools)) = self.message(bundle, request, at) else {
                (self.has_holes, parent) = (true, extended);
                break;
            };
            if message.role == Role::Model && !is_history {
                parent = marks(&message)
                    .find_map(|mark| self.replies.get(&(has_tools, mark)).copied())
                    .or(extended);
                if let Some(parent) = parent {
                    rewrite = self.rewrite(bundle, (request, at + 1), parent);
                    break;
                }
                is_history = true;
            }
            lists_tools |= is_a_list_of_tools;
            new.push(message);
        }
        new.reverse();
        if parent.is_none()
            && STORED_BEFORE.iter().any(|key| settings.get(key).is_some_and(|own| !own.is_null()))
        {
            let mut ids = new.iter().flat_map(Message::results).filter_map(|result| result.id.clone());
            let answered = ids.find_map(|id| self.replies.get(&(has_tools, id)).copied());
            parent = answered.or_else(|| self.exchanges.iter().rposition(|own| own.reply.is_some()));
        }
        let (prompt, before) = (prompt_in(settings), parent.and_then(|at| self.exchanges.get(at)));
        let prompt_digest = digest(prompt.as_bytes());
        let prompt =
            if before.is_some_and(|own| own.prompt_digest == prompt_digest) { String::new() } else { prompt };
        self.held += size_of::<Exchange>() + prompt.len();
        let offers_tools = has_tools || lists_tools;
        self.exchanges.push(Exchange {
            request,
            parent,
            prompt,
            new,
            rewrite,
            offers_tools,
            reply: None,
            prompt_digest,
        });
    }

    fn answer(&mut self, request: u64, seq: u64, reply: Message) {
        let Some(at) = self.places.get(&request).copied() else { return };
        let Some(exchange) = self.exchanges.get_mut(at) else { return };
        for mark in marks(&reply) {
            self.replies.insert((exchange.offers_tools, mark.clone()), at);
            self.replies.entry((!exchange.offers_tools, mark)).or_insert(at);
        }
        exchange.reply = Some((seq, reply));
    }
}
