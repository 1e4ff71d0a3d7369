//! The keys that give a container power over itself, or take some away.

use std::path::PathBuf;

use super::refusal::{only, refusal};
use super::values::{pairs, size, size_of};
use crate::read::host::mount_point;
use crate::syntax::{Node, Parsed, Problem};
use crate::types::{Container, Tmpfs};

pub(super) const KEYS: &[&str] = &[
    "cap_add",
    "cap_drop",
    "cpuset",
    "group_add",
    "pids_limit",
    "privileged",
    "read_only",
    "security_opt",
    "shm_size",
    "sysctls",
    "tmpfs",
    "ulimits",
];

/// The capabilities that a host can have.
const WITHIN_A_HOST: &[&str] = &[
    "ALL",
    "AUDIT_WRITE",
    "CHOWN",
    "DAC_OVERRIDE",
    "DAC_READ_SEARCH",
    "FOWNER",
    "FSETID",
    "IPC_LOCK",
    "IPC_OWNER",
    "KILL",
    "LEASE",
    "MKNOD",
    "NET_ADMIN",
    "NET_BIND_SERVICE",
    "NET_BROADCAST",
    "NET_RAW",
    "SETFCAP",
    "SETGID",
    "SETPCAP",
    "SETUID",
    "SYS_CHROOT",
    "SYS_NICE",
    "SYS_PTRACE",
];
/// These are for the whole machine, or for mounts.
const BEYOND_A_HOST: &[&str] = &[
    "AUDIT_CONTROL",
    "AUDIT_READ",
    "BLOCK_SUSPEND",
    "BPF",
    "CHECKPOINT_RESTORE",
    "LINUX_IMMUTABLE",
    "MAC_ADMIN",
    "MAC_OVERRIDE",
    "PERFMON",
    "SYSLOG",
    "SYS_ADMIN",
    "SYS_BOOT",
    "SYS_MODULE",
    "SYS_PACCT",
    "SYS_RAWIO",
    "SYS_RESOURCE",
    "SYS_TIME",
    "SYS_TTY_CONFIG",
    "WAKE_ALARM",
];
const LIMITS: &[&str] = &[
    "as",
    "core",
    "cpu",
    "data",
    "fsize",
    "locks",
    "memlock",
    "msgqueue",
    "nice",
    "nofile",
    "nproc",
    "rss",
    "rtprio",
    "sigpending",
    "stack",
];
/// How the names start of the settings that a host's own namespaces have.
const OWN_SETTINGS: [&str; 5] = ["net.", "kernel.shm", "kernel.msg", "kernel.sem", "fs.mqueue."];
const MAX_PROCESSORS: usize = 1024;

/// Reads one of [`KEYS`].
pub(super) fn read(key: &str, node: &Node, own: &mut Container, remarks: &mut Vec<String>) -> Parsed<()> {
    match key {
        "cap_add" => {
            for name in capabilities(node)? {
                if BEYOND_A_HOST.contains(&name.as_str()) {
                    remarks
                        .push(format!("`cap_add` does not give {name}, which would reach beyond the host"));
                }
                own.added.push(name);
            }
        }
        "cap_drop" => own.dropped.extend(capabilities(node)?),
        "privileged" if node.flag()? => {
            own.added.push("ALL".to_owned());
            remarks.push(
                "`privileged` gives power over the host alone: no devices, mounts or containers".to_owned(),
            );
        }
        "read_only" => own.has_read_only_root = node.flag()?,
        "security_opt" => node.one_or_many().iter().try_for_each(|option| security(option, own, remarks))?,
        "group_add" => own.groups = node.one_or_many().iter().map(Node::string).collect::<Parsed<_>>()?,
        "pids_limit" => {
            own.limits.extend(amount(node).map(|most| (most > 0).then(|| ("nproc".to_owned(), most, most)))?)
        }
        "ulimits" => {
            for (name, value) in node.entries()? {
                own.limits.push(limit(name, value)?);
            }
        }
        "cpuset" => own.processors = node.parsed(processors)?,
        "sysctls" => {
            for (name, value) in pairs(node, &['='])? {
                own.settings.push((setting(&name).map_err(|why| refusal(node, "sysctls", &why))?, value));
            }
        }
        "shm_size" => own.tmpfs.push(Tmpfs { size: Some(size(node)?), ..Tmpfs::at("/dev/shm".into()) }),
        "tmpfs" => {
            for entry in node.one_or_many() {
                own.tmpfs.push(entry.parsed(tmpfs)?);
            }
        }
        _ => {}
    }
    Ok(())
}

fn capabilities(node: &Node) -> Parsed<Vec<String>> {
    let known = [WITHIN_A_HOST, BEYOND_A_HOST].concat();
    let read = |node: &Node| match node.text()?.to_uppercase().trim_start_matches("CAP_") {
        name if known.contains(&name) => Ok(name.to_owned()),
        name => Err(node.problem(format!("there is no capability `{name}`")).choices(name, &known)),
    };
    node.one_or_many().iter().map(read).collect()
}

fn security(option: &Node, own: &mut Container, remarks: &mut Vec<String>) -> Parsed<()> {
    match option.text()?.split_once([':', '=']).unwrap_or((option.text()?, "true")) {
        ("no-new-privileges", word) => own.gains_no_privileges = word != "false",
        ("seccomp" | "systempaths", "unconfined") => {
            remarks.push(
                "`security_opt` does not lift the range's own filter, which allows debuggers".to_owned(),
            );
        }
        ("apparmor", "unconfined") | ("label", _) => {}
        _ => {
            return Err(refusal(option, "security_opt", "a host has the range's own filter, and no profile"));
        }
    }
    Ok(())
}

/// A whole number, or -1 for no limit.
fn amount(node: &Node) -> Parsed<u64> {
    if node.is("-1") { Ok(u64::MAX) } else { node.count() }
}

fn limit(name: &Node, value: &Node) -> Parsed<(String, u64, u64)> {
    let name = name.choice("limit", &Vec::from_iter(LIMITS.iter().map(|own| (*own, *own))))?;
    if value.is_map() {
        only(value, &["soft", "hard"], &[])?;
    }
    let (soft, hard) = (value.field("soft"), value.field("hard"));
    Ok((name.to_owned(), amount(soft.or(hard).unwrap_or(value))?, amount(hard.or(soft).unwrap_or(value))?))
}

fn processors(text: &str) -> Parsed<Vec<usize>> {
    let span = |part: &str| {
        let (first, last) = part.split_once('-').unwrap_or((part, part));
        let (first, last): (usize, usize) = (first.trim().parse().ok()?, last.trim().parse().ok()?);
        (first <= last && last < MAX_PROCESSORS).then_some(first..=last)
    };
    let spans: Option<Vec<_>> = text.split(',').map(span).collect();
    let spans = spans.ok_or_else(|| {
        Problem::new(format!("`{text}` is no set of processors")).help("write it like `0-3,6`")
    })?;
    Ok(spans.into_iter().flatten().collect())
}

fn setting(name: &str) -> Result<PathBuf, String> {
    let is_a_word =
        |part: &str| !part.is_empty() && part.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
    match OWN_SETTINGS.iter().any(|start| name.starts_with(start)) && name.split('.').all(is_a_word) {
        true => Ok(name.split('.').collect()),
        false => Err(format!("{name} is a setting of the whole machine")),
    }
}

/// Reads `PATH[:OPTION,…]`.
fn tmpfs(text: &str) -> Parsed<Tmpfs> {
    let (path, options) = text.split_once(':').unwrap_or((text, ""));
    let mut own = Tmpfs::at(mount_point(path, true)?);
    for option in options.split(',').filter(|option| !option.is_empty()) {
        let unknown = || Problem::new(format!("`tmpfs` cannot be honoured: it has no option `{option}`"));
        match option.split_once('=').unwrap_or((option, "")) {
            ("size", size) => own.size = Some(size_of(size)?),
            ("mode", mode) => own.mode = u32::from_str_radix(mode, 8).map_err(|_| unknown())?,
            ("uid", id) => own.owner.0 = id.parse().map_err(|_| unknown())?,
            ("gid", id) => own.owner.1 = id.parse().map_err(|_| unknown())?,
            ("exec", "") => own.runs_programs = true,
            ("rw" | "noexec" | "nosuid" | "nodev" | "noatime" | "relatime", "") => {}
            _ => return Err(unknown()),
        }
    }
    Ok(own)
}
