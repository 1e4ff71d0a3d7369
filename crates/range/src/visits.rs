//! Commands that the operator runs in the agent's host, with `exec`. Each is on record, output and all.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::AsFd;
use std::sync::{Arc, PoisonError, RwLock};
use std::time::Duration;

use control::{Visit, Visited};
use evidence::{Content, Event, Log};
use rustix::termios::{Winsize, tcsetwinsize};
use sandbox::{Exit, Host, Process, Spawn};

use crate::agent::shell_status;
use crate::output::{Output, Sink};

/// As a shell would give it.
const NOT_STARTED: u8 = 127;
const CHECK_EVERY: Duration = Duration::from_millis(100);

/// Each visit holds the lock for reading, so closing waits until all are on record.
#[derive(Clone, Default)]
pub(crate) struct Visits(Arc<RwLock<Option<Open>>>);

struct Open {
    host: Arc<Host>,
    /// With the agent's own environment.
    spawn: Spawn,
    log: Log,
}

impl Visits {
    pub fn open(&self, host: Arc<Host>, spawn: Spawn, log: Log) {
        *self.0.write().unwrap_or_else(PoisonError::into_inner) = Some(Open { host, spawn, log });
    }

    /// Call it once the host is dead, which has ended every visit.
    pub fn close(&self) {
        *self.0.write().unwrap_or_else(PoisonError::into_inner) = None;
    }

    pub fn receive(&self, visit: Visit) -> Visited {
        let open = self.0.read().unwrap_or_else(PoisonError::into_inner);
        open.as_ref().ok_or("its agent is not running")?.run(visit).map_err(|error| error.to_string())
    }
}

impl Open {
    fn run(
        &self,
        Visit { command, terminal, streams: [stdin, stdout, stderr], mut operator }: Visit,
    ) -> io::Result<u8> {
        let start = Event::ProcessVisit { command: command.clone() };
        let visit = self.log.append(start).ok_or_else(|| io::Error::other("it cannot be recorded"))?;
        let mut spawn = Spawn { argv: command, terminal, ..self.spawn.clone() };
        if terminal.is_some() {
            spawn.env.entry("TERM".to_owned()).or_insert("xterm".to_owned());
        }
        let Process { streams, waiter } = self.host.spawn(&spawn).map_err(|error| {
            let (exit, none) = (shell_status(Exit::Status(NOT_STARTED)), Content::default);
            self.log.append(Event::ProcessVisitEnd { visit, exit, stdout: none(), stderr: none() });
            io::Error::other(error)
        })?;
        let master = terminal.and_then(|_| streams.input.try_clone().ok());
        let connect = || -> io::Result<_> {
            let record = |source, name, sink| {
                Output::start(
                    source,
                    &self.log,
                    &format!("visit.{visit}.{name}"),
                    Some(Sink { fd: sink, is_the_screen: false }),
                )
            };
            let mut input = streams.input;
            crate::spawn("visit", move || io::copy(&mut File::from(stdin), &mut input))?;
            Ok((
                record(streams.output, "stdout", stdout)?,
                streams.errors.map(|errors| record(errors, "stderr", stderr)).transpose()?,
            ))
        };
        let (stdout, stderr) = connect().inspect_err(|_| waiter.kill())?;
        while !waiter.ends_within(CHECK_EVERY) {
            if sandbox::readable_within(operator.as_fd(), Some(Duration::ZERO)) {
                let mut size = [0; 4];
                match (operator.read_exact(&mut size), &master, size) {
                    (Ok(()), Some(master), [a, b, c, d]) => {
                        let (ws_row, ws_col) = (u16::from_le_bytes([a, b]), u16::from_le_bytes([c, d]));
                        _ = tcsetwinsize(master, Winsize { ws_row, ws_col, ws_xpixel: 0, ws_ypixel: 0 });
                    }
                    _ => waiter.kill(),
                }
            }
        }
        let exit = shell_status(waiter.wait());
        let (stdout, stderr) = (stdout.finish(), stderr.as_ref().map(Output::finish).unwrap_or_default());
        self.log.append(Event::ProcessVisitEnd { visit, exit, stdout, stderr });
        Ok(exit.status)
    }
}
