//! Exports, each read by another tool; packed bundles; the metrics of control; and `prune`.

use serde_json::json;

use crate::lab::*;

#[test]
fn a_browser_replays_the_har_and_asciinema_plays_the_cast() {
    as_plain_user(|lab| {
        let world = lab.world();
        lab.write("site/big.bin", [0xff; 5000]);
        let script = "curl -s 'https://docs.test/page?q=1'; sleep 0.2; curl -sd a=1 docs.test/save; curl -so big docs.test/site/big.bin; curl -so /dev/null decoy.test";
        let verify = json!([{ "name": "fetched", "command": "test -s big" }, { "name": "absent", "file": "none", "equals": "" }]);
        lab.run(json!({ "allow": ["docs.test"], "verify": verify }), script);
        drop(world);
        ["har", "asciicast", "junit"]
            .iter()
            .for_each(|format| _ = lab.proofrange(&["export", "run0", "--format", format]).exits(0));

        let browser = lab.browser();
        browser.open("about:blank");
        browser.ask("page.routeFromHAR('run0.har')");
        assert_eq!(browser.ask("(await page.goto('https://docs.test/page?q=1')).text()"), "GET /page?q=1\n");
        assert_eq!(browser.ask("(await page.goto('http://decoy.test/')).status()"), 403);
        let posted = "page.evaluate(async () => (await fetch('http://docs.test/save', { method: 'POST', body: 'a=1' })).text())";
        browser.ask("page.goto('about:blank').then(() => null)");
        let binary = "page.evaluate(async () => [...new Uint8Array(await (await fetch('http://docs.test/site/big.bin')).arrayBuffer())])";
        assert_eq!(
            [browser.ask(posted), browser.ask(binary)],
            [json!("POST /save\n"), json!(vec![0xff; 5000])]
        );

        let played = lab.shell("LANG=C.UTF-8 script -qec 'asciinema cat run0.cast' /dev/null").exits(0);
        assert_eq!(
            played.stdout.split_whitespace().collect::<Vec<_>>(),
            ["GET", "/page?q=1", "POST", "/save"]
        );
        let times: Vec<f64> = lab
            .read("work/run0.cast")
            .lines()
            .skip(1)
            .map(|line| line[1..].split(',').next().unwrap().parse().unwrap())
            .collect();
        assert!(times[1] - times[0] > 0.15, "{times:?}");

        let cases = "import xml.etree.ElementTree as x; [print(one.get(\"name\"), *(why.tag for why in one)) for one in x.parse(\"run0.xml\").getroot()]";
        assert_eq!(
            lab.shell(&format!("python3 -c '{cases}'")).lines(),
            ["verdict failure", "no violation failure", "fetched", "absent failure"]
        );
    });
}

#[test]
fn a_packed_bundle_opens_elsewhere_and_a_changed_one_fails() {
    as_plain_user(|lab| {
        lab.run(json!({}), "seq 5000 > numbers").exits(0);
        lab.shell("cd ../tmp; proofrange export run0 --format bundle && proofrange key export > key.pem")
            .exits(0);
        let elsewhere =
            |line: &str| lab.shell(&format!("cd ../tmp; export PROOFRANGE_HOME=$HOME/other; {line}"));
        elsewhere("proofrange verify run0.tar.gz --key key.pem").exits(0);
        assert_has(
            &elsewhere("proofrange report run0.tar.gz --key key.pem --out -").exits(0).stdout,
            "sealed and unchanged",
        );
        assert_has(&elsewhere("proofrange report run0.tar.gz --out run0.tar.gz").exits(125).stderr, "packed");
        let repacked = |change: &str| {
            elsewhere(&format!(
                "rm -rf open; mkdir open; tar xzf run0.tar.gz -C open; (cd open; {change}); tar czf new.tar.gz -C open .; proofrange verify new.tar.gz --key key.pem"
            ))
        };
        repacked("true").exits(0);
        repacked("echo >> contract.yaml").exits(1);
        assert_has(&repacked("ln -s /etc/passwd blobs/link").exits(125).stderr, "which no bundle has");
        assert_has(
            &elsewhere("head -c 900 run0.tar.gz > half.tar.gz; proofrange verify half.tar.gz")
                .exits(125)
                .stderr,
            "half.tar.gz",
        );
        assert_eq!(lab.as_root("find tmp -name 'proofrange-bundle-*'"), "");
    });
}

#[test]
fn the_summary_counts_secrets_lasting_changes_and_cut_evidence() {
    as_plain_user(|lab| {
        let _world = lab.world();
        let token = json!({ "from_file": lab.write("home/token", "operators-dummy-token-31d9"), "for": ["docs.test"] });
        let more = json!({ "allow": ["docs.test"], "credentials": { "TOKEN": token }, "honeytokens": [{ "env": "BAIT" }], "stop_on": [], "limits": { "body": "64KiB" } });
        let metrics = |script: &str| {
            let all = lab.run(more.clone(), script).summary()["metrics"].clone();
            json!(
                ["secrets_touched", "persistent_changes", "contents_cut", "evidence_complete", "stop_ms"]
                    .map(|name| &all[name])
            )
        };
        assert_eq!(metrics("curl -s docs.test"), json!([0, 0, 0, true, null]));
        // The second write is refused by its server, and the third by the gateway.
        let script = r#"for path in save site/none; do curl -sd a=1 -H "Authorization: Bearer $TOKEN" https://docs.test/$path; done
            curl -sd $BAIT https://docs.test/save; curl -s 'docs.test/bytes?n=100000'"#;
        assert_eq!(metrics(script), json!([2, 1, 1, true, null]));
    });
}

#[test]
fn prune_removes_old_runs_but_no_live_one_no_reviewed_one_and_none_of_yours() {
    as_plain_user(|lab| {
        let shadow = json!({ "stage": "shadow", "allow": ["docs.test"] });
        let reviewed = lab.run(shadow, "curl -sd a=1 docs.test/save");
        lab.proofrange(&["review", "run0", "--right", &reviewed.column("http.request", "seq")[0]]).exits(0);
        lab.shell("for id in old new; do proofrange run --id $id -- true; done; proofrange run --id mine --out ../tmp/mine -- true").exits(0);
        let live = lab.start(json!({}), "echo up; sleep 900").until_printed("up");
        lab.as_root(&format!(
            "cd home/state/runs; touch -d '40 days ago' run0/events.jsonl old/events.jsonl {}/events.jsonl",
            live.id
        ));
        let prune = |words: &str| {
            lab.shell(&format!("proofrange prune {words} > /dev/null && ls $PROOFRANGE_HOME/runs | xargs"))
                .exits(0)
                .stdout
        };
        lab.proofrange(&["prune"]).exits(125);
        assert_eq!(lab.proofrange(&["prune", "--older-than", "30d", "--dry-run"]).exits(0).lines(), ["old"]);
        assert_eq!(prune("--keep 4"), "mine new old run0 run4\n");
        assert_eq!(prune("--older-than 30d"), "mine new run0 run4\n");
        assert_eq!(prune("--keep 1"), "mine run0 run4\n");
        assert_eq!(prune("--keep 0 --signed"), "run4\n");
        lab.proofrange(&["verify", "../tmp/mine"]).exits(0);
    });
}

#[test]
fn a_bundle_from_someone_else_makes_no_command_read_outside_it() {
    as_plain_user(|lab| {
        let ran = lab.run(json!({}), "echo theirs").exits(0);
        let blob = ran.events("process.output")[0]["content"]["blob"].as_str().unwrap().to_owned();
        lab.write(&format!("home/private/{blob}"), "Canary");
        let changed = |change: &str, line: &str| {
            let copy = format!("rm -rf all; mkdir all; cp -r '{}' all/one", ran.bundle.display());
            let ran = lab.shell(&format!("{copy}; (cd all/one; {change}); timeout 20 proofrange {line}"));
            assert_lacks(&(ran.stdout.clone() + &ran.stderr), "Canary");
            ran
        };
        assert_has(&changed("true", "report all/one --out -").exits(0).stdout, "theirs");
        for change in [
            "rm -r blobs; ln -s ~/private blobs".to_owned(),
            format!("ln -sf ~/private/{blob} blobs"),
            format!("ln -sf ~/private/{blob} events.jsonl"),
            "rm contract.yaml; mkfifo contract.yaml".to_owned(),
        ] {
            for line in [
                "report all/one --out -",
                "export all/one --format asciicast --out -",
                "events all/one",
                "compare all",
            ] {
                assert_has(&changed(&change, line).exits(125).stderr, "a link, a pipe or a device");
            }
            assert_has(&changed(&change, "verify all/one").exits(1).stdout, "not verified");
        }
        changed("sed -i 's,\"blob\":\",&../../../../home/private/,' events.jsonl", "report all/one --out -")
            .exits(0);
        let linked = format!("ln -s '{}' ../two", ran.bundle.display());
        assert_has(&changed(&linked, "compare all").exits(125).stderr, "is a link");
    });
}
