//! What a run with no contract is given: by flags, by the user's own file, by an earlier run, and by their agent's settings.

use serde_json::json;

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
    let canary = "sk-ant-api03-Canary0123456789abcdefghijklmnopqrstuvwxyz";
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
