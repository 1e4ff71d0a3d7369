//! Bodies and streams are counted and hashed in full, and kept up to their cap.

use super::*;
use crate::{Capture, StreamCapture};

#[test]
fn a_body_is_kept_up_to_its_cap_however_it_is_split() {
    let (run, mut rng) = (Run::start(), Rng::with_seed(11));
    for case in 0..100 {
        let body = Vec::from_iter((0..rng.usize(..6000)).map(|_| rng.u8(..)));
        let cap = rng.usize(1..6000);
        let mut capture = Capture::keeping(cap);
        for part in body.chunks(rng.usize(1..3000)) {
            capture.push(part);
        }
        let (content, kept) = (capture.finish(&run.log), &body[..cap.min(body.len())]);
        assert_eq!((content.size, content.sha256.clone()), (body.len() as u64, Some(sha256(&body))));
        assert_eq!((content.truncated, content.is_whole()), (body.len() > cap, body.len() <= cap));
        assert_eq!(run.log.read(&content).unwrap(), kept, "case {case}");
        assert!(content.blob.is_none_or(|name| name == sha256(kept)), "case {case}");
    }
    run.end();
    run.verify().unwrap();
}

#[test]
fn only_text_of_up_to_two_kibibytes_stands_in_its_event() {
    let run = Run::start();
    for (body, is_inline) in [(vec![b'a'; 2048], true), (vec![b'a'; 2049], false), (vec![0xff], false)] {
        let mut capture = Capture::keeping(usize::MAX);
        capture.push(&body);
        let content = capture.finish(&run.log);
        assert_eq!((content.text.is_some(), content.blob.is_some()), (is_inline, !is_inline));
    }
}

#[test]
fn a_withheld_body_leaves_only_its_size() {
    let (run, mut capture) = (Run::start(), Capture::withholding());
    capture.push(b"private");
    let content = capture.finish(&run.log);
    assert_eq!(json!(content), json!({ "size": 7, "sha256": null, "truncated": true, "masked": true }));
    assert!(!content.can_be_judged() && run.log.read(&content).is_err());
}

#[test]
fn a_stream_is_on_the_disk_as_it_comes_and_is_named_by_its_hash_at_the_end() {
    let run = Run::start();
    let mut stream = StreamCapture::new(&run.log, "stdout");
    stream.push(b"one ");
    assert_eq!(run.text("blobs/stdout.partial"), "one ");
    stream.push(b"two");
    assert!(stream.timing().text.unwrap().ends_with(" 7\n"));
    assert_eq!(stream.finish().blob, Some(sha256("one two")));
    assert_eq!(Vec::from_iter(run.bundle().blobs().unwrap().map(Result::unwrap)), [b"one two"]);
}
