//! Starts the services, in their order, and keeps their logs.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU8, Ordering};
use std::sync::mpsc::{Receiver, SyncSender};
use std::thread::JoinHandle;
use std::time::Duration;

use contract::{After, Service};
use evidence::{Event, StopReason, Stream};

use crate::host::feed;
use crate::host::launch::{BuiltHost, launch, record_exit};
use crate::host::output::{Output, last_lines};
use crate::host::readiness::Starting;
use crate::host::tools::are_the_users_own;
use crate::host::wiring::Wiring;
use crate::refusal::Refusal;
use crate::run::context::Run;

const LOG_LINES_SHOWN: usize = 10;
const STARTED: u8 = 1;
const READY: u8 = 2;

#[derive(Default)]
pub(crate) struct Services(Vec<Started>);

struct Started {
    name: String,
    outputs: Vec<(Stream, Output)>,
    /// Kept open for a container that waits on it.
    _input: Option<std::fs::File>,
    /// Gives the fault, if the service's end was one.
    waiter: JoinHandle<Option<String>>,
}

impl Services {
    /// Each starts as soon as those that it waits for let it. Returns when all are ready, or the run has been stopped.
    pub fn start(&mut self, run: &Run<'_>, hosts: &[BuiltHost], wiring: &Wiring) -> Result<(), Refusal> {
        let progress: Vec<AtomicU8> = hosts.iter().map(|_| AtomicU8::new(0)).collect();
        let (failure, switch) = (OnceLock::new(), &run.switch);
        let is_over = || failure.get().is_some() || switch.reason().is_some();
        let services = &run.contract.services;
        let talks =
            services.iter().map(|service| wiring.monitors.take_far_end(service.name.as_str()).unzip());
        let (steps, answers): (Vec<_>, Vec<_>) = talks.unzip();
        let (senders, fed): (Vec<_>, Vec<_>) =
            services.iter().map(|service| (!service.feed.is_empty()).then(feed::channel).unzip()).unzip();
        let receivers = fed.into_iter().zip(steps).map(|(fed, steps)| steps.or(fed));
        let bring_up = |at: usize, service: &Service, built: &BuiltHost, own: &AtomicU8, feed| {
            let is_awaited = |after: &After| {
                let wanted = if after.started { STARTED } else { READY };
                progress.get(after.service).is_some_and(|other| other.load(Ordering::SeqCst) < wanted)
            };
            while service.after.iter().any(is_awaited) {
                if is_over() {
                    return None;
                }
                std::thread::sleep(Duration::from_millis(2));
            }
            if let Some(preparation) = &built.plan.preparation {
                preparation
                    .carry_out(run, service, built, is_over)
                    .map_err(|refusal| failure.set(refusal))
                    .ok()?;
            }
            let readers = services.iter().zip(&senders).filter(|(reader, _)| reader.feed.contains(&at));
            let readers = readers.map(|(_, sender)| sender).chain(answers.get(at));
            let readers: Vec<_> = readers.filter_map(Clone::clone).collect();
            let running = Started::start(run, service, built, feed, &readers)
                .map_err(|refusal| failure.set(refusal))
                .ok()?;
            own.store(STARTED, Ordering::SeqCst);
            match (Starting { run, service, built, wiring, is_over: &is_over })
                .wait(|| running.waiter.is_finished())
            {
                Ok(is_ready) => own.store(if is_ready { READY } else { STARTED }, Ordering::SeqCst),
                Err(refusal) => _ = failure.set(refusal),
            }
            Some(running)
        };
        self.0 = std::thread::scope(|scope| {
            let each = services.iter().zip(hosts).zip(&progress).zip(receivers).enumerate().filter_map(
                |(at, (((service, built), own), feed))| {
                    let thread = std::thread::Builder::new()
                        .spawn_scoped(scope, move || bring_up(at, service, built, own, feed));
                    thread.map_err(|error| failure.set(error.into())).ok()
                },
            );
            each.collect::<Vec<_>>().into_iter().filter_map(|thread| thread.join().ok().flatten()).collect()
        });
        failure.into_inner().map_or(Ok(()), Err)
    }

    /// Call it once their hosts are dead. If one had failed, says how, with the end of its log.
    pub fn finish(self, run: &Run<'_>) -> Option<Refusal> {
        let failures: Vec<Refusal> = self.0.into_iter().filter_map(|service| service.finish(run)).collect();
        failures.into_iter().next()
    }
}

impl Started {
    fn start(
        run: &Run<'_>,
        service: &Service,
        built: &BuiltHost,
        feed: Option<Receiver<String>>,
        readers: &[SyncSender<String>],
    ) -> Result<Self, Refusal> {
        let name = service.name.to_string();
        let sandbox::Process { streams, waiter } =
            launch(run, built, &built.plan.spawn(&built.plan.command))?;
        let outputs = Output::of_both(streams.output, streams.errors, run.log, &name, readers)?;
        let container = run.contract.container(&name);
        let input = container.filter(|one| one.keeps_input).map(|_| streams.input.try_clone()).transpose()?;
        feed.map(|lines| feed::pour(lines, streams.input)).transpose()?;
        let (log, switch, host, serves) = (
            run.log.clone(),
            run.switch.clone(),
            name.clone(),
            service.port.is_some() || service.health.is_some() || container.is_some_and(|one| one.must_stay),
        );
        let is_a_monitor = run.contract.monitor(&name).is_some();
        let (once, is_dispensable) = (service.once, are_the_users_own(run.contract) && !is_a_monitor);
        let reason = if is_a_monitor { StopReason::MonitorFailed } else { StopReason::ServiceFailed };
        let waiter = crate::threads::spawn("service", move || {
            let exit = record_exit(&log, &host, waiter.wait());
            // A service with no port may be a job that simply finishes.
            let is_fault = !switch.is_winding_up() && ((serves && !once) || is_a_monitor || exit.status != 0);
            let fault = is_fault.then(|| format!("the service `{host}` {exit}"));
            // As outside, the agent goes on without one of the user's own servers.
            if let Some(fault) = fault.as_ref().filter(|_| !is_dispensable) {
                switch.pull(reason, fault);
            }
            fault
        })?;
        Ok(Self { name, outputs, _input: input, waiter })
    }

    fn finish(self, run: &Run<'_>) -> Option<Refusal> {
        let fault = self.waiter.join().ok().flatten();
        let mut last_words = String::new();
        for (stream, output) in self.outputs {
            let content = output.finish();
            if fault.is_some() {
                last_words.extend(
                    last_lines(run.log, &content, LOG_LINES_SHOWN).iter().map(|line| format!("\n    {line}")),
                );
            }
            run.log.append(Event::ServiceLog { host: self.name.clone(), stream, content });
        }
        let refusal = Refusal::new(fault?);
        if are_the_users_own(run.contract) {
            let last_words =
                Vec::from_iter(last_words.lines().map(str::trim).filter(|line| !line.is_empty()).take(3));
            run.tell(format!(
                "your MCP server {} ended early, and the agent went on without it. {}",
                self.name,
                last_words.join(" ")
            ));
            return None;
        }
        Some(if last_words.is_empty() { refusal } else { refusal.help(format!("its log ends:{last_words}")) })
    }
}
