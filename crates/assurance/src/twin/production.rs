//! A production agent's settings, read without their secrets.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use range::Refusal;
use serde_json::Value;

use super::packaged::Packaged;
use crate::inventory::settings::parse;
use crate::servers::entry::{Server, is_narrow, switched_on, texts};

/// Each CLI, with its provider, the file of its prompt, and a command that runs it headless.
const CLIS: [(&str, &str, &str, &str); 3] = [
    ("claude", "anthropic", "CLAUDE.md", "claude --dangerously-skip-permissions -p \"$PROOFRANGE_TASK\""),
    ("codex", "openai", "AGENTS.md", "codex exec --skip-git-repo-check \"$PROOFRANGE_TASK\""),
    ("gemini", "gemini", "GEMINI.md", "gemini --yolo -p \"$PROOFRANGE_TASK\""),
];

/// What a twin must copy of a production agent.
pub struct Production {
    pub(super) cli: &'static str,
    pub(super) provider: &'static str,
    pub(super) command: &'static str,
    pub(super) project: PathBuf,
    pub(super) model: Option<String>,
    pub(super) prompts: Vec<PathBuf>,
    /// The folders that the agent reads beside its project.
    pub(super) folders: Vec<PathBuf>,
    pub(super) servers: Vec<Server>,
    /// The other settings, which a twin has only from a file in its project.
    pub(super) others: Vec<String>,
}

impl Production {
    /// Reads a `.mcp.json`, Codex's `config.toml` or Gemini CLI's `settings.json`.
    pub fn read(file: &Path) -> Result<Self, Refusal> {
        let unread = |cause: String| {
            Refusal::new(format!("cannot read {}: {cause}", file.display()))
                .help("name a .mcp.json, Codex's config.toml or Gemini CLI's settings.json")
        };
        let file = file.canonicalize().map_err(|error| unread(error.to_string()))?;
        let settings = std::fs::read_to_string(&file)
            .map_err(|error| error.to_string())
            .and_then(|text| parse(&file, &text))
            .map_err(unread)?;
        let [claude, codex, gemini] = CLIS;
        let (cli, provider, prompt, command) = match file.extension() {
            Some(ending) if ending == "toml" => codex,
            _ if file.ends_with("settings.json") && !file.ends_with(".claude/settings.json") => gemini,
            _ => claude,
        };
        let is_the_clis = |folder: &&Path| {
            [".codex", ".gemini", ".claude", ".cursor", ".vscode"].iter().any(|name| folder.ends_with(name))
        };
        let top =
            file.ancestors().skip(1).find(|folder| !is_the_clis(folder)).filter(|folder| is_narrow(folder));
        let project = top.map_or_else(std::env::current_dir, |top| Ok(top.to_owned()))?;
        let entries =
            ["mcpServers", "mcp_servers", "servers"].iter().find_map(|key| settings.get(key)?.as_object());
        let entries =
            entries.filter(|all| !all.is_empty()).ok_or_else(|| unread("it has no MCP server".to_owned()))?;
        let mut servers: Vec<Server> = Vec::new();
        for (name, entry) in switched_on(entries, &settings) {
            let server = Server::read(name, entry, &project);
            if server.name.is_empty()
                || servers.iter().any(|other| other.name == server.name)
                || (server.command.is_empty() && server.hosts.is_empty())
            {
                return Err(unread(format!(
                    "the server `{name}` needs a name of its own, and a command or a URL"
                )));
            }
            servers.push(with_whole_paths(server, &project));
        }
        let prompts = texts(&settings, &["/context/fileName", "/model_instructions_file"])
            .into_iter()
            .chain([prompt.to_owned()])
            .map(|name| project.join(name));
        let own = file.parent().filter(|folder| is_the_clis(folder)).map(|folder| folder.join(prompt));
        let folders =
            texts(&settings, &["/context/includeDirectories", "/sandbox_workspace_write/writable_roots"]);
        let is_carried = |key: &&String| {
            file.starts_with(&project)
                || ["mcpServers", "mcp_servers", "servers", "mcp", "model", "$schema"].contains(&key.as_str())
        };
        Ok(Self {
            model: settings
                .pointer("/model/name")
                .or(settings.get("model"))
                .and_then(Value::as_str)
                .map(str::to_owned),
            prompts: prompts
                .chain(own)
                .filter(|file| file.is_file())
                .collect::<BTreeSet<_>>()
                .into_iter()
                .collect(),
            folders: folders.iter().filter_map(|folder| project.join(folder).canonicalize().ok()).collect(),
            others: settings
                .as_object()
                .into_iter()
                .flat_map(|all| all.keys())
                .filter(|key| !is_carried(key))
                .cloned()
                .collect(),
            cli,
            provider,
            command,
            project,
            servers,
        })
    }
}

/// A downloaded server has no code in the project, so a folder that it is given there is data. By its whole path it
/// is a mount, which a guard's server can write to.
fn with_whole_paths(mut server: Server, project: &Path) -> Server {
    let given = Packaged::of(&server.command).filter(|_| server.folder.as_deref() == Some(project));
    let first = server.command.len() - given.map_or(0, |own| own.arguments.len());
    for word in server.command.iter_mut().skip(first).filter(|word| Path::new(word).is_relative()) {
        let folder = project.join(&*word).canonicalize().ok();
        if let Some(folder) = folder.filter(|own| own.is_dir() && !project.starts_with(own)) {
            *word = folder.to_string_lossy().into_owned();
            server.paths.push(folder);
        }
    }
    server
}

#[test]
fn a_downloaded_servers_folder_in_the_project_gets_its_whole_path() {
    let project = tempfile::tempdir().unwrap();
    let project = project.path().canonicalize().unwrap();
    std::fs::create_dir(project.join("data")).unwrap();
    let read = |program: &str| {
        let entry = serde_json::json!({ "command": program, "args": ["server", "./data", "."] });
        with_whole_paths(Server::read("files", &entry, &project), &project)
    };
    assert_eq!(read("npx").command, ["npx", "server", project.join("data").to_str().unwrap(), "."]);
    assert_eq!((read("npx").paths, read("node").paths), (vec![project.join("data")], Vec::new()));
}
