//! Gives a host on an image what its compose file has asked for.

use rustix::process::{Resource, Rlimit, getrlimit};
use rustix::thread::{CapabilitySet, CpuSet};

use crate::error::{Setup, Step};
use crate::spec::{HostSpec, Powers};

/// What root keeps: enough to manage its own files, users and processes. It cannot mount, change the
/// network or trace its init.
pub(crate) const ROOT_KEEPS: CapabilitySet = CapabilitySet::CHOWN
    .union(CapabilitySet::DAC_OVERRIDE)
    .union(CapabilitySet::FOWNER)
    .union(CapabilitySet::FSETID)
    .union(CapabilitySet::KILL)
    .union(CapabilitySet::SETGID)
    .union(CapabilitySet::SETUID)
    .union(CapabilitySet::SETPCAP)
    .union(CapabilitySet::NET_BIND_SERVICE)
    .union(CapabilitySet::NET_RAW)
    .union(CapabilitySet::SYS_CHROOT)
    .union(CapabilitySet::AUDIT_WRITE);

/// On an image, root has those of a usual container. It can make no device even so.
const OF_A_CONTAINER: CapabilitySet = ROOT_KEEPS.union(CapabilitySet::SETFCAP).union(CapabilitySet::MKNOD);

/// The most that any host can have. Each acts only within its own namespaces. Its init is out of reach even of
/// `SYS_PTRACE`, since that program was loaded outside them. `SYS_RESOURCE` would lift the ban on user namespaces.
pub(crate) const MOST: CapabilitySet = OF_A_CONTAINER
    .union(CapabilitySet::DAC_READ_SEARCH)
    .union(CapabilitySet::IPC_LOCK)
    .union(CapabilitySet::IPC_OWNER)
    .union(CapabilitySet::LEASE)
    .union(CapabilitySet::NET_ADMIN)
    .union(CapabilitySet::NET_BROADCAST)
    .union(CapabilitySet::SYS_NICE)
    .union(CapabilitySet::SYS_PTRACE);

const RESOURCES: [(&str, Resource); 14] = [
    ("as", Resource::As),
    ("cpu", Resource::Cpu),
    ("data", Resource::Data),
    ("fsize", Resource::Fsize),
    ("locks", Resource::Locks),
    ("memlock", Resource::Memlock),
    ("msgqueue", Resource::Msgqueue),
    ("nice", Resource::Nice),
    ("nofile", Resource::Nofile),
    ("nproc", Resource::Nproc),
    ("rss", Resource::Rss),
    ("rtprio", Resource::Rtprio),
    ("sigpending", Resource::Sigpending),
    ("stack", Resource::Stack),
];

fn of(host: &HostSpec) -> Option<&Powers> {
    host.image.as_ref().map(|image| &image.powers)
}

/// The capabilities that root has in the host. As under Docker, a name counts for more than `ALL`.
pub(crate) fn capabilities(host: &HostSpec) -> CapabilitySet {
    of(host).map_or(ROOT_KEEPS, |powers| chosen(&powers.added, &powers.dropped))
}

fn chosen(added: &[String], dropped: &[String]) -> CapabilitySet {
    let named = |names: &[String]| {
        CapabilitySet::from_iter(names.iter().filter_map(|name| CapabilitySet::from_name(name)))
    };
    let set = match [added, dropped].map(|names| names.iter().any(|name| name == "ALL")) {
        [true, _] => MOST - named(dropped),
        [_, true] => named(added),
        _ => (OF_A_CONTAINER - named(dropped)) | named(added),
    };
    set & MOST
}

/// Whether set-id programs and the capabilities of files work in the host.
pub(crate) fn may_gain_privileges(host: &HostSpec) -> bool {
    of(host).is_some_and(|powers| !powers.gains_no_privileges)
}

/// The limits of each command. None can be above the operator's own.
pub(crate) fn limits(host: &HostSpec) -> Vec<(Resource, Rlimit)> {
    let limit = |(name, soft, hard): &(String, u64, u64)| {
        let (_, resource) = RESOURCES.into_iter().find(|(own, _)| own == name)?;
        let hard = getrlimit(resource).maximum.unwrap_or(u64::MAX).min(*hard);
        Some((resource, Rlimit { current: Some(hard.min(*soft)), maximum: Some(hard) }))
    };
    of(host).into_iter().flat_map(|powers| &powers.limits).filter_map(limit).collect()
}

/// Applies the host's settings, and picks its processors. Call it in its namespaces, before it is confined.
pub(crate) fn tune(host: &HostSpec) -> Setup<()> {
    let Some(Powers { settings, processors, .. }) = of(host) else { return Ok(()) };
    for (path, value) in settings {
        let file = std::path::Path::new("/proc/sys").join(path);
        std::fs::write(&file, value).step(format_args!("set {}", file.display()))?;
    }
    if processors.is_empty() {
        return Ok(());
    }
    let mut set = CpuSet::new();
    processors.iter().filter(|number| **number < CpuSet::MAX_CPU).for_each(|number| set.set(*number));
    rustix::thread::sched_setaffinity(None, &set).step("use the processors of its `cpuset`")
}

#[test]
fn a_compose_file_can_add_only_what_acts_within_the_host() {
    let names = |all: &str| Vec::from_iter(all.split_whitespace().map(str::to_owned));
    let set = |added, dropped| chosen(&names(added), &names(dropped));
    assert_eq!(set("SYS_PTRACE SYS_ADMIN SYS_RESOURCE", "ALL"), CapabilitySet::SYS_PTRACE);
    assert_eq!(set("ALL", "NET_RAW"), MOST - CapabilitySet::NET_RAW);
    assert_eq!(set("", "CHOWN") | CapabilitySet::CHOWN, set("", ""));
    assert!(!MOST.intersects(CapabilitySet::SYS_ADMIN | CapabilitySet::SYS_RESOURCE));
}
