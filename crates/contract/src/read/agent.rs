//! `agent`.

use std::path::{Path, PathBuf};

use super::paths::path_in_home;
use super::{host, values};
use crate::schema::keys;
use crate::syntax::{Node, Parsed};
use crate::types::{
    AGENT, Command, Host, Hostname, Inherits, Isolation, Preset, WorkspaceMode, parse_hostname,
};

/// What the section holds.
pub(super) struct Agent {
    pub host: Host,
    pub task: Option<String>,
    pub preset: Option<Preset>,
    pub keep: Vec<PathBuf>,
    pub name: Hostname,
    pub names: Vec<Hostname>,
}

/// Reads the section. `replacement`, unless it is empty, takes the place of its command.
pub(super) fn agent(node: &Node, folder: &Path, replacement: &[String]) -> Parsed<Agent> {
    let fields = node.fields("`agent`", keys::AGENT)?;
    let mut host = host::host(&fields, folder)?;
    host.workspace_mode =
        fields.optional("workspace_mode", |node| workspace_mode(node, &host))?.unwrap_or_default();
    host.inherits = fields.optional("inherit", |node| inherits(node, &host))?.unwrap_or_default();
    if !replacement.is_empty() {
        host.command = Command::Words(replacement.to_vec());
    }
    let program = match &host.command {
        Command::Words(words) => words.first().map(String::as_str),
        Command::Shell(line) => line.split_whitespace().next(),
    };
    let preset = super::preset::preset(fields.get("preset"), program, folder)?;
    let mut keep = fields.list("keep", path_in_home)?;
    keep.extend(preset.iter().flat_map(|preset| preset.keep.clone()));
    let name = parse_hostname(AGENT)?;
    let names = [vec![name.clone()], fields.list("names", |node| node.parsed(parse_hostname))?].concat();
    Ok(Agent { name, names, host, task: fields.optional("task", values::task)?, preset, keep })
}

pub(super) fn workspace_mode(node: &Node, host: &Host) -> Parsed<WorkspaceMode> {
    use WorkspaceMode::{Copy, Overlay, Reuse};
    match node.choice("workspace_mode", &[("copy", Copy), ("reuse", Reuse), ("overlay", Overlay)])? {
        Overlay if host.workspace.is_none() => Err(node.problem("an overlay needs a `workspace`")),
        Overlay if host.isolation != Isolation::Namespaces => {
            Err(node.problem("an overlay works only with `isolation: namespaces`").help("use `copy`"))
        }
        mode => Ok(mode),
    }
}

fn inherits(node: &Node, host: &Host) -> Parsed<Inherits> {
    let choices = ["git", "toolchains", "settings", "none"].map(|word| (word, word));
    let chosen =
        node.one_or_many().iter().map(|node| node.choice("part", &choices)).collect::<Parsed<Vec<_>>>()?;
    let has = |word| chosen.contains(&word);
    let inherits = Inherits { git: has("git"), toolchains: has("toolchains"), settings: has("settings") };
    if inherits.any() && host.image.is_some() {
        return Err(node
            .problem("only the `host` image can inherit from this machine")
            .help("remove `inherit`, or `image`"));
    }
    Ok(inherits)
}
