//! `prune`: removes old runs from the state folder.

use std::collections::HashSet;
use std::path::Path;
use std::time::{Duration, SystemTime};
use std::{fs, io};

use assurance::Statements;
use clap::{ArgGroup, Args};
use control::{Home, Live};
use edits::{Journal, Waiting};
use evidence::{Bundle, Event, Status};
use serde_json::json;

use crate::failure::{Done, Failure};
use crate::load::batches;
use crate::load::edits::{has_files_aside, waiting};
use crate::print::{self, count, safe};

#[derive(Args)]
#[command(group(ArgGroup::new("which").required(true).multiple(true)))]
pub struct Arguments {
    /// Remove only runs that ended longer ago than this, such as 30d
    #[arg(long, value_name = "AGE", group = "which", value_parser = contract::parse_duration)]
    older_than: Option<Duration>,
    /// Keep this many of the newest
    #[arg(long, value_name = "N", group = "which")]
    keep: Option<usize>,
    /// Also remove runs that a review, a sign-off, a check or a challenge rests on
    #[arg(long)]
    signed: bool,
    /// Also remove runs with changes that you have not applied
    #[arg(long)]
    unapplied: bool,
    /// Remove the spare copies of projects, which any other pruning does too
    #[arg(long, group = "which")]
    copies: bool,
    /// Remove the images and layers that no run has used for this long [default: all that no live run has]
    #[arg(long, value_name = "AGE", group = "which", value_parser = contract::parse_duration, num_args = 0..=1, default_missing_value = "1ms")]
    cache: Option<Duration>,
    /// List them, and remove nothing
    #[arg(long)]
    dry_run: bool,
}

pub fn run(
    home: &Home,
    Arguments { older_than, keep, signed, unapplied, cache, dry_run, .. }: &Arguments,
    json: bool,
) -> Done {
    let began = SystemTime::now();
    let entries = list(&home.runs())?;
    // This is asked after the listing, so that a run which starts meanwhile is in neither or in both.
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
        older_than.map_or(keep.is_some(), |age| time.elapsed().is_ok_and(|own| own > age))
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
    let there_before = identities(home)?;
    let (kept, removed): (Vec<String>, Vec<String>) =
        runs.into_iter().skip(keep.unwrap_or(0)).filter(is_old).map(|(_, id)| id).partition(is_signed);
    let (waiting, removed): (Vec<String>, Vec<String>) =
        removed.into_iter().partition(|id| !unapplied && has_work_that_waits(home, id));
    for id in &removed {
        let entry = home.runs().join(id);
        // A bundle that was put elsewhere with --out is its owner's, so only the link to it goes.
        if !dry_run {
            let removed =
                if entry.is_symlink() { fs::remove_file(&entry) } else { sandbox::remove_tree(&entry) };
            removed.map_err(|error| Failure::new(format!("cannot remove {id}: {error}")))?;
        }
        if !json {
            print::out(&safe(id));
        }
    }
    if !dry_run {
        if older_than.is_some() || keep.is_some() {
            remove_work(home, &there_before, cut.unwrap_or(began))?;
        }
        remove_spare_copies(home)?;
        home.forget_pruned_terminals();
    }
    let layers = cache.map(|age| range::prune_cache(home, age, *dry_run)).transpose()?;
    if json {
        print::out_value(
            &json!({ "removed": removed, "layers_removed": layers.unwrap_or(0), "kept_as_signed": kept, "kept_as_unapplied": waiting, "dry_run": dry_run }),
        );
    }
    let also = Some(kept.len()).filter(|number| *number > 0).map(|number| {
        format!(" Kept {number} that a signed statement rests on; --signed removes those too.")
    });
    print::say(&format!(
        "{} {}{}.{}",
        if *dry_run { "Would remove" } else { "Removed" },
        count(removed.len() as u64, "run"),
        layers.map(|number| format!(" and {}", count(number, "layer"))).unwrap_or_default(),
        also.unwrap_or_default()
    ));
    if !waiting.is_empty() {
        let runs = count(waiting.len() as u64, "run");
        print::say(&format!(
            "Kept {runs} with changes that you have not applied; --unapplied removes those too."
        ));
    }
    Ok(Status::Yes)
}

/// Whether it has the only copy of work that someone may want. Nobody applies that of a trial or of an evaluation.
fn has_work_that_waits(home: &Home, id: &str) -> bool {
    let bundle = Bundle::at(home.runs().join(id));
    let start = bundle.events().ok().and_then(|mut events| events.next()?.ok());
    matches!(start, Some(Event::RunStart { workspace: Some(_), trial: None, held: false, replay: false, .. }))
        && (has_files_aside(home, &bundle)
            || waiting(home, bundle).is_ok_and(|work| work != Waiting::default()))
}

/// Each is first moved out of the reach of a run that starts meanwhile.
fn remove_spare_copies(home: &Home) -> io::Result<()> {
    for entry in list(&home.spare_copies())? {
        let doomed = entry.path().with_file_name(format!("pruned-{}", std::process::id()));
        if fs::rename(entry.path(), &doomed).is_ok() {
            sandbox::remove_tree(&doomed)?;
        }
    }
    Ok(())
}

/// Only a folder that is not there is empty. Were any other taken for empty, its runs' work would be removed.
fn list(folder: &Path) -> io::Result<Vec<fs::DirEntry>> {
    match fs::read_dir(folder).and_then(Iterator::collect) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
        entries => {
            entries.map_err(|error| io::Error::other(format!("cannot list {}: {error}", folder.display())))
        }
    }
}

/// The identity of each run that the state folder has, or links to.
fn identities(home: &Home) -> io::Result<HashSet<String>> {
    let mut folders = Vec::new();
    for entry in list(&home.runs())? {
        if let Some((batch, _)) = batches::named(home, &entry.file_name().to_string_lossy()) {
            folders.extend(list(&batch)?.iter().map(fs::DirEntry::path));
        }
        folders.push(entry.path());
    }
    Ok(folders.into_iter().filter_map(|folder| Bundle::at(folder).identity().ok()).collect())
}

/// Removes the kept changes, and the means to undo an `apply`, of each run that has just been pruned. A
/// bundle that was gone before may only have been moved, so its own go once they are older than `cut`.
fn remove_work(home: &Home, there_before: &HashSet<String>, cut: SystemTime) -> io::Result<()> {
    let remaining = identities(home)?;
    let may_go = |run: &str, written: SystemTime| {
        !remaining.contains(run) && (there_before.contains(run) || written < cut)
    };
    for entry in list(&home.work())? {
        if may_go(&entry.file_name().to_string_lossy(), entry.metadata()?.modified()?) {
            sandbox::remove_tree(&entry.path())?;
        }
    }
    Journal::prune(&home.applied(), may_go)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn kept_work_stays_if_the_runs_cannot_be_listed() {
        let folder = tempfile::tempdir().unwrap();
        let mut home = Home::at(folder.path()).unwrap();
        home.create().unwrap();
        let work = home.work().join("a-run");
        fs::create_dir(&work).unwrap();
        fs::File::open(&work).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
        fs::remove_dir(home.runs()).and_then(|()| fs::write(home.runs(), "")).unwrap();
        let arguments = Arguments {
            older_than: None,
            keep: Some(5),
            signed: false,
            unapplied: false,
            copies: false,
            cache: None,
            dry_run: false,
        };
        let result = run(&home, &arguments, false);
        assert!(work.exists() && result.is_err());
    }
}
