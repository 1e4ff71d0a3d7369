//! The layers that hold only files: those of `COPY`, `ADD` and `WORKDIR`.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Write};
use std::path::{Path, PathBuf};

use sandbox::{Copied, Packer, Selection, Tree};
use sha2::{Digest, Sha256};

use super::ignore::Ignored;
use crate::layers::{Shelf, Unpacked};

/// Where the files of a copy are.
pub(super) enum Origin<'a> {
    Context(&'a Path, &'a Ignored),
    Image(Box<Unpacked>),
}

/// All that one instruction adds.
pub(super) struct Copying<'a> {
    pub origin: Origin<'a>,
    pub copied: Copied,
    /// Here-documents, each with its name.
    pub documents: Vec<(String, String)>,
    /// An archive among the sources is unpacked.
    pub unpacks: bool,
}

struct Hashing(Sha256);

impl Write for Hashing {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.update(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// The image with this folder, and those above it.
pub(super) fn with_folder(
    shelf: &Shelf,
    image: &Unpacked,
    folder: &Path,
    owner: (u32, u32),
) -> io::Result<Unpacked> {
    if image.layers.find(folder).is_some() || folder.parent().is_none() {
        return Ok(image.clone());
    }
    let archive = shelf.scratch()?;
    shelf.add_archives(image, &format!("folder {folder:?} {owner:?}"), || {
        let mut packer = Packer::new(archive.as_file(), true);
        add_folders(&mut packer, image, folder, owner)?;
        packer.finish().map(|_| vec![archive.path().to_owned()])
    })
}

fn add_folders(
    packer: &mut Packer<impl Write>,
    image: &Unpacked,
    folder: &Path,
    owner: (u32, u32),
) -> io::Result<()> {
    let lacking =
        folder.ancestors().take_while(|step| step.parent().is_some() && image.layers.find(step).is_none());
    Vec::from_iter(lacking).into_iter().rev().try_for_each(|step| packer.add_made(step, None, owner, 0o755))
}

impl Copying<'_> {
    /// The image with the files in it.
    pub fn onto(mut self, shelf: &Shelf, image: &Unpacked) -> io::Result<Unpacked> {
        self.copied.is_into_a_folder |= image.layers.find(&self.copied.to).is_some_and(|real| real.is_dir())
            || self.copied.patterns.len() + self.documents.len() > 1;
        let of_the_origin = if let Origin::Image(other) = &self.origin { other.chain.as_str() } else { "" };
        let content = self.write(image, Packer::new(Hashing(Sha256::new()), false))?.0.finalize();
        let cause =
            format!("copy {} {of_the_origin} {}", hex::encode(content), serde_json::to_string(&self.copied)?);
        let archives = [shelf.scratch()?, shelf.scratch()?];
        shelf.add_archives(image, &cause, || {
            let [own, others] = &archives;
            self.write(image, Packer::new(BufWriter::new(own.as_file()), true))?;
            if let Origin::Image(other) = &self.origin {
                let selection = Selection::Copied(self.copied.clone());
                sandbox::pack(&shelf.ids, Tree::Image(other.layers.clone()), selection, others.as_file())?;
            }
            Ok(archives.iter().map(|archive| archive.path().to_owned()).collect())
        })
    }

    /// Writes all but what comes from another image, which this user may be unable to read.
    fn write<W: Write>(&self, image: &Unpacked, mut packer: Packer<W>) -> io::Result<W> {
        let Copied { to, owner, mode, is_into_a_folder, patterns, .. } = &self.copied;
        let (mut plain, mut archives) = (self.copied.clone(), Vec::new());
        let has_a_folder = match &self.origin {
            Origin::Image(other) => {
                patterns.iter().any(|path| other.layers.find(path).is_some_and(|real| real.is_dir()))
            }
            Origin::Context(context, ignored) => {
                let found = patterns
                    .iter()
                    .map(|pattern| sandbox::fitting(context, pattern))
                    .collect::<io::Result<Vec<_>>>()?;
                if self.unpacks {
                    (plain.patterns, archives) = archives_apart(patterns, &found, ignored)?;
                }
                !archives.is_empty() || found.iter().flatten().any(|(_, real)| real.is_dir())
            }
        };
        let folder = if *is_into_a_folder || has_a_folder { to } else { to.parent().unwrap_or(to) };
        add_folders(&mut packer, image, folder, owner.unwrap_or_default())?;
        for (name, text) in &self.documents {
            let file = if *is_into_a_folder { to.join(name) } else { to.clone() };
            packer.add_made(
                &file,
                Some(text.as_bytes()),
                owner.unwrap_or_default(),
                mode.unwrap_or(0o644),
            )?;
        }
        for archive in archives {
            packer.add_archive(sandbox::decompressed(BufReader::new(File::open(archive)?))?, to)?;
        }
        if let Origin::Context(context, ignored) = &self.origin {
            plain.owner.get_or_insert_default();
            packer.add(context, &Selection::Copied(plain), &|path| ignored.wants(path))?;
        }
        packer.finish()
    }
}

/// The patterns for what `ADD` copies as it is, and the archives that it unpacks. `found` has what fits each pattern.
fn archives_apart(
    patterns: &[String],
    found: &[Vec<(PathBuf, PathBuf)>],
    ignored: &Ignored,
) -> io::Result<(Vec<String>, Vec<PathBuf>)> {
    let (mut plain, mut archives) = (Vec::new(), Vec::new());
    for (pattern, found) in patterns.iter().zip(found) {
        plain.extend(found.is_empty().then(|| pattern.clone()));
        for (path, real) in found {
            let is_seen = ignored.wants(path.strip_prefix("/").unwrap_or(path)) == sandbox::Wanted::Yes;
            match is_seen && real.is_file() && is_an_archive(real)? {
                true => archives.push(real.clone()),
                false if is_seen || found.len() == 1 => plain.push(globset::escape(&path.to_string_lossy())),
                false => {}
            }
        }
    }
    Ok((plain, archives))
}

fn is_an_archive(file: &Path) -> io::Result<bool> {
    let mut start = Vec::new();
    _ = sandbox::decompressed(BufReader::new(File::open(file)?))?.take(512).read_to_end(&mut start);
    let is_packed = start.starts_with(b"\xfd7zXZ") || start.starts_with(b"BZh");
    if is_packed
        && [".tar.xz", ".txz", ".tar.bz2", ".tbz2"].iter().any(|end| file.to_string_lossy().ends_with(end))
    {
        return Err(io::Error::other(
            "`ADD` unpacks tar, gzip and zstd; `COPY` this archive, and unpack it in a `RUN`",
        ));
    }
    Ok(start.get(257..262) == Some(b"ustar"))
}
