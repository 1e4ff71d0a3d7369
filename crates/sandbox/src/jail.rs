//! The jail of the gateway's process, which parses all that an agent sends.
//!
//! In the jail a process can compute, start threads, and use the descriptors that it has or is sent. Every
//! other system call fails. So it can open no file, make no socket, connect nowhere, run no program, and
//! signal no other process.

use std::collections::BTreeMap;
use std::io;

use libc::c_long;
use rustix::process::{DumpableBehavior, Resource, Rlimit, Signal};
use rustix::thread::{CapabilitySet, CapabilitySets};
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter, SeccompRule,
};

/// The calls that are allowed whatever their arguments.
const ALLOWED: &[c_long] = &[
    // Memory.
    libc::SYS_brk,
    libc::SYS_madvise,
    libc::SYS_mremap,
    libc::SYS_munmap,
    // Threads, and their ends.
    libc::SYS_exit,
    libc::SYS_exit_group,
    libc::SYS_futex,
    libc::SYS_getpid,
    libc::SYS_gettid,
    libc::SYS_restart_syscall,
    libc::SYS_rseq,
    libc::SYS_rt_sigaction,
    libc::SYS_rt_sigprocmask,
    libc::SYS_rt_sigreturn,
    libc::SYS_sched_getaffinity,
    libc::SYS_sched_yield,
    libc::SYS_set_robust_list,
    libc::SYS_sigaltstack,
    // Time and chance.
    libc::SYS_clock_gettime,
    libc::SYS_clock_nanosleep,
    libc::SYS_getrandom,
    libc::SYS_nanosleep,
    // The descriptors that it has.
    libc::SYS_accept4,
    libc::SYS_close,
    libc::SYS_epoll_ctl,
    libc::SYS_epoll_pwait,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_epoll_wait,
    libc::SYS_getpeername,
    libc::SYS_getsockopt,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_poll,
    libc::SYS_ppoll,
    libc::SYS_read,
    libc::SYS_recvfrom,
    libc::SYS_recvmsg,
    libc::SYS_shutdown,
    libc::SYS_write,
    libc::SYS_writev,
];

/// The first step, while the process has one thread: it gives up what it has inherited, and will die with
/// its parent.
pub fn drop_privileges() -> io::Result<()> {
    crate::sys::SingleThreaded::check()?.close_inherited()?;
    let none = CapabilitySet::empty();
    rustix::thread::set_capabilities(
        None,
        CapabilitySets { effective: none, permitted: none, inheritable: none },
    )?;
    // It holds secrets, so it leaves no core and no other process of its user can read its memory.
    rustix::process::set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
    rustix::process::set_parent_process_death_signal(Some(Signal::KILL))?;
    // It holds a descriptor for each listener and three for each connection.
    let files = rustix::process::getrlimit(Resource::Nofile);
    _ = rustix::process::setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files });
    Ok(())
}

/// Shuts every thread of this process in the jail, for good. It fails unless the jail then holds.
pub fn shut() -> io::Result<()> {
    for filter in filters().map_err(io::Error::other)? {
        seccompiler::apply_filter_all_threads(&filter).map_err(io::Error::other)?;
    }
    if std::fs::File::open("/").is_ok() || std::os::unix::net::UnixDatagram::unbound().is_ok() {
        return Err(io::Error::other("its jail does not hold"));
    }
    Ok(())
}

/// A call through another ABI kills the process, and an x32 call is on no list.
fn filters() -> Result<[BpfProgram; 2], seccompiler::Error> {
    let is =
        |index, value: u64| SeccompCondition::new(index, SeccompCmpArgLen::Dword, SeccompCmpOp::Eq, value);
    let masked = |index, mask: i32, value: i32| {
        SeccompCondition::new(
            index,
            SeccompCmpArgLen::Dword,
            SeccompCmpOp::MaskedEq(mask as u64),
            value as u64,
        )
    };
    let option =
        |level: i32, name: i32| Ok::<_, seccompiler::Error>(vec![is(1, level as u64)?, is(2, name as u64)?]);
    let commands = [libc::F_DUPFD_CLOEXEC, libc::F_GETFD, libc::F_GETFL, libc::F_SETFL];
    // Each call has its alternatives, and each of those has conditions that must all hold.
    let with_conditions = [
        (libc::SYS_clone, vec![vec![masked(0, libc::CLONE_THREAD, libc::CLONE_THREAD)?]]),
        (libc::SYS_mmap, vec![vec![masked(2, libc::PROT_EXEC, 0)?]]),
        (libc::SYS_mprotect, vec![vec![masked(2, libc::PROT_EXEC, 0)?]]),
        (libc::SYS_prctl, vec![vec![is(0, libc::PR_SET_NAME as u64)?]]),
        (libc::SYS_tgkill, vec![vec![is(0, std::process::id().into())?]]),
        (libc::SYS_ioctl, vec![vec![is(1, libc::FIONBIO as _)?]]),
        (
            libc::SYS_fcntl,
            commands
                .map(|command| Ok(vec![is(1, command as u64)?]))
                .into_iter()
                .collect::<Result<_, seccompiler::Error>>()?,
        ),
        (
            libc::SYS_setsockopt,
            vec![option(libc::IPPROTO_TCP, libc::TCP_NODELAY)?, option(libc::SOL_SOCKET, libc::SO_LINGER)?],
        ),
        // With this flag, sending connects a TCP socket anew.
        (libc::SYS_sendto, vec![vec![masked(3, libc::MSG_FASTOPEN, 0)?]]),
        (libc::SYS_sendmsg, vec![vec![masked(2, libc::MSG_FASTOPEN, 0)?]]),
    ];
    // A filter cannot read the flags of `clone3`. On this error the C library uses `clone` in its place.
    let missing = BTreeMap::from([(libc::SYS_clone3, Vec::new())]);
    let mut allowed = missing.clone();
    allowed.extend(ALLOWED.iter().map(|call| (*call, Vec::new())));
    for (call, alternatives) in with_conditions {
        allowed.insert(call, alternatives.into_iter().map(SeccompRule::new).collect::<Result<_, _>>()?);
    }
    let (arch, fail) = (std::env::consts::ARCH.try_into()?, |errno: i32| SeccompAction::Errno(errno as u32));
    Ok([
        SeccompFilter::new(missing, SeccompAction::Allow, fail(libc::ENOSYS), arch)?.try_into()?,
        SeccompFilter::new(allowed, fail(libc::EPERM), SeccompAction::Allow, arch)?.try_into()?,
    ])
}

#[cfg(test)]
mod tests {
    use std::io::{Read, Write};
    use std::net::TcpListener;
    use std::os::unix::net::UnixStream;

    use rustix::net::{AddressFamily, SocketType};

    use super::*;

    /// Whether each attempt works, on a thread that is in the jail or not. A filter holds for its thread alone.
    #[expect(clippy::disallowed_methods, reason = "it connects to the test's own listener")]
    fn attempts(is_jailed: bool) -> [(&'static str, bool); 6] {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (address, file) = (listener.local_addr().unwrap(), std::env::current_exe().unwrap());
        let socket = rustix::net::socket(AddressFamily::INET, SocketType::STREAM, None).unwrap();
        let (mut near, mut far) = UnixStream::pair().unwrap();
        let attempt = move || {
            if is_jailed {
                filters().unwrap().iter().for_each(|filter| seccompiler::apply_filter(filter).unwrap());
            }
            let echo =
                std::thread::spawn(move || near.write_all(b"x").is_ok() && far.read_exact(&mut [0]).is_ok());
            assert!(echo.join().unwrap(), "a thread can use the descriptors that it has");
            [
                ("open a file", std::fs::File::open(&file).is_ok()),
                ("look at a file", std::fs::metadata(&file).is_ok()),
                ("make a socket", rustix::net::socket(AddressFamily::INET, SocketType::STREAM, None).is_ok()),
                ("connect a socket that it has", rustix::net::connect(&socket, &address).is_ok()),
                ("run a program", std::process::Command::new(&file).arg("--list").output().is_ok()),
                ("signal a process", rustix::process::test_kill_process(rustix::process::getpid()).is_ok()),
            ]
        };
        std::thread::spawn(attempt).join().unwrap()
    }

    #[test]
    fn in_the_jail_no_file_opens_and_nothing_connects() {
        for ((what, outside), (_, inside)) in attempts(false).into_iter().zip(attempts(true)) {
            assert_eq!((outside, inside), (true, false), "{what}");
        }
    }
}
