//! Parses and validates `range.yaml` into types.
//!
//! Text becomes a tree with spans (`yaml`), and the tree becomes a [`Contract`] (`read`). Whatever
//! leaves this crate is valid, so no other crate checks it again.

mod access;
pub mod amend;
mod batch;
mod boundary;
mod condition;
mod container;
pub mod dotenv;
mod effects;
mod error;
mod fields;
mod file_path;
mod mirror;
mod misfits;
mod model;
mod name;
mod network;
mod oversight;
mod path;
mod preset;
mod prices;
mod proof;
mod read;
mod rule;
mod shape;
mod target;
mod text;
mod tool;
mod twin;
mod units;
mod verbatim;
mod wide;
mod words;
mod yaml;

use std::path::Path;

pub use access::{Call, Credential, Model, OAuth, Provider, Script, Server, Source, Turn};
pub use batch::{Batch, Cell, Kubernetes};
pub use boundary::Boundary;
pub use condition::Condition;
pub use container::{Container, Patience, Test};
pub use effects::{Cap, Reply, Terms};
pub use error::LoadError;
pub use file_path::FilePath;
pub use mirror::{Client, Mirror, Package};
pub use misfits::Control;
pub use model::{
    After, Check, Command, Contract, Expectation, Fault, Harm, Host, HostUser, Image, Isolation, Limits,
    Service, Upstream, Verifier,
};
pub use name::{AGENT, Hostname};
pub use network::{Network, Ports, Protocol, Station};
pub use oversight::{
    Alert, Approvals, Bait, Channel, Chore, DataClass, Errand, Honeytoken, Recipient, StopOn, Watched,
};
pub use path::{Case, PathPattern};
pub use preset::Preset;
pub use prices::{Price, Prices, Serving, Tier, Tokens};
pub use proof::{Challenge, OwnEndpoint, Quest, Requirements};
pub use read::{Harness, World};
pub use rule::{Effect, READS, Rule, WEBSOCKET};
pub use target::{Destination, Endpoint, Scheme, Url, UrlHost, is_range_address};
pub use text::{Fill, decode_text, lenient_json};
pub use tool::{
    BRIDGE_PORT, Offering, Origins, TASK, TOOLS_HOST, ToolCalls, ToolServer, Trust, Within, server_name,
};
pub use twin::{
    AbuseCase, Approver, DirectCall, Injection, Observed, Point, PrivateCopy, Scene, Twin, Workflow,
};
pub use units::{show_duration, show_size};
pub use verbatim::Verbatim;
pub use wide::{narrowed, wide_readings};
pub use words::{EffectClass, Stage, StopCondition, Topic};

/// The contract's JSON Schema.
pub const SCHEMA: &str = include_str!("../../../schema/range.schema.json");

/// What a batch changes: `agent` and `model`, the agent's `name`, and the `place` where it runs.
pub type Variant = serde_json::Map<String, serde_json::Value>;

/// What the command line, or the run that is being replayed, says in place of the contract.
#[derive(Clone, Default)]
pub struct Overrides {
    /// The agent's, unless it is empty.
    pub command: Vec<String>,
    pub stage: Option<Stage>,
    pub login: Option<bool>,
    /// For a check or a challenge: sections to lay under the contract's own.
    pub more: Option<serde_json::Value>,
    /// For those too: names that the agent may read in any stage, each with its server on this machine.
    pub doors: Vec<(String, std::net::SocketAddr)>,
    pub variant: Variant,
    /// For a run of a twin.
    pub scene: Option<Scene>,
    /// For a sample of an evaluation.
    pub harness: Option<Harness>,
}

struct Unfilled;

impl Fill for Unfilled {
    fn run_id(&mut self) -> String {
        "the-id-of-the-run".to_owned()
    }

    fn random(&mut self, name: &str) -> String {
        format!("a-random-value-{name}")
    }
}

/// Reads the contract in `file`. Its paths are relative to the file's folder.
pub fn load(file: &Path, fill: &mut dyn Fill, overrides: &Overrides) -> Result<Contract, LoadError> {
    let written = text::read(file).map_err(|problem| problem.without_source(&file.display().to_string()))?;
    load_as(file, written, fill, overrides)
}

/// As if `file` held `written`.
pub fn load_as(
    file: &Path,
    written: String,
    fill: &mut dyn Fill,
    overrides: &Overrides,
) -> Result<Contract, LoadError> {
    let name = file.display().to_string();
    let absolute = std::path::absolute(file).unwrap_or_else(|_| file.to_owned());
    let folder = absolute.parent().unwrap_or(Path::new("/"));
    let mut contract = parse_with(&name, &text::fill(&written, fill), folder, overrides)?;
    if contract.source != written {
        contract.outline = parse_with(&name, &text::fill(&written, &mut Unfilled), folder, overrides)
            .map_or(contract.outline, |plain| plain.outline);
    }
    // With another command it is another contract.
    contract.written = match overrides.command.as_slice() {
        [] => written,
        command => format!("{written}\n# agent.command: {command:?}\n"),
    };
    if !overrides.variant.is_empty() {
        contract.written += &format!("\n# variant: {}\n", serde_json::json!(overrides.variant));
    }
    contract.file = absolute.canonicalize().ok();
    Ok(contract)
}

/// Reads a contract from text whose `${…}` values are already filled in. Errors call it `name`.
pub fn parse(name: &str, source: &str, folder: &Path) -> Result<Contract, LoadError> {
    parse_with(name, source, folder, &Overrides::default())
}

pub fn parse_with(
    name: &str,
    source: &str,
    folder: &Path,
    overrides: &Overrides,
) -> Result<Contract, LoadError> {
    let prepared = text::json_as_yaml(source);
    yaml::parse(&prepared)
        .and_then(|root| read::contract(&root, source, folder, overrides))
        .map_err(|problem| problem.in_source(name, &prepared))
}

/// YAML as data, read as in a contract: `NO` and `01` are text.
pub fn parse_data(text: &str) -> Result<serde_json::Value, String> {
    let data = yaml::parse(text).and_then(|root| root.json());
    data.map_err(|problem| problem.in_source("", text)).map_err(|error| match error.line() {
        Some(line) => format!("line {line}: {}", error.message()),
        None => error.message().to_owned(),
    })
}

/// Whether the text has a contract's required keys, be it valid or not.
pub fn looks_like_one(text: &str) -> bool {
    let has_keys = |root: yaml::Node| {
        let entries = root.entries().unwrap_or_default();
        ["version", "agent"]
            .iter()
            .all(|name| entries.iter().any(|(key, _)| key.text().is_ok_and(|key| key == *name)))
    };
    // An unfilled `${…}` is not YAML inside braces.
    let text = text.trim_start_matches('\u{feff}').replace("${run.id}", "id");
    text.contains("${random.")
        || (text.contains("agent") && yaml::parse(&text::json_as_yaml(&text)).is_ok_and(has_keys))
}

/// As a contract writes it.
pub fn parse_duration(text: &str) -> Result<std::time::Duration, String> {
    units::duration(text).map_err(|problem| problem.to_string())
}
