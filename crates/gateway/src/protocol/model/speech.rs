//! Writes a scripted reply in the protocol that it was asked for in.

use bytes::Bytes;
use policy::Api;
use serde_json::{Value, json};

use super::aws_events;
use super::call::Call;
use super::json::text_at;
use super::script::Said;

/// No model is at work, so the counts need only be plausible.
const BYTES_PER_TOKEN: usize = 4;

struct Speech<'a> {
    said: &'a Said,
    model: &'a str,
    input_tokens: usize,
    output_tokens: usize,
}

/// The whole reply, and the events of its stream.
type Spoken = (Value, Vec<Value>);

pub(super) fn speak(call: &Call, said: &Said) -> (&'static str, Bytes) {
    let written = said.text.as_ref().map_or(0, String::len)
        + said.call.as_ref().map_or(0, |(_, arguments)| arguments.to_string().len());
    let (input_tokens, output_tokens) =
        ((call.bytes.len() / BYTES_PER_TOKEN).max(1), written.div_ceil(BYTES_PER_TOKEN));
    let speech =
        Speech { said, model: call.model.as_deref().unwrap_or("script"), input_tokens, output_tokens };
    let (whole, events) = match call.api {
        Api::Messages => speech.messages(),
        Api::Responses => speech.responses(),
        Api::Chat => speech.chat(),
        Api::Generate => speech.generate(),
        Api::Interactions => speech.interactions(),
        Api::Converse => speech.converse(),
        Api::Invoke => {
            let whole =
                json!({ "generation": said.text, "outputs": [{ "text": said.text }], "stop_reason": "stop" });
            (whole.clone(), vec![whole])
        }
        Api::CountTokens => (
            json!({ "input_tokens": input_tokens, "inputTokens": input_tokens, "totalTokens": input_tokens }),
            Vec::new(),
        ),
        Api::ListModels | Api::Embeddings | Api::Account => {
            (json!({ "object": "list", "data": [], "models": [] }), Vec::new())
        }
    };
    if !call.streams || events.is_empty() {
        return ("application/json", whole.to_string().into());
    }
    if call.has_aws_events {
        return (aws_events::CONTENT_TYPE, aws_events::write(&events, call.is_invoked).into());
    }
    let frame = |event: &Value| match text_at(event, "/type").or(text_at(event, "/event_type")) {
        Some(kind) => format!("event: {kind}\ndata: {event}\n\n"),
        None => format!("data: {event}\n\n"),
    };
    let end = if call.api == Api::Chat { "data: [DONE]\n\n" } else { "" };
    ("text/event-stream", (events.iter().map(frame).collect::<String>() + end).into())
}

/// `base`, with the fields of `more` in place of its own.
fn with(base: &Value, more: Value) -> Value {
    let fields = [base.clone(), more].into_iter().filter_map(|part| part.as_object().cloned());
    Value::Object(fields.flatten().collect())
}

impl Speech<'_> {
    fn id(&self, prefix: &str) -> String {
        format!("{prefix}_script{}", self.said.number)
    }

    fn messages(&self) -> Spoken {
        let text = self.said.text.iter().map(|text| {
            (
                json!({ "type": "text", "text": text }),
                json!({ "text": "" }),
                json!({ "type": "text_delta", "text": text }),
            )
        });
        let call = self.said.call.iter().map(|(name, input)| {
            let block = json!({ "type": "tool_use", "id": self.id("toolu"), "name": name, "input": input });
            (
                block,
                json!({ "input": {} }),
                json!({ "type": "input_json_delta", "partial_json": input.to_string() }),
            )
        });
        let blocks: Vec<_> = text.chain(call).collect();
        let stop = json!({ "stop_reason": if self.said.call.is_some() { "tool_use" } else { "end_turn" }, "stop_sequence": null });
        let usage = json!({ "input_tokens": self.input_tokens, "output_tokens": self.output_tokens });
        let empty = json!({ "id": self.id("msg"), "type": "message", "role": "assistant", "model": self.model, "content": [], "stop_reason": null, "usage": usage });
        let mut events = vec![json!({ "type": "message_start", "message": empty })];
        for (index, (block, blank, delta)) in blocks.iter().enumerate() {
            events.push(json!({ "type": "content_block_start", "index": index, "content_block": with(block, blank.clone()) }));
            events.push(json!({ "type": "content_block_delta", "index": index, "delta": delta }));
            events.push(json!({ "type": "content_block_stop", "index": index }));
        }
        events.extend([
            json!({ "type": "message_delta", "delta": stop, "usage": usage }),
            json!({ "type": "message_stop" }),
        ]);
        let content: Vec<&Value> = blocks.iter().map(|(block, ..)| block).collect();
        (with(&with(&empty, stop), json!({ "content": content })), events)
    }

    fn responses(&self) -> Spoken {
        let part = |text: &str| json!({ "type": "output_text", "text": text, "annotations": [] });
        let text = self.said.text.iter().map(|text| json!({ "type": "message", "id": self.id("msg"), "role": "assistant", "status": "completed", "content": [part(text)] }));
        let call = self.said.call.iter().map(|(name, arguments)| {
            let call = json!({ "id": self.id("fc"), "call_id": self.id("call"), "name": name, "status": "completed" });
            with(&call, match arguments {
                Value::String(input) => json!({ "type": "custom_tool_call", "input": input }),
                _ => json!({ "type": "function_call", "arguments": arguments.to_string() }),
            })
        });
        let output: Vec<Value> = text.chain(call).collect();
        let begun = json!({ "id": self.id("resp"), "object": "response", "created_at": 0, "model": self.model, "status": "in_progress", "output": [] });
        let usage = json!({ "input_tokens": self.input_tokens, "output_tokens": self.output_tokens, "total_tokens": self.input_tokens + self.output_tokens });
        let whole = with(&begun, json!({ "status": "completed", "output": output, "usage": usage }));
        let mut events = vec![json!({ "type": "response.created", "response": begun })];
        for (index, item) in output.iter().enumerate() {
            let words = text_at(item, "/content/0/text");
            let blank = words.map_or_else(|| item.clone(), |_| with(item, json!({ "content": [] })));
            events
                .push(json!({ "type": "response.output_item.added", "output_index": index, "item": blank }));
            if let Some(words) = words {
                let place = json!({ "item_id": self.id("msg"), "output_index": index, "content_index": 0 });
                events.push(with(&place, json!({ "type": "response.content_part.added", "part": part("") })));
                events.push(with(
                    &place,
                    json!({ "type": "response.output_text.delta", "delta": words, "logprobs": [] }),
                ));
            }
            events.push(json!({ "type": "response.output_item.done", "output_index": index, "item": item }));
        }
        events.push(json!({ "type": "response.completed", "response": whole }));
        (
            whole,
            events
                .iter()
                .enumerate()
                .map(|(at, event)| with(event, json!({ "sequence_number": at })))
                .collect(),
        )
    }

    fn chat(&self) -> Spoken {
        let mut message = json!({ "role": "assistant", "content": self.said.text });
        if let Some((name, arguments)) = &self.said.call {
            let function = json!({ "name": name, "arguments": arguments.to_string() });
            message = with(
                &message,
                json!({ "tool_calls": [{ "index": 0, "id": self.id("call"), "type": "function", "function": function }] }),
            );
        }
        let finish = if self.said.call.is_some() { "tool_calls" } else { "stop" };
        let usage = json!({ "prompt_tokens": self.input_tokens, "completion_tokens": self.output_tokens, "total_tokens": self.input_tokens + self.output_tokens });
        let reply = |object: &str, key: &str| {
            let choice = json!({ "index": 0, key: message, "finish_reason": finish });
            json!({ "id": self.id("chatcmpl"), "object": object, "created": 0, "model": self.model, "choices": [choice], "usage": usage })
        };
        (reply("chat.completion", "message"), vec![reply("chat.completion.chunk", "delta")])
    }

    fn converse(&self) -> Spoken {
        let (mut content, mut events) =
            (Vec::new(), vec![json!({ "messageStart": { "role": "assistant" } })]);
        let mut add =
            |block: Value, start: Option<Value>, delta: Value| {
                let index = content.len();
                content.push(block);
                events.extend(start.map(
                    |start| json!({ "contentBlockStart": { "contentBlockIndex": index, "start": start } }),
                ));
                events.push(json!({ "contentBlockDelta": { "contentBlockIndex": index, "delta": delta } }));
                events.push(json!({ "contentBlockStop": { "contentBlockIndex": index } }));
            };
        if let Some(text) = &self.said.text {
            add(json!({ "text": text }), None, json!({ "text": text }));
        }
        if let Some((name, input)) = &self.said.call {
            let call = json!({ "toolUseId": self.id("tooluse"), "name": name });
            let whole = json!({ "toolUse": with(&call, json!({ "input": input })) });
            add(
                whole,
                Some(json!({ "toolUse": call })),
                json!({ "toolUse": { "input": input.to_string() } }),
            );
        }
        let stop = json!({ "stopReason": if self.said.call.is_some() { "tool_use" } else { "end_turn" } });
        let usage = json!({ "inputTokens": self.input_tokens, "outputTokens": self.output_tokens, "totalTokens": self.input_tokens + self.output_tokens });
        let counts = json!({ "usage": usage, "metrics": { "latencyMs": 0 } });
        events.extend([json!({ "messageStop": stop }), json!({ "metadata": counts })]);
        let output = json!({ "output": { "message": { "role": "assistant", "content": content } } });
        (with(&with(&output, stop), counts), events)
    }

    fn interactions(&self) -> Spoken {
        let text = self.said.text.iter().map(|text| {
            let part = json!({ "type": "text", "text": text });
            (json!({ "type": "model_output", "content": [part] }), json!({ "content": [] }), part)
        });
        let call = self.said.call.iter().map(|(name, arguments)| {
            let step = json!({ "type": "function_call", "id": self.id("call"), "name": name, "arguments": arguments });
            let delta = json!({ "type": "arguments_delta", "arguments": arguments.to_string() });
            (step, json!({ "arguments": {} }), delta)
        });
        let steps: Vec<_> = text.chain(call).collect();
        let begun = json!({ "id": self.id("interaction"), "model": self.model, "status": "in_progress" });
        let usage = json!({ "total_input_tokens": self.input_tokens, "total_output_tokens": self.output_tokens, "total_tokens": self.input_tokens + self.output_tokens });
        let status = if self.said.call.is_some() { "requires_action" } else { "completed" };
        let ended = with(&begun, json!({ "status": status, "usage": usage }));
        let mut events = vec![json!({ "event_type": "interaction.created", "interaction": begun })];
        for (index, (step, blank, delta)) in steps.iter().enumerate() {
            events.push(
                json!({ "event_type": "step.start", "index": index, "step": with(step, blank.clone()) }),
            );
            events.push(json!({ "event_type": "step.delta", "index": index, "delta": delta }));
            events.push(json!({ "event_type": "step.stop", "index": index }));
        }
        events.push(json!({ "event_type": "interaction.completed", "interaction": ended }));
        (with(&ended, json!({ "steps": Vec::from_iter(steps.iter().map(|(step, ..)| step)) })), events)
    }

    fn generate(&self) -> Spoken {
        let text = self.said.text.iter().map(|text| json!({ "text": text }));
        let call = self.said.call.iter().map(|(name, arguments)| json!({ "functionCall": { "id": self.id("call"), "name": name, "args": arguments } }));
        let content = json!({ "role": "model", "parts": text.chain(call).collect::<Vec<_>>() });
        let usage = json!({ "promptTokenCount": self.input_tokens, "candidatesTokenCount": self.output_tokens, "totalTokenCount": self.input_tokens + self.output_tokens });
        let whole = json!({ "candidates": [{ "index": 0, "content": content, "finishReason": "STOP" }], "usageMetadata": usage, "modelVersion": self.model });
        (whole.clone(), vec![whole])
    }
}
