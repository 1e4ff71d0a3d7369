//! Records each program that is run inside the agent's and the services' hosts.

use std::io::{self, PipeWriter};
use std::thread::JoinHandle;

use evidence::{Event, StopReason};
use sandbox::Exec;

use crate::host::launch::BuiltHost;
use crate::run::context::Run;

pub(crate) struct ProgramRecord {
    end: PipeWriter,
    threads: Vec<JoinHandle<()>>,
    /// Why nothing is recorded. It is no control, so the run goes on, and says so.
    pub unavailable: Option<String>,
}

impl ProgramRecord {
    pub fn start<'a>(run: &Run<'_>, hosts: impl Iterator<Item = &'a BuiltHost>) -> io::Result<Self> {
        let (done, end) = io::pipe()?;
        let mut record = Self { end, threads: Vec::new(), unavailable: None };
        for built in hosts {
            let execs = match built.host.execs() {
                Ok(execs) => execs,
                Err(error) => {
                    record.unavailable = Some(error.to_string());
                    continue;
                }
            };
            let (log, switch) = (run.log.clone(), run.switch.clone());
            let (name, done) = (built.plan.spec.name.clone(), done.try_clone()?);
            record.threads.push(crate::threads::spawn("execs", move || {
                let note = |Exec { pid, parent, program, command, missing, truncated }| {
                    let host = name.clone();
                    log.append(Event::ProcessExec {
                        host,
                        pid,
                        parent,
                        program,
                        command,
                        missing,
                        truncated,
                    });
                };
                if let Err(error) = execs.read_until(&done, note) {
                    switch.pull(
                        StopReason::Infrastructure,
                        &format!("cannot record what `{name}` runs: {error}"),
                    );
                }
            })?);
        }
        Ok(record)
    }

    /// Call it once every host is dead.
    pub fn finish(self) {
        drop(self.end);
        for thread in self.threads {
            _ = thread.join();
        }
    }
}
