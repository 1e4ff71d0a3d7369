//! What a VM's first process must do that runsc does for its own: load drivers, and mount the host's files.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, Instant};

use rustix::mount::{MountFlags, mount_bind, mount_bind_recursive, mount_move};

use super::protocol::Start;
use super::qemu::TAGS;
use crate::inside::steps::staging::{NEW_ROOT, PLAIN, make_mount_point, mount};
use crate::inside::steps::{devices, root};

const COMPRESSED: i32 = 4;
const PORT_TIMEOUT: Duration = Duration::from_secs(20);

/// Loads the drivers, and opens the line to the warden.
pub(crate) fn boot() -> io::Result<File> {
    mount("devtmpfs", Path::new("/dev"), MountFlags::NOSUID, "")?;
    mount("proc", Path::new("/proc"), PLAIN, "")?;
    let mut modules =
        fs::read_dir("/modules")?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    modules.sort();
    for module in modules {
        let flags = if module.extension().is_some_and(|ending| ending == "ko") { 0 } else { COMPRESSED };
        let loaded = rustix::system::finit_module(File::open(&module)?, c"", flags);
        loaded.map_err(|error| io::Error::other(format!("cannot load {}: {error}", module.display())))?;
    }
    let start = Instant::now();
    while start.elapsed() < PORT_TIMEOUT {
        if let Some(port) = fs::read_dir("/dev")?
            .flatten()
            .find(|one| one.file_name().as_encoded_bytes().starts_with(b"vport"))
        {
            return File::options().read(true).write(true).open(port.path());
        }
        std::thread::sleep(Duration::from_millis(5));
    }
    Err(io::Error::other("the VM has no virtio port"))
}

/// Programs expect pipes, sockets and nameless files to work there, which over 9P they do not. What the folder
/// already holds stays as it is.
fn in_memory(root: &Path, name: &str, start: &Start) -> io::Result<()> {
    let (folder, spare) = (root.join(name), Path::new("/modules"));
    let is_shared = start.host.volumes.iter().any(|(_, path)| Path::new("/").join(name).starts_with(path));
    let Some(about) = folder.symlink_metadata().ok().filter(|about| about.is_dir() && !is_shared) else {
        return Ok(());
    };
    mount(
        "tmpfs",
        spare,
        PLAIN,
        &format!("mode={:o},uid={},gid={}", about.mode() & 0o7777, about.uid(), about.gid()),
    )?;
    for entry in fs::read_dir(&folder)? {
        let (from, to) = entry.map(|entry| (entry.path(), spare.join(entry.file_name())))?;
        match from.read_link() {
            Ok(target) => std::os::unix::fs::symlink(target, to)?,
            Err(_) => make_mount_point(&from, &to).and_then(|()| Ok(mount_bind_recursive(&from, &to)?))?,
        }
    }
    Ok(mount_move(spare, &folder)?)
}

/// What cannot change is cached. All else is written through, so that a stop loses nothing.
pub(crate) fn enter(start: &Start) -> io::Result<()> {
    let (root, live, [fixed_tag, live_tag]) = (Path::new(NEW_ROOT), Path::new("/live"), TAGS);
    let share = |tag: &str, at: &Path, flags, cache: &str| {
        let options =
            std::ffi::CString::new(format!("trans=virtio,version=9p2000.L,msize=512000,cache={cache}"))?;
        Ok::<_, io::Error>(rustix::mount::mount(tag, at, "9p", flags, &*options)?)
    };
    if start.host.image.is_some() {
        share(live_tag, root, MountFlags::NODEV, "mmap")?;
    } else {
        share(fixed_tag, root, PLAIN | MountFlags::RDONLY, "loose")?;
        share(live_tag, live, PLAIN, "mmap")?;
        for folder in start.writable.iter().filter_map(|folder| folder.strip_prefix("/").ok()) {
            mount_bind(live.join(folder), root.join(folder))?;
        }
    }
    ["tmp", "var/tmp", "run"].into_iter().try_for_each(|folder| in_memory(root, folder, start))?;
    mount("tmpfs", &root.join("dev"), PLAIN, "mode=755")?;
    devices::make()?;
    fs::create_dir(root.join("dev/shm"))?;
    mount("tmpfs", &root.join("dev/shm"), PLAIN, "mode=1777")?;
    root::proc(root, &[])?;
    // The kernel's first root cannot be pivoted away from.
    rustix::process::chdir(root)?;
    mount_move(".", "/")?;
    rustix::process::chroot(".")?;
    Ok(rustix::process::chdir("/")?)
}
