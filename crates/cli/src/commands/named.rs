//! The bundles and keys that a command line names.

use std::path::{Path, PathBuf};

use control::Home;
use evidence::{Bundle, Keyring, PublicKey};

use crate::failure::Failure;

pub const TRUST_HELP: &str = "get the key from whoever ran it (`proofrange key export`), then use `proofrange key trust FILE` or `verify --key FILE`";

pub fn open(home: &Home, run: &str) -> Result<Bundle, Failure> {
    let bundle = open_as_it_is(home, run)?;
    bundle.check_plain().map_err(|error| Failure::Failed(format!("{run} is refused: {error}")))?;
    Ok(bundle)
}

/// For `show` and `verify`, which say themselves what is wrong with one.
pub fn open_as_it_is(home: &Home, run: &str) -> Result<Bundle, Failure> {
    if let Some((_, head)) = super::batch::named(home, run) {
        return Err(Failure::Failed(format!(
            "{run} is a batch; name one of its runs, such as {}-1",
            head.batch_id
        )));
    }
    let bundle = match home.resolve(run) {
        Err(_) if Path::new(run).is_file() => Bundle::unpack(run.as_ref())
            .map_err(|error| Failure::Failed(format!("{run} is not a packed bundle: {error}")))?,
        folder => Bundle::at(folder?),
    };
    Some(bundle)
        .filter(|bundle| Bundle::is_at(bundle.folder()))
        .ok_or_else(|| Failure::Failed(format!("{run} is not a bundle")))
}

/// A folder that is no bundle stands for those in it.
pub fn open_all(home: &Home, runs: &[String]) -> Result<Vec<Bundle>, Failure> {
    let mut all = Vec::new();
    for run in runs {
        let folder = home.resolve(run).ok().filter(|folder| !Bundle::is_at(folder));
        let inside = folder.iter().flat_map(std::fs::read_dir).flatten().flatten().map(|entry| entry.path());
        let mut inside: Vec<PathBuf> = inside.filter(|path| Bundle::is_at(path) || is_packed(path)).collect();
        inside.sort();
        // The state folder's links are our own. Another folder's may lead from someone's bundles to the user's.
        let is_ours = folder == home.runs().canonicalize().ok();
        if let Some(link) = inside.iter().find(|path| path.is_symlink() && !is_ours) {
            return Err(Failure::Failed(format!("{} is a link; to follow it, name it", link.display())));
        }
        match super::batch::named(home, run) {
            Some((folder, _)) => all.extend(super::batch::bundles(&folder)?),
            None if inside.is_empty() => all.push(open(home, run)?),
            None => inside
                .iter()
                .try_for_each(|path| open(home, &path.to_string_lossy()).map(|one| all.push(one)))?,
        }
    }
    Ok(all)
}

pub fn is_packed(file: &Path) -> bool {
    file.to_string_lossy().ends_with(".tar.gz")
}

/// Those in `files`, or with none the usual ones.
pub fn trusted(home: &Home, files: &[PathBuf]) -> Result<Vec<PublicKey>, Failure> {
    Ok(match files {
        [] => Keyring::at(home.keys()).trusted()?,
        files => files.iter().map(|file| PublicKey::read(file)).collect::<Result<_, _>>()?,
    })
}
