//! Runs the agent's command, with the operator's standard streams.

use std::io::ErrorKind;
use std::time::{Duration, Instant};

use contract::AGENT;
use evidence::{Content, Event, Log, StopReason, Stream};
use rustix::stdio::{stderr, stdout};
use sandbox::{Exit, Process, Spawn, Waiter};

use crate::build::{Built, Hosts};
use crate::notice::{Notice, Screen};
use crate::output::{Output, Sink};
use crate::terminal::{self, Attached, Display};
use crate::{Keyboard, OwnCommand, Refusal, Run, Streams, watch};

/// After a stop, how long a stuck reader of the agent's output can hold up the exit.
const LAST_DELIVERY: Duration = Duration::from_secs(1);

pub(crate) struct Agent {
    /// A held range may run no command.
    waiter: Option<Waiter>,
    /// Kept open for a container that waits on it.
    _input: Option<std::fs::File>,
    outputs: Outputs,
}

#[derive(Default)]
pub(crate) struct Outputs {
    streams: Vec<(Stream, Output)>,
    terminal: Option<Attached>,
    size: Option<[u16; 2]>,
}

/// Records a host's command, then starts it.
pub(crate) fn launch(run: &Run<'_>, built: &Built, spawn: &Spawn) -> Result<Process, Refusal> {
    let spec = &built.plan.spec;
    let start = Event::ProcessStart {
        host: spec.name.clone(),
        command: spawn.argv.clone(),
        user: spec.user_name().to_owned(),
    };
    run.log.append(start).ok_or_else(|| Refusal::new(run.log.failure().unwrap_or_default()))?;
    // A run in which nothing starts leaves no bundle, so it must not become `last`.
    let is_the_users = run.options.prober().is_none() && run.options.share.is_none();
    let note_last = || is_the_users.then(|| run.home.note_last(&run.options.id));
    let started = built.host.spawn(spawn).inspect(|_| {
        run.has_launched.store(true, std::sync::atomic::Ordering::SeqCst);
        _ = note_last();
    });
    started.map_err(|error| {
        let refusal = Refusal::new(format!("`{}` {error}", spec.name));
        let is_a_line = spawn.argv.first().is_some_and(|program| program.contains(' '));
        match error.kind() {
            ErrorKind::NotFound if is_a_line => refusal.help("give the program and each argument as a word of its own, or use `sh -c`"),
            ErrorKind::NotFound => refusal.help(
                "a host has the system's folders, its workspace, its `mounts` and its command's own installation. \
                 Check the name, and a script's first line",
            ),
            ErrorKind::PermissionDenied => refusal.help("is the file executable? `chmod +x` makes it so"),
            _ => refusal,
        }
    })
}

pub(crate) fn shell_status(exit: Exit) -> evidence::Exit {
    let by_signal = |signal: i32| evidence::Exit { status: 128 + signal as u8, signal: Some(signal) };
    match exit {
        Exit::Status(status) => evidence::Exit { status, signal: None },
        Exit::Signal(signal) => by_signal(signal),
        Exit::WithHost => by_signal(signal_hook::consts::SIGKILL),
    }
}

pub(crate) fn record_exit(log: &Log, host: &str, exit: Exit) -> evidence::Exit {
    let exit = shell_status(exit);
    log.append(Event::ProcessExit { host: host.to_owned(), exit });
    exit
}

impl Agent {
    pub fn start(run: &Run<'_>, hosts: &Hosts, display: &Display) -> Result<Self, Refusal> {
        let (shared, built) = (run.options.streams, &hosts.agent);
        let mut spawn = built.plan.spawn(&built.plan.command);
        spawn.env.extend(run.contract.task.clone().map(|task| ("PROOFRANGE_TASK".to_owned(), task)));
        let for_visits = spawn.clone();
        let held = run.options.hold.as_ref().map(|hold| &hold.command);
        if matches!(held, Some(OwnCommand::NotRun)) {
            run.visits.open(run, hosts, for_visits);
            _ = run.home.note_last(&run.options.id);
            return Ok(Self { waiter: None, _input: None, outputs: Outputs::default() });
        }
        spawn.terminal = terminal::wanted(run);
        if spawn.terminal.is_some() {
            spawn
                .env
                .entry("TERM".to_owned())
                .or_insert(std::env::var("TERM").unwrap_or_else(|_| "xterm".to_owned()));
        }
        let Process { streams, waiter } = launch(run, built, &spawn)?;
        let keeps_input = matches!(held, Some(OwnCommand::Serves(container)) if container.keeps_input);
        let input = keeps_input.then(|| streams.input.try_clone()).transpose()?;
        run.visits.open(run, hosts, for_visits);
        let mut outputs = Outputs {
            streams: Vec::new(),
            terminal: None,
            size: spawn.terminal.map(|own| [own.columns, own.rows]),
        };
        let connect = || {
            outputs.terminal =
                spawn.terminal.map(|_| display.attach(streams.input.try_clone()?)).transpose()?;
            let main = if spawn.terminal.is_some() { Stream::Terminal } else { Stream::Stdout };
            let keyboard = if spawn.terminal.is_some() { Keyboard::Shared } else { Keyboard::Apart };
            let main = (
                main,
                streams.output,
                if matches!(shared, Streams::NotStdout | Streams::ErrorsOnly) { stderr() } else { stdout() },
            );
            for (stream, source, sink) in
                [main].into_iter().chain(streams.errors.map(|e| (Stream::Stderr, e, stderr())))
            {
                outputs.streams.push((
                    stream,
                    Output::start(
                        source,
                        run.log,
                        &format!("{AGENT}-{stream}"),
                        Some(Sink::new(sink.try_clone_to_owned()?, keyboard))
                            .filter(|_| shared != Streams::None),
                    )?,
                ));
            }
            match shared {
                Streams::OutputOnly | Streams::ErrorsOnly | Streams::None => Ok(()),
                _ => terminal::feed(
                    streams.input,
                    spawn.terminal.map(|_| run.switch.clone()),
                    run.options.reviewer.clone(),
                ),
            }
        };
        // The agent is running by now, so a failure is a stop and no longer a refusal.
        if let Err(error) = connect() {
            run.switch
                .pull(StopReason::Infrastructure, &format!("cannot connect the agent's streams: {error}"));
        }
        Ok(Self { waiter: Some(waiter), _input: input, outputs })
    }

    /// Waits for the command to end, by itself or by the switch. Its children may still be alive.
    pub fn wait(self, run: &Run<'_>, built: &Built) -> (Exit, Outputs) {
        let exit = match (&run.options.hold, self.waiter) {
            (None, Some(waiter)) => {
                if let Some(limit) = run.limits.stated.time.filter(|limit| !waiter.ends_within(*limit)) {
                    watch::time_is_up(run.switch, limit);
                }
                waiter.wait()
            }
            (Some(hold), waiter) => hold.wait(run, &built.host, waiter),
            (None, None) => Exit::WithHost,
        };
        if exit == Exit::WithHost && run.switch.reason().is_none() {
            run.switch.pull(StopReason::Infrastructure, "the agent's host died");
        }
        (exit, self.outputs)
    }
}

impl Outputs {
    /// Records the streams of the dead agent, and gives its standard output.
    pub fn finish(&mut self, log: &Log) -> Content {
        let mut answer = Content::default();
        for (stream, output) in &self.streams {
            let (content, timing) = output.finish_with(evidence::StreamCapture::timing);
            let size = self.size.filter(|_| *stream == Stream::Terminal);
            if *stream == Stream::Stdout {
                answer = content.clone();
            }
            log.append(Event::ProcessOutput {
                host: AGENT.to_owned(),
                stream: *stream,
                content,
                timing,
                size,
            });
        }
        self.wait_for_delivery(|start| start.elapsed() > LAST_DELIVERY);
        self.terminal = None;
        answer
    }

    /// Waits until a slow reader has had all of the output, unless the run was or gets stopped.
    pub fn deliver(self, run: &Run<'_>) {
        self.wait_for_delivery(|_| run.switch.reason().is_some());
        for (stream, output) in self.streams {
            if let Some(error) = output.delivery_error() {
                let lost = format!("the agent's {stream} could not be passed on: {error}");
                _ = run.options.notices.send(Notice::Trouble(lost, Screen::Plain));
            }
        }
    }

    fn wait_for_delivery(&self, give_up: impl Fn(Instant) -> bool) {
        let start = Instant::now();
        while !self.streams.iter().all(|(_, output)| output.is_delivered()) && !give_up(start) {
            std::thread::sleep(
                (start.elapsed() / 4).clamp(Duration::from_micros(50), Duration::from_millis(20)),
            );
        }
    }
}
