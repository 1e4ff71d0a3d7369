//! Works out a bundle's summary and its account from its events.

use std::io;

use super::bundle::Bundle;
use super::verify::Sealed;
use crate::account::Account;
use crate::format::Record;
use crate::sign::{Flaw, PublicKey};
use crate::summary::{Summary, Tally};

impl Bundle {
    /// The summary that the events give, and the state of the seal. Without a good seal by a trusted
    /// key, the verdict is `unknown`.
    pub fn summary(&self, trusted: &[PublicKey]) -> (Summary, Result<Sealed, Flaw>) {
        self.read_all(trusted, |_, _| {})
    }

    /// The same, and meanwhile `visit` is shown each event with its line.
    pub fn read_all(
        &self,
        trusted: &[PublicKey],
        mut visit: impl FnMut(Record, &[u8]),
    ) -> (Summary, Result<Sealed, Flaw>) {
        let (mut tally, mut unreadable) = (Tally::default(), 0);
        let seal = std::thread::scope(|scope| {
            let verifying = std::thread::Builder::new().spawn_scoped(scope, || self.verify(trusted));
            for line in self.lines().into_iter().flatten().map_while(Result::ok) {
                match serde_json::from_slice::<Record>(&line) {
                    Ok(record) => (tally.add(&record), visit(record, &line)).1,
                    Err(_) => unreadable += 1,
                }
            }
            verifying.ok().and_then(|thread| thread.join().ok()).unwrap_or_else(|| self.verify(trusted))
        });
        let mut summary = tally.summary();
        if unreadable > 0 {
            summary = summary.with_gap(&format!("{unreadable} event(s) cannot be read"));
        }
        if let Err(flaw) = &seal {
            summary = summary.with_gap(&flaw.to_string());
        }
        (summary, seal)
    }
}

impl Account {
    /// Of the events that can be read. Whether they can be trusted is for the caller to find out.
    pub fn of(bundle: &Bundle) -> io::Result<Self> {
        let mut account = Self::default();
        for line in bundle.lines()? {
            if let Ok(record) = serde_json::from_slice(&line?) {
                account.add(&record);
            }
        }
        Ok(account)
    }
}
