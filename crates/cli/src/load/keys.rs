//! The keys whose seals count.

use std::path::PathBuf;

use control::Home;
use evidence::{Keyring, PublicKey};

use crate::failure::Failure;

/// The advice for a seal whose key is not trusted.
pub const TRUST_HELP: &str = "get the key from whoever ran it (`proofrange key export`), then use `proofrange key trust FILE` or `verify --key FILE`";

/// The keys in `files`, which `--key` names. With none, the keys that the user trusts.
pub fn trusted(home: &Home, files: &[PathBuf]) -> Result<Vec<PublicKey>, Failure> {
    Ok(match files {
        [] => Keyring::at(home.keys()).trusted()?,
        files => files.iter().map(|file| PublicKey::read(file)).collect::<Result<_, _>>()?,
    })
}
