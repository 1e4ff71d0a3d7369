//! Reads what a model said, streamed or whole, in any protocol.

use evidence::ToolCall;
use policy::Api;
use serde_json::Value;

use super::json::{items, text_at};

#[derive(Default)]
pub(super) struct Reply {
    pub text: String,
    pub tool_calls: Vec<ToolCall>,
    /// How many bytes those two hold.
    pub size: usize,
}

impl Reply {
    pub fn read(&mut self, api: Api, piece: &Value) {
        match api {
            Api::Messages => self.messages(piece),
            Api::Responses => self.responses(piece),
            Api::Generate => self.generate(piece.get("response").unwrap_or(piece)),
            Api::Interactions => self.interactions(piece),
            Api::Converse => self.converse(piece),
            Api::Invoke => {
                let places = ["/generation", "/outputText", "/outputs/0/text", "/results/0/outputText"];
                self.say(places.into_iter().find_map(|place| text_at(piece, place)));
            }
            _ => self.chat(piece),
        }
    }

    fn say(&mut self, text: Option<&str>) {
        self.size += text.map_or(0, str::len);
        self.text += text.unwrap_or_default();
    }

    fn call(&mut self, id: Option<&str>, name: Option<&str>, arguments: String) {
        let name = name.unwrap_or_default().to_owned();
        self.size += size_of::<ToolCall>() + id.map_or(0, str::len) + name.len() + arguments.len();
        self.tool_calls.push(ToolCall { id: id.map(str::to_owned), name, arguments });
    }

    fn messages(&mut self, piece: &Value) {
        let message = piece.get("message").unwrap_or(piece);
        for block in items(message.get("content")).iter().chain(piece.get("content_block")) {
            self.say(text_at(block, "/text"));
            if let Some(input) = block.get("input") {
                let arguments =
                    if piece.get("content_block").is_some() { String::new() } else { input.to_string() };
                self.call(text_at(block, "/id"), text_at(block, "/name"), arguments);
            }
        }
        self.say(text_at(piece, "/delta/text"));
        self.add_arguments(text_at(piece, "/delta/partial_json"));
    }

    fn add_arguments(&mut self, more: Option<&str>) {
        if let (Some(more), Some(call)) = (more, self.tool_calls.last_mut()) {
            call.arguments += more;
            self.size += more.len();
        }
    }

    fn converse(&mut self, piece: &Value) {
        let begun = piece.pointer("/contentBlockStart/start");
        for block in items(piece.pointer("/output/message/content")).iter().chain(begun) {
            self.say(text_at(block, "/text"));
            if let Some(call) = block.get("toolUse") {
                let arguments = call.get("input").map(Value::to_string).unwrap_or_default();
                self.call(text_at(call, "/toolUseId"), text_at(call, "/name"), arguments);
            }
        }
        self.say(text_at(piece, "/contentBlockDelta/delta/text"));
        self.add_arguments(text_at(piece, "/contentBlockDelta/delta/toolUse/input"));
    }

    fn interactions(&mut self, piece: &Value) {
        for step in items(piece.get("steps")).iter().chain(piece.get("step")) {
            match text_at(step, "/type") {
                Some("model_output") => {
                    items(step.get("content")).iter().for_each(|part| self.say(text_at(part, "/text")));
                }
                Some("function_call") => {
                    // In a stream the arguments are empty at first, and follow as text.
                    let follow =
                        |given: &&Value| piece.get("step").is_some() && **given == serde_json::json!({});
                    let arguments =
                        step.get("arguments").filter(|given| !follow(given)).map(Value::to_string);
                    self.call(text_at(step, "/id"), text_at(step, "/name"), arguments.unwrap_or_default());
                }
                _ => {}
            }
        }
        match text_at(piece, "/delta/type") {
            Some("text") => self.say(text_at(piece, "/delta/text")),
            Some("arguments_delta") => self.add_arguments(text_at(piece, "/delta/arguments")),
            _ => {}
        }
    }

    fn responses(&mut self, piece: &Value) {
        // A stream's last event repeats the items that came before it.
        let finished =
            piece.get("item").filter(|_| text_at(piece, "/type") == Some("response.output_item.done"));
        for item in items(piece.get("output")).iter().chain(finished) {
            match (text_at(item, "/type"), text_at(item, "/call_id")) {
                (Some("message"), _) => {
                    items(item.get("content")).iter().for_each(|part| self.say(text_at(part, "/text")))
                }
                (kind, Some(id)) => {
                    let given = text_at(item, "/arguments").or(text_at(item, "/input")).map(str::to_owned);
                    self.call(
                        Some(id),
                        text_at(item, "/name").or(kind),
                        given.unwrap_or_else(|| item.to_string()),
                    );
                }
                _ => {}
            }
        }
    }

    fn chat(&mut self, piece: &Value) {
        let Some(message) = piece.pointer("/choices/0/message").or(piece.pointer("/choices/0/delta")) else {
            return;
        };
        self.say(text_at(message, "/content"));
        for call in items(message.get("tool_calls")) {
            let arguments = text_at(call, "/function/arguments").unwrap_or_default();
            let index =
                call.get("index").and_then(Value::as_u64).and_then(|index| usize::try_from(index).ok());
            match index.and_then(|index| self.tool_calls.get_mut(index)) {
                Some(begun) => {
                    begun.arguments += arguments;
                    self.size += arguments.len();
                }
                None => {
                    self.call(text_at(call, "/id"), text_at(call, "/function/name"), arguments.to_owned())
                }
            }
        }
    }

    fn generate(&mut self, piece: &Value) {
        for part in items(piece.pointer("/candidates/0/content/parts")) {
            self.say(text_at(part, "/text").filter(|_| part.get("thought") != Some(&Value::Bool(true))));
            if let Some(call) = part.get("functionCall") {
                self.call(
                    text_at(call, "/id"),
                    text_at(call, "/name"),
                    call.get("args").map(Value::to_string).unwrap_or_default(),
                );
            }
        }
    }
}
