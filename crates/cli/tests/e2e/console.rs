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

/// What the page sends in place of its token.
pub fn pass(lab: &Lab, token: &str) -> String {
    let start = lab.shell("curl -s 127.0.0.1:8123/api/start").json();
    evidence::digest(format!("{} 8123 {token}", start.as_str().unwrap()).as_bytes())
}

pub fn at(stage: &str) -> Value {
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
        assert_has(&browser.text(".approval .request"), r#"amount: "5""#);
        assert!(world.requests().is_empty());
        browser.ask("page.locator('.primary:enabled').waitFor()");
        browser.is_sound();
        let bottom =
            browser.ask("page.locator('.approval').evaluate((card) => card.getBoundingClientRect().bottom)");
        assert!(bottom.as_f64().unwrap() < 800.0, "an approval request fits one screen");

        browser.press("Approve", "/rent");
        browser.ask("page.locator('.approval', { hasText: '/yacht' }).getByRole('textbox').fill('Too dear')");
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
        browser.ask("keys('Tab Enter')");
        runs.into_iter().for_each(|run| _ = run.wait().verified(lab).stopped_by("operator"));

        browser.ask(
            "page.locator('#past tr', { has: page.getByRole('link', { name: 'run0' }) }).getByRole('button', { name: 'Review 2' }).click()",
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
        let (own, key) =
            (format!("-H 'Origin: {origin}'"), format!("-H 'Authorization: Bearer {}'", pass(lab, token)));
        for (headers, expected) in [
            (own.clone(), "401"),
            (format!("{own} -H 'Authorization: Bearer {}'", "0".repeat(64)), "401"),
            (format!("{own} -H 'Authorization: Bearer {token}'"), "401"),
            (key.clone(), "403"),
            (format!("{key} -H 'Origin: http://127.0.0.1:8124'"), "403"),
            (format!("{key} -H 'Origin: null'"), "403"),
            (format!("{key} -H 'Origin: http://other.test:8123' -H 'Host: other.test:8123'"), "403"),
        ] {
            assert_eq!(status(format!("-X POST {headers} {origin}/api/stop")), expected, "{headers}");
        }
        for path in ["api/live", "api/past", "api/runs/run0/events/0", &format!("report/run0/{token}")] {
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
        let get = format!(
            "curl -s -o /dev/null -w '%{{http_code}}\\n' -H 'Authorization: Bearer {}'",
            pass(lab, token)
        );
        assert_eq!(lab.shell(&format!("{get} {origin}/api/live")).lines(), ["200"]);
        let more = json!({ "allow": ["desk.test"], "upstreams": { "desk.test": origin } });
        let tries = format!(
            "{get} {origin}/api/live; {get} desk.test/api/live; {get} -H 'Host: 127.0.0.1:8123' desk.test/api/live"
        );
        assert_eq!(lab.run(more, &tries).lines(), ["000", "403", "403"]);
    });
}

#[test]
fn no_control_moves_under_the_pointer() {
    as_plain_user(|lab| {
        let (_world, (_console, address), browser) = (lab.world(), console(lab), lab.browser());
        let marker = lab.marker();
        let idle = || lab.start(at("gated"), "echo up; sleep 900").until_printed("up");
        let (first, second) = (idle(), idle());
        let script = format!("echo up; sleep {marker}; curl -sd a=1 docs.test/pay");
        let third = lab.start(at("gated"), &script).until_printed("up");
        browser.open(&address);
        // A card's text will not do: in it, "run" can stand right before a time of day.
        let stop = |run| format!("page.locator('.run:has([aria-label=\"Events of {run}\"]) button')");
        let place = |run| browser.ask(&format!("{}.boundingBox()", stop(run)));
        browser.ask(&format!("{}.waitFor()", stop("run2")));

        // The second click comes only once the first has ended its run, which is when a slow hand's would.
        browser.ask(&format!("{}.hover()", stop("run0")));
        browser.ask("page.mouse.down().then(() => page.mouse.up())");
        first.wait().stopped_by("operator");
        browser.ask("page.locator('#past').getByText('run0').waitFor()");
        browser.ask("page.waitForResponse(/live$/).then(() => page.waitForResponse(/live$/))");
        browser.ask("page.mouse.down().then(() => page.mouse.up())");
        browser.ask("page.waitForResponse(/live$/).then(() => page.waitForResponse(/live$/))");
        assert_eq!(lab.proofrange(&["ps", "--json"]).json().as_array().unwrap().len(), 2);
        assert_has(&browser.text(".run:first-child [role=status]"), "Stopped run0");

        browser.ask(&format!("{}.hover()", stop("run2")));
        let before = place("run2");
        lab.wake(&format!("sleep {marker}"));
        browser.sees("POST http://docs.test/pay");
        let is_in_place =
            || (place("run2")["y"].as_f64().unwrap() - before["y"].as_f64().unwrap()).abs() <= 1.0;
        assert!(is_in_place(), "an approval request came above it");
        lab.proofrange(&["stop", "run1"]).exits(0);
        browser.ask(&format!("{}.waitFor({{ state: 'detached' }})", stop("run1")));
        assert!(is_in_place(), "a run above it ended");
        browser.ask("page.mouse.down().then(() => page.mouse.up())");
        for run in [second, third] {
            run.wait().stopped_by("operator");
        }
    });
}

#[test]
fn a_review_keeps_its_notes_and_shows_a_failure_at_its_button() {
    as_plain_user(|lab| {
        let (_world, (first_console, address), browser) = (lab.world(), console(lab), lab.browser());
        let script = "for n in 1 2 3 4 5; do curl -sd n=$n docs.test/note$n; done
            curl -sd a=1 -H 'X-HTTP-Method-Override: DELETE' docs.test/account";
        lab.run(at("shadow"), script);
        let kept =
            || lab.proofrange(&["review", "run0", "--json"]).json()["proposals"][5]["marks"]["dana"].clone();
        let open_review = || browser.ask("page.getByRole('button', { name: 'Review 6' }).click()");
        let card = "page.locator('.proposal', { hasText: '/account' })";
        browser.open(&address);
        open_review();
        let shown = browser.ask(&format!("{card}.innerText()"));
        for words in ["its effect is deletion", "it asks to be taken as DELETE"] {
            assert_has(shown.as_str().unwrap(), words);
            assert_has(&lab.proofrange(&["review", "run0"]).stdout, words);
        }

        browser.press("Right", "/account");
        browser.sees("1 right, 0 wrong");
        browser.ask(&format!("{card}.getByRole('textbox').fill('Asked for')"));
        until("the note is saved", || kept() == json!({ "right": true, "note": "Asked for" }));
        browser.ask("page.reload().then(() => null)");
        open_review();
        browser.press("Wrong", "/account");
        browser.sees("0 right, 1 wrong");
        assert_eq!(kept(), json!({ "right": false, "note": "Asked for" }));
        lab.proofrange(&["review", "run0", "--right", "all", "--as", "dana"]).exits(0);
        assert_eq!(kept(), json!({ "right": true, "note": "Asked for" }));

        drop(first_console);
        browser.sees("This page is not live");
        let wrong = format!("{card}.getByRole('button', {{ name: 'Wrong' }})");
        browser.ask(&format!("{wrong}.evaluate((button) => button.scrollIntoView({{ block: 'end' }}))"));
        browser.ask(&format!("{wrong}.press('Enter')"));
        let failure = browser.ask(&format!("{card}.getByText('Not saved').boundingBox()"));
        assert!((700.0..790.0).contains(&failure["y"].as_f64().unwrap()), "{failure}");
        assert_eq!(kept()["right"], true);
        browser.ask(&format!("{card}.getByRole('textbox').fill('Typed meanwhile')"));
        browser.ask("page.waitForEvent('requestfailed', (request) => request.url().endsWith('/note')).then(() => null)");
        let (second_console, _) = console(lab);
        until("the note is saved", || kept() == json!({ "right": true, "note": "Typed meanwhile" }));
        browser.press("Wrong", "/account");
        until("the mark is saved", || kept() == json!({ "right": false, "note": "Typed meanwhile" }));

        drop(second_console);
        let _console = Server::start(lab.command(&["proofrange", "console", "--new-token"]));
        browser.sees("open the address that `proofrange console` printed");
    });
}

#[test]
fn a_note_keeps_a_mark_that_was_made_elsewhere_and_the_list_shows_it() {
    as_plain_user(|lab| {
        let (_world, (_console, address), browser) = (lab.world(), console(lab), lab.browser());
        lab.run(at("shadow"), "curl -sd a=1 docs.test/account");
        let kept =
            || lab.proofrange(&["review", "run0", "--json"]).json()["proposals"][0]["marks"]["dana"].clone();
        let field = "page.locator('.proposal').getByRole('textbox')";
        browser.open(&address);
        browser.ask("page.getByRole('button', { name: 'Review 1' }).click()");
        browser.press("Right", "/account");
        browser.sees("1 right, 0 wrong");

        // The tab learns nothing, as if the note were typed at once.
        browser.ask("page.route('**/marks', (route) => route.abort()).then(() => null)");
        lab.proofrange(&["review", "run0", "--wrong", "all", "--as", "dana"]).exits(0);
        browser.ask(&format!("{field}.fill('See ticket 7')"));
        until("the note is saved", || kept()["note"] == "See ticket 7");
        assert_eq!(kept()["right"], false);

        browser.ask("page.unroute('**/marks').then(() => null)");
        lab.proofrange(&["review", "run0", "--right", "all", "--as", "dana", "--note", "Settled"]).exits(0);
        browser.sees("dana: right (Settled)");
        browser.sees("1 right, 0 wrong");
        assert_eq!(browser.ask(&format!("{field}.inputValue()")), "Settled");
    });
}
