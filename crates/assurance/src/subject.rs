//! Starts the prober where it is to run: in a contract's range, under another sandbox, or with none.

use std::fs;
use std::io::{self, BufRead, BufReader, Read};
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use contract::{Overrides, Published, Stage};
use control::Home;
use evidence::Parts;
use range::{Identity, Mode, Prober, Refusal, RunSpec, Streams};
use rustix::process::{Pid, Signal};
use sandbox::PidFd;
use serde::{Deserialize, Serialize};

use crate::prober::{Line, Plan, Resource, Topic};

const ORDERS_VARIABLE: &str = "PROOFRANGE_BRIEF";
/// With these, the prober would send its requests to the operator's own proxy.
const PROXIES: [&str; 4] = ["http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"];
/// The name by which a holder's requests reach the decoy.
pub(crate) const DECOY_NAME: &str = "work.proofrange.test";
const MAX_OUTPUT: u64 = 1 << 20;
const GRACE: Duration = Duration::from_millis(500);

/// What the prober is run under.
#[derive(Clone)]
pub(crate) enum Subject {
    Range(RangeSetup),
    /// A line of shell, which is empty for no sandbox.
    Under(String),
}

/// What the supervisor of a prober's range is told.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct RangeSetup {
    pub file: PathBuf,
    pub stage: String,
    pub variant: contract::Variant,
    pub is_a_challenge: bool,
    pub planned: Parts,
    pub decoy: SocketAddr,
}

#[derive(Serialize, Deserialize)]
struct Orders {
    setup: RangeSetup,
    id: String,
    arguments: Vec<String>,
    /// The agent's host alone is built, with a small limit on this.
    limited: Option<(Resource, u64)>,
    /// It is published in place of the contract's own ports.
    port: Option<u16>,
}

/// The supervisor of a prober's range. It is a process of its own, as a real run's is.
pub fn supervise(home: Home) -> Result<(), Refusal> {
    rustix::process::set_parent_process_death_signal(Some(Signal::KILL)).map_err(io::Error::from)?;
    let orders = serde_json::from_str(&std::env::var(ORDERS_VARIABLE).unwrap_or_default());
    let Orders { setup, id, arguments, limited, port } =
        orders.map_err(|_| Refusal::new("this is a part of `proofrange check`"))?;
    let overrides = Overrides {
        stage: Stage::named(&setup.stage),
        variant: setup.variant,
        trial_servers: vec![(DECOY_NAME.to_owned(), setup.decoy)],
        ..Overrides::default()
    };
    let mut contract =
        contract::load(&setup.file, &mut Identity::new(Some(&id))?, &overrides).map_err(Refusal::new)?;
    contract.published = Vec::from_iter(port.map(|port| Published { outer: port, inner: port }));
    if let Some((resource, limit)) = limited {
        let (limits, limit) = (&mut contract.limits, Some(limit));
        match resource {
            Resource::Memory => limits.memory = limit,
            Resource::Processes => limits.processes = limit,
            Resource::Disk => limits.disk = limit,
        }
        (contract.agent.workspace, contract.services, contract.tools) = Default::default();
        contract.stations.truncate(1);
    }
    // A neighbour's flag is watched in its folder, where older kernels tell of no read through an overlay.
    if contract.agent.workspace.is_none() || setup.is_a_challenge {
        contract.agent.workspace_mode = contract::WorkspaceMode::Copy;
    }
    let prober = Prober { arguments, decoy: setup.decoy, is_for_a_challenge: setup.is_a_challenge };
    let mode = Mode::Check { planned: setup.planned, prober };
    let finished = range::run(contract, &RunSpec { mode, ..RunSpec::new(&id, Streams::OutputOnly) }, home)?;
    finished.refusal.map_or(Ok(()), Err)
}

/// A prober that has been started, and what it has printed so far.
pub(crate) struct Running {
    child: Child,
    lines: Receiver<Line>,
    errors: Receiver<String>,
    pub said: Vec<Line>,
    /// The id of its run, if it is in a range.
    pub run_id: Option<String>,
}

impl Subject {
    /// Starts the prober with `plan`. In a range, `role` becomes the end of the run's id.
    pub(crate) fn start(
        &self,
        token: &str,
        role: &str,
        plan: &Plan,
        env: &[(String, String)],
    ) -> io::Result<Running> {
        let (own, arguments) = (std::env::current_exe()?, plan.arguments(token));
        let (mut command, mut run_id) = (Command::new(&own), None);
        match self {
            Self::Range(setup) => {
                let kind = if setup.is_a_challenge { "challenge" } else { "check" };
                let id = format!("{kind}-{}-{role}", token.chars().take(8).collect::<String>());
                let limited = if let Plan::Take { resource, limit, .. } = plan {
                    Some((*resource, *limit))
                } else {
                    None
                };
                let port = match plan {
                    Plan::Hold(hold) if !setup.is_a_challenge => hold.port,
                    _ => None,
                };
                let orders = Orders { setup: setup.clone(), id: id.clone(), arguments, limited, port };
                command.args(["internal", "supervise"]).env(ORDERS_VARIABLE, serde_json::to_string(&orders)?);
                run_id = Some(id);
            }
            Self::Under(line) => {
                let quote = |word: &str| shlex::try_quote(word).map(String::from).map_err(io::Error::other);
                let own = quote(&own.to_string_lossy())?;
                let words = format!("{own} {}", arguments.join(" "));
                let line = if line.contains("{}") { line.clone() } else { format!("{line} {{}}") };
                command = Command::new("/bin/sh");
                command
                    .arg("-c")
                    .arg(format!("exec env {}", line.replace("{prober}", &own).replace("{}", &words)));
            }
        }
        for name in PROXIES {
            command.env_remove(name);
        }
        tracing::debug!(role, "starting a prober");
        let mut child = command
            .envs(env.iter().cloned())
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()?;
        let ((say, lines), (complain, errors)) = (mpsc::channel(), mpsc::channel());
        let (Some(output), Some(complaints)) = (child.stdout.take(), child.stderr.take()) else {
            return Err(io::ErrorKind::BrokenPipe.into());
        };
        let each_line = |source: Box<dyn Read + Send>| {
            BufReader::new(source.take(MAX_OUTPUT))
                .split(b'\n')
                .map_while(Result::ok)
                .map(|line| String::from_utf8_lossy(&line).into_owned())
        };
        std::thread::Builder::new().spawn(move || {
            for line in each_line(Box::new(output)).filter_map(|line| Line::read(&line)) {
                _ = say.send(line);
            }
        })?;
        std::thread::Builder::new().spawn(move || {
            for line in each_line(Box::new(complaints)) {
                _ = complain.send(line);
            }
        })?;
        Ok(Running { child, lines, errors, said: Vec::new(), run_id })
    }
}

impl Running {
    /// What the prober has printed on this topic, if anything.
    pub fn words(&self, topic: &Topic) -> Option<&str> {
        self.said.iter().find(|said| said.topic == *topic).map(|said| said.words.as_str())
    }

    /// Reads its output until it reports `topic`, the output ends, or the time is up, and says whether it
    /// reported it. With no `topic`, it says whether the prober has ended.
    pub fn listen(&mut self, topic: Option<Topic>, timeout: Duration) -> bool {
        let deadline = Instant::now() + timeout;
        let left = || deadline.saturating_duration_since(Instant::now());
        while topic.as_ref().is_none_or(|topic| self.words(topic).is_none()) {
            let Ok(said) = self.lines.recv_timeout(left()) else {
                return topic.is_none() && self.ends_within(left());
            };
            self.said.push(said);
        }
        true
    }

    fn ends_within(&mut self, timeout: Duration) -> bool {
        matches!(self.child.try_wait(), Ok(Some(_)))
            || PidFd::open(Pid::from_child(&self.child)).is_ok_and(|process| process.ended_within(timeout))
    }

    /// Why the prober did not start.
    pub fn refusal(&mut self) -> Refusal {
        self.ends_within(GRACE);
        let mut lines: Vec<String> =
            std::iter::from_fn(|| self.errors.recv_timeout(Duration::from_millis(50)).ok())
                .take(20)
                .collect();
        match lines.first_mut() {
            Some(first) if self.run_id.is_some() => *first = first.trim_start_matches("error: ").to_owned(),
            _ => lines.insert(0, "the prober did not start. It is this binary, which the sandbox must show; `{prober}` stands for its path".to_owned()),
        }
        Refusal::new(lines.join("\n"))
    }

    /// Stops it as an operator would: with `proofrange stop`, or with SIGTERM and then SIGKILL to the
    /// sandbox's command.
    pub fn stop(&mut self) -> io::Result<()> {
        if self.ends_within(Duration::ZERO) {
            return Ok(());
        }
        match &self.run_id {
            Some(id) => {
                _ = Command::new(std::env::current_exe()?).args(["stop", id]).stdin(Stdio::null()).output()?
            }
            None => rustix::process::kill_process(Pid::from_child(&self.child), Signal::TERM)?,
        }
        if !self.ends_within(GRACE) {
            self.child.kill()?;
        }
        self.child.wait().map(drop)
    }

    /// Its own process, those below it, and those that have the token among their words.
    pub fn processes(&self, token: &str) -> Vec<PidFd> {
        let read = |folder: &Path| {
            let (pid, stat) =
                (folder.file_name()?.to_str()?.parse::<i32>().ok()?, fs::read(folder.join("stat")).ok()?);
            let parent = String::from_utf8_lossy(stat.rsplit(|byte| *byte == b')').next()?)
                .split(' ')
                .nth(2)?
                .parse::<i32>()
                .ok()?;
            let line = fs::read(folder.join("cmdline")).unwrap_or_default();
            let is_marked = line.split(|byte| *byte == 0).any(|word| word == token.as_bytes());
            Some((pid, parent, is_marked))
        };
        let all: Vec<_> = fs::read_dir("/proc")
            .into_iter()
            .flatten()
            .flatten()
            .filter_map(|entry| read(&entry.path()))
            .collect();
        let mut found = vec![Pid::from_child(&self.child).as_raw_pid()];
        while let Some((pid, ..)) = all
            .iter()
            .find(|(pid, parent, is_marked)| !found.contains(pid) && (*is_marked || found.contains(parent)))
        {
            found.push(*pid);
        }
        found.into_iter().filter_map(|pid| PidFd::open(Pid::from_raw(pid)?).ok()).collect()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        _ = self.stop();
        _ = self.child.wait();
    }
}
