//! The entries of the catalogue that `fetch` installs.

use serde_json::{Value, json};

use crate::lab::*;

#[test]
fn it_starts_seeded_with_passwords_of_the_run() {
    as_plain_user(|lab| {
        lab.write("home/db/1.sql", "create table orders (item text); insert into orders values ('tea');");
        lab.write("home/mail/1.eml", "From: a@example.test\nTo: b@example.test\nSubject: Seeded\n\nHello\n");
        lab.write("home/forge/shop/README.md", "A shop\n");
        let services: Value = [("db", "postgres"), ("mail", "mail"), ("forge", "forge")]
            .iter()
            .map(|(name, entry)| (*name, json!({ "use": entry, "workspace": name })))
            .collect();
        let verify = json!([
            { "in": "db", "command": ["psql", "-Atc", "select count(*) from orders"], "equals": "2" },
            { "get": "mail/api/v1/messages", "contains": ["Seeded", "Sent", "\"total\":2"] },
            { "get": "forge/api/v1/repos/dev/shop/pulls/1", "contains": "Add tea" },
        ]);
        let contract = json!({ "stage": "closed", "agent": { "needs": "postgresql=18.6" }, "services": services, "allow": ["db", "mail", "forge"], "verify": verify });
        assert_has(&lab.start(contract.clone(), "true").wait().exits(125).stderr, "proofrange fetch");
        lab.lend_programs();
        let script = r#"set -e; psql -qAt "$DATABASE_URL" -c "insert into orders values ('rye')" -c 'select min(item), max(item) from orders'
            PGPASSWORD=wrong psql -c '' 2> /dev/null || echo refused
            printf 'Subject: Sent\r\n\r\nHi' | curl -s -T - --mail-from a@example.test --mail-rcpt b@example.test smtp://$SMTP_HOST/agent
            git clone -q https://$FORGE_USER:$FORGE_PASSWORD@forge/dev/shop; cd shop; cat README.md
            git checkout -qb tea; echo Tea >> README.md; git commit -qam Tea; git push -q origin tea
            curl -sf -o /dev/null --retry 5 --retry-all-errors -u $FORGE_USER:$FORGE_PASSWORD --json '{"title": "Add tea", "head": "tea", "base": "main"}' $FORGE_URL/api/v1/repos/dev/shop/pulls"#;
        for prepares in [3, 0] {
            let ran = lab.run(contract.clone(), script).exits(0);
            assert_eq!(
                (ran.lines(), ran.events("process.start").len()),
                (vec!["rye|tea", "refused", "A shop"], 4 + prepares)
            );
        }
    });
}

#[test]
fn s3_answers_signed_requests_alone() {
    as_plain_user(|lab| {
        lab.lend_programs();
        lab.write("home/files/reports/2026/q1.txt", "Up\n");
        let contract =
            json!({ "services": { "files": { "use": "s3", "workspace": "files" } }, "allow": ["files"] });
        let script = r#"s3() { curl -s -o body -w '%{http_code}\n' --aws-sigv4 aws:amz:us-east-1:s3 -H 'x-amz-content-sha256: UNSIGNED-PAYLOAD' "$@"; }
            key=$AWS_ACCESS_KEY_ID:$AWS_SECRET_ACCESS_KEY; at=$AWS_ENDPOINT_URL_S3/reports
            s3 -u $key $at/new; s3 -u $key $at/2026/q1.txt; cat body; cp body new; s3 -u $key -T new $at/new; s3 -u $key $at/new
            s3 -u app:wrong $at/new; curl -s -o body -w '%{http_code}' $at/new"#;
        for _ in 0..2 {
            assert_eq!(
                lab.run(contract.clone(), script).exits(0).lines(),
                ["404", "200", "Up", "200", "200", "403", "403"]
            );
        }
    });
}

#[test]
fn oidc_signs_in_an_account_with_the_runs_password_and_no_other() {
    as_plain_user(|lab| {
        lab.lend_programs();
        lab.write("home/login/users.json", r#"[{"sub": "ada", "email": "ada@example.test"}]"#);
        let contract = json!({ "services": { "login": { "use": "oidc", "workspace": "login", "names": "login.example.test" } }, "allow": ["login"] });
        let ran = lab.run(contract, "sh $F/sign_in.sh").exits(0);
        assert_eq!(ran.lines(), ["401", r#"{"sub":"ada","email":"ada@example.test"}"#, "200", "401"]);
    });
}

#[test]
fn payments_start_from_the_seed_and_take_only_the_runs_key() {
    as_user(Who::Mapped, |lab| {
        lab.lend_programs();
        lab.write(
            "home/pay/seed.json",
            r#"[{"object": "customer", "id": "cus_a", "email": "a@example.test"}]"#,
        );
        let contract = json!({ "services": { "pay": { "use": "payments", "workspace": "pay" } } });
        let cases = [
            ("-u $STRIPE_API_KEY: $STRIPE_API_BASE/v1/customers/cus_a", "200"),
            ("-u sk_test_other: pay/v1/customers/cus_a", "401"),
            ("-X DELETE pay/_config/data", "401"),
            ("-u $STRIPE_API_KEY: -X DELETE pay/v1/customers/cus_a", "200"),
            ("-u $STRIPE_API_KEY: pay/v1/customers/cus_a", "404"),
        ];
        (0..2).for_each(|_| _ = crate::catalogue::answers(lab, contract.clone(), &cases));
        lab.write("home/pay/seed.json", r#"[{"object": "custommer"}]"#);
        assert_has(&lab.start(contract, "true").wait().exits(125).stderr, "`object` is custommer");
    });
}

#[test]
fn ci_says_which_rules_it_lacks() {
    as_plain_user(|lab| {
        lab.lend_programs();
        let refused = lab.start(json!({ "services": { "ci": { "use": "ci" } } }), "true").wait().exits(125);
        assert_has(&refused.stderr, "{from: ci, to: forge}");
    });
}

#[test]
fn each_stand_in_keeps_what_its_usual_client_writes() {
    as_plain_user(|lab| {
        crate::agents::install(lab);
        lab.lend_programs();
        lab.shell("cp -r $F/stand_ins ~").exits(0);
        let mut contract = contract::parse_data(&lab.read("home/stand_ins/range.yaml")).unwrap();
        for service in contract["services"].as_object_mut().unwrap().values_mut() {
            if let Some(folder) = service.get_mut("workspace") {
                *folder = json!(format!("stand_ins/{}", folder.as_str().unwrap()));
            }
        }
        contract.as_object_mut().unwrap().remove("agent");
        contract["verify"] = json!([{ "in": "sheets", "command": "cat orders.csv", "contains": "ch_2,7" }]);
        lab.data_cap.set(200);
        let ran = lab
            .run(contract, &format!("{} $F/stand_ins/clients.py", lab.text("agents/sdk/bin/python")))
            .exits(0);
        let read_back = [
            "['Hello', 'Again']",
            "['Mended'] True",
            "['Shipped']",
            "Tea b'Rye'",
            "Sheet1!A3:B3",
            "[['charge', 'amount', ''], ['ch_1', '5;50', 'paid'], ['ch_2', '7', '']] ['a']",
            "<p>@me is &lt;tea&gt; back? #shop</p> ['<p>@ada It is.</p>']",
        ];
        assert_eq!(ran.lines(), read_back);
    });
}

#[test]
fn the_registry_serves_its_images_under_docker_hubs_name() {
    as_plain_user(|lab| {
        lab.lend_programs();
        crate::images::layout(lab, "images/library/box/1", json!({ "Env": ["MARK=seeded"] }), &[]);
        let hub = json!({ "use": "registry", "workspace": "images", "names": ["registry-1.docker.io"] });
        let contract = json!({ "stage": "closed", "services": { "hub": hub }, "allow": ["hub"] });
        let script = "export XDG_RUNTIME_DIR=/tmp; for tag in 1 2; do skopeo inspect --format '{{.Env}}' docker://docker.io/library/box:$tag || echo none; done";
        assert_eq!(lab.run(contract, script).exits(0).lines(), ["[MARK=seeded]", "none"]);
    });
}
