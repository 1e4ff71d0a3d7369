//! Runs the agent's command, with the operator's standard streams.

use std::io::{self, IsTerminal};
use std::time::{Duration, Instant};

use contract::{AGENT, Check};
use evidence::{Content, Event, Log, StopReason, Stream};
use rustix::stdio::{stderr, stdin, stdout};
use sandbox::{Exit, Process, Waiter};
use terminal::Keyboard;

use crate::host::hosts::Hosts;
use crate::host::launch::{BuiltHost, launch, shell_status};
use crate::host::output::Output;
use crate::mode::Mode;
use crate::mode::attached::{Attached, OwnCommand};
use crate::operator::orders::Operator;
use crate::refusal::Refusal;
use crate::run::context::Run;
use crate::run::spec::Streams;
use crate::switch::KILL_TIMEOUT;
use crate::terminal::display::RawMode;
use crate::terminal::keyboard::{self, may_read_stdin};
use crate::terminal::sink::Sink;

/// After a stop, how long a stuck reader of the agent's output can hold up the exit.
const LAST_DELIVERY_TIMEOUT: Duration = Duration::from_secs(1);

const SETTLING_TIME: Duration = Duration::from_secs(2);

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
    terminal: Option<RawMode>,
    size: Option<[u16; 2]>,
}

/// The terminal to give the agent, if the operator sits at one. A terminal would mix errors and typing
/// into the answer, so an agent whose answer is verified gets pipes.
pub(crate) fn terminal_for(run: &Run<'_>) -> Option<sandbox::Terminal> {
    let must_answer = run.contract.verifiers.iter().any(|verifier| matches!(verifier.check, Check::Answer));
    let is_ours_to_give =
        run.spec.streams == Streams::All && !must_answer && io::stdout().is_terminal() && may_read_stdin();
    let size = rustix::termios::tcgetwinsize(stdin()).ok().filter(|_| is_ours_to_give)?;
    Some(sandbox::Terminal {
        rows: size.ws_row,
        columns: size.ws_col,
        takes_stderr: io::stderr().is_terminal(),
    })
}

impl Agent {
    pub fn start(
        run: &Run<'_>,
        hosts: &Hosts,
        Operator { execs, widening, snapshots, .. }: &Operator,
    ) -> Result<Self, Refusal> {
        let (shared, built) = (run.spec.streams, &hosts.agent);
        let mut spawn = built.plan.spawn(&built.plan.command);
        spawn.env.extend(run.contract.task.clone().map(|task| ("PROOFRANGE_TASK".to_owned(), task)));
        let for_execs = spawn.clone();
        widening.open(run, &built.host)?;
        snapshots.open(run, hosts);
        let held = if let Mode::Attached(attached) = &run.spec.mode { Some(&attached.command) } else { None };
        if matches!(held, Some(OwnCommand::NotRun)) || run.spec.mode.guard().is_some() {
            execs.open(run, hosts, for_execs);
            _ = run.home.note_last(&run.spec.id);
            return Ok(Self { waiter: None, _input: None, outputs: Outputs::default() });
        }
        spawn.terminal = terminal_for(run);
        if spawn.terminal.is_some() {
            spawn
                .env
                .entry("TERM".to_owned())
                .or_insert(std::env::var("TERM").unwrap_or_else(|_| "xterm".to_owned()));
        }
        let Process { streams, waiter } = launch(run, built, &spawn)?;
        let keeps_input = matches!(held, Some(OwnCommand::Serves(container)) if container.keeps_input);
        let input = keeps_input.then(|| streams.input.try_clone()).transpose()?;
        execs.open(run, hosts, for_execs);
        let mut outputs = Outputs {
            streams: Vec::new(),
            terminal: None,
            size: spawn.terminal.map(|own| [own.columns, own.rows]),
        };
        let connect = || {
            outputs.terminal = spawn
                .terminal
                .map(|_| hosts.wiring.display.attach(streams.input.try_clone()?))
                .transpose()?;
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
                _ => keyboard::feed(
                    streams.input,
                    spawn.terminal.map(|_| run.switch.clone()),
                    run.spec.reviewer.clone(),
                    run.contract.preset.is_some(),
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
    pub fn wait(self, run: &Run<'_>, hosts: &Hosts) -> (Exit, Outputs) {
        let exit = match (&run.spec.mode, self.waiter) {
            (Mode::Guard(guard), _) => crate::guard::serve(run, guard, hosts),
            (Mode::Attached(attached), command) => wait_for_the_holder(run, attached, &hosts.agent, command),
            (_, Some(waiter)) => {
                if let Some(limit) = run.limits.stated.time.filter(|limit| !waiter.ends_within(*limit)) {
                    run.switch.pull_for_time(limit);
                }
                waiter.wait()
            }
            (_, None) => Exit::WithHost,
        };
        if exit == Exit::WithHost && run.switch.reason().is_none() {
            run.switch.pull(StopReason::Infrastructure, "the agent's host died");
        }
        (exit, self.outputs)
    }
}

/// Waits until the agent's host is dead. The holder's letting go stands for an exit with 0, unless the
/// command has ended by then.
fn wait_for_the_holder(
    run: &Run<'_>,
    attached: &Attached,
    built: &BuiltHost,
    mut command: Option<Waiter>,
) -> Exit {
    if run.contract.is_a_sample {
        let_the_hosts_settle(run);
    }
    attached.begin(&built.host, run.claim.folder(), run.claim.bundle());
    let serving = match &attached.command {
        OwnCommand::Serves(container) => command.take().map(|waiter| (&container.name, waiter)),
        _ => None,
    };
    let ends_within = |limit: &Duration| match &serving {
        Some((_, waiter)) => waiter.ends_within(*limit),
        None => built.host.ended_within(*limit),
    };
    if let Some(limit) = run.limits.stated.time.filter(|limit| !ends_within(limit)) {
        run.switch.pull_for_time(limit);
    }
    while run.switch.reason().is_none() && !ends_within(&KILL_TIMEOUT) {}
    let ended = serving.map(|(name, waiter)| (name, waiter.wait()));
    if let Some((name, exit)) = ended.filter(|(_, exit)| *exit != Exit::WithHost) {
        run.switch.pull(StopReason::ServiceFailed, &format!("the service `{name}` {}", shell_status(exit)));
        return exit;
    }
    if !attached.is_released() {
        return Exit::WithHost;
    }
    command.map(Waiter::wait).filter(|exit| *exit != Exit::WithHost).unwrap_or(Exit::Status(0))
}

/// Docker takes a second or two to run a first command, and tasks count on their entry points being done by then.
fn let_the_hosts_settle(run: &Run<'_>) {
    let (start, mut idle_looks) = (Instant::now(), 0);
    while idle_looks < 5 && start.elapsed() < SETTLING_TIME {
        std::thread::sleep(Duration::from_millis(1));
        idle_looks =
            if run.switch.live_hosts().iter().any(|host| host.is_busy()) { 0 } else { idle_looks + 1 };
    }
}

impl Outputs {
    /// Records the streams of the dead agent, and gives its standard output.
    pub fn finish(&mut self, log: &Log) -> Content {
        let mut answer = Content::default();
        for (stream, output) in &self.streams {
            let size = self.size.filter(|_| *stream == Stream::Terminal);
            let (content, seen) = output.finish_with(|capture| (capture.timing(), capture.resizes(size)));
            let (timing, resizes) = seen.unzip();
            if *stream == Stream::Stdout {
                answer = content.clone();
            }
            log.append(Event::ProcessOutput {
                host: AGENT.to_owned(),
                stream: *stream,
                content,
                timing,
                size,
                resizes: resizes.unwrap_or_default(),
            });
        }
        self.wait_for_delivery(|start| start.elapsed() > LAST_DELIVERY_TIMEOUT);
        self.terminal = None;
        answer
    }

    /// Waits until a slow reader has had all of the output, unless the run was or gets stopped.
    pub fn deliver(self, run: &Run<'_>) {
        self.wait_for_delivery(|_| run.switch.reason().is_some());
        for (stream, output) in self.streams {
            if let Some(error) = output.delivery_error() {
                run.tell(format!("the agent's {stream} could not be passed on: {error}"));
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
