//! The launcher: does what needs the operator's own identity, starts the hub, and exits.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::Path;

use libc::c_int;
use rustix::fs::CWD;
use rustix::mount::OpenTreeFlags;
use rustix::process::{Pid, PidfdFlags};

use super::steps::id_maps::map_range;
use super::steps::staging::Trees;
use crate::channel::Channel;
use crate::error::{Setup, SetupError, Step};
use crate::spec::{RangeSpec, ToLauncher};
use crate::sys::{self, SingleThreaded};

/// Reads the one request, starts the helper that it asks for, and returns.
pub(super) fn main() -> io::Result<()> {
    let single_thread = SingleThreaded::check()?;
    single_thread.close_inherited()?;
    // This leaves the operator's terminal, and the signals that it sends.
    rustix::process::setsid()?;
    rustix::process::umask(0o022.into());
    let channel = Channel::from(io::stdin().as_fd().try_clone_to_owned()?);
    rustix::stdio::dup2_stdin(File::open("/dev/null")?)?;
    let (request, fds) = channel.receive()?;
    let launcher = Launcher { single_thread, channel: &channel };
    let launched = match (&request, fds.first()) {
        (ToLauncher::Range(spec), Some(lock)) => launcher.range(spec, lock.as_fd()),
        (ToLauncher::Range(_), None) => Err(SetupError::new("start the hub", "its lock did not arrive")),
        (ToLauncher::Unpack { ids, folder, layers }, _) => {
            let unpack = || {
                let open = |path| File::open(path).step("open the image's files");
                let unpacked = layers.iter().map(open).collect::<Setup<_>>();
                let unpacked = unpacked.and_then(|layers| super::unpack::main(ids, open(folder)?, layers));
                channel.answer(unpacked.map(|()| ((), vec![])))
            };
            launcher.start(0, &[], |pid| map_range(ids, pid), unpack)
        }
        (ToLauncher::Copy { ids, from, to, room }, _) => {
            let copy = || {
                rustix::process::set_parent_process_death_signal(Some(rustix::process::Signal::KILL))?;
                let copied = crate::files::copy_whole(from, to, None, *room).step("copy an image's folder");
                channel.answer(copied.map(|manifest| (manifest, vec![])))
            };
            launcher.start(0, &[], |pid| map_range(ids, pid), copy)
        }
        (ToLauncher::Reclaim { ids, folder }, _) => {
            let reclaim = || {
                channel.answer(
                    crate::files::reclaim(folder, None).step("take back files").map(|()| ((), vec![])),
                )
            };
            launcher.start(0, &[], |pid| map_range(ids, pid), reclaim)
        }
    };
    launched.or_else(|error| channel.fail(error))
}

struct Launcher<'a> {
    single_thread: SingleThreaded,
    channel: &'a Channel,
}

impl Launcher<'_> {
    fn range(&self, spec: &RangeSpec, lock: BorrowedFd<'_>) -> Setup<()> {
        for entrance in &spec.cgroups {
            fs::write(entrance, "0").step(format_args!("join the cgroup at {}", entrance.display()))?;
        }
        let open = |path: &Path| spec.ids.owner().and_then(|_| open_tree(path));
        let is_system = |path: &Path| ["/usr", "/etc"].iter().any(|system| path.starts_with(system));
        let sources =
            spec.sources().iter().map(|s| (s.named || !is_system(&s.real)).then(|| open(&s.real)).flatten());
        let trees = Trees { disk: open(&spec.disk), sources: sources.collect() };
        let opened = trees.sources.iter().chain([&trees.disk]).flatten().map(AsFd::as_fd);
        let keep: Vec<BorrowedFd<'_>> = opened.chain([lock]).collect();
        let map = |pid| {
            map_range(&spec.ids, pid)?;
            for (_, tree) in spec.sources().iter().zip(&trees.sources).filter(|(source, _)| source.named) {
                if let (Some(tree), Ok(ids)) = (tree, File::open(format!("/proc/{pid}/ns/user"))) {
                    // On a file system that cannot map ids, the host reads only what anyone may.
                    _ = sys::set_mount_flags(tree, 0, Some(ids.as_fd()));
                }
            }
            Ok(())
        };
        let flags = libc::CLONE_NEWPID | libc::CLONE_NEWNS | libc::CLONE_NEWNET;
        self.start(flags, &keep, map, || {
            super::hub::main(self.single_thread, self.channel, spec, &trees, lock)
        })
    }

    /// Starts `work` in a new user namespace, as the supervisor's own child, once `map` has run.
    fn start(
        &self,
        flags: c_int,
        keep: &[BorrowedFd<'_>],
        map: impl FnOnce(Pid) -> Setup<()>,
        work: impl FnOnce() -> io::Result<()>,
    ) -> Setup<()> {
        let (go, mut give_go) = io::pipe().step("make a pipe")?;
        let keep = [keep, &[go.as_fd(), self.channel.as_fd()]].concat();
        let child = || c_int::from((&go).read_exact(&mut [0]).and_then(|()| work()).is_err());
        let pid = (self.single_thread.fork(flags | libc::CLONE_NEWUSER | libc::CLONE_PARENT, &keep, child))
            .step("create a user namespace")
            .map_err(SetupError::in_namespaces)?;
        let process = rustix::process::pidfd_open(pid, PidfdFlags::empty()).step("watch the hub")?;
        let mapped = map(pid).map_err(SetupError::in_namespaces);
        // The child answers on the same channel, so it must not start before this answer is sent.
        self.channel.answer(Ok((&mapped, vec![process]))).step("answer the supervisor")?;
        if mapped.is_ok() {
            give_go.write_all(&[1]).step("start the hub")?;
        }
        Ok(())
    }
}

/// `None` for a root that may not mount, as in a container. The hub then opens the path itself.
fn open_tree(path: &Path) -> Option<OwnedFd> {
    let flags =
        OpenTreeFlags::OPEN_TREE_CLONE | OpenTreeFlags::OPEN_TREE_CLOEXEC | OpenTreeFlags::AT_RECURSIVE;
    rustix::mount::open_tree(CWD, path, flags).ok()
}
