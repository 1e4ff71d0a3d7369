//! Starts runsc on the host's files and its link, and sets up the guest's init there.

use std::io::{self, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::process::Command;

use rustix::process::{Pid, WaitOptions};
use serde_json::json;

use super::protocol::{GUEST_ROOT, Start, Started};
use crate::inside::steps::id_maps::map_host;
use crate::inside::steps::root;
use crate::sys::SingleThreaded;
use crate::{HostSpec, Wall};

/// The guest's first process needs them to build the host, whose init then gives them up.
const CAPABILITIES: [&str; 12] = [
    "CAP_CHOWN",
    "CAP_DAC_OVERRIDE",
    "CAP_FOWNER",
    "CAP_FSETID",
    "CAP_KILL",
    "CAP_SETGID",
    "CAP_SETUID",
    "CAP_SETPCAP",
    "CAP_SETFCAP",
    "CAP_SYS_ADMIN",
    "CAP_SYS_CHROOT",
    "CAP_NET_BIND_SERVICE",
];

pub(crate) fn start(host: &HostSpec, wall: &Wall, writable: &[PathBuf], log: OwnedFd) -> io::Result<Started> {
    // Unlike the root, a mount is not cached, so that the supervisor and other hosts see the same files.
    let own = writable.iter().filter_map(|path| {
        let inner = path.strip_prefix("/").ok().filter(|inner| !inner.as_os_str().is_empty() && !inner.starts_with("dev"))?;
        Some(json!({ "destination": path, "source": Path::new(GUEST_ROOT).join(inner), "type": "bind", "options": ["rbind", "rw"] }))
    });
    let shared_memory =
        json!({ "destination": "/dev/shm", "source": "shm", "type": "tmpfs", "options": ["mode=1777"] });
    let files = rustix::process::getrlimit(rustix::process::Resource::Nofile);
    let config = json!({
        "ociVersion": "1.0.2",
        "hostname": host.hostname,
        "root": { "path": GUEST_ROOT, "readonly": host.image.is_none() },
        "mounts": own.chain([shared_memory]).collect::<Vec<_>>(),
        "process": {
            "user": { "uid": 0, "gid": 0 },
            "cwd": "/",
            "args": wall.command,
            "capabilities": { "bounding": CAPABILITIES, "effective": CAPABILITIES, "permitted": CAPABILITIES },
            "rlimits": [{ "type": "RLIMIT_NOFILE", "soft": files.current, "hard": files.maximum }],
        },
        "linux": { "namespaces": [{ "type": "network", "path": "/proc/1/ns/net" }, { "type": "pid" }, { "type": "ipc" }, { "type": "uts" }, { "type": "mount" }] },
    });
    std::fs::write("/tmp/config.json", config.to_string())?;
    let ((from, says), (hears, to)) = (io::pipe()?, io::pipe()?);
    let network = if host.link.is_some() { "--network=sandbox" } else { "--network=none" };
    let mut runsc = Command::new(&wall.program);
    runsc.args(["--root=/tmp/state", "--ignore-cgroups", "--overlay2=none", "--gso=false", network]);
    // Newer releases would let the guest's kernel open the host's files itself.
    let flags = Command::new(&wall.program).arg("flags").env_clear().output()?;
    runsc.args(
        String::from_utf8_lossy(&[flags.stdout, flags.stderr].concat())
            .contains("-directfs")
            .then_some("--directfs=false"),
    );
    runsc
        .args(["run", "--bundle=/tmp", "guest"])
        .env_clear()
        .stdin(hears)
        .stdout(says)
        .stderr(log)
        .spawn()?;
    Ok(Started { from: OwnedFd::from(from).into(), to: OwnedFd::from(to).into() })
}

/// For the guest's init. gVisor lets it mount only before it has a user namespace, so a child stays behind to map that.
pub(crate) fn enter(single_thread: SingleThreaded, start: &Start) -> io::Result<()> {
    root::proc(Path::new("/"), &[])?;
    let (go, mut give_go) = io::pipe()?;
    let map = || {
        (&go)
            .read_exact(&mut [0])
            .and_then(|()| map_host(&start.ids, Pid::INIT, &start.host, 0))
            .is_err()
            .into()
    };
    let child = single_thread.fork(0, &[go.as_fd()], map)?;
    crate::sys::leave_user_namespace()?;
    give_go.write_all(&[1])?;
    match rustix::process::waitpid(Some(child), WaitOptions::empty())?
        .and_then(|(_, status)| status.exit_status())
    {
        Some(0) => Ok(()),
        _ => Err(io::Error::other("its ids could not be mapped")),
    }
}

/// gVisor heeds no limit on processes, so the supervisor must watch them. This `/proc` is the host's.
pub(crate) fn count_tasks(mut sink: io::PipeWriter) {
    let within =
        |folder: PathBuf| std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let is_a_process = |folder: &PathBuf| {
        folder.file_name().is_some_and(|name| name.as_encoded_bytes().iter().all(u8::is_ascii_digit))
    };
    let count =
        || within("/proc".into()).filter(is_a_process).flat_map(|folder| within(folder.join("task"))).count();
    while sink.write_all(&(count() as u32).to_le_bytes()).is_ok() {
        std::thread::sleep(std::time::Duration::from_millis(250));
    }
}
