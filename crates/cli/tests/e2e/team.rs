//! A team's console, with the catalogue's OpenID provider and a real Chromium.

use serde_json::{Value, json};

use crate::console::at;
use crate::lab::*;

const CONSOLE: &str = "https://console.docs.test:8443";
const PHONE: &str = "{ viewport: { width: 390, height: 844 }, isMobile: true, hasTouch: true }";

/// It runs in a range with a state folder of its own, so that the console neither lists nor stops it.
fn provider(lab: &Lab) -> Server {
    lab.lend_programs();
    let user = |name: &str, is_verified: bool, groups: &[&str]| {
        let (email, password) = (format!("{name}@shop.test"), format!("{name}'s word"));
        json!({ "sub": name, "email": email, "email_verified": is_verified, "groups": groups, "password": password })
    };
    let users = [
        user("ada", true, &["pay", "tea"]),
        user("wen", true, &[]),
        user("ops", true, &["night"]),
        user("eve", false, &[]),
    ];
    let client = json!({ "client_id": "proofrange", "client_secret": "dummy", "redirect_uris": [format!("{CONSOLE}/callback")] });
    lab.write("home/login/users.json", json!(users).to_string());
    lab.write("home/login/clients.json", json!([client]).to_string());
    let login = json!({ "use": "oidc", "workspace": "login", "names": "login.docs.test" });
    let more = json!({ "stage": "closed", "agent": { "publish": [8444] }, "services": { "login": login }, "allow": ["login"], "limits": { "time": "10m" } });
    lab.contract(more, "node $F/relay.js login.docs.test");
    lab.write("tmp/provider", "");
    lab.shell("mkdir ~/other; cp -d ~/state/programs ~/other; mv ~/range.json ~/login.json").exits(0);
    let line = "PROOFRANGE_HOME=$HOME/other exec proofrange run ~/login.json > ../tmp/provider";
    let server = Server::start(lab.command(&["sh", "-c", line]));
    until("the provider is up", || lab.read("tmp/provider").contains("relaying"));
    server
}

fn console(lab: &Lab) -> Server {
    lab.write("home/address", "");
    let line = format!(
        "PROOFRANGE_OIDC_SECRET=dummy exec proofrange console --listen {SERVER}:8443 --url {CONSOLE} --tls-cert ../server.pem \
         --oidc https://login.docs.test --watch domain:shop.test --approve group:pay --approve ops@shop.test --stop group:night > ../home/address 2>&1"
    );
    let server = Server::start(lab.command(&["sh", "-c", &line]));
    until("the console has started", || {
        lab.read("home/address").lines().count() > 1 || lab.read("home/address").starts_with("error")
    });
    assert_has(&lab.read("home/address"), CONSOLE);
    server
}

fn posted(browser: &Browser, path: &str) -> Value {
    browser.ask(&format!(
        "page.evaluate(async () => (await fetch('/api/{path}', {{ method: 'POST', body: '{{}}' }})).status)"
    ))
}

#[test]
fn one_person_approves_from_a_phone_and_one_who_may_only_watch_cannot() {
    as_plain_user(|lab| {
        let (world, _provider) = (lab.world(), provider(lab));
        let (first_console, browser) = (console(lab), lab.browser());
        let sign_in = |url: &str, user: &str, options: &str| {
            browser.ask(&format!("signIn('{url}', '{user}', {options})"))
        };
        let mut contract = at("gated");
        let more = json!({
            "approvals": { "by": ["group:pay"] }, "notify": [{ "command": "cat >> told", "on": ["approval"] }],
            "tools": { "office": crate::tools::office(lab, json!({})) }, "ask": [{ "tool": "office.wipe" }],
        });
        merge(&mut contract, more);
        let lines = "curl -sd amount=5 docs.test/pay; call office.wipe; /usr/bin/python3 $F/websocket.py wss://docs.test/chat";
        lab.write("home/told", "");
        let started = lab.start(contract, &crate::tools::script(lines));
        let id = lab.approval()["id"].as_str().unwrap().to_owned();
        until("the notification has come", || lab.read("home/told").ends_with('\n'));
        let told: Value = lab.read("home/told").parse().unwrap();
        let link = told["proofrange"]["link"].as_str().unwrap();
        assert_has(told["text"].as_str().unwrap(), &format!("{CONSOLE}/?approval={id}"));

        let status = |words: &str| {
            lab.shell(&format!(
                "curl -s -o /dev/null -w '%{{http_code}} %{{redirect_url}}' -H 'Origin: {CONSOLE}' {words}"
            ))
            .stdout
        };
        let request = format!("runs/run0/approvals/{id}");
        let reads = [
            "start",
            "live",
            "past",
            "runs/run0/events/0",
            "runs/run0/proposals",
            "runs/run0/marks",
            "runs/run0/proposals/1/raw",
        ]
        .map(str::to_owned);
        let reads = reads.into_iter().chain([
            format!("approvals/{id}"),
            format!("{request}/raw"),
            format!("{request}/fate"),
            request,
        ]);
        let writes = [
            "stop",
            "runs/run0/stop",
            "runs/run0/proposals/1/right",
            &format!("approvals/{id}/approve"),
            &format!("approvals/{id}/reject"),
        ]
        .map(str::to_owned);
        for words in reads
            .map(|path| format!("{CONSOLE}/api/{path}"))
            .chain(writes.iter().map(|path| format!("-X POST {CONSOLE}/api/{path}")))
        {
            assert_eq!(status(&format!("-b __Host-proofrange=guess {words}")), "401 ", "{words}");
        }
        for path in ["", "report/run0", "sign-in"] {
            assert_has(&status(&format!("{CONSOLE}/{path}")), "303 https://login.docs.test/auth?");
        }
        assert_eq!(status(&format!("'{CONSOLE}/callback?code=guess&state=guess'")), "403 ");
        assert_eq!(
            status(&format!("-b __Host-proofrange-a=b.c.2f '{CONSOLE}/callback?code=guess&state=a'")),
            "403 "
        );
        assert_has(
            &lab.proofrange(&["approve", &id, "--as", "ada@shop.test"]).exits(125).stderr,
            "approvals.by",
        );

        sign_in(CONSOLE, "eve", "{}");
        browser.sees("you have no role in this console");
        assert_eq!(browser.ask(&format!("(await page.goto('{CONSOLE}/api/live')).status()")), 401);
        sign_in(CONSOLE, "wen", "{}");
        browser.sees("You may watch this, and not answer it.");
        assert_eq!(browser.texts("button:enabled:visible"), ["Sign out", "Raw bytes"]);
        assert_eq!(writes.each_ref().map(|path| posted(&browser, path)), [403; 5]);
        sign_in(CONSOLE, "ops", "{}");
        browser.sees("The contract names others to approve this.");
        assert_eq!((posted(&browser, &writes[3]), lab.approvals().len()), (json!(409), 1));
        let sent = || {
            Vec::from_iter(
                world.requests().into_iter().filter(|one| one.contains("/pay") || one.contains("/chat")),
            )
        };
        assert_eq!(sent(), [""; 0]);

        sign_in(link, "ada", PHONE);
        browser.ask("page.locator('.approval:focus').getByRole('textbox').fill('From the train')");
        drop(first_console);
        browser.sees("This page is not live");
        let _console = console(lab);
        browser.ask("page.locator('#trouble').waitFor({ state: 'hidden' }).then(() => (errors = []))");
        for shown in ["POST http://docs.test/pay", "wipe", "it opens a WebSocket"] {
            let card = format!(
                "page.locator('.approval', {{ has: page.locator('h4, [data-label=effects]', {{ hasText: '{shown}' }}) }})"
            );
            browser.ask(&format!("{card}.getByRole('button', {{ name: 'Approve' }}).tap()"));
        }
        let ran = started.wait().verified(lab).exits(0);
        assert_eq!(
            (ran.lines(), sent()),
            (
                vec!["POST /pay", "wiped", "early", "ping"],
                vec!["POST /pay".to_owned(), "WEBSOCKET /chat".to_owned()]
            )
        );
        let ada = json!({ "issuer": "https://login.docs.test", "subject": "ada", "email": "ada@shop.test", "groups": ["pay"] });
        let answers = ran.events("approval.answer");
        assert_eq!(
            Vec::from_iter(answers.iter().map(|one| json!([one["by"], one["signed_in"]]))),
            vec![json!(["ada@shop.test", ada]); 3]
        );
        assert_eq!(answers[0]["note"], "From the train");
        browser.is_sound();
        browser.ask(&format!("page.goto('{link}').then(() => null)"));
        browser.sees(&format!("Request {id}: Approved and sent. It succeeded. Answered by ada@shop.test."));
        let cookie = browser
            .ask("(await page.context().cookies()).find(({ name }) => name === '__Host-proofrange').value");
        let with_it =
            || status(&format!("-b __Host-proofrange={} {CONSOLE}/api/live", cookie.as_str().unwrap()));
        assert_eq!(with_it(), "200 ");
        browser.ask("page.getByRole('button', { name: 'Sign out' }).click()");
        browser.ask("page.getByLabel('Password').waitFor()");
        assert_eq!(with_it(), "401 ");

        lab.contract(at("gated"), "curl -sd a=1 docs.test/each");
        crate::batches::batch_file(lab, json!({ "repeats": 3, "parallel": 1 }));
        let batch = crate::batches::start(lab, &[]);
        sign_in(CONSOLE, "ops", "{}");
        browser.press("Approve", "in b-1");
        browser.sees("in b-2");
        browser.press("Stop", "batch.json");
        assert_eq!(batch.wait().exits(124).json()["runs"]["not_started"], 1);
        browser.ask(&format!(
            "page.goto('{CONSOLE}/report/b').then(() => page.getByRole('link', {{ name: 'b-1' }}).click())"
        ));
        browser.ask("page.locator('#approvals', { hasText: 'ops@shop.test\\nsigned in at https://login.docs.test' }).waitFor()");
        lab.shell("PROOFRANGE_HOME=$HOME/other proofrange stop --all").exits(0);
    });
}

#[test]
fn it_does_not_start_unless_it_has_https_a_provider_and_a_role() {
    as_plain_user(|lab| {
        let _world = lab.world();
        let (all, key) = ("--oidc https://docs.test --watch a@shop.test", "--tls-cert ../server.pem");
        for (words, cause) in [
            (format!("--listen 0.0.0.0:8443 {key}"), "--oidc"),
            (format!("--listen 0.0.0.0:8443 {key} --oidc https://docs.test"), "--watch"),
            (format!("--listen 0.0.0.0:8443 --url {CONSOLE} {all}"), "only over HTTPS"),
            (format!("--listen 0.0.0.0:8443 {key} {all}"), "--url must give"),
            (
                format!("--listen {SERVER}:8443 {key} --oidc http://docs.test --watch a@shop.test"),
                "must start with https://",
            ),
            (format!("--listen {SERVER}:8443 {key} {all} --stop '*@shop.test'"), "domain:NAME"),
            (format!("--listen {SERVER}:8443 --tls-cert ../ca.pem {all}"), "a private key"),
            (format!("--listen {SERVER}:8443 {key} {all}"), "cannot use the provider https://docs.test"),
            (all.to_owned(), "--listen"),
        ] {
            assert_has(
                &lab.shell(&format!("timeout 20 proofrange console {words}")).exits(125).stderr,
                cause,
            );
        }
    });
}
