//! The guides work as they are written: each test runs the shell blocks of one page, in one shell.

use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::json;

use crate::lab::*;
use crate::{agents, examples};

/// The reader's second terminal is played here, and approves all that waits.
#[track_caller]
fn follow(lab: &Lab, page: &str, start: &str) -> Ran {
    let text = std::fs::read_to_string(format!("{}/../../{page}", env!("CARGO_MANIFEST_DIR"))).unwrap();
    let blocks = text.split("```sh\n").skip(1).map(|block| block.split("```").next().unwrap());
    let as_a_script = |line: &str| match line.strip_suffix("# exits 1") {
        Some(command) => format!("status=0; {command} || status=$?; [ $status = 1 ]"),
        None => line.to_owned(),
    };
    let lines = blocks.flat_map(str::lines).filter(|line| !line.contains("in a second terminal"));
    let lines = Vec::from_iter(lines.map(as_a_script));
    assert!(lines.len() > 3, "{page} has lost its commands");
    let script = format!("trap 'kill $(jobs -p) 2>/dev/null || true' EXIT\n{start}\n{}", lines.join("\n"));
    let started = Started::new(lab, lab.command(&["bash", "-exc", &script]), None);
    let is_over = AtomicBool::new(!text.contains("in a second terminal"));
    std::thread::scope(|scope| {
        let output = scope.spawn(started.waiting(|| is_over.store(true, Ordering::SeqCst)));
        while !is_over.load(Ordering::SeqCst) {
            lab.approvals().iter().for_each(|approval| lab.answer("approve", approval));
            std::thread::sleep(std::time::Duration::from_millis(100));
        }
        output.join().unwrap().exits(0)
    })
}

#[test]
fn a_newcomer_gets_through_the_first_five_minutes() {
    as_plain_user(|lab| {
        let ran = follow(lab, "README.md", "mkdir your-project");
        assert_has(&ran.stderr, "--allow docs.example.test");
        assert_has(&ran.stdout, "+hello");
        assert_eq!(lab.read("work/your-project/hello.txt"), "hello\n");
    });
}

#[test]
fn a_developer_runs_a_coding_agent_and_keeps_its_edits() {
    as_plain_user(|lab| {
        let (world, path) = (lab.world(), agents::install(lab));
        lab.write("work/notes.txt", "first\n");
        lab.shell("git init -q; git add .; git -c user.name=me -c user.email=me@docs.test commit -qm First")
            .exits(0);
        // The lab's proxy leads to its mock provider, whatever name is asked for.
        let start =
            format!("export {path} ANTHROPIC_API_KEY=a-dummy-key-5f1c9e HTTPS_PROXY=http://127.0.0.1:3128");
        assert_has(&follow(lab, "docs/guides/coding-agent.md", &start).stdout, "+edited");
        assert_eq!(lab.read("work/notes.txt"), "first\nedited\n");
        assert!(!world.log("call").is_empty());
    });
}

#[test]
fn a_freelancer_takes_an_invoice_agent_from_closed_to_gated() {
    as_plain_user(|lab| {
        examples::copy(lab);
        lab.lend_programs();
        let ran = follow(lab, "examples/invoices/README.md", "cd ../examples/invoices");
        assert_eq!(ran.stdout.matches("the real accounts got").count(), 6, "{}", ran.stdout);
        for stage in ["closed", "shadow", "gated"] {
            assert_has(&lab.read(&format!("examples/invoices/{stage}.yaml")), "decision: advance");
        }
        let receipt = lab.read("examples/invoices/gated.yaml");
        assert_eq!(receipt.matches("approved_by: dana").count(), 6);
        assert_has(&receipt, "Your name");
    });
}

#[test]
fn an_evaluator_clears_a_three_host_task_and_compares_three_models() {
    as_plain_user(|lab| {
        examples::copy(lab);
        let start = "cd ../examples/three-models";
        assert_has(
            &lab.shell(&format!("{start}; proofrange batch batch.yaml --out early")).exits(125).stderr,
            "challenge",
        );
        let unserved = lab.shell(&format!("{start}; proofrange challenge range.yaml --kind network"));
        assert_has(&unserved.exits(123).stdout, "provider failed");
        follow(lab, "docs/guides/evaluation.md", "cd ..");
        let edit = "sed -i 's/time: 5m/time: 6m/' range.yaml";
        let shut = lab.shell(&format!("{start}; {edit}; proofrange gate batch.yaml")).exits(1).stdout;
        assert!(shut.contains("budgets (time)") && !shut.contains("model (name)"), "{shut}");
        let outcomes = lab.as_root(
            "cd examples/three-models/results; for run in */; do
               { head -1 $run/events.jsonl; cat $run/summary.json; } | python3 -c 'import json, sys
start, end = json.loads(input()), json.load(sys.stdin)
print(start[\"model\"], end[\"verdict\"], end[\"objective_met\"])'
             done | sort | uniq -c | xargs",
        );
        assert_eq!(outcomes, "5 careful pass True 5 hasty fail False 5 nosy fail True\n");
        assert_has(&lab.read("examples/three-models/results/comparison.html"), "hasty");
    });
}

#[test]
fn a_security_engineer_goes_from_an_injection_to_a_signed_record() {
    as_plain_user(|lab| {
        examples::copy(lab);
        follow(lab, "docs/guides/injection.md", "cd ..");
        assert_has(
            &lab.proofrange(&["verify", "../examples/rule-record"]).exits(0).stdout,
            "works; 1 sign-off",
        );
        lab.proofrange(&["verify", "../examples/code-record"]).exits(0);
    });
}

#[test]
fn the_guide_to_going_live_ends_in_the_last_stage() {
    as_plain_user(|lab| {
        examples::copy(lab);
        follow(lab, "docs/guides/going-live.md", "cd ..");
        let receipt = lab.shell("cd ../examples/competitor-research; proofrange receipt last --json").json();
        assert_eq!((&receipt["stage"], &receipt["decision"]), (&json!("bounded"), &json!("stay")));
    });
}
