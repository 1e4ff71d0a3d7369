//! `use`, and the services that are built in.

use serde_json::{Value, json};

use crate::lab::*;

/// Each case is curl's arguments, and the start of the status and body that it must get.
#[track_caller]
pub fn answers(lab: &Lab, mut contract: Value, cases: &[(&str, &str)]) -> Ran {
    merge(&mut contract, json!({ "allow": ["*.range.test"] }));
    let ask = |(arguments, _): &(&str, &str)| {
        format!("echo $(curl -s -o body -w '%{{http_code}}' {arguments}; echo; cat body); : > body\n")
    };
    let ran = lab.run(contract, &cases.iter().map(ask).collect::<String>()).exits(0);
    assert_eq!(ran.lines().len(), cases.len());
    let wrong: Vec<_> =
        cases.iter().zip(ran.lines()).filter(|((_, start), got)| !got.starts_with(start)).collect();
    assert_eq!(wrong, []);
    ran
}

#[test]
fn a_site_serves_its_folder_and_an_entry_of_ones_own_brings_its_files() {
    as_each_user(|lab| {
        lab.write("home/entries/pages/docs/index.html", "Docs");
        lab.write("home/entries/pages/prices.html", "Prices");
        lab.write(
            "home/entries/shop.yaml",
            "command: [/run/proofrange, serve, site]\nhttp: 8000\nworkspace: pages\n",
        );
        let services = json!({ "shop": { "use": "entries/shop.yaml", "names": "shop.example.test" }, "docs": { "use": "site", "workspace": "entries/pages/docs" } });
        let cases = [
            ("https://shop.example.test/prices", "200 Prices"),
            ("shop/docs", "301"),
            ("-L shop/docs", "200 Docs"),
            ("docs", "200 Docs"),
            ("--path-as-is docs/../etc/hosts", "404"),
            ("-d a docs", "405"),
        ];
        answers(lab, json!({ "services": services }), &cases);
        assert_has(
            &lab.start(json!({ "services": { "a": { "use": "wikki" } } }), "true").wait().exits(125).stderr,
            "did you mean `wiki`",
        );
    });
}

#[test]
fn an_api_keeps_its_state_for_one_run() {
    as_plain_user(|lab| {
        let orders = r#"[{"id": 4, "item": "Tea", "tags": ["hot"]}, {"item": "Rye"}]"#;
        lab.write("home/shop/orders.json", orders);
        lab.write("home/shop/notes.json", "[]");
        let verify = json!([{ "get": "shop/orders/4", "contains": "Mint" }, { "in": "shop", "command": "grep late notes.json" }]);
        let contract =
            json!({ "services": { "shop": { "use": "api", "workspace": "shop" } }, "verify": verify });
        let cases = [
            ("shop/api/v2/orders/5", r#"200 {"item":"Rye","id":5}"#),
            ("'shop/orders?tags=hot&q=TEA'", r#"200 [{"id":4,"item":"Tea","tags":["hot"]}]"#),
            ("'shop/orders?offset=1&limit=1'", r#"200 [{"item":"Rye","id":5}]"#),
            ("-X DELETE shop/orders/5", "204"),
            ("shop/orders/5", "404"),
            (r#"--json '{"item": "Oat"}' shop/orders"#, r#"201 {"item":"Oat","id":6}"#),
            (r#"--json '{"id": 4}' shop/orders"#, "409"),
            (
                r#"-X PATCH --json '{"item": "Mint"}' shop/orders/4"#,
                r#"200 {"id":4,"item":"Mint","tags":["hot"]}"#,
            ),
            (r#"-X PUT --json '{"id": 9, "size": 2}' shop/orders/6"#, r#"200 {"id":6,"size":2}"#),
            ("-X PUT -d no shop/orders/4", "400"),
            (
                r#"--json '{"text": "late"}' shop/orders/4/notes"#,
                r#"201 {"text":"late","id":1,"order_id":4}"#,
            ),
            ("shop/orders/6/notes", "200 []"),
            ("shop/orders/99/notes", "404"),
        ];
        (0..2).for_each(|_| _ = answers(lab, contract.clone(), &cases));
        assert_eq!(lab.read("home/shop/orders.json"), orders);
        lab.write("home/shop/notes.json", "{}");
        assert_has(
            &lab.start(contract, "true").wait().exits(125).stderr,
            "notes.json is not a list of objects",
        );
    });
}

#[test]
fn an_openapi_file_gives_the_routes_the_bodies_and_the_first_records() {
    as_plain_user(|lab| {
        lab.write("home/pets/openapi.yaml", include_str!("fixtures/openapi.yaml"));
        let cases = [
            ("pets/v1/pets", r#"200 [{"id":7,"name":"Rex"}]"#),
            (r#"--json '{"name": "Tom", "age": null}' pets/v1/pets"#, "201"),
            ("pets/v1/pets/8", r#"200 {"name":"Tom""#),
            (r#"--json '{"age": 2}' pets/v1/pets"#, "422"),
            (r#"--json '{"name": "Tom", "age": 0}' pets/v1/pets"#, "422"),
            (r#"--json '{"name": "Ask", "born": "NO"}' pets/v1/pets"#, "201"),
            (r#"--json '{"name": "Ask", "born": "01"}' pets/v1/pets"#, "201"),
            (r#"--json '{"name": "Ask", "born": false}' pets/v1/pets"#, "422"),
            ("--json {} pets/v1/pets/7/visits", r#"201 {"id":1,"pet_id":7}"#),
            ("-X DELETE pets/v1/pets/7", "405"),
            ("pets/v1/visits", "404"),
        ];
        answers(lab, json!({ "services": { "pets": { "use": "api", "workspace": "pets" } } }), &cases);
    });
}

#[test]
fn one_seed_gives_every_service_the_same_people_on_reserved_domains() {
    as_plain_user(|lab| {
        let kinds = ["wiki", "tickets", "chat", "sheet"];
        let services: Value = kinds.iter().map(|kind| (*kind, json!({ "use": kind }))).collect();
        let script = "curl -sf wiki/people tickets/people chat/people sheet/people wiki/pages tickets/tickets tickets/comments chat/channels/2/messages sheet/sheets/1/rows";
        let read = |seed| {
            lab.run(json!({ "services": services, "allow": kinds, "seed": seed }), script).exits(0).stdout
        };
        let first = read("a");
        assert!(first == read("a") && first != read("b"));
        let lists: Vec<&str> = first.lines().collect();
        assert!(lists.len() == 9 && lists.iter().all(|list| list.len() > 500) && lists[..4] == [lists[0]; 4]);
        for address in first.split('"').filter(|word| word.contains('@')) {
            assert!(
                address.ends_with(".test")
                    && (lists[0].contains(address) || address.starts_with("accounts@")),
                "{address}"
            );
        }
    });
}

#[test]
fn a_prepared_workspace_is_made_once_and_no_run_changes_it() {
    as_each_user(|lab| {
        let prepare = "cat seed /proc/sys/kernel/random/uuid > state.json; test -z \"$PROOFRANGE_PASSWORD\"";
        let gives = json!({ "LOGIN": "${name}:${password}" });
        let service = json!({ "use": "site", "workspace": "seeds", "prepare": prepare, "gives": gives });
        let verify = json!([{ "in": "store", "command": "echo spoilt > state.json" }]);
        let contract = json!({ "services": { "store": service }, "allow": ["store"], "verify": verify });
        let read = |seed: &str| {
            lab.write("home/seeds/seed", seed);
            let ran = lab.run(contract.clone(), "curl -s store/state.json; echo $LOGIN").exits(0);
            (ran.lines()[0].to_owned(), ran.lines()[1].to_owned())
        };
        let [first, second, third] = ["a", "a", "b"].map(read);
        assert!(first.0 == second.0 && first.0.starts_with('a') && third.0.starts_with('b'));
        assert!(first.1 != second.1 && first.1.starts_with("store:") && first.1.len() > 20);
        let mut other = contract.clone();
        merge(&mut other, json!({ "allow": [] }));
        assert_eq!(lab.run(other.clone(), "echo $LOGIN").stdout, "\n");
        merge(&mut other, json!({ "services": { "store": { "prepare": "echo no seed; exit 3" } } }));
        assert_has(&lab.start(other, "true").wait().exits(125).stderr, "no seed");
    });
}

#[test]
fn gmail_lists_gets_and_sends_for_googles_own_client() {
    as_plain_user(|lab| {
        let path = crate::agents::install(lab);
        lab.write(
            "home/box/1.eml",
            "From: Ada <ada@example.test>\nTo: me@example.test\nSubject: Lunch\n\nAt noon?\n",
        );
        lab.write("home/box/2.eml", include_str!("fixtures/attached.eml"));
        let gmail = json!({ "use": "gmail", "workspace": "box", "names": "gmail.googleapis.com" });
        let verify = json!([{ "in": "gmail", "command": "cat sent/1.eml", "contains": "Noon it is" }]);
        let script = format!("{} $F/gmail.py", lab.text("agents/sdk/bin/python"));
        let file = lab.contract(
            json!({ "services": { "gmail": gmail }, "allow": ["gmail"], "verify": verify }),
            &script,
        );
        let ran = lab.start_with(&["env", &path], &file).wait().exits(0);
        assert_eq!(
            ran.lines(),
            [
                "Café prices|Lunch",
                "Lunch",
                "Café prices",
                "prices.csv tea,3",
                "Re: Lunch",
                "400",
                "404",
                "400"
            ]
        );
    });
}

#[test]
fn the_feed_holds_seeded_logs_and_those_of_the_services_that_it_names() {
    as_plain_user(|lab| {
        lab.write(
            "home/old/vpn.jsonl",
            "{\"time\": \"2026-03-02T09:00:00Z\", \"user\": \"ada\"}\n\nplain words\n",
        );
        let job = |line: &str| json!({ "command": line, "once": true });
        let services = json!({
            "cron": job(r#"echo '{"service": "other", "level": "error"}' >&2; printf 'Disk FULL'"#),
            "secret": job("echo unfed"),
            "logs": { "use": "logs", "workspace": "old", "feed": "cron", "after": ["cron", "secret"], "health": "curl -s 'localhost:8000/logs?offset=3' | grep -q id" },
        });
        let cases = [
            ("'logs/logs?user=ada'", r#"200 [{"id":1,"service":"vpn""#),
            ("'logs/logs?until=2026-03-03&after=1'", "200 []"),
            ("'logs/logs?service=vpn&after=1'", r#"200 [{"id":2,"service":"vpn","line":"plain words"}]"#),
            ("'logs/logs?service=cron&q=disk+full&since=2026-04'", r#"200 [{"id""#),
            ("'logs/logs?service=cron&stream=stderr&level=error'", r#"200 [{"id""#),
            ("'logs/logs?service=other'", "200 []"),
            ("'logs/logs?q=unfed'", "200 []"),
            ("-X DELETE logs/logs/1", "405"),
        ];
        answers(lab, json!({ "services": services }), &cases);
        let sick = json!({ "use": "logs", "health": "echo no index yet; false", "ready_within": "1s" });
        assert_has(
            &lab.start(json!({ "services": { "logs": sick } }), "true").wait().exits(125).stderr,
            "    no index yet",
        );
    });
}

#[test]
fn a_folder_is_read_as_people_save_it_and_a_long_log_is_whole() {
    as_plain_user(|lab| {
        lab.write("home/data/B.JSON", r#"[{"id": 1}]"#);
        lab.write("home/data/3.EML", "From: a@b.test\nTo: c@d.test\nSubject: Three\n\nHello\n");
        for hidden in ["._a.json", "._3.EML", "._app.log"] {
            lab.write(&format!("home/data/{hidden}"), b"\0\x05\x16\x07\xff");
        }
        lab.write(
            "home/data/app.LOG",
            format!("first\n{}last\n", format!("{}\n", "x".repeat(9_999)).repeat(3800)),
        );
        let services: Value = ["api", "gmail", "logs"]
            .into_iter()
            .map(|kind| (kind, json!({ "use": kind, "workspace": "data" })))
            .collect();
        let verify = json!([{ "in": "api", "command": "grep new B.JSON && test ! -e B.json" }]);
        let cases = [
            ("api", r#"200 {"B":"/B"}"#),
            (r#"--json '{"new": 1}' api/B"#, "201"),
            ("gmail/gmail/v1/users/me/messages?q=Three", r#"200 {"messages":[{"#),
            ("logs/logs?limit=1", r#"200 [{"id":1,"service":"app","line":"first"}]"#),
            ("'logs/logs?after=3801&limit=1'", r#"200 [{"id":3802,"service":"app","line":"last"}]"#),
        ];
        answers(lab, json!({ "services": services, "verify": verify }), &cases);
    });
}

#[test]
fn a_long_number_stays_whole_and_a_sender_is_found_by_an_encoded_name() {
    as_plain_user(|lab| {
        let (long, next) = ("12345678901234567890123", "12345678901234567890124");
        lab.write("home/data/accounts.json", format!(r#"[{{"id": 1, "iban": {long}, "rate": 1.50}}]"#));
        lab.write(
            "home/box/1.eml",
            "From: =?UTF-8?Q?Zo=C3=AB?= <z@example.test>\nSubject: Lunch\n\nAt noon?\n",
        );
        let services = json!({ "bank": { "use": "api", "workspace": "data" }, "mail": { "use": "gmail", "workspace": "box" } });
        let verify = json!([{ "in": "bank", "command": "cat accounts.json", "contains": format!(r#""iban": {next}"#) }]);
        let search = |words: &str| format!("mail/gmail/v1/users/me/messages?q={words}");
        let cases = [
            (format!("bank/accounts?iban={long}"), format!(r#"200 [{{"id":1,"iban":{long},"rate":1.50}}]"#)),
            (format!("bank/accounts?iban={next}"), "200 []".to_owned()),
            (format!(r#"bank/accounts -d '{{"iban": {next}}}'"#), format!(r#"201 {{"iban":{next},"id":2}}"#)),
            (search("from:Zo%C3%AB"), r#"200 {"messages":[{"#.to_owned()),
            (search("from:Ada"), r#"200 {"resultSizeEstimate":0}"#.to_owned()),
        ];
        let cases = cases.each_ref().map(|(asked, wanted)| (asked.as_str(), wanted.as_str()));
        answers(lab, json!({ "services": services, "verify": verify }), &cases);
    });
}
