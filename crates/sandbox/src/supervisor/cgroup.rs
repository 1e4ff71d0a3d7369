//! The kernel's limit on a range's memory, where this user may set one.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use rustix::fs::{Access, access};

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

    /// Makes a cgroup whose processes may use `bytes` of memory together, and no swap.
    pub fn create(&self, name: &str, bytes: u64) -> Setup<Cgroup> {
        let cgroup = Cgroup { path: self.path(name), unified: self.unified };
        let (memory, swap, swap_bytes) = match self.unified {
            true => ("memory.max", "memory.swap.max", 0),
            false => ("memory.limit_in_bytes", "memory.memsw.limit_in_bytes", bytes),
        };
        let set = |file, value: u64| fs::write(cgroup.path.join(file), value.to_string());
        let step = format!("limit memory with the cgroup {}", cgroup.path.display());
        fs::create_dir(&cgroup.path).and_then(|()| set(memory, bytes)).step(&step)?;
        // The file is absent on a kernel that does not count swap.
        if cgroup.path.join(swap).exists() {
            set(swap, swap_bytes).step(&step)?;
        }
        Ok(cgroup)
    }
}

/// One range's cgroup.
pub struct Cgroup {
    path: PathBuf,
    unified: bool,
}

impl Cgroup {
    /// The file into which a process writes `0` in order to join. In v1, using `tasks` spares a machine-wide
    /// lock.
    pub fn entrance(&self) -> PathBuf {
        self.path.join(if self.unified { "cgroup.procs" } else { "tasks" })
    }

    /// How many processes the kernel has killed here for want of memory.
    pub fn kills(&self) -> u64 {
        let file = self.path.join(if self.unified { "memory.events" } else { "memory.oom_control" });
        let text = fs::read_to_string(file).unwrap_or_default();
        text.lines().find_map(|line| line.strip_prefix("oom_kill ")?.parse().ok()).unwrap_or(0)
    }

    /// Removes a range's cgroup, once it is empty. Any other path is left alone.
    pub fn remove(path: &Path) -> io::Result<()> {
        let is_ours =
            path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(PREFIX.as_bytes()));
        match is_ours.then(|| fs::remove_dir(path)) {
            Some(Err(error)) if error.kind() != io::ErrorKind::NotFound => Err(error),
            _ => Ok(()),
        }
    }
}
