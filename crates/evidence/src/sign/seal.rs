//! The seal: a signed list of a bundle's files, with the length and the head of its chain.

use std::collections::BTreeMap;
use std::io;

use serde::{Deserialize, Serialize};

use super::envelope::{self, InToto};
use super::flaw::Flaw;
use super::keys::{PublicKey, SigningKey};
use crate::format::FORMAT;

const PREDICATE_TYPE: &str = "urn:proofrange:run:v1";

/// What a seal says of its run's events.
#[derive(Serialize, Deserialize)]
pub(crate) struct Predicate {
    pub format: u32,
    pub run_id: String,
    /// The SHA-256 of the last event's line.
    pub head: String,
    pub events: u64,
}

/// Gives the bytes of `seal.json`. `files` maps each other path in the bundle to its SHA-256.
pub(crate) fn sign(
    run_id: &str,
    head: &str,
    events: u64,
    files: BTreeMap<String, String>,
    key: &SigningKey,
) -> io::Result<Vec<u8>> {
    let predicate = Predicate { format: FORMAT, run_id: run_id.to_owned(), head: head.to_owned(), events };
    envelope::sign(files, PREDICATE_TYPE, predicate, key)
}

/// Gives the statement in a seal, and the id of the trusted key that signed it.
pub(crate) fn open(bytes: &[u8], trusted: &[PublicKey]) -> Result<(InToto<Predicate>, String), Flaw> {
    match envelope::open::<Predicate>(bytes, PREDICATE_TYPE, trusted)? {
        (statement, _) if statement.predicate.format > FORMAT => {
            Err(Flaw::LaterFormat(statement.predicate.format))
        }
        opened => Ok(opened),
    }
}
