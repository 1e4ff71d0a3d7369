//! Works out a bundle's summary from its events, and checks its seal meanwhile.

use super::bundle::Bundle;
use super::verify::Sealed;
use crate::format::Record;
use crate::sign::{Flaw, PublicKey};
use crate::summary::{Summary, Tally};

impl Bundle {
    /// The summary that the events give, and the state of the seal. Without a good seal by a trusted
    /// key, the verdict is `unknown`.
    pub fn summary(&self, trusted: &[PublicKey]) -> (Summary, Result<Sealed, Flaw>) {
        self.read_all(trusted, |_, _| {})
    }

    /// Does what [`Self::summary`] does, and meanwhile shows `visit` each event with its stored line. An
    /// event that cannot be read is a gap in the summary.
    pub fn read_all(
        &self,
        trusted: &[PublicKey],
        mut visit: impl FnMut(Record, &[u8]),
    ) -> (Summary, Result<Sealed, Flaw>) {
        let (mut tally, mut unreadable) = (Tally::default(), 0);
        let seal = std::thread::scope(|scope| {
            let verifying = std::thread::Builder::new().spawn_scoped(scope, || self.verify(trusted));
            // If the lines cannot be read, the check of the seal fails too, and gives the cause as a gap.
            for line in self.lines().into_iter().flatten().map_while(Result::ok) {
                match serde_json::from_slice::<Record>(&line) {
                    Ok(record) => {
                        tally.add(&record);
                        visit(record, &line);
                    }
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
