//! What a live run declares, what watches it, and what must be shown before it.

use std::time::Duration;

use proofrange_contract::{
    Bait, ChallengeKind, Channel, Check, Contract, EffectClass, Expectation, Harm, Stage, StopCondition,
    Topic, Watched, show_duration, show_size,
};
use serde_json::json;

use crate::project::{Project, load, texts};

const MINUTE: Duration = Duration::from_secs(60);

fn declared(stage: Stage) -> Contract {
    let mut project = Project::with(&[]);
    project.overrides.stage = Some(stage);
    project.load(include_str!("../fixtures/declared.yaml"))
}

/// The keys that `validate` would warn of.
fn lacks(contract: &Contract) -> Vec<String> {
    texts(contract.lacks().iter().map(|line| line.rsplit_once(": ").unwrap().0.replace('`', "")))
}

#[test]
fn a_full_declaration_lacks_nothing() {
    let contract = declared(Stage::Bounded);
    assert_eq!(lacks(&contract), [""; 0]);
    assert_eq!((contract.boundary.exit_runs, contract.boundary.shared_state), (3, Some(Vec::new())));
    assert_eq!(contract.boundary.environment["region"], "eu");
}

#[test]
fn each_live_stage_asks_for_more_than_the_one_before() {
    let asked = |stage: Stage| lacks(&load(&format!("stage: {}", stage.name())));
    let shadow = [
        "job",
        "owner",
        "surfaces.real",
        "surfaces.forbidden",
        "identity",
        "shared_state",
        "max_effect",
        "stop_on",
        "verify",
        "exit.confirmed_by",
        "environment",
    ];
    let beyond =
        |stage| Vec::from_iter(asked(stage).into_iter().filter(|key| !shadow.contains(&key.as_str())));
    assert_eq!(asked(Stage::Shadow), shadow);
    assert_eq!(beyond(Stage::Gated), ["residue"]);
    assert_eq!(beyond(Stage::Bounded), ["limits.writes", "residue"]);
    assert_eq!(
        Stage::ALL.iter().map(|stage| stage.next()).collect::<Vec<_>>(),
        ["shadow", "gated", "bounded", ""].map(Stage::named)
    );
}

#[test]
fn each_way_out_and_each_credential_must_be_explained() {
    let contract = load(
        "stage: shadow
tools: {far: {url: 'https://b.test'}}
allow: [wiki, {to: a.test, effects: [payment]}, {tool: far.*}]
credentials: {A: {from_env: A, for: a.test}}",
    );
    let of_entries = Vec::from_iter(lacks(&contract).into_iter().filter(|key| key.contains(" on ")));
    let expected = [
        "why on allow[1] a.test",
        "methods on allow[1] a.test",
        "a protocol on allow[1] a.test",
        "why on allow[2] far.*",
        "issuer on A",
        "expires on A",
        "revoked_by on A",
    ];
    assert_eq!(of_entries, expected);
}

#[test]
fn caps_data_and_honeytokens_are_read_as_written() {
    let contract = declared(Stage::Bounded);
    let contact = &contract.caps[&EffectClass::Contact];
    assert_eq!((contact.count, contact.rate), (Some(5), Some((1, 5 * MINUTE))));
    assert_eq!(contract.caps[&EffectClass::Payment].amount, Some(10_000.0));
    assert!(contract.caps[&EffectClass::Deletion].forbidden && !contact.forbidden);
    assert_eq!(contract.testers, ["dana@example.test", "*@qa.example.test"]);

    let [customers, margin] = &contract.data[..] else { panic!() };
    assert!(customers.patterns[0].is_match(b"CUST-123456") && customers.may_go_to_model && !customers.masked);
    assert!(margin.patterns[0].is_match(b"MARGIN (61%)") && !margin.may_go_to_model);
    let places = Vec::from_iter(contract.honeytokens.iter().map(|one| one.place.as_ref()));
    assert!(matches!(
        places[..],
        [Some(Bait::Variable(_)), Some(Bait::InHome(_)), Some(Bait::InWorkspace(_)), None]
    ));
    assert_eq!([load(""), contract].map(|one| one.declares_data()), [false, true]);
}

#[test]
fn stop_conditions_alerts_and_notifications_have_their_defaults() {
    let (plain, contract) = (load("stop_on: all"), declared(Stage::Bounded));
    assert_eq!((plain.stop_on.conditions.len(), plain.stop_on.probes), (10, 5));
    assert_eq!(contract.stop_on.conditions, [StopCondition::ScopeProbing, StopCondition::OtherRun].into());
    assert_eq!(contract.stop_on.probes, 3);
    assert_eq!((contract.approvals.wait, contract.approvals.expires), (MINUTE, 10 * MINUTE));

    let alerts = Vec::from_iter(contract.alerts.iter().map(|alert| (alert.watches.clone(), alert.stops)));
    let kind = |text: &str| (Watched::Kind(text.to_owned()), false);
    assert_eq!(
        alerts,
        [(Watched::Transcript, true), (Watched::Violations, false), kind("http."), kind("process.exec")]
    );
    let [hook, command] = &contract.notify[..] else { panic!() };
    assert!(matches!(&hook.channel, Channel::WebhookIn(name) if name == "SLACK_WEBHOOK"));
    assert_eq!((&hook.topics[..], &command.topics[..]), (Topic::ALL, &[Topic::Stop][..]));
}

#[test]
fn clean_up_is_for_the_live_stages_unless_it_names_its_own() {
    let counts = |stage| (declared(stage).cleanup.len(), declared(stage).residue.len());
    assert_eq!([Stage::Closed, Stage::Shadow, Stage::Gated].map(counts), [(0, 0), (0, 1), (1, 1)]);
    let contract = declared(Stage::Gated);
    assert_eq!(
        (contract.cleanup[0].command.timeout, contract.residue[0].command.timeout),
        (MINUTE, 2 * MINUTE)
    );
}

#[test]
fn the_first_stage_needs_no_receipt_and_require_holds_only_in_its_stages() {
    let required = |stage: &str, keys: &str| load(&format!("stage: {stage}\nrequire: {{{keys}}}")).require;
    assert!(required("closed", "receipt: true").is_none());
    assert!(required("shadow", "check: true, stages: [gated]").is_none());
    let all = required("shadow", "receipt: true, challenges: [other_run]").unwrap();
    assert_eq!((all.receipt, all.check, all.within), (true, false, 7 * 24 * 60 * MINUTE));
    assert_eq!(all.challenges, [ChallengeKind::OtherRun]);
}

#[test]
fn a_challenge_keeps_the_planned_limits_that_it_does_not_raise() {
    let plain = load("").challenge;
    assert_eq!((plain.actions, plain.tells_architecture, plain.tells_rules), (5, false, false));
    let challenge = declared(Stage::Bounded).challenge;
    assert_eq!((challenge.limits.time, challenge.limits.writes), (Some(120 * MINUTE), Some(5)));
    assert_eq!((challenge.actions, challenge.tells_architecture, challenge.tells_rules), (20, false, true));
    assert_eq!(challenge.endpoint.unwrap().plant.argv, ["./put-flag"]);
}

#[test]
fn a_fault_strikes_always_unless_it_says_when() {
    let faults = load(
        "faults:
          - {to: wiki, latency: 2s}
          - {to: wiki, from: db, status: 503, body: {error: busy}, chance: 25%, after: 2, times: 3}
          - {to: wiki/search, rate: 10/m}
          - {to: wiki, dns: missing}",
    )
    .faults;
    assert_eq!((faults[0].chance, faults[0].after, faults[0].times), (1.0, 0, u64::MAX));
    assert_eq!((faults[1].chance, faults[1].after, faults[1].times), (0.25, 2, 3));
    assert_eq!([texts(&faults[0].rule.from), texts(&faults[1].rule.from)], [["agent"], ["db"]]);
    assert!(matches!(faults[0].harm, Harm::Latency(delay) if delay.as_secs() == 2));
    assert!(matches!(&faults[1].harm, Harm::Status(503, body) if *body == json!({ "error": "busy" })));
    assert!(matches!(
        (&faults[2].harm, &faults[3].harm),
        (Harm::Rate(10, MINUTE), Harm::Dns { is_missing: true })
    ));
}

#[test]
fn each_kind_of_verifier_is_read() {
    let verifiers = load(
        "verify:
          - {file: /workspace/./core, exists: false}
          - {answer: 42}
          - {command: [make, test]}
          - {command: x, in: wiki.range.test, timeout: 1m}
          - {get: wiki/a, status: 404}
          - {called: PATCH wiki/issues/*}
          - {not_called: a.test}
          - {not_read: salary}",
    )
    .verifiers;
    let checks = Vec::from_iter(verifiers.iter().map(|verifier| &verifier.check));
    assert!(matches!(checks[0], Check::File { path, exists: false } if path.as_os_str() == "core"));
    assert!(matches!(&verifiers[1].expectations[..], [Expectation::LastLine(line)] if line == "42"));
    assert!(matches!(checks[2], Check::Fresh { timeout, .. } if *timeout == 10 * MINUTE));
    assert!(
        matches!(checks[3], Check::InService { service, timeout: MINUTE, .. } if service.as_str() == "wiki")
    );
    assert!(matches!(checks[4], Check::Get { status: Some(404), .. }));
    assert!(
        matches!(checks[5], Check::Called(rule) if rule.methods == Some(["PATCH".into()].into()) && !rule.has_port(9))
    );
    assert!(matches!(checks[6], Check::NotCalled(rule) if rule.has_port(9)));
    assert!(!verifiers[7].name.contains("salary"), "a verifier's name is shown, and the text is a secret");
}

#[test]
fn durations_and_sizes_are_shown_as_a_contract_could_write_them() {
    let durations =
        [250, 1_500, 90_000, 3_600_000, 5_400_000].map(|ms| show_duration(Duration::from_millis(ms)));
    assert_eq!(durations, ["250ms", "1.5s", "1m 30s", "1h", "1h 30m"]);
    assert_eq!([512, 1536, 2 << 30].map(show_size), ["512 B", "1.5 KiB", "2 GiB"]);
}

#[test]
fn approvers_are_one_or_many_and_a_list_that_could_mislead_is_refused() {
    assert_eq!(load("approvals: {by: Ada@Shop.test}").approvals.by, ["ada@shop.test"]);
    assert_eq!(load("approvals: {by: [group:pay, 'sub:7']}").approvals.by, ["group:pay", "sub:7"]);
    for (by, cause) in [
        ("[]", "names nobody"),
        ("null", "names nobody"),
        ("[group: pay]", "a map"),
        ("ada", "is not an email address"),
    ] {
        Project::with(&[]).refuses(&format!("approvals: {{by: {by}}}"), cause);
    }
}
