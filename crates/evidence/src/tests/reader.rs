//! The reader opens nothing outside a bundle, and never takes damage for "nothing found".

use std::io::Write;
use std::os::unix::fs::symlink;

use flate2::Compression;
use flate2::write::GzEncoder;

use super::*;
use crate::{Content, read_inside};

fn append_raw(run: &Run, text: &str) {
    fs::File::options()
        .append(true)
        .open(run.path("events.jsonl"))
        .unwrap()
        .write_all(text.as_bytes())
        .unwrap();
}

#[test]
fn each_question_has_its_answer() {
    let run = Run::start();
    let bundle = run.bundle();
    assert_eq!((bundle.scene().unwrap(), bundle.has_asked("a").unwrap()), (None, false));
    run.log.append(Event::RunScene { scene: json!({ "case": "leak" }) });
    run.log.append(event(json!({ "kind": "tool.pinned", "name": "add", "pin": "p1" })));
    run.log.append(event(json!({ "kind": "http.request" })));
    run.log.append(event(json!({ "kind": "approval.request", "request": 3, "id": "a" })));
    assert_eq!(bundle.origin().unwrap().run_id, "one");
    assert_eq!(bundle.identity().unwrap(), sha256(run.text("events.jsonl").lines().next().unwrap()));
    assert_eq!(bundle.contract().unwrap(), CONTRACT);
    assert_eq!(bundle.scene().unwrap(), Some(json!({ "case": "leak" })));
    assert_eq!(Vec::from_iter(bundle.pinned_tools().unwrap().into_iter().map(|tool| tool.pin)), ["p1"]);
    assert_eq!(bundle.account().unwrap().approval("a").unwrap().request, 3);
    assert_eq!(["a", "agent"].map(|id| bundle.has_asked(id).unwrap()), [true, false]);
}

#[test]
fn an_event_that_cannot_be_read_fails_each_question_and_is_a_gap() {
    let run = Run::start();
    append_raw(&run, "{\"kind\": \"approval.request\", \"id\": \"x7\"}\n");
    let bundle = run.bundle();
    assert!(bundle.account().is_err());
    assert!(bundle.scene().is_err());
    assert!(bundle.pinned_tools().is_err());
    assert!(bundle.has_asked("x7").is_err());
    assert!(bundle.summary(&[]).0.gaps.contains(&"1 event(s) cannot be read".to_owned()));
}

#[test]
fn a_follower_gets_a_line_once_it_is_whole_and_passes_over_what_a_later_release_adds() {
    let run = Run::start();
    let mut records = run.bundle().records().unwrap();
    append_raw(&run, r#"{"seq": 1, "time": "2026-01-01T00:00:00Z", "#);
    assert_eq!(records.by_ref().count(), 1);
    append_raw(&run, "\"kind\": \"run.novel\", \"more\": 1, \"prev\": \"\"}\n");
    assert!(matches!(records.next(), Some(Ok(Record { seq: 1, event: Event::Unknown, .. }))));
}

#[test]
fn no_blob_is_read_from_outside_the_bundle() {
    let run = Run::start();
    let outside = run.root.path().join("outside");
    fs::write(&outside, "private").unwrap();
    symlink(&outside, run.path("blobs/link")).unwrap();
    rustix::fs::mkfifoat(rustix::fs::CWD, run.path("blobs/pipe"), rustix::fs::Mode::RWXU).unwrap();
    let read = |name: &str| {
        run.bundle().read(&Content { size: 7, blob: Some(name.to_owned()), ..Content::default() })
    };
    for name in ["link", "pipe", "..", "../../outside", outside.to_str().unwrap()] {
        assert!(read(name).is_err(), "{name}");
    }
    assert_eq!(run.bundle().blobs().unwrap().filter(Result::is_err).count(), 2);
    assert!(read_inside(run.log.folder(), "../outside").is_err());
    assert_eq!(read_inside(run.root.path(), "outside").unwrap(), b"private");
}

#[test]
fn a_bundle_in_a_batch_is_neither_read_nor_listed_through_a_link() {
    let run = Run::sealed();
    symlink("bundle", run.root.path().join("link")).unwrap();
    for (name, opens) in [("bundle", true), ("link", false)] {
        let bundle = Bundle::inside(run.root.path(), Path::new(name));
        let tries = [bundle.contract().is_ok(), bundle.check_plain().is_ok(), bundle.blobs().is_ok()];
        assert_eq!(tries, [opens; 3], "{name}");
    }
}

#[test]
fn the_folders_of_bundles_and_batches_are_known_as_evidence() {
    let run = Run::start();
    assert!(Bundle::is_evidence(run.log.folder()));
    for name in ["contract.yaml", "batch.json", "batch.lock"] {
        assert!(!Bundle::is_evidence(run.root.path()));
        fs::write(run.root.path().join(name), "").unwrap();
    }
    assert!(Bundle::is_evidence(run.root.path()));
}

#[test]
fn a_packed_bundle_has_the_same_seal_and_leaves_no_folder_behind() {
    let run = Run::sealed();
    let file = run.root.path().join("bundle.tar.gz");
    run.bundle().pack(fs::File::create(&file).unwrap()).unwrap();
    let unpacked = Bundle::unpack(&file).unwrap();
    assert_eq!(unpacked.verify(&run.trusted()).unwrap().seal, sha256(run.text("seal.json")));
    let folder = unpacked.folder().to_owned();
    drop(unpacked);
    assert!(!folder.exists());
}

#[test]
fn an_archive_with_anything_but_a_bundles_own_files_is_refused() {
    use tar::EntryType::{Regular, Symlink};
    let root = tempfile::tempdir().unwrap();
    let file = root.path().join("bundle.tar.gz");
    for (name, kind, size, opens) in [
        ("./blobs/one", Regular, 0, true),
        ("../outside", Regular, 0, false),
        ("blobs/../../outside", Regular, 0, false),
        ("seal.json", Symlink, 0, false),
        ("events.jsonl", Regular, 1 << 30, false),
    ] {
        let mut header = tar::Header::new_old();
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        header.set_entry_type(kind);
        header.set_size(size);
        header.set_cksum();
        let mut packer = GzEncoder::new(fs::File::create(&file).unwrap(), Compression::fast());
        packer.write_all(header.as_bytes()).unwrap();
        packer.finish().unwrap();
        assert_eq!(Bundle::unpack_in(&file, root.path()).is_ok(), opens, "{name}");
        assert_eq!(fs::read_dir(root.path()).unwrap().count(), 1, "{name}");
    }
}
