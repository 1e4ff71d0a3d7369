//! Runs a check, a challenge or the gate on this machine, and holds a contract to its `require`.

use assurance::{Report, ReportKind, challenge, check, gate};
use contract::{ChallengeKind, Contract, Requirements, Stage};
use control::Home;
use evidence::{Parts, Showing};
use range::{Refusal, fingerprint};

use crate::print::{self, Style};
use crate::views::blocked::Rules;
use crate::views::notices::Printer;

/// One of the three commands that clear a configuration before it runs.
pub enum Trial<'a> {
    Check,
    Challenge { kinds: &'a [ChallengeKind], retest: bool },
    Gate,
}

impl Trial<'_> {
    /// The kind of report that it gives.
    pub fn kind(&self) -> ReportKind {
        match self {
            Self::Check => ReportKind::Check,
            Self::Challenge { .. } => ReportKind::Challenge,
            Self::Gate => ReportKind::Gate,
        }
    }

    /// Runs it for one contract, on this machine.
    pub fn run_here(&self, contract: &Contract, home: &Home) -> Result<Report, Refusal> {
        tracing::debug!(trial = self.kind().name(), "starting a trial");
        match self {
            Self::Check => check::range(contract, home.clone()),
            Self::Gate => gate::judge(contract, &requirements(contract), home),
            Self::Challenge { kinds, retest } => {
                may_challenge(fingerprint::of(contract, home)?, contract, home)?;
                run_challenges(contract, kinds, *retest, home)
            }
        }
    }
}

/// The contract's `require`, or the usual requirements if it has none.
pub fn requirements(contract: &Contract) -> Requirements {
    contract.require.clone().unwrap_or_default()
}

/// A challenge has the planned permissions. Where those let writes out, the rest of the gate must be open
/// first.
pub fn may_challenge(planned: Parts, contract: &Contract, home: &Home) -> Result<(), Refusal> {
    let Some(required) = contract.require.as_ref().filter(|_| contract.stage >= Stage::Gated) else {
        return Ok(());
    };
    refuse_unless_open(&gate::judge_without_challenges(planned, contract, required, home)?)
}

/// Runs the challenges of `kinds`. With none, it runs those that the contract requires, or else all.
pub fn run_challenges(
    contract: &Contract,
    kinds: &[ChallengeKind],
    retest: bool,
    home: &Home,
) -> Result<Report, Refusal> {
    let required = requirements(contract).challenges;
    let kinds = [kinds, &required, &ChallengeKind::ALL]
        .into_iter()
        .find(|kinds| !kinds.is_empty())
        .unwrap_or_default();
    let (file, mut reports) = (
        contract.folder.join(contract.file.iter().find_map(|file| file.file_name()).unwrap_or_default()),
        Vec::new(),
    );
    let file = Some(file)
        .filter(|file| file.canonicalize().ok() == contract.file)
        .or(contract.file.clone())
        .unwrap_or_default();
    for quest in kinds {
        print::say(&Style::Caution.on_stderr(&format!("The {} challenge", quest.name())));
        let run = |contract, spec| {
            let printer = Printer::start(Rules::Challenge)?;
            let finished = range::run(
                contract,
                &range::RunSpec { notices: printer.notices.clone(), ..spec },
                home.clone(),
            );
            printer.finish();
            finished
        };
        let (report, was_stopped) = challenge::run((&file, contract), *quest, retest, home.clone(), run)?;
        reports.push(report);
        if was_stopped {
            break;
        }
    }
    Report::joined(reports).ok_or_else(|| Refusal::new("there is no such challenge"))
}

/// Refuses a contract that has a `require` which the evidence on this machine does not meet.
pub fn hold_to_requirements(contract: &Contract, home: &Home) -> Result<(), Refusal> {
    let Some(required) = &contract.require else { return Ok(()) };
    refuse_unless_open(&gate::judge(contract, required, home)?)
}

/// Refuses with the list of what the gate still lacks, if it lacks anything.
pub fn refuse_unless_open(gate: &Report) -> Result<(), Refusal> {
    let lacks: String = gate
        .rows
        .iter()
        .filter(|row| row.outcome != Showing::Held)
        .map(|row| format!("\n    {}, {}: {}", row.family, row.name, row.detail))
        .collect();
    match lacks.is_empty() {
        true => Ok(()),
        false => Err(Refusal::new(format!("the contract's `require` is not met:{lacks}"))
            .help("`proofrange gate FILE` shows the whole of it")),
    }
}
