//! Puts a view's files and folders into a host's root.

use std::fs;
use std::io;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use rustix::mount::{mount_bind, mount_bind_recursive};

use super::new_root::inside;
use super::staging::{Staging, make_mount_point, open_path};
use crate::error::{Setup, Step};
use crate::spec::{Item, View};
use crate::sys;

pub(crate) fn show(view: &View, staging: &Staging<'_>) -> Setup<()> {
    show_some(view, staging, |_| true)
}

pub(super) fn show_some(view: &View, staging: &Staging<'_>, is_wanted: impl Fn(&Path) -> bool) -> Setup<()> {
    view.0.iter().filter(|(path, _)| is_wanted(path)).try_for_each(|(path, item)| {
        let at = place_of(path, item);
        let shown = make(&at, item, staging).and_then(|()| mount(&at, item, staging));
        shown.step(format_args!("show {} in a host", path.display()))
    })
}

/// Makes the view's own files, and the points at which the rest will be mounted.
pub(super) fn prepare(view: &View, staging: &Staging<'_>) -> io::Result<()> {
    view.0.iter().try_for_each(|(path, item)| make(&place_of(path, item), item, staging))
}

/// A link is made at its own name, and not where one that is there already leads.
fn place_of(path: &Path, item: &Item) -> PathBuf {
    match (item, path.parent().zip(path.file_name())) {
        (Item::Link(_), Some((folder, name))) => inside(folder).join(name),
        _ => inside(path),
    }
}

/// It changes nothing that is as it should be.
fn make(at: &Path, item: &Item, staging: &Staging<'_>) -> io::Result<()> {
    if !matches!(item, Item::Cover(_)) {
        at.parent().map_or(Ok(()), fs::create_dir_all)?;
    }
    match item {
        Item::Cover(_) => Ok(()),
        Item::Text(text) => write(at, text.as_bytes()),
        Item::Bytes(bytes) => write(at, bytes),
        // The workspace's copy has its own links already.
        Item::Link(_) if at.symlink_metadata().is_ok() => Ok(()),
        Item::Link(target) => symlink(target, at),
        Item::Shown(source) => make_mount_point(&staging.view_of(source)?, at),
    }
}

fn write(at: &Path, bytes: &[u8]) -> io::Result<()> {
    match at.metadata() {
        // A pipe would hold the writer up.
        Ok(found) if !found.is_file() => fs::remove_file(at)?,
        Ok(found) if found.len() == bytes.len() as u64 && fs::read(at)? == bytes => return Ok(()),
        _ => {}
    }
    fs::write(at, bytes)
}

fn mount(at: &Path, item: &Item, staging: &Staging<'_>) -> io::Result<()> {
    match item {
        // What is hidden, or cannot be reached, needs no cover.
        Item::Cover(cover) if at.is_file() => {
            mount_bind(inside(cover), at)?;
            sys::set_mount_flags(open_path(at)?, libc::MOUNT_ATTR_RDONLY, None)
        }
        Item::Shown(source) => Ok(mount_bind_recursive(staging.view_of(source)?, at)?),
        _ => Ok(()),
    }
}
