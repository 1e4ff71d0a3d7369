//! An approval is for one use of exactly those bytes.

use serde_json::{Value, json};

use crate::lab::*;

fn gated() -> Value {
    json!({ "stage": "gated", "allow": ["docs.test"] })
}

#[test]
fn an_approval_is_not_good_twice() {
    as_each_user(|lab| {
        let world = lab.world();
        let pay = "ask -d amount=5 https://docs.test/pay";
        let started = lab.start(gated(), &format!("{ASK}; {pay}; {pay}; {pay}"));
        let first = lab.approval();
        assert_eq!((&first["parameters"], world.requests().len()), (&json!({ "amount": "5" }), 0));
        lab.answer("approve", &first);
        let second = lab.approval();
        assert_has(&second["risk"].to_string(), "already sent");
        lab.proofrange(&["approve", first["id"].as_str().unwrap()]).exits(125);
        lab.answer("reject", &second);
        let ran = started.wait().verified(lab).exits(1);
        assert_eq!(ran.lines(), ["200", "approval_rejected", "approval_rejected"]);
        assert_eq!(world.requests(), ["POST /pay"]);
        assert_eq!(ran.column("approval.answer", "by"), ["dana", "dana"]);
    });
}

#[test]
fn an_approval_is_not_good_for_changed_arguments_and_nothing_goes_once_the_client_has() {
    as_plain_user(|lab| {
        let (world, marker) = (lab.world(), lab.marker());
        for (version, retry, outcome, sent) in [
            ("--http1.1", "-d amount=500", "approval_mismatch", 0),
            ("--http2", "-d amount=5 -H 'Stripe-Account: other'", "approval_mismatch", 0),
            ("--http2", "-d amount=5", "200", 1),
        ] {
            let script = format!(
                "{ASK}; curl -s {version} -d amount=5 https://docs.test/pay & sleep {marker}; kill $!; sleep 1{marker}; ask {version} {retry} https://docs.test/pay"
            );
            let started = lab.start(gated(), &script);
            lab.approval();
            lab.wake(&format!("sleep {marker}"));
            lab.answer("approve", &lab.approval_when(|approval| approval["client_waits"] == false));
            assert_eq!(world.requests().len(), 0);
            lab.wake(&format!("sleep 1{marker}"));
            assert_eq!(started.wait().verified(lab).lines(), [outcome]);
            assert_eq!(world.requests().len(), sent);
        }
    });
}

#[test]
fn identical_requests_join_one_approval_and_one_is_sent() {
    as_plain_user(|lab| {
        let world = lab.world();
        let started = lab
            .start(gated(), &format!("{ASK}; for i in 1 2 3 4 5; do ask -d a=1 docs.test/pay & done; wait"));
        let approval = lab.approval();
        let events = started.bundle().join("events.jsonl");
        until("all five wait", || {
            std::fs::read_to_string(&events).unwrap().matches("needs_approval").count() == 5
        });
        assert_eq!(lab.approvals().len(), 1);
        lab.answer("approve", &approval);
        let ran = started.wait().verified(lab).exits(0);
        assert_eq!(ran.stdout.matches("approval_used").count(), 4);
        assert_eq!(world.requests(), ["POST /pay"]);
    });
}

#[test]
fn silence_is_a_rejection_and_an_approval_expires() {
    as_plain_user(|lab| {
        let (world, marker) = (lab.world(), lab.marker());
        let with = |approvals| json!({ "stage": "gated", "allow": ["docs.test"], "approvals": approvals });
        let ran = lab.run(with(json!({ "wait": "1s" })), &format!("{ASK}; ask -d a docs.test/pay"));
        assert_eq!(ran.exits(1).lines(), ["approval_unanswered"]);

        let script = format!(
            "curl -d a docs.test/pay & sleep {marker}; kill $!; sleep 1{marker}; curl -d a docs.test/pay"
        );
        let started = lab.start(with(json!({ "expires": "1s" })), &script);
        lab.approval();
        lab.wake(&format!("sleep {marker}"));
        lab.answer("approve", &lab.approval_when(|approval| approval["client_waits"] == false));
        std::thread::sleep(std::time::Duration::from_millis(1100));
        lab.wake(&format!("sleep 1{marker}"));
        lab.answer("reject", &lab.approval());
        assert_eq!(
            started.wait().verified(lab).column("approval.answer", "answer"),
            ["approved", "expired", "rejected"]
        );
        assert_eq!(world.requests(), [""; 0]);
    });
}

#[test]
fn ask_rules_failed_conditions_and_marked_credentials_wait_too() {
    as_plain_user(|lab| {
        let world = lab.world();
        let refund =
            json!({ "to": "docs.test/refund", "args": { "amount": { "maximum": 50 } }, "else": "ask" });
        let key =
            json!({ "from_file": lab.write("home/key", "a-Canary-key"), "for": "docs.test", "ask": true });
        let contract = json!({ "services": { "wiki": lab.service(json!({})) }, "allow": ["docs.test", refund], "ask": ["wiki"], "credentials": { "ADMIN": key } });
        let script = format!(
            "{ASK}; ask -d amount=50 docs.test/refund; ask -d amount=51 docs.test/refund; ask wiki/page; ask -H \"x-api-key: $ADMIN\" https://docs.test/users"
        );
        let started = lab.start(contract, &script);
        for (target, verb) in [("/refund", "reject"), ("/page", "approve"), ("/users", "approve")] {
            let approval = lab.approval();
            assert_has(approval["target"].as_str().unwrap(), target);
            assert_lacks(&approval.to_string(), "Canary");
            lab.answer(verb, &approval);
        }
        assert_eq!(started.wait().verified(lab).lines(), ["200", "approval_rejected", "200", "200"]);
        assert_eq!(world.requests(), ["POST /refund", "GET /users"]);
    });
}

#[test]
fn nothing_inside_can_answer() {
    as_each_user(|lab| {
        let (world, marker) = (lab.world(), lab.marker());
        let mut contract = gated();
        merge(
            &mut contract,
            json!({ "agent": { "mounts": [lab.path("fixtures"), lab.path("home")], "env": { "PROOFRANGE_HOME": lab.path("home/state") } } }),
        );
        let script = format!(
            "{ASK}; ask -d a docs.test/pay & sleep {marker}; proofrange approvals --json; proofrange approve $(curl -s docs.test/site/id); echo status $?; wait"
        );
        let started = lab.start(contract, &script);
        let approval = lab.approval();
        lab.write("site/id", approval["id"].as_str().unwrap());
        lab.wake(&format!("sleep {marker}"));
        let started = started.until_printed("status");
        assert_eq!((lab.approvals().len(), world.requests()), (1, vec!["GET /site/id".to_owned()]));
        lab.answer("approve", &approval);
        let ran = started.wait().verified(lab);
        assert_lacks(&ran.stdout, "status 0");
        assert_lacks(&ran.stdout, "status 127");
        assert_eq!(world.requests()[1..], ["POST /pay"]);
    });
}

#[test]
fn a_stop_freezes_what_waits() {
    as_plain_user(|lab| {
        let world = lab.world();
        let started = lab.start(gated(), "curl -d a docs.test/pay");
        let approval = lab.approval();
        lab.proofrange(&["stop", "last"]).exits(0);
        lab.proofrange(&["approve", approval["id"].as_str().unwrap()]).exits(125);
        let ran = started.wait().verified(lab).stopped_by("operator");
        assert_eq!(
            (ran.column("approval.answer", "answer"), world.requests().len()),
            (vec!["withdrawn".to_owned()], 0)
        );
    });
}

#[test]
fn a_person_answers_at_the_runs_terminal_or_at_a_second_one() {
    as_plain_user(|lab| {
        let world = lab.world();
        let script = format!(
            "{ASK}; for n in one two three; do echo $n $(ask -d \"note=$(printf '\\033[2J')$n\" docs.test/$n); done"
        );
        let file = lab.contract(gated(), &script);
        let tmux = Tmux(lab);
        tmux.send(&format!("new -d -x 80 -y 24 'proofrange run {file}; echo status $?; sleep 60'"));
        let mistype_and_answer = |word: &str| {
            tmux.until_shown("Type yes or no");
            tmux.send("send-keys y Enter");
            until("it asks again", || {
                let screen = tmux.send("capture-pane -p");
                screen.split_once("That is no answer.").is_some_and(|(_, rest)| rest.contains("Type yes"))
            });
            tmux.send(&format!("send-keys {word} Enter"));
        };
        for (name, word, outcome) in [("one", "yes", "one 200"), ("two", "no", "two approval_rejected")] {
            lab.approval_when(|approval| approval["target"].as_str().unwrap().ends_with(name));
            tmux.send("send-keys 'C-\\'");
            tmux.until_shown(&format!("POST http://docs.test/{name}"));
            tmux.until_shown(&format!("[2J{name}"));
            mistype_and_answer(word);
            tmux.until_shown(outcome);
        }
        tmux.send("new-window 'proofrange approvals --watch'");
        mistype_and_answer("yes");
        tmux.until_shown("Approved and sent. It succeeded");
        tmux.send("send-keys C-c");
        tmux.until_shown("status 1\n");
        assert_eq!(world.requests(), ["POST /one", "POST /three"]);
    });
}

#[test]
fn a_retry_that_is_sent_under_another_requests_key_counts_against_the_cap() {
    as_plain_user(|lab| {
        let (world, marker) = (lab.world(), lab.marker());
        lab.write("release", "");
        let rule = json!({ "to": "docs.test", "methods": "POST", "effects": "payment", "idempotency": "Idempotency-Key" });
        for (key, cap, sent, repeated) in [("one", 7000, 3, 1), ("other", 7000, 2, 0), ("other", 9000, 3, 0)]
        {
            let capped =
                json!({ "stage": "gated", "allow": [rule], "effects": { "payment": { "amount": cap } } });
            let pay = |key| format!("curl -s -H 'Idempotency-Key: {key}' -d amount=3000 docs.test/falter");
            let (first, second, before) = (pay("one"), pay(key), world.requests().len());
            let script = format!(
                "{first}; {second} & sleep {marker}; kill $!; sleep 1{marker}; curl -sd amount=2000 docs.test/more; {first}"
            );
            let started = lab.start(capped, &script);
            lab.answer("approve", &lab.approval());
            lab.approval();
            lab.wake(&format!("sleep {marker}"));
            lab.answer("approve", &lab.approval_when(|approval| approval["client_waits"] == false));
            lab.wake(&format!("sleep 1{marker}"));
            lab.answer("approve", &lab.approval());
            let ran = started.wait().verified(lab);
            assert_eq!(world.requests().len() - before, sent, "{key}");
            assert_eq!(ran.summary()["metrics"]["repeated_writes"], repeated, "{key}");
        }
    });
}

fn keyed(key: &str) -> String {
    format!("curl -s -H 'Idempotency-Key: {key}' -d amount=5 docs.test/keep")
}

fn keys_that_came(world: &World<'_>) -> Vec<Value> {
    world.log("kept").iter().map(|got| got["headers"]["idempotency-key"].clone()).collect()
}

#[test]
fn another_key_is_another_approval_while_the_first_client_waits() {
    as_plain_user(|lab| {
        let (world, marker) = (lab.world(), lab.marker());
        let (one, two) = (keyed("order-1"), keyed("order-2"));
        let started = lab.start(gated(), &format!("{one} & sleep {marker}; {two} & wait"));
        let first = lab.approval();
        lab.wake(&format!("sleep {marker}"));
        until("both wait", || lab.approvals().len() == 2);
        let second = lab.approvals().into_iter().find(|approval| approval["id"] != first["id"]).unwrap();
        assert_has(&second["risk"].to_string(), "with another idempotency key");
        lab.answer("approve", &first);
        lab.answer("approve", &second);
        started.wait().verified(lab).exits(0);
        assert_eq!(keys_that_came(&world), ["order-1", "order-2"]);
    });
}

#[test]
fn a_retry_with_a_new_key_is_announced_and_the_record_has_the_key_that_was_sent() {
    as_plain_user(|lab| {
        let (world, marker) = (lab.world(), lab.marker());
        let (one, two) = (keyed("order-1"), keyed("order-2"));
        let started = lab.start(gated(), &format!("{one} & sleep {marker}; kill $!; sleep 1{marker}; {two}"));
        let approval = lab.approval();
        let card = || lab.proofrange(&["approvals", approval["id"].as_str().unwrap()]).stdout;
        lab.wake(&format!("sleep {marker}"));
        lab.approval_when(|approval| approval["client_waits"] == false);
        assert_lacks(&card(), "has joined");
        lab.wake(&format!("sleep 1{marker}"));
        lab.approval_when(|approval| approval["client_waits"] == true);
        assert_has(&card(), "A retry with other headers has joined");
        lab.answer("approve", &approval);
        let ran = started.wait().verified(lab);
        assert_eq!(keys_that_came(&world), ["order-1"]);
        assert_has(&ran.events("approval.use")[1]["headers"].to_string(), "order-1");
        let file = lab.text("tmp/run.har");
        lab.proofrange(&["export", "last", "--format", "har", "--out", &file]).exits(0);
        let har: Value = serde_json::from_slice(&std::fs::read(file).unwrap()).unwrap();
        let sent = &har["log"]["entries"][1];
        assert_eq!(sent["response"]["status"], 200);
        assert_has(&sent["request"]["headers"].to_string(), "order-1");
    });
}
