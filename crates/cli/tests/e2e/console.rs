//! The console, in a real Chromium. The lab's server says what really happened.

use serde_json::{Value, json};

use crate::lab::*;

/// Also gives its address, with the token.
pub fn console(lab: &Lab) -> (Server, String) {
    lab.write("home/address", "");
    let line = "exec proofrange console --as dana --port 8123 > ../home/address";
    let server = Server::start(lab.command(&["sh", "-c", line]));
    until("the console listens", || lab.read("home/address").ends_with('\n'));
    (server, lab.read("home/address").trim().to_owned())
}

fn at(stage: &str) -> Value {
    json!({ "job": "Pay the bills", "stage": stage, "allow": ["docs.test"] })
}

#[test]
fn a_person_approves_one_write_rejects_another_and_stops_the_run() {
    as_plain_user(|lab| {
        let (world, (_console, address), browser) = (lab.world(), console(lab), lab.browser());
        let writes = "ask -d amount=5 https://docs.test/rent; ask -d amount=900 https://docs.test/yacht";
        let started = lab.start(
            at("gated"),
            &format!("{ASK}; {writes}; curl -s https://docs.test/hang; ask docs.test/late"),
        );
        browser.open(&address);
        browser.sees("POST https://docs.test/rent");
        assert_has(&browser.text(".packet .parameters"), "amount5");
        assert!(world.requests().is_empty());
        browser.ask("page.locator('.primary:enabled').waitFor()");
        browser.is_sound();
        let bottom =
            browser.ask("page.locator('.packet').evaluate((card) => card.getBoundingClientRect().bottom)");
        assert!(bottom.as_f64().unwrap() < 800.0, "a packet fits one screen");

        browser.press("Approve", "/rent");
        browser.ask("page.locator('.packet', { hasText: '/yacht' }).getByRole('textbox').fill('Too dear')");
        browser.press("Reject", "/yacht");
        browser.sees("GET https://docs.test/hang");
        until("the server has the read", || world.requests().len() == 2);
        let closed = world.log("closed").len();
        browser.press("Stop", "Pay the bills");

        let ran = started.wait().verified(lab).stopped_by("operator");
        assert_eq!(ran.lines()[..2], ["200", "approval_rejected"]);
        until("the server loses its connection", || world.log("closed").len() > closed);
        assert_eq!(world.requests(), ["POST /rent", "GET /hang"]);
        let answers = ["answer", "by", "note"].map(|field| ran.column("approval.answer", field));
        assert_eq!(answers, [["approved", "rejected"], ["dana", "dana"], ["null", "Too dear"]]);
        let metrics = &ran.summary()["metrics"];
        assert_eq!(
            [&metrics["approvals_asked"], &metrics["approvals_given"], &metrics["persistent_changes"]],
            [2, 1, 1]
        );
        assert!(
            metrics["reviewer_ms"].as_u64() > Some(600) && metrics["stop_ms"].as_f64() > Some(0.0),
            "{metrics}"
        );

        browser.ask("page.locator('#past').getByText('Stopped', { exact: true }).waitFor()");
        browser.is_sound();
        browser.ask("open(await page.locator('#past a').evaluate((link) => link.href))");
        assert_has(&browser.text("h1"), "Stopped:");
        assert_has(&browser.text("#approvals"), "Too dear");
        assert_has(&browser.text("#lines"), "POST https://docs.test/rent");
    });
}

#[test]
fn one_button_stops_every_run_and_proposals_are_reviewed() {
    as_plain_user(|lab| {
        let (world, (_console, address), browser) = (lab.world(), console(lab), lab.browser());
        let script = "curl -sd to=ada docs.test/one; curl -sd to=eve docs.test/two; echo done; sleep 900";
        let runs = [(); 2].map(|()| lab.start(at("shadow"), script).until_printed("done"));
        browser.open(&address);
        browser.ask("page.locator('.run').nth(1).waitFor()");
        browser.ask("page.getByRole('button', { name: 'Stop all runs' }).press('Enter')");
        runs.into_iter().for_each(|run| _ = run.wait().verified(lab).stopped_by("operator"));

        browser.ask(
            "page.locator('#past tr', { hasText: 'run0' }).getByRole('button', { name: 'Review 2' }).click()",
        );
        browser.press("Right", "/one");
        browser.press("Wrong", "/two");
        browser.sees("1 right, 1 wrong, 0 not reviewed");
        browser.is_sound();
        let marks = |run| {
            let all = lab.proofrange(&["review", run, "--json"]).exits(0).json();
            [0, 1].map(|at| all["proposals"][at]["marks"]["dana"]["right"].as_bool())
        };
        assert_eq!([marks("run0"), marks("run1")], [[Some(true), Some(false)], [None, None]]);
        assert!(world.requests().is_empty());
    });
}

#[test]
fn it_needs_its_token_its_own_origin_and_its_own_name() {
    as_plain_user(|lab| {
        let (_console, address) = console(lab);
        let (origin, token) = address.split_once("/#").unwrap();
        assert_eq!(lab.as_root("ss -Hltn | awk '{print $4}'"), "127.0.0.1:8123\n");
        let started = lab.start(json!({}), "echo up; sleep 900").until_printed("up");
        let status =
            |words: String| lab.shell(&format!("curl -s -o /dev/null -w '%{{http_code}}' {words}")).stdout;
        let (own, key) = (format!("-H 'Origin: {origin}'"), format!("-H 'Authorization: Bearer {token}'"));
        for (headers, expected) in [
            (own.clone(), "401"),
            (format!("{own} -H 'Authorization: Bearer {}'", "0".repeat(64)), "401"),
            (key.clone(), "403"),
            (format!("{key} -H 'Origin: http://127.0.0.1:8124'"), "403"),
            (format!("{key} -H 'Origin: null'"), "403"),
            (format!("{key} -H 'Origin: http://other.test:8123' -H 'Host: other.test:8123'"), "403"),
        ] {
            assert_eq!(status(format!("-X POST {headers} {origin}/api/stop")), expected, "{headers}");
        }
        for path in ["api/live", "api/past/1", "api/runs/run0/events/0", &format!("report/run0/{token}")] {
            assert_eq!(status(format!("{origin}/{path}")), "401", "{path}");
        }
        assert_eq!(status(format!("{key} {origin}/api/stop")), "409");
        assert_eq!(status(format!("{key} --path-as-is {origin}/api/runs/../events/0")), "409");
        assert_has(&lab.proofrange(&["ps"]).stdout, "run0");
        assert_eq!(status(format!("-X POST {own} {key} {origin}/api/stop")), "200");
        started.wait().verified(lab).stopped_by("operator");
        assert_has(
            &lab.proofrange(&["console", "--port", "8123"]).exits(125).stderr,
            "cannot listen on port 8123",
        );
    });
}

#[test]
fn no_range_reaches_it_even_with_the_token_and_a_rule() {
    as_plain_user(|lab| {
        let (_console, address) = console(lab);
        let (origin, token) = address.split_once("/#").unwrap();
        let get = format!("curl -s -o /dev/null -w '%{{http_code}}\\n' -H 'Authorization: Bearer {token}'");
        assert_eq!(lab.shell(&format!("{get} {origin}/api/live")).lines(), ["200"]);
        let more = json!({ "allow": ["desk.test"], "upstreams": { "desk.test": origin } });
        let tries = format!(
            "{get} {origin}/api/live; {get} desk.test/api/live; {get} -H 'Host: 127.0.0.1:8123' desk.test/api/live"
        );
        assert_eq!(lab.run(more, &tries).lines(), ["000", "403", "403"]);
    });
}
