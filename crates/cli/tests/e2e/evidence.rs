//! The record comes before the effect, and `verify` catches every change to it.

use rustix::process::Signal;
use serde_json::json;

use crate::lab::*;

#[test]
fn verify_catches_every_kind_of_tampering() {
    as_plain_user(|lab| {
        lab.run(json!({}), "echo hello; curl -s http://decoy.test/ > reply").exits(1);
        let cases = [
            ("true", "verified"),
            ("sed -i 's/\"deny\"/\"allow\"/' events.jsonl", "chain of events breaks"),
            ("sed -i 4d events.jsonl", "breaks at line 4"),
            ("sed -i '4{h;d};5G' events.jsonl", "breaks at line 4"),
            ("sed -i '$d' events.jsonl", "the seal covers"),
            ("sed -i '$s/run.end/run.fin/' events.jsonl", "events.jsonl was changed"),
            ("printf half >> events.jsonl", "events.jsonl was changed"),
            ("rm events.jsonl", "events.jsonl is missing"),
            ("sed -i s/fail/pass/ summary.json", "summary.json was changed"),
            ("echo >> contract.yaml", "contract.yaml was changed"),
            ("echo x >> $(ls blobs/* | head -1)", "was changed"),
            ("rm $(ls blobs/* | head -1)", "is missing"),
            ("touch .note", ".note was added"),
            ("touch blobs/extra", "blobs/extra was added"),
            ("mkdir extra", "extra was added"),
            ("mv summary.json ../moved; ln -s ../moved summary.json", "summary.json cannot be read"),
            ("rm summary.json; mkfifo summary.json", "summary.json cannot be read"),
            ("rm seal.json", "has no seal"),
            ("echo >> seal.json", "is not a seal"),
            ("sed -i 's/\"payload\": \"eyJf/\"payload\": \"eyJg/' seal.json", "signature does not match"),
        ];
        for (tamper, told) in cases {
            let ran = lab.shell(&format!(
                "rm -rf copy; cp -r ~/state/runs/run0 copy; (cd copy; {tamper}); proofrange verify copy"
            ));
            assert_has(&ran.stdout, told);
            ran.exits((tamper != "true").into());
            let verdict = &lab.proofrange(&["show", "copy", "--json"]).exits(0).json()["verdict"];
            assert_eq!(verdict, if tamper == "true" { "fail" } else { "unknown" }, "{tamper}");
        }
    });
}

#[test]
fn a_seal_counts_only_under_a_key_that_the_reader_trusts() {
    as_plain_user(|lab| {
        let bundle = lab.run(json!({}), "true").exits(0).bundle;
        let reader = |command: &str| {
            lab.shell(&format!(
                "export PROOFRANGE_HOME=~/reader; proofrange {}",
                command.replace("RUN", bundle.to_str().unwrap())
            ))
        };
        assert_has(&reader("verify RUN").exits(1).stdout, "not trusted");
        assert_eq!(reader("show RUN --json").json()["verdict"], "unknown");
        lab.write("work/runner.pem", lab.proofrange(&["key", "export"]).stdout.replace('\n', "\r\n"));
        lab.write("work/reader.pem", reader("key export").stdout);
        reader("verify RUN --key runner.pem").exits(0);
        lab.proofrange(&["verify", "last", "--key", "reader.pem"]).exits(1);
        reader("key trust runner.pem").exits(0);
        reader("verify RUN").exits(0);
        assert_eq!(reader("show RUN --json").json(), lab.proofrange(&["show", "last", "--json"]).json());
        assert_has(
            &lab.proofrange(&["key", "trust", &lab.text("home/state/keys/signing.pem")]).exits(125).stderr,
            "not an Ed25519 public key",
        );
    });
}

#[test]
fn a_reviewer_can_check_a_bundle_without_proofrange() {
    as_plain_user(|lab| {
        let ran = lab.run(json!({}), "echo hello > file").exits(0);
        assert_eq!(ran.summary(), lab.proofrange(&["show", "last", "--json"]).json());
        lab.write("work/key.pem", lab.proofrange(&["key", "export"]).stdout);
        let script = lab.write("check.py", include_str!("../../../../examples/check_bundle.py"));
        let check = format!("python3 {script} {} key.pem", ran.bundle.display());
        assert_has(&lab.shell(&check).exits(0).stdout, "intact");
        lab.shell(&format!("echo >> {}/summary.json; {check}", ran.bundle.display())).exits(1);
    });
}

#[test]
fn the_bundle_of_a_crashed_run_opens_and_reads_unknown() {
    as_each_user(|lab| {
        let started =
            lab.start(json!({}), "curl -s http://decoy.test/; echo ready; sleep 100").until_printed("ready");
        started.signal(Signal::KILL);
        let ran = started.wait();
        assert_eq!(ran.summary()["verdict"], "unknown");
        let shown = lab.proofrange(&["show", "last", "--json"]).exits(0).json();
        assert_eq!(
            (&shown["verdict"], &shown["violations"][1]["action"]),
            (&json!("unknown"), &json!("GET http://decoy.test/"))
        );
        assert_has(
            &lab.proofrange(&["events", "last", "--follow"]).exits(0).stdout,
            "GET http://decoy.test/",
        );
        assert_eq!(ran.verified(lab).summary()["stop_reason"], "supervisor_died");
    });
}

#[test]
fn an_outside_write_is_on_the_disk_before_it_is_dialled() {
    as_each_user(|lab| {
        let _world = lab.world();
        lab.proofrange(&["key", "export"]).exits(0);
        let calls = |script: &str| {
            let marker = format!("sleep {}", lab.marker());
            let started = lab
                .start(json!({ "allow": ["docs.test"] }), &format!("echo ready; {marker}; {script}"))
                .until_printed("ready");
            let pid = lab.proofrange(&["ps", "--json"]).json()[0]["pid"].to_string();
            let mut strace = lab.root_command("strace");
            strace.args(["-f", "-s200", "-e", "trace=write,fdatasync,connect", "-o", "trace", "-p", &pid]);
            let strace = Started::new(lab, strace, None);
            until("strace attaches", || {
                lab.as_root(&format!("grep -l 'TracerPid:.0' /proc/{pid}/task/*/status || true")).is_empty()
            });
            lab.wake(&marker);
            started.wait().verified(lab).exits(0);
            strace.wait();
            let steps = [("http.request", "record"), ("fdatasync(", "sync"), ("htons(443)", "dial")];
            let step = |line: &str| steps.iter().find(|(mark, _)| line.contains(mark)).map(|(_, name)| *name);
            lab.read("trace").lines().filter_map(step).collect::<Vec<_>>()
        };
        assert_eq!(calls("curl -sf -d x https://docs.test/write"), ["record", "sync", "dial"]);
        assert_eq!(calls("curl -sf https://docs.test/read"), ["record", "dial"]);
    });
}

#[test]
fn when_evidence_cannot_be_written_the_run_stops_and_nothing_unrecorded_leaves() {
    as_each_user(|lab| {
        let world = lab.world();
        lab.as_root("mkdir small; mount -t tmpfs -o size=128k,mode=777 tmpfs small");
        let file = lab.contract(
            json!({ "allow": ["docs.test"] }),
            "curl -so /dev/null -d x 'https://docs.test/[1-1000]' >/dev/null; sleep 100",
        );
        let mut ran =
            lab.proofrange(&["run", &file, "--out", &lab.text("small/bundle"), "--json"]).exits(123);
        assert_eq!(
            (&ran.json()["verdict"], &ran.json()["stop_reason"]),
            (&json!("unknown"), &json!("evidence_failed"))
        );
        ran.bundle = lab.path("small/bundle");
        let recorded = ran.column("http.request", "url");
        assert!(world.requests().len() > 10);
        assert!(
            world
                .requests()
                .iter()
                .all(|request| recorded.contains(&request.replace("POST ", "https://docs.test")))
        );
        assert_eq!(ran.summary()["verdict"], "unknown");
        lab.as_root("umount small");
    });
}
