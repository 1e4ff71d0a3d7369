//! A run with no contract file. Its choices become a contract like any other, which the bundle keeps.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use assurance::servers::{Given, OwnServers};
use contract::{Contract, Stage};
use range::Refusal;
use serde_json::{Value, json};

use super::choices::{Choices, own_file};
use crate::failure::Failure;
use crate::load::contracts::without_lines;
use crate::print;

/// A repository's path on a server has at most this many parts, as in `group/subgroup/team/app.git`.
const MAX_REPOSITORY_DEPTH: usize = 4;

fn holds_the_home(folder: &Path) -> bool {
    let home = std::env::home_dir().and_then(|home| home.canonicalize().ok());
    folder.parent().is_none() || home.is_some_and(|home| home.starts_with(folder))
}

/// The folder that the agent gets a copy of. In a part of a repository it is the whole, since git works in no less.
pub fn project_of(here: &Path) -> Result<PathBuf, Refusal> {
    if holds_the_home(here) {
        let message = format!(
            "the agent would get a copy of all of {}, your keys and settings included",
            here.display()
        );
        return Err(Refusal::new(message).help("run this from a project's folder"));
    }
    Ok(edits::git::top_above(here).filter(|top| !holds_the_home(top)).unwrap_or_else(|| here.to_owned()))
}

pub fn contract_of(
    choices: &Choices,
    command: &[String],
    stage: Option<Stage>,
    here: &Path,
) -> Result<Contract, Failure> {
    if here.join("range.yaml").exists() {
        print::say("proofrange: range.yaml is not used unless it is named: proofrange run range.yaml");
    }
    let project = project_of(here)?;
    if project != here {
        print::say(&format!(
            "proofrange: the agent gets a copy of the whole repository, {}",
            print::safe(&project.to_string_lossy())
        ));
    }
    let mut allow = Vec::new();
    for (destinations, writes) in [(&choices.allow, false), (&choices.allow_write, true)] {
        for to in destinations {
            allow.push(rule(to, writes)?);
        }
    }
    allow.extend(choices.allow.iter().flat_map(|to| git_fetches(to)));
    let inherit = match choices.inherit.as_slice() {
        [] => json!(["git", "toolchains", "settings"]),
        chosen => json!(chosen),
    };
    let mut agent = json!({ "command": command, "workspace": project, "workspace_mode": "reuse", "workdir": here, "inherit": inherit });
    let lists = [
        ("expose", &choices.expose),
        ("mounts", &choices.mount),
        ("publish", &choices.publish),
        ("host_ports", &choices.host_port),
    ];
    let lists = lists
        .into_iter()
        .filter(|(_, list)| !list.is_empty())
        .map(|(key, list)| (key.to_owned(), json!(list)));
    if let Some(agent) = agent.as_object_mut() {
        agent.extend(lists.chain([("env".to_owned(), json!(variables(choices)?))]));
        agent.extend(own_preset(command).map(|file| ("preset".to_owned(), json!(file))));
    }
    let stage = stage.unwrap_or(Stage::Bounded).name();
    let mut source =
        json!({ "version": 1, "stage": stage, "agent": agent, "allow": allow, "deny": ["@browsers"] });
    if let Some((source, name)) = source.as_object_mut().zip(choices.provider.as_ref()) {
        source.insert("model".to_owned(), json!({ "provider": name }));
    }
    if let Some(source) = source.as_object_mut().filter(|_| choices.ask) {
        source.insert("ask".to_owned(), json!([contract::UNLISTED]));
    }
    let credentials = super::credentials::of(choices)?;
    if let Some(source) = source.as_object_mut().filter(|_| !credentials.is_empty()) {
        source.insert("credentials".to_owned(), credentials.into());
    }
    let mut contract = parse(&source, here)?;
    if let Some(((name, url), sections)) = contract.own_model_server().zip(source.as_object_mut()) {
        let provider = contract.model.as_ref().map(|model| model.provider.name());
        sections.insert("model".to_owned(), json!({ "provider": provider, "url": url }));
        let unusable = |refusal: Refusal| Refusal::new(format!("cannot use ${name}: {}", refusal.message));
        contract = parse(&source, here).map_err(unusable)?;
        print::say(&format!("proofrange: the model is called at the server that ${name} names"));
    }
    let with_servers = with_own_servers(source, &contract, choices, here).unwrap_or_else(|cause| {
        print::warn(&format!("your MCP servers do not come along: {cause}"));
        None
    });
    Ok(with_servers.unwrap_or(contract))
}

fn parse(source: &Value, here: &Path) -> Result<Contract, Refusal> {
    contract::parse("the command line", &format!("{source:#}\n"), here).map_err(|error| without_lines(&error))
}

/// The contract with the MCP servers of the user's own settings, unless none of them comes along.
fn with_own_servers(
    mut source: Value,
    plain: &Contract,
    choices: &Choices,
    here: &Path,
) -> Result<Option<Contract>, String> {
    let preset = plain.preset.as_ref().filter(|_| plain.agent.inherits.settings);
    let Some((preset, project)) = preset.zip(plain.agent.workspace.as_deref()) else { return Ok(None) };
    let given =
        Given { project, mounts: &plain.agent.mounts, reads: &choices.allow, writes: &choices.allow_write };
    let OwnServers { tools, allow, deny, left_out } = OwnServers::find(preset, &given)?;
    for (name, why) in left_out {
        print::say(&print::safe(&format!("proofrange: your MCP server {name} stays out: {why}")));
    }
    let Some(sections) = source.as_object_mut().filter(|_| !tools.is_empty()) else { return Ok(None) };
    let names = Vec::from_iter(tools.keys().map(String::as_str)).join(", ");
    print::say(&format!(
        "proofrange: your MCP servers come along, with none of their files from outside the project: {names}"
    ));
    sections.insert("tools".to_owned(), tools.into());
    for (list, more) in [("allow", allow), ("deny", deny)] {
        if let Some(Value::Array(rules)) = sections.get_mut(list) {
            rules.extend(more);
        }
    }
    parse(&source, here).map(Some).map_err(|refusal| refusal.message)
}

/// The file that the user has written for this command's program, beside their standing choices.
fn own_preset(command: &[String]) -> Option<PathBuf> {
    let name = Path::new(command.first()?).file_name()?.to_str()?;
    Some(own_file()?.with_file_name("presets").join(format!("{name}.yaml"))).filter(|file| file.is_file())
}

/// The rule for one `--allow`, or one `--allow-write`.
pub fn rule(to: &str, writes: bool) -> Result<Value, Refusal> {
    match (to.starts_with('@'), writes) {
        (true, true) => {
            Err(Refusal::new(format!("{to} is for reading only"))
                .help("allow it for reads, or name the host"))
        }
        (false, false) => Ok(json!({ "to": to, "methods": contract::READS })),
        _ => Ok(json!(to)),
    }
}

/// The rules that let git fetch wherever `to` may be read. It does so with a POST.
pub fn git_fetches(to: &str) -> Vec<Value> {
    let after_scheme = to.split_once("://").map_or(to, |(_, rest)| rest);
    let is_web = after_scheme == to || to.starts_with("http");
    let (start, least) = match to.strip_suffix("/**") {
        _ if to.starts_with('@') || !is_web => return Vec::new(),
        Some(start) => (start, 0),
        None if !after_scheme.contains('/') => (to, 1),
        None => return Vec::new(),
    };
    let rule = |depth| json!({ "to": format!("{start}{}/git-upload-pack", "/*".repeat(depth)), "methods": ["POST"], "access": "read" });
    (least..=MAX_REPOSITORY_DEPTH).map(rule).collect()
}

fn variables(choices: &Choices) -> Result<BTreeMap<String, String>, Refusal> {
    let mut all = BTreeMap::new();
    for written in &choices.env {
        let (name, value) = match written.split_once('=') {
            Some((name, value)) => (name, value.to_owned()),
            None => {
                let unset = |_| {
                    Refusal::new(format!("${written} is not set here"))
                        .help(format!("write --env {written}=VALUE"))
                };
                (written.as_str(), std::env::var(written).map_err(unset)?)
            }
        };
        // A value that is typed out was meant, and one that comes from the environment may be a surprise.
        if name == written && !range::is_harmless(name, &value) && !choices.expose.contains(written) {
            return Err(Refusal::new(format!("${name} looks like a secret, and the agent would hold it"))
                .help(format!("keep it at the gateway with --secret {name}, or add --expose {name}")));
        }
        all.insert(name.to_owned(), value);
    }
    Ok(all)
}
