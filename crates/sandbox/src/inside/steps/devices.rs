//! A host's `/dev`, and the other small things that programs take for granted.

use std::fs;
use std::io;
use std::os::unix::fs::symlink;

use rustix::mount::{MountFlags, mount_bind};

use super::new_root::inside;
use super::staging::mount;

const DEVICES: [&str; 6] = ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"];
const LINKS: [(&str, &str); 5] = [
    ("ptmx", "pts/ptmx"),
    ("fd", "/proc/self/fd"),
    ("stdin", "/proc/self/fd/0"),
    ("stdout", "/proc/self/fd/1"),
    ("stderr", "/proc/self/fd/2"),
];

pub(crate) fn make() -> io::Result<()> {
    for device in DEVICES {
        fs::File::create(inside(device))?;
        mount_bind(device, inside(device))?;
    }
    fs::create_dir_all(inside("/dev/pts"))?;
    // The cap keeps one host from using up the machine's terminals.
    let options = "newinstance,ptmxmode=666,mode=620,max=256";
    mount("devpts", &inside("/dev/pts"), MountFlags::NOSUID | MountFlags::NOEXEC, options)?;
    LINKS.into_iter().try_for_each(|(name, target)| link("/dev", name, target))?;
    link_outside_dev()
}

pub(super) fn link_outside_dev() -> io::Result<()> {
    ["/etc", "/proc", "/sys", "/run", "/var"]
        .into_iter()
        .try_for_each(|folder| fs::create_dir_all(inside(folder)))?;
    link("/etc", "mtab", "/proc/mounts").and_then(|()| link("/var", "run", "/run"))
}

fn link(folder: &str, name: &str, target: &str) -> io::Result<()> {
    let at = inside(folder).join(name);
    if at.symlink_metadata().is_ok() { Ok(()) } else { symlink(target, at) }
}
