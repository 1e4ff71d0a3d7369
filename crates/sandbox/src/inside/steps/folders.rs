//! The folders that a host can write to.

use std::fs::{self, Permissions};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{PermissionsExt, lchown};
use std::path::{Path, PathBuf};

use rustix::mount::{MountFlags, mount_bind};

use super::new_root::inside;
use super::owners;
use super::staging::{DISK, MEMORY, PLAIN, make_mount_point, mount, open_path};
use crate::spec::{HostSpec, Powers, Scratch};

/// Mounts the workspace, the home folder, the temporary folders and the volumes, and gives their paths.
pub(super) fn mount_all(host: &HostSpec, other: Option<(u32, u32)>) -> io::Result<Vec<PathBuf>> {
    let home = host.image.as_ref().map_or(&host.home_path, |image| &image.home).as_path();
    let own = |store, name| Path::new(store).join(&host.folder).join(name);
    let workspace =
        Path::new(DISK).join(host.workspace_of.as_ref().unwrap_or(&host.folder)).join("workspace");
    let is_plain = host.image.is_none();
    let folders = [
        (
            Path::new("/workspace"),
            workspace.clone(),
            0o755,
            host.image.as_ref().is_none_or(|image| image.has_workspace),
        ),
        (Path::new("/tmp"), own(DISK, "tmp"), 0o1777, is_plain),
        (Path::new("/var/tmp"), own(DISK, "var-tmp"), 0o1777, is_plain),
        (Path::new("/run"), own(MEMORY, "run"), 0o755, is_plain),
        (Path::new("/dev/shm"), own(MEMORY, "shm"), 0o1777, true),
        // It may lie under one of those.
        (home, own(DISK, "home"), 0o700, host.image.as_ref().is_none_or(|image| image.keeps_home)),
    ];
    let keeps_owners = host.image.as_ref().is_some_and(|image| image.gives_workspace);
    let mut writable = Vec::new();
    for (path, real, mode, _) in folders.into_iter().filter(|(.., is_wanted)| *is_wanted) {
        fs::create_dir_all(&real)?;
        fs::set_permissions(&real, Permissions::from_mode(mode))?;
        if real == workspace && keeps_owners {
            owners::restore(&real, &inside(path), other)?;
        }
        if real != workspace || host.under_workspace.is_none() {
            fs::create_dir_all(inside(path))?;
            mount_bind(&real, inside(path))?;
        }
        writable.push(path.to_owned());
    }
    writable.extend(mount_volumes(host)?);
    let give = |path: &Path| other.map_or(Ok(()), |(uid, gid)| lchown(path, Some(uid), Some(gid)));
    for (name, text) in &host.home {
        let file = inside(home.join(name));
        file.parent().map_or(Ok(()), fs::create_dir_all)?;
        fs::write(file, text)?;
        Path::new(name).ancestors().try_for_each(|step| give(&inside(home.join(step))))?;
    }
    let trees = [own(DISK, "home")].into_iter().chain((!keeps_owners).then_some(workspace));
    if let Some(user) = other {
        trees.filter(|tree| tree.exists()).try_for_each(|tree| owners::give(&tree, user))?;
    }
    Ok(writable)
}

/// Where the hub has each of the host's folders in memory.
fn scratch_of(host: &HostSpec) -> impl Iterator<Item = (PathBuf, &Scratch)> {
    let all = host.image.iter().flat_map(|image| &image.powers.scratch).enumerate();
    all.map(|(number, one)| {
        (Path::new(MEMORY).join(&host.folder).join(format!("{}{number}", Scratch::PREFIX)), one)
    })
}

/// The hub mounts them, so that the meter can see what they hold. None is larger than `most`.
pub(crate) fn make_scratch(host: &HostSpec, most: u64) -> io::Result<()> {
    scratch_of(host).try_for_each(|(real, Scratch { size, mode, runs_programs, .. })| {
        let flags = if *runs_programs { PLAIN } else { PLAIN | MountFlags::NOEXEC };
        fs::create_dir_all(&real)?;
        mount("tmpfs", &real, flags, &format!("mode={mode:o},size={}", size.unwrap_or(most).clamp(1, most)))
    })
}

/// The host's volume of this name. It is made unless the supervisor has filled it.
pub(super) fn volume(name: &str) -> io::Result<PathBuf> {
    let real = Path::new(DISK).join("volumes").join(name);
    if !real.exists() {
        fs::create_dir_all(&real)?;
        fs::set_permissions(&real, Permissions::from_mode(0o777))?;
    }
    Ok(real)
}

/// Mounts the volumes, the folders in memory and those that the image keeps, each after any that it lies in.
fn mount_volumes(host: &HostSpec) -> io::Result<Vec<PathBuf>> {
    let usual = Powers::default();
    let powers = host.image.as_ref().map_or(&usual, |image| &image.powers);
    let mut all = Vec::new();
    for (name, path) in &host.volumes {
        let real = volume(name)?;
        // A host with no link is a verifier's, which must see the volume as the agent left it.
        if host.image.is_some() && host.link.is_some() && !powers.unfilled_volumes.contains(path) {
            owners::fill_if_empty(&real, &inside(path))?;
        }
        all.push((path, open_path(&real)?));
    }
    for (real, Scratch { path, owner: (uid, gid), .. }) in scratch_of(host) {
        // A host with one id has no other owner to give it to.
        _ = lchown(&real, Some(*uid), Some(*gid));
        all.push((path, open_path(&real)?));
    }
    for path in &powers.kept_folders {
        fs::create_dir_all(inside(path))?;
        all.push((path, open_path(&inside(path))?));
    }
    all.sort_by_key(|(path, _)| *path);
    for (path, source) in &all {
        let source = PathBuf::from(format!("/proc/self/fd/{}", source.as_raw_fd()));
        inside(path).parent().map_or(Ok(()), fs::create_dir_all)?;
        make_mount_point(&source, &inside(path))?;
        mount_bind(&source, inside(path))?;
    }
    for path in &powers.read_only_volumes {
        rustix::mount::mount_remount(inside(path), PLAIN | MountFlags::BIND | MountFlags::RDONLY, "")?;
    }
    Ok(all.into_iter().map(|(path, _)| path.clone()).collect())
}
