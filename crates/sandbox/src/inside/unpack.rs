//! Unpacks an image's layers. The process has only the range's ids, and its root is the folder that it
//! fills, so no name or link in a layer can lead anywhere else.

use std::collections::HashSet;
use std::fs::{self, File, Permissions};
use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::fs::{PermissionsExt, lchown, symlink};
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use tar::{Entry, EntryType};

use crate::error::{Setup, Step};
use crate::files::{each_entry, room_for_an_image, rooted};
use crate::spec::Ids;

const WHITEOUT: &str = ".wh.";
const OPAQUE: &str = ".wh..wh..opq";

pub(super) fn main(ids: &Ids, folder: File, layers: Vec<File>) -> Setup<()> {
    super::steps::identity::take_range_identity(ids).step("take the range's ids")?;
    // This is set after the change of ids, which would clear it.
    rustix::process::set_parent_process_death_signal(Some(rustix::process::Signal::KILL))
        .step("tie it to its supervisor")?;
    let enter = || rustix::process::fchdir(&folder).and_then(|()| rustix::process::chroot("."));
    enter().step("enter the image's folder")?;
    let mut room = room_for_an_image(Path::new("/")).step("measure the free space")?;
    for (layer, number) in layers.into_iter().zip(1..) {
        apply(layer, &mut room).step(format_args!("unpack layer {number}"))?;
    }
    Ok(())
}

/// A layer is plain, or one or more frames of gzip or of zstd. Some of zstd's may be only notes.
fn decompressed<'a>(mut layer: impl BufRead + 'a) -> io::Result<Box<dyn Read + 'a>> {
    Ok(match layer.fill_buf()? {
        [0x1f, 0x8b, ..] => Box::new(flate2::bufread::MultiGzDecoder::new(layer)),
        [0x28, 0xb5, 0x2f, 0xfd, ..] => Box::new(zstd::stream::read::Decoder::with_buffer(layer)?),
        _ => Box::new(layer),
    })
}

fn apply(layer: File, room: &mut u64) -> io::Result<()> {
    let mut plain = decompressed(BufReader::new(layer))?;
    // A whiteout hides only what lower layers hold.
    let mut own = HashSet::new();
    each_entry(&mut plain, room, |mut entry| {
        let path = rooted(&entry.path()?);
        place(&mut entry, &path, &mut own).map_err(|error| {
            io::Error::other(format!(
                "{}: {error}",
                path.to_string_lossy().chars().take(200).collect::<String>()
            ))
        })
    })
}

fn remove(path: &Path) -> io::Result<()> {
    match path.symlink_metadata() {
        Ok(found) if found.is_dir() => fs::remove_dir_all(path),
        Ok(_) => fs::remove_file(path),
        Err(_) => Ok(()),
    }
}

/// Removes all at `path` that this layer did not bring.
fn hide(path: &Path, own: &HashSet<PathBuf>) -> io::Result<()> {
    match own.contains(path) {
        false => remove(path),
        true if path.symlink_metadata().is_ok_and(|found| found.is_dir()) => {
            fs::read_dir(path)?.try_for_each(|inner| hide(&inner?.path(), own))
        }
        true => Ok(()),
    }
}

/// Devices, pipes, extended attributes and set-id bits of files are left out.
fn place(entry: &mut Entry<'_, impl Read>, written: &Path, own: &mut HashSet<PathBuf>) -> io::Result<()> {
    let (Some(parent), Some(name)) = (written.parent(), written.file_name()) else { return Ok(()) };
    let hidden = name.to_str().and_then(|name| name.strip_prefix(WHITEOUT));
    if !parent.is_dir() {
        if hidden.is_some() {
            return Ok(());
        }
        fs::create_dir_all(parent)?;
    }
    let parent = parent.canonicalize()?;
    own.extend(parent.ancestors().map(Path::to_owned));
    match hidden {
        Some(_) if name == OPAQUE => return hide(&parent, own),
        Some("" | "." | "..") => return Err(io::Error::other("it is not a whiteout of any file")),
        Some(hidden) => return hide(&parent.join(hidden), own),
        None => {}
    }
    let (path, header) = (parent.join(name), entry.header().clone());
    let (kind, target) = (header.entry_type(), entry.link_name()?.unwrap_or_default().into_owned());
    if !(kind.is_dir() && path.symlink_metadata().is_ok_and(|found| found.is_dir())) {
        remove(&path)?;
    }
    own.insert(path.clone());
    match kind {
        EntryType::Directory => fs::create_dir_all(&path)?,
        EntryType::Symlink => symlink(&target, &path)?,
        EntryType::Link => return fs::hard_link(rooted(&target), &path),
        EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse => {
            let mut file = File::create_new(&path)?;
            if io::copy(entry, &mut file)? < entry.size() {
                return Err(io::Error::other("the layer ends within it"));
            }
            let time = UNIX_EPOCH.checked_add(Duration::from_secs(header.mtime().unwrap_or(0)));
            file.set_modified(time.unwrap_or(UNIX_EPOCH))?;
        }
        _ => return Ok(()),
    }
    let id = |id: io::Result<u64>| id.ok().and_then(|id| u32::try_from(id).ok());
    // An id that the range does not have leaves the file to root.
    _ = lchown(&path, id(header.uid()), id(header.gid()));
    let mode = header.mode()? & if kind.is_dir() { 0o3777 } else { 0o777 };
    if kind.is_symlink() { Ok(()) } else { fs::set_permissions(&path, Permissions::from_mode(mode)) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_zstd_layer_may_have_many_frames_and_notes_between_them() {
        let frame = |text: &str| zstd::encode_all(text.as_bytes(), 1).unwrap();
        let note = vec![0x50, 0x2a, 0x4d, 0x18, 2, 0, 0, 0, b'n', b'o'];
        let layer = [frame("one "), note.clone(), frame("two"), note].concat();
        assert_eq!(io::read_to_string(decompressed(&layer[..]).unwrap()).unwrap(), "one two");
    }
}
