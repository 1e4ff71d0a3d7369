//! Gives a helper the range's ids and the range's limits.

use std::io;

use rustix::process::{DumpableBehavior, Gid, Resource, Rlimit, Uid};

/// Becomes id 0 of the range's user namespace, and gives up the operator's groups unless it `keeps_groups`.
pub(crate) fn take_range_identity(ids: &crate::Ids, keeps_groups: bool) -> io::Result<()> {
    if !keeps_groups {
        leave_groups(ids)?;
    }
    rustix::thread::set_thread_res_gid(Gid::ROOT, Gid::ROOT, Gid::ROOT)?;
    rustix::thread::set_thread_res_uid(Uid::ROOT, Uid::ROOT, Uid::ROOT)?;
    // A change of ids hands /proc/PID to the machine's root, and then no init's ids could be mapped.
    Ok(rustix::process::set_dumpable_behavior(DumpableBehavior::Dumpable)?)
}

/// With a single id the kernel refuses this, and the user's groups stay.
pub(crate) fn leave_groups(ids: &crate::Ids) -> io::Result<()> {
    if ids.count() > 1 {
        rustix::thread::set_thread_groups(&[])?;
    }
    Ok(())
}

/// Limits processes and threads, and forbids core dumps. A user namespace made under this limit is charged to
/// its maker, so it covers all hosts and users.
pub(crate) fn limit_tasks(most: u64) -> io::Result<()> {
    let most = Some(most.min(rustix::process::getrlimit(Resource::Nproc).maximum.unwrap_or(u64::MAX)));
    rustix::process::setrlimit(Resource::Nproc, Rlimit { current: most, maximum: most })?;
    // A core dump would go to this machine's own crash reporter. To the kernel, a limit of 1 forbids that.
    let core = Some(rustix::process::getrlimit(Resource::Core).maximum.map_or(1, |most| most.min(1)));
    Ok(rustix::process::setrlimit(Resource::Core, Rlimit { current: core, maximum: core })?)
}
