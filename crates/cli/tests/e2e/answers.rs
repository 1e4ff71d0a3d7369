//! An approver is told how long there is, and what became of their answer. The lab's server is the witness.

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::console::{at, console};
use crate::lab::*;

/// What the card for this path says beside its buttons, once the page has had time to correct it.
fn told(browser: &Browser, path: &str) -> String {
    browser.ask("page.waitForResponse(/live$/).then(() => page.waitForResponse(/live$/))");
    let card =
        format!("page.locator('.approval', {{ has: page.getByRole('heading', {{ name: '{path}' }}) }})");
    browser.ask(&format!("{card}.locator('.controls').innerText()")).as_str().unwrap().to_owned()
}

fn press_approve(browser: &Browser) {
    browser.ask("page.locator('.approval .primary:enabled').click()");
}

fn id(approval: &Value) -> &str {
    approval["id"].as_str().unwrap()
}

#[test]
fn approve_pressed_twice_or_while_the_run_is_suspended_says_what_happened() {
    as_plain_user(|lab| {
        let (world, (_console, address), browser) = (lab.world(), console(lab), lab.browser());
        let script =
            "for path in twice suspended elsewhere; do curl -sd a=1 docs.test/$path; done; sleep 900";
        let started = lab.start(at("gated"), script);
        browser.open(&address);
        browser.ask("page.locator('.approval .primary:enabled').waitFor()");
        browser.ask("page.locator('.primary').evaluate((button) => (button.click(), button.click()))");
        browser.sees("POST http://docs.test/suspended");
        assert_has(&told(&browser, "/twice"), "Approved and sent. It succeeded");
        assert_lacks(&told(&browser, "/twice"), "changed nothing");

        started.signal(Signal::STOP);
        press_approve(&browser);
        browser.ask("page.waitForResponse(/approve$/).then(() => null)");
        browser.sees("Your answer is queued");
        assert_eq!(world.requests(), ["POST /twice"]);
        started.signal(Signal::CONT);
        browser.sees("POST http://docs.test/elsewhere");
        let words = told(&browser, "/suspended");
        assert!(words.contains("Approved and sent. It succeeded") && !words.contains("queued"), "{words}");

        let approval = lab.approval();
        started.signal(Signal::STOP);
        assert_has(&lab.proofrange(&["approve", id(&approval), "--as", "eli"]).exits(125).stderr, "queued");
        started.signal(Signal::CONT);
        browser.sees("It succeeded. Answered by eli.");
        let again = lab.proofrange(&["reject", id(&approval)]).exits(125).stderr;
        assert!(again.contains("changed nothing") && again.contains("Approved and sent"), "{again}");
        assert_eq!(world.requests(), ["POST /twice", "POST /suspended", "POST /elsewhere"]);
        browser.press("Stop", "Pay the bills");
        started.wait().verified(lab);
    });
}

#[test]
fn the_open_console_shows_a_late_failure_and_an_approval_that_sent_nothing() {
    as_plain_user(|lab| {
        let (world, (_console, address), browser) = (lab.world(), console(lab), lab.browser());
        let marker = lab.marker();
        let script = format!(
            "curl -sd a=1 docs.test/falter; curl -sd a=2 docs.test/late & sleep {marker}; kill $!; sleep 1{marker}"
        );
        let started = lab.start(at("gated"), &script);
        browser.open(&address);
        press_approve(&browser);
        until("the server has it", || world.requests().len() == 1);
        let before = told(&browser, "/falter");
        lab.write("release", "");
        browser.sees("POST http://docs.test/late");
        assert_has(&told(&browser, "/falter"), "Approved and sent. It failed: the server answered 500");
        assert_has(&browser.text(".tail"), "/falter → failed: the server answered 500");
        assert_has(&before, "It has no result yet");

        lab.wake(&format!("sleep {marker}"));
        browser.sees("Its client gave up after");
        press_approve(&browser);
        browser.sees("Approved, not sent: its client has left");
        lab.wake(&format!("sleep 1{marker}"));
        started.wait().verified(lab);
        browser.sees("Approved, not sent: its run ended first");
        assert_eq!(
            (browser.texts(".state.good").len(), world.requests()),
            (0, vec!["POST /falter".to_owned()])
        );
    });
}

#[test]
fn the_terminal_says_how_long_the_client_waits_and_whether_it_was_sent() {
    as_plain_user(|lab| {
        let (world, marker) = (lab.world(), lab.marker());
        lab.write("release", "");
        let script = format!(
            "curl -sd a=1 -H 'X-Stainless-Timeout: 50' docs.test/falter
             curl -sd a=2 docs.test/late & sleep {marker}; kill $!; sleep 1{marker}"
        );
        let started = lab.start(at("gated"), &script);
        let approve = |approval: &Value| lab.proofrange(&["approve", id(approval), "--json"]).exits(0);
        let listed = || lab.proofrange(&["approvals"]).stdout;
        let stated = lab.approval();
        assert_has(&listed(), "Its client says that it waits 50s, so it gives up in");
        assert_has(&listed(), "The run's time may be up in");
        let failed = approve(&stated);
        assert_has(&failed.stderr, "Approved and sent. It failed: the server answered 500");
        assert_eq!(failed.json()["outcome"], "failed");

        lab.approval();
        assert_has(&listed(), "may give up at any moment");
        let tmux = Tmux(lab);
        tmux.send("new -d -x 80 -y 40 'proofrange approvals --watch'");
        tmux.until_shown("Type yes or no");
        lab.wake(&format!("sleep {marker}"));
        tmux.until_shown("Its client gave up after");
        let late = lab.approval();
        tmux.send("send-keys yes Enter");
        tmux.until_shown("Approved, not sent: its client has left");
        lab.wake(&format!("sleep 1{marker}"));
        started.wait().verified(lab);
        tmux.until_shown("Approved, not sent: its run ended first");
        assert_has(&lab.proofrange(&["approvals", id(&late)]).exits(125).stderr, "Approved, not sent");
        assert_eq!(world.requests(), ["POST /falter"]);
    });
}

#[test]
fn an_approval_that_a_limit_then_stops_is_not_called_sent() {
    as_plain_user(|lab| {
        let world = lab.world();
        let mut contract = at("gated");
        merge(&mut contract, json!({ "limits": { "writes": 1 } }));
        let started = lab.start(contract, "curl -sd a=1 docs.test/pay & curl -sd a=2 docs.test/pay; wait");
        until("both wait", || lab.approvals().len() == 2);
        let said = Vec::from_iter(
            lab.approvals().iter().map(|approval| lab.proofrange(&["approve", id(approval)]).exits(0).stderr),
        );
        assert_has(&said[0], "Approved and sent. It succeeded");
        assert_has(&said[1], "Approved, not sent");
        started.wait().verified(lab);
        assert_eq!(world.requests(), ["POST /pay"]);
    });
}

#[test]
fn a_client_that_gave_up_once_is_expected_to_again() {
    as_plain_user(|lab| {
        let marker = lab.marker();
        let script = format!("curl -sm 2 -d a docs.test/one; sleep {marker}; curl -sd a docs.test/two");
        let started = lab.start(at("gated"), &script);
        lab.approval_when(|approval| approval["client_waits"] == false);
        lab.wake(&format!("sleep {marker}"));
        until("both are pending", || lab.approvals().len() == 2);
        lab.answer("reject", &lab.approvals()[1]);
        let ran = started.wait().verified(lab);
        let (first, second) = ran.stderr.split_once("POST http://docs.test/one").unwrap();
        assert_has(first, "may give up at any moment");
        assert_has(second, "before, so it may do so in");
    });
}
