//! Makes a host's private tree from a folder: a whole copy, a used one made new, or the upper layer of an overlay.

use std::fs;
use std::io;
use std::path::Path;

use super::copier::Copier;
use super::found::Found;
use super::lower::Lower;
use super::manifest::Manifest;
use super::reuse::Earlier;
use super::treatment::{Left, Treatment};
use super::tree::Tree;

/// Copies `from` to the new folder `to`, whose files `owner` then owns. Stops past `room` bytes.
///
/// `treat` is asked about each folder and file. Sockets, pipes and devices are always left out.
pub fn copy_tree(
    from: Option<&Path>,
    to: &Path,
    owner: Option<u32>,
    room: u64,
    treat: impl Fn(&Found<'_>) -> io::Result<Treatment> + Sync,
) -> io::Result<(Manifest, Vec<Left>)> {
    let copier = new_top(to, owner, room)?;
    let Some(from) = from else { return Ok(Default::default()) };
    Tree::new(from, copier, &treat)?.make()
}

/// Like [`copy_tree`], but `to` may be an earlier copy of `from` by this function, which a host may have changed in any way. Only what
/// differs on either side is copied. After an error, `to` is of no use.
pub fn renew_tree(
    from: &Path,
    to: &Path,
    earlier: Earlier,
    owner: Option<u32>,
    room: u64,
    treat: impl Fn(&Found<'_>) -> io::Result<Treatment> + Sync,
) -> io::Result<(Manifest, Vec<Left>)> {
    let copier = if to.exists() { Copier::into(to, owner, room) } else { new_top(to, owner, room) }?;
    Tree::new(from, copier, &treat)?.reusing(to, earlier)?.make()
}

/// Like [`copy_tree`], but `to` gets only what an overlay cannot show as it is in `from`.
pub fn layer_tree(
    from: &Path,
    to: &Path,
    owner: Option<u32>,
    room: u64,
    treat: impl Fn(&Found<'_>) -> io::Result<Treatment> + Sync,
) -> io::Result<(Manifest, Vec<Left>)> {
    super::overlay::check(from, to)?;
    let copier = new_top(to, owner, room)?;
    let (mut manifest, left) = Tree::new(from, copier, &treat)?.for_a_layer().make()?;
    manifest.lower = Some(Lower::new(from, owner, left.iter().map(|left| left.path.clone())));
    Ok((manifest, left))
}

/// Like [`copy_tree`], but it is an error if anything is left out.
pub(crate) fn copy_whole(from: &Path, to: &Path, owner: Option<u32>, room: u64) -> io::Result<Manifest> {
    let (manifest, left) = copy_tree(Some(from), to, owner, room, |_| Ok(Treatment::Copy))?;
    match left.first() {
        Some(left) => Err(io::Error::other(format!("{}: {}", left.path.display(), left.why))),
        None => Ok(manifest),
    }
}

fn new_top(to: &Path, owner: Option<u32>, room: u64) -> io::Result<Copier> {
    fs::create_dir(to)?;
    std::os::unix::fs::chown(to, owner, owner)?;
    Copier::into(to, owner, room)
}
