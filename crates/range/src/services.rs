//! Starts the services, waits until they listen, and keeps their logs.

use std::net::{IpAddr, Ipv4Addr};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use contract::Service;
use evidence::{Event, StopReason, Stream};

use crate::agent::{launch, record_exit};
use crate::build::Built;
use crate::output::{Output, last_lines};
use crate::wiring::Wiring;
use crate::{Refusal, Run};

const LOG_LINES_SHOWN: usize = 10;

#[derive(Default)]
pub(crate) struct Services(Vec<Running>);

struct Running {
    name: String,
    outputs: Vec<(Stream, Output)>,
    /// Gives the fault, if the service's end was one.
    waiter: JoinHandle<Option<String>>,
}

impl Services {
    /// All start at once. Returns when each one with `http` listens, or the run has been stopped.
    pub fn start(&mut self, run: &Run<'_>, hosts: &[Built], wiring: &Wiring) -> Result<(), Refusal> {
        let start = Instant::now();
        let mut waiting: Vec<(&Service, &Built)> = run.contract.services.iter().zip(hosts).collect();
        for (service, built) in &waiting {
            self.0.push(Running::start(run, service, built)?);
        }
        loop {
            waiting.retain(|(service, built)| !is_ready(run, service, built, wiring));
            if waiting.is_empty() || run.switch.reason().is_some() {
                return Ok(());
            }
            if let Some((late, _)) =
                waiting.iter().find(|(service, _)| start.elapsed() > service.ready_within)
            {
                let (name, port) = (&late.name, late.http.unwrap_or_default());
                let within = contract::show_duration(late.ready_within);
                return Err(Refusal::new(format!(
                    "the service `{name}` did not listen on port {port} within {within}"
                ))
                .help("check that `http` is the port that it serves, or raise its `ready_within`"));
            }
            std::thread::sleep(
                (start.elapsed() / 10).clamp(Duration::from_millis(2), Duration::from_millis(50)),
            );
        }
    }

    pub fn any_started(&self) -> bool {
        !self.0.is_empty()
    }

    /// Call it once their hosts are dead. If one had failed, says how, with the end of its log.
    pub fn finish(self, run: &Run<'_>) -> Option<Refusal> {
        let failures: Vec<Refusal> = self.0.into_iter().filter_map(|service| service.finish(run)).collect();
        failures.into_iter().next()
    }
}

impl Running {
    fn start(run: &Run<'_>, service: &Service, built: &Built) -> Result<Self, Refusal> {
        let name = service.name.to_string();
        let sandbox::Process { streams, waiter } =
            launch(run, built, &built.plan.spawn(&service.host.command))?;
        let sources =
            [(Stream::Stdout, streams.output)].into_iter().chain(streams.errors.map(|e| (Stream::Stderr, e)));
        let record = |(stream, source)| {
            Ok((stream, Output::start(source, run.log, &format!("{name}-{stream}"), None)?))
        };
        let outputs = sources.map(record).collect::<std::io::Result<_>>()?;
        let (log, switch, host, serves) =
            (run.log.clone(), run.switch.clone(), name.clone(), service.http.is_some());
        let waiter = crate::spawn("service", move || {
            let exit = record_exit(&log, &host, waiter.wait());
            // A service with no port may be a job that simply finishes.
            let is_fault = !switch.is_winding_up() && (serves || exit.status != 0);
            let fault = is_fault.then(|| format!("the service `{host}` {exit}"));
            fault.inspect(|fault| switch.pull(StopReason::ServiceFailed, fault))
        })?;
        Ok(Self { name, outputs, waiter })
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
        Some(if last_words.is_empty() { refusal } else { refusal.help(format!("its log ends:{last_words}")) })
    }
}

fn is_ready(run: &Run<'_>, service: &Service, built: &Built, wiring: &Wiring) -> bool {
    let Some(port) = service.http else { return true };
    let own: IpAddr = built.plan.spec.link.map_or(Ipv4Addr::LOCALHOST, sandbox::Link::address).into();
    // Many servers trust their loopback, so the gateway comes from there only when it has to.
    let listening = built.host.listeners(port).unwrap_or_default().into_iter().map(|address| match address {
        IpAddr::V4(any) if any.is_unspecified() => own,
        IpAddr::V6(any) if any.is_unspecified() => std::net::Ipv6Addr::LOCALHOST.into(),
        address => address,
    });
    let Some(address) = listening.min_by_key(IpAddr::is_loopback) else { return false };
    wiring.service_is_ready(&service.name, &built.host, (address, port).into());
    run.log.append(Event::ServiceReady { host: service.name.to_string(), port });
    true
}
