//! The bundles that a `RUN` argument names.

use std::path::{Path, PathBuf};

use control::{Home, Live};
use evidence::Bundle;
use range::Habits;
use report::compare::Logged;

use super::keys::trusted;
use super::{batches, evaluations};
use crate::failure::Failure;
use crate::print;

/// Opens one run's bundle, and refuses one that holds anything but plain files.
pub fn open(home: &Home, run: &str) -> Result<Bundle, Failure> {
    let bundle = open_as_it_is(home, run)?;
    bundle.check_plain().map_err(|error| Failure::new(format!("{run} is refused: {error}")))?;
    Ok(bundle)
}

/// Opens one run's bundle without that check, for `show` and `verify`, which say themselves what is wrong.
pub fn open_as_it_is(home: &Home, run: &str) -> Result<Bundle, Failure> {
    if let Some((_, head)) = batches::named(home, run) {
        return Err(Failure::new(format!(
            "{run} is a batch; name one of its runs, such as {}-1",
            head.batch_id
        )));
    }
    let bundle = match home.resolve(run) {
        Err(_) if Path::new(run).is_file() => Bundle::unpack(run.as_ref())
            .map_err(|error| Failure::new(format!("{run} is not a packed bundle: {error}")))?,
        folder => Bundle::at(folder?),
    };
    if !Bundle::is_at(bundle.folder()) {
        return Err(Failure::new(format!("{run} is not a bundle")));
    }
    Ok(bundle)
}

/// Opens several. A guard stands for its segments. A batch, or any other folder that is no bundle, stands for
/// the bundles in it, or else for those of the evaluations whose logs it holds.
pub fn open_all(home: &Home, runs: &[String]) -> Result<Vec<Bundle>, Failure> {
    Ok(open_with_logs(home, runs)?.0)
}

/// The same, and the samples that Inspect's logs among them hold.
pub fn open_with_logs(home: &Home, runs: &[String]) -> Result<(Vec<Bundle>, Logged), Failure> {
    let (mut all, mut logged) = (Vec::new(), Logged::new());
    for run in runs {
        let folder = home.resolve(run).ok().filter(|folder| !Bundle::is_at(folder));
        let inside = folder.iter().flat_map(std::fs::read_dir).flatten().flatten().map(|entry| entry.path());
        let mut inside: Vec<PathBuf> = inside.filter(|path| Bundle::is_at(path) || is_packed(path)).collect();
        inside.sort();
        // The state folder's links are our own. Another folder's may lead from someone's bundles to the user's.
        let is_ours = folder == home.runs().canonicalize().ok();
        if let Some(link) = inside.iter().find(|path| path.is_symlink() && !is_ours) {
            return Err(Failure::new(format!("{} is a link; to follow it, name it", link.display())));
        }
        let log = Some(PathBuf::from(run)).filter(|file| evaluations::is_a_log(file));
        if let Some(folder) = folder.or(log).filter(|_| inside.is_empty()) {
            let known = logged.len();
            inside = evaluations::bundles(home, &folder, &mut logged);
            if inside.is_empty() && logged.len() > known {
                let runs = home.runs();
                return Err(Failure::new(format!("no sample of {run} has a bundle in {}", runs.display())));
            }
        }
        match batches::named(home, run) {
            Some((folder, _)) => all.extend(batches::bundles(&folder)?),
            None if inside.is_empty() => all.extend(with_its_segments(home, open(home, run)?)?),
            None => {
                for path in &inside {
                    all.push(open(home, &path.to_string_lossy())?);
                }
            }
        }
    }
    Ok((all, logged))
}

/// A guard's id stands for all its segments. One that runs has sealed only the earlier ones.
fn with_its_segments(home: &Home, last: Bundle) -> Result<Vec<Bundle>, Failure> {
    let earlier = last.earlier_segments();
    if let Some(missing) = earlier.iter().find(|segment| !Bundle::is_at(segment.folder())) {
        return Err(Failure::new(format!("the guard's segment {} is missing", missing.folder().display())));
    }
    earlier.iter().try_for_each(Bundle::check_plain)?;
    let is_live = !earlier.is_empty() && Live::with_bundle(home, last.folder()).is_some();
    if is_live {
        print::warn("the guard's live segment has no seal yet, and is left out");
    }
    Ok(earlier.into_iter().chain((!is_live).then_some(last)).collect())
}

/// What these runs do. Each must be sealed by a key that is trusted.
pub fn habits(home: &Home, runs: &[String], keys: &[PathBuf]) -> Result<Habits, Failure> {
    let (bundles, trusted) = (open_all(home, runs)?, trusted(home, keys)?);
    for bundle in &bundles {
        let folder = bundle.folder().display();
        bundle.verify(&trusted).map_err(|flaw| Failure::new(format!("{folder} is not verified: {flaw}")))?;
    }
    Ok(Habits::of(&bundles)?)
}

/// Whether the file's name is that of a packed bundle.
pub fn is_packed(file: &Path) -> bool {
    file.to_string_lossy().ends_with(".tar.gz")
}
