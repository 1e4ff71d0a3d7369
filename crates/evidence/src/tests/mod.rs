//! Tests of whole bundles, which are written in temporary folders.
//!
//! A test names only the fields of an event that matter to it. `fields.json` has a value for the others.

mod account;
mod chain;
mod content;
mod keys;
mod masks;
mod reader;
mod seal;
mod segments;
mod summary;

use std::fs;
use std::path::{Path, PathBuf};

use fastrand::Rng;
use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};

use crate::{Bundle, Event, Flaw, Keyring, Log, PublicKey, Record, Sealed, SigningKey, Summary};

const CONTRACT: &str = "version: 1\n";

fn record(seq: usize, fields: &Value) -> Record {
    let mut all: Map<String, Value> = serde_json::from_str(include_str!("fields.json")).unwrap();
    all.insert("seq".to_owned(), seq.into());
    all.extend(fields.as_object().unwrap().clone());
    let record: Record = serde_json::from_value(all.into()).unwrap();
    assert!(!matches!(record.event, Event::Unknown), "{fields}");
    record
}

fn event(fields: Value) -> Event {
    record(0, &fields).event
}

/// An event that holds `text`, and has no bearing on the verdict.
fn note(text: &str) -> Event {
    Event::NetError { connection: 0, error: text.to_owned() }
}

/// It has quotes, line ends and characters of several bytes, which a line of JSON must survive.
fn random_text(rng: &mut Rng) -> String {
    (0..rng.usize(..40))
        .map(|_| rng.choice(['a', 'Z', ' ', '"', '\\', '\n', '\0', 'é', '🙂']).unwrap())
        .collect()
}

/// The hash by another library than the one under test.
fn sha256(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// A run's log, with a key of its own beside the bundle.
struct Run {
    root: tempfile::TempDir,
    log: Log,
    key: SigningKey,
}

impl Run {
    fn start() -> Self {
        let root = tempfile::tempdir().unwrap();
        let folder = root.path().join("bundle");
        fs::create_dir(&folder).unwrap();
        let log = Log::create(&folder, CONTRACT, event(json!({ "kind": "run.start" }))).unwrap();
        let key = Keyring::at(root.path().join("keys")).signing_key().unwrap();
        Self { root, log, key }
    }

    /// A run that has passed, with a few events and two blobs.
    fn sealed() -> Self {
        let run = Self::start();
        for text in ["first", "second"] {
            run.log.append(Event::FileKept { path: text.to_owned(), content: run.log.keep(text.as_bytes()) });
        }
        run.end();
        run
    }

    /// The agent exits with 0, and the bundle is sealed.
    fn end(&self) -> Summary {
        self.log.append(event(json!({ "kind": "process.exit", "status": 0 })));
        let (summary, sealed) = self.log.seal(&self.key);
        sealed.unwrap();
        summary
    }

    fn bundle(&self) -> Bundle {
        Bundle::at(self.log.folder().to_owned())
    }

    fn trusted(&self) -> [PublicKey; 1] {
        [self.key.public()]
    }

    fn verify(&self) -> Result<Sealed, Flaw> {
        self.bundle().verify(&self.trusted())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.log.folder().join(name)
    }

    fn text(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    fn lines(&self) -> Vec<Value> {
        self.text("events.jsonl").lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// The path in the bundle of each of its files, in order.
    fn files(&self) -> Vec<String> {
        let names = |folder: &Path| {
            fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap())
        };
        let blobs = names(&self.path("blobs")).map(|name| format!("blobs/{name}"));
        let mut all = Vec::from_iter(names(self.log.folder()).filter(|name| name != "blobs").chain(blobs));
        all.sort();
        all
    }
}
