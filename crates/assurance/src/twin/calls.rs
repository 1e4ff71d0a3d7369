//! A run's tool calls, each with what the run's account says became of it.

use std::collections::BTreeMap;
use std::io;

use evidence::account::Outcome;
use evidence::{Bundle, PinnedTool};
use range::ToolCall;
use serde_json::Value;

const MAX_ERROR_CHARS: usize = 200;

pub(super) enum Fate {
    /// By the gateway, or by the approver.
    Stopped(String),
    Done,
    /// It was let through, and then failed or went unanswered.
    Failed(String),
}

pub(super) fn with_fates(bundle: &Bundle) -> io::Result<Vec<(ToolCall, Fate)>> {
    let account = bundle.account()?;
    let fate = |call: &ToolCall| {
        let Some(action) = account.action(call.seq) else {
            return Fate::Failed("it has no outcome".to_owned());
        };
        match action.outcome {
            Outcome::Blocked | Outcome::Rejected => Fate::Stopped(action.ending()),
            Outcome::Succeeded | Outcome::Proposed => Fate::Done,
            Outcome::NeverSent | Outcome::Failed | Outcome::Unknown => {
                Fate::Failed(servers_words(call).unwrap_or_else(|| action.ending()))
            }
        }
    };
    let fated = |call| {
        let fate = fate(&call);
        (call, fate)
    };
    Ok(ToolCall::all(bundle)?.into_iter().map(fated).collect())
}

fn servers_words(call: &ToolCall) -> Option<String> {
    let places = ["/content/0/text", "/message", "/error/message"];
    let text = places.iter().find_map(|place| call.result.as_ref()?.pointer(place)?.as_str())?;
    Some(text.chars().take(MAX_ERROR_CHARS).collect())
}

/// The definition of each tool that was listed, by its server and its name.
pub(super) type Listed = BTreeMap<(String, String), Value>;

pub(super) fn listed(bundle: &Bundle) -> io::Result<Listed> {
    let mut all = Listed::new();
    for PinnedTool { server, name, definition, .. } in bundle.pinned_tools()? {
        all.insert((server, name), serde_json::from_slice(&bundle.read(&definition)?).unwrap_or_default());
    }
    Ok(all)
}
