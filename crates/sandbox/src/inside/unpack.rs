//! Unpacks archives into a layer. The process has only the range's ids, and its root is an overlay of that layer
//! on those below it, so no name or link in an archive can lead anywhere else.

use std::collections::HashSet;
use std::fs::{self, File, Permissions};
use std::io::{self, BufReader, Read};
use std::os::unix::fs::{PermissionsExt, lchown, symlink};
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use tar::{Entry, EntryType};

use crate::error::{Setup, Step};
use crate::files::{CAPABILITIES, HIDES_ALL, WHITEOUT, decompressed, each_entry, room_for_an_image, rooted};

pub(super) fn main(archives: Vec<File>) -> Setup<()> {
    let mut room = room_for_an_image(Path::new("/")).step("measure the free space")?;
    archives.into_iter().try_for_each(|archive| apply(archive, &mut room)).step("unpack it")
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

/// Devices and pipes are left out, and so is each extended attribute but a program's capabilities.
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
        Some(_) if name == HIDES_ALL => return hide(&parent, own),
        Some("" | "." | "..") => return Err(io::Error::other("it is not a whiteout of any file")),
        Some(hidden) => return hide(&parent.join(hidden), own),
        None => {}
    }
    let (path, header) = (parent.join(name), entry.header().clone());
    let (kind, target) = (header.entry_type(), entry.link_name()?.unwrap_or_default().into_owned());
    let capabilities = capabilities_of(entry)?;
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
    if kind.is_symlink() {
        return Ok(());
    }
    // A change of owner takes both of these away, so they come after it.
    fs::set_permissions(&path, Permissions::from_mode(header.mode()? & 0o7777))?;
    if let Some(value) = capabilities {
        // Not every file system can hold them, and the rest of the image is of use without.
        _ = rustix::fs::lsetxattr(&path, CAPABILITIES[0], &value, rustix::fs::XattrFlags::empty());
    }
    Ok(())
}

fn capabilities_of(entry: &mut Entry<'_, impl Read>) -> io::Result<Option<Vec<u8>>> {
    let mut all = entry.pax_extensions()?.into_iter().flatten().flatten();
    Ok(all.find(|one| one.key() == Ok(CAPABILITIES[1])).map(|one| one.value_bytes().to_vec()))
}
