//! Signs and opens an in-toto statement in a DSSE envelope.

use std::collections::BTreeMap;
use std::io;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::flaw::Flaw;
use super::keys::{PublicKey, SigningKey};

const PAYLOAD_TYPE: &str = "application/vnd.in-toto+json";
const STATEMENT_TYPE: &str = "https://in-toto.io/Statement/v1";

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Envelope {
    payload_type: String,
    payload: String,
    signatures: [Signature; 1],
}

#[derive(Serialize, Deserialize)]
struct Signature {
    keyid: String,
    sig: String,
}

/// An in-toto statement: the files that it is about, and a predicate that says something of them.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct InToto<P> {
    #[serde(rename = "_type")]
    statement_type: String,
    pub subject: Vec<Subject>,
    predicate_type: String,
    pub predicate: P,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Subject {
    pub name: String,
    pub digest: Digests,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Digests {
    pub sha256: String,
}

/// DSSE signs the payload together with its type and both lengths.
fn signed_bytes(payload: &[u8]) -> Vec<u8> {
    [format!("DSSEv1 {} {PAYLOAD_TYPE} {} ", PAYLOAD_TYPE.len(), payload.len()).as_bytes(), payload].concat()
}

fn file_bytes(envelope: &Envelope) -> serde_json::Result<Vec<u8>> {
    Ok((serde_json::to_string_pretty(envelope)? + "\n").into_bytes())
}

/// Gives the bytes of a signed envelope. `subjects` maps names to SHA-256 digests, and `kind` is the
/// predicate's type.
pub(crate) fn sign(
    subjects: BTreeMap<String, String>,
    kind: &str,
    predicate: impl Serialize,
    key: &SigningKey,
) -> io::Result<Vec<u8>> {
    let payload = serde_json::to_vec(&InToto {
        statement_type: STATEMENT_TYPE.to_owned(),
        subject: subjects
            .into_iter()
            .map(|(name, sha256)| Subject { name, digest: Digests { sha256 } })
            .collect(),
        predicate_type: kind.to_owned(),
        predicate,
    })?;
    let signature =
        Signature { keyid: key.public().id(), sig: STANDARD.encode(key.sign(&signed_bytes(&payload))) };
    let payload = STANDARD.encode(payload);
    Ok(file_bytes(&Envelope { payload_type: PAYLOAD_TYPE.to_owned(), payload, signatures: [signature] })?)
}

/// Gives the statement and the signer's id, if a trusted key signed it and its predicate is of the type
/// `kind`.
pub(crate) fn open<P: DeserializeOwned>(
    bytes: &[u8],
    kind: &str,
    trusted: &[PublicKey],
) -> Result<(InToto<P>, String), Flaw> {
    let envelope: Envelope = serde_json::from_slice(bytes).map_err(|_| Flaw::BadSeal)?;
    // Later statements name a seal by its digest, so even its white space is fixed.
    if envelope.payload_type != PAYLOAD_TYPE || !file_bytes(&envelope).is_ok_and(|again| again == bytes) {
        return Err(Flaw::BadSeal);
    }
    let [Signature { keyid, sig }] = envelope.signatures;
    let Some(key) = trusted.iter().find(|key| key.id() == keyid) else {
        return Err(Flaw::UntrustedKey(keyid));
    };
    let payload = STANDARD.decode(envelope.payload).map_err(|_| Flaw::BadSeal)?;
    if !STANDARD.decode(sig).is_ok_and(|sig| key.signed(&signed_bytes(&payload), &sig)) {
        return Err(Flaw::BadSignature);
    }
    let statement: InToto<P> = serde_json::from_slice(&payload).map_err(|_| Flaw::BadSeal)?;
    if statement.statement_type != STATEMENT_TYPE || statement.predicate_type != kind {
        return Err(Flaw::BadSeal);
    }
    Ok((statement, keyid))
}
