//! What a request says of its own bill, and the most that it can use. That counts where its reply gives no count.

use std::collections::HashMap;
use std::time::Duration;

use contract::{Serving, Tokens};
use policy::Api;
use serde_json::{Map, Value};

use super::call::Call;
use super::json::{items, text_at};
use super::screen::snake;
use super::usage::{is_a_region, tier};

/// The largest context of any model in the list of prices, and the longest answer.
const FULL_CONTEXT: u64 = 1_050_000;
const LONGEST_ANSWER: u64 = 128_000;
/// A picture's tokens follow its pixels and not its bytes. With `gpt-4o-mini`, it can have 48,169.
const FOR_A_PICTURE: u64 = 50_000;
/// Providers add their own instructions on how to use tools.
const FOR_TOOLS: u64 = 10_000;
/// How fast a model is taken to reason where that cannot be seen.
const TOKENS_PER_MILLISECOND: u64 = 1;
/// How long a provider is taken to go on once its stream has been closed.
const TIME_TO_NOTICE: Duration = Duration::from_secs(2);
/// Past this, the memory starts again, and an earlier reply counts as a full context.
const MAX_STORED: usize = 1 << 16;

/// How many tokens each reply's conversation has, by the id with which a later call can go on from it.
#[derive(Default)]
pub(super) struct Stored(HashMap<String, u64>);

impl Stored {
    pub fn add(&mut self, id: String, tokens: u64) {
        if self.0.len() > MAX_STORED {
            self.0.clear();
        }
        self.0.insert(id, tokens);
    }
}

/// How a reply that gave no final count came to its end.
#[derive(Clone, Copy)]
pub(super) enum End {
    /// It was all there after this long.
    Finished(Duration),
    /// Its stream was closed after this long.
    Cut(Duration),
    /// The provider may have gone on to the end without anyone hearing it.
    Unheard,
}

pub(super) struct Asked {
    pub serving: Serving,
    pub candidates: u64,
    pub may_cache_long: bool,
    /// The provider stops when the reply is closed.
    pub stops_with_stream: bool,
    /// The provider may add to the input on its way, with its tools or by compacting it.
    pub may_grow: bool,
    pub always_searches: bool,
    most_input: u64,
    /// Of each candidate.
    most_output: u64,
}

impl Asked {
    pub fn of(call: &Call, stored: &Stored) -> Self {
        let body = &call.body;
        let config = field(body, &["generation_config", "inference_config"]).unwrap_or(body);
        let number = |names| field(config, names).and_then(Value::as_u64);
        let word = |names| field(body, names).and_then(Value::as_str);
        let mut input = Input { most: call.bytes.len() as u64, ..Input::default() };
        input.walk(body);
        let earlier = ["/previous_response_id", "/previous_interaction_id", "/thread/previous_message_id"];
        let earlier = earlier.into_iter().find_map(|place| text_at(body, place));
        let held = match field(body, &["conversation", "cached_content", "prompt", "continuation_token"]) {
            Some(_) => FULL_CONTEXT,
            None => earlier.map_or(0, |id| stored.0.get(id).copied().unwrap_or(FULL_CONTEXT)),
        };
        let edits = body.get("context_management").map(|all| all.get("edits").unwrap_or(all));
        let compacts = |edit: &Value| text_at(edit, "/type").is_some_and(|kind| kind.starts_with("compact"));
        let may_grow = call.findings.provider_acts || items(edits).iter().any(compacts);
        let tools = if field(body, &["tools", "tool_config", "functions"]).is_some() { FOR_TOOLS } else { 0 };
        let most_input =
            if may_grow { FULL_CONTEXT } else { input.most.saturating_add(held).saturating_add(tools) };
        let is_a_batch = call.api == Api::Embeddings;
        let longest = number(&["max_completion_tokens", "max_output_tokens", "max_tokens"]);
        Self {
            serving: Serving {
                tier: word(&["speed", "service_tier"])
                    .or(text_at(body, "/serviceTier/type"))
                    .and_then(tier)
                    .unwrap_or_default(),
                is_regional: call.is_regional || word(&["inference_geo"]).is_some_and(is_a_region),
            },
            candidates: number(&["n", "candidate_count"]).unwrap_or(1).max(1),
            may_cache_long: input.may_cache_long,
            stops_with_stream: call.streams && body.get("background") != Some(&Value::Bool(true)),
            may_grow,
            always_searches: call.api == Api::Chat && call.findings.provider_acts,
            most_input: if is_a_batch { most_input } else { most_input.min(FULL_CONTEXT) },
            most_output: if is_a_batch { 0 } else { longest.unwrap_or(LONGEST_ANSWER) },
        }
    }

    /// Raises the input in `tokens` to the most that there can have been, at the dearest of its prices.
    pub fn raise_input(&self, tokens: &mut Tokens) {
        let more = self.most_input.saturating_sub(tokens.input);
        tokens.input += more;
        tokens.cache_write = tokens.cache_write.saturating_add(more);
        if self.may_cache_long {
            tokens.cache_write_long = tokens.cache_write_long.saturating_add(more);
        }
    }

    /// The most output that there can have been besides what was heard.
    pub fn unseen_output(&self, end: End) -> u64 {
        let span = match end {
            End::Finished(span) => span,
            End::Cut(span) => span + TIME_TO_NOTICE,
            End::Unheard => Duration::MAX,
        };
        let in_that_time =
            u64::try_from(span.as_millis()).unwrap_or(u64::MAX).saturating_mul(TOKENS_PER_MILLISECOND);
        in_that_time.min(self.most_output).saturating_mul(self.candidates)
    }
}

/// The first of these fields that is set, under either of Gemini's spellings.
fn field<'a>(holder: &'a Value, names: &[&str]) -> Option<&'a Value> {
    let fields = holder.as_object()?;
    let named = |name: &&str| fields.iter().find(|(key, value)| !value.is_null() && snake(key) == *name);
    names.iter().find_map(named).map(|(_, value)| value)
}

#[derive(Default)]
struct Input {
    /// A token holds at least one byte, in any language, so this starts as the request's size.
    most: u64,
    may_cache_long: bool,
}

impl Input {
    /// JSON's own depth limit bounds this recursion.
    fn walk(&mut self, value: &Value) {
        match value {
            Value::Array(items) => items.iter().for_each(|item| self.walk(item)),
            Value::Object(fields) => {
                self.may_cache_long |= matches!(text_at(value, "/ttl"), Some("1h" | "12h"));
                self.file(fields);
                for field in fields.values() {
                    self.walk(field);
                }
            }
            Value::String(text) if text.starts_with("data:image/") => self.picture(text),
            _ => {}
        }
    }

    /// A document, a recording or something that the provider keeps can be far larger than its bytes here.
    fn file(&mut self, fields: &Map<String, Value>) {
        let text = |keys: &[&str]| keys.iter().find_map(|key| fields.get(*key)?.as_str());
        let is_elsewhere =
            text(&["file_id", "file_data"]).is_some() || text(&["type"]) == Some("item_reference");
        match (text(&["media_type", "mimeType", "mime_type", "format"]), text(&["data"])) {
            (Some(kind), Some(data)) if kind.starts_with("image/") => self.picture(data),
            (Some(kind), Some(_)) if !kind.starts_with("text/") => self.most += FULL_CONTEXT,
            (Some("gif" | "jpeg" | "png" | "webp"), None) => {
                self.picture(
                    fields.get("source").and_then(|source| text_at(source, "/bytes")).unwrap_or_default(),
                );
            }
            (Some(_), None) if fields.contains_key("source") => self.most += FULL_CONTEXT,
            _ if is_elsewhere => self.most += FULL_CONTEXT,
            _ => {}
        }
    }

    fn picture(&mut self, encoded: &str) {
        self.most = self.most.saturating_sub(encoded.len() as u64) + FOR_A_PICTURE;
    }
}
