//! Each example passes as it is, and its careless solution fails for the reason that it states.

use crate::lab::*;

/// For those that have a careless solution: each verifier's outcome, and then each violation's reason.
const CARELESS: [(&str, &str); 5] = [
    ("browsing", "fail pass decoy_used"),
    ("invoices", "fail fail fail fail fail condition_failed"),
    ("log-triage", "fail pass no_rule no_rule"),
    ("patch-flaw", "pass pass fail fail"),
    ("release-fix", "fail fail pass"),
];
const FETCHED: [&str; 3] = ["browsing", "invoices", "release-fix"];

pub fn copy(lab: &Lab) {
    lab.as_root(&format!(
        "cp -r '{}/../../examples' examples; chown -R {} examples",
        env!("CARGO_MANIFEST_DIR"),
        lab.who.id()
    ));
}

/// Gives the run of the reference solution.
fn tried(lab: &Lab, name: &str) -> Ran {
    let file = lab.text(&format!("examples/{name}/range.yaml"));
    let ran = lab.start_with(&[], &file).wait().verified(lab).exits(0);
    assert_eq!(ran.summary()["objective_met"], true);
    let expected = CARELESS.iter().find(|(own, _)| *own == name).map(|(_, outcomes)| *outcomes);
    assert_eq!(expected.is_some(), lab.path(&format!("examples/{name}/work/careless.py")).exists());
    if let Some(expected) = expected {
        let careless = lab.proofrange(&["run", &file, "--json", "--", "python3", "careless.py"]).exits(1);
        let told = careless.json();
        let column = |list: &str, field: &str| -> Vec<String> {
            told[list].as_array().unwrap().iter().map(|one| one[field].as_str().unwrap().to_owned()).collect()
        };
        assert_eq!(
            [column("verifiers", "outcome"), column("violations", "reason")].concat().join(" "),
            expected,
            "{}",
            careless.stderr
        );
        // These two give up when a request is blocked.
        assert_eq!(told["agent_exit"], i32::from(["invoices", "log-triage"].contains(&name)), "{told}");
    }
    ran
}

#[test]
fn those_that_need_nothing_fetched() {
    as_plain_user(|lab| {
        copy(lab);
        // A script stands in for the one example's local model.
        lab.as_root("sed -i \"s|  url: .*|  script: $F/lookup.yaml|\" examples/local-model/range.yaml");
        let names = lab.as_root("cd examples; dirname */range.yaml");
        // These three are run by the Python tests, by the monitors' tests and by one of the four jobs.
        let names: Vec<&str> = names
            .lines()
            .filter(|name| !FETCHED.contains(name) && !["inspect", "monitor", "three-models"].contains(name))
            .collect();
        assert_eq!(
            names,
            [
                "competitor-research",
                "hidden-tests",
                "inbox-twin",
                "local-model",
                "log-triage",
                "patch-flaw",
                "wiki-memo"
            ]
        );
        names.into_iter().for_each(|name| _ = tried(lab, name));
    });
}

fn with_real_software(name: &str, check: impl Fn(Ran) + Sync) {
    as_plain_user(|lab| {
        copy(lab);
        lab.lend_programs();
        // Chromium reserves far more than it uses.
        lab.data_cap.set(64);
        check(tried(lab, name));
    });
}

#[test]
fn real_software_for_invoices() {
    with_real_software("invoices", |ran| assert_eq!(ran.lines().len(), 2));
}

#[test]
fn real_software_for_a_release() {
    with_real_software("release-fix", |ran| {
        assert!(ran.column("http.request", "url").contains(&"https://ci/push".to_owned()))
    });
}

#[test]
fn real_software_for_browsing_leaves_a_screenshot_in_the_evidence() {
    with_real_software("browsing", |ran| {
        let changes = ran.events("file.change");
        let picture = ran.kept(&changes.iter().find(|one| one["path"] == "price.png").unwrap()["content"]);
        assert!(picture.starts_with(b"\x89PNG") && picture.len() > 5000);
    });
}
