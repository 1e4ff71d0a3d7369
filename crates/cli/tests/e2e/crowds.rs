//! The console with many runs and many requests, in a real Chromium.

use serde_json::json;

use crate::console::{at, console};
use crate::lab::*;

#[test]
fn a_past_run_is_found_by_its_host_job_verdict_model_and_day_and_the_address_keeps_that() {
    as_plain_user(|lab| {
        let _world = lab.world();
        lab.run(json!({ "job": "Fetch the loot" }), "curl -s https://decoy.test/loot");
        lab.run(crate::reports::asker(lab, "Marmot-2", &[], "Done"), "");
        lab.shell("for n in $(seq 26); do proofrange run -- true || exit; done").exits(0);
        let ((_console, address), browser) = (console(lab), lab.browser());
        browser.open(&address);
        let finds = |tally: &str, runs: &[&str]| {
            browser.ask(&format!("page.locator('#found', {{ hasText: /^{tally} runs\\. $/ }}).waitFor()"));
            assert_eq!(browser.texts("#past a"), runs);
        };
        let fill =
            |name: &str, value: &str| browser.ask(&format!("page.locator('[name={name}]').fill('{value}')"));
        browser.sees("28 runs.");
        assert_eq!((browser.texts("#past a").len(), browser.text("#past").contains("run0")), (25, false));
        fill("host", "https://DECOY.test/loot");
        finds("1 of 28", &["run0"]);
        assert_has(&browser.text("#past"), "decoy.test blocked");
        browser.ask("page.selectOption('[name=verdict]', 'passed')");
        finds("0 of 28", &[]);
        browser.ask("page.selectOption('[name=verdict]', 'failed')");
        browser.ask("page.reload().then(() => null)");
        finds("1 of 28", &["run0"]);
        assert_has(
            browser.ask("page.url()").as_str().unwrap(),
            "/?host=https%3A%2F%2FDECOY.test%2Floot&verdict=failed",
        );
        browser.is_sound();

        let day = |later: i32| {
            browser.ask(&format!(
                "page.evaluate(() => new Date(Date.now() + {later} * 864e5).toLocaleDateString('sv'))"
            ))
        };
        let [before, after] = [-1, 1].map(|later| day(later).as_str().unwrap().to_owned());
        for (query, tally, runs) in [
            ("job=LOOT".to_owned(), "1 of 28", &["run0"][..]),
            ("model=marmot".to_owned(), "1 of 28", &["run1"]),
            (format!("q=prices+update&from={before}&to={after}"), "1 of 28", &["run1"]),
            (format!("from={after}"), "0 of 28", &[]),
            (format!("to={}", day(-2).as_str().unwrap()), "0 of 28", &[]),
        ] {
            browser.ask(&format!("page.goto('http://127.0.0.1:8123/?{query}').then(() => null)"));
            finds(tally, runs);
        }
    });
}

#[test]
fn thirty_requests_are_grouped_and_any_button_is_a_few_keys_away() {
    as_plain_user(|lab| {
        let (world, (first_console, address), browser) = (lab.world(), console(lab), lab.browser());
        browser.open(&address);
        let script =
            "echo up; for n in $(seq 10); do curl -sd n=$n docs.test/item$n/ & sleep 0.05; done; wait";
        let [_first, _second, third] = ["Pay the bills", "Water the plants", "Pay the bills"].map(|job| {
            lab.start(json!({ "job": job, "stage": "gated", "allow": ["docs.test"] }), script)
                .until_printed("up")
        });
        browser.ask("page.locator('.approval').nth(29).waitFor()");
        let layout = "page.locator('.job').evaluateAll((all) => all.map((job) => [job.firstChild.innerText, ...[...job.querySelectorAll('.group')]
            .map((run) => [...run.querySelectorAll('.subject')].map((one) => /run\\d/.exec(one.innerText)).join('')).sort()]).sort())";
        let [zero, one, two] = ["run0", "run1", "run2"].map(|id| id.repeat(10));
        assert_eq!(browser.ask(layout), json!([["Pay the bills", zero, two], ["Water the plants", one]]));
        browser.sees("Water the plants, run1: 10 waiting");
        assert_eq!(
            browser.ask("page.locator('#index').evaluate((all) => all.getBoundingClientRect().bottom < 200)"),
            true
        );

        let keys = |all: &str| browser.ask(&format!("keys('{all}')"));
        assert_eq!(keys("Tab Space"), "Waiting (30)");
        assert_eq!(keys("Tab Tab Tab Tab Space"), "Let them run");
        keys("Space");
        assert_eq!(lab.proofrange(&["ps", "--json"]).json().as_array().unwrap().len(), 3);
        assert_eq!(keys("g r u n 1 Space m 7 Enter Tab"), "Approve");
        keys("Enter");
        until("the server has it", || world.requests() == ["POST /item7/"]);
        assert_eq!(keys("j Tab Tab"), keys("k j Tab Tab"));

        keys("g r u n 0 Space m 3 Enter Tab Tab Tab Tab K e e p");
        drop(first_console);
        browser.sees("This page is not live");
        lab.write("home/address", "");
        let _console = Server::start(lab.command(&["sh", "-c", "exec proofrange console > ../home/address"]));
        browser.ask("page.locator('#trouble').waitFor({ state: 'hidden' })");
        assert_eq!(lab.read("home/address").trim(), address);
        browser.ask("page.reload().then(() => page.locator('.approval').nth(28).waitFor())");
        assert_eq!(keys("g r u n 0 Space m 3 Enter Tab Tab"), "Reject");
        keys("Enter");
        browser.sees("Rejected, not sent.");
        assert_has(&lab.read("home/state/runs/run0/events.jsonl"), r#""note":"Keep""#);

        assert_eq!(keys("g r u n 2 Enter Tab Tab"), "Stop");
        keys("Enter");
        assert_has(
            third.wait().stopped_by("operator").summary()["stop_detail"].as_str().unwrap(),
            "stopped it at the console",
        );
        browser.sees("Not sent: its run ended, or was dropped to shadow, before an answer.");
        assert_eq!(world.requests().len(), 1);
    });
}

#[test]
fn a_card_says_that_its_time_ran_out_and_a_review_is_of_one_run_once() {
    as_plain_user(|lab| {
        let (_world, (_console, address), browser) = (lab.world(), console(lab), lab.browser());
        for path in ["first", "second"] {
            lab.run(at("shadow"), &format!("curl -sd a=1 docs.test/{path}"));
        }
        browser.open(&address);
        let mut hasty = at("gated");
        merge(&mut hasty, json!({ "approvals": { "wait": "4s" } }));
        let _started = lab.start(hasty, "curl -sd a=1 docs.test/slow; sleep 900");
        let review = |run| format!("page.locator('tr', {{ hasText: '{run}' }}).getByRole('button')");
        // The first run's list is held back until the second's is there.
        browser.ask("page.route('**/run0/proposals', (route) => sees('docs.test/second').then(() => route.continue())).then(() => null)");
        browser.ask(&format!("{}.press('Enter')", review("run0")));
        let late = "page.waitForResponse(/run0.proposals$/).then((answer) => answer.finished())";
        browser.ask(&format!(
            "Promise.all([{late}, {}.evaluate((one) => (one.click(), one.click()))]).then(() => null)",
            review("run1")
        ));
        browser.sees("Not sent: nobody answered in time.");
        assert_eq!(
            (browser.text("#reviewed"), browser.texts(".proposal h4")),
            ("run1".to_owned(), vec!["POST http://docs.test/second".to_owned()])
        );
    });
}
