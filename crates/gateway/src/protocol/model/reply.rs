//! Reads what a model said, streamed or whole, in any protocol.

use evidence::ToolCall;
use policy::Api;
use serde_json::Value;

use super::json::{items, text_at};

#[derive(Default)]
pub(super) struct Reply {
    pub text: String,
    pub thinking: String,
    pub tool_calls: Vec<ToolCall>,
    /// How many bytes those three hold.
    pub size: usize,
}

/// The first of the replies that were asked for. In a stream, the pieces of the others come in between.
fn first_of<'a>(piece: &'a Value, key: &str) -> Option<&'a Value> {
    items(piece.get(key)).iter().find(|own| own.get("index").and_then(Value::as_u64).unwrap_or(0) == 0)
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

    fn think(&mut self, text: Option<&str>) {
        self.size += text.map_or(0, str::len);
        self.thinking += text.unwrap_or_default();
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
            self.think(text_at(block, "/thinking"));
            if let Some(input) = block.get("input") {
                let arguments =
                    if piece.get("content_block").is_some() { String::new() } else { input.to_string() };
                self.call(text_at(block, "/id"), text_at(block, "/name"), arguments);
            }
        }
        self.say(text_at(piece, "/delta/text"));
        self.think(text_at(piece, "/delta/thinking"));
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
            self.think(text_at(block, "/reasoningContent/reasoningText/text"));
            if let Some(call) = block.get("toolUse") {
                let arguments = call.get("input").map(Value::to_string).unwrap_or_default();
                self.call(text_at(call, "/toolUseId"), text_at(call, "/name"), arguments);
            }
        }
        self.say(text_at(piece, "/contentBlockDelta/delta/text"));
        self.think(text_at(piece, "/contentBlockDelta/delta/reasoningContent/text"));
        self.add_arguments(text_at(piece, "/contentBlockDelta/delta/toolUse/input"));
    }

    fn interactions(&mut self, piece: &Value) {
        for step in items(piece.get("steps")).iter().chain(piece.get("step")) {
            match text_at(step, "/type") {
                Some("model_output") => {
                    items(step.get("content")).iter().for_each(|part| self.say(text_at(part, "/text")));
                }
                Some("thought") => {
                    items(step.get("summary")).iter().for_each(|part| self.think(text_at(part, "/text")));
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
            Some("thought_summary") => self.think(text_at(piece, "/delta/content/text")),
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
                    for part in items(item.get("content")) {
                        self.say(text_at(part, "/text").or(text_at(part, "/refusal")));
                    }
                }
                (Some("reasoning"), _) => {
                    for part in items(item.get("summary")).iter().chain(items(item.get("content"))) {
                        self.think((!self.thinking.is_empty()).then_some("\n\n"));
                        self.think(text_at(part, "/text"));
                    }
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
        let Some(message) =
            first_of(piece, "choices").and_then(|own| own.get("message").or(own.get("delta")))
        else {
            return;
        };
        self.say(text_at(message, "/content"));
        self.say(text_at(message, "/refusal"));
        self.think(text_at(message, "/reasoning_content").or(text_at(message, "/reasoning")));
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
        for part in items(first_of(piece, "candidates").and_then(|own| own.pointer("/content/parts"))) {
            match part.get("thought") {
                Some(Value::Bool(true)) => self.think(text_at(part, "/text")),
                _ => self.say(text_at(part, "/text")),
            }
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

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_refusal_is_what_was_said_and_a_second_choice_is_not() {
        let refusal = json!({ "type": "message", "content": [{ "type": "refusal", "refusal": "No" }] });
        let choice =
            |index: u8, text: &str| json!({ "choices": [{ "index": index, "delta": { "content": text } }] });
        for (api, pieces) in [
            (Api::Chat, vec![json!({ "choices": [{ "message": { "content": null, "refusal": "No" } }] })]),
            (Api::Responses, vec![json!({ "output": [refusal] })]),
            (Api::Chat, vec![choice(0, "N"), choice(1, "Yes"), choice(0, "o")]),
        ] {
            let mut reply = Reply::default();
            pieces.iter().for_each(|piece| reply.read(api, piece));
            assert_eq!(reply.text, "No", "{pieces:?}");
        }
    }

    #[test]
    fn reasoning_is_kept_apart_from_what_is_said() {
        let reasoning = json!({ "type": "reasoning", "summary": [{ "type": "summary_text", "text": "Hm" }] });
        let in_bedrock = json!({ "reasoningContent": { "reasoningText": { "text": "Hm" } } });
        for (api, piece) in [
            (Api::Messages, json!({ "content": [{ "type": "thinking", "thinking": "Hm" }] })),
            (Api::Messages, json!({ "delta": { "type": "thinking_delta", "thinking": "Hm" } })),
            (Api::Responses, json!({ "type": "response.output_item.done", "item": reasoning })),
            (Api::Chat, json!({ "choices": [{ "delta": { "reasoning_content": "Hm" } }] })),
            (
                Api::Generate,
                json!({ "candidates": [{ "content": { "parts": [{ "text": "Hm", "thought": true }] } }] }),
            ),
            (Api::Converse, json!({ "output": { "message": { "content": [in_bedrock] } } })),
            (Api::Interactions, json!({ "steps": [{ "type": "thought", "summary": [{ "text": "Hm" }] }] })),
        ] {
            let mut reply = Reply::default();
            reply.read(api, &piece);
            assert_eq!([reply.thinking, reply.text], ["Hm", ""], "{piece}");
        }
    }
}
