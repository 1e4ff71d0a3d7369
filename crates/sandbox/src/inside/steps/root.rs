//! Builds a host's root file system, and enters it.

use std::ffi::OsStr;
use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt, lchown, symlink};
use std::path::{Path, PathBuf};

use rustix::mount::{MountFlags, UnmountFlags, mount_bind, mount_bind_recursive};

use super::owners;
use super::staging::{DISK, MEMORY, NEW_ROOT, PLAIN, Staging, make_mount_point, mount, open_path};
use crate::error::{Setup, Step};
use crate::spec::{HostSpec, ImageRoot, Item, View};
use crate::sys;

const MAX_LINKS: usize = 40;
const DEVICES: [&str; 6] = ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"];
const LINKS: [(&str, &str); 7] = [
    ("/dev/ptmx", "pts/ptmx"),
    ("/dev/fd", "/proc/self/fd"),
    ("/dev/stdin", "/proc/self/fd/0"),
    ("/dev/stdout", "/proc/self/fd/1"),
    ("/dev/stderr", "/proc/self/fd/2"),
    ("/etc/mtab", "/proc/mounts"),
    ("/var/run", "/run"),
];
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
        Some(image) => overlay(host, image, staging).step("lay a writable overlay on a host's image")?,
        None => mount("tmpfs", Path::new(NEW_ROOT), PLAIN, "mode=755").step("mount a host's root")?,
    }
    // These go first, since a shown path can lie under /tmp or the home folder.
    let mut writable = own_folders(host, owner).step("mount a host's own folders")?;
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
    if let Some(path) = &host.own_path {
        repeat_workspace(host, &inside(path)).step("show the workspace at its own path")?;
        show_some(&host.view, staging, is_in_workspace)?;
    }
    fs::create_dir_all(inside(&host.workdir)).step("make a host's working folder")?;
    devices().step("make a host's /dev")?;
    writable.extend(host.image.iter().map(|_| PathBuf::from("/")));
    Ok(writable)
}

pub(crate) fn show(view: &View, staging: &Staging<'_>) -> Setup<()> {
    show_some(view, staging, |_| true)
}

fn show_some(view: &View, staging: &Staging<'_>, is_wanted: impl Fn(&Path) -> bool) -> Setup<()> {
    let mut items = view.0.iter().filter(|(path, _)| is_wanted(path));
    items.try_for_each(|(path, item)| {
        // A link is made at its own name, and not where one that is there already leads.
        let at = match (item, path.parent().zip(path.file_name())) {
            (Item::Link(_), Some((folder, name))) => inside(folder).join(name),
            _ => inside(path),
        };
        place(&at, item, staging).step(format_args!("show {} in a host", path.display()))
    })
}

/// Whether the image's user is not the one that init runs as.
pub(crate) fn is_another(image: &ImageRoot) -> bool {
    (image.uid, image.gid) != (rustix::process::geteuid().as_raw(), rustix::process::getegid().as_raw())
}

/// Where the host's `path` is now. A link in an image leads to another place in that image, and never out
/// of it. Nothing runs in the host yet, so no link can change meanwhile.
fn inside(path: impl AsRef<Path>) -> PathBuf {
    let parts = |path: &Path| path.iter().rev().map(OsStr::to_owned).collect::<Vec<_>>();
    let (mut found, mut left, mut links) = (PathBuf::from(NEW_ROOT), parts(path.as_ref()), 0);
    while let Some(part) = left.pop() {
        match part.to_str() {
            Some("/") => found = NEW_ROOT.into(),
            Some("..") if found != Path::new(NEW_ROOT) => _ = found.pop(),
            Some("." | "..") => {}
            _ => match fs::read_link(found.join(&part)) {
                // No system call takes an empty path.
                Ok(_) if links == MAX_LINKS => return PathBuf::new(),
                Ok(target) => {
                    left.extend(parts(&target));
                    links += 1;
                }
                Err(_) => found.push(part),
            },
        }
    }
    found
}

/// Mounts at `at` the host's folder `upper`, over `lower`.
fn lay(host: &HostSpec, upper: &str, lower: &Path, at: &Path) -> io::Result<()> {
    let upper = Path::new(DISK).join(&host.folder).join(upper);
    let work = upper.with_extension("work");
    fs::create_dir(&work)?;
    let [lower, upper, work] = [lower, &upper, &work].map(Path::display);
    mount(
        "overlay",
        at,
        PLAIN,
        &format!("lowerdir={lower},upperdir={upper},workdir={work},userxattr,volatile"),
    )
}

fn workspace_overlay(host: &HostSpec, lower: &Path) -> io::Result<()> {
    if lower.metadata()?.uid() != rustix::process::geteuid().as_raw() {
        return Err(io::Error::other("root's files cannot be shown as the host's own on this file system"));
    }
    fs::create_dir_all(inside("/workspace"))?;
    lay(host, "workspace", lower, &inside("/workspace"))
}

fn private_layer(host: &HostSpec, number: usize, lower: &Path, at: &Path) -> io::Result<()> {
    let upper = HostSpec::layer_folder(number);
    fs::create_dir_all(Path::new(DISK).join(&host.folder).join(&upper))?;
    fs::create_dir_all(at)?;
    lay(host, &upper, lower, at)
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

fn overlay(host: &HostSpec, image: &ImageRoot, staging: &Staging<'_>) -> io::Result<()> {
    fs::create_dir(Path::new(DISK).join(&host.folder).join("upper"))?;
    lay(host, "upper", &staging.view_of(&image.source())?, Path::new(NEW_ROOT))?;
    // An image has no say in what lies here.
    for folder in ["dev", "proc", "sys", "workspace"].map(|name| Path::new(NEW_ROOT).join(name)) {
        if folder.symlink_metadata().is_ok_and(|found| !found.is_dir()) {
            fs::remove_file(&folder)?;
        }
        fs::create_dir_all(folder)?;
    }
    let tmp = inside("/tmp");
    if !tmp.exists() {
        fs::create_dir_all(&tmp).and_then(|()| fs::set_permissions(&tmp, Permissions::from_mode(0o1777)))?;
    }
    mount("tmpfs", &inside("/dev"), PLAIN, "mode=755,size=64k,nr_inodes=256")
}

/// Mounts the workspace, the home folder, the temporary folders and the volumes, and gives their paths.
fn own_folders(host: &HostSpec, other: Option<(u32, u32)>) -> io::Result<Vec<PathBuf>> {
    let home = host.image.as_ref().map_or(&host.home_path, |image| &image.home).as_path();
    let own = |store, name| Path::new(store).join(&host.folder).join(name);
    let workspace =
        Path::new(DISK).join(host.workspace_of.as_ref().unwrap_or(&host.folder)).join("workspace");
    let is_plain = host.image.is_none();
    let is_new = !inside(home).exists();
    let folders = [
        (Path::new("/workspace"), workspace.clone(), 0o755, true),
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
    for (name, path) in &host.volumes {
        mount_volume(host, name, &inside(path))?;
        writable.push(path.clone());
    }
    let give = |path: &Path| other.map_or(Ok(()), |(uid, gid)| lchown(path, Some(uid), Some(gid)));
    if is_new && home.starts_with("/home") {
        fs::create_dir_all(inside(home)).and_then(|()| give(&inside(home)))?;
    }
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

fn mount_volume(host: &HostSpec, name: &str, at: &Path) -> io::Result<()> {
    let real = Path::new(DISK).join("volumes").join(name);
    if !real.exists() {
        fs::create_dir_all(&real)?;
        fs::set_permissions(&real, Permissions::from_mode(0o777))?;
    }
    // A host with no link is a verifier's, which must see the volume as the agent left it.
    if host.image.is_some() && host.link.is_some() {
        owners::fill_if_empty(&real, at)?;
    }
    fs::create_dir_all(at)?;
    Ok(mount_bind(&real, at)?)
}

fn place(at: &Path, item: &Item, staging: &Staging<'_>) -> io::Result<()> {
    if !matches!(item, Item::Cover(_)) {
        at.parent().map_or(Ok(()), fs::create_dir_all)?;
    }
    match item {
        // What is hidden, or cannot be reached, needs no cover.
        Item::Cover(_) if !at.is_file() => Ok(()),
        Item::Cover(cover) => {
            mount_bind(inside(cover), at)?;
            sys::set_mount_flags(open_path(at)?, libc::MOUNT_ATTR_RDONLY, None)
        }
        Item::Text(text) => fs::write(at, text),
        Item::Bytes(bytes) => fs::write(at, bytes),
        // The workspace's copy has its own links already.
        Item::Link(_) if at.symlink_metadata().is_ok() => Ok(()),
        Item::Link(target) => symlink(target, at),
        Item::Shown(source) => {
            let view = staging.view_of(source)?;
            make_mount_point(&view, at)?;
            Ok(mount_bind_recursive(&view, at)?)
        }
    }
}

pub(crate) fn devices() -> io::Result<()> {
    for device in DEVICES {
        fs::File::create(inside(device))?;
        mount_bind(device, inside(device))?;
    }
    ["/dev/pts", "/etc", "/proc", "/sys", "/run", "/var"]
        .into_iter()
        .try_for_each(|folder| fs::create_dir_all(inside(folder)))?;
    // The cap keeps one host from using up the machine's terminals.
    let options = "newinstance,ptmxmode=666,mode=620,max=256";
    mount("devpts", &inside("/dev/pts"), MountFlags::NOSUID | MountFlags::NOEXEC, options)?;
    let at = |link: &str| {
        link.rsplit_once('/').map(|(folder, name)| inside(folder).join(name)).unwrap_or_default()
    };
    LINKS.into_iter().try_for_each(|(link, target)| match symlink(target, at(link)) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
        made => made,
    })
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
