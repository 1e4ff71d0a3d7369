//! Builds a host's root file system, and enters it.

use std::fs;
use std::io;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};

use rustix::mount::{MountFlags, UnmountFlags, mount_bind, mount_bind_recursive};

use super::new_root::{inside, lay};
use super::shown::show_some;
use super::staging::{NEW_ROOT, PLAIN, Staging, mount};
use super::{devices, folders, image};
use crate::error::{Setup, Step};
use crate::spec::{HostSpec, ImageRoot};

/// These tell of the operator's keys or of the machine, and no namespace filters them.
pub(crate) const MASKED: [&str; 3] = ["/proc/keys", "/proc/key-users", "/proc/cmdline"];

/// The host's root is in place, and nothing else of the machine is left in its mount namespace.
pub(crate) struct Mounted {
    pub writable: Vec<PathBuf>,
}

/// Builds the host's root, and makes it this process's own.
pub(crate) fn enter(host: &HostSpec, staging: &Staging<'_>) -> Setup<Mounted> {
    let other = host.image.as_ref().filter(|image| is_another(image));
    let writable = assemble(host, staging, other.map(|image| (image.uid, image.gid)))?;
    proc(Path::new(NEW_ROOT), &MASKED).step("mount a private /proc")?;
    pivot(host.image.is_none()).step("enter a host's root")?;
    Ok(Mounted { writable })
}

/// Lays the host's files at [`NEW_ROOT`], and gives the folders that are writable. With an `owner`, its own go to that user.
pub(crate) fn assemble(
    host: &HostSpec,
    staging: &Staging<'_>,
    owner: Option<(u32, u32)>,
) -> Setup<Vec<PathBuf>> {
    match &host.image {
        Some(image) => {
            image::mount_root(host, image, staging, owner).step("lay a writable overlay on a host's image")?
        }
        None => mount("tmpfs", Path::new(NEW_ROOT), PLAIN, "mode=755").step("mount a host's root")?,
    }
    // These go first, since a shown path can lie under /tmp or the home folder.
    let mut writable = folders::mount_all(host, owner).step("mount a host's own folders")?;
    if let Some(source) = host.workspace_source() {
        (staging.view_of(&source).and_then(|lower| workspace_overlay(host, &lower)))
            .step("lay an overlay on the workspace, which `workspace_mode: copy` does without")?;
    }
    // A layer, or the workspace's own path, may lie under what is shown, and something may be shown under that.
    let is_in_workspace = |path: &Path| host.own_path.as_ref().is_some_and(|own| path.starts_with(own));
    show_some(&host.view, staging, |path| !is_in_workspace(path))?;
    for (number, (path, source)) in host.layer_sources().enumerate() {
        (staging.view_of(&source).and_then(|lower| private_layer(host, number, &lower, &inside(path))))
            .and_then(|()| staging.hide_in_layer(&source, &inside(path)))
            .step(format_args!("lay a private layer on {}", path.display()))?;
        writable.push(path.to_owned());
    }
    for (path, source) in host.written_sources() {
        let bind = |from| {
            fs::create_dir_all(inside(path)).and_then(|()| Ok(mount_bind_recursive(from, inside(path))?))
        };
        staging.view_of(&source).and_then(bind).step(format_args!("mount {}", path.display()))?;
        writable.push(path.to_owned());
    }
    if let Some(path) = &host.own_path {
        repeat_workspace(host, &inside(path)).step("show the workspace at its own path")?;
        show_some(&host.view, staging, is_in_workspace)?;
    }
    fs::create_dir_all(inside(&host.workdir)).step("make a host's working folder")?;
    if host.has_read_only_workspace {
        rustix::mount::mount_remount(inside("/workspace"), PLAIN | MountFlags::BIND | MountFlags::RDONLY, "")
            .step("make a host's workspace read-only")?;
    }
    devices::make().step("make a host's /dev")?;
    if host.image.as_ref().is_some_and(|image| image.powers.has_read_only_root) {
        let flags = MountFlags::NODEV | MountFlags::BIND | MountFlags::RDONLY;
        rustix::mount::mount_remount(NEW_ROOT, flags, "").step("make a host's image read-only")?;
    }
    writable.extend(host.image.iter().map(|_| PathBuf::from("/")));
    Ok(writable)
}

/// Whether the image's user is not the one that init runs as.
pub(crate) fn is_another(image: &ImageRoot) -> bool {
    (image.uid, image.gid) != (rustix::process::geteuid().as_raw(), rustix::process::getegid().as_raw())
}

fn workspace_overlay(host: &HostSpec, lower: &Path) -> io::Result<()> {
    if lower.metadata()?.uid() != rustix::process::geteuid().as_raw() {
        return Err(io::Error::other("root's files cannot be shown as the host's own on this file system"));
    }
    fs::create_dir_all(inside("/workspace"))?;
    lay(&Path::new(&host.folder).join("workspace"), &[lower.to_owned()], &inside("/workspace"), PLAIN)
}

fn private_layer(host: &HostSpec, number: usize, lower: &Path, at: &Path) -> io::Result<()> {
    fs::create_dir_all(at)?;
    lay(&Path::new(&host.folder).join(HostSpec::layer_folder(number)), &[lower.to_owned()], at, PLAIN)
}

/// A guest would cache two mounts of one folder apart, so behind a wall the second path is a link.
fn repeat_workspace(host: &HostSpec, at: &Path) -> io::Result<()> {
    if host.wall.is_some() {
        at.parent().map_or(Ok(()), fs::create_dir_all)?;
        return symlink("/workspace", at);
    }
    fs::create_dir_all(at)?;
    Ok(mount_bind(inside("/workspace"), at)?)
}

pub(crate) fn proc(root: &Path, masked: &[&str]) -> io::Result<()> {
    mount("proc", &root.join("proc"), PLAIN | MountFlags::NOEXEC, "")?;
    let mut present =
        masked.iter().map(|path| root.join(path.trim_start_matches('/'))).filter(|path| path.exists());
    Ok(present.try_for_each(|path| mount_bind("/dev/null", path))?)
}

pub(crate) fn pivot(read_only: bool) -> io::Result<()> {
    rustix::process::chdir(NEW_ROOT)?;
    rustix::process::pivot_root(".", ".")?;
    rustix::mount::unmount(".", UnmountFlags::DETACH)?;
    if read_only {
        rustix::mount::mount_remount("/", PLAIN | MountFlags::BIND | MountFlags::RDONLY, "")?;
    }
    Ok(rustix::process::chdir("/")?)
}
