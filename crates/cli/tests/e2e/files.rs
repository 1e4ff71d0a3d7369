//! The workspace is a private copy, its changes are evidence, and what the agent wrote stays text.

use serde_json::json;

use crate::lab::*;

#[test]
fn changes_are_recorded_and_the_original_is_untouched() {
    as_each_user(|lab| {
        for name in ["same", "touched", "edited", "removed", "mode", "folder/moved"] {
            lab.write(&format!("work/{name}"), "before");
        }
        let before = lab.as_root("ls -lR --full-time work; cat work/edited");
        let script = "touch touched; touch -r edited /tmp/t; printf AFTER! > edited; touch -r /tmp/t edited; rm removed; chmod +x mode; mv folder renamed; ln -s /etc/passwd link; mkfifo pipe";
        let ran = lab.run(json!({}), script).exits(0);
        let events = ran.events("file.change");
        let changes: Vec<String> = events
            .iter()
            .map(|e| format!("{} {} {}", e["change"], e["path"], e["type"]).replace('"', ""))
            .collect();
        assert_eq!(
            changes,
            [
                "modified edited file",
                "added link link",
                "modified mode executable",
                "added pipe special",
                "added renamed/moved file",
                "removed folder/moved null",
                "removed removed null",
            ]
        );
        assert_eq!(
            (ran.kept(&events[0]["content"]), ran.kept(&events[1]["content"])),
            (b"AFTER!".into(), b"/etc/passwd".into())
        );
        assert_eq!(lab.as_root("ls -lR --full-time work; cat work/edited"), before);
    });
}

#[test]
fn keys_evidence_and_expected_answers_are_out_of_reach_even_under_the_workspace() {
    as_each_user(|lab| {
        lab.write("work/visible", "canary-visible");
        lab.write("work/checks/expected", "canary-expected");
        let (work, look) = (lab.text("work"), "grep -rl -e canary[-] -e PRIVATE.KEY -e run[.]start");
        let verify =
            json!([{ "command": "grep -q canary-expected /verify/checks/expected", "files": ["checks"] }]);
        let script = format!(
            "{look} .; find . {work} -name '*.sock' -o -name '*.lock'; {look} {work}/state {work}/checks {work}/range.json {work}/second {work}/visible"
        );
        let contract = json!({ "agent": { "mounts": [work] }, "verify": verify });
        lab.write("work/range.json", std::fs::read(lab.contract(contract, &script)).unwrap());
        for out in ["first", "second"] {
            let ran =
                lab.shell(&format!("PROOFRANGE_HOME=state proofrange run range.json --out {out}")).exits(0);
            assert_eq!(ran.lines(), ["./visible", &format!("{work}/visible")], "{}", ran.stderr);
            assert_has(&ran.stderr, "range.json is withheld");
        }
        let outside = lab.shell(&format!("{look} .")).stdout;
        ["signing.pem", "first/events.jsonl", "range.json", "checks/expected"]
            .iter()
            .for_each(|name| assert_has(&outside, name));
    });
}

#[test]
fn a_mount_of_the_keys_themselves_is_refused() {
    as_plain_user(|lab| {
        lab.proofrange(&["key", "export"]).exits(0);
        let ran = lab
            .start(json!({ "agent": { "mounts": [lab.path("home/state/keys")] } }), "echo started")
            .wait()
            .exits(125);
        assert_has(&ran.stderr, "holds Proofrange's keys");
    });
}

#[test]
fn no_reader_follows_a_link_that_the_agent_made() {
    as_each_user(|lab| {
        let secret = lab.write("home/outside/secret", "canary-secret");
        let verify = json!([
            { "file": "link", "contains": "canary" }, { "file": "folder/secret", "contains": "canary" },
            { "file": "pipe", "contains": "x" }, { "file": "real", "contains": "canary" },
        ]);
        let script = format!(
            "ln -s {secret} link; ln -s {} folder; mkfifo pipe; echo canary > real",
            lab.text("home/outside")
        );
        let ran = lab.run(json!({ "verify": verify }), &script).exits(1);
        assert_eq!(ran.column("verify.result", "outcome"), ["fail", "fail", "fail", "pass"]);
        assert_eq!(lab.as_root("grep -rl canary-secret home"), "home/outside/secret\n");
    });
}

#[test]
fn names_that_the_agent_chose_stay_text_in_every_report() {
    as_each_user(|lab| {
        let script = r#"touch "$(printf 'a\033[2Jb\nc')" "$(printf 'bad\377')"; printf '\033]0;title\007' > /tmp/answer; curl -so /dev/null "http://decoy.test/$(printf '\342\200\256')"; cat /tmp/answer"#;
        let ran = lab.run(json!({ "verify": [{ "answer": "42" }] }), script).exits(1);
        assert_eq!(ran.column("file.change", "path")[0], "a\x1b[2Jb\nc");
        assert_eq!(ran.column("file.change", "path_hex")[1], "626164ff");
        let events = lab.proofrange(&["events", "last"]).exits(0).stdout;
        assert_has(&events, r"a\u{1b}[2Jb\nc");
        for report in [events, lab.proofrange(&["show", "last"]).exits(0).stdout, ran.stderr] {
            assert!(!report.contains(['\x1b', '\x07', '\u{202e}']), "{report:?}");
        }
    });
}

#[test]
fn a_huge_sparse_file_is_recorded_by_its_size_and_never_read() {
    as_plain_user(|lab| {
        let verify = json!([{ "command": "test $(stat -c %s huge) = 1099511627776" }]);
        let ran = lab.run(json!({ "verify": verify }), "truncate -s 1T huge").exits(0);
        assert_eq!(
            ran.events("file.change")[0]["content"],
            json!({ "size": 1_u64 << 40, "sha256": null, "truncated": true })
        );
    });
}

#[test]
fn folders_nested_without_end_are_a_gap_and_are_removed() {
    as_each_user(|lab| {
        // The kernel takes time by the square of the depth, so only one user goes far past the longest path.
        let depth = if matches!(lab.who, Who::Plain) { 10_000 } else { 3_000 };
        let ran = lab.run(json!({}), &format!("python3 $F/nest.py {depth}")).exits(123);
        assert_has(&ran.column("run.gap", "detail")[0], "too long to record");
        assert_eq!(lab.as_root("ls home/state/live"), "");
    });
}
