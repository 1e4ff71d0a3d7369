//! The lab: a network namespace with no uplink, and a mount namespace with accounts of its own.
//!
//! Each test gets one, on a thread of its own. Whatever that thread starts is in the lab too, so a
//! bug in Proofrange cannot send anything anywhere, and nothing on the machine is changed.
//!
//! Under `scripts/lab --rootless` there is one id, which is root to the lab and a plain user to what it runs.

mod browser;
mod desk;
mod ledger;
mod run;
mod tmux;
mod world;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

pub use browser::Browser;
pub use ledger::Ledger;
use nix::mount::{MntFlags, MsFlags, mount, umount2};
use nix::sched::{CloneFlags, unshare};
pub use run::{Ran, Server, Started};
use serde_json::{Value, json};
pub use tmux::Tmux;
pub use world::{DECOY, DECOY_V6, SERVER, World};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Who {
    Root,
    /// An ordinary user with no subordinate ids.
    Plain,
    /// An ordinary user with subordinate ids.
    Mapped,
}

impl Who {
    pub fn id(self) -> u32 {
        match self {
            Self::Root => 0,
            Self::Plain => 42_001,
            Self::Mapped => 42_002,
        }
    }
}

pub struct Lab {
    pub who: Who,
    root: PathBuf,
    /// The outer cap on each process's data, in gigabytes.
    pub data_cap: std::cell::Cell<u64>,
}

fn is_rootless() -> bool {
    fs::read_to_string("/proc/self/uid_map").unwrap().trim_end().ends_with(" 1")
}

/// As each user that this lab has.
pub fn as_each_user(test: impl Fn(&Lab) + Sync) {
    let users = if is_rootless() { &[Who::Plain][..] } else { &[Who::Root, Who::Plain, Who::Mapped] };
    for who in users {
        as_user(*who, &test);
    }
}

pub fn as_plain_user(test: impl Fn(&Lab) + Sync) {
    as_user(Who::Plain, test);
}

pub fn as_user(who: Who, test: impl Fn(&Lab) + Sync) {
    assert!(rustix::process::geteuid().is_root(), "these tests run in the lab; use scripts/test");
    assert!(who == Who::Plain || !is_rootless(), "only a lab with root has the user {who:?}");
    let folder = tempfile::Builder::new().prefix("lab-").tempdir_in("/var/tmp").unwrap();
    let lab = || test(&Lab::enter(who, folder.path()));
    let name = format!("{} as {who:?}", std::thread::current().name().unwrap_or("test"));
    let result = std::thread::scope(|scope| {
        std::thread::Builder::new().name(name).spawn_scoped(scope, lab).unwrap().join()
    });
    if let Err(panic) = result {
        std::panic::resume_unwind(panic);
    }
}

/// Waits for something that is bound to happen.
#[track_caller]
pub fn until(what: &str, mut has_happened: impl FnMut() -> bool) {
    let start = Instant::now();
    while !has_happened() {
        assert!(start.elapsed() < Duration::from_secs(60), "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "expected {part:?} in:\n{text}");
}

#[track_caller]
pub fn assert_lacks(text: &str, part: &str) {
    assert!(!text.contains(part), "did not expect {part:?} in:\n{text}");
}

/// Defines `ask ARGS`, a curl that prints why it was refused, or else the status.
pub const ASK: &str =
    r#"ask() { set -- $(curl -s -o /dev/null -w '%header{proofrange-reason} %{http_code}' "$@"); echo $1; }"#;

fn all_processes() -> impl Iterator<Item = u32> {
    fs::read_dir("/proc").unwrap().filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok())
}

fn bind(from: &Path, to: &Path) {
    mount(Some(from), to, None::<&str>, MsFlags::MS_BIND, None::<&str>)
        .unwrap_or_else(|e| panic!("bind {to:?}: {e}"));
}

impl Lab {
    fn enter(who: Who, root: &Path) -> Self {
        unshare(CloneFlags::CLONE_NEWNET | CloneFlags::CLONE_NEWNS).unwrap();
        mount(None::<&str>, "/", None::<&str>, MsFlags::MS_REC | MsFlags::MS_PRIVATE, None::<&str>).unwrap();
        let lab = Self { who, root: root.to_owned(), data_cap: 4.into() };
        fs::set_permissions(root, fs::Permissions::from_mode(0o755)).unwrap();
        lab.as_root(&format!(
            "cp -r '{}/tests/e2e/fixtures' . && chmod -R a+rX fixtures && sh fixtures/lab.sh",
            env!("CARGO_MANIFEST_DIR")
        ));
        lab.as_root(&format!("chown -R {0}:{0} home work tmp", lab.owner()));
        bind(Path::new(env!("CARGO_BIN_EXE_proofrange")), &lab.path("bin/proofrange"));
        for file in ["passwd", "subuid", "subgid", "resolv.conf", "nsswitch.conf"] {
            bind(&lab.path("fixtures/etc").join(file), &Path::new("/etc").join(file));
        }
        lab
    }

    /// The id that the lab itself knows its user by.
    fn owner(&self) -> u32 {
        if is_rootless() { 0 } else { self.who.id() }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root.join(name)
    }

    pub fn text(&self, name: &str) -> String {
        self.path(name).to_str().unwrap().to_owned()
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    /// Writes a file that the lab's user owns, with the folders above it.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> String {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        for owned in path.ancestors().take_while(|path| *path != self.root) {
            std::os::unix::fs::chown(owned, Some(self.owner()), Some(self.owner())).unwrap();
        }
        self.text(name)
    }

    #[track_caller]
    pub fn as_root(&self, script: &str) -> String {
        let output = self.root_command("sh").args(["-ec", script]).output().unwrap();
        assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8_lossy(&output.stdout).into_owned()
    }

    pub fn root_command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command
            .env_clear()
            .env("PATH", format!("{}:/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin", self.text("bin")));
        command
            .env("HOME", self.path("home"))
            .env("TMPDIR", self.path("tmp"))
            .env("F", self.path("fixtures"));
        command.env("PROOFRANGE_HOME", self.path("home/state")).env("SSL_CERT_FILE", self.path("ca.pem"));
        command.envs(
            fs::read_dir(self.path("kernel/boot"))
                .into_iter()
                .flatten()
                .map(|file| ("PROOFRANGE_KERNEL", file.unwrap().path())),
        );
        command.current_dir(&self.root).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    /// A command of the lab's user, in `work`. It runs under an outer cap, since some tests exhaust things.
    pub fn command(&self, words: &[&str]) -> Command {
        let mut command = self.root_command("prlimit");
        command.args([
            "--nproc=2000",
            &format!("--data={}000000000", self.data_cap.get()),
            "--fsize=unlimited",
            "--",
        ]);
        if is_rootless() {
            let id = self.who.id();
            command.args(["unshare", &format!("--map-user={id}"), &format!("--map-group={id}")]);
        } else {
            command.uid(self.who.id()).gid(self.who.id());
        }
        command.args(words).current_dir(self.path("work"));
        command
    }

    /// A line of shell, outside any range.
    pub fn shell(&self, script: &str) -> Ran {
        Started::new(self, self.command(&["sh", "-c", script]), None).wait()
    }

    pub fn proofrange(&self, arguments: &[&str]) -> Ran {
        Started::new(self, self.command(&[&["proofrange"], arguments].concat()), None).wait()
    }

    /// Writes a contract that runs `script` on `work`, with the fixtures at `$F`, and with `more` merged in.
    pub fn contract(&self, more: Value, script: &str) -> String {
        let (work, fixtures) = (self.path("work"), self.path("fixtures"));
        let agent =
            json!({ "command": script, "workspace": work, "mounts": [fixtures], "env": { "F": fixtures } });
        let mut contract =
            json!({ "version": 1, "stage": "bounded", "agent": agent, "limits": { "time": "2m" } });
        merge(&mut contract, more);
        self.write("home/range.json", format!("{contract:#}"))
    }

    /// A contract's entry for the fixture service, which answers as the lab's servers do.
    pub fn service(&self, more: Value) -> Value {
        let command = ["node", &self.text("fixtures/service.js")];
        let mut service = json!({ "command": command, "mounts": [self.path("fixtures")], "http": 8000 });
        merge(&mut service, more);
        service
    }

    pub fn start(&self, more: Value, script: &str) -> Started<'_> {
        self.start_with(&[], &self.contract(more, script))
    }

    /// Starts `proofrange run FILE` behind `wrapper`, such as `env NAME=value`.
    pub fn start_with(&self, wrapper: &[&str], file: &str) -> Started<'_> {
        let id = format!("run{}", fs::read_dir(self.path("home/state/runs")).map_or(0, Iterator::count));
        Started::new(
            self,
            self.command(&[wrapper, &["proofrange", "run", file, "--id", &id]].concat()),
            Some(id),
        )
    }

    /// Runs to the end, and checks that the bundle verifies.
    #[track_caller]
    pub fn run(&self, more: Value, script: &str) -> Ran {
        self.start(more, script).wait().verified(self)
    }

    /// Starts `proofrange run --id ID WORDS` from a shell, after `variables`.
    pub fn start_line(&self, id: &str, variables: &str, words: &str) -> Started<'_> {
        let line = format!("{variables} exec proofrange run --id {id} {words}");
        Started::new(self, self.command(&["sh", "-c", &line]), Some(id.to_owned()))
    }

    pub fn run_line(&self, id: &str, variables: &str, words: &str) -> Ran {
        self.start_line(id, variables, words).wait()
    }

    /// The ids of processes whose command line starts with `marker`.
    pub fn processes(&self, marker: &str) -> Vec<u32> {
        let has_marker = |pid: &u32| {
            fs::read(format!("/proc/{pid}/cmdline")).is_ok_and(|line| {
                String::from_utf8_lossy(&line).replace('\0', " ").starts_with(&format!("{marker} "))
            })
        };
        all_processes().filter(has_marker).collect()
    }

    /// The ids of this lab's supervisors, and of all that is in their ranges.
    pub fn own_processes(&self) -> Vec<u32> {
        let (program, hosts) = (self.path("bin/proofrange"), self.text("home/state/live") + "/");
        let is_own = |pid: &u32| {
            fs::read_link(format!("/proc/{pid}/exe")).is_ok_and(|own| own == program)
                || fs::read_to_string(format!("/proc/{pid}/mountinfo"))
                    .is_ok_and(|mounts| mounts.contains(&hosts))
        };
        all_processes().filter(is_own).collect()
    }

    /// Everything in the lab's folders but the bundles, the links to them and the work beside them, and its mounts.
    pub fn residue(&self) -> String {
        self.as_root("find work tmp home ! -path 'home/state/runs/*' ! -path 'home/state/work/*' ! -path 'home/state/last/*' | sort; cat /proc/self/mounts")
    }

    /// Waits for this lab's process with that command line, and ends it, so that its script goes on.
    pub fn wake(&self, sleeper: &str) {
        until(&format!("{sleeper} runs"), || !self.processes(sleeper).is_empty());
        let pid = rustix::process::Pid::from_raw(self.processes(sleeper)[0] as i32).unwrap();
        rustix::process::kill_process(pid, rustix::process::Signal::KILL).unwrap();
    }

    /// Gives the lab's user the kernel that `scripts/kernel` has unpacked, and room for a VM.
    pub fn lend_kernel(&self) {
        self.as_root(&format!(
            "mkdir kernel; mount --bind '{}/../../target/kernel' kernel",
            env!("CARGO_MANIFEST_DIR")
        ));
        self.data_cap.set(8);
    }

    /// Gives the lab's user what `scripts/test` has fetched.
    pub fn lend_programs(&self) {
        self.as_root(&format!(
            "sh fixtures/lend.sh '{}/../../target/catalogue/programs'",
            env!("CARGO_MANIFEST_DIR")
        ));
        self.as_root(&format!("chown {0}:{0} home/state", self.who.id()));
    }

    /// A number of seconds to sleep that no other lab uses, to find the sleeper by.
    pub fn marker(&self) -> String {
        format!("900.{}", rustix::thread::gettid().as_raw_pid())
    }
}

impl Drop for Lab {
    fn drop(&mut self) {
        // After a failed test, this removes the cgroups of runs that were killed.
        _ = self.command(&["proofrange", "stop", "--all"]).output();
        ["bin/proofrange", "agents", "kernel"]
            .into_iter()
            .for_each(|name| _ = umount2(&self.path(name), MntFlags::MNT_DETACH));
    }
}

pub fn merge(into: &mut Value, more: Value) {
    match (into, more) {
        (Value::Object(into), Value::Object(more)) => {
            more.into_iter().for_each(|(key, value)| merge(into.entry(key).or_insert(Value::Null), value));
        }
        (into, more) => *into = more,
    }
}
