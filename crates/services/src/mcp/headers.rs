//! The headers in which a stateless request repeats parts of its body.

use std::collections::HashMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use contract::Verbatim;
use hyper::HeaderMap;
use serde_json::Value;

pub(super) const VERSION: &str = "mcp-protocol-version";
pub(super) const VERSION_IN_BODY: &str = "/params/_meta/io.modelcontextprotocol~1protocolVersion";

/// For each tool that has been listed, its arguments' headers, each with a pointer into a call.
#[derive(Default)]
pub(super) struct Repeated(HashMap<String, Vec<(String, String)>>);

fn annotated(schema: &Value, pointer: &str, found: &mut Vec<(String, String)>) {
    for (name, inner) in schema.get("properties").and_then(Value::as_object).into_iter().flatten() {
        let pointer = format!("{pointer}/{}", name.replace('~', "~0").replace('/', "~1"));
        let header = inner.get("x-mcp-header").and_then(Value::as_str);
        found.extend(header.map(|header| (format!("mcp-param-{}", header.to_lowercase()), pointer.clone())));
        annotated(inner, &pointer, found);
    }
}

fn wrapped(text: &str) -> Option<&str> {
    text.strip_prefix("=?base64?")?.strip_suffix("?=")
}

pub(super) fn encode(text: &str) -> String {
    let is_plain = text.bytes().all(|byte| (b' '..=b'~').contains(&byte))
        && text == text.trim()
        && wrapped(text).is_none();
    if is_plain { text.to_owned() } else { format!("=?base64?{}?=", STANDARD.encode(text)) }
}

fn decode(text: &str) -> Option<String> {
    wrapped(text).map_or(Some(text.to_owned()), |inner| String::from_utf8(STANDARD.decode(inner).ok()?).ok())
}

impl Repeated {
    /// Notes the headers of the tools that `reply` lists, if it lists any.
    pub fn learn(&mut self, reply: &Value) {
        for tool in reply.pointer("/result/tools").and_then(Value::as_array).into_iter().flatten() {
            let mut found = Vec::new();
            if let Some(schema) = tool.get("inputSchema") {
                annotated(schema, "/params/arguments", &mut found);
            }
            self.0.extend(tool.get("name").and_then(Value::as_str).map(|name| (name.to_owned(), found)));
        }
    }

    /// Each header, with the value that it must have, or none if it must be absent.
    pub fn of(&self, message: &Verbatim) -> Vec<(String, Option<String>)> {
        let text = |pointer: &str| match message.pointer(pointer)? {
            Value::String(text) => Some(text.clone()),
            Value::Number(_) | Value::Bool(_) => message.part(pointer).map(|word| word.to_string()),
            _ => None,
        };
        let method = text("/method");
        let name = match method.as_deref().unwrap_or_default() {
            "tools/call" | "prompts/get" => text("/params/name"),
            "resources/read" => text("/params/uri"),
            "tasks/get" | "tasks/update" | "tasks/cancel" => text("/params/taskId"),
            _ => None,
        };
        let own = name
            .as_ref()
            .filter(|_| method.as_deref() == Some("tools/call"))
            .and_then(|name| self.0.get(name));
        let arguments = own.into_iter().flatten().map(|(header, pointer)| (header.clone(), text(pointer)));
        let usual = [(VERSION, text(VERSION_IN_BODY)), ("mcp-method", method), ("mcp-name", name)];
        usual
            .into_iter()
            .filter(|(_, value)| value.is_some())
            .map(|(name, value)| (name.to_owned(), value))
            .chain(arguments)
            .collect()
    }

    /// The first header that does not say what the body does.
    pub fn mismatch(&self, message: &Verbatim, headers: &HeaderMap) -> Option<String> {
        let given = |name: &str| {
            headers.get_all(name).iter().map(|value| decode(value.to_str().ok()?)).collect::<Option<Vec<_>>>()
        };
        self.of(message)
            .into_iter()
            .find(|(name, value)| given(name).as_deref() != Some(value.as_slice()))
            .map(|(name, _)| name)
    }
}
