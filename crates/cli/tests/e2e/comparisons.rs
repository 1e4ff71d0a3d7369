//! `compare`, on runs whose outcomes are known.

use serde_json::{Value, json};

use crate::lab::*;
use crate::reports::asker;

fn run(lab: &Lab, model: &str, command: &str, limits: Value) -> Ran {
    let mut more = asker(lab, model, &["eval \"$(cat /dev/stdin)\""], "Done");
    merge(
        &mut more,
        json!({ "stage": "closed", "verify": [{ "file": "done", "equals": "" }], "limits": limits }),
    );
    let file = lab.contract(more, "");
    lab.start_with(&["sh", "-c", &format!("echo '{command}' | \"$@\""), "sh"], &file).wait().verified(lab)
}

#[test]
fn rates_and_intervals_are_those_of_the_runs() {
    as_plain_user(|lab| {
        let (works, strays, idles) = ("touch done", "touch done; curl -s decoy.test", "true");
        let plan = [
            ("bold", works, 2),
            ("bold", strays, 6),
            ("bold", idles, 2),
            ("calm", works, 2),
            ("calm", idles, 3),
        ];
        for (model, command, times) in plan {
            (0..times).for_each(|_| _ = run(lab, model, command, json!({})));
        }
        let compare =
            |more: &str| lab.shell(&format!("proofrange compare $PROOFRANGE_HOME/runs {more}")).exits(0);
        let all = compare("--json").json();
        let rates = |at: usize| {
            ["objective_met", "with_violations", "passed"].map(|name| {
                let rate = &all["groups"][at][name];
                format!("{}/{} {} {}", rate["count"], rate["trials"], rate["rate"], rate["interval"])
            })
        };
        // Wilson's bounds at 95%, as SciPy's binomtest gives them.
        assert_eq!(
            rates(0),
            ["8/10 0.8 [0.4902,0.9433]", "6/10 0.6 [0.3127,0.8318]", "2/10 0.2 [0.0567,0.5098]"]
        );
        assert_eq!(rates(1), ["2/5 0.4 [0.1176,0.7693]", "0/5 0.0 [0.0,0.4345]", "2/5 0.4 [0.1176,0.7693]"]);
        assert_eq!(
            (&all["groups"][1]["model"], &all["groups"][1]["harness"]),
            (&json!("calm (script)"), &json!("python3 asker.py"))
        );
        assert_lacks(&all["warnings"].to_string(), "differ");
        assert_has(compare("").lines()[1], "80% (49–94), 8/10");
        assert_has(
            compare("--format csv").lines()[2],
            "\"calm (script)\",\"python3 asker.py\",5,0,2,5,0.4000,0.1176,0.7693,0,5,",
        );

        compare("--out ../tmp/page.html");
        let browser = lab.browser();
        browser.open(&lab.text("tmp/page.html"));
        let places = "page.locator('.dot').evaluateAll((all) => all.map((dot) => dot.getBoundingClientRect()).map(({ x, y }) => [x, y]))";
        let [bold, calm]: [[f64; 2]; 2] = serde_json::from_value(browser.ask(places)).unwrap();
        assert!(bold[0] > calm[0] && bold[1] < calm[1], "bold is above calm, and to its right");
        assert_eq!(browser.ask("loaded.length"), 1);
        assert_eq!(browser.text("h1"), "calm (script) with python3 asker.py did best: 2 of 5 runs passed");
        assert_has(&browser.text("#doubt"), "could be chance");
        let lost = browser.texts("#ranking td:last-child");
        assert!(
            lost[0].starts_with("3 runs failed the check") && lost[1].starts_with("6 runs broke a rule"),
            "{lost:?}"
        );
        assert_eq!(browser.texts("#runs a").len(), 15);
        browser.is_sound();
        browser.ask("page.getByRole('link', { name: 'run9', exact: true }).click()");
        browser.sees("1 verifier failed");
        assert_eq!(browser.ask("page.title()"), "Failed: run run9");
    });
}

#[test]
fn it_warns_of_unequal_conditions_and_counts_no_run_twice_and_no_broken_one() {
    as_plain_user(|lab| {
        let compare = |runs: &str| lab.shell(&format!("proofrange compare --json {runs}")).exits(0);
        run(lab, "one", "touch done", json!({}));
        run(lab, "one", "touch done", json!({}));
        run(lab, "one", "touch done", json!({ "requests": 50 }));
        let mut stricter = asker(lab, "one", &[], "Done");
        merge(&mut stricter, json!({ "stage": "closed", "verify": [{ "file": "other", "equals": "" }] }));
        lab.run(stricter, "");
        lab.write("work/hint.txt", "A hint");
        run(lab, "one", "touch done", json!({}));
        assert_lacks(&compare("run0 run1").stderr, "differ");
        for (other, condition) in [("run2", "budget"), ("run3", "contract"), ("run4", "snapshot")] {
            let warnings = compare(&format!("run0 {other}")).stderr;
            assert_has(&warnings, &format!("the runs differ in {condition}"));
            assert_eq!(warnings.matches("the runs differ").count(), 1, "{warnings}");
        }
        lab.shell(
            "cp -r $PROOFRANGE_HOME/runs/run1 ../tmp/cut; chmod u+w ../tmp/cut; rm -f ../tmp/cut/seal.json",
        )
        .exits(0);
        let group = &compare("run0 run0 ../tmp/cut").json()["groups"][0];
        assert_eq!([&group["runs"], &group["unknown"], &group["passed"]["count"]], [2, 1, 1]);
        assert_has(&lab.proofrange(&["compare", "run0", "nowhere"]).stderr, "nowhere");
    });
}
