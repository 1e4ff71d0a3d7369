//! When a service that has been started counts as ready.

use std::io::{self, Read};
use std::net::{IpAddr, Ipv6Addr};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use contract::{Command, Ports, Protocol, Service};
use evidence::Event;
use sandbox::{Exit, Process};

use crate::host::launch::BuiltHost;
use crate::host::tools::are_the_users_own;
use crate::host::wiring::Wiring;
use crate::refusal::Refusal;
use crate::run::context::Run;
use crate::threads::lock;

/// How long one health check may take.
const CHECK_TIME: Duration = Duration::from_secs(30);
const MAX_SHOWN: u64 = 1000;

pub(crate) struct Starting<'a> {
    pub run: &'a Run<'a>,
    pub service: &'a Service,
    pub built: &'a BuiltHost,
    pub wiring: &'a Wiring,
    /// There is no point in going on.
    pub is_over: &'a (dyn Fn() -> bool + Sync),
}

impl Starting<'_> {
    /// False if it is over first.
    pub fn wait(&self, has_finished: impl Fn() -> bool) -> Result<bool, Refusal> {
        let (Self { service, .. }, start) = (self, Instant::now());
        let is_over = || (self.is_over)() || (are_the_users_own(self.run.contract) && has_finished());
        let until = |what: &str, help: &str, longest: u64, holds: &dyn Fn() -> bool| loop {
            let (holds, name) = (holds(), &service.name);
            if holds || is_over() {
                return Ok(!is_over());
            } else if start.elapsed() > service.ready_within {
                let within = contract::show_duration(service.ready_within);
                return Err(Refusal::new(format!("the service `{name}` did not {what} within {within}"))
                    .help(format!("{help}, or raise its `ready_within`")));
            }
            std::thread::sleep(
                (start.elapsed() / 10)
                    .clamp(Duration::from_millis(longest / 25), Duration::from_millis(longest)),
            );
        };
        let key = if service.http.is_some() { "`http` is" } else { "`ports` starts with" };
        let place = if service.http.is_some() { "" } else { " on more than its loopback" };
        let listens = |port: Ports| {
            let (what, help) = (
                format!("listen on port {}", port.first),
                format!("check that {key} the port that it serves{place}"),
            );
            until(&what, &help, 50, &|| self.listens(port))
        };
        let is_healthy = |check| {
            let said = Arc::default();
            until("pass its health check", "check its `health`", 1000, &|| self.passes(check, start, &said))
                .map_err(|refusal| match String::from_utf8_lossy(&lock(&said)).trim() {
                    "" => refusal,
                    words => refusal.help(format!(
                        "mend its `health`, or raise its `ready_within`. The check last said:\n    {}",
                        words.replace('\n', "\n    ")
                    )),
                })
        };
        let is_ready = service.port.map_or(Ok(true), listens)?
            && service.health.as_ref().map_or(Ok(true), is_healthy)?
            && (!service.once || until("finish", "remove its `once`", 50, &has_finished)?);
        if is_ready && (service.port.is_some() || service.health.is_some() || service.once) {
            let (host, port) = (service.name.to_string(), service.port.map(|port| port.first));
            self.run.log.append(Event::ServiceReady { host, port });
        }
        Ok(is_ready)
    }

    fn listens(&self, Ports { protocol, first: port, .. }: Ports) -> bool {
        let Self { service, built, .. } = self;
        let own: IpAddr = built.plan.spec.address().into();
        let listening = built.host.listeners(port, protocol == Protocol::Udp).unwrap_or_default();
        if service.http.is_none() {
            // Packets cannot reach its loopback, where a database may listen while it sets itself up.
            return listening.iter().any(|address| !address.is_loopback());
        }
        // Many servers trust their loopback, so the gateway comes from there only when it has to.
        let listening = listening.into_iter().map(|address| match address {
            IpAddr::V4(any) if any.is_unspecified() => own,
            IpAddr::V6(any) if any.is_unspecified() => Ipv6Addr::LOCALHOST.into(),
            address => address,
        });
        let address = listening.min_by_key(IpAddr::is_loopback);
        let way = address.and_then(|address| built.host.way_to((address, port).into()).ok());
        way.map(|way| self.wiring.service_is_ready(&service.name, &built.host, way)).is_some()
    }

    fn passes(&self, check: &Command, start: Instant, said: &Arc<Mutex<Vec<u8>>>) -> bool {
        let Ok(Process { streams, waiter }) = self.built.host.spawn(&self.built.plan.spawn(check)) else {
            return false;
        };
        drop(streams.input);
        for mut output in [streams.output].into_iter().chain(streams.errors) {
            let said = said.clone();
            _ = crate::threads::spawn("health", move || {
                let mut words = Vec::new();
                if (&mut output).take(MAX_SHOWN).read_to_end(&mut words)? > 0 {
                    *lock(&said) = words;
                }
                io::copy(&mut output, &mut io::sink())
            });
        }
        let deadline =
            (Instant::now() + CHECK_TIME).min(start + self.service.ready_within + Duration::from_secs(1));
        while !waiter.ends_within(Duration::from_millis(50)) {
            if Instant::now() > deadline || (self.is_over)() {
                waiter.kill();
            }
        }
        waiter.wait() == Exit::Status(0)
    }
}
