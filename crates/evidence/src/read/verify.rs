//! Checks that a bundle is exactly what a trusted key sealed.

use std::collections::HashSet;
use std::io::{self, Read};
use std::sync::atomic::{AtomicBool, Ordering};

use serde::Deserialize;

use super::bundle::Bundle;
use crate::format::{BLOBS, EVENTS, Hash, NO_PREVIOUS, SEAL, STREAM_CAP, digest};
use crate::sign::seal::{self, Predicate};
use crate::sign::{Flaw, PublicKey, Subject};

/// A seal of this size has room for millions of blobs.
const MAX_SEAL: u64 = 1 << 30;

/// What a good seal says of its bundle.
#[derive(Debug)]
pub struct Sealed {
    pub run_id: String,
    pub key_id: String,
    /// The SHA-256 of `seal.json`.
    pub seal: String,
    pub events: u64,
    pub files: usize,
}

fn unreadable(name: &str) -> impl Fn(io::Error) -> Flaw {
    move |error| match error.kind() {
        io::ErrorKind::NotFound if name == SEAL => Flaw::Unsealed,
        io::ErrorKind::NotFound => Flaw::Missing(name.to_owned()),
        _ => Flaw::Unreadable(name.to_owned(), error),
    }
}

impl Bundle {
    /// Checks the signature, the chain of events and every file, and that no file was added.
    pub fn verify(&self, trusted: &[PublicKey]) -> Result<Sealed, Flaw> {
        tracing::debug!(folder = ?self.folder(), trusted_keys = trusted.len(), "verifying a bundle");
        let mut bytes = Vec::new();
        self.open(SEAL)
            .and_then(|file| file.take(MAX_SEAL).read_to_end(&mut bytes))
            .map_err(unreadable(SEAL))?;
        let (statement, key_id) = seal::open(&bytes, trusted)?;
        // The chain and the files each take a pass over the events, so they are checked side by side.
        let is_broken = AtomicBool::new(false);
        let check_files = || self.check_files(&statement.subject, &is_broken);
        std::thread::scope(|scope| {
            let files = std::thread::Builder::new().spawn_scoped(scope, check_files);
            self.check_chain(&statement.predicate)
                .inspect_err(|_| is_broken.store(true, Ordering::Relaxed))?;
            files.ok().and_then(|thread| thread.join().ok()).unwrap_or_else(check_files)
        })?;
        let Predicate { run_id, events, .. } = statement.predicate;
        Ok(Sealed { run_id, key_id, seal: digest(&bytes), events, files: statement.subject.len() })
    }

    fn check_files(&self, sealed: &[Subject], give_up: &AtomicBool) -> Result<(), Flaw> {
        let mut present = self.names()?;
        for subject in sealed {
            // Only names that were found in the folder are opened, so no name leads out of it.
            if !present.remove(&subject.name) {
                return Err(Flaw::Missing(subject.name.clone()));
            }
            if self.hash(&subject.name, give_up).map_err(unreadable(&subject.name))? != subject.digest.sha256
            {
                return Err(Flaw::Changed(subject.name.clone()));
            }
        }
        present.into_iter().filter(|name| name != SEAL).min().map_or(Ok(()), |added| Err(Flaw::Added(added)))
    }

    /// Everything in the bundle, with `blobs/` replaced by what it holds.
    pub(super) fn names(&self) -> Result<HashSet<String>, Flaw> {
        let (own, blobs) = self.entries().map_err(unreadable("the bundle's folder"))?;
        let own = own.iter().map(|(name, _)| name.display().to_string());
        Ok(own.chain(blobs.iter().map(|(name, _)| format!("{BLOBS}/{}", name.display()))).collect())
    }

    fn check_chain(&self, sealed: &Predicate) -> Result<(), Flaw> {
        #[derive(Deserialize)]
        struct Link<'a> {
            seq: u64,
            prev: &'a str,
        }
        let mut head = NO_PREVIOUS.to_owned();
        let mut count = 0;
        for line in self.lines().map_err(unreadable(EVENTS))? {
            let line = line.map_err(unreadable(EVENTS))?;
            if !serde_json::from_slice(&line)
                .is_ok_and(|link: Link<'_>| link.seq == count && link.prev == head)
            {
                return Err(Flaw::BrokenChain(count + 1));
            }
            head = digest(&line);
            count += 1;
        }
        if count != sealed.events {
            return Err(Flaw::EventCount { sealed: sealed.events, found: count });
        }
        if head != sealed.head {
            return Err(Flaw::Changed(EVENTS.to_owned()));
        }
        Ok(())
    }

    fn hash(&self, name: &str, give_up: &AtomicBool) -> io::Result<String> {
        // No blob is larger than the cap, so a huge sparse file in its place need not be read.
        let most = if name == EVENTS { u64::MAX } else { STREAM_CAP + 1 };
        let mut file = self.open(name)?.take(most);
        let (mut hash, mut buffer) = (Hash::default(), [0; 1 << 16]);
        while !give_up.load(Ordering::Relaxed)
            && let Some(chunk @ [_, ..]) = file.read(&mut buffer).map(|length| buffer.get(..length))?
        {
            hash.update(chunk);
        }
        Ok(hash.finish())
    }
}
