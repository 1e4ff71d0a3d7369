//! Raw system calls that no safe wrapper offers.

use std::io;
use std::mem::{MaybeUninit, size_of};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::Duration;

use libc::{c_int, c_long};
use rustix::process::Pid;

fn checked<T: Into<c_long> + Copy>(result: T) -> io::Result<T> {
    if result.into() < 0 { Err(io::Error::last_os_error()) } else { Ok(result) }
}

/// Proof that this process is a helper, which never starts a thread and so may fork and go on.
#[derive(Clone, Copy)]
pub(crate) struct SingleThreaded(());

impl SingleThreaded {
    pub fn check() -> io::Result<Self> {
        match std::fs::read_dir("/proc/self/task")?.count() {
            1 => Ok(Self(())),
            _ => Err(io::Error::other("the helper has more than one thread")),
        }
    }

    /// Runs `child` in a new process, made with the `CLONE_…` `flags`, which exits when it returns.
    /// The child has only the standard descriptors and those in `keep`.
    pub fn fork(
        self,
        flags: c_int,
        keep: &[BorrowedFd<'_>],
        child: impl FnOnce() -> c_int,
    ) -> io::Result<Pid> {
        let shared = libc::CLONE_VM | libc::CLONE_FILES | libc::CLONE_FS | libc::CLONE_THREAD;
        let flags = c_long::from(flags & !shared | libc::SIGCHLD);
        // SAFETY: with no shared memory and no new stack, this is `fork`. There is one thread, so the
        // child inherits no lock that another holds. `clone3` is not used, since containers refuse it.
        let pid = checked(unsafe { libc::syscall(libc::SYS_clone, flags, 0, 0, 0, 0) })?;
        if let Some(pid) = Pid::from_raw(pid as c_int) {
            return Ok(pid);
        }
        // SAFETY: the child never returns into the frames that own the other descriptors, and `child`
        // is trusted to use only those that its caller listed.
        let status = if unsafe { close_all_but(keep) }.is_ok() { child() } else { 1 };
        // SAFETY: always safe. It skips the exit handlers, which belong to the parent.
        unsafe { libc::_exit(status) }
    }

    /// For a process that has just started: closes what it inherited by accident.
    pub fn close_inherited(self) -> io::Result<()> {
        // SAFETY: a helper calls this before it opens anything, so no Rust value owns one of them.
        unsafe { close_all_but(&[]) }
    }
}

/// # Safety
/// Nothing may use or close the other descriptors afterwards.
unsafe fn close_all_but(keep: &[BorrowedFd<'_>]) -> io::Result<()> {
    let mut kept: Vec<RawFd> = keep.iter().map(AsRawFd::as_raw_fd).chain([RawFd::MAX]).collect();
    kept.sort_unstable();
    let mut first = 3;
    for fd in kept {
        if fd > first {
            // SAFETY: the caller has given these descriptors up.
            checked(unsafe { libc::syscall(libc::SYS_close_range, first, fd - 1, 0) })?;
        }
        first = first.max(fd.saturating_add(1));
    }
    Ok(())
}

/// Gives every signal its default action and unblocks it. Safe to call between fork and exec.
pub(crate) fn reset_signals() {
    // SAFETY: default actions run no code of ours, and the set is initialised before it is read.
    unsafe {
        (1..=64).for_each(|signal| _ = libc::signal(signal, libc::SIG_DFL));
        let mut none = MaybeUninit::uninit();
        libc::sigemptyset(none.as_mut_ptr());
        libc::sigprocmask(libc::SIG_SETMASK, none.as_ptr(), std::ptr::null_mut());
    }
}

/// Stops every process of this PID namespace but its init, which is the caller, or lets them go on.
pub(crate) fn pause_all(is_paused: bool) {
    if std::process::id() == 1 {
        // SAFETY: always safe. It fails only if there is no such process.
        unsafe { libc::kill(-1, if is_paused { libc::SIGSTOP } else { libc::SIGCONT }) };
    }
}

/// What all the threads of a process have used, to the nanosecond. `None` if there is no such process.
pub(crate) fn processor_time(pid: libc::pid_t) -> Option<Duration> {
    let (mut clock, mut time) = (0, libc::timespec { tv_sec: 0, tv_nsec: 0 });
    // SAFETY: each call writes only to the value that it is given.
    let is_read = unsafe {
        libc::clock_getcpuclockid(pid, &raw mut clock) == 0 && libc::clock_gettime(clock, &raw mut time) == 0
    };
    is_read.then(|| Duration::new(time.tv_sec as u64, time.tv_nsec as u32))
}

/// Lets the kernel reap this process's children.
pub(crate) fn ignore_children() {
    // SAFETY: ignoring a signal runs no code of ours.
    unsafe { libc::signal(libc::SIGCHLD, libc::SIG_IGN) };
}

/// A descriptor that becomes readable when a child has exited.
pub(crate) fn child_signals() -> io::Result<OwnedFd> {
    // SAFETY: the set is initialised before it is read, and nothing else owns the new descriptor.
    unsafe {
        let mut set = MaybeUninit::uninit();
        libc::sigemptyset(set.as_mut_ptr());
        libc::sigaddset(set.as_mut_ptr(), libc::SIGCHLD);
        checked(libc::sigprocmask(libc::SIG_BLOCK, set.as_ptr(), std::ptr::null_mut()))?;
        let fd = checked(libc::signalfd(-1, set.as_ptr(), libc::SFD_CLOEXEC | libc::SFD_NONBLOCK))?;
        Ok(OwnedFd::from_raw_fd(fd))
    }
}

/// Starts the command in a session of its own, with default signal handling.
/// With `terminal`, its standard input becomes its controlling terminal. With `user`, it takes that user, group and groups.
pub(crate) fn in_own_session(
    command: &mut Command,
    terminal: bool,
    user: Option<(u32, u32, Vec<u32>)>,
    limits: Vec<(rustix::process::Resource, rustix::process::Rlimit)>,
) {
    use rustix::process::{Gid, Uid};
    let user = user.map(|(uid, gid, groups)| {
        (Uid::from_raw(uid), Gid::from_raw(gid), groups.into_iter().map(Gid::from_raw).collect::<Vec<_>>())
    });
    let prepare = move || {
        reset_signals();
        // SAFETY: always safe. gVisor answers 0, which rustix would take for a process.
        checked(unsafe { libc::setsid() })?;
        if terminal {
            rustix::process::ioctl_tiocsctty(rustix::stdio::stdin())?;
        }
        if let Some((uid, gid, groups)) = &user {
            rustix::thread::set_thread_groups(groups)?;
            rustix::thread::set_thread_res_gid(*gid, *gid, *gid)?;
            rustix::thread::set_thread_res_uid(*uid, *uid, *uid)?;
        }
        Ok(limits.iter().try_for_each(|(resource, limit)| rustix::process::setrlimit(*resource, *limit))?)
    };
    // SAFETY: the closure makes only system calls; it takes no lock and allocates nothing.
    unsafe { command.pre_exec(prepare) };
}

/// Whether any process has the file open or mapped for writing, which is when the kernel refuses a lease on it.
pub(crate) fn is_open_for_writing(file: std::fs::File) -> bool {
    const F_SETSIG: c_int = 10;
    // SAFETY: both calls take a number, and act on a descriptor that is open. The lease ends when `file` is
    // dropped. A writer that comes meanwhile causes a signal, and this one is ignored by default.
    let leased = unsafe {
        checked(libc::fcntl(file.as_raw_fd(), F_SETSIG, libc::SIGURG))
            .and_then(|_| checked(libc::fcntl(file.as_raw_fd(), libc::F_SETLEASE, libc::F_RDLCK)))
    };
    leased.is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock)
}

/// Sets `MOUNT_ATTR_…` flags on the mount at `mount` and on all below it. With `ids`, it also maps
/// their owners through that user namespace.
pub(crate) fn set_mount_flags(mount: impl AsFd, flags: u64, ids: Option<BorrowedFd<'_>>) -> io::Result<()> {
    let attributes = libc::mount_attr {
        attr_set: flags | ids.map_or(0, |_| libc::MOUNT_ATTR_IDMAP),
        attr_clr: 0,
        propagation: 0,
        userns_fd: ids.map_or(0, |ids| ids.as_raw_fd() as u64),
    };
    let (fd, at) = (mount.as_fd().as_raw_fd(), libc::AT_EMPTY_PATH | libc::AT_RECURSIVE);
    let size = size_of::<libc::mount_attr>();
    // SAFETY: the path and the attributes outlive the call, and `size` is the attributes' own.
    checked(unsafe {
        libc::syscall(libc::SYS_mount_setattr, fd, c"".as_ptr(), at, &raw const attributes, size)
    })?;
    Ok(())
}

/// The highest Landlock ABI that the kernel has, or 0.
pub(crate) fn landlock_abi() -> u32 {
    const VERSION: u32 = 1;
    // SAFETY: with this flag the kernel reads no memory and makes no descriptor.
    u32::try_from(unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, 0_usize, 0_usize, VERSION) })
        .unwrap_or(0)
}

pub(crate) fn attach_filter(socket: impl AsFd, program: &[libc::sock_filter]) -> io::Result<()> {
    let program = libc::sock_fprog { len: program.len() as u16, filter: program.as_ptr().cast_mut() };
    let (fd, size) = (socket.as_fd().as_raw_fd(), size_of::<libc::sock_fprog>() as libc::socklen_t);
    // SAFETY: the kernel copies the program during the call, and does not write to it.
    checked(unsafe {
        libc::setsockopt(fd, libc::SOL_SOCKET, libc::SO_ATTACH_FILTER, (&raw const program).cast(), size)
    })?;
    Ok(())
}

pub(crate) fn bind_to_link(socket: impl AsFd, index: u32) -> io::Result<()> {
    let (fd, size) = (socket.as_fd().as_raw_fd(), size_of::<u32>() as libc::socklen_t);
    // SAFETY: the value outlives the call, and `size` is its own.
    checked(unsafe {
        libc::setsockopt(fd, libc::SOL_SOCKET, libc::SO_BINDTOIFINDEX, (&raw const index).cast(), size)
    })?;
    Ok(())
}

/// How many packets the kernel has dropped because this socket's queue was full.
pub fn dropped_packets(socket: impl AsFd) -> io::Result<u32> {
    let mut counters = [0_u32; 9];
    let (fd, mut size) = (socket.as_fd().as_raw_fd(), size_of_val(&counters) as libc::socklen_t);
    // SAFETY: the kernel writes at most `size` bytes, and any bytes are valid counters.
    checked(unsafe {
        libc::getsockopt(fd, libc::SOL_SOCKET, libc::SO_MEMINFO, counters.as_mut_ptr().cast(), &raw mut size)
    })?;
    let [.., drops] = counters;
    Ok(drops)
}

/// Takes one packet from a packet socket without waiting: its length, and where it came from.
pub(crate) fn receive_packet(socket: impl AsFd, buffer: &mut [u8]) -> io::Result<(usize, libc::sockaddr_ll)> {
    let (fd, mut size) = (socket.as_fd().as_raw_fd(), size_of::<libc::sockaddr_ll>() as libc::socklen_t);
    // SAFETY: all zeros is a valid address, and the kernel writes within the two lengths given.
    unsafe {
        let mut from: libc::sockaddr_ll = std::mem::zeroed();
        let (data, room) = (buffer.as_mut_ptr().cast(), buffer.len());
        let length =
            libc::recvfrom(fd, data, room, libc::MSG_DONTWAIT, (&raw mut from).cast(), &raw mut size);
        Ok((checked(length as c_long)? as usize, from))
    }
}

/// Installs a filter on this process's system calls.
pub(crate) fn filter(program: &[libc::sock_filter]) -> io::Result<()> {
    let program = libc::sock_fprog { len: program.len() as u16, filter: program.as_ptr().cast_mut() };
    // SAFETY: the kernel copies the program during the call.
    checked(unsafe { libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, 0, &raw const program) })
        .map(drop)
}

/// Installs a filter whose notifications come to the descriptor that this gives.
pub(crate) fn filter_with_listener(program: &[libc::sock_filter]) -> io::Result<OwnedFd> {
    let program = libc::sock_fprog { len: program.len() as u16, filter: program.as_ptr().cast_mut() };
    let install = |flags: libc::c_ulong| {
        let flags = flags | libc::SECCOMP_FILTER_FLAG_NEW_LISTENER;
        // SAFETY: the kernel copies the program during the call, and nothing else owns the new descriptor.
        unsafe {
            checked(libc::syscall(
                libc::SYS_seccomp,
                libc::SECCOMP_SET_MODE_FILTER,
                flags,
                &raw const program,
            ))
            .map(|fd| OwnedFd::from_raw_fd(fd as RawFd))
        }
    };
    // Since Linux 5.19, a signal does not interrupt a call that the listener has taken.
    install(libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV).or_else(|_| install(0))
}

/// `None` if its caller has died meanwhile.
pub(crate) fn receive_call(listener: impl AsFd) -> io::Result<Option<libc::seccomp_notif>> {
    // SAFETY: all zeros is a valid notification, and the request's number holds its size.
    let (result, call) = unsafe {
        let mut call: libc::seccomp_notif = std::mem::zeroed();
        (libc::ioctl(listener.as_fd().as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_RECV, &raw mut call), call)
    };
    match checked(result) {
        Err(error) if matches!(error.raw_os_error(), Some(libc::ENOENT | libc::EINTR)) => Ok(None),
        result => result.map(|_| Some(call)),
    }
}

/// Lets the call go on as it was made. That fails only if its caller has gone.
pub(crate) fn continue_call(listener: impl AsFd, id: u64) {
    let flags = libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32;
    let answer = libc::seccomp_notif_resp { id, val: 0, error: 0, flags };
    // SAFETY: the answer outlives the call, and the request's number holds its size.
    let send = || unsafe {
        libc::ioctl(listener.as_fd().as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, &raw const answer)
    };
    while checked(send()).is_err_and(|error| error.kind() == io::ErrorKind::Interrupted) {}
}

/// Fills `buffer` from another process's memory.
pub(crate) fn read_memory(pid: u32, address: u64, buffer: &mut [u8]) -> io::Result<()> {
    let here = libc::iovec { iov_base: buffer.as_mut_ptr().cast(), iov_len: buffer.len() };
    let there = libc::iovec { iov_base: address as *mut _, iov_len: buffer.len() };
    // SAFETY: the kernel writes within `buffer`, and checks the other address itself.
    let read =
        unsafe { libc::process_vm_readv(pid as libc::pid_t, &raw const here, 1, &raw const there, 1, 0) };
    (checked(read as c_long)? as usize == buffer.len())
        .then_some(())
        .ok_or(io::ErrorKind::UnexpectedEof.into())
}

/// Makes a packet socket send and receive on one link.
pub(crate) fn bind_packets(socket: impl AsFd, index: u32) -> io::Result<()> {
    // SAFETY: all zeros is a valid address, and the length given is its own.
    checked(unsafe {
        let mut address: libc::sockaddr_ll = std::mem::zeroed();
        (address.sll_family, address.sll_ifindex) = (libc::AF_PACKET as u16, index as c_int);
        libc::bind(
            socket.as_fd().as_raw_fd(),
            (&raw const address).cast(),
            size_of_val(&address) as libc::socklen_t,
        )
    })?;
    Ok(())
}

/// Makes the link send whole packets with their checksums, as a wire would carry them.
pub(crate) fn stop_offloading(socket: impl AsFd, link: &str) -> io::Result<()> {
    const SET_CHECKSUM_OFFLOAD: u32 = 0x17;
    let mut setting = [SET_CHECKSUM_OFFLOAD, 0];
    // SAFETY: all zeros is a valid request, whose name stays shorter than its field. The setting outlives the call.
    checked(unsafe {
        let mut request: libc::ifreq = std::mem::zeroed();
        request
            .ifr_name
            .iter_mut()
            .zip(link.bytes().take(libc::IFNAMSIZ - 1))
            .for_each(|(to, byte)| *to = byte as _);
        request.ifr_ifru.ifru_data = setting.as_mut_ptr().cast();
        libc::ioctl(socket.as_fd().as_raw_fd(), libc::SIOCETHTOOL as _, &raw mut request)
    })?;
    Ok(())
}

pub(crate) fn leave_user_namespace() -> io::Result<()> {
    // SAFETY: this flag changes no memory and no descriptor.
    checked(unsafe { libc::unshare(libc::CLONE_NEWUSER) }).map(drop)
}

/// A copy of a descriptor that this process may have been started with.
pub fn inherited(number: RawFd) -> io::Result<OwnedFd> {
    // SAFETY: the original is left as it is, and nothing else owns the copy.
    unsafe { checked(libc::fcntl(number, libc::F_DUPFD_CLOEXEC, 0)).map(|fd| OwnedFd::from_raw_fd(fd)) }
}
