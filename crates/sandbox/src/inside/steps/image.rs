//! Makes an image a host's root.
//!
//! What the range adds to the image, such as `/etc/hosts` and the mount points, goes into a layer of its own.
//! So the top layer holds exactly what the host has changed, and can serve as a build's step or a snapshot.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt, lchown};
use std::path::{Path, PathBuf};

use rustix::mount::{MountFlags, UnmountFlags};

use super::new_root::{inside, lay};
use super::owners::Owner;
use super::staging::{DISK, NEW_ROOT, PLAIN, Staging, make_mount_point, mount};
use super::{devices, folders, shown};
use crate::spec::{HostSpec, ImageRoot};

/// Mounts the image at [`NEW_ROOT`]. A home folder that it lacks goes to `owner`.
pub(super) fn mount_root(
    host: &HostSpec,
    image: &ImageRoot,
    staging: &Staging<'_>,
    owner: Option<Owner>,
) -> io::Result<()> {
    let on_disk = |layer: &PathBuf| Path::new(DISK).join(layer);
    let mut lower = image.sources().map(|source| staging.view_of(&source)).collect::<io::Result<Vec<_>>>()?;
    lower.extend(
        image.after.iter().flat_map(|other| ImageRoot::own_layers(other)).map(|layer| on_disk(&layer)),
    );
    let ([given, changed], root) = (ImageRoot::own_layers(&host.folder), Path::new(NEW_ROOT));
    lay(&given, &lower, root, PLAIN)?;
    add_to(host, image, staging, owner)?;
    rustix::mount::unmount(root, UnmountFlags::empty())?;
    lower.push(on_disk(&given));
    lay(&changed, &lower, root, MountFlags::NODEV)?;
    mount("tmpfs", &inside("/dev"), PLAIN, "mode=755,size=64k,nr_inodes=256")
}

fn add_to(host: &HostSpec, image: &ImageRoot, staging: &Staging<'_>, owner: Option<Owner>) -> io::Result<()> {
    // An image has no say in what lies here.
    for name in ["dev", "proc", "sys"].into_iter().chain(image.has_workspace.then_some("workspace")) {
        let folder = Path::new(NEW_ROOT).join(name);
        if folder.symlink_metadata().is_ok_and(|found| !found.is_dir()) {
            fs::remove_file(&folder)?;
        }
        fs::create_dir_all(folder)?;
    }
    let (tmp, home) = (inside("/tmp"), inside(&image.home));
    if !tmp.exists() {
        fs::create_dir_all(&tmp).and_then(|()| fs::set_permissions(&tmp, Permissions::from_mode(0o1777)))?;
    }
    if !home.exists() && image.home.starts_with("/home") {
        fs::create_dir_all(&home)?;
        owner.map_or(Ok(()), |(uid, gid)| lchown(&home, Some(uid), Some(gid)))?;
    }
    for (name, path) in &host.volumes {
        inside(path).parent().map_or(Ok(()), fs::create_dir_all)?;
        let real = folders::volume(name)?;
        if !inside(path).exists() {
            // An empty volume takes its owner from what it covers, so this has the volume's own.
            let like = real.metadata()?;
            make_mount_point(&real, &inside(path))?;
            lchown(inside(path), Some(like.uid()), Some(like.gid()))?;
            fs::set_permissions(inside(path), like.permissions())?;
        }
    }
    let scratch = image.powers.scratch.iter().map(|one| &one.path);
    let folders = scratch.chain(&image.powers.kept_folders).chain([&host.workdir]);
    folders.into_iter().try_for_each(|path| fs::create_dir_all(inside(path)))?;
    shown::prepare(&host.view, staging)?;
    devices::link_outside_dev()
}
