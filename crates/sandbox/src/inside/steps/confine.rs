//! Takes from a host's init, and so from all that it starts, what a host must not have.

use std::io;

use landlock::{
    ABI, Access, AccessFs, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetStatus, Scope, path_beneath_rules,
};
use rustix::process::DumpableBehavior;
use rustix::thread::{CapabilitySet, CapabilitySets};

use super::powers::{self, ROOT_KEEPS};
use super::root::Mounted;
use crate::error::{Setup, SetupError, Step};
use crate::spec::HostSpec;
use crate::sys;

/// The kernel's Landlock ABI, if hosts use it. The first one would forbid every rename between folders.
pub fn landlock_version() -> Option<u32> {
    Some(sys::landlock_abi()).filter(|abi| *abi >= 2)
}

/// Proof that nothing more can be taken from the commands, so that they may start.
pub(crate) struct Confined {
    /// What the init itself keeps, to start commands as any user and to end them.
    own: CapabilitySet,
}

impl Mounted {
    pub fn confine(self, host: &HostSpec) -> Setup<Confined> {
        self.restrict(powers::may_gain_privileges(host))?;
        if host.image.as_ref().is_some_and(|image| image.powers.pretends_to_have_users) {
            super::seccomp::pretend_to_have_users()
                .map_err(|error| SetupError::new("apply the seccomp filter", error))?;
        }
        Confined::with(host)
    }

    /// For a warden. `is_root` keeps what root keeps, whichever id this process has.
    pub fn confine_as(self, is_root: bool) -> Setup<Confined> {
        self.restrict(false)?;
        let own = if is_root { ROOT_KEEPS } else { CapabilitySet::empty() };
        limit_capabilities(own, own).step("drop capabilities").map(|()| Confined { own })
    }

    /// This comes before the capabilities go, since without `no_new_privs` the kernel asks for one of them.
    fn restrict(self, may_gain_privileges: bool) -> Setup<()> {
        // A nested user namespace would hand every capability back, and with them most of the kernel.
        std::fs::write("/proc/sys/user/max_user_namespaces", "0").step("forbid nested user namespaces")?;
        // The commands have init's own id. This keeps them out of its memory and its descriptors.
        rustix::process::set_dumpable_behavior(DumpableBehavior::NotDumpable).step("shield a host's init")?;
        if !may_gain_privileges {
            rustix::thread::set_no_new_privs(true).step("set no_new_privs")?;
        }
        if landlock_version().is_some() {
            match landlock(&self.writable) {
                Ok(RulesetStatus::FullyEnforced | RulesetStatus::PartiallyEnforced) => {}
                Ok(RulesetStatus::NotEnforced) => {
                    return Err(SetupError::new("apply Landlock", "it had no effect"));
                }
                Err(error) => return Err(SetupError::new("apply Landlock", error)),
            }
        }
        super::seccomp::apply().map_err(|error| SetupError::new("apply the seccomp filter", error))
    }
}

impl Confined {
    /// gVisor's own kernel has no Landlock, and what a filter would shut off is not the machine's.
    pub fn under_gvisor(host: &HostSpec) -> Setup<Self> {
        rustix::process::set_dumpable_behavior(DumpableBehavior::NotDumpable).step("shield a host's init")?;
        rustix::thread::set_no_new_privs(true).step("set no_new_privs")?;
        Self::with(host)
    }

    fn with(host: &HostSpec) -> Setup<Self> {
        let (of_commands, own) = match rustix::process::geteuid().is_root() {
            true => (powers::capabilities(host), powers::capabilities(host) | ROOT_KEEPS),
            false => (CapabilitySet::empty(), CapabilitySet::empty()),
        };
        // The filter that reports programs may be yet to come, and takes this where privileges can be gained.
        let for_now = if powers::may_gain_privileges(host) { own | CapabilitySet::SYS_ADMIN } else { own };
        limit_capabilities(of_commands, for_now).step("drop capabilities").map(|()| Self { own })
    }

    /// Call it before a command starts.
    pub fn finish(&self) -> Setup<()> {
        keep_only(self.own).step("drop capabilities")
    }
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

/// No program that this process runs can have more than `bounds`.
fn limit_capabilities(bounds: CapabilitySet, own: CapabilitySet) -> io::Result<()> {
    for capability in (0..64).map(|bit| CapabilitySet::from_bits_retain(1 << bit)) {
        if !bounds.contains(capability) {
            match rustix::thread::remove_capability_from_bounding_set(capability) {
                // Past the last one that this kernel has.
                Err(rustix::io::Errno::INVAL) => break,
                dropped => dropped?,
            }
        }
    }
    keep_only(own)
}

fn keep_only(own: CapabilitySet) -> io::Result<()> {
    let sets = CapabilitySets { effective: own, permitted: own, inheritable: CapabilitySet::empty() };
    Ok(rustix::thread::set_capabilities(None, sets)?)
}

/// Applies Landlock as a second barrier behind the read-only mounts. It uses as much of it as the kernel has.
fn landlock(writable: &[std::path::PathBuf]) -> Result<RulesetStatus, landlock::RulesetError> {
    let writes = AccessFs::from_write(ABI::V3);
    let restricted = Ruleset::default()
        .handle_access(writes)?
        .scope(Scope::from_all(ABI::V6))?
        .create()?
        .no_new_privs(false)
        .add_rules(path_beneath_rules(writable, writes))?
        .add_rules(path_beneath_rules(["/dev", "/proc"], AccessFs::WriteFile | AccessFs::Truncate))?
        .restrict_self()?;
    Ok(restricted.ruleset)
}
