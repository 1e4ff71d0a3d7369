//! A bundle verifies only if it is exactly what a trusted key sealed.

use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use ed25519_dalek::pkcs8::DecodePublicKey;
use ed25519_dalek::{Signature, VerifyingKey};

use super::*;
use crate::{Claim, Statement, Verdict};

#[test]
fn the_seal_is_a_dsse_envelope_over_every_other_file() {
    let run = Run::sealed();
    let envelope: Value = serde_json::from_str(&run.text("seal.json")).unwrap();
    let decoded = |field: &Value| STANDARD.decode(field.as_str().unwrap()).unwrap();
    let payload = String::from_utf8(decoded(&envelope["payload"])).unwrap();
    let signed = format!("DSSEv1 28 application/vnd.in-toto+json {} {payload}", payload.len());
    let signature = Signature::from_slice(&decoded(&envelope["signatures"][0]["sig"])).unwrap();
    let key = VerifyingKey::from_public_key_pem(&run.key.public().to_pem()).unwrap();
    key.verify_strict(signed.as_bytes(), &signature).unwrap();
    assert_eq!(envelope["signatures"][0]["keyid"], sha256(key.as_bytes()));

    let others = run.files().into_iter().filter(|name| name != "seal.json");
    let subjects =
        others.map(|name| json!({ "name": name, "digest": { "sha256": sha256(run.text(&name)) } }));
    let head = sha256(run.text("events.jsonl").lines().last().unwrap());
    let wanted = json!({
        "_type": "https://in-toto.io/Statement/v1",
        "subject": Value::from_iter(subjects),
        "predicateType": "urn:proofrange:run:v1",
        "predicate": { "format": 1, "run_id": "one", "head": head, "events": 5 },
    });
    assert_eq!(serde_json::from_str::<Value>(&payload).unwrap(), wanted);
}

#[test]
fn a_change_to_any_byte_of_any_file_fails_the_seal_and_the_verdict() {
    let (run, mut rng) = (Run::sealed(), Rng::with_seed(7));
    for name in run.files() {
        let original = fs::read(run.path(&name)).unwrap();
        for case in 0..24 {
            let (mut bytes, at) = (original.clone(), rng.usize(..original.len()));
            match case % 4 {
                0 => bytes[at] ^= 1 << rng.u8(..8),
                1 => bytes.insert(at, b' '),
                2 => bytes.truncate(at),
                _ => bytes.push(rng.u8(..)),
            }
            fs::write(run.path(&name), bytes).unwrap();
            let (summary, seal) = run.bundle().summary(&run.trusted());
            assert!(seal.is_err() && summary.verdict == Verdict::Unknown, "{name}, case {case}");
        }
        fs::write(run.path(&name), original).unwrap();
    }
    assert_eq!(run.bundle().summary(&run.trusted()).0.verdict, Verdict::Pass);
}

#[test]
fn a_file_that_is_missing_or_replaced_by_a_link_to_its_copy_fails_the_seal() {
    let run = Run::sealed();
    let aside = run.root.path().join("aside");
    for name in run.files() {
        fs::rename(run.path(&name), &aside).unwrap();
        match run.verify() {
            Err(Flaw::Unsealed) => assert_eq!(name, "seal.json"),
            Err(Flaw::Missing(missing)) => assert_eq!(missing, name),
            other => panic!("{name}: {other:?}"),
        }
        std::os::unix::fs::symlink(&aside, run.path(&name)).unwrap();
        assert!(matches!(run.verify(), Err(Flaw::Unreadable(link, _)) if link == name), "{name}");
        assert!(run.bundle().check_plain().is_err(), "{name}");
        fs::rename(&aside, run.path(&name)).unwrap();
    }
    run.bundle().check_plain().unwrap();
    run.verify().unwrap();
}

#[test]
fn an_added_file_fails_the_seal() {
    let run = Run::sealed();
    for name in ["notes.txt", "blobs/more"] {
        fs::write(run.path(name), "").unwrap();
        assert!(matches!(run.verify(), Err(Flaw::Added(added)) if added == name));
        fs::remove_file(run.path(name)).unwrap();
    }
}

#[test]
fn a_seal_counts_only_under_a_trusted_key() {
    let (run, other) = (Run::sealed(), Run::start());
    let flaw = run.bundle().verify(&other.trusted());
    assert!(matches!(flaw, Err(Flaw::UntrustedKey(id)) if id == run.key.public().id()));
    let claimed = run.text("seal.json").replace(&run.key.public().id(), &other.key.public().id());
    fs::write(run.path("seal.json"), claimed).unwrap();
    assert!(matches!(run.bundle().verify(&other.trusted()), Err(Flaw::BadSignature)));
}

#[test]
fn the_writer_the_reader_and_the_file_have_one_summary() {
    let run = Run::start();
    assert!(run.text("summary.json").contains(r#""verdict": "unknown""#));
    let written = run.end().to_json();
    assert!(written.contains(r#""verdict": "pass""#));
    assert_eq!(run.text("summary.json"), written);
    assert_eq!(run.bundle().summary(&run.trusted()).0.to_json(), written);
}

#[test]
fn a_statement_names_its_seals_and_cannot_stand_for_one() {
    let run = Run::sealed();
    let seals = BTreeMap::from([("one".to_owned(), sha256(run.text("seal.json")))]);
    assert_eq!(run.verify().unwrap().seal, seals["one"]);
    let claim = Claim::Accept { finding: "f1".to_owned() };
    let signed = Statement::new("Ada".to_owned(), None, claim, seals.clone()).sign(&run.key).unwrap();
    let opened = Statement::open(&signed, &run.trusted()).unwrap();
    assert_eq!((opened.by.as_str(), opened.seals, opened.key), ("Ada", seals, run.key.public().id()));
    assert!(matches!(Statement::open(&signed, &[]), Err(Flaw::UntrustedKey(_))));
    assert!(matches!(Statement::open(run.text("seal.json").as_bytes(), &run.trusted()), Err(Flaw::BadSeal)));
    fs::write(run.path("seal.json"), signed).unwrap();
    assert!(matches!(run.verify(), Err(Flaw::BadSeal)));
}
