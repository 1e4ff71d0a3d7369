//! Finds a tier's runtime, and makes the [`Wall`] of one host.

use std::path::{Path, PathBuf};

use super::own_binary::find_own_binary;
use super::{initramfs, kernel};
use crate::error::{Setup, SetupError, Step};
use crate::spec::{GUEST_NAME, INITRAMFS, Ids, KERNEL, KVM, Tier, View, Wall};
use crate::supervisor::{Installation, on_path};

/// runsc runs its kernel as this user.
const NOBODY: u32 = 65_534;

impl Wall {
    /// Adds to the host's own `view` what its guest needs there. `scratch` is a folder of the run's.
    pub fn gather(
        tier: Tier,
        host: &mut View,
        ids: &Ids,
        scratch: &Path,
        memory: u64,
        tasks: u64,
    ) -> Setup<Self> {
        let (program, kernel) = Self::runtime(tier)?;
        let (mut view, binary) = (View::system(), find_own_binary()?);
        Installation::find(program.to_str(), &mut view);
        match kernel {
            None if ids.count() <= NOBODY => {
                return Err(SetupError::new(
                    "use runsc",
                    "it needs 65,536 subordinate ids; `proofrange doctor` says how to get them",
                ));
            }
            None => binary.show(host),
            Some(kernel) => {
                let initramfs = scratch.join("initramfs");
                if !initramfs.exists() {
                    initramfs::write(&initramfs, &binary, &kernel.modules)
                        .step("write the VM's initramfs")?;
                }
                view.mount_at(
                    Path::new(INITRAMFS),
                    initramfs.canonicalize().step("find the VM's initramfs")?,
                );
                view.mount_at(Path::new(KERNEL), kernel.image);
            }
        }
        let command = [binary.command(), vec![GUEST_NAME.to_owned()]].concat();
        Ok(Self { tier, program, view, command, memory, tasks })
    }

    /// The paths of the tier's runtime, and of a VM's kernel.
    pub fn files(tier: Tier) -> Setup<Vec<PathBuf>> {
        Self::runtime(tier)
            .map(|(program, kernel)| [program].into_iter().chain(kernel.map(|one| one.image)).collect())
    }

    fn runtime(tier: Tier) -> Setup<(PathBuf, Option<kernel::Kernel>)> {
        let name = if tier == Tier::Gvisor {
            "runsc".to_owned()
        } else {
            format!("qemu-system-{}", std::env::consts::ARCH)
        };
        let program =
            on_path(&name).ok_or_else(|| SetupError::new(format!("use {name}"), "it is not on the PATH"))?;
        if tier == Tier::Kvm {
            let allowed = rustix::fs::access(KVM, rustix::fs::Access::READ_OK | rustix::fs::Access::WRITE_OK);
            allowed.map_err(|error| {
                SetupError::new(format!("open {KVM}"), format!("{error}; `vm-emulated` needs no KVM"))
            })?;
        }
        let kernel = (tier != Tier::Gvisor).then(kernel::Kernel::find).transpose();
        Ok((program, kernel.map_err(|cause| SetupError::new("find a kernel for the VM", cause))?))
    }
}
