//! What a client's message asks for.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use contract::{Offering, ToolServer, Verbatim};
use hyper::{HeaderMap, StatusCode};
use serde_json::{Value, json};

/// They do nothing but keep the conversation going, or list what there is.
const PLAIN: &[&str] = &[
    "initialize",
    "server/discover",
    "ping",
    "tools/list",
    "resources/list",
    "resources/templates/list",
    "resources/unsubscribe",
    "prompts/list",
    "completion/complete",
    "logging/setLevel",
    "subscriptions/listen",
    "tasks/get",
    "tasks/result",
    "tasks/list",
    "tasks/cancel",
    "tasks/update",
];
const KEYS: &[&str] = &["method", "params", "name", "arguments", "uri", "notifications", "ref"];
const SUBSCRIPTIONS: &str = "resourceSubscriptions";
pub(crate) const MAX_DISPATCHERS: usize = 7;
const REFUSED: i32 = -32_003;
const INVALID: Flaw = (StatusCode::BAD_REQUEST, -32_600);
const MISMATCH: Flaw = (StatusCode::BAD_REQUEST, -32_020);
const NO_METHOD: i32 = -32_601;
const BAD_PARAMS: i32 = -32_602;

/// The status and the error code that a server would give.
type Flaw = (StatusCode, i32);

#[derive(Clone, Default)]
pub(crate) struct Message {
    /// What is forwarded: the message, written out again. Null for a request with no body.
    pub whole: Verbatim,
    /// Through a dispatcher, the tool that is really called.
    pub offering: Option<(Offering, String)>,
    /// What one of the protocol's own messages names.
    pub mentions: Vec<(Offering, String)>,
    pub arguments: Verbatim,
    /// What it was read from, whose room it takes until its answer has ended.
    pub source: bytes::Bytes,
    /// It is not one message that can be read in only one way.
    pub flaw: Option<Flaw>,
    pub has_too_many_dispatchers: bool,
}

/// Some servers take a key in any letter case, so a second spelling could say something else to them.
fn has_a_twin(object: &Value, keys: &[&str]) -> bool {
    let mut own = object.as_object().into_iter().flatten().map(|(key, _)| key);
    own.any(|own| {
        keys.iter().any(|key| key != own && key.to_lowercase() == own.to_uppercase().to_lowercase())
    })
}

/// What the message asks for, and with which arguments.
fn asked(whole: &Verbatim, headers: &HeaderMap) -> Result<(Option<(Offering, String)>, Verbatim), Flaw> {
    let params = whole.get("params").unwrap_or(&Value::Null);
    // With a session, 404 would say that the session has ended.
    let is_stateless = params.pointer("/_meta/io.modelcontextprotocol~1protocolVersion").is_some();
    let flaw = |status, code| (if is_stateless { status } else { StatusCode::OK }, code);
    let text = |key| {
        params
            .get(key)
            .and_then(Value::as_str)
            .filter(|text| !text.is_empty())
            .map(str::to_owned)
            .ok_or(flaw(StatusCode::BAD_REQUEST, BAD_PARAMS))
    };
    let method =
        whole.get("method").map_or(Some(""), Value::as_str).filter(|_| whole.is_object()).ok_or(INVALID)?;
    let agrees = |header: &str, own: &str| {
        let is_it = |value: &hyper::header::HeaderValue| {
            value.as_bytes().trim_ascii() == own.as_bytes()
                || *value == format!("=?base64?{}?=", STANDARD.encode(own))
        };
        headers.get_all(header).iter().all(is_it).then_some(()).ok_or(MISMATCH)
    };
    agrees("mcp-method", method)?;
    let offering = match method {
        "tools/call" => Some((Offering::Tool, text("name")?)),
        "prompts/get" => Some((Offering::Prompt, text("name")?)),
        "resources/read" => Some((Offering::Resource, text("uri")?)),
        "resources/subscribe" if !is_stateless => Some((Offering::Resource, text("uri")?)),
        // With none, it answers a request of the server's.
        _ if method.is_empty() || method.starts_with("notifications/") || PLAIN.contains(&method) => None,
        _ => return Err(flaw(StatusCode::NOT_FOUND, NO_METHOD)),
    };
    offering.iter().try_for_each(|(_, name)| agrees("mcp-name", name))?;
    let arguments = whole.part("/params/arguments").filter(|_| offering.is_some()).unwrap_or_default();
    if has_a_twin(whole, KEYS) || has_a_twin(params, KEYS) { Err(INVALID) } else { Ok((offering, arguments)) }
}

/// The resources that a message would follow, or the prompt whose arguments it would have completed.
fn mentions(whole: &Value) -> Result<Vec<(Offering, String)>, Flaw> {
    let (kind, holder, key) = match whole.get("method").and_then(Value::as_str) {
        Some("subscriptions/listen") => (Offering::Resource, "/params/notifications", SUBSCRIPTIONS),
        Some("completion/complete") => (Offering::Prompt, "/params/ref", "name"),
        _ => return Ok(Vec::new()),
    };
    let holder = whole.pointer(holder).unwrap_or(&Value::Null);
    if has_a_twin(holder, &[key]) {
        return Err(INVALID);
    }
    Ok(holder.get(key).into_iter().flat_map(policy::leaves).map(|name| (kind, name)).collect())
}

/// Follows dispatchers to the tool that is really called. False if there are too many of them, and `None`
/// if one cannot be read.
fn dispatch(name: &mut String, arguments: &mut Verbatim, server: &ToolServer) -> Option<bool> {
    for _ in 0..=MAX_DISPATCHERS {
        let Some((_, [which, with])) =
            server.dispatchers.iter().find(|(own, _)| own.eq_ignore_ascii_case(name))
        else {
            return Some(true);
        };
        *name = arguments.get(which).filter(|_| !has_a_twin(arguments, &[which, with]))?.as_str()?.to_owned();
        let inner = arguments.field(with).unwrap_or_default();
        *arguments = match inner.as_str() {
            Some(text) => Verbatim::read(text.as_bytes())?,
            None => inner,
        };
    }
    Some(false)
}

impl Message {
    pub fn read(bytes: &[u8], headers: &HeaderMap, server: Option<&ToolServer>) -> Self {
        let whole = Verbatim::read(bytes).unwrap_or_default();
        let read = asked(&whole, headers).and_then(|(mut offering, mut arguments)| {
            if let (Some((Offering::Tool, name)), Some(server)) = (&mut offering, server)
                && !dispatch(name, &mut arguments, server).ok_or(INVALID)?
            {
                return Ok(Self { flaw: Some(INVALID), has_too_many_dispatchers: true, ..Self::default() });
            }
            if !arguments.is_object() && !arguments.is_null() {
                return Err(INVALID);
            }
            let mentions = mentions(&whole)?;
            if !mentions.is_empty() {
                // An approver is shown them, and approves just these.
                arguments = json!({ "names": Vec::from_iter(mentions.iter().map(|(_, name)| name)) }).into();
            }
            Ok(Self { offering, mentions, arguments, ..Self::default() })
        });
        Self { whole, ..read.unwrap_or_else(|flaw| Self { flaw: Some(flaw), ..Self::default() }) }
    }

    /// A request for a page of the server's list, in the revision that this message is in.
    pub fn listing(&self, kind: Offering, cursor: Option<String>, id: String) -> Self {
        let mut meta =
            self.whole.pointer("/params/_meta").and_then(Value::as_object).cloned().unwrap_or_default();
        meta.retain(|key, _| key.starts_with("io.modelcontextprotocol/") && !key.ends_with("task"));
        let meta = (!meta.is_empty()).then(|| ("_meta", Value::from(meta)));
        let params: Value = meta.into_iter().chain(cursor.map(|cursor| ("cursor", cursor.into()))).collect();
        let whole = json!({ "jsonrpc": "2.0", "id": id, "method": super::lists::list_method(kind), "params": params });
        Self { whole: whole.into(), ..Self::default() }
    }

    /// The gateway's own answer, if this is a request. For a tool it is a result, which the model gets to read.
    pub fn answer(&self, words: &str, is_error: bool) -> Option<(StatusCode, Verbatim)> {
        self.whole.get("id").and(self.whole.get("method"))?;
        let result = json!({ "content": [{ "type": "text", "text": words }], "isError": is_error, "resultType": "complete" });
        let (status, code) = self.flaw.unwrap_or((StatusCode::OK, REFUSED));
        Some(match self.offering {
            Some((Offering::Tool, _)) => (status, self.reply("result", result)),
            _ => (status, self.reply("error", json!({ "code": code, "message": words }))),
        })
    }

    /// `kind` is `result` or `error`.
    /// What is forwarded.
    pub fn bytes(&self) -> bytes::Bytes {
        if self.whole.is_null() { bytes::Bytes::new() } else { self.whole.to_string().into() }
    }

    pub fn reply(&self, kind: &str, outcome: Value) -> Verbatim {
        let mut reply = Verbatim::from(json!({ "jsonrpc": "2.0", "id": null, kind: outcome }));
        reply.replace("/id", self.whole.field("id").unwrap_or_default());
        reply
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn seven_dispatchers_are_followed_and_eight_are_too_many() {
        let text = "{version: 1, agent: {command: x}, tools: {office: {command: x, dispatchers: {call: [name, arguments]}}}}";
        let contract = contract::parse("test", text, "/".as_ref()).unwrap();
        let read = |depth: usize| {
            let params = (0..depth)
                .fold(json!({ "name": "send" }), |inner, _| json!({ "name": "call", "arguments": inner }));
            let bytes = json!({ "id": 1, "method": "tools/call", "params": params }).to_string();
            let message = Message::read(bytes.as_bytes(), &HeaderMap::new(), contract.tools.first());
            (message.offering.map(|(_, name)| name), message.has_too_many_dispatchers)
        };
        assert_eq!([read(7), read(8)], [(Some("send".to_owned()), false), (None, true)]);
    }
}
