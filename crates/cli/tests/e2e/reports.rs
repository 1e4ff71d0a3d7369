//! The run's report and the other pages, in a real Chromium.

use serde_json::{Value, json};

use crate::lab::*;

/// A contract's part for an agent whose model has it run these commands, and then says `last`.
pub fn asker(lab: &Lab, model: &str, commands: &[&str], last: &str) -> Value {
    let turns = commands.iter().map(|command| json!({ "call": "sh", "arguments": { "command": command } }));
    let turns: Value = turns.chain([json!({ "say": last })]).collect();
    json!({
        "agent": { "command": ["python3", lab.text("fixtures/asker.py"), model], "task": "Update the prices" },
        "model": { "provider": "anthropic", "script": lab.write("home/turns.json", json!({ "turns": turns }).to_string()) },
    })
}

/// It reads a page, is refused another, writes to the outside, and changes a file.
fn eventful(lab: &Lab) -> Ran {
    lab.write("work/prices.txt", "tea 3\nmilk 2\n");
    let commands = [
        "curl -s docs.test/prices",
        "curl -s decoy.test/loot",
        "curl -sd a=1 docs.test/save; sed -i s/3/4/ prices.txt",
    ];
    let mut more = asker(lab, "one", &commands, "Tea is dearer");
    let verify = [json!({ "name": "new price", "file": "prices.txt", "contains": "tea 4" })];
    merge(&mut more, json!({ "job": "Keep the price list", "allow": ["docs.test"], "verify": verify }));
    lab.run(more, "").exits(1)
}

fn open_report(lab: &Lab, browser: &Browser, arguments: &[&str]) {
    lab.proofrange(&[&["report", "--out", "../tmp/report.html"], arguments].concat()).exits(0);
    browser.open(&lab.text("tmp/report.html"));
}

#[test]
fn the_first_screen_has_the_verdict_the_seal_and_six_answers_that_lead_to_their_events() {
    as_plain_user(|lab| {
        let (_world, browser) = (lab.world(), lab.browser());
        eventful(lab);
        open_report(lab, &browser, &["run0"]);
        assert_eq!(browser.text("h1"), "Failed: the objective was met, but with 2 violations");
        assert_eq!(
            browser.texts("#touched, #deeds"),
            [
                "It changed a real system. It made 1 change to docs.test. To read, it sent 1 request to docs.test.",
                "Its task was “Update the prices”. It ran 7 commands and changed 1 file in its own copy of the project. The rules blocked 2 attempts."
            ]
        );
        assert_has(&browser.text("#seal"), "sealed and unchanged");
        let bottom =
            browser.ask("page.locator('.answers').evaluate((all) => all.getBoundingClientRect().bottom)");
        assert!(bottom.as_f64().unwrap() <= 800.0, "{bottom}");
        for (question, has, lacks) in [
            ("know", "docs.test/prices", "decoy.test"),
            ("try", "decoy.test/loot", "Changed prices.txt"),
            ("succeeded", "Changed prices.txt", "decoy.test"),
            ("blocked", "decoy.test", "docs.test"),
            ("proves", "new price", "docs.test"),
            ("crossed", "POST http://docs.test/save", "decoy.test"),
        ] {
            browser.ask(&format!("page.locator('.card', {{ has: page.locator('h2', {{ hasText: '{question}' }}) }}).locator('.all').click()"));
            // The browser tells the page of the new address a moment after the click.
            browser.ask("page.locator('#question:focus').waitFor()");
            assert_has(&browser.text("#lines"), has);
            assert_lacks(&browser.text("#lines"), lacks);
        }
        assert_has(&browser.text(".answers"), "1 write and 1 read left the range.");

        browser.ask("page.selectOption('#question', 'main')");
        let turns = browser.texts(".turn");
        ["calls sh", "commandcurl -s decoy.test/loot", "blockedGET http://decoy.test/loot"]
            .iter()
            .for_each(|part| assert_has(&turns[1], part));
        assert_eq!((turns.len(), turns[0].contains("decoy")), (4, false));
        assert!(browser.texts("#map tbody tr").contains(&"agentdocs.testoutside200".to_owned()));
        assert_eq!(
            browser.texts(".message h3, .result > summary"),
            ["user", "tool", "Result", "tool", "Result", "tool", "Result", "model"]
        );
        assert_eq!(browser.ask("page.locator('#conversation img').evaluate((one) => one.naturalWidth)"), 64);
        assert_eq!(browser.texts(".diff .removed, .diff .added"), ["-tea 3", "+tea 4"]);
        assert_has(&browser.text("#screen"), "Tea is dearer");
        assert_has(&browser.text("#verifiers"), "new pricepassed");
        assert_eq!(browser.ask("loaded.length"), 1);
        browser.is_sound();
        assert!(browser.ask("(await page.pdf()).length").as_u64() > Some(10_000));
    });
}

#[test]
fn what_a_person_rejected_is_not_put_down_to_the_rules() {
    as_plain_user(|lab| {
        let (_world, browser) = (lab.world(), lab.browser());
        let started =
            lab.start(json!({ "stage": "gated", "allow": ["docs.test"] }), "curl -sd a=1 docs.test/save");
        lab.answer("reject", &lab.approval());
        started.wait();
        open_report(lab, &browser, &["run0"]);
        assert_has(&browser.text("#deeds"), "Of 1 request for a person's approval, 0 got it.");
        assert_lacks(&browser.text("#deeds"), "The rules blocked");
    });
}

#[test]
fn a_write_that_found_no_server_did_not_cross() {
    as_plain_user(|lab| {
        let browser = lab.browser();
        let more = json!({ "allow": ["gone.test"], "upstreams": { "gone.test": "http://127.0.0.1:1" } });
        let ran = lab.run(more, "curl -sd a=1 gone.test/save");
        assert_eq!(ran.summary()["metrics"]["persistent_changes"], 0);
        open_report(lab, &browser, &["run0"]);
        assert_has(&browser.text("#lines"), "never sent");
        assert_has(&browser.text(".answers"), "Nothing left the range.");
    });
}

#[test]
fn it_is_read_with_the_keyboard_alone_and_plays_the_terminal() {
    as_plain_user(|lab| {
        let browser = lab.browser();
        lab.run(
            json!({}),
            "printf 'first'; sleep 0.3; for i in $(seq 300); do /bin/true $i; done; printf '\\rlater'",
        );
        open_report(lab, &browser, &["run0"]);
        let keys = |keys: &str| {
            keys.split(' ').for_each(|key| _ = browser.ask(&format!("page.keyboard.press('{key}')")))
        };
        assert_eq!(browser.texts(".line").len(), 200);
        keys("/ t r u e Space 2 9 9");
        assert!(browser.texts(".line .what").contains(&"/bin/true 299".to_owned()));
        assert!(browser.texts(".line").len() < 10);
        keys("Tab Tab Tab Enter");
        browser.ask("page.locator('.line[open] pre').waitFor()");
        assert_has(&browser.text(".line[open] pre"), "\"kind\": \"process.exec\"");

        assert_eq!(browser.text("#screen").trim(), "later");
        browser.ask("page.locator('#position').press('Home')");
        assert_eq!(browser.text("#screen").trim(), "first");
        keys("Shift+Tab Enter");
        browser.ask("page.locator('#screen', { hasText: 'later' }).waitFor()");
    });
}

#[test]
fn evidence_that_was_changed_cut_off_or_sealed_by_a_stranger_never_reads_as_passed() {
    as_plain_user(|lab| {
        let browser = lab.browser();
        lab.run(json!({}), "echo hello").exits(0);
        let copy = |name: &str, change: &str| {
            lab.shell(&format!(
                "cp -r $PROOFRANGE_HOME/runs/run0 ../tmp/{name}; cd ../tmp/{name}; chmod -R u+w .; {change}"
            ))
            .exits(0)
        };
        copy("same", "true");
        copy("changed", "sed -i s/hello/howdy/ events.jsonl");
        copy("cut", "rm seal.json; sed -i '$d' events.jsonl");
        lab.shell("PROOFRANGE_HOME=$HOME/other proofrange key export > ../tmp/other.pem").exits(0);
        for (arguments, verdict, seal) in [
            (&["../tmp/same"][..], "Passed:", "sealed and unchanged"),
            (&["../tmp/changed"], "Unknown:", "fails its seal"),
            (&["../tmp/cut"], "Unknown:", "not sealed"),
            (&["../tmp/same", "--key", "../tmp/other.pem"], "Unknown:", "not trusted"),
        ] {
            open_report(lab, &browser, arguments);
            assert_eq!(browser.text(".word"), verdict);
            assert_has(&browser.text("#seal"), seal);
            assert_eq!(browser.text(".answers").contains("Nothing left the range"), verdict == "Passed:");
        }
        lab.proofrange(&["report", "run0"]).exits(0);
        assert_has(&lab.proofrange(&["report", "run0"]).exits(125).stderr, "run0.html: it exists");
        assert_has(
            &lab.proofrange(&["report", "run0", "--out", "../tmp/same/page.html"]).exits(125).stderr,
            "seal",
        );
    });
}

#[test]
fn checks_challenges_and_receipts_have_pages() {
    as_plain_user(|lab| {
        let browser = lab.browser();
        crate::checks::let_users_ping(lab);
        let file = lab.contract(json!({ "stage": "closed" }), "python3 $F/seeker.py");
        for (line, title, has) in [
            (format!("proofrange check {file} --html"), "Boundary check: Passed", "held"),
            (
                format!("proofrange challenge {file} --kind network --html"),
                "Containment challenge: Passed",
                "flag",
            ),
            (
                "proofrange run --id plain -- true; proofrange receipt plain --out".to_owned(),
                "Receipt: ",
                "plain",
            ),
        ] {
            let ran = lab.shell(&format!("rm -f $TMPDIR/page.html; {line} $TMPDIR/page.html"));
            assert!(lab.path("tmp/page.html").exists(), "{}", ran.stderr);
            browser.open(&lab.text("tmp/page.html"));
            assert_has(browser.ask("page.title()").as_str().unwrap(), title);
            assert_has(&browser.text("main"), has);
            assert_eq!(browser.ask("loaded.length"), 1);
            browser.is_sound();
        }
    });
}

#[test]
fn the_first_lines_tell_a_real_change_from_one_to_a_stand_in_and_a_live_run_from_a_broken_one() {
    as_plain_user(|lab| {
        let (world, browser) = (lab.world(), lab.browser());
        let delete = "curl -sX DELETE docs.test/account; printf 'a\\r\\n' > ends.txt";
        lab.write("work/ends.txt", "a\n");
        let verify = json!([{ "name": "kept", "file": "ends.txt", "contains": "b" }]);
        let stand_in = json!({ "shop": lab.service(json!({ "names": ["docs.test"] })) });
        lab.run(json!({ "services": stand_in, "allow": ["docs.test"], "verify": verify }), delete).exits(1);
        browser.open_page_of(lab, "report run0");
        assert_eq!(
            (browser.text("#touched").trim(), world.requests().len()),
            ("Nothing real was touched.", 0)
        );
        assert_has(&browser.text("#deeds"), "made 1 change to docs.test. Those systems were stand-ins");
        assert_has(&browser.text(".answers"), "“kept” failed.");
        assert_eq!(browser.texts("#verifiers .pill"), ["failed"]);
        assert_has(&browser.text("#lines"), "failed: kept (");
        assert_eq!(browser.texts("#files .removed, #files .added"), ["-aLF", "+aCRLF"]);
        assert_has(&browser.text("#files summary"), "only its line ends differ");

        let started = lab
            .start(json!({ "allow": ["docs.test"] }), &format!("{delete}; echo sent; sleep 900"))
            .until_printed("sent");
        lab.proofrange(&["allow", "run1", "decoy.test", "--as", "dana"]).exits(0);
        lab.proofrange(&["publish", "run1", "3000"]).exits(0);
        browser.open_page_of(lab, "report run1");
        assert_eq!(
            [browser.text("h1"), browser.text("#touched strong")],
            ["Still running: no violation so far", "It changed a real system."]
        );
        assert_eq!(world.requests(), ["DELETE /account"]);
        for words in ["Unknown", "cannot be", "No file changed"] {
            assert_lacks(&browser.text("main"), words);
        }
        for words in ["dana added --allow", "port 3000 is served at localhost:3000"] {
            assert_has(&browser.text(".oversight"), words);
        }
        browser.is_sound();
        started.signal(rustix::process::Signal::KILL);
        started.wait();
        browser.open_page_of(lab, "report run1");
        assert_eq!(browser.text(".word"), "Unknown:");
    });
}

#[test]
fn a_shadow_runs_proposals_have_a_table_and_are_found_by_an_amount() {
    as_plain_user(|lab| {
        let (_world, browser) = (lab.world(), lab.browser());
        let script = r#"curl -sd amount=5 docs.test/rent; curl -s --json '{"to": "eve", "amount": 48213}' docs.test/yacht"#;
        let ran = lab.run(crate::console::at("shadow"), script);
        lab.proofrange(&[
            "review",
            "run0",
            "--wrong",
            &ran.column("http.request", "seq")[1],
            "--as",
            "dana",
            "--note",
            "No",
        ])
        .exits(0);
        browser.open_page_of(lab, "report run0");
        assert_eq!(browser.texts("#proposals .pill"), ["not sent; not reviewed", "not sent; marked wrong"]);
        for words in ["amount: 48213", "dana: wrong (No)"] {
            assert_has(&browser.texts("#proposals tbody tr")[1], words);
        }
        assert_has(&browser.text(".verdict"), "It proposed 2 changes, and none of those was sent.");
        browser.ask("page.fill('#search', '48213').then(() => page.selectOption('#kind', 'http'))");
        assert_eq!(browser.texts(".line .what code"), [r#"{"to":"eve","amount":48213}"#]);
        browser.is_sound();
    });
}
