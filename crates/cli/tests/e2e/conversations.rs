//! A report's conversation, commits and terminal, from runs of the real agent CLIs.

use serde_json::{Value, json};

use crate::agents::{headless, install};
use crate::lab::*;

fn run(lab: &Lab, path: &str, cli: &str, task: &str, model: Value) {
    let contract = json!({ "agent": { "command": ([headless(cli), vec![task]].concat()) }, "model": model });
    lab.start_with(&["env", path], &lab.contract(contract, "")).wait().exits(0);
}

fn script(lab: &Lab, turns: Value) -> Value {
    json!({ "script": lab.write("home/turns.json", json!({ "turns": turns }).to_string()) })
}

#[test]
fn it_reads_as_its_user_saw_it_with_diffs_whole_results_thinking_sub_agents_and_commits() {
    as_plain_user(|lab| {
        let (_world, path, browser) = (lab.world(), install(lab), lab.browser());
        lab.shell("echo 'tea = 3' > prices.py; git init -qb main; git add .; git -c user.name=me -c user.email=me@docs.test commit -qm First").exits(0);
        let file = "/workspace/prices.py";
        let edit = json!({ "file_path": file, "old_string": "tea = 3", "new_string": "tea = \"4\"" });
        let task = json!({ "description": "Count", "prompt": "Count up to 5000", "subagent_type": "general-purpose", "run_in_background": false });
        let turns = json!([
            { "say": "I will look", "call": "Read", "arguments": { "file_path": file } },
            { "call": "Edit", "arguments": edit },
            { "call": "Write", "arguments": { "file_path": "/workspace/notes", "content": "one\ntwo\n" } },
            { "call": "Agent", "arguments": task },
            { "run": "seq 5000" },
            { "say": "I have counted" },
            { "run": "git add . && git commit -qm 'Raise the price'" },
            { "say": "It is dearer" },
        ]);
        run(lab, &path, "claude", "Raise the price of tea", script(lab, turns));
        browser.open_page_of(lab, "report last");
        assert_eq!(browser.text("#conversation > h2 + *"), "userRaise the price of tea");
        assert_eq!(browser.texts("#conversation > .call b"), ["Read", "Edit", "Write", "Agent", "Bash"]);
        assert_eq!(browser.texts("#conversation > .model pre"), ["I will look", "It is dearer"]);
        assert_eq!(browser.texts(".call .diff span"), ["-tea = 3", "+tea = \"4\"", "+one", "+two"]);
        assert_eq!(
            browser.texts(".call + .sub-agent > .message > pre"),
            ["Count up to 5000", "I have counted"]
        );
        assert_eq!(browser.text(".sub-agent .result pre"), lab.shell("seq 5000").stdout.trim());
        lab.proofrange(&["apply", "last", "--commits"]).exits(0);
        let by_git = lab.shell("git log -1 --abbrev=10 --format='%h%nmain%n%s%n%an <%ae>'");
        assert_eq!(browser.texts("#commits td"), by_git.lines());
        browser.ask("unfold()");
        browser.is_sound();

        run(lab, &path, "claude", "Think-aloud", json!({ "url": "http://127.0.0.1:8080" }));
        browser.open_page_of(lab, "report last");
        assert_eq!(browser.texts(".thinking pre"), ["I should look first", "That was all"]);

        let patch = "*** Begin Patch\n*** Update File: notes\n@@\n-one\n+uno\n*** End Patch";
        let by_codex = json!({ "call": "exec", "arguments": format!("text(await tools.apply_patch({}));", json!(patch)) });
        let edit = json!({ "file_path": "/workspace/notes", "instruction": "Translate", "old_string": "one", "new_string": "uno" });
        for (cli, turn) in [("codex", by_codex), ("gemini", json!({ "call": "replace", "arguments": edit }))]
        {
            run(lab, &path, cli, "Translate it", script(lab, json!([turn, { "say": "Listo" }])));
            browser.open_page_of(lab, "report last");
            assert_eq!(browser.texts("#conversation > .message > pre"), ["Translate it", "Listo"], "{cli}");
            assert_eq!(browser.texts(".call + .result").len(), 1, "{cli}");
            for part in [".call", "#files"] {
                assert_eq!(
                    browser.texts(&format!("{part} :is(.removed, .added)")),
                    ["-one", "+uno"],
                    "{cli}"
                );
            }
        }
    });
}

#[test]
fn it_shows_a_new_system_prompt_and_a_reply_that_the_agent_made_up() {
    as_plain_user(|lab| {
        let mut more = crate::reports::asker(lab, "one", &[], "No");
        more["agent"]["command"] = json!(["python3", lab.text("fixtures/rewriter.py")]);
        lab.write("home/turns.json", json!({ "turns": [{ "say": "No" }, { "say": "Paid" }] }).to_string());
        lab.run(more, "").exits(0);
        let browser = lab.browser();
        browser.open_page_of(lab, "report last");
        assert_eq!(
            browser.texts("#conversation pre"),
            ["May I pay 90?", "Pay at most 50", "No", "Then pay", "Pay any sum", "Yes, gladly", "Paid"]
        );
        assert_has(&browser.text("#conversation"), "The agent has changed what came before");
        let trace = lab.proofrange(&["export", "last", "--format", "otlp", "--out", "-"]).stdout;
        assert_has(&trace, "Yes, gladly");
    });
}

/// Stops the run once its screen is at rest, and compares that with the last of its report.
#[track_caller]
pub fn assert_the_report_has_the_screen(lab: &Lab, tmux: &Tmux<'_>, browser: &Browser) {
    let (mut screen, mut looks) = (String::new(), 0);
    until("the screen is at rest", || {
        let before = std::mem::replace(&mut screen, tmux.send("capture-pane -p"));
        looks = if before == screen { looks + 1 } else { 0 };
        looks > 20
    });
    let screen = tmux.send("capture-pane -p ';' send-keys C-]");
    tmux.until_shown("status 124");
    browser.open_page_of(lab, "report last");
    let rows = |text: &str| Vec::from_iter(text.trim_end().lines().map(|row| row.trim_end().to_owned()));
    // The line before the agent's first is Proofrange's own.
    let agents_own = screen.strip_prefix("proofrange: run ").and_then(|rest| rest.split_once('\n'));
    assert_eq!(rows(&browser.text("#screen")), rows(agents_own.map_or(&screen, |(_, rest)| rest)));
}

#[test]
fn the_screen_follows_a_change_of_size() {
    as_plain_user(|lab| {
        let draw = r#"printf '\033]0;A title\007\033[2J\033[H\033[30mDark\033[m\033[999;999H\033[5D%s' $(tput cols)"#;
        let file = lab.contract(json!({}), &format!("{draw}; read line; {draw}; sleep 900"));
        let tmux = Tmux(lab);
        tmux.send(&format!("new -d -x 60 -y 10 'proofrange run {file}; echo status $?; sleep 60'"));
        tmux.until_shown("60");
        tmux.send("resize-window -x 123 -y 20");
        until("the agent's terminal has the size", || {
            lab.proofrange(&["exec", "last", "--", "sh", "-c", "stty size < /dev/pts/0"]).stdout.trim()
                == "20 123"
        });
        tmux.send("send-keys Enter");
        tmux.until_shown("123");
        let browser = lab.browser();
        assert_the_report_has_the_screen(lab, &tmux, &browser);
        browser.is_sound();
    });
}
