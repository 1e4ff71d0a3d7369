//! The log is one chain, whoever writes to it and however it ends.

use std::sync::mpsc;

use super::*;
use crate::{StopReason, Verdict};

#[track_caller]
fn assert_chained(run: &Run) {
    let mut prev = "0".repeat(64);
    for (seq, line) in run.text("events.jsonl").lines().enumerate() {
        let fields: Value = serde_json::from_str(line).unwrap();
        assert_eq!((&fields["seq"], &fields["prev"]), (&json!(seq), &json!(prev)));
        prev = sha256(line);
    }
}

#[test]
fn events_from_several_threads_form_one_chain_and_read_back_as_they_were() {
    let run = Run::start();
    let write = |seed| {
        let mut rng = Rng::with_seed(seed);
        let texts = (0..50).map(|_| random_text(&mut rng));
        Vec::from_iter(texts.map(|text| (run.log.append(note(&text)).unwrap(), text)))
    };
    let written: Vec<_> = std::thread::scope(|scope| {
        let threads = [1, 2, 3, 4].map(|seed| scope.spawn(move || write(seed)));
        threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
    });
    run.end();
    assert_chained(&run);
    let lines = run.lines();
    for (seq, text) in written {
        assert_eq!(lines[seq as usize]["error"], text);
    }
    assert_eq!(run.verify().unwrap().events, 203);
}

#[test]
fn a_line_that_is_removed_repeated_or_moved_breaks_the_chain_at_that_line() {
    let (run, mut rng) = (Run::start(), Rng::with_seed(5));
    for _ in 0..20 {
        run.log.append(note(&random_text(&mut rng)));
    }
    run.end();
    let text = run.text("events.jsonl");
    for case in 0..60 {
        let mut lines = Vec::from_iter(text.split_inclusive('\n'));
        let at = rng.usize(1..lines.len() - 1);
        let later = rng.usize(at + 1..lines.len());
        match case % 3 {
            0 => _ = lines.remove(at),
            1 => lines.insert(at, lines[at - 1]),
            _ => lines.swap(at, later),
        }
        fs::write(run.path("events.jsonl"), lines.concat()).unwrap();
        assert!(matches!(run.verify(), Err(Flaw::BrokenChain(line)) if line == at as u64 + 1), "case {case}");
    }
}

#[test]
fn a_log_that_lost_its_last_lines_fails_its_seal() {
    let run = Run::sealed();
    let kept: String = run.text("events.jsonl").split_inclusive('\n').take(3).collect();
    fs::write(run.path("events.jsonl"), kept).unwrap();
    assert!(matches!(run.verify(), Err(Flaw::EventCount { sealed: 5, found: 3 })));
}

#[test]
fn a_log_that_a_crash_cut_anywhere_is_sealed_with_its_whole_events_and_loses_no_byte() {
    for seed in 0..12 {
        let (run, mut rng) = (Run::start(), Rng::with_seed(seed));
        let first = run.text("events.jsonl").len();
        for _ in 0..5 {
            run.log.append(note(&random_text(&mut rng)));
        }
        let mut bytes = fs::read(run.path("events.jsonl")).unwrap();
        bytes.truncate(rng.usize(first..bytes.len()));
        fs::write(run.path("events.jsonl"), &bytes).unwrap();
        let (summary, sealed) = Log::resume(&run.bundle()).unwrap().seal(&run.key);
        sealed.unwrap();
        run.verify().unwrap();
        assert_chained(&run);
        let (whole, torn) = bytes.split_at(bytes.iter().rposition(|byte| *byte == b'\n').unwrap() + 1);
        assert!(run.text("events.jsonl").as_bytes().starts_with(whole), "seed {seed}");
        assert_eq!(fs::read(run.path("blobs/events.partial")).unwrap_or_default(), torn, "seed {seed}");
        assert_eq!(summary.verdict, Verdict::Unknown);
    }
}

#[test]
fn a_blob_that_a_crash_cut_short_loses_its_name() {
    let run = Run::start();
    let name = format!("blobs/{}", run.log.keep(b"whole").blob.unwrap());
    fs::write(run.path(&name), "who").unwrap();
    Log::resume(&run.bundle()).unwrap().seal(&run.key).1.unwrap();
    run.verify().unwrap();
    assert!(!run.path(&name).exists());
    assert_eq!(run.text(&format!("{name}.partial")), "who");
}

#[test]
fn after_a_failed_write_only_the_end_is_recorded_and_the_verdict_is_unknown() {
    let (run, (tell, told)) = (Run::start(), mpsc::channel());
    run.log.on_failure(move |cause| tell.send(cause.to_owned()).unwrap());
    assert!(run.log.make_durable(0, Some(&run.log.keep(b"kept"))));
    fs::remove_dir_all(run.path("blobs")).unwrap();
    assert_eq!([run.log.keep(b"lost").blob, run.log.keep(b"lost too").blob], [None, None]);
    assert_eq!(run.log.append(note("too late")), None);
    assert!(!run.log.make_durable(0, None));
    run.log.append(event(json!({ "kind": "run.stop", "stop_reason": "evidence_failed" })));
    fs::create_dir(run.path("blobs")).unwrap();
    let summary = run.end();
    run.verify().unwrap();
    let kinds = Value::from_iter(run.lines().iter().map(|line| line["kind"].clone()));
    assert_eq!(kinds, json!(["run.start", "run.stop", "process.exit", "run.gap", "run.end"]));
    assert_eq!((summary.verdict, summary.stop_reason), (Verdict::Unknown, Some(StopReason::EvidenceFailed)));
    assert_eq!(summary.gaps, Vec::from_iter(told.try_iter()));
}

#[test]
fn nothing_is_recorded_after_the_seal() {
    let run = Run::sealed();
    assert_eq!(run.log.append(note("too late")), None);
    run.verify().unwrap();
}

#[test]
fn only_a_bundle_with_no_event_is_cleared_away() {
    let run = Run::start();
    assert!(!run.bundle().clear_if_unstarted());
    assert_eq!(run.text("contract.yaml"), CONTRACT);
    fs::write(run.path("events.jsonl"), "").unwrap();
    fs::remove_file(run.path("summary.json")).unwrap();
    assert!(run.bundle().clear_if_unstarted());
}

#[test]
fn a_discarded_log_leaves_its_folder_empty() {
    let run = Run::start();
    run.log.keep(b"a blob");
    run.log.discard();
    assert_eq!(fs::read_dir(run.log.folder()).unwrap().count(), 0);
}
