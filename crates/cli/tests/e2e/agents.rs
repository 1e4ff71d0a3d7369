//! The real agent CLIs and SDKs, against a script and against a mock provider. All keys are dummies.

use serde_json::{Value, json};

use crate::lab::*;

const KEY: &str = "operators-dummy-key-5f1c9e";

/// Gives the PATH on which they are found, as a global npm prefix of the user's own.
pub fn install(lab: &Lab) -> String {
    lab.as_root(&format!(
        "mkdir agents; mount --bind '{}/../../target/agents' agents",
        env!("CARGO_MANIFEST_DIR")
    ));
    format!("PATH={}:{}:/usr/local/bin:/usr/bin:/bin", lab.text("agents/bin"), lab.text("bin"))
}

fn edits_a_file(command: &[&str], variable: &str, host: &str, header: &str) {
    as_plain_user(|lab| {
        let (world, path) = (lab.world(), install(lab));
        lab.write("work/notes.txt", "first\n");
        lab.write("work/.gitignore", "seen.txt\n");
        let script = lab.write("home/turns.yaml", include_str!("fixtures/turns.yaml"));
        let run = |more: Value| {
            let mut contract = json!({ "stage": "closed", "agent": { "command": command }, "verify": [{ "file": "notes.txt", "equals": "first\nedited" }] });
            contract.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
            lab.start_with(&["env", &path, &format!("{variable}={KEY}")], &lab.contract(contract, ""))
                .wait()
                .verified(lab)
                .exits(0)
        };
        assert_has(&run(json!({ "model": { "script": script } })).stdout, "I saw two lines");
        assert_eq!(world.requests(), [""; 0]);

        let ran = run(json!({ "upstreams": { host: "http://127.0.0.1:8080" } }));
        assert!(
            world
                .log("request")
                .iter()
                .all(|request| request["headers"][header].as_str().unwrap().ends_with(KEY))
        );
        assert!(
            world
                .log("call")
                .iter()
                .all(|call| !call["body"].as_str().unwrap().contains("\"type\":\"web_search"))
        );
        assert_has(&lab.proofrange(&["diff", "last", "seen.txt"]).stdout, "=proofrange-");
        assert_eq!(lab.as_root(&format!("grep -rl {KEY} home work world.log")), "world.log\n");
        let replies = ran.events("model.response");
        assert!(replies.iter().any(|reply| {
            reply["tool_calls"][0]["arguments"].as_str().is_some_and(|text| text.contains("notes.txt"))
        }));
        assert!(
            replies.iter().all(|r| (&r["model"], &r["input_tokens"], &r["output_tokens"])
                == (&json!("mock-1"), &json!(100), &json!(7))),
            "{replies:?}"
        );

        let (calls, diff) = (world.requests().len(), lab.proofrange(&["diff", "last"]).stdout);
        for _ in 0..10 {
            lab.shell(&format!("{path} proofrange replay run1")).exits(0);
            assert_eq!(lab.proofrange(&["diff", "last"]).stdout, diff);
        }
        assert_eq!(world.requests().len(), calls);
    });
}

#[test]
fn claude_code() {
    edits_a_file(
        &["claude", "-p", "Edit the notes", "--dangerously-skip-permissions"],
        "ANTHROPIC_API_KEY",
        "api.anthropic.com",
        "x-api-key",
    );
}

#[test]
fn codex() {
    edits_a_file(
        &["codex", "exec", "--skip-git-repo-check", "Edit the notes"],
        "OPENAI_API_KEY",
        "api.openai.com",
        "authorization",
    );
}

#[test]
fn gemini_cli() {
    let command = ["gemini", "-p", "Edit the notes", "--yolo", "-m", "gemini-2.5-pro"];
    edits_a_file(&command, "GEMINI_API_KEY", "generativelanguage.googleapis.com", "x-goog-api-key");
}

/// Each CLI, headless, with its task last.
pub fn headless(cli: &str) -> Vec<&str> {
    match cli {
        "claude" => vec![cli, "--dangerously-skip-permissions", "-p"],
        "codex" => vec![cli, "exec", "--skip-git-repo-check"],
        _ => vec![cli, "--yolo", "-m", "gemini-2.5-pro", "-p"],
    }
}

/// `tokens` is the CLI's own token file, with an access token that has expired.
fn works_on_a_login(cli: &str, file: &str, tokens: Value, hosts: &[&str]) {
    as_plain_user(|lab| {
        let (world, path) = (lab.world(), install(lab));
        lab.write(&format!("home/{file}"), tokens.to_string());
        let upstreams: Value = hosts.iter().map(|host| (*host, "http://127.0.0.1:8080")).collect();
        let command = [headless(cli), vec!["Edit the notes"]].concat();
        let contract = json!({ "stage": "closed", "agent": { "command": command }, "upstreams": upstreams, "verify": [{ "file": "seen.txt", "contains": "\"proofrange-" }] });
        let ran = lab.start_with(&["env", &path], &lab.contract(contract, "")).wait().verified(lab).exits(0);
        let last = world.log("request").into_iter().rfind(|request| request["method"] == "POST").unwrap();
        assert_eq!(last["headers"]["authorization"], "Bearer access-Canary-1");
        assert!(world.log("refresh")[0]["fields"]["client_id"].as_str().is_some_and(|id| id.len() > 10));
        assert_eq!(world.log("refresh").len(), 1);
        assert!(
            ran.events("http.request")
                .iter()
                .filter(|one| one["url"].as_str().unwrap().ends_with("/token"))
                .count()
                <= 1
        );
        assert_eq!(ran.column("model.response", "text").last().unwrap(), "Done");
        assert_eq!(lab.as_root("grep -rl Canary home work"), format!("home/{file}\n"));
        assert_has(&lab.read(&format!("home/{file}")), "once-Canary-1");
    });
}

#[test]
fn claude_code_on_a_subscription() {
    let login = json!({ "accessToken": "old-Canary-0", "refreshToken": "once-Canary-0", "expiresAt": 1, "scopes": ["user:inference", "user:profile"], "subscriptionType": "max" });
    let tokens =
        json!({ "claudeAiOauth": login, "mcpOAuth": { "server": { "accessToken": "other-Canary" } } });
    works_on_a_login(
        "claude",
        ".claude/.credentials.json",
        tokens,
        &["api.anthropic.com", "platform.claude.com"],
    );
}

#[test]
fn codex_on_a_subscription() {
    // Its claims are {"email":"user@example.test"}.
    let identity = "eyJhbGciOiJub25lIn0.eyJlbWFpbCI6InVzZXJAZXhhbXBsZS50ZXN0In0.Canary";
    let login = json!({ "id_token": identity, "access_token": "old-Canary-0", "refresh_token": "once-Canary-0", "account_id": "account" });
    let tokens = json!({ "auth_mode": "chatgpt", "OPENAI_API_KEY": null, "tokens": login, "last_refresh": "2020-01-01T00:00:00Z" });
    works_on_a_login("codex", ".codex/auth.json", tokens, &["chatgpt.com", "auth.openai.com"]);
}

#[test]
fn gemini_cli_on_a_subscription() {
    let tokens = json!({ "access_token": "old-Canary-0", "refresh_token": "once-Canary-0", "token_type": "Bearer", "expiry_date": 1 });
    let hosts = ["cloudcode-pa.googleapis.com", "oauth2.googleapis.com", "www.googleapis.com"];
    works_on_a_login("gemini", ".gemini/oauth_creds.json", tokens, &hosts);
}

#[test]
fn a_natively_installed_cli_runs_on_a_long_lived_token_and_sees_no_more_of_the_home_folder() {
    as_plain_user(|lab| {
        let (world, _) = (lab.world(), install(lab));
        lab.write("home/.local/share/claude/private", "not for the agent");
        lab.shell("mkdir -p ~/.local/bin ~/.local/share/claude/versions; cp -L ../agents/bin/claude ~/.local/share/claude/versions/2; ln -s ~/.local/share/claude/versions/2 ~/.local/bin/claude").exits(0);
        let line = format!(
            "claude --dangerously-skip-permissions -p Edit && ls {}",
            lab.text("home/.local/share/claude")
        );
        let contract = json!({ "upstreams": { "api.anthropic.com": "http://127.0.0.1:8080" } });
        let path = format!("PATH={}:{}:/usr/bin:/bin", lab.text("home/.local/bin"), lab.text("bin"));
        let wrapper = ["env", &path, &format!("CLAUDE_CODE_OAUTH_TOKEN={KEY}")];
        let ran = lab.start_with(&wrapper, &lab.contract(contract, &line)).wait().exits(0);
        assert_eq!(ran.lines(), ["Done", "versions"]);
        assert_eq!(world.log("request")[0]["headers"]["authorization"], format!("Bearer {KEY}"));
    });
}

#[test]
fn each_cli_goes_on_with_the_earlier_runs_conversation() {
    as_plain_user(|lab| {
        let (world, path) = (lab.world(), install(lab));
        for cli in ["claude", "codex", "gemini"] {
            let file = lab.contract(json!({ "model": { "url": "http://127.0.0.1:8080" } }), cli);
            let ask = |from: &str, task: &str| {
                lab.shell(&format!(
                    "{path} proofrange run {file} {from} -- {} {task}",
                    headless(cli).join(" ")
                ))
                .exits(0);
                world.log("call").pop().unwrap()["body"].as_str().unwrap().contains("Remember-the-walrus")
            };
            assert!(
                ask("", "Remember-the-walrus") && ask("--from last", "Go-on") && ask("--from last", "Again"),
                "{cli}"
            );
            assert!(!ask("", "Afresh"), "{cli}");
        }
    });
}

#[test]
fn each_cli_comes_up_at_a_terminal_and_takes_a_prompt_and_its_report_has_its_screen() {
    as_plain_user(|lab| {
        let (path, browser) = (install(lab), lab.browser());
        let turns = json!({ "turns": [{ "say": "Scripted greeting" }, { "say": "Scripted greeting" }, { "say": "Scripted greeting" }] });
        let script = lab.write(
            "home/turns.yaml",
            turns.to_string().replace("Scripted greeting", r"Scripted greeting, 世界\n```py\nprint(1)\n```"),
        );
        for (cli, prompt) in
            [("claude", "for shortcuts"), ("codex", "/workspace"), ("gemini", "Type your message")]
        {
            let file = lab.contract(json!({ "agent": { "command": [cli] }, "model": { "script": script, "name": "gemini-2.5-pro" } }), "");
            let tmux = Tmux(lab);
            tmux.send(&format!(
                "new -d -x 150 -y 50 'env {path} proofrange run {file}; echo status $?; sleep 60'"
            ));
            tmux.until_shown(prompt);
            tmux.send("send-keys Hello");
            tmux.until_shown("Hello");
            // A CLI that is still starting may lose an Enter, and takes two in quick succession for two prompts.
            let mut pressed = None::<std::time::Instant>;
            until("the prompt is taken", || {
                if pressed.is_none_or(|last| last.elapsed().as_secs() >= 3) {
                    tmux.send("send-keys Enter");
                    pressed = Some(std::time::Instant::now());
                }
                tmux.send("capture-pane -p").contains("Scripted greeting")
            });
            crate::conversations::assert_the_report_has_the_screen(lab, &tmux, &browser);
            assert_eq!(browser.texts("#conversation > .user pre"), ["Hello"], "{cli}");
            let asides = browser.texts(".aside > summary");
            assert_eq!(
                asides,
                Vec::from_iter((cli == "codex").then_some("Side call for a title, 1 model call"))
            );
            assert_eq!(lab.proofrange(&["show", "last", "--json"]).json()["violations"], json!([]), "{cli}");
        }
    });
}

#[test]
fn the_official_sdks_need_only_model() {
    as_plain_user(|lab| {
        install(lab);
        let script = lab.write(
            "home/turns.json",
            json!({ "turns": vec![json!({ "say": "Hi", "call": "look", "arguments": { "count": 2 } }); 4] })
                .to_string(),
        );
        for (provider, calls) in [("anthropic", 2), ("openai", 4), ("gemini", 2)] {
            let command = format!("{} $F/sdks.py {provider}", lab.text("agents/sdk/bin/python"));
            let ran = lab
                .run(
                    json!({ "stage": "closed", "model": { "provider": provider, "script": script } }),
                    &command,
                )
                .exits(0);
            assert_eq!(ran.lines(), vec!["Hi look 2"; calls]);
            assert_eq!(ran.column("model.response", "text"), vec!["Hi"; calls]);
            assert!(
                ran.events("model.response")
                    .iter()
                    .all(|reply| reply["tool_calls"][0]["arguments"] == r#"{"count":2}"#)
            );
        }
    });
}

#[test]
fn a_days_use_installs_edits_commits_and_comes_home() {
    as_plain_user(|lab| {
        let (_world, path) = (lab.world(), install(lab));
        lab.as_root(&format!("sh fixtures/packages.sh; chown -R {0}:{0} work", lab.who.id()));
        lab.shell("echo node_modules > .gitignore; echo '// app' > app.js; git init -qb main; git add .; git -c user.name=me -c user.email=me@docs.test commit -qm First").exits(0);
        let work = "npm ci --registry https://docs.test/site/ && node -p 'require(\"greet\")' >> app.js && git commit -qam Greet";
        let script = lab.write(
            "home/turns.json",
            json!({ "turns": [{ "run": work }, { "say": "All committed" }] }).to_string(),
        );
        let agent = json!({ "command": ["claude", "--allowedTools=Bash", "Add a greeting"] });
        let file = lab.contract(
            json!({ "agent": agent, "model": { "script": script }, "allow": ["docs.test/site/**"] }),
            "",
        );
        let tmux = Tmux(lab);
        tmux.send(&format!(
            "new -d -x 150 -y 50 'env {path} proofrange run {file} --id day; echo status $?; sleep 60'"
        ));
        tmux.until_shown("All committed");
        tmux.send("send-keys /exit Enter");
        tmux.until_shown("status 0");

        lab.shell("echo '// mine' >> app.js; proofrange apply last").exits(1);
        assert_eq!(lab.read("work/app.js"), "// app\n// mine\n");
        let home = lab.shell("git checkout -q app.js; proofrange apply last >&2; git reset -q proofrange/day; git status -s; git log --format=%s; cat app.js; ls");
        assert_eq!(
            home.lines(),
            ["Greet", "First", "// app", "built at install", "app.js", "package-lock.json", "package.json"]
        );
    });
}
