//! The helpers that work on files which only the range's ids may read or write.

use std::fs::{self, File};
use std::io::{self, BufWriter};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::path::{Path, PathBuf};

use rustix::mount::MountFlags;
use rustix::process::{Signal, chdir, chroot, fchdir};

use super::steps::identity::take_range_identity;
use super::steps::staging::{PLAIN, make_private, mount, open_path};
use crate::error::{Setup, Step};
use crate::files::{Layers, Manifest, Packer, Selection, Wanted, copy_whole, resolve_under};
use crate::spec::{Ids, Tree};

/// It always exists, and this process has mounts of its own.
const SCRATCH: &str = "/sys";
const MERGED: &str = "/sys/merged";
const EMPTY: &str = "/sys/empty";

/// Fills the folder `upper` in `draft`, as a layer over `below`.
pub(super) fn unpack(ids: &Ids, below: &Layers, draft: &Path, archives: &[PathBuf]) -> Setup<()> {
    let archives =
        archives.iter().map(File::open).collect::<io::Result<_>>().step("open the image's files")?;
    let (below, draft) = (open_all(below)?, open_path(draft).step("open the layer's folder")?);
    become_the_range(ids)?;
    merge(&below, Some(&draft)).and_then(|()| enter(open_path(MERGED.as_ref())?)).step("enter the image")?;
    super::unpack::main(archives)
}

/// Copies the image's folder `from` to the new folder `to`.
pub(super) fn copy(ids: &Ids, layers: &Layers, from: &Path, to: &Path, room: u64) -> Setup<Manifest> {
    let (layers, parent) =
        (open_all(layers)?, open_path(to.parent().unwrap_or(to)).step("open a host's folder")?);
    become_the_range(ids)?;
    let copy = || {
        merge(&layers, None)?;
        let from = resolve_under(MERGED.as_ref(), from).ok_or(io::ErrorKind::NotFound)?;
        copy_whole(
            &from,
            &Path::new(&by_number(&parent)).join(to.file_name().unwrap_or_default()),
            None,
            room,
        )
    };
    copy().step("copy an image's folder")
}

/// Writes the selection to `out`. No link leads out of the tree, even if a host changes one meanwhile.
pub(super) fn pack(ids: &Ids, tree: &Tree, selection: &Selection, out: OwnedFd) -> Setup<()> {
    let root = match tree {
        Tree::Folder(folder) => {
            let root = open_path(folder).step("open a host's folder")?;
            become_the_range(ids).map(|()| root)?
        }
        Tree::Image(layers) => {
            let layers = open_all(layers)?;
            become_the_range(ids)?;
            merge(&layers, None).and_then(|()| open_path(MERGED.as_ref())).step("enter the image")?
        }
    };
    let write = || {
        enter(root)?;
        let mut packer = Packer::new(BufWriter::with_capacity(1 << 18, File::from(out)), true);
        packer.add(Path::new("/"), selection, &|_| Wanted::Yes)?;
        packer.finish().map(drop)
    };
    write().step("read the files")
}

/// The range's ids may have no way to them by their paths.
fn open_all(layers: &Layers) -> Setup<Vec<OwnedFd>> {
    layers.0.iter().map(|layer| open_path(layer)).collect::<io::Result<_>>().step("open the image's layers")
}

fn become_the_range(ids: &Ids) -> Setup<()> {
    take_range_identity(ids, false).step("take the range's ids")?;
    // This is set after the change of ids, which would clear it.
    rustix::process::set_parent_process_death_signal(Some(Signal::KILL)).step("tie it to its supervisor")
}

fn by_number(folder: &OwnedFd) -> String {
    format!("/proc/self/fd/{}", folder.as_raw_fd())
}

/// Mounts the layers at [`MERGED`]. What is written there goes to the `draft`, and with none it is read-only.
fn merge(layers: &[OwnedFd], draft: Option<&OwnedFd>) -> io::Result<()> {
    make_private(Path::new("/"))?;
    mount("tmpfs", Path::new(SCRATCH), PLAIN, "mode=755")?;
    [MERGED, EMPTY].into_iter().try_for_each(fs::create_dir)?;
    let lower = Vec::from_iter(layers.iter().rev().map(by_number).chain([EMPTY.to_owned()])).join(":");
    let (flags, more) = match draft.map(by_number) {
        Some(draft) => (PLAIN, format!(",upperdir={draft}/upper,workdir={draft}/work,volatile")),
        None => (PLAIN | MountFlags::RDONLY, String::new()),
    };
    mount("overlay", Path::new(MERGED), flags, &format!("lowerdir={lower},userxattr{more}"))
}

fn enter(root: impl AsFd) -> io::Result<()> {
    Ok(fchdir(root).and_then(|()| chroot(".")).and_then(|()| chdir("/"))?)
}
