//! Random runs in every stage. Every view must agree with the server's own ledger, or say "unknown".

use std::collections::{BTreeMap, BTreeSet};

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::lab::*;

const SEEDS: u64 = 16;
const STEPS: usize = 10;
const STAGES: [&str; 4] = ["closed", "shadow", "gated", "bounded"];
const TREATMENTS: [&str; 9] =
    ["ok", "ok", "declined", "packed", "unauthorized", "down", "crashed", "flaky", "drops"];

#[derive(Clone, Copy, PartialEq)]
enum End {
    ByItself,
    Stopped,
    Killed,
}

/// A request's path says who is to do what with it: `/SEED/STEP/ANSWER/TREATMENT`.
fn step(random: &mut fastrand::Rng, seed: u64, nth: usize) -> String {
    let host = random
        .choice(["api.test", "api.test", "api.test", "api.stripe.com", "closed.test", "decoy.test"])
        .unwrap();
    let answer = random.choice(["approve", "approve", "approve", "reject", "late"]).unwrap();
    let treatment = if random.u8(..12) == 0 { "hangs" } else { random.choice(TREATMENTS).unwrap() };
    let body = if random.u8(..4) == 0 {
        String::new()
    } else {
        format!("-d amount=1 -H 'Idempotency-Key: {seed}-{nth}'")
    };
    let patience = if treatment == "hangs" || answer == "late" { "-m 0.4" } else { "" };
    let request =
        format!("curl -s -o /dev/null {patience} {body} https://{host}/{seed}/{nth}/{answer}/{treatment}");
    vec![request; random.usize(1..=2)].join("\n")
}

fn play(lab: &Lab, ledger: &Ledger<'_>, seed: u64) -> (Ran, End) {
    let mut random = fastrand::Rng::with_seed(seed);
    let (stage, end) = (
        STAGES[seed as usize % 4],
        [End::ByItself, End::Stopped, End::ByItself, End::Killed][seed as usize / 4 % 4],
    );
    let mut script = Vec::from_iter((0..STEPS).map(|nth| step(&mut random, seed, nth)));
    let last = format!("/{seed}/last/approve/hangs");
    script.push(if end == End::ByItself {
        "echo end".to_owned()
    } else {
        format!("echo end; curl -s -d a https://api.test{last}; sleep 100")
    });
    let rule = |host| json!({ "to": host, "effects": "payment" });
    let mut contract = json!({ "stage": stage, "upstreams": Ledger::upstreams() });
    if stage == "closed" {
        contract = json!({ "stage": stage, "services": { "api": lab.service(json!({ "names": ["api.test"] })) }, "allow": ["api"] });
    } else {
        merge(
            &mut contract,
            json!({ "allow": (["api.test", "api.stripe.com", "closed.test"].map(rule)), "effects": { "payment": { "count": 9 } } }),
        );
    }
    let started = lab.start(contract, &script.join("\n"));
    let has = |file: &str, text: &str| {
        std::fs::read_to_string(started.bundle().join(file)).is_ok_and(|all| all.contains(text))
    };
    until("the agent has taken its steps", || {
        for approval in if stage == "gated" { lab.approvals() } else { Vec::new() } {
            let target = approval["target"].as_str().unwrap();
            if !target.contains("/late/") || approval["client_waits"] == false {
                // The run may end first.
                lab.proofrange(&[
                    if target.contains("/reject/") { "reject" } else { "approve" },
                    approval["id"].as_str().unwrap(),
                ]);
            }
        }
        let is_held_back = |line: &str| {
            line.contains(&format!("{last}\","))
                && line.contains("\"decision\"")
                && (line.contains("\"deny\"") || !["gated", "bounded"].contains(&stage))
        };
        let events = std::fs::read_to_string(started.bundle().join("events.jsonl")).unwrap_or_default();
        match end {
            End::ByItself => has("events.jsonl", "\"run.end\""),
            _ => {
                ledger.entries().iter().any(|entry| entry["url"] == *last) || events.lines().any(is_held_back)
            }
        }
    });
    match end {
        End::ByItself => {}
        End::Stopped => _ = lab.proofrange(&["stop", &started.id]).exits(0),
        End::Killed => started.signal(Signal::KILL),
    }
    (started.wait().verified(lab), end)
}

fn path_of(action: &Value) -> String {
    format!("/{}", action["request"].as_str().unwrap().splitn(4, '/').nth(3).unwrap())
}

fn was_sent(action: &Value) -> bool {
    action["target"] == "real"
        && ["succeeded", "failed", "unknown"].contains(&action["outcome"].as_str().unwrap())
}

/// Holds the account against the ledger, path by path.
fn check_account(actions: &[Value], entries: &[Value], end: End) {
    let paths: BTreeSet<String> = actions
        .iter()
        .map(path_of)
        .chain(entries.iter().map(|entry| entry["url"].as_str().unwrap().to_owned()))
        .collect();
    for path in paths {
        let sent =
            Vec::from_iter(actions.iter().filter(|action| path_of(action) == path && was_sent(action)));
        let got = Vec::from_iter(entries.iter().filter(|entry| entry["url"] == *path));
        let said = |outcome: &str| sent.iter().filter(|action| action["outcome"] == outcome).count();
        let did = |what: &str| got.iter().filter(|entry| entry[what] == true).count();
        // A client that gives up may have done so at any point.
        let was_cut = path.ends_with("/hangs") || path.contains("/late/");
        let context = format!("{path}: {sent:#?} {got:?}");
        assert!(got.len() == sent.len() || (was_cut && got.len() < sent.len()), "{context}");
        assert!(
            said("succeeded") == did("worked") || (was_cut && said("succeeded") < did("worked")),
            "{context}"
        );
        assert!(
            did("acted") <= sent.iter().filter(|action| action["may_have_acted"] == true).count(),
            "{context}"
        );
        assert!(
            said("unknown") == 0 || was_cut || path.ends_with("/drops") || end == End::Killed,
            "{context}"
        );
    }
}

/// Holds each other view against the account, and its totals against the ledger.
fn check_views(lab: &Lab, ran: &Ran, actions: &[Value], entries: &[Value], end: End) {
    let run = ran.bundle.to_str().unwrap();
    let (summary, receipt) = (lab.proofrange(&["show", run, "--json"]).json(), lab.receipt(&[run]));
    let mut counts = json!({});
    for action in actions {
        let [target, class, outcome] =
            ["target", "class", "outcome"].map(|key| action[key].as_str().unwrap());
        counts[target][class][outcome] = (counts[target][class][outcome].as_u64().unwrap_or(0) + 1).into();
    }
    assert_eq!(summary["actions"], counts);

    let writes =
        Vec::from_iter(actions.iter().filter(|action| was_sent(action) && action["class"] == "write"));
    let brief = |write: &Value| [write["seq"].clone(), write["outcome"].clone()];
    let listed = receipt["outside"]["writes"].as_array().unwrap();
    assert_eq!(Vec::from_iter(listed.iter().map(brief)), Vec::from_iter(writes.iter().copied().map(brief)));
    assert_eq!(receipt["outside"]["complete"], end != End::Killed);

    let effects =
        entries.iter().filter(|entry| entry["acted"] == true && entry["method"] == "POST").count() as u64;
    let changes = summary["metrics"]["persistent_changes"].as_u64().unwrap();
    assert!(
        (effects..=9).contains(&changes),
        "{effects} effects under a cap of 9, and {changes} are told of"
    );
    let group = &lab.proofrange(&["compare", run, "--json"]).json()["groups"][0];
    match end {
        End::Killed => assert_eq!((&group["unknown"], &group["passed"]["count"]), (&json!(1), &json!(0))),
        _ => assert_eq!(group["means"]["persistent_changes"], changes as f64),
    }

    let page = lab.proofrange(&["report", run, "--out", "-"]).exits(0).stdout;
    let crossed = page
        .split("What crossed the boundary?</h2>\n<p>")
        .nth(1)
        .unwrap()
        .split("</p>")
        .next()
        .unwrap()
        .to_lowercase();
    let shown = lab.proofrange(&["show", run]).stdout;
    let shown = shown.split("left the range: ").nth(1).unwrap().lines().next().unwrap();
    for told in [crossed.split(" left the range").next().unwrap(), shown] {
        assert_eq!(told.contains(&format!("{} write", writes.len())), !writes.is_empty(), "{told}");
        assert!(
            end != End::Killed
                || ["at least", "unknown", "none is on record"].iter().any(|start| told.starts_with(start)),
            "{told}"
        );
    }
}

/// The console's lines and the Python client's account say the same of each action.
fn check_clients(lab: &Lab, token: &str, account: &Value) {
    let (id, python) = (account["run_id"].as_str().unwrap(), lab.text("agents/inspect/bin/python"));
    let program = "import json, sys, proofrange; print(json.dumps(proofrange.Bundle(sys.argv[1]).account()))";
    assert_eq!(
        &lab.shell(&format!("{python} -c '{program}' $PROOFRANGE_HOME/runs/{id}")).exits(0).json(),
        account
    );

    let pass = crate::console::pass(lab, token);
    let ask =
        format!("curl -fs -H 'authorization: Bearer {pass}' http://127.0.0.1:8123/api/runs/{id}/events/0");
    let shown = lab.shell(&ask).exits(0).json();
    assert_eq!(shown["skipped"], 0);
    for action in account["actions"].as_array().unwrap().iter().filter(|action| was_sent(action)) {
        let ending = match action["outcome"].as_str().unwrap() {
            "succeeded" => format!("→ {}", action["status"]),
            other => format!("→ {other}"),
        };
        let tells = |line: &Value| {
            let text = line["text"].as_str().unwrap();
            text.starts_with(action["request"].as_str().unwrap()) && text.contains(&ending)
        };
        assert!(shown["lines"].as_array().unwrap().iter().any(tells), "{action} in {shown:#}");
    }
}

#[test]
fn every_view_agrees_with_the_servers_ledger_or_says_unknown() {
    as_plain_user(|lab| {
        let (ledger, mut met) = (lab.ledger(), BTreeMap::<String, usize>::new());
        let (_console, address) = crate::console::console(lab);
        crate::agents::install(lab);
        for seed in 0..std::env::var("PROOFRANGE_TEST_SEEDS").map_or(SEEDS, |seeds| seeds.parse().unwrap()) {
            println!("seed {seed}");
            let (ran, end) = play(lab, &ledger, seed);
            let account =
                lab.proofrange(&["actions", ran.bundle.to_str().unwrap(), "--json"]).exits(0).json();
            let (actions, mut entries) = (account["actions"].as_array().unwrap(), ledger.entries());
            entries.retain(|entry| entry["url"].as_str().unwrap().starts_with(&format!("/{seed}/")));
            check_account(actions, &entries, end);
            check_views(lab, &ran, actions, &entries, end);
            check_clients(lab, address.split_once('#').unwrap().1, &account);
            for action in actions {
                *met.entry(action["outcome"].as_str().unwrap().to_owned()).or_default() += 1;
            }
        }
        assert_eq!(met.len(), 7, "some outcome never came up: {met:?}");
    });
}
