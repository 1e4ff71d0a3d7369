//! The bundles of the evaluations in a folder of logs.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fs;
use std::io::BufReader;
use std::path::{Path, PathBuf};

use control::Home;
use evidence::{Bundle, Event};
use report::compare::Logged;
use serde::Deserialize;
use serde_json::Value;

use crate::print;

/// A folder of Harbor's jobs has jobs, then trials, then a trial's bundles.
const DEPTH: usize = 4;

/// Inspect's logs, by their names.
type Logs = BTreeMap<OsString, PathBuf>;

/// The bundles under the folder, and the state folder's runs that name a log in it. `logged` gets what those
/// logs hold. `folder` may be one log.
pub fn bundles(home: &Home, folder: &Path, logged: &mut Logged) -> Vec<PathBuf> {
    let (mut found, mut logs) = (Vec::new(), Logs::new());
    logs.extend(folder.file_name().filter(|_| is_a_log(folder)).map(|name| (name.into(), folder.into())));
    search(folder, DEPTH, &mut found, &mut logs);
    if !logs.is_empty() {
        let is_named = |run: &PathBuf| log_of(run).is_some_and(|name| logs.contains_key(&name));
        found.extend(entries(&home.runs()).map(|entry| entry.path()).filter(is_named));
    }
    logged.extend(logs.into_iter().filter_map(|(name, file)| Some((name, samples_in(&file)?))));
    found.sort();
    found
}

pub fn is_a_log(file: &Path) -> bool {
    file.extension().is_some_and(|ending| ending == "eval" || ending == "json") && file.is_file()
}

/// Each as `ID_epoch_N`. `None` for a file that is no log of Inspect's.
fn samples_in(log: &Path) -> Option<BTreeSet<String>> {
    #[derive(Deserialize)]
    struct Log {
        samples: Vec<Sample>,
    }
    #[derive(Deserialize)]
    struct Sample {
        id: Value,
        epoch: u64,
    }
    let file = fs::File::open(log).ok()?;
    if log.extension()? == "json" {
        let named = |Sample { id, epoch }| {
            format!("{}_epoch_{epoch}", id.as_str().map_or(id.to_string(), str::to_owned))
        };
        return Some(
            serde_json::from_reader::<_, Log>(BufReader::new(file))
                .ok()?
                .samples
                .into_iter()
                .map(named)
                .collect(),
        );
    }
    let (mut buffer, mut samples) = (vec![0; rawzip::RECOMMENDED_BUFFER_SIZE], BTreeSet::new());
    let archive = rawzip::ZipArchive::from_file(file, &mut buffer).ok()?;
    let mut entries = archive.entries(&mut buffer);
    while let Some(entry) = entries.next_entry().ok()? {
        let name = String::from_utf8_lossy(entry.file_path().as_bytes());
        samples.extend(
            name.strip_prefix("samples/").and_then(|own| own.strip_suffix(".json")).map(str::to_owned),
        );
    }
    Some(samples)
}

fn entries(folder: &Path) -> impl Iterator<Item = fs::DirEntry> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten()
}

/// No link is followed.
fn search(folder: &Path, depth: usize, bundles: &mut Vec<PathBuf>, logs: &mut Logs) {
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
        } else if is_a_log(&path) {
            logs.insert(entry.file_name(), path);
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
