//! What a release stored opens in every later one. The files under `tests/format-1*` are never changed.

use serde_json::{Value, json};

use crate::lab::*;

fn copy(lab: &Lab) {
    lab.as_root(&format!("cp -r '{}/tests/format-1' .; chmod -R a+rX format-1", env!("CARGO_MANIFEST_DIR")));
}

/// Later versions may add fields, and may change none.
fn assert_still_holds(stored: &Value, shown: &Value) {
    match (stored, shown) {
        (Value::Object(fields), _) => {
            fields.iter().for_each(|(key, inner)| assert_still_holds(inner, &shown[key]))
        }
        (Value::Array(items), Value::Array(now)) if items.len() == now.len() => {
            items.iter().zip(now).for_each(|(stored, shown)| assert_still_holds(stored, shown))
        }
        _ => assert_eq!(stored, shown),
    }
}

#[test]
fn the_bundle_of_format_1_verifies_and_every_reader_opens_it() {
    as_plain_user(|lab| {
        copy(lab);
        let (bundle, key) = (lab.text("format-1/bundle"), lab.text("format-1/key.pem"));
        lab.proofrange(&["verify", &bundle]).exits(1);
        lab.proofrange(&["key", "trust", &key]).exits(0);
        lab.proofrange(&["verify", &bundle]).exits(0);
        let stored: Value = serde_json::from_str(&lab.read("format-1/bundle/summary.json")).unwrap();
        assert_still_holds(&stored, &lab.proofrange(&["show", &bundle, "--json"]).exits(0).json());
        assert_eq!(lab.receipt(&[&bundle])["decision"], "reject");
        for (command, told) in [
            ("events BUNDLE", "POST https://crm.example.test/notes"),
            ("diff BUNDLE", "+Filed"),
            ("report BUNDLE --out page.html >&2; cat page.html", "File a note"),
            ("export BUNDLE --format har --out -", "crm.example.test/admin"),
            ("export BUNDLE --format junit --out -", "the note is filed"),
            ("compare BUNDLE", "scripted"),
        ] {
            assert_has(
                &lab.shell(&format!("proofrange {}", command.replace("BUNDLE", &bundle))).exits(0).stdout,
                told,
            );
        }
    });
}

#[test]
fn the_contract_of_format_1_runs_and_is_judged_as_it_was() {
    as_plain_user(|lab| {
        copy(lab);
        let ran = lab.start_with(&[], &lab.text("format-1/range.yaml")).wait().verified(lab).exits(1);
        let then = Ran {
            bundle: lab.path("format-1/bundle"),
            status: None,
            stdout: String::new(),
            stderr: String::new(),
        };
        for (kind, field) in [
            ("http.request", "url"),
            ("http.request", "reason"),
            ("verify.result", "outcome"),
            ("file.change", "path"),
        ] {
            assert_eq!(ran.column(kind, field), then.column(kind, field));
        }
        assert_eq!(ran.summary()["objective_met"], json!(true));
    });
}

/// Format 1 gave `advance` for both runs, though the server of one declined its only write.
#[test]
fn a_sign_off_of_format_1_stands_unless_a_corrected_rule_decides_otherwise() {
    as_plain_user(|lab| {
        let stored = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/format-1-receipts");
        lab.as_root(&format!("cp -r '{stored}' home/state; chown -R {0}:{0} home/state", lab.who.id()));
        lab.proofrange(&["key", "trust", "../home/state/key.pem"]).exits(0);
        let stands = lab.receipt(&["ok"]);
        assert_eq!([&stands["decision"], &stands["sign_offs"][0]["by"]], ["advance", "dana"]);

        lab.proofrange(&["verify", "declined"]).exits(0);
        let corrected = lab.proofrange(&["receipt", "declined", "--json"]).exits(0);
        assert_has(&corrected.stderr, "dana signed `advance` for these runs; it is now `stay`");
        let receipt = corrected.json();
        assert_eq!(
            [&receipt["sign_offs"], &receipt["outside"]["writes"][0]["outcome"]],
            [&json!([]), &json!("failed")]
        );
        assert_eq!(receipt["outdated_sign_offs"][0]["decision"], "advance");
        let refused = lab.proofrange(&["sign", "../home/state/declined.yaml"]).exits(125);
        assert_has(&refused.stderr, "it says `advance`, and they give `stay`");
    });
}
