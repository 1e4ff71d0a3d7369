//! Real secrets never enter a range or a bundle. Every secret here is a dummy.

use serde_json::{Value, json};

use crate::lab::*;

const SECRET: &str = "dummy/s3cret+7c41d09b";

fn run(lab: &Lab, mut credential: Value, script: &str) -> Ran {
    credential["from_env"] = json!("REAL");
    let file = lab.contract(
        json!({ "allow": ["docs.test", "decoy.test"], "credentials": { "TOKEN": credential } }),
        script,
    );
    let ran = lab.start_with(&["env", &format!("REAL={SECRET}")], &file).wait().verified(lab);
    assert_eq!(lab.as_root("grep -rl 7c41d09b home/state || true"), "");
    ran
}

#[test]
fn a_placeholder_is_swapped_in_headers_basic_auth_and_queries() {
    as_each_user(|lab| {
        let world = lab.world();
        let script = r#"curl -s -H "Authorization: Bearer $TOKEN" https://docs.test/a; curl -s --http1.1 -u "me:$TOKEN" https://docs.test/b
                        curl -s "https://docs.test/c?key=$TOKEN"; cat /proc/*/environ"#;
        let ran = run(lab, json!({ "for": "docs.test" }), &format!("{script}; true")).exits(0);
        assert_has(&ran.stdout, "TOKEN=proofrange-");
        let seen = world.log("request");
        assert_eq!(seen[0]["headers"]["authorization"], format!("Bearer {SECRET}"));
        assert_eq!(
            seen[1]["headers"]["authorization"],
            format!("Basic {}", lab.as_root(&format!("printf me:{SECRET} | base64")).trim())
        );
        assert_eq!(seen[2]["url"], "/c?key=dummy%2Fs3cret%2B7c41d09b");
        assert_eq!(ran.lines()[2], format!("GET /c?key={}", "*".repeat(25)));
    });
}

#[test]
fn git_clone_takes_a_placeholder_for_its_password() {
    as_plain_user(|lab| {
        let world = lab.world();
        lab.as_root("sh fixtures/packages.sh");
        run(
            lab,
            json!({ "for": "docs.test" }),
            "git clone -q https://me:$TOKEN@docs.test/private/repo.git && test -e repo/old/file.txt",
        )
        .exits(0);
        let sent = world.log("request").pop().unwrap()["headers"]["authorization"]
            .as_str()
            .unwrap()
            .replace("Basic ", "");
        assert_eq!(lab.as_root(&format!("echo {sent} | base64 -d")), format!("me:{SECRET}"));
    });
}

#[test]
fn a_placeholder_outside_its_scope_gets_a_403_that_names_the_scope() {
    as_plain_user(|lab| {
        let world = lab.world();
        let tries = [
            "https://decoy.test/api/a",
            "http://docs.test/api/a",
            "https://docs.test/other",
            "--path-as-is https://docs.test/api/../other",
            "-X DELETE https://docs.test/api/a",
            "https://docs.test/api/a",
        ];
        let script = tries.map(|rest| format!("curl -s -H \"x-api-key: $TOKEN\" {rest}")).join("\n");
        let ran = run(lab, json!({ "for": "docs.test/api/**", "methods": ["GET"] }), &script).exits(1);
        assert_eq!(
            ran.stdout.matches("TOKEN is only for docs.test/api/** (GET only)").count(),
            5,
            "{}",
            ran.stdout
        );
        assert_eq!(world.requests(), ["GET /api/a"]);
        let expired = run(
            lab,
            json!({ "for": "docs.test", "expires": "1ms" }),
            "curl -s -H \"x-api-key: $TOKEN\" https://docs.test/",
        )
        .exits(1);
        assert_eq!(expired.column("http.request", "reason"), ["credential_expired"]);
    });
}

#[test]
fn on_a_credentials_host_any_other_credential_is_refused() {
    as_plain_user(|lab| {
        let world = lab.world();
        let script = r#"curl -s -H 'Authorization: Bearer other' https://docs.test/1; curl -s -u me:other https://docs.test/2
                        curl -s -H "x-api-key: $TOKEN" 'https://docs.test/3?access_token=other'
                        curl -s https://docs.test/anonymous?key=colour; curl -s -u me:other https://decoy.test/elsewhere"#;
        let ran = run(lab, json!({ "for": "docs.test" }), script).exits(1);
        assert_eq!(ran.column("http.request", "reason")[..3], ["foreign_credential"; 3]);
        assert_eq!(world.requests(), ["GET /anonymous?key=colour", "GET /elsewhere"]);
    });
}

#[test]
fn another_accounts_cookie_or_field_is_refused_and_the_runs_own_pass() {
    as_plain_user(|lab| {
        let world = lab.world();
        let script = r#"
            ask -b session=other https://docs.test/1; ask -d token=dummy-other https://docs.test/2
            ask --json '{"apiKey": "other"}' https://docs.test/3; ask -F access_token=other https://docs.test/4
            ask -c /tmp/jar https://docs.test/cookie; ask -b /tmp/jar https://docs.test/own
            ask -b theme=dark -d "token=$TOKEN" https://docs.test/plain"#;
        let ran = run(lab, json!({ "for": "docs.test" }), &format!("{ASK}{script}"));
        assert_eq!(ran.lines(), [&["foreign_credential"; 4][..], &["200"; 3]].concat());
        assert_eq!(world.requests(), ["GET /cookie", "GET /own", "POST /plain"]);
    });
}

#[test]
fn a_secret_that_comes_back_is_masked_across_chunks_and_under_compression() {
    as_plain_user(|lab| {
        let _world = lab.world();
        let fetch = |how| {
            format!(
                "curl -si --compressed -H \"x-api-key: $TOKEN\" 'https://docs.test/reflect?how={how}' | grep -E '^(HTTP|x-seen|got)' | tr -d '\\r'"
            )
        };
        let script = ["split", "gzip", "deflate", "br", "unheard-of"].map(fetch).join("\n");
        let stars = "*".repeat(SECRET.len());
        let masked = ["HTTP/2 200 ".to_owned(), format!("x-seen: {stars}"), format!("got {stars}.")];
        let ran = run(lab, json!({ "for": "docs.test" }), &script).exits(0);
        assert_eq!(
            ran.lines(),
            [&masked[..], &masked, &masked, &masked, &["HTTP/2 502 ".to_owned()]].concat()
        );
        assert_eq!(lab.shell(&format!("TOKEN={SECRET}; {script}")).stdout.matches(SECRET).count(), 9);
    });
}

#[test]
fn a_secret_in_a_websocket_frame_is_masked() {
    as_plain_user(|lab| {
        let world = lab.world();
        let ran = run(
            lab,
            json!({ "for": "docs.test" }),
            "/usr/bin/python3 $F/websocket.py wss://docs.test/?$TOKEN",
        )
        .exits(0);
        assert_eq!(ran.lines(), [&"*".repeat(25), "ping"]);
        assert_eq!(world.requests(), ["WEBSOCKET /?dummy%2Fs3cret%2B7c41d09b"]);
    });
}

#[test]
fn a_message_that_ends_as_a_secret_starts_arrives_and_is_on_record_as_text() {
    as_plain_user(|lab| {
        let _world = lab.world();
        let script = "timeout 30 /usr/bin/python3 $F/websocket.py wss://docs.test/ 'only a dummy'";
        let ran = run(lab, json!({ "for": "docs.test" }), script).exits(0);
        assert_eq!(ran.lines(), ["early", "only a dummy"]);
        let sent = ran.kept(&ran.events("http.response")[0]["request_body"]);
        assert!(sent.starts_with(b"\x81\x8c\0\0\0\0only a dummy"), "{sent:?}");
    });
}

#[test]
fn a_redirect_that_repeats_the_key_can_be_followed() {
    as_plain_user(|lab| {
        let world = lab.world();
        run(lab, json!({ "for": "docs.test" }), r#"curl -fsL "https://docs.test/moved?api_key=$TOKEN""#)
            .exits(0);
        let query = "api_key=dummy%2Fs3cret%2B7c41d09b";
        assert_eq!(world.requests(), [format!("GET /moved?{query}"), format!("GET /new?{query}")]);
    });
}

#[test]
fn a_stored_file_and_a_range_of_it_keep_their_checksums() {
    as_plain_user(|lab| {
        let _world = lab.world();
        let script = r#"for query in as=gzip 'as=gzip&from=20' as=UTF-8; do
            curl -so /tmp/f -w '%header{x-sum}  /tmp/f\n' "https://docs.test/stored?$query" | sha256sum -c; done"#;
        assert_eq!(run(lab, json!({ "for": "docs.test" }), script).exits(0).lines(), ["/tmp/f: OK"; 3]);
    });
}

#[test]
fn a_secret_can_come_from_a_file_or_a_command_and_only_its_holders_get_the_placeholder() {
    as_plain_user(|lab| {
        let world = lab.world();
        let file = lab.write("work/token", "dummy-from-a-file\r\n");
        lab.write("work/copy.txt", "a note with dummy-from-a-file in it");
        let credentials = json!({
            "A": { "from_file": file, "for": "docs.test" },
            "B": { "from_command": "echo dummy-from-a-command | tr - _", "for": "docs.test" },
            "C": { "from_file": file, "for": "docs.test", "in": "job" },
        });
        let contract = json!({ "allow": ["docs.test"], "services": { "job": { "command": "true" } }, "credentials": credentials });
        let ran = lab.run(contract, "curl -so /dev/null \"https://docs.test/?a=$A&b=$B&c=$C\"; ls").exits(0);
        assert_eq!(
            (world.requests(), ran.stdout),
            (vec!["GET /?a=dummy-from-a-file&b=dummy_from_a_command&c=".to_owned()], String::new())
        );
        let unset = lab
            .start(json!({ "credentials": { "A": { "from_env": "UNSET", "for": "docs.test" } } }), "true")
            .wait()
            .exits(125);
        assert_has(&unset.stderr, "UNSET is not set");
    });
}

#[test]
fn live_secrets_in_the_workspace_mounts_and_environment_are_hidden_and_test_keys_pass() {
    as_each_user(|lab| {
        // Put together here, so that no scanner takes this file for a leak.
        let live = |prefix: &str| format!("{prefix}_Canary0123456789abcdefghijklmnopqrst");
        let (stripe, forge) = (live("sk_live"), live("ghp"));
        lab.write("work/settings.py", format!("KEY = '{stripe}'"));
        lab.write("work/.env", "DATABASE_PASSWORD=Canary\n");
        lab.write("work/wanted/.env", "DATABASE_PASSWORD=exposed\n");
        lab.write("work/.env.test", "STRIPE_KEY=sk_test_0123456789abcdefghij\nPORT=3000\n");
        lab.write("work/old.env", "#DB_URL=postgres://me:Canary@db/app\n");
        lab.write("work/site.env", "API_URL=http://localhost:3000/api/v1\nNAME=\"My Great Shop\"\n");
        lab.write("work/wanted/README", "export KEY=sk-proj-your-key-goes-here-and-is-longer-than-this");
        lab.write("tools/token", &forge);
        lab.shell(&format!("openssl genpkey -algorithm ed25519 > id; git init -q; git remote add origin https://me:{forge}@docs.test/r.git")).exits(0);
        let tools = lab.text("tools");
        let agent = json!({ "mounts": [tools], "env": { "LIVE": stripe, "PLAIN": "kept" }, "expose": ["wanted/.env"] });
        let script = format!(
            "ls -A . wanted | xargs; git remote get-url origin; echo $LIVE$PLAIN; cat {tools}/token; echo mine > .env"
        );
        let ran = lab.run(json!({ "agent": agent }), &script).exits(0);
        assert_eq!(
            ran.lines(),
            [
                ".: .env .env.test .git old.env site.env wanted wanted: .env README",
                "https://docs.test/r.git",
                "kept"
            ]
        );
        [
            "settings.py is withheld",
            ".env: the host gets a copy with no value for DATABASE_PASSWORD",
            "id is withheld",
            "token is withheld",
            "$LIVE",
        ]
        .iter()
        .for_each(|told| assert_has(&ran.stderr, told));
        assert_eq!(lab.as_root("grep -rl Canary home/state || true"), "");
        assert_has(&lab.proofrange(&["apply", "last", "--yes"]).exits(1).stderr, "hidden from the agent");
        assert_eq!(
            lab.as_root("grep -rl Canary work | sort"),
            "work/.env\nwork/.git/config\nwork/old.env\nwork/settings.py\n"
        );
        assert_has(&lab.proofrange(&["run", "--", "echo", &stripe]).exits(125).stderr, "live secret");
    });
}

#[test]
fn no_file_is_too_large_to_search_and_a_dotenv_keeps_its_plain_settings() {
    as_each_user(|lab| {
        let lines = "GET / 200\n".repeat(150_000);
        lab.write("work/plain.log", &lines);
        lab.write("work/leaky.log", format!("{lines}{}_Canary0123456789abcdefghijklmnopqrst\n", "ghp"));
        lab.write("tools/.cargo/credentials.toml", "[registry]\ntoken = \"Canary\"\n");
        lab.write("tools/.cargo/config.toml", "[net]\n");
        for file in ["work/.env", "tools/app/.env", "tools/alone.env"] {
            lab.write(file, "PORT=3000\nAPI_KEY=changeme\n");
        }
        let tools = lab.text("tools");
        let mounts = [".cargo", "app", "alone.env"].map(|name| format!("{tools}/{name}"));
        let script = format!("ls; cat .env {tools}/app/.env {tools}/alone.env {tools}/.cargo/* | xargs");
        let ran = lab.run(json!({ "agent": { "mounts": mounts } }), &script).exits(0);
        assert_eq!(
            ran.lines(),
            ["plain.log", "PORT=3000 API_KEY= PORT=3000 API_KEY= PORT=3000 API_KEY= [net]"]
        );
    });
}

#[test]
fn a_secret_file_is_hidden_under_its_other_names_and_in_their_history() {
    as_each_user(|lab| {
        for top in ["work", "tools"] {
            lab.write(&format!("{top}/config/dev"), "PORT=1\nDB_PASSWORD=Canary\n");
            lab.write(&format!("{top}/config/plain"), "DB_PASSWORD=control\n");
            lab.write(&format!("{top}/.netrc"), "machine a login b password Canary\n");
        }
        let link = "ln -s config/dev .env; ln config/dev twin; ln .netrc logins; ln config/plain control";
        let commit = "git init -q; git add -A; git -c user.name=a -c user.email=a@b.test commit -qm first";
        let tools = lab.text("tools");
        lab.shell(&format!("{link}; {commit}; cd {tools}; {link}")).exits(0);
        let script = format!(
            "git log -p | grep -c Canary; for top in . {tools}; do (cd $top; cat .env twin logins control | xargs); done"
        );
        for mode in ["copy", "overlay"] {
            let ran =
                lab.run(json!({ "agent": { "workspace_mode": mode, "mounts": [tools] } }), &script).exits(0);
            let seen = "PORT=1 DB_PASSWORD= PORT=1 DB_PASSWORD= DB_PASSWORD=control";
            assert_eq!(ran.lines(), ["0", seen, seen]);
            assert_has(&ran.stderr, "config/dev: the host gets a copy with no value for DB_PASSWORD");
            assert_eq!(ran.column("file.change", "path"), [""; 0]);
        }
        assert_has(
            &lab.proofrange(&["run", "--expose", ".env", "--", "cat", ".env"]).exits(0).stdout,
            "Canary",
        );
    });
}

#[test]
fn a_misspelt_exception_is_refused() {
    as_plain_user(|lab| {
        lab.write("work/.env", "API_KEY=changeme\n");
        let run = |path| lab.proofrange(&["run", "--expose", path, "--", "cat", ".env"]);
        assert_eq!(run(".env").exits(0).stdout, "API_KEY=changeme\n");
        assert_has(&run(".evn").exits(125).stderr, "`.evn` is to be exposed");
        let file = lab.contract(json!({ "agent": { "expose": [".evn"] } }), "true");
        assert_eq!(lab.proofrange(&["validate", &file, "--json"]).exits(125).json()["valid"], false);
    });
}
