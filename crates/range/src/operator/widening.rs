//! What is added to a live run from outside: a destination, a published port, a phase or a harness's note.

use std::sync::{Arc, Mutex, Weak};

use contract::{Published, Rule, Stage};
use control::Note;
use evidence::{Event, Log};
use sandbox::Host;

use super::CLOSED;
use crate::mode::Mode;
use crate::refusal::Refusal;
use crate::run::context::Run;
use crate::switch::KillSwitch;
use crate::threads::lock;

/// It is open while the agent runs. Clones share it.
#[derive(Clone, Default)]
pub(crate) struct Widening(Arc<Mutex<Option<Open>>>);

struct Open {
    agent: Weak<Host>,
    log: Log,
    switch: KillSwitch,
    stage: Stage,
    declares_data: bool,
    host_ports: Vec<u16>,
    /// The tool servers that have each of the agent's rules.
    like_agent: Vec<String>,
    /// For each name that a sample's task asks for, the rule that opens it.
    phased: Vec<(String, Rule)>,
}

impl Widening {
    /// Publishes the contract's own ports. A trial or a replay cannot be widened, and of those only a check publishes.
    pub fn open(&self, run: &Run<'_>, agent: &Arc<Host>) -> Result<(), Refusal> {
        let can_be_widened = matches!(run.spec.mode, Mode::Plain { .. } | Mode::Attached(_));
        let publishes = can_be_widened || matches!(run.spec.mode, Mode::Check { .. });
        for port in run.contract.published.iter().filter(|_| publishes) {
            run.switch.ports().publish(*port, agent, run.log, Vec::new()).map_err(|error| {
                Refusal::new(format!("cannot publish on port {} of this machine: {error}", port.outer))
                    .help(format!("choose another, as in `{}:{}`", port.outer.saturating_add(1), port.inner))
            })?;
            run.tell(format!("the agent's port {} is at http://localhost:{}", port.inner, port.outer));
        }
        *lock(&self.0) = can_be_widened.then(|| Open {
            agent: Arc::downgrade(agent),
            log: run.log.clone(),
            switch: run.switch.clone(),
            phased: run.contract.phased_rules(),
            stage: run.contract.stage,
            declares_data: run.contract.declares_data(),
            host_ports: run.contract.host_ports.iter().map(|own| own.port).collect(),
            like_agent: run
                .contract
                .services
                .iter()
                .filter(|one| one.host.is_like_agent)
                .map(|one| one.name.to_string())
                .collect(),
        });
        Ok(())
    }

    /// Waits for a change that is under way, so that none comes after the agent's end.
    pub fn close(&self) {
        if let Some(open) = lock(&self.0).take() {
            open.switch.ports().cut();
        }
    }

    /// `flag` is the one that would have given these rules from the start.
    pub fn allow(&self, mut rules: Vec<Rule>, flag: String, by: String) -> Result<(), String> {
        self.with_open(|open| {
            if open.stage == Stage::Closed {
                return Err("its stage is `closed`, in which nothing outside is reached".to_owned());
            } else if open.declares_data && rules.iter().any(|rule| rule.stream_port().is_some()) {
                return Err("raw TCP cannot be searched for the contract's data and honeytokens".to_owned());
            }
            rules.iter_mut().for_each(|rule| rule.from.extend(open.like_agent.iter().cloned()));
            open.switch.gateway().ok_or("it is ending")?.widen(rules, Event::RunWidened { flag, by })
        })
    }

    /// Opens just these of the names that the task asks for. What the contract has not opened stays shut.
    pub fn enter_phase(&self, names: Vec<String>) -> Result<(), String> {
        self.with_open(|open| {
            let gone = open.phased.iter().map(|(_, rule)| rule.label.clone()).collect();
            let (open_now, rules) =
                open.phased.iter().filter(|(name, _)| contract::is_open_in(&names, name)).cloned().unzip();
            open.switch.gateway().ok_or("it is ending")?.change_rules(
                gone,
                rules,
                Event::RunPhase { open: open_now },
            )
        })
    }

    /// Only while the agent runs, so that nothing comes between the run's end and its seal.
    pub fn note(&self, note: Note) -> Result<(), String> {
        let open = lock(&self.0);
        let log = &open.as_ref().ok_or(CLOSED)?.log;
        let keep = |value: serde_json::Value| log.keep(value.to_string().as_bytes());
        let event = match note {
            Note::Sample(sample) => Event::EvalSample(sample.into()),
            Note::Call { model, kept, messages, reply, input_tokens, output_tokens, cost_usd } => {
                Event::EvalCall {
                    model,
                    kept,
                    messages: keep(messages),
                    reply: keep(reply),
                    input_tokens,
                    output_tokens,
                    cost_usd,
                }
            }
            Note::Score { name, value, number } => Event::EvalScore { name, value, number },
        };
        log.append(event).map(drop).ok_or_else(|| "it cannot be recorded".to_owned())
    }

    pub fn publish(&self, port: Published, by: String) -> Result<(), String> {
        self.with_open(|open| {
            let (agent, ports) = (open.agent.upgrade().ok_or("it is ending")?, open.switch.ports());
            if open.host_ports.iter().any(|own| [port.inner, port.outer].contains(own)) {
                return Err("that is one of its `host_ports`, so it would lead in a circle".to_owned());
            } else if ports.has(port) {
                return Ok(());
            }
            let widened = Event::RunWidened { flag: format!("--publish={port}"), by };
            ports
                .publish(port, &agent, &open.log, vec![widened])
                .map_err(|error| format!("port {} of this machine: {error}", port.outer))
        })
    }

    fn with_open(&self, change: impl FnOnce(&Open) -> Result<(), String>) -> Result<(), String> {
        match &*lock(&self.0) {
            Some(open) if open.switch.reason().is_none() => change(open),
            _ => Err(CLOSED.to_owned()),
        }
    }
}
