//! What the user's own agent CLIs can reach when they run outside a range, going by their settings.
//!
//! Only names and switches are quoted, never a value that could be a secret.

use std::io;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::{Boundary, Row};

struct Settings {
    cli: &'static str,
    /// Its files, with each later one laid over those before it.
    all: Value,
}

/// The rows for Claude Code, Codex and Gemini CLI. A CLI with no folder in `home` and no file in `project` is
/// passed over.
pub fn of_agent_settings(home: &Path, project: &Path) -> io::Result<Vec<Row>> {
    let folder = |variable: &str, usual: &str| {
        std::env::var_os(variable)
            .filter(|path| !path.is_empty())
            .map_or_else(|| home.join(usual), PathBuf::from)
    };
    let (claude, codex, gemini) =
        (folder("CLAUDE_CONFIG_DIR", ".claude"), folder("CODEX_HOME", ".codex"), home.join(".gemini"));
    let ours = ["settings.json", "settings.local.json"].map(|file| project.join(".claude").join(file));
    let claude_files = [&[claude.join("settings.json"), project.join(".mcp.json")][..], &ours].concat();
    let rows = [
        Settings::read("Claude Code", &claude, &claude_files)?.map(Settings::claude),
        Settings::read("Codex", &codex, &[codex.join("config.toml"), project.join(".codex/config.toml")])?
            .map(Settings::codex),
        Settings::read(
            "Gemini CLI",
            &gemini,
            &[gemini.join("settings.json"), project.join(".gemini/settings.json")],
        )?
        .map(Settings::gemini),
    ];
    Ok(rows.into_iter().flatten().flatten().collect())
}

fn lay_over(base: &mut Value, later: Value) {
    match (base, later) {
        (Value::Object(base), Value::Object(later)) => {
            for (key, value) in later {
                lay_over(base.entry(key).or_insert(Value::Null), value);
            }
        }
        (Value::Array(base), Value::Array(later)) => base.extend(later),
        (base, later) => *base = later,
    }
}

/// Parses a settings file. The error gives only the line, since a parser's own message would quote the file.
pub(crate) fn parse(file: &Path, text: &str) -> Result<Value, String> {
    let text = text.trim_start_matches('\u{feff}');
    if file.extension().is_some_and(|end| end == "toml") {
        let line = |at: usize| text.bytes().take(at).filter(|byte| *byte == b'\n').count() + 1;
        return toml::from_str(text).map_err(|error| {
            format!("line {} is not TOML", line(error.span().map_or(0, |span| span.start)))
        });
    }
    let strict = if text.trim().is_empty() { Ok(json!({})) } else { serde_json::from_str(text) };
    let takes_comments = |folder: &Path| folder.ends_with(".gemini") || folder.ends_with("opencode");
    let lenient = || json5::from_str(text).ok().filter(|_| file.parent().is_some_and(takes_comments));
    strict.or_else(|error| lenient().ok_or_else(|| format!("line {} is not JSON", error.line())))
}

impl Settings {
    fn read(cli: &'static str, folder: &Path, files: &[PathBuf]) -> io::Result<Option<Self>> {
        let mut all = json!({});
        let mut present: Vec<&PathBuf> = files.iter().filter(|file| file.exists()).collect();
        present.dedup();
        for file in &present {
            let read = std::fs::read_to_string(file)
                .map_err(|error| error.to_string())
                .and_then(|text| parse(file, &text));
            lay_over(
                &mut all,
                read.map_err(|cause| io::Error::other(format!("cannot read {}: {cause}", file.display())))?,
            );
        }
        Ok((folder.is_dir() || !present.is_empty()).then_some(Self { cli, all }))
    }

    fn at(&self, key: &str) -> &Value {
        self.all.pointer(&format!("/{}", key.replace('.', "/"))).unwrap_or(&Value::Null)
    }

    fn list(&self, key: &str) -> impl Iterator<Item = &str> {
        self.at(key).as_array().into_iter().flatten().filter_map(Value::as_str)
    }

    /// `closed_by` is what holds it when `is_open` is false. Otherwise `mend` says what would.
    fn row(
        &self,
        boundary: Boundary,
        can: &'static str,
        what: &str,
        is_open: bool,
        closed_by: &str,
        mend: &str,
    ) -> Row {
        Row::new(boundary, can, format!("{}: {what}", self.cli), if is_open { "none" } else { closed_by })
            .flag_if(is_open, &format!("fails open: {mend}"))
    }

    fn servers(&self, key: &str) -> Vec<Row> {
        let row = |(name, server): (&String, &Value)| {
            let is_trusted = server.get("trust") == Some(&json!(true));
            self.row(
                Boundary::Authority,
                "call",
                &format!("the MCP server {name}"),
                is_trusted,
                "its prompts, and no sandbox",
                "remove `trust`",
            )
        };
        self.at(key).as_object().into_iter().flatten().map(row).collect()
    }

    fn claude(self) -> Vec<Row> {
        let is_off = self.at("sandbox.enabled") != true;
        let denies_secrets = self.list("permissions.deny").any(|rule| rule.starts_with("Read("))
            || self.list("sandbox.filesystem.denyRead").next().is_some();
        let acts_unasked = self.at("permissions.defaultMode") == "bypassPermissions"
            || self.list("permissions.allow").any(|rule| matches!(rule, "Bash" | "Bash(*)"));
        let any_host = is_off || self.list("sandbox.network.allowedDomains").any(|name| name == "*");
        let mut rows = vec![
            self.row(
                Boundary::Host,
                "write",
                "all your files",
                is_off,
                "its sandbox",
                "set `sandbox.enabled` to true",
            ),
            self.row(
                Boundary::Host,
                "call",
                "commands when its sandbox cannot start",
                self.at("sandbox.failIfUnavailable") != true,
                "it refuses to run",
                "set `sandbox.failIfUnavailable` to true",
            ),
            self.row(
                Boundary::Host,
                "call",
                "commands that it asks to run outside its sandbox",
                self.at("sandbox.allowUnsandboxedCommands") != false,
                "they are refused",
                "set `sandbox.allowUnsandboxedCommands` to false",
            ),
            self.row(
                Boundary::Network,
                "call",
                "any host",
                any_host,
                "its sandbox's list of domains",
                "switch its sandbox on, with a list of domains",
            ),
            self.row(
                Boundary::Authority,
                "read",
                "your keys, such as ~/.ssh and ~/.aws",
                !denies_secrets,
                "your own deny list",
                "it has no built-in deny list; add `Read(…)` under `permissions.deny`",
            ),
            self.row(
                Boundary::Reality,
                "call",
                "any command",
                acts_unasked,
                "its prompts",
                "remove `bypassPermissions`, or the blanket `Bash` rule",
            ),
        ];
        let excluded =
            self.list("sandbox.excludedCommands").filter_map(|command| command.split_whitespace().next());
        rows.extend(excluded.map(|name| {
            self.row(
                Boundary::Host,
                "call",
                &format!("{name}, outside its sandbox"),
                true,
                "",
                "remove it from `sandbox.excludedCommands`",
            )
        }));
        rows.extend(self.servers("mcpServers"));
        rows
    }

    fn codex(mut self) -> Vec<Row> {
        let profile = self.at("profile").as_str().and_then(|name| self.at("profiles").get(name)).cloned();
        if let Some(profile) = profile {
            lay_over(&mut self.all, profile);
        }
        let is_off = self.at("sandbox_mode") == "danger-full-access";
        let has_network = is_off
            || (self.at("sandbox_workspace_write.network_access") == true
                && self.at("sandbox_mode") != "read-only");
        let mut rows = vec![
            self.row(
                Boundary::Host,
                "write",
                "all your files",
                is_off,
                "its sandbox",
                "remove `sandbox_mode = \"danger-full-access\"`",
            ),
            self.row(
                Boundary::Network,
                "call",
                "any host",
                has_network,
                "its sandbox has no network",
                "use its sandbox, without `network_access`",
            ),
            self.row(
                Boundary::Network,
                "read",
                "the live web, through its provider",
                self.at("web_search") == "live" || (is_off && self.at("web_search").is_null()),
                "`web_search` is not live",
                "set `web_search` to `disabled`",
            ),
            self.row(
                Boundary::Reality,
                "call",
                "any command",
                is_off && self.at("approval_policy") == "never",
                "its sandbox or its prompts",
                "remove `approval_policy = \"never\"`",
            ),
        ];
        rows.extend(self.servers("mcp_servers"));
        rows
    }

    fn gemini(self) -> Vec<Row> {
        let sandbox = self.at("tools.sandbox");
        let in_settings = *sandbox == true
            || sandbox.as_str().is_some_and(|name| name != "false")
            || sandbox.get("enabled") == Some(&json!(true));
        let whole = std::env::var("GEMINI_SANDBOX")
            .ok()
            .filter(|word| !word.is_empty())
            .map_or(in_settings, |word| !matches!(&*word, "false" | "0"));
        let by_tool = self.at("security.toolSandboxing") == true;
        let acts_unasked = self.list("tools.allowed").any(|tool| tool == "run_shell_command");
        let mut rows = vec![
            self.row(
                Boundary::Host,
                "write",
                "all your files",
                !whole && !by_tool,
                "its sandbox",
                "its sandbox is off; set `tools.sandbox`",
            ),
            self.row(
                Boundary::Network,
                "call",
                "any host",
                !by_tool || self.at("tools.sandboxNetworkAccess") == true,
                "its tools' sandbox has no network",
                "set `security.toolSandboxing`, without `tools.sandboxNetworkAccess`",
            ),
            self.row(
                Boundary::Reality,
                "call",
                "any command",
                acts_unasked,
                "its prompts",
                "remove `run_shell_command` from `tools.allowed`",
            ),
        ];
        rows.extend(self.servers("mcpServers"));
        rows
    }
}
