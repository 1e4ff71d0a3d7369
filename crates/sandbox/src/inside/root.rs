//! Builds a host's root file system, and enters it.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use rustix::mount::{MountFlags, UnmountFlags, mount_bind, mount_bind_recursive};

use super::stage::{DISK, MEMORY, NEW_ROOT, PLAIN, Stage, make_mount_point, mount, open_path};
use crate::error::{Setup, Step};
use crate::spec::HostSpec;
use crate::sys;
use crate::view::Item;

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
const MASKED: [&str; 3] = ["/proc/keys", "/proc/key-users", "/proc/cmdline"];

/// The host's root is in place, and nothing else of the machine is left in its mount namespace.
pub(super) struct Mounted {
    pub writable: Vec<&'static str>,
}

pub(super) fn enter(host: &HostSpec, stage: &Stage<'_>) -> Setup<Mounted> {
    mount("tmpfs", Path::new(NEW_ROOT), PLAIN, "mode=755").step("mount a host's root")?;
    // These go first, since a shown path can lie under /tmp or the home folder.
    let writable = own_folders(host).step("mount a host's own folders")?;
    for (path, item) in &host.view.0 {
        place(&inside(path), item, stage).step(format_args!("show {} in a host", path.display()))?;
    }
    devices().step("make a host's /dev")?;
    proc().step("mount a private /proc")?;
    pivot().step("enter a host's root")?;
    Ok(Mounted { writable })
}

fn inside(path: impl AsRef<Path>) -> PathBuf {
    Path::new(NEW_ROOT).join(path.as_ref().strip_prefix("/").unwrap_or(path.as_ref()))
}

fn own_folders(host: &HostSpec) -> io::Result<Vec<&'static str>> {
    let folders = [
        ("/workspace", DISK, "workspace", 0o755),
        (host.user.home(), DISK, "home", 0o700),
        ("/tmp", DISK, "tmp", 0o1777),
        ("/var/tmp", DISK, "var-tmp", 0o1777),
        ("/run", MEMORY, "run", 0o755),
        ("/dev/shm", MEMORY, "shm", 0o1777),
    ];
    for (path, store, name, mode) in folders {
        let real = Path::new(store).join(&host.folder).join(name);
        fs::create_dir_all(&real)?;
        fs::set_permissions(&real, Permissions::from_mode(mode))?;
        fs::create_dir_all(inside(path))?;
        mount_bind(&real, inside(path))?;
    }
    for (name, text) in &host.home {
        let file = inside(host.user.home()).join(name);
        file.parent().map_or(Ok(()), fs::create_dir_all)?;
        fs::write(file, text)?;
    }
    Ok(folders.map(|(path, ..)| path).into())
}

fn place(at: &Path, item: &Item, stage: &Stage<'_>) -> io::Result<()> {
    if !matches!(item, Item::Twin(_)) {
        at.parent().map_or(Ok(()), fs::create_dir_all)?;
    }
    match item {
        // What is hidden, or cannot be reached, needs no cover.
        Item::Twin(_) if !at.is_file() => Ok(()),
        Item::Twin(twin) => {
            mount_bind(inside(twin), at)?;
            sys::set_mount_flags(open_path(at)?, libc::MOUNT_ATTR_RDONLY, None)
        }
        Item::Text(text) => fs::write(at, text),
        Item::Link(target) => symlink(target, at),
        Item::Shown(source) => {
            let view = stage.view_of(source)?;
            make_mount_point(&view, at)?;
            Ok(mount_bind_recursive(&view, at)?)
        }
    }
}

fn devices() -> io::Result<()> {
    for device in DEVICES {
        fs::File::create(inside(device))?;
        mount_bind(device, inside(device))?;
    }
    ["/dev/pts", "/etc", "/sys"].into_iter().try_for_each(|folder| fs::create_dir_all(inside(folder)))?;
    // The cap keeps one host from using up the machine's terminals.
    let options = "newinstance,ptmxmode=666,mode=620,max=256";
    mount("devpts", &inside("/dev/pts"), MountFlags::NOSUID | MountFlags::NOEXEC, options)?;
    LINKS.into_iter().try_for_each(|(link, target)| match symlink(target, inside(link)) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
        made => made,
    })
}

fn proc() -> io::Result<()> {
    fs::create_dir(inside("/proc"))?;
    mount("proc", &inside("/proc"), PLAIN | MountFlags::NOEXEC, "")?;
    let mut present = MASKED.into_iter().map(inside).filter(|path| path.exists());
    Ok(present.try_for_each(|path| mount_bind("/dev/null", path))?)
}

fn pivot() -> io::Result<()> {
    rustix::process::chdir(NEW_ROOT)?;
    rustix::process::pivot_root(".", ".")?;
    rustix::mount::unmount(".", UnmountFlags::DETACH)?;
    rustix::mount::mount_remount("/", PLAIN | MountFlags::BIND | MountFlags::RDONLY, "")?;
    Ok(rustix::process::chdir("/")?)
}
