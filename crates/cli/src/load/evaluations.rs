//! The bundles of the evaluations in a folder of logs.

use std::collections::HashSet;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use control::Home;
use evidence::{Bundle, Event};

use crate::print;

/// A folder of Harbor's jobs has jobs, then trials, then a trial's bundles.
const DEPTH: usize = 4;

/// The bundles under the folder, and the state folder's runs that name a log in it.
pub fn bundles(home: &Home, folder: &Path) -> Vec<PathBuf> {
    let (mut found, mut logs) = (Vec::new(), HashSet::new());
    search(folder, DEPTH, &mut found, &mut logs);
    if !logs.is_empty() {
        let is_named = |run: &PathBuf| log_of(run).is_some_and(|name| logs.contains(&name));
        found.extend(entries(&home.runs()).map(|entry| entry.path()).filter(is_named));
    }
    found.sort();
    found
}

fn entries(folder: &Path) -> impl Iterator<Item = fs::DirEntry> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten()
}

/// No link is followed.
fn search(folder: &Path, depth: usize, bundles: &mut Vec<PathBuf>, logs: &mut HashSet<OsString>) {
    for entry in entries(folder) {
        let (path, is_a_folder) = (entry.path(), entry.file_type().is_ok_and(|kind| kind.is_dir()));
        if is_a_folder && Bundle::is_at(&path) {
            bundles.push(path);
        } else if is_a_folder && depth > 1 {
            search(&path, depth - 1, bundles, logs);
        } else if entry.file_name() == "exception.txt"
            && !entries(&folder.join("proofrange")).any(|own| Bundle::is_at(&own.path()))
        {
            print::warn(&format!(
                "the trial {} failed before it had a range, and is in no row",
                folder.display()
            ));
        } else if path.extension().is_some_and(|ending| ending == "eval" || ending == "json") {
            logs.insert(entry.file_name());
        }
    }
}

/// The name of Inspect's log, which holds the evaluation's own id. It is noted before the harness's first call.
fn log_of(run: &Path) -> Option<OsString> {
    let events = Bundle::at(run.to_owned()).events().ok()?;
    for event in events.map_while(Result::ok) {
        match event {
            Event::RunStart { held: false, .. } => return None,
            Event::EvalSample(sample) => return Path::new(&sample.log?).file_name().map(OsString::from),
            _ => {}
        }
    }
    None
}
