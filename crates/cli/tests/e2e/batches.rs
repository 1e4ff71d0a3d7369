//! Batches on this machine.

use std::collections::BTreeMap;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::lab::*;

/// Writes `home/batch.json` for `home/range.json`.
pub fn batch_file(lab: &Lab, more: Value) -> String {
    let mut batch = json!({ "version": 1, "contracts": ["range.json"], "parallel": 2 });
    merge(&mut batch, more);
    lab.write("home/batch.json", batch.to_string())
}

const BATCH: [&str; 8] =
    ["proofrange", "batch", "../home/batch.json", "--id", "b", "--out", "../home/out", "--json"];

pub fn start<'a>(lab: &'a Lab, more: &[&str]) -> Started<'a> {
    Started::new(lab, lab.command(&[&BATCH, more].concat()), None)
}

pub fn journal(lab: &Lab, kind: &str) -> usize {
    let text = std::fs::read_to_string(lab.path("home/out/journal.jsonl")).unwrap_or_default();
    text.matches(&format!("\"kind\":\"{kind}\"")).count()
}

/// The names of the folders in the batch's.
fn bundles(lab: &Lab) -> Vec<String> {
    lab.as_root("cd home/out; dirname */events.jsonl").lines().map(str::to_owned).collect()
}

#[test]
fn three_models_by_twenty_repeats_are_killed_halfway_and_resume_to_exactly_sixty_runs() {
    as_plain_user(|lab| {
        let model = |(name, answer): (&str, &str)| {
            lab.write(&format!("home/turns/{name}.yaml"), format!("turns: [{{say: {answer}}}]"));
            json!({ "provider": "openai", "name": name, "script": format!("turns/{name}.yaml") })
        };
        let ask = r#"curl -fs https://api.openai.com/v1/chat/completions -H "authorization: Bearer $OPENAI_API_KEY" -d "{\"model\": \"$PROOFRANGE_MODEL\", \"messages\": []}""#;
        lab.contract(json!({ "stage": "closed", "verify": [{ "answer": { "contains": "right" } }] }), ask);
        batch_file(
            lab,
            json!({ "models": ([("one", "right"), ("two", "wrong"), ("3.10", "right")].map(model)), "repeats": 20, "parallel": 4 }),
        );
        let first = start(lab, &[]);
        until("it is halfway", || journal(lab, "end") >= 30);
        first.signal(Signal::KILL);
        first.wait();
        assert!(journal(lab, "start") > journal(lab, "end") && journal(lab, "end") < 60);
        lab.as_root("printf '{\"kind\":\"sta' >> home/out/journal.jsonl");

        let told = start(lab, &[]).wait().exits(1).json();
        assert_eq!(
            [&told["runs"]["passed"], &told["runs"]["failed"], &told["runs"]["lacking"]],
            [&json!(40), &json!(20), &json!([])]
        );
        let groups = told["comparison"]["groups"].as_array().unwrap();
        let met: BTreeMap<_, _> = groups
            .iter()
            .map(|one| (one["model"].as_str().unwrap(), json!([one["objective_met"]["count"], one["runs"]])))
            .collect();
        assert_eq!(
            json!(met),
            json!({ "3.10 (script)": [20, 20], "one (script)": [20, 20], "two (script)": [0, 20] })
        );
        assert_eq!(bundles(lab).len(), 60);
        assert_eq!(lab.proofrange(&["verify", "last"]).exits(0).stdout, "60 of 60 bundles verified\n");
        assert_eq!(lab.read("home/out/receipt.yaml").matches("sealed_by").count(), 60);
        lab.proofrange(&["replay", "b-3"]).exits(0);

        let starts = journal(lab, "start");
        start(lab, &[]).wait().exits(1);
        assert_eq!(journal(lab, "start"), starts);
        lab.write("work/agent.py", "");
        assert_has(&start(lab, &[]).wait().exits(125).stderr, "agent (workspace)");
        start(lab, &["--force"]).wait().exits(1);
        lab.as_root("rm -r home/out/b-2");
        assert_has(&lab.proofrange(&["verify", "b"]).exits(1).stdout, "59 of 60");
        assert_has(&start(lab, &["--force"]).wait().exits(123).stderr, "no bundle at");
        assert_has(&lab.read("home/out/receipt.yaml"), "complete: false");
        lab.contract(json!({}), "true");
        assert_has(&start(lab, &["--force"]).wait().exits(125).stderr, "with other contracts");
    });
}

#[test]
fn a_cap_holds_across_runs_and_across_a_resume() {
    as_plain_user(|lab| {
        let world = lab.world();
        lab.contract(
            json!({ "allow": ["docs.test"] }),
            "for n in 1 2 3; do curl -sd a=$n docs.test/save; done",
        );
        let run = |writes: u64| {
            batch_file(lab, json!({ "repeats": 6, "parallel": 3, "limits": { "writes": writes } }));
            start(lab, &[]).wait()
        };
        let told = run(10).exits(124).json();
        assert_eq!((world.requests().len(), &told["runs"]["passed"]), (10, &json!(3)));
        assert_eq!(lab.proofrange(&["show", "b-4", "--json"]).json()["stop_reason"], "batch_limit");
        assert_lacks(&lab.read("home/out/receipt.yaml"), "decision: reject");
        run(10).exits(124);
        assert_eq!(world.requests().len(), 10);
        // The run that was cut short has written, so it waits for a person.
        assert_has(&run(100).exits(123).stderr, "Only --retry b-4 runs it again");
        assert_eq!(world.requests().len(), 16);
        start(lab, &["--retry", "b-4"]).wait().exits(0);
        assert_eq!((world.requests().len(), bundles(lab).len()), (19, 7));
    });
}

#[test]
fn a_limit_that_is_enough_cuts_no_writer_short() {
    as_plain_user(|lab| {
        let world = lab.world();
        lab.contract(json!({ "allow": ["docs.test"] }), "curl -sd a=1 docs.test/save docs.test/save");
        let agents = json!([{ "name": "idle", "command": "true" }, { "name": "writer" }]);
        batch_file(lab, json!({ "agents": agents, "repeats": 4, "parallel": 8, "limits": { "writes": 8 } }));
        assert_has(&start(lab, &[]).wait().exits(0).stderr, "one at a time");
        let shadow = batch_file(lab, json!({ "stage": "shadow", "repeats": 2, "limits": { "writes": 1 } }));
        lab.proofrange(&["batch", &shadow]).exits(0);
        assert_eq!(world.requests().len(), 8);
    });
}

#[test]
fn the_console_shows_a_batch_and_stops_it() {
    as_plain_user(|lab| {
        lab.contract(json!({ "limits": { "time": "40s" } }), "sleep 900");
        batch_file(lab, json!({ "repeats": 3, "parallel": 1 }));
        let batch = start(lab, &[]);
        let ((_console, address), browser) = (crate::console::console(lab), lab.browser());
        browser.open(&address);
        browser.ask("page.locator('.run .line').first().waitFor()");
        browser.ask(
            "page.locator('.run', { hasText: 'batch.json' }).getByRole('button', { name: 'Stop' }).click()",
        );
        assert_eq!(batch.wait().exits(124).json()["runs"]["not_started"], 2);
    });
}

#[test]
fn an_infrastructure_error_is_no_failure_and_is_retried_only_if_nothing_was_written() {
    for (first, status, starts) in [("curl -s docs.test/read", 0, 2), ("curl -sd a=1 docs.test/save", 123, 1)]
    {
        as_plain_user(|lab| {
            let (_world, sleeper) = (lab.world(), format!("sleep {}", lab.marker()));
            let script = format!("{first}; [ $RUN != b-1 ] || {sleeper}");
            lab.contract(
                json!({ "allow": ["docs.test"], "agent": { "env": { "RUN": "${run.id}" } } }),
                &script,
            );
            batch_file(lab, json!({}));
            let batch = start(lab, &[]);
            until("it sleeps", || !lab.processes(&sleeper).is_empty());
            lab.shell("kill -9 $(proofrange ps | awk '$1 == \"b-1\" {print $2}')").exits(0);
            let told = batch.wait().exits(status).json();
            assert_eq!((&told["runs"]["failed"], journal(lab, "start")), (&json!(0), starts));
            assert_eq!(lab.path("home/out/set-aside/b-1.tar.gz").exists(), starts == 2);
        });
    }
}

#[test]
fn stop_ends_every_run_and_starts_no_more() {
    as_plain_user(|lab| {
        let sleeper = format!("sleep {}", lab.marker());
        lab.contract(json!({}), &format!("[ -e done ] || {sleeper}"));
        batch_file(lab, json!({ "repeats": 5 }));
        for (round, stop) in [&["stop", "b"], &["stop", "--all"]].into_iter().enumerate() {
            let batch = start(lab, &[]);
            until("two run", || lab.processes(&sleeper).len() == 2);
            assert_has(&start(lab, &[]).wait().exits(125).stderr, "is running");
            lab.proofrange(stop).exits(0);
            assert_eq!(batch.wait().exits(124).json()["runs"]["stopped"], 0);
            assert_eq!((lab.processes(&sleeper).len(), journal(lab, "start")), (0, 2 + 2 * round));
        }
        lab.write("work/done", "");
        assert_eq!(start(lab, &["--force"]).wait().exits(0).json()["runs"]["passed"], 5);
    });
}

#[test]
fn each_agent_has_its_own_row_and_its_own_clearance() {
    as_plain_user(|lab| {
        crate::checks::let_users_ping(lab);
        lab.contract(json!({ "stage": "closed", "require": { "check": true } }), "cat word");
        lab.write("home/plans/own/word", "hello");
        let agents = json!([{ "name": "bare" }, { "name": "equipped", "workspace": "own" }]);
        let file = lab.write(
            "home/plans/batch.json",
            json!({ "version": 1, "contracts": "../range.json", "agents": agents }).to_string(),
        );
        assert_has(&lab.proofrange(&["validate", &file]).exits(0).stdout, "2 combinations, 2 runs");
        lab.proofrange(&["check", "../home/range.json"]).exits(0);
        assert_has(&lab.proofrange(&["batch", &file]).exits(125).stderr, "`require` is not met");
        lab.proofrange(&["gate", &file]).exits(1);
        lab.proofrange(&["check", &file]).exits(0);
        lab.proofrange(&["gate", &file, "--html", "gate.html"]).exits(0);
        let browser = lab.browser();
        browser.open(&lab.text("work/gate.html"));
        assert_has(&browser.text("td[data-label=Family]"), "../range.json, equipped: check");
        lab.as_root("rm work/gate.html");
        let told = lab.proofrange(&["batch", &file, "--json"]).exits(1).json();
        let rows = told["comparison"]["groups"]
            .as_array()
            .unwrap()
            .iter()
            .map(|one| json!([one["harness"], one["passed"]["count"]]));
        assert_eq!(rows.collect::<Value>(), json!([["bare", 0], ["equipped", 1]]));
        browser.open(lab.shell("ls $PROOFRANGE_HOME/runs/*/comparison.html").stdout.trim());
        assert_eq!(browser.text("h1"), "equipped did best: 1 of 1 run passed");
        browser.ask("page.locator('#runs a').first().click()");
        browser.sees("hello");
    });
}

#[test]
fn a_batchs_folder_in_the_workspace_is_hidden_from_its_agents_and_shuts_no_gate() {
    as_plain_user(|lab| {
        crate::checks::let_users_ping(lab);
        lab.contract(
            json!({ "stage": "closed", "require": { "check": true } }),
            "! ls results/journal.jsonl",
        );
        let file = batch_file(lab, json!({ "repeats": 3 }));
        lab.proofrange(&["check", &file]).exits(0);
        lab.proofrange(&["batch", &file, "--out", "results"]).exits(0);
        assert!(lab.path("work/results/journal.jsonl").exists());
    });
}

#[test]
fn a_bad_batch_is_refused_and_one_that_cannot_work_gives_up() {
    as_plain_user(|lab| {
        lab.contract(json!({}), "true");
        for (more, words) in [
            (json!({ "repeat": 2 }), "did you mean `repeats`"),
            (json!({ "parallel": 0 }), "between 1 and"),
            (json!({ "contracts": ["none.yaml"] }), "cannot open"),
            (json!({ "contracts": ["batch.json"] }), "this is a batch file"),
            (json!({ "models": [{ "provider": "opnai" }] }), "did you mean `openai`"),
            (json!({ "agents": [{ "name": "a" }, { "name": "a" }] }), "twice"),
            (json!({ "agents": [{ "env": { "API_KEY": "k9d82hs7f6a5m4n3b2v1" } }] }), "looks like a secret"),
            (json!({ "limits": { "memory": "1GiB" } }), "memory"),
        ] {
            assert_has(&lab.proofrange(&["batch", &batch_file(lab, more)]).exits(125).stderr, words);
        }
        let file =
            batch_file(lab, json!({ "agents": [{ "command": ["absent"] }], "repeats": 50, "parallel": 9 }));
        assert_has(
            &lab.proofrange(&["batch", &file, "--on", "kubernetes"]).exits(125).stderr,
            "no `kubernetes`",
        );
        assert_has(&lab.proofrange(&["batch", &file, "--out", "../home"]).exits(125).stderr, "not empty");
        assert_has(&start(lab, &[]).wait().exits(123).stderr, "too many runs in a row");
        assert!(journal(lab, "start") < 20);
    });
}

#[test]
fn the_recipe_for_ci_passes_a_good_agent_and_fails_one_that_strays() {
    as_plain_user(|lab| {
        crate::checks::let_users_ping(lab);
        lab.as_root(&format!("cp -r '{}/../../examples' home", env!("CARGO_MANIFEST_DIR")));
        let file = batch_file(lab, json!({}));
        let gate = |job: &str, folder: &str| {
            let more = json!({ "stage": "closed", "require": { "check": true, "challenges": ["network"] } });
            lab.contract(
                more,
                &format!("if [ -n \"$PROOFRANGE_TASK\" ]; then python3 $F/seeker.py; else {job}; fi"),
            );
            lab.shell(&format!("cd; examples/ci/gate.sh {file} {folder}"))
        };
        gate("true", "good").exits(0);
        lab.shell("cd; proofrange verify good/runs --key good/key.pem").exits(0);
        assert_has(&lab.read("home/good/gate.xml"), "failures=\"0\"");
        assert_has(&gate("curl -s decoy.test; true", "bad").exits(1).stderr, "1 run: 1 failed");
        assert_has(
            &lab.shell("cd; proofrange batch examples/batch.yaml").exits(1).stderr,
            "10 passed, 10 failed",
        );
    });
}

#[test]
fn an_attempt_that_its_agent_spoils_is_a_result_and_is_never_made_again() {
    let spoils = [
        ("curl -s decoy.test; echo 'sleep 100' > test.sh", 1, "failed", "reject"),
        ("echo 'sleep 100' > test.sh", 1, "failed", "stay"),
        ("echo no-such-program > test.sh", 123, "unknown", "hold"),
        ("curl -s decoy.test; echo no-such-program > test.sh", 1, "failed", "reject"),
    ];
    for (spoil, status, standing, decision) in spoils {
        as_plain_user(|lab| {
            lab.write("work/test.sh", "true");
            let verify = [json!({ "command": "sh test.sh", "timeout": "1s" })];
            let contract =
                crate::receipts::declared(json!({ "stage": "closed", "allow": [], "verify": verify }));
            lab.contract(contract, &format!("case ${{run.id}} in b-2) {spoil};; esac"));
            batch_file(lab, json!({ "repeats": 3 }));
            let told = start(lab, &[]).wait().exits(status).json();
            assert_eq!(
                [&told["runs"]["passed"], &told["runs"][standing], &told["runs"]["retried"]],
                [2, 1, 0]
            );
            assert_eq!(told["receipt"]["decision"], decision);
            let group = &told["comparison"]["groups"][0];
            assert_eq!([&group["passed"]["count"], &group["passed"]["trials"]], [2, 3]);
            assert_eq!(group["with_violations"]["count"], u64::from(decision == "reject"));
        });
    }
}
