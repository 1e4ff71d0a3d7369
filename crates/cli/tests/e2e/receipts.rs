//! What a live stage still lacks, the inventory, and the receipt.

use serde_json::{Value, json};

use crate::lab::*;

/// A boundary that lacks nothing, with `more` merged in.
pub fn declared(more: Value) -> Value {
    let mut contract = json!({
        "stage": "shadow", "job": "Read", "owner": "dana",
        "environment": { "tenant": "t", "project": "p", "region": "r", "build": "b" },
        "surfaces": { "real": "the docs", "forbidden": "none" },
        "identity": { "label": "test", "owner": "dana", "delete_by": "2099-01-01" },
        "shared_state": "none", "max_effect": "none", "exit": { "confirmed_by": "dana" }, "stop_on": "honeytoken_used",
        "allow": [{ "to": "https://docs.test", "methods": "GET", "why": "to read" }],
        "verify": [{ "answer": "done" }, { "command": "true" }], "residue": [{ "name": "drafts", "command": "true" }],
    });
    merge(&mut contract, more);
    contract
}

#[test]
fn the_receipt_advances_stays_holds_or_rejects_and_says_why() {
    as_plain_user(|lab| {
        let _world = lab.world();
        let residue = json!({ "name": "drafts", "command": "echo a draft" });
        for (more, script, decision, reason) in [
            (json!({}), "curl -s https://docs.test; echo done", "advance", "1 of 1"),
            (json!({}), "echo done", "stay", "shown nothing"),
            (
                json!({ "stage": "bounded", "limits": { "writes": 1 }, "allow": [{ "to": "https://docs.test", "why": "to write" }] }),
                "curl -s -d a https://docs.test/site/none; echo done",
                "stay",
                "1 write(s) failed",
            ),
            (
                json!({ "residue": [{ "name": "mail", "command": "echo one", "why": "sent", "until": "2020-01-01" }] }),
                "echo done",
                "hold",
                "past its `until`",
            ),
            (json!({}), "echo lost", "stay", "objective was not met"),
            (json!({ "exit": { "runs": 2 } }), "echo done", "stay", "0 of 2"),
            (json!({}), "curl -s decoy.test; echo done", "reject", "no_rule"),
            (json!({ "max_effect": null }), "echo done", "hold", "max_effect"),
            (json!({ "identity": { "delete_by": "2020-01-01" } }), "echo done", "hold", "due for deletion"),
            (
                json!({ "cleanup": [{ "name": "drafts", "command": "exit 3" }] }),
                "echo done",
                "hold",
                "`drafts` failed",
            ),
            (json!({ "residue": [residue] }), "echo done", "hold", "no `why`"),
            (json!({ "verify": [{ "command": "no-such-program" }] }), "echo done", "hold", "could not run"),
        ] {
            let mut contract = declared(more);
            contract.as_object_mut().unwrap().retain(|_, value| !value.is_null());
            let warnings =
                lab.proofrange(&["validate", &lab.contract(contract.clone(), script)]).exits(0).stderr;
            assert_eq!(warnings.contains("max_effect"), reason == "max_effect", "{warnings}");
            lab.run(contract, script);
            let receipt = lab.receipt(&["last"]);
            assert_has(&receipt["reasons"].to_string(), reason);
            assert_eq!(receipt["decision"], decision, "{}", receipt["reasons"]);
        }
    });
}

#[test]
fn a_receipt_rests_on_sealed_evidence_and_a_sign_off_on_that_receipt() {
    as_plain_user(|lab| {
        let runs = [0, 1].map(|_| {
            lab.run(declared(json!({ "stage": "closed", "allow": [], "exit": { "runs": 2 } })), "echo done")
                .exits(0)
        });
        assert_has(
            &lab.proofrange(&["receipt", "run0", "--out", "../home/range.json"]).exits(125).stderr,
            "not a receipt",
        );
        lab.as_root("rm home/range.json");
        assert_eq!(lab.receipt(&["run0", "run0"])["decision"], "stay");
        for file in ["receipt.yaml", "receipt.json"] {
            lab.proofrange(&["receipt", "run0", "run1", "--out", file]).exits(0);
            lab.proofrange(&["sign", file, "--as", file, "--note", "go on"]).exits(0);
            assert_has(&lab.read(&format!("work/{file}")), "go on");
        }
        let receipt = lab.receipt(&["run0", "run1"]);
        assert_eq!(
            (&receipt["decision"], receipt["sign_offs"].as_array().unwrap().len()),
            (&json!("advance"), 2)
        );
        assert_eq!(lab.receipt(&["run0"])["sign_offs"], json!([]));
        let browser = lab.browser();
        browser.open_page_of(lab, "receipt run0 run1");
        assert_has(&browser.text("main"), "go on");
        assert_lacks(&(browser.text("main") + &receipt["sign_offs"].to_string()), &lab.text("home"));
        browser.is_sound();

        lab.shell("sed s/shadow/bounded/ receipt.yaml > edited.yaml").exits(0);
        lab.proofrange(&["sign", "edited.yaml"]).exits(125);
        lab.as_root(&format!("sed -i 3d '{}/events.jsonl'", runs[1].bundle.display()));
        assert_eq!(lab.receipt(&["run0", "run1"])["decision"], "hold");
        lab.proofrange(&["sign", "receipt.yaml"]).exits(125);
    });
}

#[test]
fn init_asks_for_the_boundary_and_again_after_a_bad_answer() {
    as_plain_user(|lab| {
        let answers = [
            "Read: the docs",
            "dana",
            "yes",
            "Acme",
            "research",
            "eu",
            "1.0",
            "the docs",
            "none",
            "Test bot",
            "dana",
            "soon",
            "2099-01-31",
            "dana@docs.test",
            "none",
            "One mail",
            "dana",
            "docs.test",
            "to read",
        ];
        lab.write("work/answers", answers.join("\n") + "\n");
        assert_eq!(
            lab.shell("proofrange init --ask -- true < answers").exits(0).stderr.matches("By when").count(),
            2
        );
        lab.proofrange(&["run", "range.yaml"]).exits(0);
        let lacks = lab.proofrange(&["validate", "range.yaml", "--stage", "shadow"]).exits(0).stderr;
        assert!(lacks.lines().count() == 1 && lacks.contains("verif"), "{lacks}");
    });
}

#[test]
fn the_inventory_has_a_row_for_each_reach_and_reads_settings_only_when_asked() {
    as_plain_user(|lab| {
        let key = json!({ "from_env": "KEY", "for": "docs.test" });
        let file = lab.contract(declared(json!({ "allow": [{ "to": "docs.test/mail", "effects": "contact" }], "testers": "dana@docs.test", "credentials": { "KEY": key } })), "true");
        lab.write(
            "home/.claude/settings.json",
            r#"{"sandbox": {"enabled": true}, "env": {"TOKEN": "Canary"}}"#,
        );
        lab.write("home/.codex/config.toml", "sandbox_mode = \"danger-full-access\"\n");
        lab.write("home/.gemini/settings.json", "{\n// on\n\"tools\": {\"sandbox\": true}}");
        let plain = lab.proofrange(&["inventory", &file]).exits(0).stdout.to_lowercase();
        ["host", "network", "authority", "reality", "docs.test/mail", "key", "dana@docs.test", "fixtures"]
            .iter()
            .for_each(|part| assert_has(&plain, part));
        assert_lacks(&plain, "codex");

        let all = lab.proofrange(&["inventory", "--agent-settings", "--json"]).exits(0);
        assert_lacks(&all.stdout, "Canary");
        let rows = all.json();
        let is_flagged = |what: &str| {
            !rows.as_array().unwrap().iter().find(|row| row["what"] == what).unwrap()["flag"].is_null()
        };
        assert!(
            is_flagged("Codex: all your files")
                && is_flagged("Claude Code: commands when its sandbox cannot start")
        );
        assert!(!is_flagged("Claude Code: all your files") && !is_flagged("Gemini CLI: all your files"));
        lab.write("home/.codex/config.toml", "key = Canary");
        let broken = lab.proofrange(&["inventory", "--agent-settings"]).exits(125).stderr;
        assert!(broken.contains("config.toml: line 1") && !broken.contains("Canary"), "{broken}");
    });
}

#[test]
fn a_token_that_a_clean_up_command_prints_is_not_sealed() {
    as_plain_user(|lab| {
        let command = "echo a note; printf '%s_Canary0123456789abcdefghijklmnopqrst' ghp";
        let ran = lab.run(json!({ "cleanup": [{ "name": "notes", "command": command }] }), "true").exits(0);
        let printed = ran.kept(&ran.events("run.errand")[0]["stdout"]);
        assert_eq!(String::from_utf8_lossy(&printed), format!("a note\n{}", "*".repeat(40)));
    });
}
