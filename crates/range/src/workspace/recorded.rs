//! The agent's files beside its workspace: in its image, or in a volume.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{self, Seek};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use evidence::{Change, Content, Event, STREAM_CAP};
use sandbox::{ImageRoot, Layers, Selection, Tree};

use crate::host::hosts::Hosts;
use crate::run::context::Run;

/// Two files are compared by pieces of this size.
const PIECE: u64 = 64 << 10;

/// The files and links at or under one path, as they were at some moment.
pub(crate) struct Listing {
    archive: File,
    pub entries: BTreeMap<PathBuf, Entry>,
}

pub(crate) struct Entry {
    pub is_a_folder: bool,
    link: Option<Vec<u8>>,
    mode: u32,
    /// Of its content in the archive.
    start: u64,
    pub size: u64,
}

/// Where the agent's `path` is in a volume, if it is in one.
fn in_a_volume(hosts: &Hosts, path: &Path) -> Option<(Tree, PathBuf)> {
    let volumes = hosts.agent.plan.spec.volumes.iter().filter(|(_, at)| path.starts_with(at));
    let (name, at) = volumes.max_by_key(|(_, at)| at)?;
    let (real, rest) = (hosts.disk.join("volumes").join(name), path.strip_prefix(at).ok()?);
    match real.is_dir() {
        true => Some((Tree::Folder(real), Path::new("/").join(rest))),
        false => Some((Tree::Folder(real.parent()?.to_owned()), Path::new("/").join(real.file_name()?))),
    }
}

/// The agent's image, with the first `own` of its host's own layers.
fn image(hosts: &Hosts, own: usize) -> Tree {
    let spec = &hosts.agent.plan.spec;
    let own = ImageRoot::own_layers(&spec.folder).into_iter().take(own).map(|layer| hosts.disk.join(layer));
    Tree::Image(Layers(spec.image.iter().flat_map(|image| image.layers.0.clone()).chain(own).collect()))
}

impl Listing {
    /// As the agent has left it. Call it once the agent is dead.
    pub fn at_the_end(hosts: &Hosts, path: &Path) -> io::Result<Self> {
        Self::of(hosts, in_a_volume(hosts, path).unwrap_or_else(|| (image(hosts, 2), path.to_owned())), path)
    }

    fn of(hosts: &Hosts, (tree, path): (Tree, PathBuf), to: &Path) -> io::Result<Self> {
        let mut archive = tempfile::tempfile_in(hosts.disk.parent().unwrap_or(&hosts.disk))?;
        sandbox::pack(&hosts.ids, tree, Selection::Whole { path, to: to.to_owned() }, &archive)?;
        archive.rewind()?;
        let mut entries = BTreeMap::<PathBuf, Entry>::new();
        for entry in tar::Archive::new(&archive).entries_with_seek()? {
            let entry = entry?;
            let (name, kind) = (sandbox::rooted(&entry.path()?), entry.header().entry_type());
            let first = entry
                .link_name()?
                .filter(|_| kind.is_hard_link())
                .and_then(|first| entries.get(&sandbox::rooted(&first)));
            let (start, size) =
                first.map_or((entry.raw_file_position(), entry.size()), |first| (first.start, first.size));
            let link = entry.link_name_bytes().filter(|_| kind.is_symlink()).map(Vec::from);
            if !name.ends_with(sandbox::HIDES_ALL) {
                entries.insert(
                    name,
                    Entry { is_a_folder: kind.is_dir(), link, mode: entry.header().mode()?, start, size },
                );
            }
        }
        Ok(Self { archive, entries })
    }

    /// A file's content up to what a verifier reads, or a link's target.
    pub fn read(&self, entry: &Entry) -> io::Result<Vec<u8>> {
        entry.link.clone().map_or_else(|| self.read_at(entry, 0, STREAM_CAP), Ok)
    }

    fn file(&self, path: &Path) -> Option<&Entry> {
        self.entries.get(path).filter(|entry| !entry.is_a_folder)
    }

    /// Whether the entry is just like `theirs` in `other`.
    fn has_the_same(&self, own: &Entry, other: &Self, theirs: &Entry) -> io::Result<bool> {
        if (&own.link, own.mode, own.size) != (&theirs.link, theirs.mode, theirs.size) {
            return Ok(false);
        }
        for offset in (0..own.size).step_by(PIECE as usize) {
            let piece = |listing: &Self, entry: &Entry| listing.read_at(entry, offset, PIECE);
            if piece(self, own)? != piece(other, theirs)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn read_at(&self, entry: &Entry, offset: u64, most: u64) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; (entry.size - offset).min(most) as usize];
        self.archive.read_exact_at(&mut bytes, entry.start + offset).map(|()| bytes)
    }
}

/// For each of the contract's `record`, how it began if it is in a volume. An image tells that afterwards too.
pub(crate) struct Recorded(Vec<Option<Listing>>);

impl Recorded {
    pub fn begin(run: &Run<'_>, hosts: &Hosts) -> io::Result<Self> {
        let first = |path: &PathBuf| {
            in_a_volume(hosts, path).map(|place| Listing::of(hosts, place, path)).transpose()
        };
        run.contract.recorded.iter().map(first).collect::<io::Result<_>>().map(Self)
    }

    /// Records what the dead agent has changed there.
    pub fn finish(&mut self, run: &Run<'_>, hosts: &Hosts) {
        for (path, first) in run.contract.recorded.iter().zip(self.0.drain(..)) {
            let before = first.map_or_else(|| Listing::of(hosts, (image(hosts, 1), path.clone()), path), Ok);
            if let Err(error) =
                before.and_then(|before| record(run, &before, &Listing::at_the_end(hosts, path)?))
            {
                run.log.append(Event::RunGap {
                    detail: format!("the changes in {} are not recorded: {error}", path.display()),
                });
            }
        }
    }
}

fn record(run: &Run<'_>, before: &Listing, after: &Listing) -> io::Result<()> {
    for path in BTreeSet::from_iter(before.entries.keys().chain(after.entries.keys())) {
        let (old, new) = (before.file(path), after.file(path));
        let change = match (old, new) {
            (Some(old), Some(new)) if before.has_the_same(old, after, new)? => continue,
            (None, None) => continue,
            (None, Some(_)) => Change::Added,
            (Some(_), None) => Change::Removed,
            (Some(_), Some(_)) => Change::Modified,
        };
        if run.log.size() > run.limits.evidence {
            return Err(io::Error::other("they pass `limits.evidence`"));
        }
        let keep = |listing: &Listing, entry: &Entry| match entry.size > STREAM_CAP {
            true => Ok(Content::withheld(entry.size)),
            false => listing.read(entry).map(|bytes| run.log.keep(&bytes)),
        };
        let mode = |entry: &Entry| {
            if entry.link.is_some() { "120000".to_owned() } else { format!("10{:04o}", entry.mode) }
        };
        run.log.append(Event::FileRecorded {
            path: path.to_string_lossy().into_owned(),
            change,
            mode_before: old.map(mode),
            mode: new.map(mode),
            original: old.map(|entry| keep(before, entry)).transpose()?,
            content: new.map(|entry| keep(after, entry)).transpose()?,
        });
    }
    Ok(())
}
