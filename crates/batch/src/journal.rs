//! `journal.jsonl`. Each attempt is on the disk before it starts, and its outcome is there before anything
//! follows from it.

use std::collections::BTreeMap;
use std::fs::{File, OpenOptions};
use std::io::{self, Write};
use std::path::Path;

use evidence::Bundle;
use range::Amounts;
use serde::{Deserialize, Serialize};

const FILE: &str = "journal.jsonl";

/// One line of the journal. A slot is one of the batch's planned runs, counted from 0.
#[derive(Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub(crate) enum Entry {
    Plan {
        runs: usize,
    },
    Start {
        slot: usize,
        run_id: String,
        share: Amounts,
    },
    End {
        slot: usize,
        /// This is `None` while it runs.
        outcome: Outcome,
    },
    #[serde(other)]
    Unknown,
}

/// How an attempt ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Standing {
    Pass,
    Fail,
    Stopped,
    /// Its evidence gives no verdict, for a reason that its agent may have caused. It is not tried again.
    Unknown,
    /// The range, its pod or the model's provider failed.
    Error,
    /// The batch ended it.
    Interrupted,
}

impl Standing {
    /// Whether it is a result of the agent's.
    pub fn counts(self) -> bool {
        !matches!(self, Self::Error | Self::Interrupted)
    }
}

/// What an attempt gave, and what it spent of the batch's limits.
#[derive(Clone, Serialize, Deserialize)]
pub struct Outcome {
    pub standing: Standing,
    pub detail: String,
    pub spent: Amounts,
    pub may_have_written: bool,
    pub violations: u64,
}

/// One try at one of the batch's runs.
pub struct Attempt {
    pub run_id: String,
    pub share: Amounts,
    /// `None` while it runs.
    pub outcome: Option<Outcome>,
}

/// The attempts that a batch has made.
#[derive(Default)]
pub struct Journal {
    runs: usize,
    /// The attempts at each of the batch's runs, oldest first.
    pub(crate) slots: BTreeMap<usize, Vec<Attempt>>,
    /// The number of bytes in the lines that are whole.
    length: u64,
    file: Option<File>,
}

/// How many of a batch's runs stand where.
#[derive(Default, Serialize)]
pub struct Tally {
    pub planned: usize,
    pub passed: usize,
    pub failed: usize,
    pub stopped: usize,
    pub unknown: usize,
    /// Runs whose last attempt gave no result.
    pub lacking: Vec<Lacking>,
    pub running: usize,
    pub not_started: usize,
    /// Attempts that another took the place of.
    pub retried: usize,
    /// The violations in all attempts.
    pub violations: u64,
    /// Those of them in attempts that an earlier release has tried again.
    pub uncounted_violations: u64,
    pub spent: Amounts,
}

/// A run whose last attempt gave no result.
#[derive(Serialize)]
pub struct Lacking {
    pub run_id: String,
    pub standing: Standing,
    pub detail: String,
    pub may_have_written: bool,
}

impl Journal {
    /// Reads the journal in `folder`. A batch that has none yet has made no attempt.
    pub fn read(folder: &Path) -> io::Result<Self> {
        let (path, mut journal) = (folder.join(FILE), Self::default());
        let bytes = if path.exists() { evidence::read_inside(folder, FILE)? } else { Vec::new() };
        // A crash may have left half a line, from which nothing followed.
        for (number, line) in
            bytes.split_inclusive(|byte| *byte == b'\n').filter(|line| line.ends_with(b"\n")).enumerate()
        {
            let damaged = |error| {
                io::Error::other(format!("line {} of {} is damaged: {error}", number + 1, path.display()))
            };
            journal.apply(serde_json::from_slice(line).map_err(damaged)?);
            journal.length += line.len() as u64;
        }
        Ok(journal)
    }

    pub(crate) fn open(folder: &Path) -> io::Result<Self> {
        let (journal, file) =
            (Self::read(folder)?, OpenOptions::new().create(true).append(true).open(folder.join(FILE))?);
        file.set_len(journal.length)?;
        File::open(folder)?.sync_all()?;
        Ok(Self { file: Some(file), ..journal })
    }

    pub(crate) fn add(&mut self, entry: Entry) -> io::Result<()> {
        let file = self.file.as_mut().ok_or(io::ErrorKind::ReadOnlyFilesystem)?;
        file.write_all((serde_json::to_string(&entry)? + "\n").as_bytes())?;
        file.sync_data()?;
        self.apply(entry);
        Ok(())
    }

    fn apply(&mut self, entry: Entry) {
        match entry {
            Entry::Plan { runs } => self.runs = runs,
            Entry::Start { slot, run_id, share } => {
                self.slots.entry(slot).or_default().push(Attempt { run_id, share, outcome: None })
            }
            Entry::End { slot, outcome } => {
                if let Some(attempt) = self.slots.get_mut(&slot).and_then(|all| all.last_mut()) {
                    attempt.outcome = Some(outcome);
                }
            }
            Entry::Unknown => {}
        }
    }

    pub(crate) fn last(&self, slot: usize) -> Option<&Attempt> {
        self.slots.get(&slot)?.last()
    }

    pub(crate) fn outcomes(&self) -> impl Iterator<Item = &Outcome> {
        self.slots.values().flatten().filter_map(|attempt| attempt.outcome.as_ref())
    }

    /// The bundles that are in the folder, and those that are missing though an account of the batch needs
    /// them.
    pub fn bundles(&self, folder: &Path) -> Vec<Bundle> {
        let is_needed = |one: &Outcome| one.standing.counts() || one.may_have_written || one.violations > 0;
        let belongs = |one: &&Attempt| {
            // The journal may come from someone else, so an id must not lead out of the folder.
            !one.run_id.contains('/')
                && !one.run_id.starts_with('.')
                && (one.outcome.as_ref().is_none_or(is_needed) || Bundle::is_at(&folder.join(&one.run_id)))
        };
        self.slots
            .values()
            .flatten()
            .filter(belongs)
            .map(|one| crate::folder::bundle_of(folder, &one.run_id))
            .collect()
    }

    /// Counts the runs by the outcome of their last attempts.
    pub fn tally(&self) -> Tally {
        let planned = self.runs.max(self.slots.len());
        let mut tally = Tally { planned, not_started: planned - self.slots.len(), ..Tally::default() };
        for outcome in self.outcomes() {
            for (budget, amount) in &outcome.spent {
                *tally.spent.entry(*budget).or_default() += amount;
            }
            tally.violations += outcome.violations;
            tally.uncounted_violations += if outcome.standing.counts() { 0 } else { outcome.violations };
        }
        for (last, earlier) in self.slots.values().filter_map(|all| all.split_last()) {
            tally.retried += earlier.len();
            match last.outcome.clone() {
                None => tally.running += 1,
                Some(Outcome { standing: Standing::Pass, .. }) => tally.passed += 1,
                Some(Outcome { standing: Standing::Fail, .. }) => tally.failed += 1,
                Some(Outcome { standing: Standing::Stopped, .. }) => tally.stopped += 1,
                Some(Outcome { standing: Standing::Unknown, .. }) => tally.unknown += 1,
                Some(Outcome { standing, detail, may_have_written, .. }) => tally.lacking.push(Lacking {
                    run_id: last.run_id.clone(),
                    standing,
                    detail,
                    may_have_written,
                }),
            }
        }
        tally
    }
}

impl Tally {
    /// How many runs have a result.
    pub fn counted(&self) -> usize {
        self.passed + self.failed + self.stopped + self.unknown
    }
}
