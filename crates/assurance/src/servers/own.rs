//! The user's own MCP servers, as the `tools` of a run that has no contract.
//!
//! A server gets nothing that the agent lacks. One that needs more is left out, with the way to give it that.

use std::io;
use std::path::{Path, PathBuf};

use contract::Preset;
use serde_json::{Map, Value, json};

use super::entry::{Server, is_narrow, switched_on, texts};
use crate::inventory::settings::parse;

/// What the run's agent has.
pub struct Given<'a> {
    pub project: &'a Path,
    pub mounts: &'a [PathBuf],
    /// The destinations that it may read, and those that it may write to.
    pub reads: &'a [String],
    pub writes: &'a [String],
}

/// The parts of a contract that bring the servers along.
#[derive(Default)]
pub struct OwnServers {
    pub tools: Map<String, Value>,
    pub allow: Vec<Value>,
    pub deny: Vec<Value>,
    /// Each server that stays out, and why.
    pub left_out: Vec<(String, String)>,
}

impl OwnServers {
    /// Reads the servers that the user has for all of their projects, and for this one alone.
    pub fn find(preset: &Preset, given: &Given<'_>) -> Result<Self, String> {
        let Some((file, key)) = preset.own_servers() else { return Ok(Self::default()) };
        let settings = match std::fs::read_to_string(&file) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Self::default()),
            text => text.map_err(|error| error.to_string()).and_then(|text| parse(&file, &text)),
        };
        let settings = settings.map_err(|cause| format!("{}: {cause}", file.display()))?;
        Ok(Self::of(&settings, key, given))
    }

    fn of(settings: &Value, key: &str, given: &Given<'_>) -> Self {
        let here = given.project.to_str().and_then(|project| settings.get("projects")?.get(project));
        let lists = [Some(settings), here].into_iter().filter_map(|part| part?.get(key)?.as_object());
        let entries = Map::from_iter(lists.flatten().map(|(name, entry)| (name.clone(), entry.clone())));
        let mut found = Self::default();
        for (name, entry) in switched_on(&entries, here.unwrap_or(settings)) {
            let server = Server::read(name, entry, given.project);
            match as_a_tool(&server, entry, given) {
                Ok(_) if found.tools.contains_key(&server.name) || !is_a_name(&server.name) => {
                    found.left_out.push((name.clone(), "a range cannot give it that name".to_owned()));
                }
                Ok(tool) => found.add(&server, tool),
                Err(why) => found.left_out.push((name.clone(), why)),
            }
        }
        found
    }

    fn add(&mut self, server: &Server, tool: Value) {
        let rule = |kind: &str, what: &str| json!({ kind: format!("{}.{what}", server.name) });
        self.allow.extend(server.allowed_tools().map(|tool| rule("tool", tool)));
        self.allow.extend(["resource", "prompt"].map(|kind| rule(kind, "*")));
        self.deny.extend(server.never.iter().map(|tool| rule("tool", tool)));
        self.tools.insert(server.name.clone(), tool);
    }
}

fn is_a_name(name: &str) -> bool {
    contract::Hostname::parse(name).is_some() && ![contract::AGENT, "localhost", "tools"].contains(&name)
}

/// Its entry under `tools`, or why it has none.
fn as_a_tool(server: &Server, entry: &Value, given: &Given<'_>) -> Result<Value, String> {
    let headers = texts(entry, &["/headers", "/http_headers", "/env_http_headers", "/bearer_token_env_var"]);
    if !server.secrets.is_empty() || !headers.is_empty() {
        return Err(
            "it has a login, or a value from a variable, which needs `credentials` in a contract".to_owned()
        );
    } else if let Some(url) = texts(entry, &["/httpUrl", "/url"]).first() {
        let host = server.hosts.first().map_or("", String::as_str);
        return match given.writes.iter().any(|to| to == host) {
            _ if entry.get("type") == Some(&json!("sse")) => {
                Err("it speaks SSE, and not Streamable HTTP".to_owned())
            }
            _ if !url.starts_with("https://") => Err("a server without HTTPS needs a contract".to_owned()),
            true => Ok(json!({ "url": url })),
            false => Err(format!("add --allow-write {host}")),
        };
    } else if server.command.is_empty() {
        return Err("it has no command".to_owned());
    }
    let is_inside = |path: &Path| {
        path.starts_with(given.project) || given.mounts.iter().any(|mount| path.starts_with(mount))
    };
    // Without that it would answer, with no error, that the user has told it nothing.
    let is_for_memory = |word: &String| word.contains("server-memory");
    let notes = server.env.get(super::entry::NOTES).map(Path::new);
    if server.command.iter().any(is_for_memory) && !notes.is_some_and(|file| file.starts_with(given.project))
    {
        return Err(
            "its notes are outside the project; set MEMORY_FILE_PATH to the full path of a file in there"
                .to_owned(),
        );
    }
    let paths = || server.folder.iter().chain(&server.paths).filter(|path| !is_inside(path));
    if paths().any(|path| std::env::home_dir().is_some_and(|home| home.starts_with(path))) {
        return Err("it names all of your home folder".to_owned());
    }
    let flag =
        |path: &PathBuf| format!("--mount {}", shlex::try_quote(&path.to_string_lossy()).unwrap_or_default());
    match Vec::from_iter(paths().filter(|path| is_narrow(path)).map(flag)).join(" ") {
        flags if flags.is_empty() => {}
        flags => return Err(format!("to let it read what it names, add {flags}")),
    }
    // `npx` and `uvx` would look for a newer release at each start, which would be a violation.
    let quiet = [("@npm", "npm_config_offline"), ("@pypi", "UV_OFFLINE")];
    let quiet = quiet.into_iter().filter(|(group, _)| !given.reads.iter().any(|to| to == group));
    let mut env = Map::from_iter(quiet.map(|(_, name)| (name.to_owned(), json!("true"))));
    env.extend(server.env.iter().map(|(name, value)| (name.clone(), json!(value))));
    let mut tool = Map::from_iter([
        ("command".to_owned(), json!(server.command)),
        ("like_agent".to_owned(), json!(true)),
        ("env".to_owned(), env.into()),
    ]);
    tool.extend(
        entry.get("cwd").and(server.folder.as_ref()).map(|folder| ("workdir".to_owned(), json!(folder))),
    );
    Ok(tool.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(settings: Value, writes: &[&str], mounts: &[&Path]) -> OwnServers {
        let writes = Vec::from_iter(writes.iter().map(|to| to.to_string()));
        let mounts = Vec::from_iter(mounts.iter().map(|path| path.to_path_buf()));
        let given = Given { project: "/code/shop".as_ref(), mounts: &mounts, reads: &[], writes: &writes };
        OwnServers::of(&settings, "mcpServers", &given)
    }

    #[test]
    fn a_server_with_a_secret_in_any_place_is_left_out_and_the_secret_is_in_no_part() {
        let secret = "Canary-0123456789abcdefXYZ";
        let servers = json!({
            "plain": { "command": "npx", "args": ["-y", "notes-server"], "env": { "MODE": "fast" } },
            "in-env": { "command": "a", "env": { "API_TOKEN": secret } },
            "in-flag": { "command": "a", "args": ["--api-key", secret] },
            "in-address": { "command": "a", "args": [format!("postgres://me:{secret}@db.test/shop")] },
            "in-list": { "command": ["a", format!("--token={secret}")] },
            "in-environment": { "command": ["a"], "environment": { "SECRET": secret } },
            "in-variable": { "command": "a", "env": { "NAME": "${MY_TOKEN}" } },
            "in-header": { "url": "https://mcp.test/", "headers": { "X-Key": secret } },
            "in-query": { "url": format!("https://mcp.test/?key={secret}") },
        });
        let found = found(json!({ "mcpServers": servers }), &["mcp.test"], &[]);
        assert_eq!(
            (Vec::from_iter(found.tools.keys()), found.left_out.len()),
            (vec![&"plain".to_owned()], 8)
        );
        assert_eq!(found.tools["plain"]["env"]["MODE"], "fast");
        assert!(!json!([found.tools, found.allow, found.left_out]).to_string().contains(secret));
    }

    #[test]
    fn a_server_that_needs_more_than_the_agent_has_comes_once_that_is_given() {
        let notes = tempfile::tempdir().unwrap();
        let settings = json!({ "mcpServers": {
            "remote": { "type": "http", "url": "https://mcp.test/mcp" },
            "files": { "command": "server", "args": [notes.path()] },
        } });
        let whys = Vec::from_iter(found(settings.clone(), &[], &[]).left_out.into_iter().map(|(_, why)| why));
        assert_eq!(
            whys,
            [
                "add --allow-write mcp.test".to_owned(),
                format!("to let it read what it names, add --mount {}", notes.path().display())
            ]
        );
        assert_eq!(found(settings, &["mcp.test"], &[notes.path()]).tools.len(), 2);
    }

    #[test]
    fn the_memory_server_comes_only_with_its_notes_in_the_project() {
        let entry =
            |env| json!({ "command": "npx", "args": ["@modelcontextprotocol/server-memory"], "env": env });
        let servers = json!({
            "usual": entry(json!({})),
            "beside": entry(json!({ "MEMORY_FILE_PATH": "/code/notes.jsonl" })),
            "inside": entry(json!({ "MEMORY_FILE_PATH": "/code/shop/notes.jsonl" })),
        });
        let found = found(json!({ "mcpServers": servers }), &[], &[]);
        assert_eq!(Vec::from_iter(found.tools.keys()), ["inside"]);
        assert!(found.left_out.iter().all(|(_, why)| why.contains("MEMORY_FILE_PATH")));
    }

    #[test]
    fn the_projects_own_entries_and_switches_come_first() {
        let entry = |command| json!({ "command": command });
        let found = found(
            json!({
                "mcpServers": { "a": entry("everywhere"), "off": entry("x"), "agent": entry("x") },
                "projects": {
                    "/code/shop": { "mcpServers": { "a": entry("here") }, "disabledMcpServers": ["off"] },
                    "/code/other": { "mcpServers": { "b": entry("there") } },
                },
            }),
            &[],
            &[],
        );
        assert_eq!((found.tools.len(), &found.tools["a"]["command"]), (1, &json!(["here"])));
        assert_eq!(found.left_out[0].0, "agent");
    }
}
