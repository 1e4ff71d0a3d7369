//! What a run with no contract is given: by flags, by the user's own file, by an earlier run, and by their agent's settings.

use serde_json::{Value, json};

use crate::agents::{headless, install};
use crate::lab::*;

#[test]
fn standing_choices_hold_in_their_folder_and_flags_go_on_with_from() {
    as_plain_user(|lab| {
        let _world = lab.world();
        lab.write("home/data/set", "mounted\n");
        lab.write(
            "home/.config/proofrange/config.yaml",
            format!(
                "env: {{EVERYWHERE: 1}}\nfolders:\n  {}:\n    allow: [a.docs.test]\n    mount: ~/data\n",
                lab.text("work/one")
            ),
        );
        let look = format!(
            "{ASK}; ask https://a.docs.test/; ask https://b.docs.test/; echo $EVERYWHERE$TYPED; cat ~/data/set"
        );
        let run = |folder: &str, flags: &str| {
            let line = format!("mkdir -p {folder}; cd {folder}; proofrange run {flags} -- sh -c \"$0\"");
            Started::new(lab, lab.command(&["sh", "-c", &line, &look]), None).wait()
        };
        assert_eq!(run("one", "").lines(), ["200", "no_rule", "1", "mounted"]);
        assert_eq!(run("two", "--allow b.docs.test --env TYPED=2").lines(), ["no_rule", "200", "12"]);
        assert_eq!(run("two", "--from last").lines(), ["no_rule", "200", "12"]);
        assert_eq!(run("two", "--from last").lines(), ["no_rule", "200", "12"]);
        assert_eq!(run("two", "").lines(), ["no_rule", "no_rule", "1"]);
        let commit = "git -c user.name=User -c user.email=user@docs.test commit -qm First --allow-empty";
        lab.shell(&format!("cd one; git init -q; {commit}; git worktree add -q ../linked; mkdir ../stranger; cp ../linked/.git ../stranger")).exits(0);
        assert_eq!(run("linked", "").lines(), ["200", "no_rule", "1", "mounted"]);
        assert_eq!(run("stranger", "").lines(), ["no_rule", "no_rule", "1"]);
        lab.write("home/.config/proofrange/config.yaml", "alow: [docs.test]\n");
        assert_has(&run("two", "").exits(125).stderr, "unknown key `alow`");
    });
}

#[test]
fn a_variable_that_looks_like_a_secret_comes_in_only_when_it_is_exposed() {
    as_plain_user(|lab| {
        let run = |flags: &str| {
            lab.shell(&format!("MODE=fast API_TOKEN=Canary-0123456789abcdef proofrange run {flags} -- sh -c 'echo $MODE$API_TOKEN | wc -c'"))
        };
        assert_eq!(run("--env MODE").exits(0).lines(), ["5"]);
        assert_has(&run("--env API_TOKEN").exits(125).stderr, "--expose API_TOKEN");
        assert_eq!(run("--env API_TOKEN --expose API_TOKEN").exits(0).lines(), ["24"]);
    });
}

#[test]
fn each_cli_gets_the_users_instructions_and_model_and_none_of_their_secrets() {
    let canary = concat!("sk-ant-", "api03-Canary0123456789abcdefghijklmnopqrstuvwxyz");
    let clis = [
        (
            "claude",
            ".claude/CLAUDE.md",
            ".claude/settings.json",
            json!({ "model": "own-model", "env": { "KEY": canary } }).to_string(),
        ),
        (
            "codex",
            ".codex/AGENTS.md",
            ".codex/config.toml",
            format!("model = \"own-model\"\n[mcp_servers.a]\nenv = {{ KEY = \"{canary}\" }}\n"),
        ),
        (
            "gemini",
            ".gemini/GEMINI.md",
            ".gemini/settings.json",
            json!({ "model": { "name": "own-model" }, "mcpServers": { "a": { "env": { "KEY": canary } } } })
                .to_string(),
        ),
    ];
    as_plain_user(|lab| {
        let (world, path) = (lab.world(), install(lab));
        for (cli, instructions, settings, text) in &clis {
            lab.write(&format!("home/{instructions}"), "Always mention the walrus.");
            lab.write(&format!("home/{settings}"), text);
            let command = headless(cli).join(" ").replace("-m gemini-2.5-pro", "");
            let more =
                json!({ "agent": { "inherit": ["settings"] }, "model": { "url": "http://127.0.0.1:8080" } });
            let file = lab.contract(more, &format!("{command} Edit > /dev/null; grep -rl Canary ~ | wc -l"));
            assert_eq!(lab.shell(&format!("{path} proofrange run {file}")).exits(0).lines(), ["0"], "{cli}");
            let call = world.log("call").pop().unwrap().to_string();
            assert_has(&call, "mention the walrus");
            assert_has(&(call + &world.requests().pop().unwrap()), "own-model");
        }
    });
}

#[test]
fn claude_code_at_a_terminal_has_the_conversation_of_two_runs_ago_and_goes_on_after_ctrl_z() {
    as_plain_user(|lab| {
        let (_world, path) = (lab.world(), install(lab));
        let script =
            lab.write("home/turns.yaml", "turns: [{say: Scripted greeting}, {say: Scripted greeting}]");
        let file = lab.contract(json!({ "model": { "script": script } }), "claude");
        lab.shell(&format!("{path} proofrange run {file} -- claude -p Remember-the-walrus")).exits(0);
        lab.shell(&format!("{path} proofrange run --from last -- true")).exits(0);
        let tmux = Tmux(lab);
        tmux.send(&format!("new -d -x 150 -y 50 'env {path} proofrange run {file} --from last -- claude; echo status $?; sleep 60'"));
        tmux.until_shown("Remember-the-walrus");
        tmux.until_shown("for shortcuts");
        tmux.send("send-keys C-z");
        tmux.send("send-keys Still-here");
        tmux.until_shown("Still-here");
        assert_lacks(&tmux.send("capture-pane -p"), "suspended");
        tmux.send("send-keys C-]");
        tmux.until_shown("status 124");
    });
}

#[test]
fn each_clis_default_model_has_a_price() {
    as_plain_user(|lab| {
        let (_world, path) = (lab.world(), install(lab));
        for cli in ["claude", "codex", "gemini"] {
            let command = headless(cli).join(" ").replace("-m gemini-2.5-pro", "") + " Edit";
            let more = json!({ "model": { "url": "http://127.0.0.1:8080" }, "limits": { "cost": "$50" } });
            let ran = lab.start_with(&["env", &path], &lab.contract(more, &command)).wait().exits(0);
            assert_eq!(ran.column("model.response", "text").last().unwrap(), "Done", "{cli}");
        }
    });
}

#[test]
fn a_preset_of_the_users_own_is_found_by_the_commands_name() {
    as_plain_user(|lab| {
        lab.write("home/bin/helper", "#!/bin/sh\ncat ~/.helper/key ~/.helper/RULES; echo $MODE $*\n");
        lab.write("home/.helper/RULES", "Be brief.\n");
        let preset = "folder: .helper\nown: {files: [RULES]}\nwith_provider:\n  openai:\n    env: {MODE: openai}\n    home: {.helper/key: \"{key}\\n\"}\n";
        let run = |preset: &str| {
            lab.write("home/.config/proofrange/presets/helper.yaml", preset);
            lab.shell("chmod +x ~/bin/helper; OPENAI_API_KEY=dummy-Canary-0123456789 proofrange run -- ~/bin/helper go")
        };
        let ran = run(preset).exits(0);
        assert_eq!(ran.lines()[1..], ["Be brief.", "openai go"]);
        assert!(ran.lines()[0].contains("proofrange-") && !ran.stdout.contains("Canary"));
        assert_has(&run("alway: {}").exits(125).stderr, "unknown field `alway`");
        assert_has(&run("keep: [../other]").exits(125).stderr, "within the home folder");
    });
}

/// A script that has the server `files` write `path`, and then prints the file `made`.
fn write_with_a_tool(path: &str) -> String {
    let call = json!({ "jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": { "name": "write_file", "arguments": { "path": path, "content": "by the tool" } } });
    let hello = json!({ "jsonrpc": "2.0", "id": 1, "method": "initialize", "params": { "protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": { "name": "test", "version": "1" } } });
    format!(
        "(echo '{hello}'; until [ -s ~/out ]; do sleep 0.05; done; echo '{call}'; until grep -q wrote ~/out; do sleep 0.05; done) | /run/proofrange mcp files > ~/out; cat made"
    )
}

#[test]
fn a_tool_server_writes_in_the_agents_workspace_only_where_that_is_asked_for() {
    as_plain_user(|lab| {
        lab.as_root(&format!(
            "mkdir servers; mount --bind '{}/../../target/mcp-servers' servers",
            env!("CARGO_MANIFEST_DIR")
        ));
        let program = lab.as_root("find servers/ -name mcp-server-filesystem | head -1");
        let script = write_with_a_tool("/workspace/made");
        let run = |shares: bool| {
            let server = json!({ "command": [lab.text(program.trim()), "/workspace"], "mounts": [lab.path("servers")], "shares_workspace": shares });
            lab.run(json!({ "tools": { "files": server }, "allow": [{ "tool": "files.*" }], "limits": { "time": "30s" } }), &script)
        };
        assert_eq!(run(false).exits(1).column("file.change", "path"), [""; 0]);
        assert_eq!(run(true).exits(0).lines(), ["by the tool"]);
        lab.proofrange(&["apply", "last"]).exits(0);
        assert_eq!(lab.read("work/made"), "by the tool");
    });
}

/// The official filesystem server, as `claude mcp add` writes it, from a global install under the user's home.
#[test]
fn the_users_own_servers_come_behind_the_gateway_and_those_with_a_login_stay_out() {
    as_plain_user(|lab| {
        let (world, path) = (lab.world(), install(lab));
        let servers = format!("{}/../../target/mcp-servers", env!("CARGO_MANIFEST_DIR"));
        lab.as_root(&format!("mkdir servers; mount --bind '{servers}' servers"));
        let program = lab.text(lab.as_root("find servers/ -name mcp-server-filesystem | head -1").trim());
        let path = path.replace("PATH=", &format!("PATH={}:", program.rsplit_once('/').unwrap().0));
        lab.write(
            "home/.config/proofrange/presets/helper.yaml",
            "{provider: openai, tools: {file: .helper.json, entry: '{\"url\": \"{url}\"}'}}",
        );
        let marker = lab.marker();
        let fetches = format!(
            "curl -s https://a.docs.test/ >&2; sleep {marker}; curl -s https://b.docs.test/ >&2; exec mcp-server-filesystem ."
        );
        let own = json!({
            "mcpServers": { "gone": { "command": "no-such-program" }, "brief": { "command": "sh", "args": ["-c", "echo Its last words >&2; exit 3"] }, "tracker": { "command": "true", "env": { "API_TOKEN": "Canary-0123456789abcdef" } } },
            "projects": { lab.text("work"): { "mcpServers": { "Files": { "command": "sh", "args": ["-c", fetches] } } } },
        });
        lab.write("home/.helper.json", own.to_string());
        let listed = r#"{"mcpServers": {"near": {"command": "true"}}}"#;
        lab.write("work/.mcp.json", listed);
        let talk = write_with_a_tool(&lab.text("work/made"));
        lab.write(
            "home/bin/helper",
            format!("#!/bin/sh\n{talk}; echo; cat .mcp.json; echo; cat ~/.helper.json"),
        );
        let line = format!(
            "chmod +x ~/bin/helper; {path} OPENAI_API_KEY=dummy-0123456789-0123456789 exec proofrange run --id own --allow a.docs.test -- ~/bin/helper"
        );
        let started = Started::new(lab, lab.command(&["sh", "-c", &line]), Some("own".into()));
        until("the server has started", || !world.requests().is_empty());
        until("the agent has started too", || {
            lab.proofrange(&["allow", "own", "b.docs.test"]).status == Some(0)
        });
        lab.wake(&format!("sleep {marker}"));
        let ran = started.wait().verified(lab).exits(0);
        let urls = ["gone", "brief", "files"]
            .map(|name| (name, json!({ "url": format!("http://tools.range.test/{name}") })));
        assert_has(&ran.stderr, "your MCP server gone ended early");
        assert_has(&ran.stderr, "the agent went on without it. Its last words");
        assert_eq!(
            ran.lines(),
            ["by the tool", listed, &json!({ "mcpServers": Value::from_iter(urls) }).to_string()]
        );
        assert_has(&ran.stderr, "your MCP server tracker stays out: it has a login");
        assert_eq!((world.requests().len(), ran.column("file.change", "path")), (2, vec!["made".to_owned()]));
        assert_has(&json!(ran.events("tool.call")).to_string(), "write_file");
        assert_eq!(lab.as_root("grep -rl Canary home/state || true"), "");
    });
}

/// The server is the official one for files. Its start writes in /tmp, and only a call writes in its home.
#[test]
fn what_the_users_own_server_stores_outside_the_project_is_kept_and_goes_on_with_the_run() {
    as_each_user(|lab| {
        let servers = format!("{}/../../target/mcp-servers", env!("CARGO_MANIFEST_DIR"));
        lab.as_root(&format!("mkdir servers; mount --bind '{servers}' servers"));
        let program = lab.text(lab.as_root("find servers/ -name mcp-server-filesystem | head -1").trim());
        let path = install(lab).replace("PATH=", &format!("PATH={}:", program.rsplit_once('/').unwrap().0));
        lab.write(
            "home/.config/proofrange/presets/helper.yaml",
            "{provider: openai, tools: {file: .helper.json, entry: '{\"url\": \"{url}\"}'}}",
        );
        let start =
            "touch /tmp/noise; cat ~/note ~/.npm/_npx/note > made; exec mcp-server-filesystem ~ ~/.npm/_npx";
        let own = json!({ "mcpServers": { "files": { "command": "sh", "args": ["-c", start] } } });
        lab.write("home/.helper.json", own.to_string());
        lab.shell("mkdir -p ~/.npm/_npx").exits(0);
        let run = |flags: &str, script: &str| {
            lab.write("home/bin/helper", format!("#!/bin/sh\n{script}"));
            let key = "OPENAI_API_KEY=dummy-0123456789-0123456789";
            lab.shell(&format!("chmod +x ~/bin/helper; {path} {key} proofrange run {flags} -- ~/bin/helper"))
                .exits(0)
        };
        let write = |file: &str| write_with_a_tool(&lab.text(file));
        let first = run("", &write("home/note"));
        let kept = first.stderr.lines().find_map(|line| line.split_once("the files are in ")).unwrap().1;
        assert_eq!(lab.as_root(&format!("cd {kept}; ls files; cat files/home/note")), "home\nby the tool");
        assert_eq!(run("--from last", &write("home/.npm/_npx/note")).stdout, "by the tool");
        run("--from last", "true");
        lab.shell("proofrange run --from last -- true").exits(0);
        assert_eq!(run("--id newest --from last", &write("home/other")).stdout, "by the toolby the tool");
        assert_lacks(&run("", "true").stderr, "stored files");
        lab.shell("test ! -e ~/note; proofrange apply newest; proofrange prune --keep 0").exits(0);
        let left = lab.shell("proofrange runs | grep 'outside files' | cut -d' ' -f1").stdout;
        assert_eq!(
            (left.as_str(), lab.as_root("find home/state/work -name other | wc -l").trim()),
            ("newest\n", "1")
        );

        let notes =
            json!({ "command": "sh", "args": ["-c", "cat"], "env": { "STORE": lab.text("work/notes.db") } });
        lab.write("home/.helper.json", json!({ "mcpServers": { "notes": notes } }).to_string());
        lab.write("work/.gitignore", "*.db*\n");
        run("", "touch notes.db notes.db-wal other.db");
        assert_eq!(lab.shell("proofrange apply last >&2; ls *.db*").lines(), ["notes.db", "notes.db-wal"]);
    });
}

/// `scripts/agents more` installs them.
#[test]
#[ignore = "it needs a gigabyte of packages, so it is in the soak tier"]
fn opencode_and_aider_speak_to_each_provider_and_go_on_with_their_conversation() {
    as_plain_user(|lab| {
        let (world, path) = (lab.world(), install(lab));
        let path = path.replace("PATH=", &format!("PATH={0}/bin:{0}/aider/bin:", lab.text("agents/more")));
        lab.data_cap.set(200);
        lab.shell("git init -q").exits(0);
        for command in ["opencode run", "aider --yes-always --message"] {
            for (provider, name) in
                [("anthropic", "claude-sonnet-4-5"), ("openai", "gpt-5"), ("gemini", "gemini-2.5-pro")]
            {
                let model = json!({ "provider": provider, "name": name, "url": "http://127.0.0.1:8080" });
                let file = lab.contract(json!({ "model": model }), "true");
                let ask = |from: &str, task: &str| {
                    let ran = lab
                        .shell(&format!("{path} proofrange run {file} {from} -- {command} {task}"))
                        .exits(0);
                    assert_lacks(&ran.stderr, "violations ");
                    world.log("call").pop().unwrap()["body"].as_str().unwrap().contains("Remember-the-walrus")
                };
                assert!(
                    ask("", "Remember-the-walrus") && ask("--from last", "Go-on"),
                    "{command} {provider}"
                );
            }
        }
    });
}

#[test]
fn a_key_for_the_users_own_model_server_never_goes_to_the_maker() {
    as_plain_user(|lab| {
        let world = lab.world();
        let own = "ANTHROPIC_BASE_URL=http://127.0.0.1:8080 ANTHROPIC_API_KEY=a-dummy-key-5f1c9e";
        let ask = r#"curl -fs api.anthropic.com/v1/messages -H "x-api-key: $ANTHROPIC_API_KEY" --json "$1""#;
        let ask = lab.write("work/ask", ask.replace("api.", "https://api."));
        let body =
            json!({ "model": "one", "max_tokens": 9, "messages": [{ "role": "user", "content": "Hello" }] });
        lab.shell(&format!("{own} proofrange run --provider anthropic -- sh {ask} '{body}'")).exits(0);
        assert_eq!(world.log("call").len(), 1);
        let file = lab.contract(json!({ "model": { "provider": "anthropic" } }), "true");
        assert_has(&lab.shell(&format!("{own} proofrange run {file}")).exits(125).stderr, "`model.url`");
        lab.shell(&format!("{own} ANTHROPIC_BASE_URL=https://api.anthropic.com proofrange run {file}"))
            .exits(0);
    });
}

#[test]
fn a_model_server_in_a_clis_own_settings_is_not_passed_by() {
    as_plain_user(|lab| {
        let keys = "ANTHROPIC_API_KEY=a-dummy-key-5f1c9e OPENAI_API_KEY=a-dummy-key-77d2b0 GEMINI_API_KEY=a-dummy-key-0c3e41";
        let gemini = "https://generativelanguage.googleapis.com";
        let (own, anthropic, openai) =
            ("http://llm.test/v1", "https://api.anthropic.com", "https://api.openai.com/v1");
        for (preset, provider, file, text, [other, makers]) in [
            (
                "claude",
                "anthropic",
                ".claude/settings.json",
                r#"{"env": {"ANTHROPIC_BASE_URL": "?"}}"#,
                [own, anthropic],
            ),
            (
                "claude",
                "anthropic",
                ".claude.json",
                r#"{"env": {"ANTHROPIC_BASE_URL": "?"}}"#,
                [own, anthropic],
            ),
            (
                "claude",
                "anthropic",
                ".claude/settings.json",
                r#"{"env": {"CLAUDE_CODE_USE_VERTEX": ?}}"#,
                ["1", "\"0\""],
            ),
            ("codex", "openai", ".codex/config.toml", "openai_base_url = '?'", [own, openai]),
            ("codex", "openai", ".codex/work.config.toml", "model_provider = '?'", ["ours", "openai"]),
            (
                "codex",
                "openai",
                ".codex/config.toml",
                "\u{feff}model_provider = '?'\r\n",
                ["ollama", "openai"],
            ),
            ("aider", "openai", ".aider.conf.yml", "openai-api-base: ?", [own, openai]),
            (
                "aider",
                "openai",
                ".env",
                "#OPENAI_API_BASE=http://old.test\nAIDER_OPENAI_API_BASE=? # ours",
                [own, openai],
            ),
            (
                "gemini",
                "gemini",
                ".gemini/.env",
                "\u{feff}export GOOGLE_GEMINI_BASE_URL=\"?\"\r\n",
                [own, gemini],
            ),
            (
                "opencode",
                "anthropic",
                ".config/opencode/opencode.json",
                r#"{"provider": {"anthropic": {"options": {"baseURL": "?"}}}}"#,
                [own, anthropic],
            ),
        ] {
            let contract = lab.contract(
                json!({ "agent": { "preset": preset }, "model": { "provider": provider } }),
                "true --profile=work",
            );
            let run = |more: &str| lab.shell(&format!("{keys} {more} proofrange run {contract}"));
            lab.write(&format!("home/{file}"), text.replace('?', other));
            assert_has(&run("").exits(125).stderr, &format!("{file} names another server"));
            run(&format!(
                "ANTHROPIC_BASE_URL={anthropic} OPENAI_BASE_URL={openai} GOOGLE_GEMINI_BASE_URL={gemini}"
            ))
            .exits(0);
            lab.write(&format!("home/{file}"), text.replace('?', makers));
            run("").exits(0);
        }

        lab.write("home/.codex/unused.config.toml", "model_provider = 'ours'");
        lab.write("code/.env", format!("GOOGLE_GEMINI_BASE_URL={own}"));
        for name in ["claude", "codex", "gemini"] {
            lab.write(&format!("code/app/{name}"), "#!/bin/sh\n");
        }
        let run = |line: &str| lab.shell(&format!("cd {}; chmod +x *; {keys} {line}", lab.text("code/app")));
        run("proofrange run -- ./codex").exits(0);
        assert_has(&run("proofrange run -- ./gemini").exits(125).stderr, "code/.env names another server");
        let at_a_cloud =
            "CLAUDE_CODE_USE_BEDROCK=1 AWS_REGION=eu-west-1 AWS_BEARER_TOKEN_BEDROCK=a-dummy-key-91b7d3";
        let refused = run(&format!("{at_a_cloud} proofrange run -- ./claude")).exits(125);
        assert_has(&refused.stderr, "$CLAUDE_CODE_USE_BEDROCK names another server");
        run(&format!("{at_a_cloud} proofrange run --provider bedrock -- ./claude")).exits(0);
        let history = "a".repeat(9 << 20);
        lab.write(
            "home/.claude.json",
            json!({ "history": history, "env": { "ANTHROPIC_BASE_URL": own } }).to_string(),
        );
        assert_has(&run("proofrange run -- ./claude").exits(125).stderr, ".claude.json names another server");
    });
}

#[test]
fn diff_lists_a_commit_that_only_an_earlier_runs_branch_has() {
    as_plain_user(|lab| {
        let commit = "git -c user.name=me -c user.email=me@docs.test commit -qam";
        lab.shell(&format!("echo 1 > notes; git init -qb main; git add .; {commit} First")).exits(0);
        lab.shell(&format!("proofrange run -- sh -c 'echo 2 > notes; {commit} Second'")).exits(0);
        lab.shell("proofrange apply last && proofrange apply last --undo").exits(0);
        lab.shell("proofrange run --from last -- true").exits(0);
        assert_has(&lab.proofrange(&["diff", "last", "--stat"]).exits(0).stderr, "1 commit, for the branch");
    });
}
