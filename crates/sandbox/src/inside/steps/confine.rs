//! Takes from a host's init, and so from all that it starts, what a host must not have.

use std::io;

use landlock::{
    ABI, Access, AccessFs, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetStatus, Scope, path_beneath_rules,
};
use rustix::process::DumpableBehavior;
use rustix::thread::{CapabilitySet, CapabilitySets};

use super::root::Mounted;
use crate::error::{Setup, SetupError, Step};
use crate::sys;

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

/// The kernel's Landlock ABI, if hosts use it. The first one would forbid every rename between folders.
pub fn landlock_version() -> Option<u32> {
    Some(sys::landlock_abi()).filter(|abi| *abi >= 2)
}

/// Proof that nothing more can be taken away, so that commands may start.
pub(crate) struct Confined(());

impl Mounted {
    pub fn confine(self) -> Setup<Confined> {
        self.confine_as(rustix::process::geteuid().is_root())
    }

    /// `is_root` keeps what root keeps, whichever id this process has.
    pub fn confine_as(self, is_root: bool) -> Setup<Confined> {
        // A nested user namespace would hand every capability back, and with them most of the kernel.
        std::fs::write("/proc/sys/user/max_user_namespaces", "0").step("forbid nested user namespaces")?;
        // The commands have init's own id. This keeps them out of its memory and its descriptors.
        rustix::process::set_dumpable_behavior(DumpableBehavior::NotDumpable).step("shield a host's init")?;
        give_up_privilege(is_root)?;
        if landlock_version().is_some() {
            match landlock(&self.writable) {
                Ok(RulesetStatus::FullyEnforced | RulesetStatus::PartiallyEnforced) => {}
                Ok(RulesetStatus::NotEnforced) => {
                    return Err(SetupError::new("apply Landlock", "it had no effect"));
                }
                Err(error) => return Err(SetupError::new("apply Landlock", error)),
            }
        }
        super::seccomp::apply().map_err(|error| SetupError::new("apply the seccomp filter", error))?;
        Ok(Confined(()))
    }
}

impl Confined {
    /// gVisor's own kernel has no Landlock, and what a filter would shut off is not the machine's.
    pub fn under_gvisor() -> Setup<Self> {
        rustix::process::set_dumpable_behavior(DumpableBehavior::NotDumpable).step("shield a host's init")?;
        give_up_privilege(rustix::process::geteuid().is_root()).map(Self)
    }
}

fn give_up_privilege(is_root: bool) -> Setup<()> {
    drop_capabilities(if is_root { ROOT_KEEPS } else { CapabilitySet::empty() }).step("drop capabilities")?;
    rustix::thread::set_no_new_privs(true).step("set no_new_privs")
}

/// Lets a program that this process runs under another id than 0 have its capabilities.
pub(crate) fn pass_on_capabilities() -> io::Result<()> {
    let sets = rustix::thread::capabilities(None)?;
    rustix::thread::set_capabilities(None, CapabilitySets { inheritable: sets.permitted, ..sets })?;
    Ok(sets
        .permitted
        .iter()
        .try_for_each(|one| rustix::thread::configure_capability_in_ambient_set(one, true))?)
}

fn drop_capabilities(keep: CapabilitySet) -> io::Result<()> {
    for capability in (0..64).map(|bit| CapabilitySet::from_bits_retain(1 << bit)) {
        if !keep.contains(capability) {
            match rustix::thread::remove_capability_from_bounding_set(capability) {
                // Past the last one that this kernel has.
                Err(rustix::io::Errno::INVAL) => break,
                dropped => dropped?,
            }
        }
    }
    let sets = CapabilitySets { effective: keep, permitted: keep, inheritable: CapabilitySet::empty() };
    Ok(rustix::thread::set_capabilities(None, sets)?)
}

/// Applies Landlock as a second barrier behind the read-only mounts. It uses as much of it as the kernel has.
fn landlock(writable: &[std::path::PathBuf]) -> Result<RulesetStatus, landlock::RulesetError> {
    let writes = AccessFs::from_write(ABI::V3);
    let restricted = Ruleset::default()
        .handle_access(writes)?
        .scope(Scope::from_all(ABI::V6))?
        .create()?
        .add_rules(path_beneath_rules(writable, writes))?
        .add_rules(path_beneath_rules(["/dev", "/proc"], AccessFs::WriteFile | AccessFs::Truncate))?
        .restrict_self()?;
    Ok(restricted.ruleset)
}
