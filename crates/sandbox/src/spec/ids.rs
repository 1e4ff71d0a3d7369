//! Which of this machine's user and group ids a range is made of.
//!
//! Id 0 of the range's enclosing user namespace owns every host's files and runs every host's command.
//! For an ordinary user that is the user. For root it is an id that nothing else has.

use std::fs;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::{Path, PathBuf};

use rustix::process::{getegid, geteuid};
use serde::{Deserialize, Serialize};

use super::User;
use crate::error::{Setup, SetupError, Step};

const FULL_COUNT: u32 = 65_536;
/// The first spare id. It lies above what `useradd`, systemd and directory services hand out.
const SPARE_IDS: u32 = 0x7100_0000;
const SPARE_BLOCKS: u32 = 3072;

/// The ids that a range has on this machine.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Ids {
    /// Started by root: `count` ids from `first`, none of them root's.
    Spare { first: u32, count: u32 },
    /// The user's own id, then `count - 1` subordinate ones.
    Subordinate { first_uid: u32, first_gid: u32, count: u32, tools: PathBuf },
    /// The user's own id alone.
    Single,
}

impl Ids {
    /// The ids for a new range of this user's.
    pub fn detect() -> Setup<Self> {
        // A block for each live run keeps the kernel's per-user counters apart.
        Self::with_block(1 + std::process::id() % (SPARE_BLOCKS - 1))
    }

    /// The ids for a range whose workspace is a copy of `folder` that serves again, and so keeps its owner.
    pub fn for_copies_of(folder: &Path) -> Setup<Self> {
        let hash = BuildHasherDefault::<DefaultHasher>::new().hash_one(folder);
        Self::with_block(1 + hash as u32 % (SPARE_BLOCKS - 1))
    }

    /// The ids for a range with images. They are the same for every run, since an unpacked image belongs to
    /// them.
    pub fn for_images() -> Setup<Self> {
        Self::with_block(0)
    }

    /// Tells these ids from others, in a file's name.
    pub fn label(&self) -> String {
        match self {
            Self::Spare { first, count } => format!("{first}+{count}"),
            Self::Subordinate { first_uid, first_gid, count, .. } => {
                format!("{first_uid}.{first_gid}+{count}")
            }
            Self::Single => "single".to_owned(),
        }
    }

    fn with_block(block: u32) -> Setup<Self> {
        if !geteuid().is_root() {
            return Ok(subordinate().unwrap_or(Self::Single));
        }
        let (uids, gids) = (own_map("uid_map")?, own_map("gid_map")?);
        let has = |first: u32, count: u32| {
            let holds = |[start, _, length]: &[u64; 3]| {
                *start <= first.into() && u64::from(first + count) <= start + length
            };
            uids.iter().any(holds) && gids.iter().any(holds)
        };
        let spare = SPARE_IDS + block * FULL_COUNT;
        // In a container with its own user namespace there are only 65,536 ids to choose from.
        let choice =
            [(spare, FULL_COUNT), (32_768, 16_384)].into_iter().find(|(first, count)| has(*first, *count));
        match choice {
            Some((first, count)) => Ok(Self::Spare { first, count }),
            None if uids.iter().all(|[_, outer, _]| *outer != 0) => Ok(Self::Single),
            None => Err(SetupError::new("find ids for the range", "there is none here but root's own")),
        }
    }

    /// How many users a host has.
    pub fn count(&self) -> u32 {
        match self {
            Self::Spare { count, .. } | Self::Subordinate { count, .. } => *count,
            Self::Single => 1,
        }
    }

    /// Who must own the files that the supervisor makes for a host, if not the supervisor itself.
    pub fn owner(&self) -> Option<u32> {
        match self {
            Self::Spare { first, .. } => Some(*first),
            _ => None,
        }
    }
}

fn own_map(name: &str) -> Setup<Vec<[u64; 3]>> {
    let text = fs::read_to_string(format!("/proc/self/{name}")).step("read this process's ids from /proc")?;
    let numbers = |line: &str| line.split_whitespace().filter_map(|n| n.parse().ok()).collect::<Vec<u64>>();
    Ok(text.lines().filter_map(|line| numbers(line).try_into().ok()).collect())
}

fn subordinate() -> Option<Ids> {
    // The two tools are set-uid, so they are of no use once privileges cannot be gained.
    if rustix::thread::no_new_privs().unwrap_or(true) {
        return None;
    }
    let has_tools =
        |folder: &&Path| ["newuidmap", "newgidmap"].iter().all(|tool| folder.join(tool).is_file());
    let tools = ["/usr/bin", "/bin", "/usr/local/bin", "/run/wrappers/bin"]
        .map(Path::new)
        .into_iter()
        .find(has_tools)?;
    let uid = geteuid().as_raw().to_string();
    let passwd = fs::read_to_string("/etc/passwd").unwrap_or_default();
    let entry = passwd.lines().find(|line| line.split(':').nth(2) == Some(&uid));
    // The tools also refuse a caller whose group is not the account's own, as after `newgrp`.
    if entry.is_some_and(|line| line.split(':').nth(3) != Some(&getegid().as_raw().to_string())) {
        return None;
    }
    let name =
        entry.and_then(|line| line.split(':').next()).map(str::to_owned).or(std::env::var("USER").ok());
    let block = |file| {
        fs::read_to_string(file).ok()?.lines().find_map(|line| {
            let [owner, first, count] = line.trim().split(':').collect::<Vec<_>>().try_into().ok()?;
            let block: (u32, u32) = (first.parse().ok()?, count.parse().ok()?);
            ((owner == uid || Some(owner) == name.as_deref()) && block.1 > User::Agent.id()).then_some(block)
        })
    };
    let ((first_uid, uids), (first_gid, gids)) = (block("/etc/subuid")?, block("/etc/subgid")?);
    let count = uids.min(gids).min(FULL_COUNT - 1) + 1;
    Some(Ids::Subordinate { first_uid, first_gid, count, tools: tools.to_owned() })
}
