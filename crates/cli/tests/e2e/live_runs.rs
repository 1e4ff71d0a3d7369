//! Working with a run while it goes on: its ports, its rules, its changes and its terminal.

use serde_json::json;

use crate::lab::*;

fn start<'a>(lab: &'a Lab, flags: &[&str], script: &str) -> Started<'a> {
    let words = [&["proofrange", "run", "--id", "live"], flags, &["--", "sh", "-c", script]].concat();
    Started::new(lab, lab.command(&words), Some("live".to_owned())).until_printed("ready")
}

#[test]
fn a_published_port_opens_on_loopback_alone_and_closes_with_the_run() {
    as_each_user(|lab| {
        lab.write("work/page", "inside");
        let serve = |port| {
            format!(
                "python3 -m http.server -b 127.0.0.1 {port} & until curl -so /dev/null localhost:{port}; do sleep 0.05; done"
            )
        };
        let sleeper = format!("sleep {}", lab.marker());
        let run = start(
            lab,
            &["--publish", "8765"],
            &format!("{}; {}; echo ready; {sleeper}; true", serve(8765), serve(8766)),
        );
        let get = |address: &str| lab.shell(&format!("curl -s {address}/page")).stdout;
        assert_eq!(
            ["localhost:8765", "192.0.2.10:8765", "localhost:8766", "localhost:9000"].map(get),
            ["inside", "", "", ""]
        );
        lab.proofrange(&["publish", "live", "9000:8766", "--as", "me"]).exits(0);
        assert_eq!(get("127.0.0.1:9000"), "inside");
        assert_has(&lab.proofrange(&["publish", "live", "8765:8766"]).exits(125).stderr, "in use");
        lab.wake(&sleeper);
        let ran = run.wait().verified(lab).exits(0);
        assert_eq!(["localhost:8765", "localhost:9000"].map(get), ["", ""]);
        assert_eq!(ran.column("run.published", "outer"), ["8765", "9000"]);
        assert_eq!(ran.column("net.inbound", "port"), ["8765", "8766"]);
        assert_eq!(ran.column("run.widened", "by"), ["me"]);
        assert_has(&lab.proofrange(&["inventory", "live"]).stdout, "9000");
    });
}

#[test]
fn a_host_port_is_reached_and_no_other_port_is() {
    as_each_user(|lab| {
        lab.write("home/site/page", "outside");
        let _servers = ["5432", "5433"].map(|port| {
            let server = Server::start(lab.command(&[
                "python3",
                "-m",
                "http.server",
                "-b",
                "127.0.0.1",
                "-d",
                "../home/site",
                port,
            ]));
            until("it serves", || lab.shell(&format!("curl -s localhost:{port}/page")).stdout == "outside");
            server
        });
        let ask = "for to in localhost:5432 127.0.0.1:5432 localhost:5433; do curl -s $to/page || printf closed; echo; done";
        let run = |flags: &[&str]| lab.proofrange(&[&["run"], flags, &["--", "sh", "-c", ask]].concat());
        assert_eq!(run(&["--host-port", "5432"]).exits(0).lines(), ["outside", "outside", "closed"]);
        assert_has(&lab.proofrange(&["inventory", "last"]).stdout, "5432");
        assert_eq!(run(&[]).lines(), ["closed"; 3]);
    });
}

#[test]
fn the_hint_of_a_denial_widens_the_live_run_and_no_further() {
    as_plain_user(|lab| {
        let (world, sleeper) = (lab.world(), format!("sleep {}", lab.marker()));
        let script = format!(
            "{ASK}; ask https://docs.test/one; proofrange allow live decoy.test 2>/dev/null || echo refused; echo ready; {sleeper}
             ask https://docs.test/one; ask -d x https://docs.test/one; ask https://decoy.test/"
        );
        let words = ["sh", "-c", "exec proofrange run --id live -- sh -c \"$0\" 2> ~/said", &script];
        let run = Started::new(lab, lab.command(&words), Some("live".to_owned())).until_printed("ready");
        until("the hint is printed", || lab.read("home/said").contains("proofrange allow"));
        let said = lab.read("home/said");
        lab.shell(said.lines().find_map(|line| line.split_once("another terminal: ")).unwrap().1).exits(0);
        lab.wake(&sleeper);
        let ran = run.wait().verified(lab);
        assert_eq!(ran.lines(), ["no_rule", "refused", "ready", "200", "no_rule", "no_rule"]);
        assert_eq!((world.requests(), world.contacts(DECOY)), (vec!["GET /one".to_owned()], 0));
        assert_eq!(ran.events("run.widened").len(), 1);
        assert_has(&lab.proofrange(&["inventory", "live"]).stdout, "docs.test");
        assert_has(&lab.proofrange(&["allow", "live", "decoy.test"]).exits(125).stderr, "it has ended");
        assert_has(
            &lab.proofrange(&["run", "--from", "live", "--", "true"]).exits(0).stderr,
            "--allow=docs.test",
        );
    });
}

#[test]
fn under_ask_an_unlisted_name_waits_for_a_person_until_it_is_allowed() {
    as_plain_user(|lab| {
        let world = lab.world();
        let script = format!(
            "{ASK}; ask https://a.docs.test/listed; ask -d x https://a.docs.test/; ask https://update.googleapis.com/; echo ready
             ask https://docs.test/one; ask https://docs.test/two; ask https://decoy.test/"
        );
        let run = start(lab, &["--ask", "--allow", "a.docs.test"], &script);
        let waiting = |url: &str| {
            let list = || lab.proofrange(&["approvals", "--json"]);
            until("it waits", || list().stdout.contains(url));
            list().json()[0]["id"].as_str().unwrap().to_owned()
        };
        let first = waiting("docs.test/one");
        assert_eq!(world.requests(), ["GET /listed"]);
        assert_has(
            &lab.proofrange(&["allow", "live", "docs.test"]).exits(0).stderr,
            "waiting for your answer: 1 request",
        );
        lab.proofrange(&["approve", &first]).exits(0);
        lab.proofrange(&["reject", &waiting("decoy.test")]).exits(0);
        let ran = run.wait().verified(lab);
        assert_eq!(
            ran.lines(),
            ["200", "no_rule", "denied_by_rule", "ready", "200", "200", "approval_rejected"]
        );
        assert_eq!((ran.events("approval.request").len(), world.contacts(DECOY)), (2, 0));
        assert_lacks(&world.resolver_log(), "decoy.test");
    });
}

#[test]
fn a_closed_run_cannot_be_widened() {
    as_plain_user(|lab| {
        let (world, sleeper) = (lab.world(), format!("sleep {}", lab.marker()));
        let run = lab
            .start(
                json!({ "stage": "closed" }),
                &format!("echo ready; {sleeper}; curl -s https://docs.test/"),
            )
            .until_printed("ready");
        assert_has(&lab.proofrange(&["allow", &run.id, "docs.test"]).exits(125).stderr, "closed");
        lab.wake(&sleeper);
        assert_eq!((run.wait().events("run.widened").len(), world.contacts(SERVER)), (0, 0));
    });
}

#[test]
fn diff_shows_a_live_runs_changes_and_leaves_the_final_ones_whole() {
    as_each_user(|lab| {
        lab.shell("echo 0 | tee notes gone").exits(0);
        let sleeper = format!("sleep {}", lab.marker());
        let run = start(
            lab,
            &[],
            &format!("echo early >> notes; rm gone; echo ready; {sleeper}; echo late >> notes"),
        );
        assert_eq!(
            lab.proofrange(&["diff", "last", "--stat"]).lines(),
            [" gone  | +0 -1", " notes | +1 -0", " 2 files changed, +1 -1"]
        );
        lab.wake(&sleeper);
        run.wait().verified(lab).exits(0);
        lab.proofrange(&["apply", "last", "--yes"]).exits(0);
        assert_eq!(lab.shell("ls; cat notes").lines(), ["notes", "0", "early", "late"]);
    });
}

#[test]
fn diff_tells_of_applied_work_that_the_agent_has_taken_back() {
    as_plain_user(|lab| {
        lab.write("work/notes", "first\n");
        let sleeper = format!("sleep {}", lab.marker());
        let run = start(lab, &[], &format!("echo second > notes; echo ready; {sleeper}; echo first > notes"));
        lab.proofrange(&["apply", "last"]).exits(0);
        lab.wake(&sleeper);
        run.wait().exits(0);
        let told = lab.proofrange(&["diff", "last"]).exits(0).stderr;
        assert_has(&told, "taken back its change to notes");
        assert_lacks(&told, "changed no file");
        lab.proofrange(&["apply", "last", "--yes"]).exits(0);
        assert_eq!(lab.read("work/notes"), "first\n");
    });
}

#[test]
fn an_editor_outside_and_an_agent_inside_work_on_one_file() {
    as_each_user(|lab| {
        lab.shell("seq 9 > notes").exits(0);
        let script = "sed -i 1s/.*/early/ notes; echo ready; until [ -e deep/go ]; do sleep 0.05; done
            tail -1 notes; ls -A; echo more >> deep/go; sed -i 1s/.*/late/ notes";
        let run = start(lab, &[], script);
        lab.proofrange(&["apply", "last"]).exits(0);
        assert_eq!(lab.shell("head -1 notes; sed -i 9s/.*/mine/ notes; echo x > own").lines(), ["early"]);
        lab.write("work/.env", "API_TOKEN=Canary-0123456789abcdef\n");
        let sent = lab.proofrange(&["sync", "last", "--as", "me"]).exits(1);
        assert_eq!(sent.lines(), ["notes", "own"]);
        assert_has(&sent.stderr, ".env is not sent");
        let watching = Started::new(lab, lab.command(&["proofrange", "sync", "last", "--watch"]), None);
        lab.write("work/deep/go", "go\n");
        let ran = run.wait().verified(lab).exits(0);
        assert_eq!(watching.wait().lines(), ["deep/go"]);
        assert_eq!(ran.lines(), ["ready", "mine", "deep", "notes", "own"]);
        assert_eq!(ran.column("file.synced", "path"), ["notes", "own", "deep/go"]);
        assert_has(&ran.stderr, "2 files changed");
        assert_eq!(
            lab.proofrange(&["diff", "last", "--stat"]).lines()[..2],
            [" deep/go | +1 -0", " notes   | +1 -1"]
        );
        lab.proofrange(&["apply", "last"]).exits(0);
        assert_eq!(lab.shell("sed -n '1p;9p' notes; cat deep/go").lines(), ["late", "mine", "go", "more"]);
    });
}

#[test]
fn sync_knows_a_withheld_secret_under_another_name() {
    as_plain_user(|lab| {
        lab.write("work/.env", "MODE=fast\nDB_PASSWORD=Canary71kLm02\n");
        let sleeper = format!("sleep {}", lab.marker());
        let run = start(lab, &[], &format!("echo ready; {sleeper}; grep -rl Canary .; ls"));
        lab.proofrange(&["sync", "last"]).exits(0);
        lab.shell("(cat .env; echo more) > notes; mv .env old; echo DB_PASSWORD=Canary-other-9 > a-new; ln -s a-new x.env; echo MODE=fast > plain").exits(0);
        lab.proofrange(&["sync", "last"]).exits(1);
        lab.wake(&sleeper);
        assert_eq!(run.wait().lines(), ["ready", "plain", "x.env"]);
    });
}

#[test]
fn a_detached_run_outlives_each_terminal_that_attaches() {
    as_plain_user(|lab| {
        let script = "echo Größe; read one; echo got $one; read two; echo $one $two > typed; exit 3";
        assert_eq!(
            lab.proofrange(&["run", "--detach", "--id", "away", "--", "sh", "-c", script]).exits(0).lines(),
            ["away"]
        );
        let attach = || {
            let tmux = Tmux(lab);
            tmux.send("-u new -d -x 100 -y 30 'proofrange attach away; echo status $?; sleep 60'");
            tmux.until_shown("Gr");
            tmux
        };
        let first = attach();
        first.send("send-keys early Enter");
        first.until_shown("got early");
        first.send("send-keys C-q");
        first.until_shown("status 0");
        drop(first);
        // This one is closed, and not detached.
        drop(attach());
        let last = attach();
        last.until_shown("got early");
        assert!(last.send("capture-pane -p").trim_end().ends_with("got early"));
        last.send("send-keys late Enter");
        last.until_shown("status 3");
        lab.proofrange(&["verify", "away"]).exits(0);
        assert_has(&lab.proofrange(&["diff", "away"]).stdout, "+early late");
        until("nothing of it is left", || lab.own_processes().is_empty());
        assert_has(
            &lab.proofrange(&["run", "--detach", "--allow", "@nothing", "--", "true"]).exits(125).stderr,
            "@nothing",
        );
    });
}

#[test]
fn a_morning_with_claude_code_in_a_linked_worktree() {
    as_plain_user(|lab| {
        let (world, path) = (lab.world(), crate::agents::install(lab));
        lab.data_cap.set(64);
        lab.write("home/.claude/settings.json", r#"{"permissions": {"allow": ["Bash"]}}"#);
        lab.write("home/main/index.html", "<p id=word></p><script type=module src=/app.js></script>");
        lab.write("home/main/app.js", "word.textContent = 'Morning'\n");
        lab.write("home/main/.gitignore", "node_modules\n.vite\n");
        lab.shell("git config --global user.name Me; git config --global user.email me@docs.test; cd ~/main; git init -q; git add .; git commit -qm First; git worktree add -q ../../work").exits(0);
        let vite = lab.text("agents/browser/node_modules/.bin/vite");
        let turns = json!([
            { "run": format!("setsid {vite} > /tmp/log 2>&1 & until curl -so /dev/null localhost:5173; do sleep 0.1; done") },
            { "say": "It serves" },
            { "run": "sed -i s/Morning/Noon/ app.js; curl -s https://docs.test/early" },
            { "say": "It was denied" },
            { "run": "curl -fs https://docs.test/late > page && git add . && git commit -qm Second" },
            { "say": "It is committed" },
        ]);
        let script = lab.write("home/turns.json", json!({ "turns": turns }).to_string());
        let agent = json!({ "command": ["claude"], "inherit": ["git", "settings"], "publish": [5173], "mounts": [lab.path("agents/browser")] });
        let file = lab.contract(
            json!({ "agent": agent, "model": { "script": script }, "limits": { "time": "5m" } }),
            "",
        );
        lab.shell(&format!("{path} proofrange run {file} --detach --id day")).exits(0);
        let attach = || {
            let tmux = Tmux(lab);
            tmux.send("new -d -x 150 -y 50 'proofrange attach day; echo status $?; sleep 60'");
            tmux.until_shown("for shortcuts");
            tmux
        };
        let ask = |tmux: &Tmux<'_>, words: &str, answer: &str| {
            tmux.send(&format!("send-keys {words}"));
            tmux.until_shown(words);
            until(answer, || tmux.send("send-keys Enter ';' capture-pane -p").contains(answer));
        };
        let (first, browser) = (attach(), lab.browser());
        ask(&first, "Start-it", "It serves");
        browser.open("http://localhost:5173/");
        browser.sees("Morning");
        ask(&first, "Change-it", "It was denied");
        browser.sees("Noon");
        first.send("send-keys C-q");
        first.until_shown("status 0");
        drop(first);
        lab.proofrange(&["allow", "day", "docs.test"]).exits(0);
        let second = attach();
        second.until_shown("It was denied");
        ask(&second, "Try-again", "It is committed");
        second.send("send-keys C-]");
        second.until_shown("status 124");
        assert_eq!(world.requests(), ["GET /late"]);
        lab.proofrange(&["apply", "day", "--commits"]).exits(0);
        assert_eq!(
            lab.shell("git log -1 --format='%s by %an'; git status -s; cat app.js").lines(),
            ["Second by Me", "word.textContent = 'Noon'"]
        );
    });
}
