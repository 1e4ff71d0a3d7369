//! The system calls that no host may make.

use std::collections::BTreeMap;

use libc::c_long;
use seccompiler::{
    BpfProgram, Error, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule, sock_filter,
};

const REFUSED: &[c_long] = &[
    // io_uring makes sockets without passing this filter.
    libc::SYS_io_uring_setup,
    libc::SYS_io_uring_enter,
    libc::SYS_io_uring_register,
    // The operator's keyrings and the kernel's log are not in any namespace.
    libc::SYS_add_key,
    libc::SYS_keyctl,
    libc::SYS_request_key,
    libc::SYS_syslog,
    // Large parts of the kernel that no ordinary work needs.
    libc::SYS_bpf,
    libc::SYS_perf_event_open,
    libc::SYS_userfaultfd,
    libc::SYS_open_by_handle_at,
    // These already need a capability that no host has.
    libc::SYS_mount,
    libc::SYS_umount2,
    libc::SYS_pivot_root,
    libc::SYS_fsopen,
    libc::SYS_fspick,
    libc::SYS_open_tree,
    libc::SYS_move_mount,
    libc::SYS_mount_setattr,
    libc::SYS_setns,
];

/// Any other family, vsock above all, could go round the hub.
const FAMILIES: [i32; 5] = [libc::AF_UNIX, libc::AF_INET, libc::AF_INET6, libc::AF_NETLINK, libc::AF_PACKET];

/// ext4's `MOVE_EXT` and XFS's `SWAPEXT`, which defragment. They change a file's content and not its change time.
const EXTENT_SWAPS: [u64; 2] = [0xc028_660f, 0xc0c0_586d];

/// A call through another ABI, such as 32-bit x86, kills the process.
pub(crate) fn apply() -> Result<(), Error> {
    let argument = |index, op, value: u64| SeccompCondition::new(index, SeccompCmpArgLen::Dword, op, value);
    let mut refused: BTreeMap<_, _> = REFUSED.iter().map(|call| (*call, Vec::new())).collect();
    let typing: [u64; 2] = [libc::TIOCSTI as _, libc::TIOCLINUX as _];
    for request in typing.into_iter().chain(EXTENT_SWAPS) {
        let rule = SeccompRule::new(vec![argument(1, SeccompCmpOp::Eq, request)?])?;
        refused.entry(libc::SYS_ioctl).or_default().push(rule);
    }
    let others = FAMILIES.iter().map(|family| argument(0, SeccompCmpOp::Ne, *family as u64));
    let other_family = vec![SeccompRule::new(others.collect::<Result<_, _>>()?)?];
    let sockets = [libc::SYS_socket, libc::SYS_socketpair].map(|call| (call, other_family.clone()));
    install(&[refuse_x32(), compile(refused, libc::EPERM)?].concat())?;
    install(&compile(sockets.into(), libc::EAFNOSUPPORT)?)?;
    // Only a core limit of exactly 1 keeps a dump from the machine's crash reporter. So `ulimit -c 0`
    // succeeds, and changes nothing.
    let core = |index| argument(index, SeccompCmpOp::Eq, libc::RLIMIT_CORE as u64);
    let sets = SeccompCondition::new(2, SeccompCmpArgLen::Qword, SeccompCmpOp::Ne, 0)?;
    let limits = [
        (libc::SYS_setrlimit, vec![SeccompRule::new(vec![core(0)?])?]),
        (libc::SYS_prlimit64, vec![SeccompRule::new(vec![core(1)?, sets])?]),
    ];
    install(&compile(limits.into(), 0)?)
}

/// Makes each call that changes an owner or a user succeed, and do nothing.
pub(crate) fn pretend_to_have_users() -> Result<(), Error> {
    let calls = [
        #[cfg(target_arch = "x86_64")]
        libc::SYS_chown,
        #[cfg(target_arch = "x86_64")]
        libc::SYS_lchown,
        libc::SYS_fchown,
        libc::SYS_fchownat,
        libc::SYS_setgid,
        libc::SYS_setgroups,
        libc::SYS_setregid,
        libc::SYS_setresgid,
        libc::SYS_setresuid,
        libc::SYS_setreuid,
        libc::SYS_setuid,
    ];
    install(&compile(calls.map(|call| (call, Vec::new())).into(), 0)?)
}

/// The library's own way would also set `no_new_privs`.
fn install(program: &[sock_filter]) -> Result<(), Error> {
    let plain = |op: &sock_filter| libc::sock_filter { code: op.code, jt: op.jt, jf: op.jf, k: op.k };
    crate::sys::filter(&Vec::from_iter(program.iter().map(plain))).map_err(Error::Seccomp)
}

fn compile(rules: BTreeMap<i64, Vec<SeccompRule>>, errno: i32) -> Result<BpfProgram, Error> {
    let arch = std::env::consts::ARCH.try_into()?;
    Ok(SeccompFilter::new(rules, SeccompAction::Allow, SeccompAction::Errno(errno as u32), arch)?
        .try_into()?)
}

/// The x32 ABI reports x86-64 as its architecture, and sets a high bit in the call's number.
fn refuse_x32() -> BpfProgram {
    let op = |code: u32, k, jf| sock_filter { code: code as u16, jt: 0, jf, k };
    vec![
        op(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0),
        op(libc::BPF_JMP | libc::BPF_JGE, 0x4000_0000, 1),
        op(libc::BPF_RET, libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32, 0),
    ]
}

/// From now on each exec waits for whoever holds the descriptor. [`apply`] has shut out the other ABIs.
pub(crate) fn report_execs() -> std::io::Result<std::os::fd::OwnedFd> {
    let op = |code: u32, k, jt| libc::sock_filter { code: code as u16, jt, jf: 0, k };
    crate::sys::filter_with_listener(&[
        op(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0),
        op(libc::BPF_JMP | libc::BPF_JEQ, libc::SYS_execve as u32, 2),
        op(libc::BPF_JMP | libc::BPF_JEQ, libc::SYS_execveat as u32, 1),
        op(libc::BPF_RET, libc::SECCOMP_RET_ALLOW, 0),
        op(libc::BPF_RET, libc::SECCOMP_RET_USER_NOTIF, 0),
    ])
}
