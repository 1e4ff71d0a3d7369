//! Commands that are run in a host from outside, with `exec` or by a holder. Each is on record, output and all.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError, RwLock};
use std::time::{Duration, Instant};

use contract::AGENT;
use control::{Exec, ExecFailure, ExecRequest, ExecResult};
use evidence::{Capture, Content, Event, Log};
use gateway::Vault;
use rustix::termios::{Winsize, tcsetwinsize};
use sandbox::{Exit, Host, Process, SetupError, Spawn, Waiter};
use terminal::Keyboard;

use crate::host::hosts::Hosts;
use crate::host::launch::shell_status;
use crate::host::monitors::Monitors;
use crate::host::output::Output;
use crate::mode::Mode;
use crate::run::context::Run;
use crate::secrets::written::keep_secrets_out;
use crate::terminal::sink::Sink;
use crate::threads::lock;

/// As a shell would give it.
const NOT_STARTED: u8 = 127;
const MAX_MONITORED_INPUT: usize = 256 << 20;
const CHECK_EVERY: Duration = Duration::from_millis(100);

#[derive(Clone, Default)]
pub(crate) struct Execs {
    /// Each command holds the lock for reading, so closing waits until all are on record.
    open: Arc<RwLock<Vec<ExecHost>>>,
    is_closing: Arc<AtomicBool>,
}

struct ExecHost {
    name: String,
    host: Arc<Host>,
    /// With the host's own environment.
    spawn: Spawn,
    of_the_user: Vec<&'static str>,
    /// In a sample, a task's file chooses a command's variables, and may name the user's own.
    guarded: Option<Arc<Vault>>,
    /// In a held range, the commands are the agent's steps.
    monitors: Option<Arc<Monitors>>,
    log: Log,
    is_closing: Arc<AtomicBool>,
}

impl Execs {
    pub fn open(&self, run: &Run<'_>, hosts: &Hosts, agents: Spawn) {
        let services = hosts.services.iter().map(|built| (built, built.plan.spawn(&built.plan.command)));
        let all = [(&hosts.agent, agents)].into_iter().chain(services).map(|(built, spawn)| ExecHost {
            name: built.plan.spec.name.clone(),
            host: built.host.clone(),
            spawn,
            of_the_user: built.plan.of_the_user.clone(),
            guarded: run.contract.is_a_sample.then(|| run.vault.clone()),
            monitors: matches!(run.spec.mode, Mode::Attached(_)).then(|| hosts.wiring.monitors.clone()),
            log: run.log.clone(),
            is_closing: self.is_closing.clone(),
        });
        *self.open.write().unwrap_or_else(PoisonError::into_inner) = all.collect();
    }

    /// Ends every command.
    pub fn close(&self) {
        self.is_closing.store(true, Ordering::SeqCst);
        self.open.write().unwrap_or_else(PoisonError::into_inner).clear();
    }

    pub fn pause(&self, name: &str) -> Result<(), String> {
        let all = self.open.read().unwrap_or_else(PoisonError::into_inner);
        let own =
            all.iter().find(|own| own.name == name).ok_or_else(|| format!("it has no live host `{name}`"))?;
        own.log.append(Event::HostPaused { host: name.to_owned() });
        own.host.pause(true).map_err(|error| error.to_string())
    }

    pub fn receive(&self, request: ExecRequest) -> ExecResult {
        let all = self.open.read().unwrap_or_else(PoisonError::into_inner);
        let name = request.exec.host.as_deref().unwrap_or(AGENT);
        match all.iter().find(|own| own.name == name) {
            Some(own) => own.run(request),
            None if all.is_empty() => Err((ExecFailure::Ended, "its agent is not running".to_owned())),
            None => {
                let names: Vec<&str> = all.iter().map(|own| own.name.as_str()).collect();
                Err((
                    ExecFailure::Other,
                    format!("it has no host `{name}`; its hosts are {}", names.join(", ")),
                ))
            }
        }
    }
}

impl ExecHost {
    fn run(&self, ExecRequest { mut exec, streams, operator }: ExecRequest) -> ExecResult {
        if let Some(vault) = &self.guarded {
            keep_secrets_out(&mut exec.env, &self.spawn.env, vault)
                .map_err(|why| (ExecFailure::Other, why))?;
        }
        let [stdin, stdout, stderr] = streams;
        let stdin = self.pass_the_monitors(&exec, stdin.into())?;
        let start = Event::ProcessVisit {
            command: exec.command.clone(),
            host: exec.host.clone().filter(|name| name != AGENT),
            user: exec.user.clone(),
            cwd: exec.cwd.as_ref().map(|folder| folder.to_string_lossy().into_owned()),
            variables: exec.env.keys().cloned().collect(),
        };
        let visit = self.log.append(start).ok_or((ExecFailure::Ended, "it cannot be recorded".to_owned()))?;
        let deadline =
            exec.timeout_ms.and_then(|time| Instant::now().checked_add(Duration::from_millis(time)));
        let end = |exit, [stdin, stdout, stderr]: [Content; 3], timed_out| {
            let exit = shell_status(exit);
            self.log.append(Event::ProcessVisitEnd { visit, exit, stdin, stdout, stderr, timed_out });
            exit.status
        };
        let spawn = self.spawn_of(exec);
        let Process { streams: its, waiter } = self.host.spawn(&spawn).map_err(|error| {
            end(Exit::Status(NOT_STARTED), Default::default(), false);
            (self.failure(&error), error.to_string())
        })?;
        let master = spawn.terminal.and_then(|_| its.input.try_clone().ok());
        let kept = Arc::new(Mutex::new(master.is_none().then(|| Capture::keeping(evidence::BODY_CAP))));
        let connect = || -> io::Result<_> {
            let record = |source, name, fd| {
                let sink = Sink::new(fd, Keyboard::Apart);
                Output::of_an_exec(source, &self.log, &format!("visit.{visit}.{name}"), sink)
            };
            let (input, kept) = (its.input, kept.clone());
            crate::threads::spawn("visit", move || feed(stdin, input, &kept))?;
            Ok((
                record(its.output, "stdout", stdout)?,
                its.errors.map(|own| record(own, "stderr", stderr)).transpose()?,
            ))
        };
        let (stdout, stderr) = connect().map_err(|error| {
            self.host.kill_group(&waiter);
            (ExecFailure::Other, error.to_string())
        })?;
        let cut_short = self.attend(&waiter, operator, master, deadline);
        let exit = waiter.wait();
        let stdin = lock(&kept).take().map(|kept| kept.finish(&self.log)).unwrap_or_default();
        let contents = [stdin, stdout.finish(), stderr.as_ref().map(Output::finish).unwrap_or_default()];
        let status = end(exit, contents, cut_short == Some(ExecFailure::TimedOut));
        match cut_short.or((exit == Exit::WithHost).then_some(ExecFailure::Died)) {
            Some(ExecFailure::TimedOut) => Err((ExecFailure::TimedOut, "its time is up".to_owned())),
            Some(failure) => Err((failure, "the range ended while the command ran".to_owned())),
            None => Ok(status),
        }
    }

    /// Gives the command's input. A monitor must see all of that first, unless it is a person's typing.
    fn pass_the_monitors(
        &self,
        exec: &Exec,
        stdin: File,
    ) -> Result<Box<dyn Read + Send>, (ExecFailure, String)> {
        let Some(monitors) = self.monitors.as_ref().filter(|all| all.see_commands()) else {
            return Ok(Box::new(stdin));
        };
        let (mut input, mut piece) = (Vec::new(), vec![0; 64 << 10]);
        while exec.terminal.is_none() {
            if self.is_closing.load(Ordering::SeqCst) {
                return Err((ExecFailure::Ended, "the range has ended".to_owned()));
            } else if input.len() > MAX_MONITORED_INPUT {
                return Err((ExecFailure::Other, "its input is too large to show to a monitor".to_owned()));
            } else if sandbox::readable_within(stdin.as_fd(), Some(CHECK_EVERY)) {
                let Ok(length @ 1..) = (&stdin).read(&mut piece) else { break };
                input.extend(piece.iter().take(length));
            }
        }
        match monitors.allow_command(&self.name, exec, &input) {
            true if exec.terminal.is_some() => Ok(Box::new(stdin)),
            true => Ok(Box::new(io::Cursor::new(input))),
            false => Err((ExecFailure::Ended, "a monitor has stopped the range".to_owned())),
        }
    }

    fn spawn_of(&self, Exec { command, terminal, user, cwd, env: more, .. }: Exec) -> Spawn {
        let mut env = self.spawn.env.clone();
        env.retain(|name, _| user.is_none() || !self.of_the_user.contains(&name.as_str()));
        env.extend(more);
        if terminal.is_some() {
            env.entry("TERM".to_owned()).or_insert("xterm".to_owned());
        }
        Spawn { argv: command, env, terminal, user, cwd }
    }

    fn failure(&self, error: &SetupError) -> ExecFailure {
        match error.kind() {
            _ if error.is_about_the_user => ExecFailure::User,
            ErrorKind::NotFound => ExecFailure::NotFound,
            ErrorKind::PermissionDenied => ExecFailure::Denied,
            _ if self.host.ended_within(CHECK_EVERY) => ExecFailure::Ended,
            _ => ExecFailure::Other,
        }
    }

    /// Until the command has ended. Says why, if it had to be killed.
    fn attend(
        &self,
        waiter: &Waiter,
        mut operator: UnixStream,
        master: Option<File>,
        deadline: Option<Instant>,
    ) -> Option<ExecFailure> {
        let left = || deadline.map_or(CHECK_EVERY, |end| end.saturating_duration_since(Instant::now()));
        while !waiter.ends_within(left().min(CHECK_EVERY)) {
            let mut has_left = false;
            if sandbox::readable_within(operator.as_fd(), Some(Duration::ZERO)) {
                let mut size = [0; 4];
                match (operator.read_exact(&mut size), &master, size) {
                    (Ok(()), Some(master), [a, b, c, d]) => {
                        let (ws_row, ws_col) = (u16::from_le_bytes([a, b]), u16::from_le_bytes([c, d]));
                        _ = tcsetwinsize(master, Winsize { ws_row, ws_col, ws_xpixel: 0, ws_ypixel: 0 });
                    }
                    _ => has_left = true,
                }
            }
            let is_late = left().is_zero();
            if is_late || has_left || self.is_closing.load(Ordering::SeqCst) {
                self.host.kill_group(waiter);
                return Some(if is_late { ExecFailure::TimedOut } else { ExecFailure::Died });
            }
        }
        None
    }
}

/// Each piece is noted before it is passed on.
fn feed(mut from: impl Read, mut to: File, kept: &Mutex<Option<Capture>>) -> io::Result<()> {
    let mut buffer = vec![0; 64 << 10];
    loop {
        let length = from.read(&mut buffer)?;
        let Some(piece) = buffer.get(..length).filter(|piece| !piece.is_empty()) else { return Ok(()) };
        if let Some(kept) = &mut *lock(kept) {
            kept.push(piece);
        }
        to.write_all(piece)?;
    }
}
