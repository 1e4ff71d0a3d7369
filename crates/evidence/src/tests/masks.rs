//! Masked data is in no file of a bundle, wherever it stood and however it arrived.

use std::sync::{Arc, mpsc};

use super::*;
use crate::{Capture, Mask, StreamCapture, masked_data};

const SECRET: &str = "4111222233334444";
const STARS: &str = "****************";

/// It masks each of these texts.
struct Texts {
    all: Vec<&'static str>,
    withholds_conversation: bool,
}

impl Mask for Texts {
    fn overwrite(&self, bytes: &mut [u8]) -> bool {
        let mut found = false;
        for text in &self.all {
            while let Some(at) = bytes.windows(text.len()).position(|part| part == text.as_bytes()) {
                bytes[at..at + text.len()].fill(b'*');
                found = true;
            }
        }
        found
    }

    fn withholds_conversation(&self) -> bool {
        self.withholds_conversation
    }
}

fn masking(all: &[&'static str]) -> Run {
    let run = Run::start();
    run.log.mask_with(Arc::new(Texts { all: all.to_vec(), withholds_conversation: false }));
    run
}

/// Random text with the secret in it, up to three times.
fn with_secrets(rng: &mut Rng) -> String {
    Vec::from_iter((0..rng.usize(2..5)).map(|_| random_text(rng))).join(SECRET)
}

#[track_caller]
fn assert_nowhere(run: &Run) {
    run.end();
    run.verify().unwrap();
    for name in run.files() {
        assert!(!run.text(&name).contains(SECRET), "{name}");
    }
}

/// `free_text.json` has `{}` in each field whose text a host or a server chooses.
#[test]
fn free_text_in_any_event_gets_stars_for_the_secret_and_is_otherwise_the_same() {
    let (run, mut rng) = (masking(&[SECRET]), Rng::with_seed(13));
    let events_with = |text: &str| {
        let quoted = json!(text).to_string();
        let filled = include_str!("free_text.json").replace("{}", &quoted[1..quoted.len() - 1]);
        serde_json::from_str::<Vec<Value>>(&filled).unwrap().into_iter().map(event)
    };
    let mut wanted = Vec::new();
    for _ in 0..10 {
        let text = with_secrets(&mut rng);
        for event in events_with(&text) {
            run.log.append(event);
        }
        wanted.extend(events_with(&text.replace(SECRET, STARS)));
    }
    let recorded = Vec::from_iter(run.bundle().events().unwrap().skip(1).map(Result::unwrap));
    assert_eq!(json!(recorded), json!(wanted));
    assert_nowhere(&run);
}

#[test]
fn a_secret_in_a_body_a_stream_or_a_file_is_masked_however_it_is_split() {
    let (run, mut rng) = (masking(&[SECRET]), Rng::with_seed(17));
    for case in 0..40 {
        let text = with_secrets(&mut rng);
        let mut body = Capture::keeping(usize::MAX);
        let mut stream = StreamCapture::new(&run.log, "stdout").for_a_verifier();
        for part in text.as_bytes().chunks(rng.usize(1..30)) {
            body.push(part);
            stream.push(part);
        }
        let (body, stream, starred) = (body.finish(&run.log), stream.finish(), text.replace(SECRET, STARS));
        for content in [&body, &stream, &run.log.keep(text.as_bytes())] {
            assert_eq!(run.log.read(content).unwrap(), starred.as_bytes(), "case {case}");
            // The hash of the real text would give a short secret away.
            assert_eq!(
                (content.masked, content.sha256.clone()),
                (true, Some(sha256(&starred))),
                "case {case}"
            );
        }
        for content in [body, stream] {
            assert_eq!(run.bundle().read_unmasked(&content).unwrap(), text.as_bytes(), "case {case}");
            run.log.append(Event::HttpBody { request: 0, content });
        }
    }
    assert_nowhere(&run);
}

#[test]
fn a_mask_leaves_the_words_of_the_format_alone() {
    let run = masking(&["deny", "agent", "request"]);
    run.log
        .append(event(json!({ "kind": "http.request", "decision": "deny", "url": "https://a.test/deny" })));
    let line = &run.lines()[1];
    let told = json!([line["kind"], line["host"], line["decision"], line["url"]]);
    assert_eq!(told, json!(["http.request", "agent", "deny", "https://a.test/****"]));
}

#[test]
fn numbers_are_masked_and_keys_that_become_equal_keep_their_values() {
    let mask = Texts { all: vec!["11", "22"], withholds_conversation: false };
    let masked = masked_data(json!({ "11": "a", "22": "b", "card": 3113, "count": 5 }), &mask);
    assert_eq!(masked, json!({ "**": "a", "** (2)": "b", "card": "3**3", "count": 5 }));
}

#[test]
fn a_masked_path_is_not_kept_in_hex() {
    let run = masking(&[SECRET]);
    for path in [SECRET, "plain"] {
        let fields =
            json!({ "kind": "file.change", "change": "added", "path": path, "path_hex": hex::encode(path) });
        run.log.append(event(fields));
    }
    let lines = run.lines();
    assert_eq!(json!([lines[1]["path_hex"], lines[2]["path_hex"]]), json!([null, hex::encode("plain")]));
}

#[test]
fn a_withheld_conversation_reaches_a_watcher_and_not_the_bundle() {
    let (run, (tell, told)) = (Run::start(), mpsc::channel());
    run.log.mask_with(Arc::new(Texts { all: Vec::new(), withholds_conversation: true }));
    run.log.watch(move |_, event| _ = tell.send(json!(event).to_string()));
    let calls = json!([{ "name": "send", "arguments": SECRET }]);
    run.log.append(event(json!({ "kind": "model.response", "text": SECRET, "tool_calls": calls })));
    run.log.append(event(json!({ "kind": "approval.request", "trace": [SECRET] })));
    run.log.append(event(json!({ "kind": "run.alert", "event": 1, "excerpt": SECRET })));
    assert_eq!(told.try_iter().filter(|event| event.contains(SECRET)).count(), 3);
    assert_nowhere(&run);
}
