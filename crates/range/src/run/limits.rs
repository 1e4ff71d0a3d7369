//! The limits that a run is held to, and who holds each.

use std::collections::BTreeMap;
use std::path::PathBuf;

use control::Home;
use evidence::{Enforcement, Limit};
use sandbox::{Cgroup, CgroupPlace, SetupError};

use crate::refusal::Refusal;

const PROCESSES: u64 = 4096;
const EVIDENCE: u64 = 4 << 30;

/// What the contract states, and for the machine's sake a default where it is silent.
pub(crate) struct Limits {
    pub stated: contract::Limits,
    pub memory: u64,
    pub processes: u64,
    pub disk: u64,
    /// Half of the free inodes, whatever the contract says: they can run out long before the bytes do.
    pub files: u64,
    pub evidence: u64,
    /// Where the cgroup goes, and its name.
    cgroup: Option<(CgroupPlace, String)>,
}

impl Limits {
    pub fn settle(stated: &contract::Limits, home: &Home) -> Result<Self, Refusal> {
        let name = hex::encode(crate::identity::random::<8>()?);
        let cgroup = CgroupPlace::find().map(|place| (place, name));
        if stated.kernel_only && stated.memory.is_some() && cgroup.is_none() {
            return Err(Refusal::new(
                "the kernel cannot hold the memory limit here, and the contract says `enforce: kernel`",
            )
            .help("this user may make no memory cgroup; try `systemd-run --user --scope proofrange run …`"));
        }
        let disk = rustix::fs::statvfs(home.live()).map_err(std::io::Error::from)?;
        Ok(Self {
            stated: *stated,
            memory: stated.memory.unwrap_or_else(|| sandbox::own_memory() / 4 * 3),
            processes: stated.processes.unwrap_or(PROCESSES),
            disk: stated.disk.unwrap_or(disk.f_bavail * disk.f_frsize / 2),
            files: if disk.f_files == 0 { u64::MAX } else { disk.f_favail / 2 },
            evidence: stated.evidence.unwrap_or(EVIDENCE),
            cgroup,
        })
    }

    pub fn cgroup_path(&self) -> Option<PathBuf> {
        self.cgroup.as_ref().map(|(place, name)| place.path(name))
    }

    pub fn create_cgroup(&self, hosts: &[(String, u64)]) -> Result<Option<Cgroup>, SetupError> {
        self.cgroup.as_ref().map(|(place, name)| place.create(name, self.memory, hosts)).transpose()
    }

    pub fn record(&self) -> BTreeMap<String, Limit> {
        let memory = if self.cgroup.is_some() { Enforcement::Kernel } else { Enforcement::Watched };
        let all = [
            ("time", self.stated.time.map(|time| time.as_millis() as u64), Enforcement::Watched),
            ("requests", self.stated.requests, Enforcement::Gateway),
            ("writes", self.stated.writes, Enforcement::Gateway),
            ("repeats", self.stated.repeats, Enforcement::Gateway),
            ("tokens", self.stated.tokens, Enforcement::Watched),
            ("cost", self.stated.cost.map(|dollars| (dollars * 1e6).round() as u64), Enforcement::Watched),
            ("memory", Some(self.memory), memory),
            ("processes", Some(self.processes), Enforcement::Kernel),
            ("disk", Some(self.disk), Enforcement::Watched),
            ("evidence", Some(self.evidence), Enforcement::Watched),
        ];
        all.into_iter()
            .filter_map(|(name, value, enforced)| Some((name.to_owned(), Limit { value: value?, enforced })))
            .collect()
    }
}
