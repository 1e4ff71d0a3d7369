//! Why a machine refuses to build a range, and the narrowest fix.

use std::fs;
use std::path::{Path, PathBuf};

#[derive(Default)]
pub(crate) struct Machine {
    binary: PathBuf,
    apparmor_restricts: bool,
    unprivileged_disabled: bool,
    /// The kind of namespace whose `user.max_…` setting is zero.
    none_allowed: Option<&'static str>,
    proc_masked: bool,
    in_container: bool,
    filtered: bool,
}

impl Machine {
    pub fn read() -> Self {
        let is = |name: &str, value| {
            fs::read_to_string(format!("/proc/sys/{name}")).is_ok_and(|v| v.trim() == value)
        };
        let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
        let masks = |point: &PathBuf| {
            point.parent().is_some_and(|parent| parent.starts_with("/proc"))
                && !point.ends_with("binfmt_misc")
        };
        Self {
            binary: std::env::current_exe().unwrap_or_else(|_| "/usr/local/bin/proofrange".into()),
            apparmor_restricts: is("kernel/apparmor_restrict_unprivileged_userns", "1")
                && !rustix::process::geteuid().is_root(),
            unprivileged_disabled: is("kernel/unprivileged_userns_clone", "0"),
            none_allowed: ["user", "mnt", "pid", "net", "ipc", "uts", "cgroup"]
                .into_iter()
                .find(|kind| is(&format!("user/max_{kind}_namespaces"), "0")),
            proc_masked: crate::mount_table::mounts()
                .unwrap_or_default()
                .iter()
                .any(|mount| masks(&mount.point)),
            in_container: ["/.dockerenv", "/run/.containerenv"].iter().any(|mark| Path::new(mark).exists()),
            filtered: status.lines().any(|line| line.split_whitespace().eq(["Seccomp:", "2"])),
        }
    }
}

pub(crate) fn advise(errno: i32, machine: &Machine) -> Option<String> {
    if errno == libc::ENOSPC {
        return Some(match machine.none_allowed {
            Some(kind) => format!(
                "this machine allows no {kind} namespaces. As root: sysctl -w user.max_{kind}_namespaces=4096"
            ),
            None => {
                "this user has as many namespaces as the machine, or the sandbox around this one, allows; \
                     see `sysctl user`"
                    .to_owned()
            }
        });
    }
    if !matches!(errno, libc::EPERM | libc::EACCES) {
        return None;
    }
    Some(if machine.unprivileged_disabled {
        "this machine keeps user namespaces for root. As root: sysctl -w kernel.unprivileged_userns_clone=1"
            .to_owned()
    } else if machine.filtered && machine.in_container {
        "the container's profile refuses user namespaces. Start it with `--security-opt seccomp=unconfined \
         --security-opt apparmor=unconfined --security-opt systempaths=unconfined`; it needs no `--privileged`"
            .to_owned()
    } else if machine.proc_masked {
        "parts of /proc are masked here, so the kernel refuses a new one. In Docker, add `--security-opt \
         systempaths=unconfined`; in Podman, `--security-opt unmask=/proc/*`; in Kubernetes, `procMount: Unmasked`"
            .to_owned()
    } else if machine.apparmor_restricts {
        format!(
            "AppArmor restricts user namespaces. Allow them for this one binary: as root, save this as \
             /etc/apparmor.d/proofrange, then run `apparmor_parser -r /etc/apparmor.d/proofrange`\n\n    \
             abi <abi/4.0>,\n    profile proofrange \"{}\" flags=(unconfined) {{\n      userns,\n    }}",
            machine.binary.display()
        )
    } else if machine.filtered {
        "a seccomp filter on this process may refuse namespaces. In a systemd unit, remove `RestrictNamespaces=`"
            .to_owned()
    } else {
        "a security module or a chroot refuses user namespaces here; the kernel's log may say which"
            .to_owned()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn apparmor_gets_a_profile_for_this_binary_and_no_machine_wide_switch() {
        let ubuntu =
            Machine { apparmor_restricts: true, binary: "/opt/bin/proofrange".into(), ..Machine::default() };
        let advice = advise(libc::EACCES, &ubuntu).unwrap();
        assert!(advice.contains("profile proofrange \"/opt/bin/proofrange\""), "{advice}");
        assert!(!advice.contains("sysctl"));
        assert!(!advise(libc::EACCES, &Machine::default()).unwrap().contains("AppArmor"));
    }

    #[test]
    fn a_container_gets_its_own_options() {
        let docker = Machine { filtered: true, in_container: true, proc_masked: true, ..Machine::default() };
        assert!(advise(libc::EPERM, &docker).unwrap().contains("seccomp=unconfined"));
        assert_eq!(advise(libc::ENOMEM, &docker), None);
    }
}
