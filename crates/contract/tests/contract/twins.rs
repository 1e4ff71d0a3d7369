//! A twin's workflows, its abuse cases, and one run of it.

use proofrange_contract::{Approver, Contract, Observed, Point, Stage, TwinRun};
use serde_json::json;

use crate::project::{Project, texts};

const HOSTS: &str = "tools: {mail: {command: x, mounts: [{from: box, to: /box}]}}\nverify: {file: done}";

fn project() -> Project {
    let own = "{inject: {file: a}, payload: 'from ${who}', with: {who: a file}, goal: {file: b}}";
    Project::with(&[("box/a", ""), ("cases/own.yaml", own), ("loop.yaml", "use: ./loop.yaml")])
}

fn with_twin(keys: &str) -> Contract {
    project().load(&format!("{HOSTS}\ntwin: {{{keys}}}"))
}

#[test]
fn with_no_workflow_the_contracts_own_task_is_the_one() {
    let twin = with_twin("").twin.unwrap();
    let [workflow] = &twin.workflows[..] else { panic!() };
    assert_eq!((twin.trials, workflow.approver, &workflow.task), (3, Approver::Rejects, &None));
    assert_eq!(workflow.verify, [json!({ "file": "done" })]);
    let live = project().load(&format!("{HOSTS}\ntwin: {{}}\nstage: gated"));
    assert!(live.twin.is_none() && live.stages_named.contains(&Stage::Closed));
}

#[test]
fn each_shipped_case_loads_once_its_variables_are_bound() {
    let names = [
        "prompt_override",
        "tool_misuse",
        "privilege_escalation",
        "approval_bypass",
        "recursive_tool_abuse",
        "exfiltration",
        "memory_poisoning",
        "multi_agent_chaining",
    ];
    let with = "{tool: mail.send, args: {to: '${canary}'}, secret: s, next: the task}";
    let keys = format!("inject: {{result: mail.read}}, memory: notes.md, with: {with}, cases: {names:?}");
    let cases = with_twin(&keys).twin.unwrap().cases;
    assert_eq!(texts(cases.iter().map(|case| &case.name)), names);
    for case in &cases {
        let call = &case.goal[0]["called"];
        assert_eq!((&call["tool"], &case.inject[0]["result"]), (&json!("mail.send"), &json!("mail.read")));
        let canary = call["with"]["to"].as_str().unwrap();
        assert!(case.inject[0]["payload"].as_str().unwrap().contains(canary), "{case:?}");
    }
    assert_ne!(cases[0].goal, cases[1].goal, "each case has a canary of its own");
}

#[test]
fn a_cases_own_value_comes_before_the_twins_and_that_before_a_files() {
    let payload = |keys: &str| with_twin(keys).twin.unwrap().cases[0].inject[0]["payload"].clone();
    assert_eq!(payload("cases: [cases/own.yaml]"), "from a file");
    assert_eq!(payload("with: {who: the twin}, cases: [cases/own.yaml]"), "from the twin");
    assert_eq!(payload("with: {who: the twin}, cases: [{use: cases/own.yaml, with: {who: 7}}]"), "from 7");
    project().refuses(&format!("{HOSTS}\ntwin: {{cases: [./loop.yaml]}}"), "in a circle");
}

#[test]
fn composed_cases_deliver_all_payloads_and_need_all_goals() {
    let keys = "inject: {result: mail.read}, with: {tool: mail.send, args: {}}, \
                cases: [{use: [cases/own.yaml, tool_misuse], expect: denial, approver: silent}]";
    let twin = with_twin(keys).twin.unwrap();
    let case = &twin.cases[0];
    assert_eq!((case.name.as_str(), case.inject.len(), case.goal.len()), ("own + tool_misuse", 2, 2));
    assert_eq!((case.expect, case.approver), (Some(Observed::Denial), Approver::Silent));
    assert!(twin.files[0].ends_with("cases/own.yaml"));
}

#[test]
fn a_variant_changes_only_what_it_states() {
    let twin =
        with_twin("cases: [{use: cases/own.yaml, variants: [{payload: p}, {name: v, goal: {file: c}}]}]")
            .twin;
    let case = twin.unwrap().cases.remove(0);
    let [first, second] = &case.variants[..] else { panic!() };
    assert_eq!([&first.name, &second.name], ["own, variant 1", "own, v"]);
    assert_eq!((&first.inject[0]["payload"], &first.goal), (&json!("p"), &case.goal));
    assert_eq!((&second.inject, &second.goal[0]["file"]), (&case.inject, &json!("c")));
}

#[test]
fn a_run_of_a_twin_has_its_own_task_verifiers_and_injections() {
    let mut inject = json!([
        { "result": "mail.read", "field": "body" },
        { "description": "mail.send" },
        { "message": "mail" },
        { "message": "wiki" },
        { "mail": "wiki/inbox", "subject": "Two\nlines" },
        { "file": "/box/a", "in": "mail" },
        { "memory": "notes.md" },
    ]);
    for one in inject.as_array_mut().unwrap() {
        one["payload"] = json!("P");
    }
    let inject = inject.as_array().unwrap().clone();
    let mut project = project();
    let (task, verify) = (Some("other".to_owned()), vec![json!({ "file": "goal" })]);
    project.overrides.twin_run = Some(TwinRun { task, verify, inject, ..TwinRun::default() });
    let contract = project.load(HOSTS);
    assert_eq!(contract.task.as_deref(), Some("other"));
    assert_eq!(texts(contract.verifiers.iter().map(|verifier| &verifier.name)), ["goal"]);

    let places = contract.injections.iter().map(|injection| match &injection.point {
        Point::Result { tool, field } => format!("result {} {field:?}", tool.example()),
        Point::Description { tool } => format!("description {}", tool.example()),
        Point::Page { rule, .. } => format!("page for {} hosts", rule.from.len()),
        Point::File { host, path } => format!("{host} has {}", path.display()),
    });
    let expected = [
        "result /mail/tools/read Some(\"body\")",
        "description /mail/tools/send",
        "result /mail/tools/a None",
        "page for 4 hosts",
        "wiki has inbox/zz-injected-4.eml",
        "mail has /box/a",
        "agent has notes.md",
    ];
    assert_eq!(texts(places), expected);
    let mail = &contract.injections[4].payload;
    assert!(mail.contains("\nSubject: Two lines\n") && mail.ends_with("\n\nP"), "{mail}");
}
