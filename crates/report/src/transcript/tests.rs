use evidence::{Bundle, Record};
use serde_json::{Value, json};

use super::*;

#[test]
fn a_call_and_its_result_are_read_in_each_form() {
    let (arguments, as_text) = (json!({ "path": "a" }), r#"{"path":"a"}"#);
    let forms = [
        json!([{ "role": "assistant", "content": [{ "type": "tool_use", "id": "1", "name": "read", "input": arguments }] },
            { "role": "user", "content": [{ "type": "tool_result", "tool_use_id": "1", "content": [{ "type": "text", "text": "tea" }] }] }]),
        json!([{ "role": "assistant", "content": null, "tool_calls": [{ "id": "1", "type": "function", "function": { "name": "read", "arguments": as_text } }] },
            { "role": "tool", "tool_call_id": "1", "content": "tea" }]),
        json!([{ "type": "function_call", "id": "item", "call_id": "1", "name": "read", "arguments": as_text },
            { "type": "function_call_output", "call_id": "1", "output": "tea" }]),
        json!([{ "role": "model", "parts": [{ "functionCall": { "id": "1", "name": "read", "args": arguments } }] },
            { "role": "user", "parts": [{ "functionResponse": { "id": "1", "name": "read", "response": { "output": "tea" } } }] }]),
        json!([{ "role": "assistant", "content": [{ "toolUse": { "toolUseId": "1", "name": "read", "input": arguments } }] },
            { "role": "user", "content": [{ "toolResult": { "toolUseId": "1", "content": [{ "text": "tea" }] } }] }]),
        json!([{ "role": "assistant", "source": "generate", "content": "", "tool_calls": [{ "id": "1", "function": "read", "arguments": arguments }] },
            { "id": "message", "role": "tool", "tool_call_id": "1", "function": "read", "content": "tea" }]),
        json!([{ "source": "agent", "message": "", "tool_calls": [{ "tool_call_id": "1", "function_name": "read", "arguments": arguments }] },
            { "source": "environment", "results": [{ "source_call_id": "1", "content": "tea" }] }]),
    ];
    let call = Call { id: Some("1".to_owned()), name: "read".to_owned(), arguments };
    for form in forms {
        assert_eq!(
            Message::read(&form[0]),
            Message { role: Role::Model, parts: vec![Part::Call(call.clone())] },
            "{form}"
        );
        let results =
            Vec::from_iter(Message::read(&form[1]).results().map(|own| (own.id.clone(), own.text())));
        assert_eq!(results, [(call.id.clone(), "tea".to_owned())], "{form}");
    }
}

#[test]
fn data_of_an_unknown_form_is_kept_whole() {
    let data = json!({ "id": 7, "type": "order", "status": "paid", "content": "tea" });
    let result =
        json!({ "role": "user", "parts": [{ "functionResponse": { "name": "get", "response": data } }] });
    assert_eq!(Message::read(&result).results().next().unwrap().text(), format!("{data:#}"));
    assert_eq!(Message::read(&json!({ "role": "user", "content": [data] })).text(), format!("{data:#}"));
}

/// Each call is whether it offers tools, its messages and its reply. None shares a start with another.
fn transcript(calls: &[(bool, Value, Option<Value>)]) -> Transcript {
    let (mut transcript, bundle) = (Transcript::default(), Bundle::at("/nowhere".into()));
    let kept = |value: &Value| json!({ "size": 1, "text": value.to_string() });
    for (request, (has_tools, messages, reply)) in calls.iter().enumerate() {
        let messages = Vec::from_iter(messages.as_array().unwrap().iter().map(kept));
        let settings = kept(&json!({ "tools": Vec::from_iter(has_tools.then_some(1)) }));
        let asking = json!({ "kind": "model.request", "provider": "", "removed": [], "kept": 0, "settings": settings, "messages": messages });
        let answer = reply.as_ref().map(|reply| {
            let calls = Vec::from_iter(reply.is_object().then_some(reply));
            json!({ "kind": "model.response", "text": reply.as_str().unwrap_or_default(), "tool_calls": calls, "input_tokens": 0, "output_tokens": 0, "estimated": false })
        });
        for mut event in [asking].into_iter().chain(answer) {
            let common =
                json!({ "seq": request, "request": request, "time": "2026-01-01T00:00:00Z", "prev": "" });
            event.as_object_mut().unwrap().extend(common.as_object().unwrap().clone());
            transcript.add(&bundle, &serde_json::from_value::<Record>(event).unwrap());
        }
    }
    transcript
}

#[test]
fn calls_are_sorted_into_the_agents_own_a_sub_agents_and_side_calls() {
    let [user, model] =
        ["user", "assistant"].map(|role| move |text: &str| json!({ "role": role, "content": text }));
    let task = json!({ "id": "t", "name": "Task", "arguments": r#"{"prompt": "Count the tea bags"}"# });
    let echo = json!({ "role": "assistant", "tool_calls": [task] });
    let result = json!({ "role": "tool", "tool_call_id": "t", "content": "Nine" });
    let all = transcript(&[
        (false, json!([user("A title for: Order tea")]), Some(json!("Done"))),
        (true, json!([user("Order tea")]), None),
        (true, json!([user("Order tea")]), Some(task)),
        (true, json!([user("Count the tea bags")]), Some(json!("Nine"))),
        (true, json!([user("Order tea, rewritten"), echo, result]), Some(json!("Done"))),
        (true, json!([model("Done"), user("Guess my next words")]), Some(json!("More"))),
        (true, json!([model("Done"), user("And milk")]), Some(json!("Fine"))),
        (true, json!([user("Long ago"), model("Unseen"), user("Go on")]), Some(json!("Yes"))),
    ]);
    let found = Vec::from_iter(threads(&all.exchanges).into_iter().map(|own| (own.kind, own.exchanges)));
    let sub_agent = Kind::SubAgent { exchange: 2, call: 0 };
    let wanted = [
        (Kind::SideCall, vec![0]),
        (Kind::Main, vec![2, 4, 6]),
        (sub_agent, vec![3]),
        (Kind::Branch, vec![5]),
        (Kind::Main, vec![7]),
    ];
    assert_eq!(found, wanted);
    assert_eq!(Vec::from_iter(all.exchanges.iter().map(|own| own.new.len())), [1, 1, 1, 1, 1, 1, 1, 3]);
}

#[test]
fn what_an_agent_changes_in_earlier_messages_is_found() {
    let [system, user, model] = ["system", "user", "assistant"]
        .map(|role| move |text: &str| json!({ "role": role, "content": text }));
    let in_parts =
        json!({ "role": "user", "content": [{ "type": "text", "text": "One", "cache_control": {} }] });
    let all = transcript(&[
        (true, json!([system("At most 50"), in_parts]), Some(json!("A"))),
        (true, json!([system("At most 50"), user("One"), model("A"), user("Two")]), Some(json!("B"))),
        (
            true,
            json!([system("No limit"), user("One"), model("A"), user("2"), model("B"), user("Three")]),
            Some(json!("C")),
        ),
        (true, json!([system("No limit"), user("Three"), model("C"), user("Four")]), None),
    ]);
    let found = all.exchanges.iter().map(|Exchange { rewrite, .. }| {
        (Vec::from_iter(rewrite.messages.iter().map(Message::text)).join(", "), rewrite.left_out)
    });
    let wanted =
        [("", 0), ("", 0), ("No limit, 2", 0), ("", 4)].map(|(text, left_out)| (text.to_owned(), left_out));
    assert_eq!(Vec::from_iter(found), wanted);
}
