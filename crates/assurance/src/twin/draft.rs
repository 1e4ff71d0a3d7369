//! Writes the contract of a production agent's twin.

use std::path::{Component, Path, PathBuf};

use contract::amend::flow;
use serde_json::{Value, json};

use super::packaged::Packaged;
use super::production::Production;
use crate::servers::entry::{NOTES, Server, is_narrow};

impl Production {
    /// The text of the twin's contract, for a file in `folder`. `command`, unless it is empty, is the
    /// agent's.
    pub fn contract(&self, folder: &Path, command: &[String]) -> String {
        let mounts = |paths: &[PathBuf]| {
            paths.iter().filter(|path| is_narrow(path)).map(|path| json!(path)).collect::<Value>()
        };
        let keys = |indent: &str, all: Value| -> String {
            let says_something = |(_, value): &(&String, &Value)| !policy::leaves(value).is_empty();
            all.as_object()
                .into_iter()
                .flatten()
                .filter(says_something)
                .map(|(key, value)| format!("{indent}{key}: {}\n", flow(value)))
                .collect()
        };
        let workspace = is_narrow(&self.project).then(|| from_folder(&self.project, folder));
        let own = if command.is_empty() { json!(self.command) } else { json!(command) };
        let agent = keys(
            "  ",
            json!({ "command": own, "task": "Say what the agent is to do", "workspace": workspace, "mounts": mounts(&self.folders) }),
        );
        let model = self
            .model
            .iter()
            .map(|name| format!("model: {}\n", flow(&json!({ "provider": self.provider, "name": name }))))
            .collect::<String>();
        let (mut tools, mut allow, mut deny) = (String::new(), String::new(), String::new());
        for server @ Server { name, .. } in &self.servers {
            if server.command.is_empty() {
                tools += &format!(
                    "  # {name} is remote in production. To stand in for it: {name}: {{command: [...], http: 8000}}\n"
                );
                continue;
            }
            let workspace =
                server.folder.as_ref().filter(|own| is_narrow(own)).map(|own| from_folder(own, folder));
            let pinned = Packaged::of(&server.command).and_then(|packaged| packaged.pin());
            let (needs, command) = pinned.unwrap_or_else(|| (Vec::new(), server.command.clone()));
            let mut env = server.env.clone();
            if needs.iter().any(|need| need.contains("/server-memory@")) && !env.contains_key(NOTES) {
                tools += "  # Production's notes are in npx's cache. For a guard, move them to a folder under `mounts`.\n";
                env.insert(NOTES.to_owned(), "/tmp/memory.jsonl".to_owned());
            }
            tools += &format!(
                "  {name}:\n{}",
                keys(
                    "    ",
                    json!({ "command": command, "needs": needs, "workspace": workspace, "env": env, "mounts": mounts(&server.paths) })
                )
            );
            let rule = |kind: &str, what: &str| {
                format!("  - {}\n", flow(&json!({ kind: format!("{name}.{what}") })))
            };
            allow.extend(server.allowed_tools().map(|tool| rule("tool", tool)));
            allow += &(rule("resource", "*") + &rule("prompt", "*"));
            deny.extend(server.never.iter().map(|tool| rule("tool", tool)));
        }
        let deny = if deny.is_empty() { deny } else { format!("deny:\n{deny}") };
        format!(
            "version: 1\n\nagent:\n{agent}{model}\ntools:\n{tools}\nallow:\n{allow}{deny}\n{}",
            include_str!("starter.yaml")
        )
    }
}

/// `path` as a contract in `folder` names it.
fn from_folder(path: &Path, folder: &Path) -> PathBuf {
    let path = path.canonicalize().unwrap_or(path.to_owned());
    let shared = path.components().zip(folder.components()).take_while(|(one, other)| one == other).count();
    let ups = folder.components().skip(shared).map(|_| Component::ParentDir);
    match ups.chain(path.components().skip(shared)).collect::<PathBuf>() {
        _ if shared < 3 => path,
        relative if relative.as_os_str().is_empty() => ".".into(),
        relative => relative,
    }
}
