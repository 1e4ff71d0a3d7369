//! Takes hidden objects out of a copied repository, and leaves it one that git can work in.
//!
//! A stand-in is stored twice. Under the hidden object's id, it lets git commit, check out and pack, none
//! of which hashes an object that it only passes along. Under its own id, with a ref in `refs/replace`, it
//! serves the commands that do check the hash, such as `git show`.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use edits::STAND_IN;
use edits::refs::is_id;
use flate2::Compression;
use flate2::write::ZlibEncoder;
use sandbox::Manifest;

use super::findings::Hidden;
use super::objects::{Kind, Objects};
use crate::ownership::give;

/// What git keeps of files' content beside its objects, and can do without.
const LEFTOVERS: &[&str] = &["lfs/incomplete", "lfs/tmp", "lost-found", "rr-cache"];

/// A host's workspace, before the host has it. What is changed here counts as part of its start.
pub(crate) struct Copy<'a> {
    pub root: &'a Path,
    pub manifest: &'a mut Manifest,
    pub owner: Option<u32>,
}

impl Copy<'_> {
    /// Removes every file under `folder`.
    pub fn remove_all(&mut self, folder: &Path) -> io::Result<()> {
        self.manifest
            .files_under(folder)
            .iter()
            .rev()
            .try_for_each(|path| self.manifest.remove(self.root, path))
    }

    /// `make` is given the place for a new file.
    pub fn add(&mut self, path: &Path, make: impl FnOnce(&Path) -> io::Result<()>) -> io::Result<()> {
        if path.ancestors().any(|step| self.root.join(step).is_symlink()) {
            return Err(io::Error::other(format!("a link is in the way of {}", path.display())));
        }
        let file = self.root.join(path);
        self.manifest.remove(self.root, path)?;
        file.parent().map_or(Ok(()), fs::create_dir_all)?;
        make(&file)?;
        give(self.root, path, self.owner)?;
        self.manifest.accept(self.root, path, &self.root.metadata()?)
    }

    pub(super) fn hide(&mut self, repository: &Path, objects: &Objects, hidden: &Hidden) -> io::Result<()> {
        // All that is needed of the hidden objects is read before they go.
        let (mut reader, mut stand_ins, mut large_files) = (objects.reader()?, Vec::new(), Vec::new());
        let has_large_files = objects.folder.join("lfs").exists();
        for (id, kind) in hidden.replaced.iter().filter_map(|id| objects.all.get_key_value(id)) {
            if *kind != Kind::Blob {
                stand_ins.push((id, *kind, without_message(&reader.bytes(id)?)));
                continue;
            }
            stand_ins.push((id, *kind, STAND_IN.as_bytes().to_vec()));
            if has_large_files {
                large_files.extend(reader.with(id, large_file_named_by)?);
            }
        }
        drop(reader);
        self.remove_objects(&repository.join("objects"), objects, hidden)?;
        for path in LEFTOVERS.iter().map(PathBuf::from).chain(large_files) {
            self.remove_all(&repository.join(path))?;
        }
        let mut own_ids = std::collections::HashMap::new();
        for (id, kind, content) in stand_ins {
            if !own_ids.contains_key(&content) {
                let mut hash = objects.scratch.git();
                hash.args(["hash-object", "--literally", "--stdin", "-t", kind.name()]);
                let own_id = objects.run_with(&mut hash, &content)?;
                self.add_object(repository, &own_id, kind, &content)?;
                own_ids.insert(content.clone(), own_id);
            }
            self.add_object(repository, id, kind, &content)?;
            let own_id = own_ids.get(&content).ok_or(io::ErrorKind::NotFound)?;
            self.add(&repository.join("refs/replace").join(id), |file| {
                fs::write(file, format!("{own_id}\n"))
            })?;
        }
        Ok(())
    }

    fn add_object(&mut self, repository: &Path, id: &str, kind: Kind, content: &[u8]) -> io::Result<()> {
        let mut packed = ZlibEncoder::new(Vec::new(), Compression::fast());
        write!(packed, "{} {}\0", kind.name(), content.len())?;
        packed.write_all(content)?;
        let ((fan, name), packed) = (id.split_at(2), packed.finish()?);
        self.add(&repository.join("objects").join(fan).join(name), |file| fs::write(file, packed))
    }

    /// Each pack that has a hidden object is made again without it. So that nothing unsearched stays, a file
    /// that git does not read as objects goes too, such as what an interrupted fetch has left.
    fn remove_objects(&mut self, store: &Path, objects: &Objects, hidden: &Hidden) -> io::Result<()> {
        let is_hidden = |id: &String| hidden.replaced.contains(id) || hidden.dropped.contains(id);
        let files = self.manifest.files_under(store);
        let (mut sound_packs, mut rest, mut is_partial) = (Vec::new(), String::new(), false);
        for index in files.iter().filter(|path| is_pack_index(path, store)) {
            let source = objects.folder.join("objects/pack").join(index.file_name().unwrap_or_default());
            if !source.with_extension("pack").exists() {
                continue;
            }
            let ids = objects.in_pack(&source)?;
            if !ids.iter().any(is_hidden) {
                sound_packs.push(index.with_extension(""));
                continue;
            }
            is_partial |= source.with_extension("promisor").exists();
            rest.extend(ids.iter().filter(|id| !is_hidden(id)).flat_map(|id| [id.as_str(), "\n"]));
        }
        let made = objects.scratch.path().join("made");
        fs::create_dir(&made)?;
        if !rest.is_empty() {
            // With no window, git reuses the deltas that it has, and looks for no new ones.
            let mut pack = objects.scratch.git();
            pack.args(["pack-objects", "--quiet", "--window=0", "--delta-base-offset"])
                .arg(made.join("pack"));
            for name in objects.run_with(&mut pack, rest.as_bytes())?.lines().filter(|_| is_partial) {
                fs::write(made.join(format!("pack-{name}.promisor")), "")?;
            }
        }
        for path in &files {
            let inside = path.strip_prefix(store).unwrap_or(path);
            let id = inside.to_string_lossy().replacen('/', "", 1);
            let is_sound = (is_id(&id) && objects.all.contains_key(&id) && !is_hidden(&id))
                || inside.starts_with("info")
                || sound_packs.contains(&path.with_extension(""));
            if !is_sound {
                self.manifest.remove(self.root, path)?;
            }
        }
        for entry in fs::read_dir(made)? {
            let entry = entry?;
            self.add(&store.join("pack").join(entry.file_name()), |file| fs::rename(entry.path(), file))?;
        }
        Ok(())
    }
}

fn is_pack_index(path: &Path, store: &Path) -> bool {
    path.parent() == Some(&store.join("pack")) && path.extension().is_some_and(|ending| ending == "idx")
}

/// A commit or a tag with its place in history, its people and its times, and no more.
fn without_message(object: &[u8]) -> Vec<u8> {
    let fields = ["tree ", "parent ", "author ", "committer ", "object ", "type ", "tag ", "tagger "];
    let head = object.split_inclusive(|byte| *byte == b'\n').take_while(|line| *line != b"\n");
    let kept = head.filter(|line| fields.iter().any(|field| line.starts_with(field.as_bytes())));
    kept.chain([b"\n".as_slice(), STAND_IN.as_bytes()]).flatten().copied().collect()
}

/// Where Git LFS keeps the content, if this blob is one of its pointers.
fn large_file_named_by(blob: &mut dyn io::Read) -> io::Result<Option<PathBuf>> {
    let mut start = Vec::new();
    io::Read::read_to_end(&mut io::Read::take(blob, edits::lfs::MAX_POINTER as u64), &mut start)?;
    Ok(edits::lfs::object_named_by(&start))
}
