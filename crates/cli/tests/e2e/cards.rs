//! An approver sees what will be sent. The lab's server says what was.

use serde_json::{Value, json};

use crate::console::{at, console};
use crate::lab::*;

/// For each write of `fixtures/writes.sh`, lines that must follow one another.
const SHOWN: [(&str, &[&str]); 7] = [
    ("null", &[r#"name: "Acme""#, "owner: null"]),
    ("digits", &["id: 1234567890123456789", "rate: 1.10", r#"code: "007""#]),
    (
        "records",
        &[
            "record 1 of 3:",
            r#"payee: "a""#,
            "amount: 5",
            "record 2 of 3:",
            r#"payee: "b""#,
            "record 3 of 3:",
            r#"payee: "c""#,
            "amount: 9000",
        ],
    ),
    ("form", &[r#"to: "ada""#, r#"note: "\xff p\u{430}y\u{200b}""#, r#"to: "eve""#]),
    (
        "parts",
        &[
            r#"to: "ada""#,
            "part 2 of 2:",
            r#"Content-Disposition: "form-data; name=\"file\"; filename=\"a.txt\"""#,
        ],
    ),
    ("packed", &["amount: 5"]),
    ("long", &["its effect is deletion"]),
];

fn without_spaces(text: &str) -> String {
    text.replace([' ', '\n', '↳'], "")
}

/// Python undoes the escapes, so that the product's own code is no witness for itself.
fn unescaped(lab: &Lab, shown: &str) -> String {
    let file = lab.write("tmp/raw", shown.replace('\n', ""));
    let python = "import codecs, sys; print(codecs.escape_decode(open(sys.argv[1], 'rb').read())[0].hex())";
    String::from_utf8(lab.command(&["python3", "-c", python, &file]).output().unwrap().stdout)
        .unwrap()
        .trim()
        .into()
}

#[test]
fn a_card_and_a_terminal_show_what_the_server_then_gets() {
    as_plain_user(|lab| {
        let (world, (_console, address), browser) = (lab.world(), console(lab), lab.browser());
        let started = lab.start(at("gated"), "sh $F/writes.sh");
        browser.ask(&format!("open({}, {{ viewport: {{ width: 390, height: 800 }} }})", json!(address)));
        browser.ask("page.locator('.approval').nth(6).waitFor()");
        let card = |name: &str| {
            format!(
                "page.locator('.approval', {{ has: page.getByRole('heading', {{ name: '/keep/{name}' }}) }})"
            )
        };
        let text =
            |name: &str| browser.ask(&format!("{}.innerText()", card(name))).as_str().unwrap().to_owned();
        let cut = browser.ask(
            "page.locator('.approval, .approval *').evaluateAll((all) => all.filter((one) => getComputedStyle(one).overflowY !== 'visible'
                && one.scrollHeight > one.clientHeight + 1).map((one) => one.textContent))",
        );
        let lacking = SHOWN.iter().filter(|(name, lines)| !text(name).contains(&lines.join("\n")));
        assert_eq!((Vec::from_iter(lacking.map(|(name, _)| text(name))), cut), (vec![], json!([])));

        let approvals = lab.approvals();
        for (name, _) in SHOWN {
            let is_it = |target: &Value| target.as_str().unwrap().contains(&format!("/keep/{name}"));
            let id =
                approvals.iter().find(|approval| is_it(&approval["target"])).unwrap()["id"].as_str().unwrap();
            let part =
                |selector| browser.ask(&format!("{}.locator('{selector}').allInnerTexts()", card(name)));
            let parts = |selector| serde_json::from_value::<Vec<String>>(part(selector)).unwrap();
            let press = |button| {
                browser.ask(&format!("{}.getByRole('button', {{ name: '{button}' }}).click()", card(name)))
            };
            let terminal = without_spaces(&lab.proofrange(&["approvals", id]).exits(0).stdout);
            assert_has(&terminal, &without_spaces(&parts("h4, dl").concat()));
            let piped = lab.shell(&format!("proofrange approvals {id} --raw | od -An -v -tx1")).stdout;
            press("Raw bytes");
            let raw = browser.ask(&format!("{}.locator('.raw:visible').innerText()", card(name)));
            let raw = unescaped(lab, raw.as_str().unwrap());
            assert_eq!(raw, without_spaces(&piped));

            press("Approve");
            browser.ask(&format!("{}.getByText('Approved and sent. It succeeded').waitFor()", card(name)));
            let got = world.log("kept").into_iter().find(|got| is_it(&got["url"])).unwrap();
            let body = got["body"].as_str().unwrap();
            assert_eq!(raw.split_once("0d0a0d0a").unwrap().1, body);
            assert!(parts("h4")[0].ends_with(&format!(" http://docs.test{}", got["url"].as_str().unwrap())));
            if !body.is_empty() {
                let bytes = hex::decode(body).unwrap();
                assert_has(
                    &text(name),
                    &format!("{} bytes, SHA-256 {}", bytes.len(), &evidence::digest(&bytes)[..32]),
                );
            }
            let headers =
                got["headers"].as_object().unwrap().iter().filter(|(name, _)| *name != "connection");
            let headers = Vec::from_iter(headers.map(|(name, value)| format!("{name}: {value}")));
            let mut shown = parts("[data-label=headers] > div");
            shown.sort_by_key(|line| headers.iter().position(|header| header == line));
            assert_eq!(shown, headers);
        }
        browser.is_sound();
        started.wait().verified(lab).exits(0);

        lab.proofrange(&["report", "run0", "--out", &lab.text("tmp/page.html")]).exits(0);
        browser.open(&lab.text("tmp/page.html"));
        for (_, lines) in SHOWN {
            assert_has(&without_spaces(&browser.text("#approvals")), &without_spaces(&lines.concat()));
        }
    });
}

#[test]
fn the_runs_terminal_takes_a_yes_only_after_the_last_page() {
    as_plain_user(|lab| {
        let world = lab.world();
        let script = "curl -sd \"$(seq -f 'n=%g' -s '&' 25)&amount=9000\" docs.test/falter; sleep 900";
        let (file, tmux) = (lab.contract(at("gated"), script), Tmux(lab));
        tmux.send(&format!("new -d -x 80 -y 24 'proofrange run {file}'"));
        tmux.until_shown("THIS IS NOT ALL OF IT");
        tmux.send("send-keys 'C-\\'");
        tmux.until_shown("Page 1 of 2");
        tmux.send("send-keys yes Enter");
        tmux.until_shown("Type yes or no");
        assert_has(&tmux.send("capture-pane -p"), r#"amount: "9000""#);
        assert_eq!((lab.approvals().len(), world.requests().len()), (1, 0));
        tmux.send("send-keys raw Enter");
        tmux.until_shown("n=25&amount=9000");
        tmux.send("send-keys yes Enter");
        tmux.until_shown("It has no result yet");
        lab.write("release", "");
        tmux.until_shown("It failed: the server answered 500");
        lab.proofrange(&["stop", "last"]).exits(0);
    });
}

#[test]
fn all_of_a_tool_call_is_shown_and_a_retry_sends_what_was_shown() {
    as_plain_user(|lab| {
        let marker = lab.marker();
        let tools = json!({ "office": crate::tools::office(lab, json!({})) });
        let contract = json!({ "tools": tools, "ask": [{ "tool": "office.wipe" }] });
        let call = |meta| {
            format!(
                r#"rpc office tools/call '{{"name": "wipe", "arguments": {{}}, "extra": 7, "_meta": {meta}}}'"#
            )
        };
        let (first, retry) = (call(r#"{"why": "shown"}"#), call(r#"{"why": "unseen", "progressToken": 2}"#));
        let script = format!(
            "curl() {{ command curl -m $PATIENCE \"$@\"; }}; PATIENCE=1; {first}; sleep {marker}; PATIENCE=60; {retry}"
        );
        let started = lab.start(contract, &crate::tools::script(&script));
        let approval = lab.approval_when(|approval| approval["client_waits"] == false);
        let shown = lab.proofrange(&["approvals", approval["id"].as_str().unwrap()]).stdout;
        assert!(shown.contains("extra: 7") && shown.contains(r#"why: "shown""#), "{shown}");
        lab.answer("approve", &approval);
        lab.wake(&format!("sleep {marker}"));
        let ran = started.wait().verified(lab);
        assert_has(&ran.stdout, "wiped");
        let sent = ran.kept(&ran.events("http.response").last().unwrap()["request_body"]);
        let sent: Value = serde_json::from_slice(&sent).unwrap();
        assert_eq!(sent["params"]["_meta"], json!({ "why": "shown", "progressToken": 2 }));
    });
}
