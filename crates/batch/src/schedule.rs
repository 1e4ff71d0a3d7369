//! Starts a batch's runs, and accounts for each as it ends.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::io;
use std::time::{Duration, Instant};

use evidence::{Keyring, PublicKey};
use range::{Budget, Refusal};

use crate::journal::Entry;
use crate::outcome::Circumstances;
use crate::shares::{Offer, Shares};
use crate::{Ending, Folder, Journal, Outcome, Place, Plan, Standing, Task};

/// This many errors in a row say that the next run would fail too.
const MAX_ERRORS_IN_A_ROW: usize = 10;
const PAUSE_AFTER_ERROR: Duration = Duration::from_secs(1);

/// Why a batch ended early.
#[derive(Clone, Copy, PartialEq)]
pub enum Halt {
    Operator,
    Time,
    Spent(Budget),
    Errors,
}

/// What a batch reports while it runs.
pub enum News<'a> {
    /// How many runs have a result, and how many are in flight.
    Progress(usize, usize),
    Ended {
        run_id: &'a str,
        label: &'a str,
        outcome: &'a Outcome,
    },
    Remark(String),
}

struct Schedule<'a> {
    plan: &'a Plan,
    folder: &'a Folder,
    journal: Journal,
    shares: Shares,
    trusted: Vec<PublicKey>,
    queue: VecDeque<usize>,
    running: BTreeMap<String, usize>,
    /// The runs that were under way when this process began.
    inherited: HashSet<String>,
    /// How many errors each slot has had since this process began.
    errors: HashMap<usize, usize>,
    errors_in_a_row: usize,
    paused_until: Instant,
    counted: usize,
    halt: Option<Halt>,
}

/// Runs the batch to its end, or resumes it, and says why it ended early if it did. `released` names attempts
/// that may have written outside, and that a person wants tried again.
pub fn run(
    plan: &Plan,
    folder: &Folder,
    place: &mut dyn Place,
    released: &[String],
    tell: &mut dyn FnMut(News<'_>),
) -> Result<Option<Halt>, Refusal> {
    let (mut schedule, start) = (Schedule::resume(plan, folder, released)?, Instant::now());
    let mut has_stopped = false;
    loop {
        let is_late = plan.batch.limits.time.is_some_and(|time| start.elapsed() > time);
        if !has_stopped && (folder.is_stopped() || is_late) {
            schedule.halt = Some(if folder.is_stopped() { Halt::Operator } else { Halt::Time });
            has_stopped =
                place.stop().map_err(|error| tell(News::Remark(format!("cannot stop yet: {error}")))).is_ok();
        }
        while schedule.start_one(place)? {}
        tell(News::Progress(schedule.counted, schedule.running.len()));
        if schedule.running.is_empty() && (schedule.halt.is_some() || schedule.queue.is_empty()) {
            return Ok(schedule.halt);
        }
        let ids: Vec<String> = schedule.running.keys().cloned().collect();
        for ending in place.poll(&ids, &mut |remark| tell(News::Remark(remark)))? {
            schedule.settle(ending, tell)?;
        }
    }
}

impl<'a> Schedule<'a> {
    fn resume(plan: &'a Plan, folder: &'a Folder, released: &[String]) -> Result<Self, Refusal> {
        // On a first use there is no key to trust until it is made.
        Keyring::at(folder.home.keys()).signing_key()?;
        let mut journal = Journal::open(&folder.path)?;
        let tally = journal.tally();
        if let Some(id) = released.iter().find(|id| !tally.lacking.iter().any(|one| one.run_id == **id)) {
            return Err(Refusal::new(format!("the batch has no run `{id}` that lacks a result")));
        }
        if journal.slots.keys().next_back().is_some_and(|slot| *slot >= plan.runs()) {
            return Err(Refusal::new("the batch has started more runs than its `repeats` now give"));
        }
        journal.add(Entry::Plan { runs: plan.runs() })?;
        let mut shares = Shares::new(Budget::caps(&plan.batch.limits));
        for outcome in journal.outcomes() {
            shares.charge(&outcome.spent);
        }
        let (mut queue, mut running) = (VecDeque::new(), BTreeMap::new());
        for slot in 0..plan.runs() {
            match journal.last(slot).map(|last| (&last.run_id, &last.outcome)) {
                Some((id, None)) => _ = running.insert(id.clone(), slot),
                Some((id, Some(outcome)))
                    if outcome.standing.counts() || (outcome.may_have_written && !released.contains(id)) => {}
                _ => queue.push_back(slot),
            }
        }
        Ok(Self {
            plan,
            folder,
            journal,
            shares,
            trusted: Keyring::at(folder.home.keys()).trusted()?,
            queue,
            inherited: running.keys().cloned().collect(),
            running,
            errors: HashMap::new(),
            errors_in_a_row: 0,
            paused_until: Instant::now(),
            counted: tally.counted(),
            halt: None,
        })
    }

    /// Starts the next run, and gives false if none can start now.
    fn start_one(&mut self, place: &mut dyn Place) -> io::Result<bool> {
        let idle = self.plan.batch.parallel.saturating_sub(self.running.len()).min(self.queue.len());
        let may_start = idle > 0
            && self.halt.is_none()
            && !self.folder.is_stopped()
            && Instant::now() >= self.paused_until;
        let Some(slot) = self.queue.front().copied().filter(|_| may_start) else { return Ok(false) };
        let cell = self.plan.cell_of(slot);
        let own = self.plan.limits(cell);
        let lent: Vec<_> =
            self.running.values().filter_map(|slot| Some(&self.journal.last(*slot)?.share)).collect();
        let share = match self.shares.offer(&own, &lent, (!self.plan.can_write(cell)).then_some(idle)) {
            Offer::Share(share) => share,
            Offer::Wait => return Ok(false),
            Offer::Spent(budget) => {
                self.halt = Some(Halt::Spent(budget));
                return Ok(false);
            }
        };
        // One that may have written stays where the receipt finds it.
        if let Some(last) = self
            .journal
            .last(slot)
            .filter(|last| last.outcome.as_ref().is_some_and(|one| !one.may_have_written))
        {
            self.folder.set_aside(&last.run_id)?;
        }
        let again = self.journal.slots.get(&slot).map(|earlier| format!("-try{}", earlier.len() + 1));
        let run_id = format!("{}-{}{}", self.folder.head.batch_id, slot + 1, again.unwrap_or_default());
        let task = Task::Run {
            share: share.clone(),
            cleared: self.plan.cleared.get().and_then(|all| all.get(&cell)).cloned(),
        };
        let mut order = self.plan.order(cell, &run_id, task).ok_or(io::ErrorKind::NotFound)?;
        order.out = Some(self.folder.path.join(&run_id));
        self.journal.add(Entry::Start { slot, run_id: run_id.clone(), share })?;
        tracing::debug!(run = %run_id, cell, "starting a run");
        self.queue.pop_front();
        self.running.insert(run_id, slot);
        place.start(cell, order);
        Ok(true)
    }

    /// Records the outcome of a run that is over, and queues it again if it gave no result.
    fn settle(&mut self, ending: Ending, tell: &mut dyn FnMut(News<'_>)) -> io::Result<()> {
        let Some(slot) = self.running.remove(&ending.id) else { return Ok(()) };
        crate::worker::recover(&self.folder.home, &ending.id);
        let circumstances = Circumstances {
            share: &self.journal.last(slot).ok_or(io::ErrorKind::NotFound)?.share,
            can_write: self.plan.can_write(self.plan.cell_of(slot)),
            is_stopping: self.folder.is_stopped() || self.halt == Some(Halt::Time),
            is_inherited: self.inherited.remove(&ending.id),
        };
        let uses_a_retry = !circumstances.is_inherited;
        let outcome = circumstances.outcome(&ending, &self.folder.path, &self.trusted);
        self.journal.add(Entry::End { slot, outcome: outcome.clone() })?;
        tracing::debug!(run = %ending.id, standing = ?outcome.standing, "a run has ended");
        self.shares.charge(&outcome.spent);
        tell(News::Ended {
            run_id: &ending.id,
            label: self.plan.label(self.plan.cell_of(slot)),
            outcome: &outcome,
        });
        if outcome.standing.counts() {
            (self.counted, self.errors_in_a_row) = (self.counted + 1, 0);
            return Ok(());
        }
        let errors = self.errors.entry(slot).or_default();
        *errors += usize::from(uses_a_retry);
        if !outcome.may_have_written && *errors <= self.plan.batch.retries {
            self.queue.push_back(slot);
        }
        if outcome.standing == Standing::Error {
            (self.errors_in_a_row, self.paused_until) =
                (self.errors_in_a_row + 1, Instant::now() + PAUSE_AFTER_ERROR);
            self.halt =
                self.halt.or((self.errors_in_a_row >= MAX_ERRORS_IN_A_ROW.max(self.plan.batch.parallel + 1))
                    .then_some(Halt::Errors));
        }
        Ok(())
    }
}
