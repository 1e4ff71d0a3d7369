//! The launcher: does what needs the operator's own identity, starts the hub, and exits.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use libc::c_int;
use rustix::fs::CWD;
use rustix::mount::OpenTreeFlags;
use rustix::process::{Gid, Pid, PidfdFlags};

use super::chores;
use super::steps::id_maps::map_range;
use super::steps::staging::Trees;
use crate::channel::Channel;
use crate::error::{Setup, SetupError, Step};
use crate::spec::{Ids, KVM, RangeSpec, ToLauncher};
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
        (ToLauncher::Range(_) | ToLauncher::Pack { .. }, None) => {
            Err(SetupError::new("start a helper", "its file did not arrive"))
        }
        (ToLauncher::Unpack { ids, below, draft, archives }, _) => {
            launcher.chore(ids, &[], || chores::unpack(ids, below, draft, archives))
        }
        (ToLauncher::Copy { ids, layers, from, to, room }, _) => {
            launcher.chore(ids, &[], || chores::copy(ids, layers, from, to, *room))
        }
        (ToLauncher::Pack { ids, tree, selection }, Some(out)) => launcher.chore(ids, &[out.as_fd()], || {
            chores::pack(ids, tree, selection, out.try_clone().step("open the archive")?)
        }),
        (ToLauncher::Reclaim { ids, folder }, _) => {
            launcher.chore(ids, &[], || crate::files::reclaim(folder, None).step("take back files"))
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
        if let Some(device) = spec.ids.owner().filter(|_| spec.uses_kvm).and(fs::metadata(KVM).ok()) {
            // Root is in no group, and the range's ids are not root's.
            let group = Some(Gid::from_raw(device.gid())).filter(|group| !group.is_root());
            rustix::thread::set_thread_groups(group.as_slice()).step("join the group of /dev/kvm")?;
        }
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

    /// Has a helper with these ids and with mounts of its own do `work`, and answer with the result.
    fn chore<T: serde::Serialize>(
        &self,
        ids: &Ids,
        keep: &[BorrowedFd<'_>],
        work: impl FnOnce() -> Setup<T>,
    ) -> Setup<()> {
        let answer = || self.channel.answer(work().map(|result| (result, Vec::new())));
        self.start(libc::CLONE_NEWNS, keep, |pid| map_range(ids, pid), answer)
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
