//! Writes a part of a tree as an archive, in the form of an OCI layer.

use std::collections::HashMap;
use std::collections::hash_map::Entry as Slot;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, CWD, FileType, Mode, OFlags};
use serde::{Deserialize, Serialize};
use tar::{EntryType, Header};

use super::archive::rooted;
use super::links::resolve_under;
use super::lower::OPAQUE;
use super::walk::{Entry, Visit, walk};

/// In a layer, a name that starts so hides the file that has the rest of it.
pub(crate) const WHITEOUT: &str = ".wh.";
/// This one hides all that lower layers have in its folder.
pub const HIDES_ALL: &str = ".wh..wh..opq";
/// The attribute with a program's capabilities, and its name in an archive.
pub(crate) const CAPABILITIES: [&str; 2] = ["security.capability", "SCHILY.xattr.security.capability"];

/// What to take of a tree, and where the archive has it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Selection {
    /// What a Dockerfile's `COPY` takes.
    Copied(Copied),
    /// The file or the folder at `path`, if there is one. It takes the place of all that is at `to`.
    Whole { path: PathBuf, to: PathBuf },
    /// The tree is an overlay's upper layer, with the kernel's marks for what it hides.
    Changes,
}

/// The sources of a `COPY`. Of a folder, only the content is taken.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Copied {
    /// Paths, in which `*`, `?` and `[…]` stand for parts of a name.
    pub patterns: Vec<String>,
    pub to: PathBuf,
    /// A file goes into `to`, and does not get that name.
    pub is_into_a_folder: bool,
    /// Each source keeps its whole path under `to`.
    pub keeps_parents: bool,
    pub owner: Option<(u32, u32)>,
    pub mode: Option<u32>,
}

/// Whether a path of the tree goes into the archive.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wanted {
    Yes,
    No,
    /// It does not, but something under it may.
    Below,
}

/// Writes an archive.
pub struct Packer<W: Write> {
    archive: tar::Builder<W>,
    /// The first name of each file that has several.
    linked: HashMap<(u64, u64), PathBuf>,
    /// With no times, equal files give an equal archive.
    keeps_times: bool,
    owner: Option<(u32, u32)>,
    mode: Option<u32>,
}

impl<W: Write> Packer<W> {
    pub fn new(out: W, keeps_times: bool) -> Self {
        let (archive, linked) = (tar::Builder::new(out), HashMap::new());
        Self { archive, linked, keeps_times, owner: None, mode: None }
    }

    /// Adds the selection from the tree at `root`, out of which no link leads. `wanted` gets paths that count
    /// from there.
    pub fn add(
        &mut self,
        root: &Path,
        selection: &Selection,
        wanted: &dyn Fn(&Path) -> Wanted,
    ) -> io::Result<()> {
        match selection {
            Selection::Copied(copied) => self.add_copied(root, copied, wanted),
            Selection::Changes => self.add_content(root, Path::new("/"), true, &|_| Wanted::Yes),
            Selection::Whole { path, to } => {
                let Some(real) = resolve_under(root, path).filter(|real| real.exists()) else {
                    return Ok(());
                };
                self.add_one(&real, to)?;
                if real.is_dir() {
                    self.add_mark(&to.join(HIDES_ALL))?;
                    self.add_content(&real, to, false, &|_| Wanted::Yes)?;
                }
                Ok(())
            }
        }
    }

    /// Adds a file with this content, or with none a folder.
    pub fn add_made(
        &mut self,
        name: &Path,
        content: Option<&[u8]>,
        owner: (u32, u32),
        mode: u32,
    ) -> io::Result<()> {
        let kind = if content.is_some() { EntryType::Regular } else { EntryType::Directory };
        let now = std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        let (mut header, content) = (self.header(kind, owner, mode, now), content.unwrap_or_default());
        header.set_size(content.len() as u64);
        self.archive.append_data(&mut header, relative(name), content)
    }

    /// Adds the entries of another archive, under `to`.
    pub fn add_archive(&mut self, source: impl Read, to: &Path) -> io::Result<()> {
        let moved = |path: &Path| relative(&to.join(relative(&rooted(path)))).to_owned();
        for entry in tar::Archive::new(source).entries()? {
            let mut entry = entry?;
            let (mut header, name) = (entry.header().clone(), moved(&entry.path()?));
            match entry.link_name()?.map(|target| target.into_owned()) {
                Some(target) if header.entry_type().is_hard_link() => {
                    self.archive.append_link(&mut header, name, moved(&target))
                }
                Some(target) => self.archive.append_link(&mut header, name, target),
                None => self.archive.append_data(&mut header, name, &mut entry),
            }?;
        }
        Ok(())
    }

    /// Ends the archive.
    pub fn finish(self) -> io::Result<W> {
        let mut out = self.archive.into_inner()?;
        out.flush().map(|()| out)
    }

    fn add_copied(
        &mut self,
        root: &Path,
        copied: &Copied,
        wanted: &dyn Fn(&Path) -> Wanted,
    ) -> io::Result<()> {
        (self.owner, self.mode) = (copied.owner, copied.mode);
        for pattern in &copied.patterns {
            let mut sources = fitting(root, pattern)?;
            sources.retain(|(path, _)| wanted(relative(path)) != Wanted::No);
            if sources.is_empty() && !is_a_pattern(pattern) {
                return Err(io::Error::new(
                    io::ErrorKind::NotFound,
                    format!("there is no {pattern} to copy"),
                ));
            }
            for (path, real) in sources {
                let to = match path.file_name() {
                    _ if copied.keeps_parents => copied.to.join(relative(&path)),
                    Some(name) if copied.is_into_a_folder && !real.is_dir() => copied.to.join(name),
                    _ => copied.to.clone(),
                };
                match real.is_dir() {
                    true => self.add_content(&real, &to, false, &|inner| wanted(relative(&path.join(inner)))),
                    false => self.add_one(&real, &to),
                }?;
            }
        }
        Ok(())
    }

    fn add_one(&mut self, real: &Path, to: &Path) -> io::Result<()> {
        let stat = rustix::fs::statat(CWD, real, AtFlags::SYMLINK_NOFOLLOW)?;
        self.add_entry(&Entry { parent: CWD, name: real.as_os_str(), path: real, stat: &stat }, to, false)
    }

    fn add_content(
        &mut self,
        folder: &Path,
        to: &Path,
        has_marks: bool,
        wanted: &dyn Fn(&Path) -> Wanted,
    ) -> io::Result<()> {
        walk(folder, |visit| {
            let Visit::Entry(entry) = visit else { return Ok(true) };
            let wanted = wanted(entry.path);
            if wanted == Wanted::Yes {
                self.add_entry(&entry, &to.join(entry.path), has_marks)?;
            }
            Ok(wanted != Wanted::No)
        })
    }

    /// Sockets, pipes and devices are left out.
    fn add_entry(&mut self, entry: &Entry<'_>, name: &Path, has_marks: bool) -> io::Result<()> {
        let stat = entry.stat;
        let (owner, mode) =
            (self.owner.unwrap_or((stat.st_uid, stat.st_gid)), self.mode.unwrap_or(stat.st_mode));
        let mut header = self.header(EntryType::Regular, owner, mode, stat.st_mtime.try_into().unwrap_or(0));
        let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let open = || rustix::fs::openat(entry.parent, entry.name, flags, Mode::empty()).map(File::from);
        match entry.kind() {
            FileType::Directory => {
                header.set_entry_type(EntryType::Directory);
                self.archive.append_data(&mut header, relative(name), io::empty())?;
                match has_marks && attribute(open()?, OPAQUE).is_some_and(|mark| mark == b"y") {
                    true => self.add_mark(&name.join(HIDES_ALL)),
                    false => Ok(()),
                }
            }
            FileType::Symlink => {
                let target = rustix::fs::readlinkat(entry.parent, entry.name, Vec::new())?;
                header.set_entry_type(EntryType::Symlink);
                self.archive.append_link(&mut header, relative(name), OsStr::from_bytes(target.as_bytes()))
            }
            FileType::CharacterDevice if has_marks => {
                self.add_mark(&name.with_file_name(OsString::from_iter([WHITEOUT.as_ref(), entry.name])))
            }
            FileType::RegularFile => {
                if let Some(first) = self.first_name(entry, name) {
                    header.set_entry_type(EntryType::Link);
                    return self.archive.append_link(&mut header, relative(name), relative(&first));
                }
                let (file, [own, in_archive], size) = (open()?, CAPABILITIES, stat.st_size as u64);
                if let Some(capabilities) = attribute(&file, own) {
                    self.archive.append_pax_extensions([(in_archive, capabilities.as_slice())])?;
                }
                header.set_size(size);
                // The archive stays whole if the file shrinks meanwhile.
                self.archive.append_data(&mut header, relative(name), file.chain(io::repeat(0)).take(size))
            }
            _ => Ok(()),
        }
    }

    /// The name under which the archive has this very file already.
    fn first_name(&mut self, entry: &Entry<'_>, name: &Path) -> Option<PathBuf> {
        let identity = (entry.links_to_share() > 1).then_some((entry.stat.st_dev, entry.stat.st_ino))?;
        match self.linked.entry(identity) {
            Slot::Occupied(first) => Some(first.get().clone()).filter(|first| first != name),
            Slot::Vacant(slot) => {
                slot.insert(name.to_owned());
                None
            }
        }
    }

    fn add_mark(&mut self, name: &Path) -> io::Result<()> {
        self.add_made(name, Some(&[]), (0, 0), 0)
    }

    fn header(&self, kind: EntryType, (uid, gid): (u32, u32), mode: u32, time: u64) -> Header {
        let mut header = Header::new_gnu();
        header.set_entry_type(kind);
        header.set_size(0);
        header.set_uid(uid.into());
        header.set_gid(gid.into());
        header.set_mode(mode & 0o7777);
        header.set_mtime(if self.keeps_times { time } else { 0 });
        header
    }
}

fn relative(path: &Path) -> &Path {
    Some(path.strip_prefix("/").unwrap_or(path))
        .filter(|rest| *rest != Path::new(""))
        .unwrap_or(Path::new("."))
}

fn attribute(file: impl AsFd, name: &str) -> Option<Vec<u8>> {
    let mut value = [0; 64];
    let length = rustix::fs::fgetxattr(file, name, &mut value).ok()?;
    value.get(..length).map(<[u8]>::to_vec)
}

fn is_a_pattern(text: &str) -> bool {
    text.contains(['*', '?', '['])
}

/// Each path under `root` that fits, in order, with its place on this machine.
pub fn fitting(root: &Path, pattern: &str) -> io::Result<Vec<(PathBuf, PathBuf)>> {
    let mut found = vec![PathBuf::from("/")];
    for part in rooted(pattern.as_ref()).iter().skip(1).map(OsStr::to_string_lossy) {
        let glob =
            is_a_pattern(&part).then(|| globset::Glob::new(&part)).transpose().map_err(io::Error::other)?;
        let Some(glob) = glob.map(|glob| glob.compile_matcher()) else {
            found.iter_mut().for_each(|path| path.push(&*part));
            continue;
        };
        let within = |folder: &PathBuf| {
            let entries = resolve_under(root, folder).into_iter().flat_map(fs::read_dir).flatten().flatten();
            let names = entries.map(|entry| entry.file_name()).filter(|name| glob.is_match(name));
            Vec::from_iter(names.map(|name| folder.join(name)))
        };
        found = found.iter().flat_map(within).collect();
    }
    found.sort();
    let placed =
        |path: PathBuf| resolve_under(root, &path).filter(|real| real.exists()).map(|real| (path, real));
    Ok(found.into_iter().filter_map(placed).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(patterns: &[&str], to: &str, is_into_a_folder: bool) -> io::Result<Vec<String>> {
        let root = tempfile::tempdir().unwrap();
        fs::create_dir_all(root.path().join("src/deep")).unwrap();
        for file in ["a.txt", "b.txt", "src/main.py", "src/deep/left-out"] {
            fs::write(root.path().join(file), file).unwrap();
        }
        std::os::unix::fs::symlink("/etc/passwd", root.path().join("out")).unwrap();
        std::os::unix::fs::symlink("../../src", root.path().join("in")).unwrap();
        let patterns = patterns.iter().map(ToString::to_string).collect();
        let copied = Copied {
            patterns,
            to: to.into(),
            is_into_a_folder,
            keeps_parents: false,
            owner: None,
            mode: None,
        };
        let wanted = |path: &Path| if path.ends_with("left-out") { Wanted::No } else { Wanted::Yes };
        let mut packer = Packer::new(Vec::new(), false);
        packer.add(root.path(), &Selection::Copied(copied), &wanted)?;
        let bytes = packer.finish()?;
        let mut archive = tar::Archive::new(bytes.as_slice());
        Ok(archive.entries()?.map(|entry| entry.unwrap().path().unwrap().display().to_string()).collect())
    }

    #[test]
    fn a_copy_takes_a_folders_content_and_a_files_name() {
        assert_eq!(names(&["a.txt"], "/app/new", false).unwrap(), ["app/new"]);
        assert_eq!(
            names(&["*.txt", "none-*", "./src/"], "/app", true).unwrap(),
            ["app/a.txt", "app/b.txt", "app/deep", "app/main.py"]
        );
    }

    #[test]
    fn no_source_leads_out_of_the_tree() {
        assert_eq!(names(&["../in/main.py"], "/", true).unwrap(), ["main.py"]);
        for source in ["out", "../../../etc/passwd", "src/deep/left-out"] {
            assert_eq!(names(&[source], "/", true).unwrap_err().kind(), io::ErrorKind::NotFound, "{source}");
        }
    }
}
