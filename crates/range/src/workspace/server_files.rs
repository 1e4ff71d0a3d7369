//! Keeps what the user's own MCP servers store outside the project, and gives it back to a run that goes on.
//!
//! A server writes much as it starts, such as the packages that `npx` unpacks. So a folder of its host is kept
//! only if something in it was written after the agent's first call, and then it is kept whole.

use std::collections::HashMap;
use std::fs;
use std::io;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::time::Duration;

use contract::Contract;
use evidence::{Bundle, Event};
use jiff::Timestamp;
use sandbox::HostSpec;
use serde::{Deserialize, Serialize};

use crate::host::tools;
use crate::ownership::give;
use crate::workspace::resume::each_file;

/// Where they lie in the run's work.
pub(super) const SAVED: &str = "servers";
/// It lies in the server's folder, where the host cannot see it.
const NOTE: &str = "places.json";
/// In a run's work, it says that a later run has all that is under [`SAVED`].
pub(super) const HANDED_ON: &str = "servers-handed-on";
/// In a live run's work, it links to the work of the run that it goes on from.
const EARLIER: &str = "earlier";
/// The kernel stamps a file by a clock that moves only once a tick.
const TICK: Duration = Duration::from_millis(10);

/// The folders in which one server can write.
#[derive(Serialize, Deserialize)]
struct Places {
    server: String,
    all: Vec<Place>,
}

#[derive(Serialize, Deserialize)]
struct Place {
    /// Its name in the host's folder on the disk.
    folder: String,
    /// Its name among what is kept.
    label: String,
    /// It began with an earlier run's files, which the next run needs too.
    is_carried: bool,
}

/// The files that the user's servers name in the project, from its top. Some may be yet to be made.
pub(crate) fn in_the_project(contract: &Contract) -> Vec<String> {
    let project = contract.agent.workspace.as_ref().filter(|_| tools::are_the_users_own(contract));
    let Some(project) = project else { return Vec::new() };
    let servers = contract.services.iter().map(|service| &service.host).filter(|host| host.is_like_agent);
    let words = servers.flat_map(|host| {
        host.command.argv().into_iter().skip(1).chain(host.env.values().map(ToString::to_string))
    });
    let file = |word: String| {
        let path = project.join(word.rsplit('=').next()?);
        let is_a_file =
            path.is_file() || (!path.exists() && path.extension().is_some() && path.parent()?.is_dir());
        Some(PathBuf::from_iter(path.strip_prefix(project).ok().filter(|_| is_a_file)?).to_str()?.to_owned())
    };
    words.filter_map(file).collect()
}

/// Takes over from the work `earlier` what it has kept of the servers that are not `present` in this run.
pub(crate) fn carry_on(earlier: &Path, present: &[String], work: &Path) -> io::Result<()> {
    let kept = earlier.join(SAVED);
    for server in sandbox::matching(&kept, "*") {
        let name = server
            .file_name()
            .and_then(|name| name.to_str())
            .filter(|name| !present.iter().any(|own| own == name));
        name.map_or(Ok(()), |name| copy_files(&server, &work.join(SAVED), name, None))?;
    }
    if kept.exists() { symlink(earlier, work.join(EARLIER)) } else { Ok(()) }
}

/// Notes where the server can write, in its `folder`, and puts there what the work `earlier` has kept of it.
pub(crate) fn prepare(
    host: &HostSpec,
    folder: &Path,
    earlier: Option<&Path>,
    owner: Option<u32>,
) -> io::Result<()> {
    let own = HostSpec::OWN_FOLDERS.map(|name| (name.to_owned(), name.to_owned()));
    let layers = host.layers.iter().enumerate().map(|(number, (path, _))| {
        let short = path.strip_prefix(&host.home_path).unwrap_or(path);
        (HostSpec::layer_folder(number), format!("cache-{}", short.to_string_lossy().replace('/', "-")))
    });
    let mut all = Vec::new();
    for (name, label) in own.into_iter().chain(layers) {
        let kept = earlier.map(|work| work.join(SAVED).join(&host.name).join(&label));
        let kept = kept.filter(|kept| kept.is_dir());
        if let Some(kept) = &kept {
            copy_files(kept, folder, &name, owner)?;
        }
        all.push(Place { folder: name, label, is_carried: kept.is_some() });
    }
    fs::write(folder.join(NOTE), serde_json::to_vec(&Places { server: host.name.clone(), all })?)
}

fn copy_files(kept: &Path, folder: &Path, name: &str, owner: Option<u32>) -> io::Result<()> {
    let mut paths = Vec::new();
    each_file(kept, &[PathBuf::new()], |path, _| paths.push(path.to_owned()))?;
    for path in paths {
        let to = Path::new(name).join(&path);
        folder.join(&to).parent().map_or(Ok(()), fs::create_dir_all)?;
        fs::copy(kept.join(&path), folder.join(&to))?;
        give(folder, &to, owner)?;
    }
    Ok(())
}

/// Moves the dead servers' files out of the folders under `hosts`, and into `work`. It may be done twice.
pub(super) fn save(hosts: &Path, bundle: &Bundle, work: &Path) -> io::Result<()> {
    let folders = sandbox::matching(hosts, &format!("*/{NOTE}"));
    let first_calls = if folders.is_empty() { HashMap::new() } else { first_calls(bundle) };
    for note in &folders {
        let Places { server, all } = serde_json::from_slice(&fs::read(note)?)?;
        for place in all {
            let folder = note.with_file_name(&place.folder);
            let since = first_calls.get(&server).filter(|_| folder.exists());
            if (place.is_carried && folder.exists())
                || since.map_or(Ok(false), |at| has_news(&folder, *at))?
            {
                let kept = work.join(SAVED).join(&server);
                fs::create_dir_all(&kept)?;
                sandbox::make_readable(&folder)?;
                fs::rename(folder, kept.join(place.label))?;
            }
        }
    }
    match work.join(EARLIER).is_dir() && work.join(SAVED).exists() {
        true => fs::write(work.join(EARLIER).join(HANDED_ON), ""),
        false => Ok(()),
    }
}

/// When each server was first called. After a crash the log may end in a torn line.
fn first_calls(bundle: &Bundle) -> HashMap<String, Timestamp> {
    let mut first = HashMap::new();
    for record in bundle.records().into_iter().flatten().map_while(Result::ok) {
        if let Event::ToolCall { server, .. } = record.event {
            first.entry(server).or_insert(record.time - TICK);
        }
    }
    first
}

fn has_news(folder: &Path, since: Timestamp) -> io::Result<bool> {
    let (since, mut has_news) = ((since.as_second(), i64::from(since.subsec_nanosecond())), false);
    sandbox::make_readable(folder)?;
    sandbox::survey(folder, |found| {
        has_news |= found.is_file() && (found.stat.st_ctime, found.stat.st_ctime_nsec as i64) >= since;
        !has_news
    })?;
    Ok(has_news)
}
