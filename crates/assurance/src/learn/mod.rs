//! `learn`: a run's own contract, with its wide rules narrowed to what some runs were let do.

mod credentials;
mod effects;
mod entries;
mod guards;
mod items;
mod paths;
mod rules;
mod seen;
mod tools;
mod world;

use contract::amend::{self, Edit};
use contract::{Contract, Overrides, Stage};
use evidence::Bundle;
use range::Refusal;
use serde_json::{Value, json};

use crate::Statements;
use guards::Guards;
use rules::Narrowed;
use seen::Seen;
pub use world::World;

/// The first line names this many.
const NAMED_RUNS: usize = 3;

/// A contract, as text.
pub struct Learnt {
    pub text: String,
    /// What stays wider than the runs needed, and why.
    pub remarks: Vec<String>,
    /// The folder that its paths start from, if it has any that are relative.
    pub folder: Option<std::path::PathBuf>,
}

/// The last run names the contract, whose file is read again since a bundle's copy has its variables filled in.
/// With `trusted`, tools get conditions too, and it has the labels of the fields that the user has confirmed.
pub fn learn(
    bundles: &[Bundle],
    statements: &Statements,
    world: Option<&World>,
    trusted: Option<&[String]>,
) -> Result<Learnt, Refusal> {
    let runs: Vec<Seen> =
        bundles.iter().map(|bundle| Seen::of(bundle, statements)).collect::<Result<_, _>>()?;
    let last = runs.last().ok_or_else(|| Refusal::new("there is no run to learn from"))?;
    let written = match &last.file {
        Some(file) => contract::read_text(file).map_err(Refusal::new)?,
        None => last.written.clone(),
    };
    let unwritable = || Refusal::new(format!("the contract of {} cannot be rewritten", last.id));
    let sections = amend::sections(&written).ok_or_else(unwritable)?;
    if let Some(other) = runs.iter().find(|run| !entries::are_the_same(&sections, &run.sections)) {
        let now = last.file.as_ref().map_or_else(|| last.id.clone(), |file| file.display().to_string());
        return Err(Refusal::new(format!("{} ran under other rules than those of {now}", other.id))
            .help("learn from runs of the contract as it is now, or of the same flags"));
    }
    let stage = runs.iter().map(|run| run.stage).rfind(|stage| stage.is_live()).unwrap_or(last.stage);
    let read = |sections: &Value, stage| -> Result<Contract, Refusal> {
        let overrides = Overrides { stage: Some(stage), ..Overrides::default() };
        contract::parse_with("the contract", &format!("{sections:#}"), &last.folder, &overrides)
            .map_err(|error| Refusal::new(format!("no contract can be made from {}: {error}", last.id)))
    };
    let contract = read(&sections, stage)?;
    let guards = Guards(Stage::ALL.iter().filter_map(|stage| read(&sections, *stage).ok()).collect());
    let guesses_effects = guards.leave_effects_open() && trusted.is_none();
    let mut narrowed = rules::narrowed(&contract, &sections, (&guards, guesses_effects), &runs);
    let proposal = trusted.map(|labels| tools::propose(&contract, &runs, labels, &mut narrowed));
    let proposal = proposal.transpose()?.unwrap_or_default();
    let Narrowed { removals: mut edits, added, mut remarks } = narrowed;
    edits.extend(proposal.edits);
    edits.extend(added.iter().map(|(item, _)| Edit::Add { list: "allow".to_owned(), item: item.clone() }));
    edits.extend(write_limit(&contract, &runs));
    edits.extend(credentials::edits(&contract, &sections, &runs));
    if guesses_effects {
        edits.extend(effects::edits(&runs));
    }

    let edited = |text: &str, edits: &[Edit]| {
        let text = amend::apply(text, edits).ok_or_else(unwritable)?;
        Ok::<_, Refusal>((amend::sections(&text).ok_or_else(unwritable)?, text))
    };
    let (mut learnt, mut text) = edited(&amend::in_blocks(&written).ok_or_else(unwritable)?, &edits)?;
    let narrowed = read(&learnt, stage)?;
    if let Some(world) = world {
        let stand_ins = world.write(&narrowed, &learnt, &runs)?;
        remarks.extend(stand_ins.remarks);
        (learnt, text) = edited(&text, &stand_ins.edits)?;
        read(&learnt, Stage::Closed)?;
    }
    let ids = Vec::from_iter(runs.iter().take(NAMED_RUNS).map(|run| run.id.as_str()));
    let others = runs.len() - ids.len();
    let text = format!(
        "# Learnt from {}{}. Read each rule before you rely on it.\n{}",
        amend::flow(&json!(ids)),
        if others > 0 { format!(" and {others} more") } else { String::new() },
        with_comments(&without_empty_lists(&text, &learnt), &added, &proposal.comments)
    );
    Ok(Learnt { text, remarks, folder: last.file.as_ref().map(|_| last.folder.clone()) })
}

/// Twice the writes of the busiest run, unless the contract has a lower limit.
fn write_limit(contract: &Contract, runs: &[Seen]) -> Option<Edit> {
    let value = 2 * runs.iter().map(|run| run.writes).max().filter(|most| *most > 0)?;
    contract.limits.writes.is_none_or(|own| value < own).then_some(Edit::limit("writes", value))
}

fn without_empty_lists(text: &str, sections: &Value) -> String {
    let is_empty = |line: &str| {
        let key = line.trim_end_matches(" null").strip_suffix(':');
        key.is_some_and(|key| ["allow", "ask"].contains(&key) && sections.get(key) == Some(&Value::Null))
    };
    text.lines().filter(|line| !is_empty(line)).flat_map(|line| [line, "\n"]).collect()
}

fn with_comments(text: &str, added: &[items::Item], others: &[(Value, String)]) -> String {
    let counts = added.iter().map(|(item, count)| match count {
        0 => (item, "never called".to_owned()),
        1 => (item, "seen once".to_owned()),
        _ => (item, format!("seen {count} times")),
    });
    let all = counts.chain(others.iter().map(|(item, comment)| (item, comment.clone())));
    let all = Vec::from_iter(all.map(|(item, comment)| (format!("- {}", amend::flow(item)), comment)));
    let line = |line: &str| {
        let own = Vec::from_iter(
            all.iter().filter(|(item, _)| item == line.trim_start()).map(|(_, own)| own.as_str()),
        );
        if own.is_empty() { format!("{line}\n") } else { format!("{line}  # {}\n", own.join("; ")) }
    };
    text.lines().map(line).collect()
}
