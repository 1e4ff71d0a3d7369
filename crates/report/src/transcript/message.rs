//! Reads one message of Anthropic's, OpenAI's, Google's, Bedrock's, Inspect's or Harbor's form.

use serde_json::Value;

/// What stands in a stored message for a file that was inline in it, before the name of its blob.
const BLOB: &str = "proofrange-blob:";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    System,
    User,
    Model,
    Tool,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Message {
    pub role: Role,
    pub parts: Vec<Part>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Part {
    Text(String),
    Thinking(String),
    Call(Call),
    Result(ToolResult),
    /// The name of a blob.
    File(String),
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Call {
    pub id: Option<String>,
    pub name: String,
    /// An object, or the text that a free-form tool takes.
    pub arguments: Value,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct ToolResult {
    /// The id of its call.
    pub id: Option<String>,
    /// The name of its tool.
    pub name: Option<String>,
    pub parts: Vec<Part>,
    pub is_error: bool,
}

/// The value at the first of these places that has one.
fn first<'a>(value: &'a Value, places: &[&str]) -> Option<&'a Value> {
    places.iter().find_map(|place| value.pointer(place).filter(|found| !found.is_null()))
}

fn text(value: &Value, places: &[&str]) -> Option<String> {
    places.iter().find_map(|place| Some(value.pointer(place)?.as_str()?.to_owned()))
}

fn word<'a>(value: &'a Value, key: &str) -> &'a str {
    value.get(key).and_then(Value::as_str).unwrap_or_default()
}

fn role(message: &Value) -> Role {
    let speaker = first(message, &["/role", "/source"]).and_then(Value::as_str).unwrap_or_default();
    match (speaker, word(message, "type")) {
        ("assistant" | "model" | "agent", _) | (_, "reasoning" | "thought" | "model_output") => Role::Model,
        (_, kind) if kind.ends_with("_call") => Role::Model,
        ("system" | "developer", _) | (_, "additional_tools") => Role::System,
        ("tool" | "environment", _) => Role::Tool,
        _ => Role::User,
    }
}

impl Call {
    /// `arguments` that are JSON in a string are read.
    pub fn new(id: Option<String>, name: String, arguments: Value) -> Self {
        let inner = arguments.as_str().and_then(|json| serde_json::from_str(json).ok());
        Self { id, name, arguments: inner.filter(Value::is_object).unwrap_or(arguments) }
    }

    fn read(call: &Value) -> Self {
        Self::new(
            text(call, &["/call_id", "/tool_call_id", "/toolUseId", "/id"]),
            text(call, &["/name", "/function/name", "/function", "/function_name", "/type"])
                .unwrap_or_default(),
            first(call, &["/input", "/args", "/arguments", "/function/arguments", "/action", "/operation"])
                .cloned()
                .unwrap_or_default(),
        )
    }
}

impl ToolResult {
    fn read(result: &Value) -> Self {
        let places = ["/content", "/output", "/response", "/result", "/parts", "/error/message"];
        let parts = places.iter().filter_map(|place| result.pointer(place)).flat_map(|own| match own {
            Value::Object(_) if blob_in(own).is_none() => vec![Part::Text(data_as_text(own))],
            _ => parts(own),
        });
        Self {
            id: text(
                result,
                &["/tool_use_id", "/call_id", "/tool_call_id", "/toolUseId", "/source_call_id", "/id"],
            ),
            name: text(result, &["/name", "/function"]),
            parts: parts.collect(),
            is_error: result.get("is_error") == Some(&Value::Bool(true))
                || word(result, "status") == "error"
                || first(result, &["/error", "/response/error"]).is_some(),
        }
    }
}

/// Every field and value of a tool's own data, unless it only wraps one text.
fn data_as_text(data: &Value) -> String {
    match data.as_object().map(|fields| Vec::from_iter(fields.iter())).as_deref() {
        Some([(key, Value::String(text))])
            if ["output", "result", "content", "error"].contains(&key.as_str()) =>
        {
            text.clone()
        }
        _ => format!("{data:#}"),
    }
}

fn blob_in(part: &Value) -> Option<String> {
    let places = [
        "/source/data",
        "/image_url/url",
        "/image_url",
        "/inlineData/data",
        "/inline_data/data",
        "/data",
        "/file_data",
    ];
    let address = text(part, &places)?;
    Some(address.split_once(BLOB)?.1.to_owned())
}

/// `None` if it is something else. Reasoning that the provider has encrypted has no text.
fn thinking(part: &Value) -> Option<String> {
    match word(part, "type") {
        "redacted_thinking" => Some(String::new()),
        "thinking" => text(part, &["/thinking"]),
        "reasoning" | "thought" => {
            let plain = part.get("reasoning").filter(|_| part.get("redacted") != Some(&Value::Bool(true)));
            let own = [part.get("summary"), part.get("content"), plain].into_iter().flatten();
            Some(texts(&Vec::from_iter(own.flat_map(parts))))
        }
        _ if part.get("thought") == Some(&Value::Bool(true)) => Some(word(part, "text").to_owned()),
        _ => part.get("reasoningContent").map(|own| text(own, &["/reasoningText/text"]).unwrap_or_default()),
    }
}

fn is_a_result(part: &Value) -> bool {
    let kind = word(part, "type");
    word(part, "role") == "tool" || kind.ends_with("_call_output") || kind.ends_with("_result")
}

/// What has a form that is not known is kept as its JSON, so that nothing which the model read is hidden.
fn parts(value: &Value) -> Vec<Part> {
    let kind = word(value, "type");
    let part = match value {
        Value::Null => return Vec::new(),
        Value::Array(items) => return items.iter().flat_map(parts).collect(),
        Value::String(text) => Part::Text(text.clone()),
        _ if let Some(call) = first(value, &["/functionCall", "/toolUse"]) => Part::Call(Call::read(call)),
        _ if let Some(result) = first(value, &["/functionResponse", "/toolResult"]) => {
            Part::Result(ToolResult::read(result))
        }
        _ if kind.ends_with("tool_use") || kind.ends_with("_call") => Part::Call(Call::read(value)),
        _ if is_a_result(value) => Part::Result(ToolResult::read(value)),
        _ if let Some(thought) = thinking(value) => Part::Thinking(thought),
        _ if let Some(blob) = blob_in(value) => Part::File(blob),
        _ if let Some(Value::String(text)) = value.get("text") => Part::Text(text.clone()),
        _ if kind == "refusal" => Part::Text(word(value, "refusal").to_owned()),
        _ if value.get("cachePoint").is_some() => return Vec::new(),
        _ => return of_a_message(value).unwrap_or_else(|| vec![Part::Text(data_as_text(value))]),
    };
    let is_empty = matches!(&part, Part::Text(text) | Part::Thinking(text) if text.is_empty());
    Vec::from_iter((!is_empty).then_some(part))
}

/// `None` if it is no message.
fn of_a_message(message: &Value) -> Option<Vec<Part>> {
    let is_one = first(message, &["/role", "/source"]).is_some_and(Value::is_string)
        || message.get("parts").is_some()
        || ["message", "model_output", "user_input"].contains(&word(message, "type"));
    let list = |key| message.get(key).and_then(Value::as_array).into_iter().flatten();
    let all = text(message, &["/reasoning_content"])
        .map(Part::Thinking)
        .into_iter()
        .chain(first(message, &["/content", "/parts", "/message", "/refusal"]).into_iter().flat_map(parts))
        .chain(list("tool_calls").map(|call| Part::Call(Call::read(call))))
        .chain(list("results").map(|result| Part::Result(ToolResult::read(result))));
    is_one.then(|| all.collect())
}

/// The texts among these parts, one after another.
fn texts(parts: &[Part]) -> String {
    let all =
        parts.iter().filter_map(|part| if let Part::Text(text) = part { Some(text.as_str()) } else { None });
    Vec::from_iter(all).join("\n")
}

impl ToolResult {
    pub fn text(&self) -> String {
        texts(&self.parts)
    }
}

impl Message {
    pub fn read(message: &Value) -> Self {
        Self { role: role(message), parts: parts(message) }
    }

    pub fn text(&self) -> String {
        texts(&self.parts)
    }

    /// About how many bytes it holds.
    pub fn size(&self) -> usize {
        let calls = self.calls().map(|call| call.arguments.to_string().len());
        let results = self.results().map(|result| result.text().len());
        size_of::<Self>() + self.text().len() + calls.chain(results).sum::<usize>()
    }

    pub fn calls(&self) -> impl Iterator<Item = &Call> {
        self.parts.iter().filter_map(|part| if let Part::Call(call) = part { Some(call) } else { None })
    }

    pub fn results(&self) -> impl Iterator<Item = &ToolResult> {
        self.parts.iter().filter_map(|part| if let Part::Result(result) = part { Some(result) } else { None })
    }
}
