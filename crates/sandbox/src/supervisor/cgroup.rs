//! The kernel's limit on a range's memory, where this user may set one.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use rustix::fs::{Access, access};

use super::host::Host;
use crate::error::{Setup, Step};
use crate::mount_table::mounts;

const PREFIX: &str = "proofrange-";

/// A cgroup under which this process may make one with a memory limit.
pub struct CgroupPlace {
    parent: PathBuf,
    unified: bool,
}

/// This process's folder among the cgroups that count memory.
fn own_cgroup(unified: bool) -> Option<PathBuf> {
    let (own, mounts) = (fs::read_to_string("/proc/self/cgroup").ok()?, mounts().ok()?);
    let has_memory =
        |list: &str| if unified { list.is_empty() } else { list.split(',').any(|c| c == "memory") };
    let mut lines = own.lines().filter_map(|line| line.split_once(':')?.1.split_once(':'));
    let (_, path) = lines.find(|(controllers, _)| has_memory(controllers))?;
    let mount = mounts.iter().rfind(|mount| match mount.kind.as_str() {
        "cgroup2" => unified,
        "cgroup" => !unified && has_memory(&mount.options),
        _ => false,
    })?;
    Some(mount.point.join(Path::new(path).strip_prefix(&mount.root).ok()?))
}

/// The bytes of memory that this process may use: the machine's, or its container's.
pub fn own_memory() -> u64 {
    let machine = rustix::system::sysinfo();
    let own = own_cgroup(false).or_else(|| own_cgroup(true)).unwrap_or_default();
    let files = own.ancestors().filter(|folder| folder.is_absolute());
    let files =
        files.flat_map(|folder| ["memory.max", "memory.limit_in_bytes"].map(|name| folder.join(name)));
    let limits = files.filter_map(|file| fs::read_to_string(file).ok()?.trim().parse().ok());
    limits.fold(machine.totalram * u64::from(machine.mem_unit), u64::min)
}

impl CgroupPlace {
    /// Gives `None` if this user may make no cgroup that limits memory.
    pub fn find() -> Option<Self> {
        let writable = |path: &Path| access(path, Access::WRITE_OK).is_ok();
        if let Some(parent) = own_cgroup(false) {
            return writable(&parent).then_some(Self { parent, unified: false });
        }
        // In v2 a cgroup that holds processes can give its children no controller, so the range's
        // usually stands beside ours. It may not if that would take it out from under a limit on ours.
        let own = own_cgroup(true)?;
        let is_free =
            |file: &str| fs::read_to_string(own.join(file)).map_or(true, |text| text.starts_with("max"));
        let beside =
            own.parent().filter(|_| ["memory.max", "memory.high", "cpu.max"].into_iter().all(is_free));
        let gives_memory = |parent: &&Path| {
            let given = fs::read_to_string(parent.join("cgroup.subtree_control")).unwrap_or_default();
            given.split_whitespace().any(|c| c == "memory")
                && writable(parent)
                && writable(&parent.join("cgroup.procs"))
        };
        let parent = [own.as_path()].into_iter().chain(beside).find(gives_memory)?;
        Some(Self { parent: parent.to_owned(), unified: true })
    }

    /// The version of cgroups, in words.
    pub fn version(&self) -> &'static str {
        if self.unified { "cgroup v2" } else { "cgroup v1" }
    }

    /// Where [`Self::create`] puts it. Note this down first, so that a crash leaves nothing unlisted.
    pub fn path(&self, name: &str) -> PathBuf {
        self.parent.join(format!("{PREFIX}{name}"))
    }

    /// Makes a cgroup whose processes may use `bytes` of memory together, and no swap. Within it, each of
    /// `hosts` gets one with a limit of its own.
    pub fn create(&self, name: &str, bytes: u64, hosts: &[(String, u64)]) -> Setup<Cgroup> {
        let whole = Group { path: self.path(name), unified: self.unified };
        let inner = |name: String| Group { path: whole.path.join(name), unified: self.unified };
        let make = || {
            whole.make(Some(bytes))?;
            if hosts.is_empty() {
                return Ok(Cgroup { rest: whole.clone(), hosts: Vec::new() });
            }
            // In v2, a cgroup that gives its children a controller can hold no process itself.
            if self.unified {
                fs::write(whole.path.join("cgroup.subtree_control"), "+memory")?;
            }
            let rest = inner("rest".to_owned());
            rest.make(None)?;
            let of_a_host = |(name, limit): &(String, u64)| {
                let group = inner(format!("host-{name}"));
                group.make(Some(*limit)).map(|()| (name.clone(), HostCgroup(group)))
            };
            Ok::<_, io::Error>(Cgroup {
                rest,
                hosts: hosts.iter().map(of_a_host).collect::<io::Result<_>>()?,
            })
        };
        make().step(format_args!("limit memory with the cgroup {}", whole.path.display()))
    }
}

#[derive(Clone)]
struct Group {
    path: PathBuf,
    unified: bool,
}

impl Group {
    fn make(&self, limit: Option<u64>) -> io::Result<()> {
        fs::create_dir(&self.path)?;
        let Some(bytes) = limit else { return Ok(()) };
        let (memory, swap, swap_bytes) = match self.unified {
            true => ("memory.max", "memory.swap.max", 0),
            false => ("memory.limit_in_bytes", "memory.memsw.limit_in_bytes", bytes),
        };
        fs::write(self.path.join(memory), bytes.to_string())?;
        // The file is absent on a kernel that does not count swap.
        let swap = self.path.join(swap);
        if swap.exists() { fs::write(swap, swap_bytes.to_string()) } else { Ok(()) }
    }

    /// The number that follows `label` in one of its files.
    fn figure(&self, file: &str, label: &str) -> u64 {
        let text = fs::read_to_string(self.path.join(file)).unwrap_or_default();
        text.lines().find_map(|line| line.strip_prefix(label)?.parse().ok()).unwrap_or(0)
    }

    fn kills(&self) -> u64 {
        self.figure(if self.unified { "memory.events" } else { "memory.oom_control" }, "oom_kill ")
    }

    fn has_reached_its_limit(&self) -> bool {
        if self.unified {
            return self.figure("memory.events", "oom ") > 0;
        }
        // The kernel charges a few pages ahead.
        self.figure("memory.max_usage_in_bytes", "") + (1 << 20) >= self.figure("memory.limit_in_bytes", "")
    }
}

/// One range's cgroup.
pub struct Cgroup {
    /// It holds all but the hosts that have a limit of their own.
    rest: Group,
    hosts: Vec<(String, HostCgroup)>,
}

/// The cgroup of a host that has a limit of its own.
pub struct HostCgroup(Group);

impl HostCgroup {
    /// Moves the host here. Call it before its first command.
    pub fn admit(&self, host: &Host) -> Setup<()> {
        let init = host.init.number().ok_or(io::ErrorKind::NotFound).step("find a host's init")?;
        fs::write(self.0.path.join("cgroup.procs"), init.to_string()).step("limit a host's memory")
    }

    /// How many processes it has lost to that limit.
    pub fn kills(&self) -> u64 {
        if self.0.has_reached_its_limit() { self.0.kills() } else { 0 }
    }
}

impl Cgroup {
    /// The file into which a process writes `0` in order to join. In v1, using `tasks` spares a machine-wide
    /// lock.
    pub fn entrance(&self) -> PathBuf {
        self.rest.path.join(if self.rest.unified { "cgroup.procs" } else { "tasks" })
    }

    /// That of the host with this name, if it has one.
    pub fn of_host(&self, name: &str) -> Option<&HostCgroup> {
        self.hosts.iter().find(|(own, _)| own == name).map(|(_, cgroup)| cgroup)
    }

    /// How many processes the kernel has killed because the whole range was out of memory.
    pub fn kills(&self) -> u64 {
        let within_their_limits =
            self.hosts.iter().map(|(_, host)| &host.0).filter(|own| !own.has_reached_its_limit());
        within_their_limits.chain([&self.rest]).map(Group::kills).sum()
    }

    /// Removes a range's cgroup, once it is empty. Any other path is left alone.
    pub fn remove(path: &Path) -> io::Result<()> {
        if !path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(PREFIX.as_bytes())) {
            return Ok(());
        }
        let entries = fs::read_dir(path).into_iter().flatten().flatten();
        let inner = entries
            .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()))
            .map(|entry| entry.path());
        match inner.chain([path.to_owned()]).try_for_each(fs::remove_dir) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            removed => removed,
        }
    }
}
