//! What a compose file says of a service beyond the contract's own keys.

use std::path::PathBuf;
use std::time::Duration;

use super::command::Command;

/// A service of a compose file.
#[derive(Clone, Debug, Default)]
pub struct Container {
    /// Its name, as the file writes it.
    pub name: String,
    /// It is the agent's host.
    pub is_the_agent: bool,
    /// What the host calls itself.
    pub hostname: Option<String>,
    /// Docker would start it again after any end, so it is no job that simply finishes.
    pub must_stay: bool,
    /// It has `stdin_open` or `tty`, with which a shell waits for input and does not end at once.
    pub keeps_input: bool,
    /// The file neither gives a check nor turns off the image's.
    pub takes_images_check: bool,
    /// Its check, and how long that may take to pass.
    pub health: Option<(Command, Duration)>,
    /// Under Docker it would reach the internet.
    pub has_an_uplink: bool,
    /// Its own limit, in bytes.
    pub memory: Option<u64>,
    /// Its writable binds: each file or folder of this machine, with the path of the host's private copy.
    pub copies: Vec<(PathBuf, PathBuf)>,
    /// Files that the compose file itself holds, each with its text.
    pub files: Vec<(PathBuf, String)>,
    /// More groups for its user, by name or by number.
    pub groups: Vec<String>,
    /// The capabilities that it adds and drops, by their names without `CAP_`.
    pub added: Vec<String>,
    pub dropped: Vec<String>,
    pub gains_no_privileges: bool,
    pub has_read_only_root: bool,
    /// The paths of its volumes with no name.
    pub own_volumes: Vec<PathBuf>,
    /// The paths of the volumes and the copies that it cannot write to.
    pub read_only_volumes: Vec<PathBuf>,
    /// The paths of those that do not start with what its image has there.
    pub unfilled_volumes: Vec<PathBuf>,
    pub tmpfs: Vec<Tmpfs>,
    /// Each of its `ulimits`, with its soft and its hard value.
    pub limits: Vec<(String, u64, u64)>,
    /// Its `cpuset`.
    pub processors: Vec<usize>,
    /// Its `sysctls`, each by its path under `/proc/sys`.
    pub settings: Vec<(PathBuf, String)>,
}

/// A container's folder in memory.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tmpfs {
    pub path: PathBuf,
    pub size: Option<u64>,
    pub mode: u32,
    pub owner: (u32, u32),
    pub runs_programs: bool,
}

impl Tmpfs {
    /// One with Docker's defaults.
    pub fn at(path: PathBuf) -> Self {
        Self { path, size: None, mode: 0o1777, owner: (0, 0), runs_programs: false }
    }
}

/// A health check's `test`, as a compose file and an image both write it.
pub enum HealthTest {
    /// The service has no check.
    Off,
    /// The service is healthy once this exits 0.
    Runs(Command),
}

impl HealthTest {
    /// Reads the words of a `test`. It gives `None` if the first is not a kind of test.
    pub fn of(words: &[String]) -> Option<Self> {
        let (kind, rest) = words.split_first()?;
        match kind.as_str() {
            "NONE" => Some(Self::Off),
            "CMD" => Some(Self::Runs(Command::Words(rest.to_vec()))),
            "CMD-SHELL" => Some(Self::Runs(Command::Shell(rest.join(" ")))),
            _ => rest.is_empty().then(|| Self::Runs(Command::Shell(kind.clone()))),
        }
    }
}

/// A health check's times, in seconds. What is not given is Docker's default.
pub struct HealthTimes {
    /// The pause between two tries.
    pub interval: Option<u64>,
    /// How long one try may take.
    pub timeout: Option<u64>,
    /// How long failures do not count at first.
    pub start_period: Option<u64>,
    /// How many failures in a row make the service unhealthy.
    pub retries: Option<u64>,
}

impl HealthTimes {
    /// How long Docker would wait before it calls the service unhealthy.
    pub fn in_all(&self) -> Duration {
        let each = self.interval.unwrap_or(30).saturating_add(self.timeout.unwrap_or(30));
        let all =
            each.saturating_mul(self.retries.unwrap_or(3)).saturating_add(self.start_period.unwrap_or(0));
        Duration::from_secs(all.clamp(5, 86_400))
    }
}
