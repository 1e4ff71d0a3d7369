//! Makes, compares and stores the console's secrets.

use std::io::{self, Write};
use std::path::Path;

use evidence::digest;

pub(crate) fn random() -> io::Result<String> {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes)?;
    Ok(hex::encode(bytes))
}

/// Digests are compared, so that the time it takes says nothing of the secret.
pub(crate) fn is_secret(given: &str, secret: &str) -> bool {
    digest(given.as_bytes()) == digest(secret.as_bytes())
}

/// Writes a whole file, for this user alone.
pub(crate) fn store(file: &Path, text: &str) -> io::Result<()> {
    let mut draft = tempfile::NamedTempFile::new_in(file.parent().unwrap_or(file))?;
    draft.write_all(text.as_bytes())?;
    draft.persist(file).map(drop).map_err(|error| error.error)
}
