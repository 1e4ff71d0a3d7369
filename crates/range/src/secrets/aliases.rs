//! Finds the other names of a secret file: the target of a link such as `.env`, and its hard links.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use sandbox::{FileKind, Found, Left, Manifest, Treatment};

use crate::secrets::history::Copy;
use crate::secrets::leaks;

/// What to do with each path, which counts from the top of a workspace or a mount.
pub(crate) type Aliases = BTreeMap<PathBuf, Treatment>;
/// Judges a file as if it lay at another path.
type TreatAs<'a> = &'a dyn Fn(&Found<'_>, &Path) -> Treatment;

pub(crate) fn links(manifest: &Manifest) -> Vec<PathBuf> {
    manifest.files_where(|_, facts| facts.kind == FileKind::Link)
}

/// `links` and `left` are what a walk of `top` has come to. `secret` are whole paths, anywhere.
pub(crate) fn find<'s>(
    top: &Path,
    links: &[PathBuf],
    left: &[Left],
    secret: impl Iterator<Item = &'s Path>,
    treat_as: TreatAs<'_>,
) -> io::Result<Aliases> {
    let mut aliases = Aliases::new();
    // Each secret file's path, and the path that makes it one.
    let mut files = Vec::from_iter(secret.map(|path| (path.to_owned(), path.to_owned())));
    files.extend(left.iter().map(|left| (top.join(&left.path), top.join(&left.path))));
    for link in links.iter().filter(|link| leaks::has_a_telling_name(link)).map(|link| top.join(link)) {
        let Some(inside) = target_within(top, &link, left) else { continue };
        sandbox::survey(&top.join(&inside), |found| {
            let treatment = treat_as(found, &link);
            if !matches!(treatment, Treatment::Copy) {
                files.push((found.path.to_owned(), link.clone()));
                aliases.insert(inside.clone(), treatment);
            }
            false
        })?;
    }
    add_hard_links(top, &files, left, treat_as, &mut aliases)?;
    Ok(aliases)
}

/// The file under `top` that a link leads to, unless all is settled for it already.
fn target_within(top: &Path, link: &Path, left: &[Left]) -> Option<PathBuf> {
    let target =
        link.canonicalize().ok().filter(|target| target.is_file() && fs::File::open(target).is_ok())?;
    let inside = target.strip_prefix(top.canonicalize().ok()?).ok()?;
    // One that is withheld for a token may yet be cleaned, now that it is known to hold settings.
    let settles = |left: &Left| inside.starts_with(&left.path) && (left.is_replaced || left.path != inside);
    (!leaks::is_dotenv(inside) && !left.iter().any(settles)).then(|| inside.to_owned())
}

/// A secret file seldom has a second name, and only then is `top` walked again.
fn add_hard_links(
    top: &Path,
    files: &[(PathBuf, PathBuf)],
    left: &[Left],
    treat_as: TreatAs<'_>,
    aliases: &mut Aliases,
) -> io::Result<()> {
    let mut names = HashMap::new();
    for (path, name) in files {
        let shared = path.symlink_metadata().ok().filter(|file| file.is_file() && file.nlink() > 1);
        names.extend(shared.map(|file| ((file.dev(), file.ino()), name)));
    }
    if names.is_empty() {
        return Ok(());
    }
    let left = HashSet::<&Path>::from_iter(left.iter().map(|left| left.path.as_path()));
    sandbox::survey(top, |found| {
        let inside = found.path.strip_prefix(top).unwrap_or(found.path);
        if left.contains(inside) || aliases.contains_key(inside) {
            return false;
        }
        match names.get(&(found.stat.st_dev, found.stat.st_ino)).map(|name| treat_as(found, name)) {
            None | Some(Treatment::Copy) => {}
            Some(treatment) => _ = aliases.insert(inside.to_owned(), treatment),
        }
        true
    })
}

/// Changes the copy of `top`, and the list of what it lacks.
pub(crate) fn hide(aliases: Aliases, top: &Path, mut copy: Copy<'_>, left: &mut Vec<Left>) -> io::Result<()> {
    left.retain(|left| !aliases.contains_key(&left.path));
    for (path, treatment) in aliases {
        left.extend(treatment.left(&path));
        match treatment {
            Treatment::Copy => {}
            Treatment::Withhold(_) => copy.manifest.remove(copy.root, &path)?,
            Treatment::Replace(bytes, _) => copy.add(&path, |file| {
                fs::write(file, bytes)?;
                fs::set_permissions(file, top.join(&path).metadata()?.permissions())
            })?,
        }
    }
    Ok(())
}
