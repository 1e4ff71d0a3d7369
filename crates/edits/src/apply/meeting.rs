//! What a folder and a live run have had from each other, by an `apply` or a `sync` in mid-run.
//!
//! The version of a path at which they last met is the base of the next merge, in either direction.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use evidence::durable;
use serde::{Deserialize, Serialize};

use crate::changes::version::Location;
use crate::changes::{Edits, Version};

/// One path at one meeting.
#[derive(Serialize, Deserialize)]
pub(crate) struct Met {
    #[serde(with = "sandbox::raw_path")]
    pub path: PathBuf,
    /// What the run began with. If the agent goes back to that, the run's own edits say nothing of the path.
    pub start: Option<Version>,
    /// What went from one side to the other.
    pub version: Option<Version>,
}

impl Met {
    /// Keeps the content of both versions in `folder`. Each comes with the edits that it can be read from.
    pub fn keep(folder: &Path, path: &Path, sides: [(&Edits, Option<&Version>); 2]) -> io::Result<Self> {
        let keep = |(edits, version): (&Edits, Option<&Version>)| -> io::Result<Option<Version>> {
            let Some(version) = version.map(|version| edits.with_digest(path, version)) else {
                return Ok(None);
            };
            let Some((digest, bytes)) = version.digest.as_ref().zip(edits.bytes(path, &version)) else {
                return Ok(Some(Version { place: Location::Nowhere, ..version }));
            };
            fs::create_dir_all(folder)?;
            durable::replace(&folder.join(digest), &bytes)?;
            Ok(Some(Version { place: Location::Start, ..version }))
        };
        let [start, version] = sides.map(keep);
        Ok(Self { path: path.to_owned(), start: start?, version: version? })
    }
}
