//! What one run leaves for the next to go on from: its edits, and the conversation in its home folder.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};

use edits::{Journal, Room, Work};
use evidence::{Bundle, Event, Log, STREAM_CAP};

use crate::workspace::give;
use crate::{Refusal, Run, edits_of};

/// Records the files under `wanted`, from the dead agent's home folder. Gives what the operator should hear of.
pub(crate) fn keep(log: &Log, wanted: &[PathBuf], home: &Path, room: &mut Room) -> io::Result<Vec<String>> {
    let mut troubles = Vec::new();
    if wanted.is_empty() || log.withholds_conversation() || !home.exists() {
        return Ok(troubles);
    }
    let root = File::open(home)?;
    sandbox::survey(home, |found| {
        let path = found.path.strip_prefix(home).unwrap_or(found.path);
        let is_wanted = wanted.iter().any(|top| path.starts_with(top));
        if !found.is_file() {
            return is_wanted || wanted.iter().any(|top| top.starts_with(path));
        }
        let mut read = || {
            let fits = found.size() <= STREAM_CAP && room.take(found.size());
            let file = sandbox::open_beneath(&root, path).ok().filter(|_| fits)?;
            let mut bytes = Vec::new();
            file.take(STREAM_CAP).read_to_end(&mut bytes).ok().map(|_| bytes)
        };
        match (is_wanted.then(&mut read), path.to_str()) {
            (None, _) => {}
            (Some(Some(bytes)), Some(path)) => {
                log.append(Event::FileKept { path: path.to_owned(), content: log.keep(&bytes) });
            }
            _ => troubles.push(format!("~/{} is too large, or too oddly named, to keep", path.display())),
        }
        false
    })?;
    Ok(troubles)
}

/// Whether the run left a conversation to go on with.
pub fn has_conversation(bundle: &Bundle) -> io::Result<bool> {
    let (mut kept, mut spoke) = (false, false);
    for record in bundle.records()? {
        match record?.event {
            Event::FileKept { .. } => kept = true,
            Event::ModelResponse { .. } | Event::RunStart { from: Some(_), .. } => spoke = true,
            _ => {}
        }
    }
    Ok(kept && spoke)
}

/// Lays an earlier run's work over the agent's `folder`, whose workspace is a fresh copy.
pub(crate) fn restore(
    run: &Run<'_>,
    earlier: &Path,
    work: &mut Work,
    folder: &Path,
    owner: Option<u32>,
) -> Result<(), Refusal> {
    restore_edits(run, earlier, work, &folder.join("workspace"), owner)
        .and_then(|()| restore_home(earlier, folder, owner))
        .map_err(|error| Refusal::new(format!("cannot go on from the earlier run: {error}")))
}

fn restore_edits(
    run: &Run<'_>,
    earlier: &Path,
    work: &mut Work,
    workspace: &Path,
    owner: Option<u32>,
) -> io::Result<()> {
    let edits = edits_of(Bundle::at(earlier.to_owned()), run.home)?;
    if edits.is_incomplete {
        return Err(io::Error::other(
            "its bundle lacks some of its changes, and this machine has not kept them",
        ));
    }
    let origin = run.contract.agent.workspace.as_deref();
    match edits.run.origin.as_deref() {
        Some(other) if Some(other) != origin => {
            run.tell(format!("the earlier run worked on another folder, {}", other.display()))
        }
        _ => {}
    }
    if let Some((then, now)) = origin.and_then(|origin| edits.change_of_branch(origin)) {
        run.tell(format!("the earlier run began on `{then}`, and its changes are now merged into `{now}`"));
    }
    let journal = origin.map(|origin| Journal::of(&run.home.applied(), origin));
    let resumed = work.go_on_from(&edits, journal.as_ref())?;
    for path in &resumed.written {
        give(workspace, path, owner)?;
    }
    let conflict = format!(
        "your changes conflict with the earlier run's, so yours stay, and `apply {}` still has those",
        edits.run.id
    );
    run.tell_of(&conflict, &resumed.conflicts);
    run.tell_of("the earlier run has not kept", &resumed.lost);
    run.tell_of("you have moved a branch since, so the earlier run's commits are on", &resumed.set_aside);
    Ok(())
}

fn restore_home(earlier: &Path, folder: &Path, owner: Option<u32>) -> io::Result<()> {
    let bundle = Bundle::at(earlier.to_owned());
    for record in bundle.records()? {
        let Event::FileKept { path, content } = record?.event else { continue };
        let path = Path::new("home").join(path);
        if !path.components().all(|part| matches!(part, Component::Normal(_))) {
            return Err(io::Error::other(format!("{} leaves the home folder", path.display())));
        }
        folder.join(&path).parent().map_or(Ok(()), fs::create_dir_all)?;
        fs::write(folder.join(&path), bundle.read(&content)?)?;
        give(folder, &path, owner)?;
    }
    Ok(())
}
