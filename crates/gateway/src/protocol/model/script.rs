//! Chooses a scripted model's next turn, and fits it to the tools that the agent has.

use contract::{Call, Turn};
use serde_json::{Value, json};

use super::json::{conversation, items, text_at};

/// A reply, in no protocol yet.
#[derive(Default)]
pub(super) struct Said {
    /// Makes its ids unique, and the same in every run.
    pub number: usize,
    pub text: Option<String>,
    /// The tool's name and arguments. Text in place of an object is a free-form tool's input.
    pub call: Option<(String, Value)>,
}

pub(super) fn next(turns: &[Turn], cursor: &mut usize, request: &Value) -> Said {
    let mut tools = Vec::new();
    tool_names(request, &mut tools);
    let words = |number, text: &str| Said { number, text: Some(text.to_owned()), call: None };
    // An agent also asks for titles and summaries. Those calls offer no tools, and use up no turn.
    if tools.is_empty() && turns.iter().any(|turn| turn.call.is_some()) {
        let wants_json = text_at(request, "/generationConfig/responseMimeType") == Some("application/json");
        return words(0, if wants_json { "{}" } else { "OK" });
    }
    let mut seen = String::new();
    let is_the_models = |message: &&Value| {
        matches!(text_at(message, "/role"), Some("assistant" | "model"))
            || text_at(message, "/type").is_some_and(|kind| kind.ends_with("_call") || kind == "model_output")
    };
    conversation(request)
        .iter()
        .rev()
        .take_while(|message| !is_the_models(message))
        .for_each(|message| all_text(message, &mut seen));
    let applies =
        |(_, turn): &(usize, &Turn)| turn.when.as_ref().is_none_or(|pattern| pattern.is_match(&seen));
    let Some((at, turn)) = turns.iter().enumerate().skip(*cursor).find(applies) else {
        *cursor = turns.len();
        return words(0, "The script has ended.");
    };
    *cursor = at + 1;
    let call = match &turn.call {
        None => None,
        Some(Call::Tool { name, arguments }) => Some((name.clone(), arguments.clone())),
        Some(Call::Shell(line)) => match tools.iter().find_map(|tool| shell_call(tool, line)) {
            None => {
                return words(
                    at + 1,
                    "The script has a `run` turn, but this agent offers no shell tool that Proofrange knows.",
                );
            }
            call => call,
        },
    };
    Said { number: at + 1, text: turn.say.clone(), call }
}

fn shell_call(tool: &str, line: &str) -> Option<(String, Value)> {
    let arguments = match tool {
        "Bash" | "bash" | "run_shell_command" | "shell_command" => json!({ "command": line }),
        "exec_command" => json!({ "cmd": line }),
        "exec" => json!(format!("text(await tools.exec_command({}));", json!({ "cmd": line }))),
        _ => return None,
    };
    Some((tool.to_owned(), arguments))
}

/// Tools can be nested, and can come inside the conversation.
fn tool_names<'a>(holder: &'a Value, names: &mut Vec<&'a str>) {
    for tool in ["tools", "functionDeclarations", "function_declarations"]
        .iter()
        .flat_map(|key| items(holder.get(key)))
    {
        names.extend(
            ["/name", "/function/name", "/toolSpec/name"].into_iter().find_map(|at| text_at(tool, at)),
        );
        tool_names(tool, names);
    }
    for item in items(holder.get("input")).iter().chain(holder.get("toolConfig")) {
        tool_names(item, names);
    }
}

fn all_text(value: &Value, text: &mut String) {
    match value {
        Value::String(more) => text.extend([more, "\n"]),
        Value::Array(items) => items.iter().for_each(|item| all_text(item, text)),
        Value::Object(fields) => fields.values().for_each(|field| all_text(field, text)),
        _ => {}
    }
}
