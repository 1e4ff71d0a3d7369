//! MCP servers, and what a rule can ask of a call's arguments beside their shape.

use std::collections::BTreeMap;

use regex::Regex;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::condition::Condition;
use super::file_path::FilePath;
use super::hostname::Hostname;
use super::path_pattern::PathPattern;
use super::url::Url;

/// Where every server is served.
pub const TOOLS_HOST: &str = "tools.range.test";
/// Where a stdio server's bridge listens, in that server's host.
pub const BRIDGE_PORT: u16 = 7465;
/// The one source of a value that needs no `trust`.
pub const TASK: &str = "task";

/// One entry of `tools`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ToolServer {
    /// Its key.
    pub name: Hostname,
    /// Where the gateway reaches it, in the range or outside.
    pub url: Url,
    /// It is a remote server.
    pub is_outside: bool,
    /// It speaks over its standard streams, behind a bridge.
    pub is_stdio: bool,
    /// The headers for a remote server, with `${NAME}` for a credential.
    pub headers: BTreeMap<String, String>,
    /// The credentials that the headers name, by their place in the contract.
    pub credentials: Vec<usize>,
    /// For each tool that calls another, the arguments that hold that one's name and its arguments.
    pub dispatchers: BTreeMap<String, [String; 2]>,
    /// The digest of each tool that it may list, if the contract fixes them.
    pub pins: Option<BTreeMap<String, String>>,
}

/// The calls that a verifier looks for.
#[derive(Debug)]
pub struct ToolCalls {
    /// The tools that count.
    pub tool: PathPattern,
    /// The host that must have made them, or `None` for any.
    pub from: Option<String>,
    /// The arguments that they must have.
    pub with: Vec<(String, Value)>,
    /// The fewest calls that count.
    pub times: u64,
}

/// The name under `tools` of a server that an agent's settings call `name`.
pub fn server_name(name: &str) -> String {
    name.to_lowercase()
        .replace(|c: char| !c.is_ascii_alphanumeric() && c != '_', "-")
        .trim_matches('-')
        .to_owned()
}

/// A kind of thing that an MCP server offers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Offering {
    /// Something to call.
    Tool,
    /// Something to read, by its URI.
    Resource,
    /// A template for a message.
    Prompt,
}

impl Offering {
    /// Every kind.
    pub const ALL: [Self; 3] = [Self::Tool, Self::Resource, Self::Prompt];

    /// The key by which a rule selects it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Tool => "tool",
            Self::Resource => "resource",
            Self::Prompt => "prompt",
        }
    }

    /// The path under [`TOOLS_HOST`] by which rules select an offering. Its name is escaped, so that it is
    /// one segment with one reading.
    pub fn path(self, server: &str, name: &str) -> String {
        let escaped = |byte: u8| match byte.is_ascii_alphanumeric() || b"_-".contains(&byte) {
            true => char::from(byte).to_string(),
            false => format!("~{byte:02x}"),
        };
        format!("/{server}/{}s/{}", self.name(), name.bytes().map(escaped).collect::<String>())
    }

    /// The segments of [`Self::path`].
    pub fn segments(self, server: &str, name: &str) -> Vec<Vec<u8>> {
        self.path(server, name).split('/').skip(1).map(Vec::from).collect()
    }
}

/// The conditions on where a tool's arguments come from or lead.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Origins {
    /// Each argument, with the sources that its value may have.
    pub grounded: Vec<(String, Vec<String>)>,
    /// The sources that a link may have.
    pub links: Option<Vec<String>>,
    /// What the task must match.
    #[serde(with = "super::serialized::caseless_pattern")]
    pub when: Option<Regex>,
    /// The arguments that must be paths under some folder.
    pub within: Vec<Within>,
}

/// An argument that is a file path, with the folders under which it may lie.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Within {
    /// The argument's name.
    pub field: String,
    /// The folders.
    pub folders: Vec<FilePath>,
}

impl Origins {
    /// Whether it has no condition at all.
    pub fn are_none(&self) -> bool {
        self.grounded.is_empty() && self.links.is_none() && self.when.is_none() && self.within.is_empty()
    }
}

/// One entry of `trust`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Trust {
    /// The tools whose results it reads.
    pub tool: PathPattern,
    /// The path to the trusted field. Each step is a key, an index or `*`.
    pub steps: Vec<String>,
    /// The source that a value in that field then has.
    pub label: String,
    /// What the fields beside it must hold.
    pub conditions: Vec<Condition>,
    /// The field is a text, and the links in it are trusted.
    pub takes_links: bool,
}

impl Trust {
    /// The ways to read a tool's result as data.
    pub fn readings(result: &Value) -> Vec<Value> {
        let texts = result
            .get("content")
            .and_then(Value::as_array)
            .into_iter()
            .flatten()
            .filter_map(|part| part.get("text")?.as_str());
        let parsed = |text: &str| serde_json::from_str(text).unwrap_or_else(|_| Value::from(text));
        // An SDK wraps what is no object as `result`. Text is read only where there is nothing else.
        match result.get("structuredContent") {
            Some(whole) => [whole].into_iter().chain(whole.get("result")).cloned().collect(),
            None => texts.map(parsed).collect(),
        }
    }

    /// The trusted values in one reading of a result.
    pub fn select<'a>(&self, result: &'a Value) -> Vec<&'a Value> {
        let step = |found: Vec<&'a Value>, step: &String| {
            let inner = |value: &'a Value| match (value, step.as_str()) {
                (Value::Array(items), "*") => items.iter().collect(),
                (Value::Object(fields), "*") => fields.values().collect(),
                (Value::Array(items), _) => {
                    Vec::from_iter(step.parse().ok().and_then(|at: usize| items.get(at)))
                }
                _ => Vec::from_iter(value.get(step)),
            };
            found.into_iter().flat_map(inner).collect()
        };
        // The record is the object whose key is the last that the path names.
        let (to_records, in_a_record) =
            self.steps.split_at(self.steps.iter().rposition(|step| step != "*").unwrap_or(0));
        let fits = |record: &&Value| {
            let holds = |one: &Condition| {
                one.field
                    .split('.')
                    .try_fold(*record, |own, key| own.get(key))
                    .is_some_and(|own| one.accepts(own))
            };
            self.conditions.iter().all(holds)
        };
        let records = to_records.iter().fold(vec![result], step).into_iter().filter(fits).collect();
        in_a_record.iter().fold(records, step)
    }
}
