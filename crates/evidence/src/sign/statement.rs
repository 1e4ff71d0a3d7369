//! What a person, a check or a challenge says of sealed runs.
//!
//! A bundle never changes, so a statement is a file of its own that names the seals which it is about.

use std::collections::BTreeMap;
use std::io;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::envelope;
use super::flaw::Flaw;
use super::keys::{PublicKey, SigningKey};
use crate::format::Showing;

const PREDICATE_TYPE: &str = "urn:proofrange:statement:v1";

/// A claim about some sealed runs, with who made it and when.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Statement {
    pub by: String,
    pub time: Timestamp,
    pub note: Option<String>,
    #[serde(flatten)]
    pub claim: Claim,
    /// The SHA-256 of each `seal.json` that it is about, by a name that holds the run's id.
    #[serde(skip)]
    pub seals: BTreeMap<String, String>,
    /// The id of the key that signed it.
    #[serde(skip)]
    pub key: String,
}

/// What a statement says.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "claim", rename_all = "snake_case")]
pub enum Claim {
    /// Whether these proposals, by their `seq`, should have been sent.
    Review {
        proposals: Vec<u64>,
        right: bool,
    },
    /// A person has signed off the receipt that has this digest.
    SignOff {
        receipt: String,
        decision: String,
    },
    Trial(Trial),
    /// A twin's change record.
    Change {
        record: serde_json::Value,
    },
    /// A person accepts this finding, for the reason in the note.
    Accept {
        finding: String,
    },
    /// A claim from a later release.
    #[serde(other)]
    Unknown,
}

/// For each part of a fingerprint, the digest of each thing in it.
pub type Parts = BTreeMap<String, BTreeMap<String, String>>;

/// The result of a check or a challenge.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Trial {
    /// `check`, or the kind of challenge.
    pub trial: String,
    pub contract: String,
    /// The fingerprint of the planned configuration.
    pub fingerprint: Parts,
    /// The contract's `challenge` section.
    pub terms: Option<serde_json::Value>,
    pub rows: Vec<Row>,
    /// Whether it resolves what earlier trials found, if it is clean.
    pub retest: bool,
}

/// What a check or a challenge found of one boundary.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Row {
    pub family: String,
    pub name: String,
    pub outcome: Showing,
    pub detail: String,
    /// The id by which a person can accept it.
    pub finding: Option<String>,
}

impl Statement {
    /// A statement that is made now, and has yet to be signed.
    pub fn new(by: String, note: Option<String>, claim: Claim, seals: BTreeMap<String, String>) -> Self {
        Self { by, time: Timestamp::now(), note, claim, seals, key: String::new() }
    }

    /// Gives the bytes of its file, which is a DSSE envelope like a seal.
    pub fn sign(&self, key: &SigningKey) -> io::Result<Vec<u8>> {
        envelope::sign(self.seals.clone(), PREDICATE_TYPE, self, key)
    }

    /// Reads a statement, if one of the `trusted` keys signed it.
    pub fn open(bytes: &[u8], trusted: &[PublicKey]) -> Result<Self, Flaw> {
        let (opened, key) = envelope::open::<Self>(bytes, PREDICATE_TYPE, trusted)?;
        let seals = opened.subject.into_iter().map(|subject| (subject.name, subject.digest.sha256)).collect();
        Ok(Self { seals, key, ..opened.predicate })
    }
}
