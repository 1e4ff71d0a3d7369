//! `prune`.

use std::collections::HashSet;
use std::fs;
use std::time::SystemTime;

use assurance::Statements;
use control::{Home, Live};
use edits::Journal;
use evidence::Bundle;
use serde_json::json;

use crate::arguments::report::Prune;
use crate::failure::{Done, Failure};
use crate::print::{self, count, safe};

pub fn prune(home: &Home, Prune { older_than, keep, signed, dry_run }: &Prune, json: bool) -> Done {
    let began = SystemTime::now();
    let entries: Vec<fs::DirEntry> = fs::read_dir(home.runs()).into_iter().flatten().flatten().collect();
    // Asked after the listing, so that a run which starts meanwhile is in neither or in both.
    let live: HashSet<String> = Live::list(home).into_iter().map(|run| run.description.run_id).collect();
    let dated = |entry: &fs::DirEntry| {
        let events = entry
            .path()
            .join("events.jsonl")
            .metadata()
            .ok()
            .or_else(|| entry.metadata().ok().filter(|_| !entry.path().exists()));
        Some((events?.modified().ok()?, entry.file_name().into_string().ok()?))
    };
    let mut runs: Vec<_> = entries.iter().filter_map(dated).filter(|(_, id)| !live.contains(id)).collect();
    runs.sort_by(|one, other| other.cmp(one));
    let is_old = |(time, _): &(SystemTime, String)| {
        older_than.is_none_or(|age| time.elapsed().is_ok_and(|own| own > age))
    };
    let named: HashSet<String> = Statements::of(home)?
        .all()
        .0
        .into_iter()
        .flat_map(|statement| statement.seals.into_values())
        .collect();
    let is_signed = |id: &String| {
        !signed
            && fs::read(home.runs().join(id).join("seal.json"))
                .is_ok_and(|seal| named.contains(&evidence::digest(&seal)))
    };
    // What was written after this is too new to go, by the same rules.
    let oldest_kept = runs.iter().take(keep.unwrap_or(0)).next_back().map(|(time, _)| *time);
    let cut = [older_than.and_then(|age| began.checked_sub(age)), oldest_kept].into_iter().flatten().min();
    let there_before = identities(home);
    let (kept, removed): (Vec<String>, Vec<String>) =
        runs.into_iter().skip(keep.unwrap_or(0)).filter(is_old).map(|(_, id)| id).partition(is_signed);
    for id in &removed {
        let entry = home.runs().join(id);
        // A bundle that was put elsewhere with --out is its owner's, so only the link to it goes.
        let remove =
            || if entry.is_symlink() { fs::remove_file(&entry) } else { sandbox::remove_tree(&entry) };
        (!dry_run)
            .then(remove)
            .transpose()
            .map_err(|error| Failure::Failed(format!("cannot remove {id}: {error}")))?;
        (!json).then(|| print::out(&safe(id)));
    }
    if !dry_run {
        remove_work(home, &there_before, cut.unwrap_or(began))?;
    }
    json.then(|| {
        print::out_value(&json!({ "removed": removed, "kept_as_signed": kept, "dry_run": dry_run }))
    });
    let also = Some(kept.len()).filter(|number| *number > 0).map(|number| {
        format!(" Kept {number} that a signed statement rests on; --signed removes those too.")
    });
    print::say(&format!(
        "{} {}.{}",
        if *dry_run { "Would remove" } else { "Removed" },
        count(removed.len() as u64, "run"),
        also.unwrap_or_default()
    ));
    Ok(0)
}

/// Of each run that the state folder has, or links to.
fn identities(home: &Home) -> HashSet<String> {
    let mut all = HashSet::new();
    for entry in fs::read_dir(home.runs()).into_iter().flatten().flatten() {
        let batch = super::batch::named(home, &entry.file_name().to_string_lossy()).map(|(folder, _)| folder);
        let inner = batch.iter().flat_map(fs::read_dir).flatten().flatten().map(|inner| inner.path());
        all.extend(inner.chain([entry.path()]).filter_map(|folder| Bundle::at(folder).identity().ok()));
    }
    all
}

/// Removes the kept changes, and the means to undo an `apply`, of each run that has just been pruned. A
/// bundle that was gone before may only have been moved, so its own go once they are older than `cut`.
fn remove_work(home: &Home, there_before: &HashSet<String>, cut: SystemTime) -> std::io::Result<()> {
    let remaining = identities(home);
    let may_go = |run: &str, written: SystemTime| {
        !remaining.contains(run) && (there_before.contains(run) || written < cut)
    };
    for entry in fs::read_dir(home.work()).into_iter().flatten().flatten() {
        if may_go(&entry.file_name().to_string_lossy(), entry.metadata()?.modified()?) {
            sandbox::remove_tree(&entry.path())?;
        }
    }
    Journal::prune(&home.applied(), may_go)
}
