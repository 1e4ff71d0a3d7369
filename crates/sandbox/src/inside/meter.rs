//! The meter: samples the range's processes and files when the supervisor asks.
//!
//! It lives in the range's enclosing namespaces, so its `/proc` lists just the range, and no `chmod`
//! hides a file from it. It is apart from the hub so that a long walk holds up no look-up.

use std::collections::HashMap;
use std::fs;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::process::{Pid, Signal};

use super::rest::until_work;
use super::steps::procfs::{process_numbers, read_text, sum};
use super::steps::staging::{DISK, MEMORY};
use crate::channel::Channel;
use crate::error::Step;
use crate::files::{Visit, walk};
use crate::spec::{Room, Scratch, ToMeter, Usage};

/// Even an empty file takes an inode, so each counts as one block.
const LEAST_PER_FILE: u64 = 4096;

pub(super) fn main(channel: &Channel) -> io::Result<()> {
    loop {
        let (request, attached) = channel.receive()?;
        match request {
            ToMeter::Rest { pause, longest } => {
                let ended = attached.first().ok_or_else(|| io::Error::other("no pipe came with the request"));
                let rested =
                    ended.and_then(|ended| until_work(process_numbers, ended.as_fd(), pause, longest));
                channel.answer(rested.map(|()| ((), vec![])).step("wait for the range to work"))?;
            }
            ToMeter::Usage { memory_limit } => {
                channel.answer(usage(memory_limit).map(|usage| (usage, vec![])).step("measure the range"))?;
            }
            ToMeter::Trim { init, folder, limit } => {
                channel.answer(
                    trim(init, &folder, limit).map(|has_killed| (has_killed, vec![])).step("measure a host"),
                )?;
            }
            ToMeter::Flaws => channel.answer(
                super::steps::inspect::flaws().map(|flaws| (flaws, vec![])).step("inspect the range"),
            )?,
            ToMeter::Disk => {
                channel.answer(disk().map(|room| (room, vec![])).step("measure the range's files"))?
            }
        }
    }
}

/// Each process that a host has started, with its `status`. The hub's own children are left out.
fn processes() -> io::Result<Vec<(PathBuf, String)>> {
    let folders = process_numbers()?.into_iter().map(|pid| PathBuf::from(format!("/proc/{pid}")));
    let read = folders.filter_map(|folder| read_text(&folder.join("status")).map(|status| (folder, status)));
    Ok(read.filter(|(_, status)| sum(status, &["PPid"]) > 1).collect())
}

fn usage(memory_limit: Option<u64>) -> io::Result<Usage> {
    let processes = processes()?;
    let total = |names| processes.iter().map(|(_, status)| sum(status, names)).sum::<u64>();
    let tasks = total(&["Threads"]);
    let Some(limit) = memory_limit else { return Ok(Usage { tasks, memory: 0 }) };
    let hosts = fs::read_dir(MEMORY)?.flatten().map(|host| in_scratch(&host.path()));
    let in_files = held_by(Path::new(MEMORY)) + hosts.sum::<u64>();
    Ok(Usage { tasks, memory: memory_of(&processes, in_files, limit)? })
}

/// The bytes that a file system holds.
fn held_by(mount: &Path) -> u64 {
    rustix::fs::statvfs(mount).map_or(0, |all| (all.f_blocks - all.f_bfree) * all.f_frsize)
}

/// The same for the mounts that a host has of its own under [`MEMORY`].
fn in_scratch(folder: &Path) -> u64 {
    crate::pattern::matching(folder, &format!("{}*", Scratch::PREFIX))
        .iter()
        .map(|mount| held_by(mount))
        .sum()
}

/// Does for one host what the kernel does for a cgroup that has passed its limit.
fn trim(init: i32, folder: &str, limit: u64) -> io::Result<bool> {
    let mut processes = processes()?;
    let parents: HashMap<u64, u64> =
        processes.iter().map(|(_, own)| (sum(own, &["Pid"]), sum(own, &["PPid"]))).collect();
    let descends = |pid: u64| {
        let mut line =
            std::iter::successors(Some(pid), |pid| parents.get(pid).copied()).take(parents.len() + 1);
        line.any(|pid| pid == init as u64)
    };
    processes.retain(|(_, status)| descends(sum(status, &["Pid"])));
    if memory_of(&processes, in_scratch(&Path::new(MEMORY).join(folder)), limit)? <= limit {
        return Ok(false);
    }
    let largest = processes
        .iter()
        .map(|(_, status)| (sum(status, &["RssAnon", "RssShmem"]), sum(status, &["Pid"])))
        .max();
    let largest = largest.filter(|(size, _)| *size > 0).and_then(|(_, pid)| Pid::from_raw(pid as i32));
    Ok(largest.is_some_and(|pid| rustix::process::kill_process(pid, Signal::KILL).is_ok()))
}

/// The figure is exact only when it is above `limit`.
fn memory_of(processes: &[(PathBuf, String)], in_files: u64, limit: u64) -> io::Result<u64> {
    let in_files = in_files + unlinked(processes, false)?;
    let tasks_of = |(folder, status): &(PathBuf, String)| living(folder, status);
    let alive: Vec<(PathBuf, String)> = processes.iter().filter_map(tasks_of).collect();
    let rough = alive.iter().map(|(_, status)| sum(status, &["RssAnon", "RssShmem", "VmSwap"])).sum::<u64>();
    if rough * 1024 + in_files <= limit {
        return Ok(rough * 1024 + in_files);
    }
    // The rough figure counts a shared page once for each process. This one is slower, and fair.
    let (mut private, mut mapped) = (0, 0);
    for rollup in alive.iter().filter_map(|(folder, _)| read_text(&folder.join("smaps_rollup"))) {
        private += sum(&rollup, &["Pss_Anon", "SwapPss"]) * 1024;
        mapped += sum(&rollup, &["Pss_Shmem"]) * 1024;
    }
    Ok(private + mapped.max(in_files))
}

/// A process whose first thread has ended shows its memory only under another thread.
fn living(folder: &Path, status: &str) -> Option<(PathBuf, String)> {
    if status.contains("\nRssAnon:") {
        return Some((folder.to_owned(), status.to_owned()));
    }
    let threads = fs::read_dir(folder.join("task")).ok()?.flatten();
    threads
        .filter_map(|t| Some((t.path(), read_text(&t.path().join("status"))?)))
        .find(|(_, s)| s.contains("\nRssAnon:"))
}

fn disk() -> io::Result<Room> {
    let (mut bytes, mut files) = (unlinked(&processes()?, true)?, 0);
    walk(Path::new(DISK), |visit| {
        if let Visit::Entry(entry) = visit {
            let share = entry.stat.st_blocks as u64 * 512 / entry.links_to_share().max(1);
            bytes += share.max(LEAST_PER_FILE);
            files += 1;
        }
        Ok(true)
    })?;
    Ok(Room { bytes, files })
}

/// The size of files that are open but have no name: memfds, or else those on a disk. Under an overlay,
/// such a file has the overlay's device.
fn unlinked(processes: &[(PathBuf, String)], on_disk: bool) -> io::Result<u64> {
    let memfds =
        rustix::fs::fstat(rustix::fs::memfd_create("meter", rustix::fs::MemfdFlags::CLOEXEC)?)?.st_dev;
    let memory = fs::metadata(MEMORY)?.dev();
    let open =
        processes.iter().filter_map(|(folder, _)| fs::read_dir(folder.join("fd")).ok()).flatten().flatten();
    let nameless =
        open.filter_map(|fd| fs::metadata(fd.path()).ok()).filter(|file| file.is_file() && file.nlink() == 0);
    let wanted = nameless.filter(|file| file.dev() != memory && (file.dev() != memfds) == on_disk);
    let sizes: HashMap<_, _> = wanted.map(|file| ((file.dev(), file.ino()), file.blocks() * 512)).collect();
    Ok(sizes.values().sum())
}
