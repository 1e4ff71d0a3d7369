//! What one run leaves for the next to go on from: its edits, and the conversation in its home folder.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};
use std::time::{Duration, SystemTime};

use control::Home;
use edits::{Journal, Room, Work};
use evidence::{Bundle, Event, Log, STREAM_CAP};

use crate::ownership::give;
use crate::refusal::Refusal;
use crate::run::context::Run;
use crate::workspace::kept::edits_of;

/// The folder in a run's kept work that holds a conversation which its bundle could not take.
const CONVERSATION: &str = "conversation";

/// Visits each plain file under `wanted`, with its path from `home` and its size, the latest last. No link is
/// followed.
pub(super) fn each_file(
    home: &Path,
    wanted: &[PathBuf],
    mut visit: impl FnMut(&Path, u64),
) -> io::Result<()> {
    if wanted.is_empty() || !home.exists() {
        return Ok(());
    }
    let mut files = Vec::new();
    sandbox::survey(home, |found| {
        let path = found.path.strip_prefix(home).unwrap_or(found.path);
        let is_wanted = wanted.iter().any(|top| path.starts_with(top));
        if is_wanted && found.is_file() {
            files.push(((found.stat.st_mtime, found.stat.st_mtime_nsec), path.to_owned(), found.size()));
        }
        !found.is_file() && (is_wanted || wanted.iter().any(|top| top.starts_with(path)))
    })?;
    files.sort();
    for (_, path, size) in files {
        visit(&path, size);
    }
    Ok(())
}

/// The paths in the agent's home folder that a later run may go on from.
pub(crate) fn wanted(run: &Run<'_>) -> Vec<PathBuf> {
    if run.log.withholds_conversation() { Vec::new() } else { run.contract.keep.clone() }
}

/// Records the files under `wanted`, from the dead agent's home folder. Gives what the operator should hear of.
pub(crate) fn keep(log: &Log, wanted: &[PathBuf], home: &Path, room: &mut Room) -> io::Result<Vec<String>> {
    let mut troubles = Vec::new();
    each_file(home, wanted, |path, size| {
        let mut read = || {
            let fits = size <= STREAM_CAP && room.take(size);
            let file = sandbox::open_beneath(File::open(home).ok()?, path).ok().filter(|_| fits)?;
            let mut bytes = Vec::new();
            file.take(STREAM_CAP).read_to_end(&mut bytes).ok().map(|_| bytes)
        };
        match read().zip(path.to_str()) {
            Some((bytes, path)) => {
                log.append(Event::FileKept { path: path.to_owned(), content: log.keep(&bytes) });
            }
            None => troubles.push(format!("~/{} is too large, or too oddly named, to keep", path.display())),
        }
    })?;
    Ok(troubles)
}

/// Moves the files under `wanted` into the `work` folder, when no log can take them.
pub(crate) fn set_aside(wanted: &[PathBuf], home: &Path, work: &Path) -> io::Result<()> {
    let (mut paths, aside) = (Vec::new(), work.join(CONVERSATION));
    each_file(home, wanted, |path, _| paths.push(path.to_owned()))?;
    for path in paths {
        aside.join(&path).parent().map_or(Ok(()), fs::create_dir_all)?;
        fs::rename(home.join(&path), aside.join(&path))?;
    }
    Ok(())
}

/// Where [`set_aside`] has left the run's conversation, if it has.
fn aside(bundle: &Bundle, home: &Home) -> io::Result<PathBuf> {
    Ok(home.work().join(bundle.identity()?).join(CONVERSATION))
}

/// What a run has kept of its agent's home folder.
pub struct Conversation {
    /// By their paths in that folder, the latest last.
    pub files: Vec<PathBuf>,
    /// Whether a model has answered in it.
    pub has_begun: bool,
}

impl Conversation {
    /// Reads it from the run's bundle, or from beside that.
    pub fn of(bundle: &Bundle, home: &Home) -> io::Result<Self> {
        let (mut files, mut spoke) = (Vec::new(), false);
        for record in bundle.records()? {
            match record?.event {
                Event::FileKept { path, .. } => files.push(path.into()),
                Event::ModelResponse { .. } | Event::RunStart { from: Some(_), .. } => spoke = true,
                _ => {}
            }
        }
        each_file(&aside(bundle, home)?, &[PathBuf::new()], |path, _| files.push(path.to_owned()))?;
        Ok(Self { has_begun: spoke, files })
    }
}

/// The flags that a run with no contract had, and those for what was added to it later. There are none
/// if it worked on another folder than `project`, for which they were not meant.
pub fn flags_of(bundle: &Bundle, project: &Path) -> io::Result<Vec<String>> {
    let mut all = Vec::new();
    for record in bundle.records()? {
        match record?.event {
            Event::RunStart { workspace, .. } if workspace.as_deref().map(Path::new) != Some(project) => {
                break;
            }
            Event::RunStart { contract: Some(_), .. } => break,
            Event::RunStart { flags, .. } => all = flags,
            Event::RunWidened { flag, .. } => all.push(flag),
            _ => {}
        }
    }
    Ok(all)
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
        .and_then(|()| restore_home(earlier, run.home, folder, owner))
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

fn restore_home(earlier: &Path, home: &Home, folder: &Path, owner: Option<u32>) -> io::Result<()> {
    // The files keep their order in time, and stay older than all that the agent writes.
    let mut time = SystemTime::now() - Duration::from_secs(60);
    let mut put = |path: &Path, bytes: Vec<u8>| {
        let path = Path::new("home").join(path);
        if !path.components().all(|part| matches!(part, Component::Normal(_))) {
            return Err(io::Error::other(format!("{} leaves the home folder", path.display())));
        }
        folder.join(&path).parent().map_or(Ok(()), fs::create_dir_all)?;
        fs::write(folder.join(&path), bytes)?;
        time += Duration::from_millis(1);
        File::open(folder.join(&path))?.set_modified(time)?;
        give(folder, &path, owner)
    };
    let bundle = Bundle::at(earlier.to_owned());
    for record in bundle.records()? {
        if let Event::FileKept { path, content } = record?.event {
            put(path.as_ref(), bundle.read(&content)?)?;
        }
    }
    let (mut paths, aside) = (Vec::new(), aside(&bundle, home)?);
    each_file(&aside, &[PathBuf::new()], |path, _| paths.push(path.to_owned()))?;
    paths.iter().try_for_each(|path| put(path, fs::read(aside.join(path))?))
}
