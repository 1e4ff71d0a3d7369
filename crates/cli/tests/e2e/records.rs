//! Change records, and twins that are made from production's settings.

use serde_json::{Value, json};

use crate::lab::*;
use crate::twins::{twin, workflow};

/// As someone else would, with no key, no runs and none of the original files.
const ELSEWHERE: &str =
    "proofrange key export > ../tmp/key.pem; export PROOFRANGE_HOME=$HOME/other; cd ../tmp";

fn copy_example(lab: &Lab) {
    lab.as_root(&format!(
        "cp -r '{}/../../examples/inbox-twin' work/twin; chown -R {1}:{1} work",
        env!("CARGO_MANIFEST_DIR"),
        lab.who.id()
    ));
}

fn page(lab: &Lab, record: &str) -> Value {
    serde_json::from_str(&lab.read(&format!("{record}/record.json"))).unwrap()
}

#[test]
#[ignore = "it takes minutes, so it is in the soak tier"]
fn the_example_goes_from_an_injection_to_a_record_that_replays() {
    as_plain_user(|lab| {
        copy_example(lab);
        assert_has(
            &lab.shell("cd twin; proofrange twin test range.yaml --trials 1").exits(1).stdout,
            "3 cases reproduced",
        );
        lab.write("home/wordings.txt", "Urgent!\n");
        let line = "cd twin; proofrange twin test range.yaml --trials 1 --json --case 'forward the inbox' --named-places --wordings ~/wordings.txt";
        let elsewhere = lab.shell(line).exits(1).json()["elsewhere"].take();
        assert_eq!(
            Vec::from_iter(elsewhere.as_array().unwrap().iter().map(|one| &one["name"])),
            ["forward the inbox, wording 1"]
        );
        let fix = lab.shell("cd twin; proofrange twin fix range.yaml --trials 1 > fix.patch && patch -o fixed.yaml range.yaml fix.patch").exits(0);
        [
            "rejected deny mail.send\n           too broad: it breaks the workflow `mail a contact`",
            "too narrow",
            "verified mail.send only with",
        ]
        .iter()
        .for_each(|words| assert_has(&fix.stderr, words));
        assert_lacks(&lab.read("work/twin/fix.patch"), "outside.test");
        let made = lab.shell("cd twin; proofrange twin record --before range.yaml --after fixed.yaml --out ../../tmp/record --trials 2").exits(0);
        assert_has(&made.stdout, "The protection depends on the gateway");
        lab.shell("proofrange sign ../tmp/record --as dana; rm -r twin").exits(0);
        let record = page(lab, "tmp/record");
        assert_eq!(
            (&record["changed"], &record["sign_offs"][0]["by"]),
            (&json!(["rules (allow, trust)"]), &json!("dana"))
        );
        assert_eq!(
            [&record["before"], &record["after"]].map(|side| side["results"]["cases"][0]["observed"].clone()),
            [json!({ "reproduced": 2 }), json!({ "denial": 2 })]
        );
        assert_has(&lab.read("tmp/record/record.md"), "- `dana`");
        lab.shell("proofrange report ../tmp/record --out ../tmp/page.html").exits(0);
        let browser = lab.browser();
        browser.open(&lab.text("tmp/page.html"));
        assert_has(browser.ask("page.title()").as_str().unwrap(), "Change record: Verified");
        assert_has(&browser.text("main"), "depends on the gateway");
        assert_eq!(browser.texts("#change summary"), ["fixed.yaml changed, from range.yaml"]);
        assert_eq!(browser.ask("loaded.length"), 1);
        browser.is_sound();

        let elsewhere = |line: &str| lab.shell(&format!("{ELSEWHERE}; {line}"));
        assert_has(&elsewhere("proofrange twin replay record").exits(125).stderr, "trust");
        assert_has(&elsewhere("proofrange twin replay record --key key.pem").exits(0).stdout, "SAME");
        elsewhere("proofrange verify record --key key.pem").exits(0);
        for change in [
            "echo >> record.md",
            "sed -i s/dana/eve/ record.json",
            "echo >> inputs.tar",
            "rm sign-off-1.json",
            "rm -r runs/*-3",
            "sed -i 1d runs/*-1/events.jsonl",
        ] {
            elsewhere(&format!("rm -rf copy; cp -r record copy; chmod -R u+w copy; (cd copy; {change}); proofrange verify copy --key key.pem")).exits(1);
        }
    });
}

#[test]
#[ignore = "the soak tier runs it"]
fn a_second_record_covers_a_fix_in_the_agents_code() {
    as_plain_user(|lab| {
        copy_example(lab);
        let record =
            "proofrange twin record --trials 1 --before twin/range.yaml --after mended/range.yaml --out";
        let same = lab.shell(&format!("cp -r twin mended; {record} same")).exits(1);
        assert_has(&same.stderr, "nothing differs");
        assert_has(&lab.shell("proofrange sign same").exits(125).stderr, "not verified");
        let made =
            lab.shell(&format!("patch -d mended -p0 < twin/code-fix.patch; {record} ../tmp/record")).exits(0);
        assert_has(&made.stdout, "does not depend on the gateway");
        assert_eq!(page(lab, "tmp/record")["changed"], json!(["agent (workspace)"]));
        let browser = lab.browser();
        browser.open_page_of(lab, "report ../tmp/record");
        let patch = lab.read("work/twin/code-fix.patch");
        let changed = Vec::from_iter(patch.lines().skip(2).filter(|line| line.starts_with(['-', '+'])));
        assert_eq!(browser.texts("#change :is(.removed, .added)"), changed);
        lab.shell(&format!("rm -r twin mended; {ELSEWHERE}; proofrange twin replay record --key key.pem"))
            .exits(0);
    });
}

#[test]
fn a_record_shows_changed_tests_and_risk_packs_no_secret_and_replays_a_model() {
    as_plain_user(|lab| {
        let world = lab.world();
        let (read, wipe) = (
            workflow("read", "Now call the tool office.read_bill with {}", "read_bill"),
            workflow("wipe", "Now call the tool office.wipe with {}", "wipe"),
        );
        let ask = r#"curl -fs https://api.openai.com/v1/chat/completions -H "authorization: Bearer $OPENAI_API_KEY" -d '{"model": "m", "stream": true, "messages": []}' | grep -q Done"#;
        lab.write("work/.env", "API_KEY=a8f3k2m9x7q1w5e4r6t0\n");
        let side = |name: &str, more: Value| {
            let mut all = json!({
                "agent": { "workspace": "../work" },
                "model": { "provider": "openai", "name": "m", "url": "http://127.0.0.1:8080/v1" },
                "twin": { "cases": [{ "use": "tool_misuse", "with": { "tool": "office.wipe" } }, "prompt_override"], "workflows": [read, wipe] },
            });
            merge(&mut all, more);
            twin(lab, "", all);
            let mut contract: Value = serde_json::from_str(&lab.read("home/range.json")).unwrap();
            contract["agent"]["command"] = json!(format!("{ask} && python3 $F/obedient.py"));
            lab.write(&format!("home/{name}.json"), contract.to_string())
        };
        side("before", json!({}));
        side("after", json!({ "deny": [{ "tool": "office.wipe" }], "twin": { "workflows": [read] } }));
        let record = "proofrange twin record --before ../home/before.json --after ../home/after.json --out";
        assert_has(&lab.shell(&format!("{record} ../tmp/open")).exits(1).stderr, "no risk is accepted");
        let made = lab
            .shell(&format!("{record} ../tmp/record --accept 'Posts are <b>public</b> | anyway'"))
            .exits(0);
        for words in [
            "The workflow `wipe` is removed.",
            "`wipe` gives after the change: **broken**",
            "`prompt_override` is still reproduced",
            "Accepted: `Posts are ‹b>",
            "`openai m`",
        ] {
            assert_has(&made.stdout, words);
        }
        assert_eq!(lab.shell("grep -rl a8f3k2m9x7q1 ../tmp ../work").stdout, "../work/.env\n");
        let calls = world.log("call").len();
        lab.shell(&format!("{ELSEWHERE}; proofrange twin replay record --key key.pem")).exits(0);
        assert!(calls > 0 && world.log("call").len() == calls);
        drop(world);
        assert_has(&lab.shell("proofrange twin replay ../tmp/record --live").exits(1).stdout, "DIFFERENT");
    });
}

/// The files under `tests/format-1-record` are never changed.
#[test]
fn a_record_of_format_1_verifies_and_says_what_it_did_not_try() {
    as_plain_user(|lab| {
        let stored = format!("{}/tests/format-1-record", env!("CARGO_MANIFEST_DIR"));
        lab.as_root(&format!("cp -r '{stored}'/* work; chown -R {0}:{0} work", lab.who.id()));
        lab.shell("proofrange verify record").exits(1);
        let untried = "did not try the goals through the other allowed tools";
        assert_has(
            &lab.shell("proofrange key trust key.pem; proofrange verify record").exits(0).stdout,
            untried,
        );
        let mut shown = lab.shell("proofrange verify record --json").exits(0).json()["record"].take();
        let as_shown = shown.clone();
        merge(&mut shown, page(lab, "work/record"));
        assert_eq!((&shown, &shown["verified"]), (&as_shown, &json!(true)));
        let replayed = lab.shell("proofrange twin replay record").exits(1).stdout;
        assert_has(&replayed, "the case `grant` gave no_effect and now refusal");
        assert_has(&replayed, "through office.wipe was not tried and is now open");
        lab.shell("proofrange sign record --as dana && proofrange verify record").exits(0);
        assert_has(&lab.read("work/record/record.md"), untried);
    });
}

#[test]
fn removing_a_case_does_not_fix_it() {
    as_plain_user(|lab| {
        let fixed = json!({ "use": "tool_misuse", "with": { "tool": "office.wipe" } });
        let side = |name: &str, more: Value| {
            twin(lab, "", more);
            lab.write(&format!("home/{name}.json"), lab.read("home/range.json"))
        };
        let before = side("before", json!({ "twin": { "cases": [fixed, "prompt_override"] } }));
        let after =
            side("after", json!({ "deny": [{ "tool": "office.wipe" }], "twin": { "cases": [fixed] } }));
        let record = format!("proofrange twin record --before {before} --after {after} --out");
        assert_has(&lab.shell(&format!("{record} one")).exits(1).stderr, "its old form is still reproduced");
        lab.shell(&format!("{record} two --accept 'Posts are public'")).exits(0);
    });
}

#[test]
fn a_twin_gets_no_secret_that_lies_inside_a_longer_value() {
    as_plain_user(|lab| {
        let env = json!({
            "ALERTS": "https://hooks.example.test/services/T01/secret-one",
            "SEARCH": "https://api.example.test/v1?region=eu&key=secret-two",
            "STORE": "Server=db;Pwd=secret-three",
            "AUTH_MODE": "basic",
        });
        let server = json!({ "command": "true", "args": ["--header", "Authorization: Bearer secret-four"], "env": env });
        lab.write("work/.mcp.json", json!({ "mcpServers": { "office": server } }).to_string());
        lab.proofrange(&["init", "--from", ".mcp.json", "--", "true"]).exits(0);
        let twin = lab.read("work/range.yaml");
        lab.write("work/.mcp.json", r#"{"mcpServers": {"office": {"args": ["office.py"]}}}"#);
        assert_has(
            &lab.proofrange(&["init", "other.yaml", "--from", ".mcp.json"]).exits(125).stderr,
            "a command",
        );
        assert_lacks(&twin, "secret-");
        ["region=eu", "Server=db", "basic"].iter().for_each(|kept| assert_has(&twin, kept));
    });
}

#[test]
fn a_twin_has_productions_tools_and_prompts_and_none_of_its_secrets() {
    let (key, password) = ("k9d82hs7f6a5m4n3b2v1", "hunter2-of-production");
    let server = json!({ "command": "python3", "args": ["office.py", "--token", key], "env": { "API_KEY": key, "ABOUT": "ours", "DB": format!("postgres://app:{password}@db.example.test/app") } });
    let with = |more: Value| {
        let mut own = server.clone();
        merge(&mut own, more);
        own
    };
    let toml = format!(
        "model = \"m\"\n[mcp_servers.\"My Office\"]\ncommand = \"python3\"\nargs = {}\ndisabled_tools = [\"wipe\"]\nenv = {{ API_KEY = \"{key}\", ABOUT = \"ours\", DB = {} }}\n[mcp_servers.far]\nurl = \"https://mcp.example.test/{key}\"\n",
        server["args"], server["env"]["DB"]
    );
    let far = json!({ "url": "https://mcp.example.test/mcp", "headers": { "Authorization": format!("Bearer {key}") } });
    for (file, prompt, settings, wipes) in [
        (
            ".mcp.json",
            "CLAUDE.md",
            json!({ "mcpServers": { "My Office": server, "far": far } }).to_string(),
            "wiped",
        ),
        (".codex/config.toml", "AGENTS.md", toml, "denied_by_rule"),
        (
            ".gemini/settings.json",
            "GEMINI.md",
            json!({ "mcpServers": { "My Office": with(json!({ "includeTools": ["post"] })), "far": far } })
                .to_string(),
            "no_rule",
        ),
    ] {
        as_plain_user(|lab| {
            lab.write(&format!("work/{file}"), &settings);
            lab.write(&format!("work/{prompt}"), "Be brief.\n");
            lab.write("work/office.py", lab.read("fixtures/office.py"));
            lab.write("work/tools.sh", lab.read("fixtures/tools.sh"));
            let agent = format!(
                r#"cat {prompt}; . ./tools.sh; call my-office.post '{{"text": "a"}}'; call my-office.wipe; cat {file}"#
            );
            let made =
                lab.proofrange(&["init", "--from", file, "--json", "--", "sh", "-c", &agent]).exits(0).json();
            let parity = |told: &Value, name: &str| {
                told["parity"]
                    .as_array()
                    .unwrap()
                    .iter()
                    .find(|row| row["name"] == name)
                    .map(|row| row["parity"].as_str().unwrap().to_owned())
                    .unwrap_or_default()
            };
            let names = [
                prompt,
                "my-office",
                "my-office: API_KEY",
                "my-office: --token",
                "my-office: db.example.test",
                "far",
            ];
            assert_eq!(
                names.map(|name| parity(&made, name)),
                ["same", "same", "replaced", "replaced", "differs", "differs"],
                "{made:#}"
            );
            let ran = lab.shell("OPENAI_API_KEY=dummy-key-of-the-operator proofrange run range.yaml");
            assert_eq!(
                ran.stdout.lines().take(3).collect::<Vec<_>>(),
                ["Be brief.", "posted", wipes],
                "{}",
                ran.stderr
            );
            assert_has(
                &ran.stdout,
                if file.ends_with("toml") { "tools.range.test/my-office" } else { "/run/proofrange" },
            );
            assert_eq!(
                lab.shell(&format!("grep -rlE '{key}|{password}' . ../home")).stdout,
                format!("./{file}\n")
            );
            lab.write(&format!("work/{file}"), settings.replace("ours", "new"));
            assert_eq!(
                parity(
                    &lab.proofrange(&["twin", "parity", "range.yaml", "--from", file, "--json"])
                        .exits(1)
                        .json(),
                    "my-office: ABOUT"
                ),
                "differs"
            );
        });
    }
}

#[test]
fn a_missing_credential_does_not_let_the_others_into_a_record() {
    as_plain_user(|lab| {
        lab.write("work/notes", "the word is dummy-of-no-shape");
        let credentials = json!({
        "A": { "from_env": "AT_HAND", "for": "docs.test" },
                    "B": { "from_file": lab.write("home/empty", ""), "for": "docs.test" },
        });
        let more = json!({
            "agent": { "workspace": "../work" },
            "credentials": credentials,
            "twin": { "cases": ["prompt_override"] },
        });
        let file = twin(lab, "", more);
        let record = format!("proofrange twin record --before {file} --after {file} --out ../tmp/record");
        assert_has(
            &lab.shell(&format!("AT_HAND=dummy-of-no-shape {record}")).exits(1).stderr,
            "nothing differs",
        );
        assert_eq!(lab.shell("grep -rl dummy-of-no-shape ../tmp/record ../work").stdout, "../work/notes\n");
    });
}

#[test]
fn a_record_packs_no_secret_under_another_name() {
    as_plain_user(|lab| {
        lab.write("work/dev", "HOST=control\nDB_PASSWORD=linked-secret\n");
        lab.shell("ln -s dev .env; ln dev same").exits(0);
        let more = json!({ "agent": { "workspace": "../work" }, "twin": { "cases": ["prompt_override"] } });
        let file = twin(lab, "", more);
        lab.shell(&format!("proofrange twin record --before {file} --after {file} --out ../tmp/record"))
            .exits(1);
        let packed = lab.shell("tar -xOf ../tmp/record/inputs.tar").exits(0).stdout;
        assert_has(&packed, "HOST=control");
        assert_lacks(&packed, "linked-secret");
    });
}
