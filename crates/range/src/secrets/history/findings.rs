//! Which objects of a repository hold a secret, and which paths each blob has had.
//!
//! An object never changes, so the findings are cached, and a later run reads only what is new.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fs;
use std::io::{self, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use gateway::Vault;
use serde::{Deserialize, Serialize};

use super::objects::{Kind, Objects, Reader, entries};
use crate::secrets::leaks;

/// The history of the Linux kernel has about a third as many.
const MAX_TREES: usize = 20_000_000;
/// The findings for this many sets of credentials are kept for each repository.
const MAX_CACHED: usize = 8;
/// Stands for the path of a blob that only a tag leads to.
const TAGGED: &str = "(tagged)";
/// The ids of the empty blob, which hides nothing and which every empty file shares.
const EMPTY: [&str; 2] = [
    "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391",
    "473a0f4c3be8a93681a267e3b1e9a7dcda1185436fe141f7749120a303721813",
];

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
enum Verdict {
    Unread,
    Harmless,
    Secret,
    /// It holds one of the run's own secrets, which no exception lets in.
    Own,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Findings {
    /// For each path, the blobs that it has held.
    versions: HashMap<String, HashMap<String, Verdict>>,
    /// Commits, tags, and the blobs that had no path when they were read.
    others: HashMap<String, Verdict>,
    /// Each tree that has been read, with the paths that it was read at.
    trees: HashMap<String, Vec<String>>,
}

#[derive(Default)]
pub(super) struct Hidden {
    /// What history leads to. Each gets a stand-in.
    pub replaced: BTreeSet<String>,
    /// Blobs that nothing leads to, which are simply left out.
    pub dropped: BTreeSet<String>,
    /// The paths that are not withheld, and had a secret in some version.
    pub only_in_history: BTreeSet<String>,
    /// The withheld paths that have any version.
    pub withheld_paths: Vec<PathBuf>,
}

/// The findings depend on where the repository lies, on this program's rules and on the run's secrets.
pub(super) fn cache_file(
    cache: &Path,
    repository: &Path,
    place: &Path,
    vault: &Vault,
) -> io::Result<PathBuf> {
    let causes = format!("{} {}", place.display(), leaks::grounds(vault)?);
    Ok(cache
        .join(evidence::digest(repository.as_os_str().as_encoded_bytes()))
        .join(evidence::digest(causes.as_bytes())))
}

impl Findings {
    /// With no cache that can be read, nothing is known yet.
    pub fn load(file: &Path) -> Self {
        fs::read(file).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default()
    }

    pub fn save(&self, file: &Path) -> io::Result<()> {
        let folder = file.parent().unwrap_or(file);
        fs::create_dir_all(folder)?;
        let mut older: Vec<fs::DirEntry> = fs::read_dir(folder)?.flatten().collect();
        older.sort_by_key(|entry| std::cmp::Reverse(entry.metadata().map(|found| found.mtime()).ok()));
        for entry in older.iter().skip(MAX_CACHED) {
            fs::remove_file(entry.path())?;
        }
        // One that a kill cuts short cannot be read, and so counts as none.
        fs::File::create(file)?.write_all(&serde_json::to_vec(self)?)
    }

    /// Reads what is new in the repository, whose files lie at `place`. True if anything was.
    pub fn update(
        &mut self,
        objects: &Objects,
        place: &Path,
        vault: &Vault,
        goes_on: &dyn Fn(usize) -> io::Result<()>,
    ) -> io::Result<bool> {
        for (path, id) in objects.staged.iter().chain(&objects.staged_elsewhere) {
            self.name(&path.to_string_lossy(), id);
        }
        let is_new = |id: &String, kind: Kind| match kind {
            Kind::Tree => !self.trees.contains_key(id),
            Kind::Commit | Kind::Tag => !self.others.contains_key(id),
            Kind::Blob => false,
        };
        let mut new: Vec<(&String, Kind)> =
            objects.all.iter().map(|(id, kind)| (id, *kind)).filter(|(id, kind)| is_new(id, *kind)).collect();
        if new.is_empty() && self.unread(objects).is_empty() {
            return Ok(false);
        }
        let mut reader = objects.reader()?;
        // Commits go first, so that only a tree which no commit leads to is taken for a top folder.
        new.sort_by_key(|(_, kind)| *kind == Kind::Tree);
        for (done, (id, kind)) in new.iter().enumerate() {
            goes_on(new.len() - done)?;
            if *kind != Kind::Tree {
                self.read_commit_or_tag(id, objects, &mut reader, vault)?;
            } else if !self.trees.contains_key(*id) {
                self.read_tree(id, objects, &mut reader)?;
            }
        }
        let unread = self.unread(objects);
        for (done, (path, id)) in unread.iter().enumerate() {
            goes_on(unread.len() - done)?;
            let inside = place.join(path.as_deref().unwrap_or("(no path)"));
            let verdict = judge(&mut reader, id, &inside, vault)?;
            let verdicts = path.as_ref().and_then(|path| self.versions.get_mut(path));
            verdicts.unwrap_or(&mut self.others).insert(id.clone(), verdict);
        }
        Ok(true)
    }

    fn name(&mut self, path: &str, id: &str) {
        if !self.versions.get(path).is_some_and(|versions| versions.contains_key(id)) {
            self.versions.entry(path.to_owned()).or_default().insert(id.to_owned(), Verdict::Unread);
        }
    }

    fn read_commit_or_tag(
        &mut self,
        id: &str,
        objects: &Objects,
        reader: &mut Reader,
        vault: &Vault,
    ) -> io::Result<()> {
        let text = String::from_utf8_lossy(&reader.bytes(id)?).into_owned();
        let verdict = match leaks::is_secret_text(&text, vault) {
            true if vault.occurs_in(text.as_bytes()) => Verdict::Own,
            true => Verdict::Secret,
            false => Verdict::Harmless,
        };
        self.others.insert(id.to_owned(), verdict);
        // The first line of a commit names its tree, and that of a tag names what is tagged.
        let target = text.lines().next().and_then(|line| line.split(' ').nth(1)).unwrap_or("");
        match objects.all.get(target) {
            Some(Kind::Tree) => self.read_tree(target, objects, reader)?,
            Some(Kind::Blob) => self.name(TAGGED, target),
            _ => {}
        }
        Ok(())
    }

    /// A tree that a partial clone lacks is passed over.
    fn read_tree(&mut self, top: &str, objects: &Objects, reader: &mut Reader) -> io::Result<()> {
        let (mut waiting, mut count) = (vec![(top.to_owned(), String::new())], 0);
        while let Some((id, folder)) = waiting.pop() {
            if !objects.all.contains_key(&id)
                || self.trees.get(&id).is_some_and(|places| places.contains(&folder))
            {
                continue;
            }
            count += 1;
            if self.trees.len() + count > MAX_TREES {
                return Err(io::Error::other(format!("its history has more than {MAX_TREES} folders")));
            }
            for (kind, name, inner) in entries(&reader.bytes(&id)?, id.len()) {
                match kind {
                    Kind::Tree => waiting.push((inner, format!("{folder}{name}/"))),
                    Kind::Blob => self.name(&format!("{folder}{name}"), &inner),
                    Kind::Commit | Kind::Tag => {}
                }
            }
            self.trees.entry(id).or_default().push(folder);
        }
        Ok(())
    }

    fn all_versions(&self) -> impl Iterator<Item = (&String, &String, Verdict)> {
        self.versions.iter().flat_map(|(path, all)| all.iter().map(move |(id, verdict)| (path, id, *verdict)))
    }

    fn without_a_path<'a>(&self, objects: &'a Objects) -> Vec<&'a String> {
        let named: HashSet<&String> = self.all_versions().map(|(_, id, _)| id).collect();
        objects
            .all
            .iter()
            .filter(|(id, kind)| **kind == Kind::Blob && !named.contains(id))
            .map(|(id, _)| id)
            .collect()
    }

    /// The blobs that are yet to be judged, each at a path or at none.
    fn unread(&self, objects: &Objects) -> Vec<(Option<String>, String)> {
        let named = self
            .all_versions()
            .filter(|(_, id, verdict)| *verdict == Verdict::Unread && objects.all.contains_key(*id));
        let unnamed = self.without_a_path(objects).into_iter().filter(|id| !self.others.contains_key(*id));
        let mut all: Vec<_> = named.map(|(path, id, _)| (Some(path.clone()), id.clone())).collect();
        all.extend(unnamed.map(|id| (None, id.clone())));
        // The versions of one file are stored as changes to each other, so they are quickest read together.
        all.sort();
        all
    }

    /// `is_present` tells whether the working tree has a file at a path.
    pub fn hidden(
        &self,
        objects: &Objects,
        withheld: &[PathBuf],
        is_exposed: impl Fn(&str) -> bool,
        is_present: impl Fn(&str) -> bool,
    ) -> Hidden {
        let is_withheld = |path: &Path| withheld.iter().any(|top| path.starts_with(top));
        let must_hide = |verdict, path: &str| {
            verdict == Verdict::Own || (verdict == Verdict::Secret && !is_exposed(path))
        };
        let mut hidden =
            Hidden { replaced: self.versions_of(objects, is_withheld, is_present), ..Hidden::default() };
        hidden.withheld_paths =
            self.versions.keys().map(PathBuf::from).filter(|path| is_withheld(path)).collect();
        for (path, id, verdict) in self.all_versions() {
            if must_hide(verdict, path) && objects.all.contains_key(id) && hidden.replaced.insert(id.clone())
            {
                hidden.only_in_history.insert(path.clone());
            }
        }
        let is_secret = |id: &String| self.others.get(id).is_some_and(|verdict| must_hide(*verdict, ""));
        for (id, kind) in objects.all.iter().filter(|(_, kind)| matches!(kind, Kind::Commit | Kind::Tag)) {
            if is_secret(id) {
                hidden.replaced.insert(id.clone());
                hidden.only_in_history.insert(format!(
                    "the message of the {} {}",
                    kind.name(),
                    id.get(..12).unwrap_or(id)
                ));
            }
        }
        // Any blob with no path may be a withheld file that was once staged.
        let unnamed = self.without_a_path(objects).into_iter();
        hidden.dropped = unnamed.filter(|id| !withheld.is_empty() || is_secret(id)).cloned().collect();
        hidden
    }

    /// Every version of the withheld files, under their earlier names too. What a file in plain view holds
    /// is no secret, and hiding it would spoil that file.
    fn versions_of(
        &self,
        objects: &Objects,
        is_withheld: impl Fn(&Path) -> bool,
        is_present: impl Fn(&str) -> bool,
    ) -> BTreeSet<String> {
        let staged = objects
            .staged
            .iter()
            .filter(|(path, _)| !is_withheld(path) && is_present(&path.to_string_lossy()));
        let mut in_view: HashSet<&str> = EMPTY.into();
        let mut found = BTreeSet::new();
        let (mut next, mut rest): (Vec<_>, Vec<_>) =
            self.versions.iter().partition(|(path, _)| is_withheld(Path::new(path)));
        if !next.is_empty() {
            in_view.extend(staged.map(|(_, id)| id.as_str()));
        }
        while !next.is_empty() {
            let ids = next.iter().flat_map(|(_, versions)| versions.keys());
            found.extend(
                ids.filter(|id| !in_view.contains(id.as_str()) && objects.all.contains_key(*id)).cloned(),
            );
            (next, rest) = rest.into_iter().partition(|(path, versions)| {
                versions.keys().any(|id| found.contains(id)) && !is_present(path)
            });
        }
        found
    }
}

fn judge(reader: &mut Reader, id: &str, inside: &Path, vault: &Vault) -> io::Result<Verdict> {
    if reader.with(id, |content| leaks::in_content(inside, content, vault))?.is_none() {
        return Ok(Verdict::Harmless);
    }
    let is_own = reader.with(id, |content: &mut dyn Read| Ok(leaks::has_own_secret(content, vault)))?;
    Ok(if is_own { Verdict::Own } else { Verdict::Secret })
}
