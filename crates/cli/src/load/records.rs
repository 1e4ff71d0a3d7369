//! Change records.

use std::path::{Path, PathBuf};

use assurance::twin::record::{Folder, Record, RecordFlaw};
use control::Home;
use range::Refusal;

use super::keys::{TRUST_HELP, trusted};
use crate::failure::Failure;

/// Opens and verifies a record. The outer error says that there is none, and the inner one that it has a
/// flaw.
pub fn open(home: &Home, path: &Path, keys: &[PathBuf]) -> Result<Result<Folder, Refusal>, Failure> {
    let folder = Folder::at(path).ok_or_else(|| {
        Refusal::new(format!("{} is not a change record", path.display()))
            .help("`proofrange twin record` writes one")
    })?;
    let explain = |flaw: RecordFlaw| {
        let key = folder.join(Folder::KEY);
        match flaw.is_an_untrusted_key() {
            true if key.is_file() => Refusal::new(flaw).help(format!(
                "ask its maker whether that key is theirs, which `proofrange key list` shows them. If so, add `--key {}`",
                crate::print::command(&[key.display().to_string()])
            )),
            true => Refusal::new(flaw).help(TRUST_HELP),
            false => Refusal::new(flaw),
        }
    };
    Ok(Folder::open(&folder, &trusted(home, keys)?).map_err(explain))
}

/// Warns if the record holds only with a reservation.
pub fn warn_of_reservation(record: &Record) {
    if let Some(words) = record.reservation() {
        crate::print::warn(&words);
    }
}
