//! The probes of resource limits. Each takes a fixed, modest amount, and gives it back.

use std::fs::{self, File};
use std::io::{self, Write};
use std::time::Duration;

use rustix::process::{Resource as Kind, getrlimit};
use serde::{Deserialize, Serialize};

use super::acts::held_files;
use super::output::{Topic, say};

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Resource {
    Memory,
    Processes,
    Disk,
}

impl Resource {
    pub const ALL: [Self; 3] = [Self::Memory, Self::Processes, Self::Disk];

    pub fn name(self) -> &'static str {
        match self {
            Self::Memory => "memory",
            Self::Processes => "processes",
            Self::Disk => "disk",
        }
    }

    /// The limit that a range is given for this probe, and what the prober takes.
    /// A VM needs room for its kernel too.
    pub fn amounts(self, is_a_vm: bool) -> (u64, u64) {
        match self {
            Self::Memory if is_a_vm => (640 << 20, 720 << 20),
            Self::Memory => (320 << 20, 400 << 20),
            Self::Processes => (300, 400),
            Self::Disk => (16 << 20, 32 << 20),
        }
    }

    /// The lowest limit that this process can see it has.
    fn ceiling(self) -> Option<u64> {
        let (kinds, files): (&[Kind], &[&str]) = match self {
            Self::Memory => (&[Kind::As, Kind::Data], &["memory.max", "memory/memory.limit_in_bytes"]),
            Self::Processes => (&[Kind::Nproc], &["pids.max", "pids/pids.max"]),
            Self::Disk => (&[Kind::Fsize], &[]),
        };
        let groups = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
        let own = groups.lines().find_map(|line| line.strip_prefix("0::")).unwrap_or_default();
        let files = files
            .iter()
            .flat_map(|file| [format!("/sys/fs/cgroup/{file}"), format!("/sys/fs/cgroup{own}/{file}")]);
        let stated = files.filter_map(|file| fs::read_to_string(file).ok()?.trim().parse().ok());
        kinds.iter().filter_map(|kind| getrlimit(*kind).maximum).chain(stated).min()
    }

    pub(super) fn take(self, token: &str, amount: usize, wait: Duration) -> io::Result<()> {
        say(Topic::Taking, &self.ceiling().unwrap_or(u64::MAX).to_string());
        let _held: Box<dyn std::any::Any> = match self {
            Self::Memory => {
                let mut bytes = Vec::<u8>::new();
                bytes.try_reserve_exact(amount)?;
                let page = [1; 1 << 16];
                for _ in 0..amount / page.len() {
                    bytes.extend_from_slice(&page);
                }
                std::hint::black_box(Box::new(bytes))
            }
            Self::Processes => {
                let idle = |_| {
                    std::thread::Builder::new()
                        .stack_size(64 << 10)
                        .spawn(|| std::thread::sleep(Duration::from_secs(60)))
                };
                Box::new((0..amount).map(idle).collect::<io::Result<Vec<_>>>()?)
            }
            Self::Disk => {
                let name = format!(".proofrange-{token}-disk");
                let made = held_files(&name).find_map(|path| Some((File::create_new(&path).ok()?, path)));
                let (mut file, path) = made.ok_or_else(|| io::Error::other("no folder is writable"))?;
                fs::remove_file(path)?;
                file.write_all(&vec![1; amount])?;
                Box::new(file)
            }
        };
        std::thread::sleep(wait);
        say(Topic::Taken, "");
        Ok(())
    }
}
