//! Samples the range against its limits, and pulls the switch when one is passed.

use std::io::{self, PipeWriter};
use std::os::fd::{AsFd, BorrowedFd};
use std::path::PathBuf;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use contract::show_size;
use evidence::{Event, Log, StopReason};
use sandbox::{Cgroup, Meter, Room, SetupError, readable_within};

use super::host_memory::HostMemory;
use crate::refusal::Refusal;
use crate::run::context::Run;
use crate::switch::KillSwitch;

const SAMPLE_EVERY: Duration = Duration::from_millis(100);
const INSPECT_EVERY: Duration = Duration::from_secs(2);
/// Files are walked this often under a stated limit, and this often under the default.
const WALK_EVERY: [Duration; 2] = [Duration::from_millis(250), Duration::from_secs(30)];
/// Measuring takes at most about one part in this many of the time.
const IDLE_SHARE: u32 = 10;
/// A walk fails when a folder moves under it. One that fails this often in a row is being dodged.
const MAX_FAILED_WALKS: u32 = 10;

pub(crate) struct Watcher {
    meter: Meter,
    cgroup: Option<Arc<Cgroup>>,
    hosts: Vec<HostMemory>,
    switch: KillSwitch,
    log: Log,
    folder: PathBuf,
    memory: u64,
    processes: u64,
    disk: Room,
    disk_is_stated: bool,
    evidence: Option<u64>,
    kills_before: u64,
    last_walk: Walk,
    /// `None` while hosts may be half built.
    next_inspection: Option<Instant>,
}

struct Walk {
    used: Room,
    /// On the whole file system, just before the walk.
    free: Room,
    next: Instant,
    failures: u32,
}

impl Watcher {
    pub fn new(run: &Run<'_>, meter: Meter, cgroup: Option<Arc<Cgroup>>, hosts: Vec<HostMemory>) -> Self {
        let mut watcher = Self {
            meter,
            cgroup,
            hosts,
            switch: run.switch.clone(),
            log: run.log.clone(),
            folder: run.claim.folder().to_owned(),
            memory: run.limits.memory,
            processes: run.limits.processes,
            disk: Room { bytes: run.limits.disk, files: run.limits.files },
            disk_is_stated: run.limits.stated.disk.is_some(),
            evidence: Some(run.limits.evidence),
            kills_before: 0,
            next_inspection: Some(Instant::now() + INSPECT_EVERY),
            last_walk: Walk {
                used: Room::default(),
                free: Room::default(),
                next: Instant::now(),
                failures: 0,
            },
        };
        watcher.last_walk.free = watcher.free();
        watcher.last_walk.next += watcher.walk_every();
        watcher
    }

    /// Verifiers are not charged for what the agent used. Their copy of its workspace gets room too.
    pub fn for_verifiers(self) -> Self {
        let kills_before = self.cgroup.as_ref().map_or(0, |cgroup| cgroup.kills());
        let last_walk = Walk { used: Room::default(), free: self.free(), ..self.last_walk };
        Self {
            disk: Room { bytes: self.disk.bytes.saturating_mul(2), files: self.disk.files.saturating_mul(2) },
            evidence: None,
            kills_before,
            last_walk,
            next_inspection: None,
            ..self
        }
    }

    pub fn start(mut self) -> io::Result<Watch> {
        let (ended, end) = io::pipe()?;
        let thread = crate::threads::spawn("watch", move || {
            let mut pause = SAMPLE_EVERY;
            while self.rest(ended.as_fd(), pause) {
                let start = Instant::now();
                self.check_processes(0);
                pause = SAMPLE_EVERY.max(start.elapsed() * IDLE_SHARE).min(SAMPLE_EVERY * 10);
                self.check_files(false);
                self.inspect();
            }
            self
        })?;
        Ok(Watch { end, thread })
    }

    /// Waits until a sample or an inspection is due, and says whether the watch goes on.
    fn rest(&self, ended: BorrowedFd<'_>, pause: Duration) -> bool {
        let longest =
            self.next_inspection.map_or(INSPECT_EVERY, |next| next.saturating_duration_since(Instant::now()));
        // If the meter has failed, the next sample says so.
        let left = self.meter.rest(ended, pause, longest).map_or(pause, |()| Duration::ZERO);
        !readable_within(ended, Some(left))
    }

    /// Before anything runs in the range.
    pub fn inspect_first(&self) -> Result<(), Refusal> {
        match self.meter.flaws()? {
            flaws if flaws.is_empty() => {
                self.log.append(Event::RunInspected { flaws });
                Ok(())
            }
            flaws => Err(Refusal::new(format!("the range is not as it should be: {}", flaws.join("; ")))),
        }
    }

    fn inspect(&mut self) {
        if self.next_inspection.take_if(|next| Instant::now() >= *next).is_none() {
            return;
        }
        match self.meter.flaws() {
            Ok(flaws) if flaws.is_empty() => self.next_inspection = Some(Instant::now() + INSPECT_EVERY),
            Ok(flaws) => {
                self.switch.pull(StopReason::ContainmentFailed, &flaws.join("; "));
                self.log.append(Event::RunInspected { flaws });
            }
            Err(error) => self.lost(&error),
        }
    }

    /// `just_ended` more are counted. The kernel tells nobody of a refused fork, and a command that gives
    /// up on one leaves the range just short of the limit.
    pub fn check_processes(&mut self, just_ended: u64) {
        let (meter, cgroup, log) = (&self.meter, self.cgroup.as_deref(), &self.log);
        if let Err(error) = self.hosts.iter_mut().try_for_each(|host| host.check(meter, cgroup, log)) {
            return self.lost(&error);
        }
        if self.cgroup.as_ref().is_some_and(|cgroup| cgroup.kills() > self.kills_before) {
            return self.switch.pull_for_memory();
        }
        let in_guests: u64 = self.switch.live_hosts().iter().map(|host| host.guest_tasks()).sum();
        match self.meter.usage(Some(self.memory).filter(|_| self.cgroup.is_none())) {
            Ok(usage) if usage.memory > self.memory => self.switch.pull_for_memory(),
            Ok(usage) if usage.tasks + in_guests + just_ended >= self.processes => {
                let detail =
                    format!("the range reached its limit of {} processes and threads", self.processes);
                self.switch.pull(StopReason::ProcessLimit, &detail);
            }
            Ok(_) => {}
            Err(error) => self.lost(&error),
        }
    }

    /// Walks when it is time to, or when the file system has lost enough room for the limit to be passed.
    pub fn check_files(&mut self, last_time: bool) {
        if let Some(limit) = self.evidence.filter(|limit| self.log.size() > *limit) {
            self.switch.pull_for_evidence(limit);
        }
        let (start, free) = (Instant::now(), self.free());
        let Walk { used, free: before, .. } = self.last_walk;
        let may_be_over = used.bytes + before.bytes.saturating_sub(free.bytes) > self.disk.bytes
            || used.files + before.files.saturating_sub(free.files) > self.disk.files;
        if !(may_be_over || start >= self.last_walk.next || (last_time && self.disk_is_stated)) {
            return;
        }
        match self.meter.disk() {
            Ok(used) => {
                let next = Instant::now() + self.walk_every().max(start.elapsed() * IDLE_SHARE);
                self.last_walk = Walk { used, free, next, failures: 0 };
                if used.bytes > self.disk.bytes {
                    let detail =
                        format!("the range's files passed the disk limit of {}", show_size(self.disk.bytes));
                    self.switch.pull(StopReason::DiskLimit, &detail);
                } else if used.files > self.disk.files {
                    let detail = format!("the range has {} files, over half of the free inodes", used.files);
                    self.switch.pull(StopReason::DiskLimit, &detail);
                }
            }
            Err(error) if self.last_walk.failures >= MAX_FAILED_WALKS => self.lost(&error),
            Err(_) => self.last_walk.failures += 1,
        }
    }

    fn lost(&self, error: &SetupError) {
        self.switch.pull(StopReason::Infrastructure, &error.to_string());
    }

    fn walk_every(&self) -> Duration {
        let [stated, default] = WALK_EVERY;
        if self.disk_is_stated { stated } else { default }
    }

    fn free(&self) -> Room {
        let disk = rustix::fs::statvfs(&self.folder);
        disk.map(|disk| Room { bytes: disk.f_bfree * disk.f_frsize, files: disk.f_ffree }).unwrap_or_default()
    }
}

pub(crate) struct Watch {
    end: PipeWriter,
    thread: JoinHandle<Watcher>,
}

impl Watch {
    pub fn end(self) -> Option<Watcher> {
        drop(self.end);
        self.thread.join().ok()
    }
}
