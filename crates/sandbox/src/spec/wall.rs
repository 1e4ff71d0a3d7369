//! What stands between a host and this machine's kernel, in the tiers that give it a kernel of its own.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::View;

/// Where QEMU finds the VM's kernel, its initramfs and the KVM device.
pub(crate) const KERNEL: &str = "/boot/kernel";

pub(crate) const INITRAMFS: &str = "/boot/initramfs";

pub(crate) const KVM: &str = "/dev/kvm";

/// Which kernel of its own a host has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Tier {
    Gvisor,
    Kvm,
    Emulated,
}

/// The runtime of one host's guest, and what that needs.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Wall {
    pub(crate) tier: Tier,
    /// runsc or QEMU.
    pub(crate) program: PathBuf,
    /// What that program sees, beside the host's files.
    pub(crate) view: View,
    /// What starts the guest.
    pub(crate) command: Vec<String>,
    /// For a VM: its memory in bytes, and its processes.
    pub(crate) memory: u64,
    pub(crate) tasks: u64,
}

impl Wall {
    /// In a VM the host's ids start here, so that none is the guest kernel's root.
    pub(crate) fn first_id(&self) -> u32 {
        if self.tier == Tier::Gvisor { 0 } else { 100_000 }
    }
}
