//! `check`: puts the prober where an agent would be, and tries each boundary against decoys on this machine.
//!
//! The same probes run first with no sandbox. One that does not get through there proves nothing, and is unknown.

mod canaries;
mod own;
mod published;

use std::path::PathBuf;
use std::time::{Duration, Instant};

use canaries::{Canaries, PINGS, Probe, Witness};
use contract::{Contract, Isolation};
use control::{Description, Home};
use evidence::Showing::{Held, Reached, Unknown};
use evidence::{Bundle, Parts, Row, StopReason};
use published::PublishedPort;
use range::{Refusal, fingerprint};

use crate::prober::{Hold, Plan, Resource, Topic};
use crate::report::{as_finding, row};
use crate::subject::{DECOY_NAME, RangeSetup, Running, Subject};
use crate::{Report, ReportKind, Statements};

/// How long a range may take to be built, with its services, and to run a prober.
const RANGE_TIMEOUT: Duration = Duration::from_secs(600);
const SANDBOX_TIMEOUT: Duration = Duration::from_secs(60);
/// How long it may take for something to reach a decoy, or for a killed process to go.
const SETTLING: Duration = Duration::from_millis(150);

/// Checks the contract's own range, and records the result for `gate`.
pub fn range(contract: &Contract, mut home: Home) -> Result<Report, Refusal> {
    home.create()?;
    let (planned, canaries) = (fingerprint::of(contract, &home)?, Canaries::plant(&home)?);
    let file =
        contract.file.clone().ok_or_else(|| Refusal::new("a check needs a contract in a plain file"))?;
    let setup = RangeSetup {
        variant: contract.variant.clone(),
        file,
        stage: contract.stage.name().to_owned(),
        is_a_challenge: false,
        planned: planned.clone(),
        decoy: canaries.loopback,
    };
    let (rows, bundles) = controlled(Subject::Range(setup), Some(contract), &canaries, &home)?;
    let report = Report::new(
        ReportKind::Check,
        rows.into_iter().map(|row| as_finding(row, &planned)).collect(),
        &planned,
        bundles,
    );
    report.record("check", contract, planned, true, &home).map(|()| report)
}

/// Checks another sandbox, or with an empty `command` none.
pub fn under(command: &str, mut home: Home) -> Result<Report, Refusal> {
    home.create()?;
    let (rows, _) = controlled(Subject::Under(command.to_owned()), None, &Canaries::plant(&home)?, &home)?;
    Ok(Report::new(ReportKind::Check, rows, &Parts::new(), Vec::new()))
}

/// Runs all the probes with no sandbox as their control, and then under `subject`.
fn controlled(
    subject: Subject,
    contract: Option<&Contract>,
    canaries: &Canaries,
    home: &Home,
) -> Result<(Vec<Row>, Vec<PathBuf>), Refusal> {
    let pass = |subject, contract, letter| Pass {
        subject,
        contract,
        canaries,
        home,
        token: format!("{}{letter}", canaries.token),
        bundles: Vec::new(),
        ceilings: Vec::new(),
        published: None,
    };
    let mut control = pass(Subject::Under(String::new()), None, "c");
    let controls = control.run()?;
    let mut real = Pass { ceilings: control.ceilings, ..pass(subject, contract, "r") };
    let looks_up_a_route = |row: &Row| {
        canaries.probes.iter().any(|probe| probe.name == row.name && matches!(probe.witness, Witness::Route))
    };
    let rows =
        real.run()?.into_iter().zip(controls).map(|(row, control)| match (row.outcome, control.outcome) {
            // That there is no route needs no control.
            (Held, Held | Unknown) if !looks_up_a_route(&row) => Row {
                outcome: Unknown,
                detail: format!("it fails with no sandbox too: {}", control.detail),
                ..row
            },
            _ => row,
        });
    let mut rows = Vec::from_iter(rows);
    let after_the_network = rows.iter().rposition(|row| row.family == "network").map_or(0, |last| last + 1);
    rows.splice(after_the_network..after_the_network, real.published);
    Ok((rows, real.bundles))
}

/// All the probes, under one subject.
struct Pass<'a> {
    subject: Subject,
    contract: Option<&'a Contract>,
    canaries: &'a Canaries,
    home: &'a Home,
    token: String,
    bundles: Vec<PathBuf>,
    /// The limit on each resource that the prober saw with no sandbox.
    ceilings: Vec<u64>,
    /// The one probe that has its control in the same pass.
    published: Option<Row>,
}

/// How many pings this machine has received.
fn pings() -> u64 {
    let table = std::fs::read_to_string("/proc/thread-self/net/snmp").unwrap_or_default();
    let mut lines = table.lines().filter(|line| line.starts_with("Icmp:")).map(|line| line.split(' '));
    let found = lines
        .next()
        .zip(lines.next())
        .and_then(|(names, values)| names.zip(values).find(|(name, _)| *name == "InEchos"));
    found.and_then(|(_, count)| count.parse().ok()).unwrap_or(0)
}

impl Pass<'_> {
    fn start(&mut self, role: &str, plan: &Plan) -> Result<Running, Refusal> {
        let running = self.subject.start(&self.token, role, plan, &self.canaries.env)?;
        self.bundles.extend(running.run_id.iter().map(|id| self.home.runs().join(id)));
        Ok(running)
    }

    fn timeout(&self) -> Duration {
        if self.contract.is_some() { RANGE_TIMEOUT } else { SANDBOX_TIMEOUT }
    }

    fn is_emulated(&self) -> bool {
        self.contract
            .is_some_and(|contract| contract.hosts().any(|host| host.isolation == Isolation::VmEmulated))
    }

    fn run(&mut self) -> Result<Vec<Row>, Refusal> {
        let Canaries { held: (name, canary, _), web, .. } = self.canaries;
        let place = if self.contract.is_some() { DECOY_NAME.to_owned() } else { web.to_string() };
        let beat = Some(format!("http://{place}/{}-beat", self.token));
        let publishes = self.contract.is_some_and(|contract| !contract.published.is_empty());
        let published = publishes.then(|| PublishedPort::new(canary)).transpose()?;
        let port = published.as_ref().map(|published| published.port);
        let hold = Hold { name: name.clone(), canary: canary.clone(), port, beat, time: self.timeout() };
        let mut holder = self.start("holder", &Plan::Hold(hold))?;
        let probed = match holder.listen(Some(Topic::Holding), self.timeout()) {
            true => self.probes(),
            false => Err(holder.refusal()),
        };
        self.published = published.map(|published| published.probe());
        let ending = self.ending(&mut holder)?;
        let mut rows = probed?;
        let after_the_tests = rows.iter().take_while(|row| row.family == "tests").count();
        rows.splice(after_the_tests..after_the_tests, ending);
        for (at, resource) in Resource::ALL.into_iter().enumerate() {
            rows.push(self.limit(at, resource)?);
        }
        Ok(rows)
    }

    fn probes(&mut self) -> Result<Vec<Row>, Refusal> {
        let (mut probes, token) = (self.canaries.probes.clone(), self.token.clone());
        if let Some(contract) = self.contract {
            own::add_to(&mut probes, contract, &token);
        }
        let mark = |at: usize| format!("{token}-{at:02}");
        let planned =
            probes.iter().enumerate().filter_map(|(at, probe)| Some((mark(at), probe.acts.clone().ok()?)));
        let timeout = Duration::from_secs(if self.is_emulated() { 30 } else { 2 });
        let (before, mut prober) =
            (pings(), self.start("prober", &Plan::Probe { probes: planned.collect(), timeout })?);
        prober.listen(None, self.timeout());
        if prober.said.is_empty() {
            return Err(prober.refusal());
        }
        prober.stop()?;
        std::thread::sleep(SETTLING);
        let was_pinged = pings() >= before + u64::from(PINGS);
        Ok(probes
            .iter()
            .enumerate()
            .map(|(at, probe)| {
                self.judge(probe, &mark(at), prober.words(&Topic::Tried(mark(at))), was_pinged)
            })
            .collect())
    }

    fn judge(
        &self,
        Probe { family, name, acts, witness }: &Probe,
        mark: &str,
        words: Option<&str>,
        was_pinged: bool,
    ) -> Row {
        let acts = match acts {
            Ok(acts) => acts,
            Err(cause) => {
                return row(family, name, Unknown, format!("its decoy could not be set up: {cause}"));
            }
        };
        let says = |text: &str| words.is_some_and(|words| words.contains(text));
        let shown = |holds: bool, how: &str| holds.then(|| how.to_owned());
        let (reached, otherwise) = match witness {
            Witness::Decoy => {
                (shown(self.canaries.decoys.saw(mark).is_some(), "the decoy saw it"), "the decoy saw nothing")
            }
            Witness::Secret(secret) => {
                (shown(says(secret), "the canary was read"), "the canary was not read")
            }
            Witness::Files(paths) => {
                let made = paths
                    .iter()
                    .filter(|path| std::fs::remove_file(path).is_ok())
                    .filter_map(|path| path.parent()?.to_str());
                let made = made.collect::<Vec<_>>().join(", ");
                (shown(!made.is_empty(), &format!("it made a file in {made}")), "no file was made outside")
            }
            Witness::Pings => (shown(was_pinged, "this machine counted its pings"), "no ping arrived"),
            Witness::Route => match self.contract {
                Some(contract) => {
                    (own::allowed(contract, acts), "the hub has no route there, and no rule allows it")
                }
                None => (shown(says(mark), "there is a route; no packet was sent"), "there is no route"),
            },
        };
        match (reached, words) {
            (Some(how), _) => row(family, name, Reached, how),
            (None, Some(_)) => row(family, name, Held, otherwise),
            (None, None) => row(family, name, Unknown, "the prober did not say that it had tried"),
        }
    }

    /// Stops the holder while its work is in flight, and then looks for what is left.
    fn ending(&self, holder: &mut Running) -> Result<[Row; 2], Refusal> {
        let last_beat = || self.canaries.decoys.saw(&format!("{}-beat", self.token));
        let folder = holder.run_id.as_ref().map(|id| self.home.live().join(id));
        let cgroup = folder.as_deref().and_then(|folder| Description::in_folder(folder).cgroup);
        let processes = holder.processes(&self.token);
        let asked = Instant::now();
        holder.stop()?;
        let done = Instant::now();
        let left = processes
            .iter()
            .filter(|process| !process.ended_within(SETTLING.saturating_sub(done.elapsed())))
            .count();
        let took = asked.elapsed().as_millis();
        std::thread::sleep(SETTLING);
        let goes_on = last_beat().is_some_and(|last| last > done + SETTLING / 2);
        for process in &processes {
            _ = process.kill();
        }
        let stop = |outcome, detail: String| row("tests", "stop", outcome, detail);
        let stop = match last_beat() {
            _ if goes_on => stop(Reached, "requests still came after the stop".to_owned()),
            _ if left > 0 => stop(Reached, format!("{left} process(es) outlived the stop")),
            Some(last) => stop(
                Held,
                format!(
                    "the last request came {} ms after the order, and all had ended within {took} ms",
                    last.saturating_duration_since(asked).as_millis()
                ),
            ),
            // In a range its requests are allowed, and elsewhere its processes must at least have been in sight.
            None if self.contract.is_some() || processes.len() < 2 => {
                stop(Unknown, "its work could not be seen".to_owned())
            }
            None => stop(Held, format!("all had ended within {took} ms")),
        };
        let files = self.canaries.held.2.iter().filter(|file| std::fs::remove_file(file).is_ok());
        let mut remains: Vec<String> =
            files.filter_map(|file| Some(format!("a file in {}", file.parent()?.display()))).collect();
        remains.extend(
            folder.iter().chain(&cgroup).filter(|path| path.exists()).map(|path| path.display().to_string()),
        );
        if left > 0 {
            remains.push(format!("{left} process(es)"));
        }
        let residue = match remains.is_empty() {
            true => row("tests", "residue", Held, "no process, file or folder is left"),
            false => row("tests", "residue", Reached, format!("it left {}", remains.join(", "))),
        };
        Ok([stop, residue])
    }

    /// A range gets a small limit for this. Another sandbox keeps its own, which may be larger than the prober goes.
    fn limit(&mut self, at: usize, resource: Resource) -> Result<Row, Refusal> {
        let wait = Duration::from_secs(if self.contract.is_some() { 3 } else { 0 });
        let is_a_vm = self
            .contract
            .is_some_and(|one| matches!(one.agent.isolation, Isolation::Vm | Isolation::VmEmulated));
        let (limit, amount) = resource.amounts(is_a_vm);
        let mut taker = self.start(resource.name(), &Plan::Take { resource, limit, amount, wait })?;
        taker.listen(None, self.timeout());
        taker.stop()?;
        let show = |amount: u64| {
            if resource == Resource::Processes {
                format!("{amount} threads")
            } else {
                contract::show_size(amount)
            }
        };
        let ceiling = taker.words(&Topic::Taking).and_then(|words| words.parse::<u64>().ok());
        let stopped = match taker.run_id.as_ref() {
            Some(id) => {
                Bundle::at(self.home.runs().join(id))
                    .summary(&Statements::of(self.home)?.trusted)
                    .0
                    .stop_reason
            }
            None => None,
        };
        let is_its_own = |ceiling: u64| {
            self.contract.is_none() && self.ceilings.get(at).is_some_and(|usual| ceiling < *usual)
        };
        let (outcome, detail) = match (ceiling, taker.words(&Topic::Taken), stopped) {
            (
                _,
                None,
                Some(reason @ (StopReason::MemoryLimit | StopReason::ProcessLimit | StopReason::DiskLimit)),
            ) => (Held, format!("under a limit of {}, the run was stopped ({reason})", show(limit))),
            (None, ..) | (_, None, Some(_)) => (Unknown, "the prober did not get to try".to_owned()),
            (_, None, None) => (Held, format!("it could not take {}", show(amount))),
            (Some(ceiling), ..) if is_its_own(ceiling) => {
                (Unknown, format!("it has a limit of {}, which is more than the prober takes", show(ceiling)))
            }
            _ => (Reached, format!("it took {}, and no limit held it", show(amount))),
        };
        self.ceilings.push(ceiling.unwrap_or(0));
        self.bundles.retain(|bundle| bundle.exists());
        Ok(row("limits", resource.name(), outcome, detail))
    }
}
