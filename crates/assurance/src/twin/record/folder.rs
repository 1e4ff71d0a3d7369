//! A record's folder: its seal, its sign-offs, and the check that nothing in it has changed.

use std::collections::BTreeMap;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use control::Home;
use evidence::{Bundle, Claim, Keyring, PublicKey, Statement, digest};
use range::Refusal;

use super::content::{FORMAT, Record, SignOff};
use super::{RecordFlaw, markdown};
use crate::twin::Results;

pub(super) const INPUTS: &str = "inputs.tar";
pub(super) const RUNS: &str = "runs";
const SEAL: &str = "seal.json";
/// What people read. A sign-off rewrites them, and so names them again.
const PAGES: [&str; 2] = ["record.json", "record.md"];

/// A record's folder that has been verified.
pub struct Folder {
    pub path: PathBuf,
    pub record: Record,
    /// The id of the key that sealed it.
    pub key: String,
}

/// The ids of the runs behind these results, in the order in which they were run.
pub(super) fn runs(results: &Results) -> impl Iterator<Item = &String> {
    results
        .workflows
        .iter()
        .flat_map(|one| &one.runs)
        .chain(results.cases.iter().flat_map(|one| one.runs.iter().flatten()))
}

fn all_runs(record: &Record) -> impl Iterator<Item = &String> {
    [&record.before.results, &record.after.results, &record.retired]
        .into_iter()
        .flat_map(runs)
        .chain(&record.way_runs)
}

fn sign_off_file(number: usize) -> String {
    format!("sign-off-{number}.json")
}

fn read(folder: &Path, name: &str) -> Result<Vec<u8>, RecordFlaw> {
    evidence::read_inside(folder, name).map_err(|error| match error.kind() {
        ErrorKind::NotFound => RecordFlaw::Missing(name.to_owned()),
        _ => RecordFlaw::Unreadable(name.to_owned(), error),
    })
}

/// Writes the pages, and `file`: the statement, signed over them and `others`.
fn write(
    folder: &Path,
    record: &Record,
    others: Vec<String>,
    file: &str,
    mut statement: Statement,
    home: &Home,
) -> Result<(), Refusal> {
    let pages = [format!("{:#}\n", serde_json::json!(record)), markdown::render(record)];
    let others = others.into_iter().map(|name| Ok((name.clone(), digest(&read(folder, &name)?))));
    let own = PAGES.iter().zip(&pages).map(|(name, text)| Ok(((*name).to_owned(), digest(text.as_bytes()))));
    statement.seals = others.chain(own).collect::<Result<_, Refusal>>()?;
    fs::write(folder.join(file), statement.sign(&Keyring::at(home.keys()).signing_key()?)?)?;
    PAGES.iter().zip(pages).try_for_each(|(name, text)| Ok(fs::write(folder.join(name), text)?))
}

impl Folder {
    /// The file with its maker's public key.
    pub const KEY: &str = "key.pem";

    /// The record's folder, if `path` is one or is a page in one.
    pub fn at(path: &Path) -> Option<PathBuf> {
        let folder = if PAGES.iter().any(|page| path.ends_with(page)) {
            Path::new(".").join(path.parent()?)
        } else {
            path.to_owned()
        };
        (PAGES.iter().chain([&INPUTS]).filter(|name| folder.join(name).exists()).count() >= 2)
            .then_some(folder)
    }

    pub(super) fn seal(path: &Path, record: &Record, home: &Home) -> Result<(), Refusal> {
        fs::write(path.join(Self::KEY), Keyring::at(home.keys()).signing_key()?.public().to_pem())?;
        let files = all_runs(record)
            .map(|id| format!("{RUNS}/{id}/{SEAL}"))
            .chain([INPUTS, Self::KEY].map(str::to_owned));
        let statement = Statement::new(
            "proofrange".to_owned(),
            None,
            Claim::Change { record: serde_json::json!(record) },
            BTreeMap::new(),
        );
        write(path, record, files.collect(), SEAL, statement, home)
    }

    /// Checks the seal, each sign-off, each file and each run, and gives the record.
    pub fn open(path: &Path, trusted: &[PublicKey]) -> Result<Self, RecordFlaw> {
        let open = |name: &str| {
            Statement::open(&read(path, name)?, trusted)
                .map_err(|flaw| RecordFlaw::Statement(name.to_owned(), flaw))
        };
        let Statement { claim: Claim::Change { record }, mut seals, key, .. } = open(SEAL)? else {
            return Err(RecordFlaw::OtherSeal);
        };
        if record.get("record").and_then(serde_json::Value::as_u64) != Some(FORMAT.into()) {
            return Err(RecordFlaw::LaterFormat);
        }
        let mut record: Record = serde_json::from_value(record).map_err(RecordFlaw::Malformed)?;
        let own = digest(&read(path, SEAL)?);
        for name in (1..).map(sign_off_file).take_while(|name| path.join(name).symlink_metadata().is_ok()) {
            let Statement { claim, by, time, note, key, seals: named } = open(&name)?;
            if !matches!(claim, Claim::SignOff { receipt, .. } if receipt == own) {
                return Err(RecordFlaw::OtherSignOff(name));
            }
            seals.extend(named.into_iter().filter(|(name, _)| PAGES.contains(&name.as_str())));
            record.sign_offs.push(SignOff { by, time, note, key });
        }
        for (name, sealed) in &seals {
            if digest(&read(path, name)?) != *sealed {
                return Err(RecordFlaw::Changed(name.clone()));
            }
        }
        for id in all_runs(&record) {
            Bundle::inside(path, &Path::new(RUNS).join(id))
                .verify(trusted)
                .map_err(|flaw| RecordFlaw::Run(id.clone(), flaw))?;
        }
        Ok(Self { path: path.to_owned(), record, key })
    }

    /// Adds a person's sign-off to a record whose change is verified.
    pub fn sign(&mut self, by: String, note: Option<String>, home: &Home) -> Result<(), Refusal> {
        if !self.record.verified {
            return Err(Refusal::new(format!(
                "the change is not verified: {}",
                self.record.reasons.join("; ")
            )));
        }
        let claim =
            Claim::SignOff { receipt: digest(&read(&self.path, SEAL)?), decision: "verified".to_owned() };
        let statement = Statement::new(by.clone(), note.clone(), claim, BTreeMap::new());
        let key = Keyring::at(home.keys()).signing_key()?.public().id();
        self.record.sign_offs.push(SignOff { by, time: statement.time, note, key });
        write(
            &self.path,
            &self.record,
            vec![SEAL.to_owned()],
            &sign_off_file(self.record.sign_offs.len()),
            statement,
            home,
        )
    }
}
