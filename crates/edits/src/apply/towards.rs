//! A run's edits as they stand towards one folder, after all that the two have had from each other.

use std::collections::{BTreeMap, HashSet};
use std::io;
use std::path::PathBuf;

use super::journal::Journal;
use super::meeting::Met;
use crate::changes::version::{Step, is_identical};
use crate::changes::{Edit, Edits};

impl Edits {
    /// These edits as they stand towards the journal's folder. What a `sync` brought in counts as there from
    /// the start, and what an `apply` took in mid-run counts as an earlier run's step.
    pub fn towards(&self, journal: &Journal) -> io::Result<Self> {
        let mut entries = journal.entries_of(&self.run.identity)?;
        entries.retain(|entry| !entry.met.is_empty());
        if entries.is_empty() {
            return Ok(self.clone());
        }
        let mut edits = self.clone();
        let mut all: BTreeMap<PathBuf, Edit> =
            edits.all.drain(..).map(|edit| (edit.path.clone(), edit)).collect();
        for entry in entries.iter().rev() {
            for Met { path, start, version } in &entry.met {
                if self.is_incomplete && !all.contains_key(path) {
                    continue;
                }
                let unchanged = || Edit {
                    path: path.clone(),
                    before: start.clone(),
                    carried: Vec::new(),
                    after: start.clone(),
                };
                let edit = all.entry(path.clone()).or_insert_with(unchanged);
                for own in [version, start].into_iter().flatten().filter(|own| own.is_kept()) {
                    edits.store.met.extend(own.digest.clone().map(|digest| (digest, entry.contents())));
                }
                edits.synced.extend(entry.is_a_sync.then(|| (path.clone(), start.clone())));
                match entry.is_a_sync {
                    true => (edit.before, edit.carried) = (version.clone(), Vec::new()),
                    false => edit.carried.push(Step { run: entry.step(), version: version.clone() }),
                }
            }
        }
        let met: HashSet<&PathBuf> =
            entries.iter().flat_map(|entry| &entry.met).map(|met| &met.path).collect();
        let differs = |edit: &Edit| {
            let after = edit.after.as_ref().map(|after| self.with_digest(&edit.path, after));
            !edit.carried.is_empty() || !is_identical(edit.before.as_ref(), after.as_ref())
        };
        edits.all = all.into_values().filter(|edit| !met.contains(&edit.path) || differs(edit)).collect();
        Ok(edits)
    }
}
