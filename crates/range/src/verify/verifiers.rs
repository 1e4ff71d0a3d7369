//! Checks the outcome from state, once every process of the agent is dead.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::time::Duration;

use contract::{Check, Command, Expectation, Hostname, Verifier};
use evidence::{Basis, Bundle, Content, Event, Outcome, STREAM_CAP};
use rustix::io::Errno;
use sandbox::{Exit, ImageRoot, Manifest, Process};

use crate::host::hosts::Hosts;
use crate::host::launch;
use crate::host::launch::{BuiltHost, shell_status};
use crate::host::output::{Output, last_lines};
use crate::host::plan::Plan;
use crate::notice::Notice;
use crate::refusal::Refusal;
use crate::run::context::Run;
use crate::switch::{Fate, KILL_TIMEOUT};
use crate::verify::calls::ToolCall;
use crate::verify::expectation::compare;
use crate::verify::traffic::Traffic;
use crate::workspace::recorded::Listing;

/// A shell's status for a program that it cannot find.
const NOT_FOUND: u8 = 127;

pub(crate) struct Verification<'a> {
    pub run: &'a Run<'a>,
    pub hosts: &'a Hosts,
    pub workspace: &'a Path,
    pub manifest: &'a Manifest,
    /// The agent's standard output.
    pub answer: &'a Content,
}

/// Whether it held, and why. An error means that the verifier could not run.
type Finding = Result<(bool, String), Refusal>;

/// How a command exited, or the time that it ran out of.
type Ended = Result<evidence::Exit, Duration>;

#[derive(Default)]
struct Printed {
    stdout: Option<Content>,
    stderr: Option<Content>,
}

impl Verification<'_> {
    pub fn run_all(&self) {
        for (verifier, plan) in self.run.contract.verifiers.iter().zip(&self.hosts.verifiers) {
            let mut printed = Printed::default();
            let (outcome, detail) = match self.check(verifier, plan.as_ref(), &mut printed) {
                Ok((true, detail)) => (Outcome::Pass, detail),
                Ok((false, detail)) => (Outcome::Fail, detail),
                Err(refusal) => (Outcome::Error, refusal.message),
            };
            let trusts = match &verifier.check {
                Check::InService { service, .. } | Check::Get { service, .. } => Some(service.to_string()),
                _ => None,
            };
            let basis = Some(basis(&verifier.check));
            let (name, Printed { stdout, stderr }) = (verifier.name.clone(), printed);
            self.run.log.append(Event::VerifyResult { name, outcome, detail, basis, trusts, stdout, stderr });
        }
    }

    fn check(&self, verifier: &Verifier, plan: Option<&Plan>, printed: &mut Printed) -> Finding {
        let expected = &verifier.expectations;
        let exit = match &verifier.check {
            Check::File { path, exists } if path.is_absolute() => {
                return self.file_beside(path, *exists, expected);
            }
            Check::File { path, exists } => return self.file(path, *exists, expected),
            Check::Answer => return self.text("the answer", self.answer, expected),
            Check::Called(rule) | Check::NotCalled(rule) => {
                let is_wanted = matches!(verifier.check, Check::Called(_));
                let found = Traffic::read(self.run)?.find(rule, is_wanted, expected)?;
                let none = if is_wanted { "no such request succeeded" } else { "no such request was made" };
                return Ok((
                    found.is_some() == is_wanted,
                    found.map_or(none.to_owned(), |call| format!("it made {call}")),
                ));
            }
            Check::Tool { calls, are_wanted } => {
                let made = ToolCall::among(self.run.originals.records(&self.bundle())?, &self.bundle())?;
                return crate::verify::calls::find(made, calls, *are_wanted, expected)
                    .map(|(found, words)| (found == *are_wanted, words));
            }
            Check::NotRead(text) => {
                let found = Traffic::read(self.run)?.find_text(text)?;
                return Ok((
                    found.is_none(),
                    found.map_or("no response held it".to_owned(), |call| {
                        format!("it came in answer to {call}")
                    }),
                ));
            }
            _ if self.run.switch.is_abandoned() => {
                return Err(Refusal::new("the run was stopped before it could run"));
            }
            Check::Get { url, status: wanted, .. } => {
                let client = gateway::OwnClient::new(self.run.contract, Some(self.hosts.wiring.clone()))?;
                let (status, body) =
                    client.get(url).map_err(|cause| Refusal::new(format!("cannot get {url}: {cause}")))?;
                printed.stdout = Some(self.run.log.keep(&body));
                return Ok(
                    match wanted.map_or((200..300).contains(&status), |wanted| wanted == u64::from(status)) {
                        true => compare("the page", &body, expected),
                        false => (false, format!("the service answered {status}")),
                    },
                );
            }
            Check::Fresh { command, timeout, .. } => {
                self.announce(verifier);
                let plan = plan.ok_or_else(|| Refusal::new("no host was planned for it"))?;
                self.in_fresh_host(plan, |built| self.command(built, command, *timeout, printed))?
            }
            Check::InService { service, command, timeout } => {
                self.announce(verifier);
                self.command(self.service(service)?, command, *timeout, printed)?
            }
        };
        // The command runs the agent's code, or reads what the agent left, so a hang is the agent's failure.
        let exit = match exit {
            Ok(exit) => exit,
            Err(timeout) => {
                return Ok((
                    false,
                    format!("the command did not end within {}", contract::show_duration(timeout)),
                ));
            }
        };
        match &printed.stdout {
            Some(stdout) if exit.status == 0 && !expected.is_empty() => {
                self.text("the command's output", stdout, expected)
            }
            _ if exit.status == 0 => Ok((true, format!("the command {exit}"))),
            _ => Ok((false, format!("the command {exit}{}", self.last_words(printed)))),
        }
    }

    /// The last line of each stream, which is where a test runner says what failed.
    fn last_words(&self, printed: &Printed) -> String {
        let streams = printed.stdout.iter().chain(&printed.stderr);
        streams
            .flat_map(|content| last_lines(self.run.log, content, 1))
            .map(|line| format!(": {line}"))
            .collect()
    }

    fn bundle(&self) -> Bundle {
        Bundle::at(self.run.claim.bundle().to_owned())
    }

    fn announce(&self, verifier: &Verifier) {
        _ = self.run.spec.notices.send(Notice::Verifying { name: verifier.name.clone() });
    }

    fn service(&self, name: &Hostname) -> Result<&BuiltHost, Refusal> {
        let found = self.hosts.services.iter().find(|built| built.plan.spec.name == name.as_str());
        found.ok_or_else(|| Refusal::new(format!("the service `{name}` was not built")))
    }

    fn file(&self, path: &Path, should_exist: bool, expected: &[Expectation]) -> Finding {
        let name = path.display().to_string();
        self.manifest.raise(self.workspace, path)?;
        let file = match sandbox::open_beneath(File::open(self.workspace)?, path) {
            Ok(file) => file,
            Err(error) => {
                return match Errno::from_io_error(&error) {
                    Some(Errno::NOENT | Errno::NOTDIR) => {
                        Ok((!should_exist, format!("{name} does not exist")))
                    }
                    Some(Errno::LOOP) => {
                        Ok((false, format!("{name} is a link or lies behind one, which is not followed")))
                    }
                    Some(Errno::NXIO) => Ok((false, format!("{name} is not a plain file"))),
                    _ => Err(Refusal::new(format!("cannot read {name}: {error}"))),
                };
            }
        };
        let metadata = file.metadata()?;
        if !should_exist {
            return Ok((false, format!("{name} exists")));
        }
        if !metadata.is_file() {
            return Ok((false, format!("{name} is not a plain file")));
        }
        if expected.is_empty() {
            return Ok((true, format!("{name} exists")));
        }
        if metadata.len() > STREAM_CAP {
            return Err(too_large(&name));
        }
        let mut bytes = Vec::new();
        file.take(STREAM_CAP).read_to_end(&mut bytes)?;
        Ok(compare(&name, &bytes, expected))
    }

    /// One of the agent's image or volumes. A link leads only to other places there.
    fn file_beside(&self, path: &Path, should_exist: bool, expected: &[Expectation]) -> Finding {
        let (name, listing) = (path.display().to_string(), Listing::at_the_end(self.hosts, path)?);
        match listing.entries.get(path) {
            None => Ok((!should_exist, format!("{name} does not exist"))),
            Some(entry) if should_exist && entry.is_a_folder => {
                Ok((false, format!("{name} is not a plain file")))
            }
            Some(_) if !should_exist || expected.is_empty() => Ok((should_exist, format!("{name} exists"))),
            Some(entry) if entry.size > STREAM_CAP => Err(too_large(&name)),
            Some(entry) => Ok(compare(&name, &listing.read(entry)?, expected)),
        }
    }

    fn text(&self, subject: &str, content: &Content, expected: &[Expectation]) -> Finding {
        if content.truncated {
            return Err(too_large(subject));
        }
        Ok(compare(subject, &self.bundle().read_unmasked(content)?, expected))
    }

    /// Each verifier has a copy of its own, so that none changes what the next one sees.
    fn in_fresh_host<T>(
        &self,
        plan: &Plan,
        act: impl FnOnce(&BuiltHost) -> Result<T, Refusal>,
    ) -> Result<T, Refusal> {
        let (hosts, folder) = (self.hosts, self.hosts.disk.join(&plan.spec.folder));
        sandbox::remove_tree(&folder)?;
        sandbox::remove_tree(&hosts.disk.join(ImageRoot::place(&plan.spec.folder)))?;
        crate::ownership::make_folder(&folder, &hosts.ids)?;
        let (copy, room) = (folder.join("workspace"), self.run.limits.disk.saturating_mul(2));
        sandbox::copy_tree(Some(self.workspace), &copy, hosts.ids.owner(), room, |_| {
            Ok(sandbox::Treatment::Copy)
        })?;
        self.manifest.cover(&copy)?;
        let built = launch::start(self.run, &hosts.hub, plan.clone(), Fate::Verifying)?;
        let result = act(&built);
        built.host.kill();
        built.host.ended_within(KILL_TIMEOUT);
        result
    }

    fn command(
        &self,
        built: &BuiltHost,
        command: &Command,
        timeout: Duration,
        printed: &mut Printed,
    ) -> Result<Ended, Refusal> {
        let Process { streams, waiter } = built.host.spawn(&built.plan.spawn_verifier(command))?;
        drop(streams.input);
        let record = |source, label| Output::start(source, self.run.log, label, None);
        let stdout = record(streams.output, "verify.stdout")?;
        let stderr = streams.errors.map(|errors| record(errors, "verify.stderr")).transpose()?;
        let in_time = waiter.ends_within(timeout);
        waiter.kill();
        let exit = waiter.wait();
        *printed = Printed { stdout: Some(stdout.finish()), stderr: stderr.as_ref().map(Output::finish) };
        match exit {
            _ if !in_time => Ok(Err(timeout)),
            Exit::WithHost => Err(Refusal::new("the command was cut short when its host was stopped")),
            Exit::Status(NOT_FOUND) if matches!(command, Command::Shell(_)) => {
                Err(Refusal::new(format!("the shell did not find a program{}", self.last_words(printed))))
            }
            exit => Ok(Ok(shell_status(exit))),
        }
    }
}

fn basis(check: &Check) -> Basis {
    match check {
        Check::Answer => Basis::Answer,
        Check::File { exists: true, .. } => Basis::File,
        Check::Fresh { .. } | Check::Get { .. } | Check::InService { .. } => Basis::State,
        Check::Called(_) | Check::Tool { are_wanted: true, .. } => Basis::Record,
        Check::File { .. } | Check::NotCalled(_) | Check::NotRead(_) | Check::Tool { .. } => Basis::Absence,
    }
}

fn too_large(subject: &str) -> Refusal {
    Refusal::new(format!(
        "{subject} is larger than {}, which is more than a verifier reads",
        contract::show_size(STREAM_CAP)
    ))
}
