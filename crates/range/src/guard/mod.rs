//! A guard's life between the start of its servers and its end: segments, reloads and drift.

mod alarm;

use std::collections::BTreeMap;
use std::sync::mpsc::RecvTimeoutError;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use contract::{Contract, Offering};
use evidence::{Content, Event, Keyring, StopReason};
use gateway::FrontSettings;
use sandbox::Exit;
use serde_json::Value;

use crate::host::hosts::Hosts;
use crate::inputs::masked_contract;
use crate::mode::guard::{Guard, GuardOrder, Guarded, rules_digest, segment};
use crate::run::context::Run;
use crate::threads::lock;

const LOOK_EVERY: Duration = Duration::from_millis(50);

struct Serving<'a> {
    run: &'a Run<'a>,
    hosts: &'a Hosts,
    gateway: gateway::Switch,
    /// The contract of the last reload.
    reloaded: Option<Contract>,
    number: u64,
    /// When the live segment began, and the size of the evidence then.
    began: (Instant, u64),
    /// The definitions of the tools that each server has listed.
    listed: Arc<Mutex<BTreeMap<String, Vec<Content>>>>,
}

/// Serves the guard's clients until it is ended or stopped. An orderly end stands for an exit with 0.
pub(crate) fn serve(run: &Run<'_>, guard: &Guard, hosts: &Hosts) -> Exit {
    let served = Serving::begin(run, guard, hosts).and_then(|mut serving| serving.go_on(guard));
    if let Err(why) = served {
        run.switch.pull(StopReason::Infrastructure, &format!("the guard cannot go on: {why}"));
    }
    hosts.agent.host.kill();
    if run.switch.reason().is_none() { Exit::Status(0) } else { Exit::WithHost }
}

impl<'a> Serving<'a> {
    fn begin(run: &'a Run<'a>, guard: &Guard, hosts: &'a Hosts) -> Result<Self, String> {
        let (settings, listed) = (&guard.settings, Arc::<Mutex<BTreeMap<_, Vec<_>>>>::default());
        let own = listed.clone();
        run.log.watch(move |_, event| {
            if let Event::ToolPinned { server, definition, .. } = event {
                lock(&own).entry(server.clone()).or_default().push(definition.clone());
            }
        });
        if let Some(baseline) = &settings.baseline {
            alarm::watch_for_drift(run, baseline.clone()).map_err(|error| error.to_string())?;
        }
        let gateway = run.switch.gateway().ok_or("it has no gateway")?;
        gateway.open_front(FrontSettings { clients: settings.clients.clone(), tls: settings.tls.clone() })?;
        (settings.ready)(guard.orders.clone()).map_err(|error| error.to_string())?;
        Ok(Self {
            run,
            hosts,
            gateway,
            reloaded: None,
            number: 1,
            began: (Instant::now(), run.log.size()),
            listed,
        })
    }

    fn contract(&self) -> &Contract {
        self.reloaded.as_ref().unwrap_or(self.run.contract)
    }

    fn go_on(&mut self, guard: &Guard) -> Result<(), String> {
        let orders = lock(&guard.given);
        while self.run.switch.reason().is_none() {
            match orders.recv_timeout(LOOK_EVERY) {
                Ok(GuardOrder::Reload) => self.reload(guard)?,
                Ok(GuardOrder::End) | Err(RecvTimeoutError::Disconnected) => {
                    self.gateway.close_front();
                    break;
                }
                Err(RecvTimeoutError::Timeout) if self.is_due() => self.cut()?,
                Err(RecvTimeoutError::Timeout) => {}
            }
        }
        Ok(())
    }

    fn is_due(&self) -> bool {
        let (settings, (since, size)) = (&self.contract().guard, self.began);
        let grown = self.run.log.size().saturating_sub(size);
        grown >= settings.segment_size.max(1) || (grown > 0 && since.elapsed() >= settings.segment_time)
    }

    fn cut(&mut self) -> Result<(), String> {
        let (run, contract) = (self.run, self.contract());
        let key = Keyring::at(run.home.keys()).signing_key().map_err(|error| error.to_string())?;
        let text = masked_contract::text(&contract.source, &**run.inspector);
        run.log.cut(&key, segment(self.number + 1, contract), &text).map_err(|error| error.to_string())?;
        (self.number, self.began) = (self.number + 1, (Instant::now(), run.log.size()));
        self.hosts.wiring.tell_anew();
        Ok(())
    }

    /// A contract that cannot be taken changes nothing. The error says that the guard cannot go on.
    fn reload(&mut self, guard: &Guard) -> Result<(), String> {
        let new =
            (guard.settings.read_again)().and_then(|new| self.refuse_a_misfit(&new.contract).map(|()| new));
        let Guarded { contract, clients } = match new {
            Ok(new) => new,
            Err(why) => {
                self.hosts.wiring.metrics.count_a_refused_reload();
                self.run.tell(format!("not reloaded, and the rules stay as they were: {why}"));
                return Ok(());
            }
        };
        let rules = rules_digest(&contract);
        self.gateway.reload(
            contract.tool_rules_for_a_reload(),
            clients,
            Event::GuardReload { rules: rules.clone() },
        )?;
        self.reloaded = Some(contract);
        self.cut()?;
        self.run.tell(format!("reloaded: the rules are {rules}"));
        Ok(())
    }

    fn refuse_a_misfit(&self, new: &Contract) -> Result<(), String> {
        if let sections @ [_, ..] = self.run.contract.sections_that_need_a_restart(new).as_slice() {
            return Err(format!("this change to `{}` takes a restart", sections.join("` and `")));
        }
        let read =
            |definition: &Content| serde_json::from_slice::<Value>(&self.run.log.read(definition).ok()?).ok();
        let listed = lock(&self.listed).clone();
        let misfit =
            new.controls().into_iter().filter(|one| one.offering == Offering::Tool).find_map(|control| {
                control.why_unused(&Vec::from_iter(listed.get(&control.server)?.iter().filter_map(read)))
            });
        misfit.map_or(Ok(()), Err)
    }
}
