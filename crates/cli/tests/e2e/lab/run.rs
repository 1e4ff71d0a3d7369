//! A command that was started in the lab, and what came of it.

use std::fs;
use std::path::PathBuf;
use std::process::{Child, Command};

use rustix::process::{Pid, Signal};
use serde_json::Value;

use super::{Lab, until};

pub struct Started<'a> {
    lab: &'a Lab,
    child: Option<Child>,
    pub id: String,
}

impl<'a> Started<'a> {
    pub fn new(lab: &'a Lab, mut command: Command, id: Option<String>) -> Self {
        Self { lab, child: Some(command.spawn().unwrap()), id: id.unwrap_or_default() }
    }

    pub fn bundle(&self) -> PathBuf {
        self.lab.path("home/state/runs").join(&self.id)
    }

    /// Waits until the agent has printed `text`.
    pub fn until_printed(self, text: &str) -> Self {
        let printed = self.bundle().join("blobs/agent-stdout.partial");
        until(&format!("the agent prints {text}"), || {
            fs::read_to_string(&printed).is_ok_and(|all| all.contains(text))
        });
        self
    }

    pub fn pid(&self) -> Pid {
        Pid::from_child(self.child.as_ref().unwrap())
    }

    pub fn signal(&self, signal: Signal) {
        rustix::process::kill_process(self.pid(), signal).unwrap();
    }

    pub fn wait(self) -> Ran {
        self.waiting(|| {})()
    }

    /// The wait, for another thread to do.
    pub fn waiting<F: FnOnce() + Send>(mut self, then: F) -> impl FnOnce() -> Ran + Send + use<F> {
        let (child, bundle) = (self.child.take().unwrap(), self.bundle());
        move || {
            let output = child.wait_with_output().unwrap();
            then();
            let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
            Ran {
                status: output.status.code(),
                stdout: text(&output.stdout),
                stderr: text(&output.stderr),
                bundle,
            }
        }
    }
}

impl Drop for Started<'_> {
    fn drop(&mut self) {
        if let Some(child) = &mut self.child {
            _ = child.kill();
            _ = child.wait();
        }
    }
}

pub struct Ran {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
    pub bundle: PathBuf,
}

impl Ran {
    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, Some(status), "stdout:\n{}\nstderr:\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn verified(self, lab: &Lab) -> Self {
        let verify = lab.proofrange(&["verify", self.bundle.to_str().unwrap()]);
        assert_eq!(
            verify.status,
            Some(0),
            "{}{}\nof the run:\n{}",
            verify.stdout,
            verify.stderr,
            self.stderr
        );
        self
    }

    #[track_caller]
    pub fn stopped_by(self, reason: &str) -> Self {
        let summary = self.summary();
        assert_eq!(
            (&summary["verdict"], &summary["stop_reason"]),
            (&"stopped".into(), &reason.into()),
            "{}",
            self.stderr
        );
        self.exits(124)
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|error| panic!("{error}: {}{}", self.stdout, self.stderr))
    }

    pub fn lines(&self) -> Vec<&str> {
        self.stdout.lines().collect()
    }

    pub fn summary(&self) -> Value {
        serde_json::from_slice(&fs::read(self.bundle.join("summary.json")).unwrap()).unwrap()
    }

    pub fn events(&self, kind: &str) -> Vec<Value> {
        let text = fs::read_to_string(self.bundle.join("events.jsonl")).unwrap();
        text.lines()
            .filter_map(|line| serde_json::from_str::<Value>(line).ok())
            .filter(|event| event["kind"] == kind)
            .collect()
    }

    /// One field of each event of a kind, as text.
    pub fn column(&self, kind: &str, field: &str) -> Vec<String> {
        let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        self.events(kind).iter().map(|event| text(&event[field])).collect()
    }

    /// What the bundle kept of a body, a stream or a file.
    pub fn kept(&self, content: &Value) -> Vec<u8> {
        match (content["text"].as_str(), content["blob"].as_str()) {
            (Some(text), _) => text.into(),
            (_, Some(blob)) => fs::read(self.bundle.join("blobs").join(blob)).unwrap(),
            _ => Vec::new(),
        }
    }
}

/// A process that is ended, by its id, when this is dropped.
pub struct Server(Child);

impl Server {
    /// Runs a script of the fixtures as root, with mounts of its own, and waits until it listens.
    pub fn listening(lab: &Lab, script: &str, port: u16) -> Self {
        let mut command = lab.root_command("unshare");
        command.args(["--mount", "sh", &format!("fixtures/{script}")]);
        let mut server =
            Self(command.stderr(std::fs::File::create(lab.path("server.err")).unwrap()).spawn().unwrap());
        super::until("the server listens", || {
            assert!(server.0.try_wait().unwrap().is_none(), "{script} has ended: {}", lab.read("server.err"));
            !lab.as_root(&format!("ss -Hltn sport = :{port}")).is_empty()
        });
        server
    }

    pub fn start(mut command: Command) -> Self {
        Self(command.stderr(std::process::Stdio::null()).spawn().unwrap())
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        _ = (self.0.kill(), self.0.wait());
    }
}
