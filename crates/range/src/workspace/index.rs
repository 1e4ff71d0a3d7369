//! Brings the index of each copied repository up to date with the copy.
//!
//! Git knows an unchanged file by its inode, owner and times, and a copy has others. Some of its commands would
//! take each file for changed, and the rest would read them all. The format is in git's `gitformat-index`.

use std::ffi::OsStr;
use std::fs::{self, File, Metadata};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use aws_lc_rs::digest::{Algorithm, SHA1_FOR_LEGACY_USE_ONLY, SHA256, digest};

use crate::secrets::history::{Copy, Repository};

const HEADER: usize = 12;
/// An entry starts with ten numbers: its change time and its modification time in two each, its device, inode,
/// mode, user, group and size.
const NUMBERS: usize = 40;
const HAS_MORE_FLAGS: u8 = 0x40;

type Numbers = [u32; 10];

/// `owner` is the user and the group that the host sees on its files.
pub(crate) fn refresh_all(origin: &Path, mut copy: Copy<'_>, owner: (u32, u32)) -> io::Result<()> {
    for Repository { folder, tree } in Repository::in_copy(copy.root, copy.manifest) {
        let path = folder.join("index");
        let Some(tree) = tree.filter(|_| copy.manifest.facts(&path).is_some_and(|facts| facts.is_file()))
        else {
            continue;
        };
        let (file, sides) = (copy.root.join(&path), [origin, copy.root].map(|top| top.join(&tree)));
        // Git reads a file again that is as new as its index, so the index keeps its time.
        let (mut index, written) = (fs::read(&file)?, file.metadata()?.modified()?);
        let renew = |name: &Path, old| {
            let [users, own] = sides.each_ref().map(|top| top.join(name).symlink_metadata().ok());
            renewed(old, &users?, &own?, owner)
        };
        if change_entries(&mut index, renew).is_some() {
            copy.add(&path, |file| {
                let mut file = File::create(file)?;
                file.write_all(&index).and_then(|()| file.set_modified(written))
            })?;
        }
    }
    Ok(())
}

/// The entry for the copy's file, if `old` says that the user's is unchanged, and the copy is of that one.
fn renewed(old: Numbers, users: &Metadata, own: &Metadata, (user, group): (u32, u32)) -> Option<Numbers> {
    let [.., device, _, mode, old_user, old_group, _] = old;
    let numbers = |file: &Metadata, user, group| {
        let [changed, changed_part, modified, modified_part] =
            [file.ctime(), file.ctime_nsec(), file.mtime(), file.mtime_nsec()].map(|time| time as u32);
        [
            changed,
            changed_part,
            modified,
            modified_part,
            device,
            file.ino() as u32,
            mode,
            user,
            group,
            file.len() as u32,
        ]
    };
    let is_a_copy =
        (own.len(), own.mtime(), own.mtime_nsec()) == (users.len(), users.mtime(), users.mtime_nsec());
    (is_a_copy && numbers(users, old_user, old_group) == old).then(|| numbers(own, user, group))
}

/// `None` if it is no index that can be read, and then it may have been changed in part.
fn change_entries(index: &mut [u8], change: impl Fn(&Path, Numbers) -> Option<Numbers>) -> Option<()> {
    let is_sealed_by = |hash: &&'static Algorithm| {
        let parts = index.len().checked_sub(hash.output_len()).map(|end| index.split_at(end));
        parts.is_some_and(|(body, sum)| {
            sum.iter().all(|byte| *byte == 0) || digest(hash, body).as_ref() == sum
        })
    };
    let hash = [&SHA256, &SHA1_FOR_LEGACY_USE_ONLY].into_iter().find(is_sealed_by)?;
    let (body, sum) = index.split_at_mut(index.len() - hash.output_len());
    let number = |bytes: &[u8], at: usize| Some(u32::from_be_bytes(*bytes.get(at * 4..)?.first_chunk()?));
    let version = number(body, 1).filter(|version| body.starts_with(b"DIRC") && (2..=4).contains(version))?;
    let (mut start, mut name) = (HEADER, Vec::new());
    for _ in 0..number(body, 2)? {
        let entry = body.get_mut(start..)?;
        let flags = NUMBERS + hash.output_len();
        let mut at = flags + if entry.get(flags)? & HAS_MORE_FLAGS == 0 { 2 } else { 4 };
        let dropped = if version == 4 { count_at(entry, &mut at)? } else { name.len() };
        name.truncate(name.len().checked_sub(dropped)?);
        let end = at + entry.get(at..)?.iter().position(|byte| *byte == 0)?;
        name.extend(entry.get(at..end)?);
        let old = std::array::from_fn(|at| number(entry, at).unwrap_or_default());
        if let Some(new) = change(OsStr::from_bytes(&name).as_ref(), old) {
            entry.get_mut(..NUMBERS)?.copy_from_slice(new.map(u32::to_be_bytes).as_flattened());
        }
        start += if version == 4 { end + 1 } else { (end + 1).next_multiple_of(8) };
    }
    sum.copy_from_slice(digest(hash, body).as_ref());
    Some(())
}

/// In version 4, a name starts with how many bytes to drop from the end of the name before it.
fn count_at(entry: &[u8], at: &mut usize) -> Option<usize> {
    let mut count = 0_usize;
    loop {
        let byte = *entry.get(*at)?;
        *at += 1;
        count = count.checked_add(usize::from(byte & 0x7f))?;
        if byte & 0x80 == 0 {
            return Some(count);
        }
        count = count.checked_add(1)?.checked_mul(0x80)?;
    }
}
