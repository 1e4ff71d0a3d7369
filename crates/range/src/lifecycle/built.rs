//! The second phase: the hub, the hosts and the gateway stand, and no command has started.

use std::collections::BTreeMap;
use std::sync::Arc;

use contract::{Check, Contract, Service};
use edits::Work;
use evidence::{Event, Parts, digest};
use gateway::{Authority, Gateway, Holdings};
use rustix::process::{Resource, Rlimit};
use sandbox::{Hub, Ids, Launcher, RangeSpec, SetupError};

use super::cleanup::Cleanup;
use super::plans::{LaidOut, Plans};
use super::recover::provide_for_a_crash;
use crate::host::hosts::Hosts;
use crate::host::launch::{once_ready, start};
use crate::host::planner::Planner;
use crate::host::routing::routing;
use crate::host::wiring::Wiring;
use crate::inputs::fingerprint;
use crate::monitor::host_memory::{self, HostMemory};
use crate::monitor::pcap::Pcap;
use crate::monitor::programs::ProgramRecord;
use crate::monitor::watch::Watcher;
use crate::refusal::Refusal;
use crate::run::context::Run;
use crate::switch::Fate;
use crate::workspace::recorded::Recorded;
use crate::workspace::secrecy::Secrets;
use crate::workspace::spares::Spare;

/// The two processes that are started before any secret is read, and while this one has a single thread.
pub(super) struct Children {
    pub launcher: Launcher,
    pub gateway: gateway::Child,
}

/// What stands from the build of a range until its stop.
pub(super) struct Range {
    pub hosts: Hosts,
    pub gateway: Gateway,
    pub pcap: Pcap,
    pub programs: ProgramRecord,
    pub work: Work,
    pub recorded: Recorded,
    pub spare: Option<Spare>,
    pub cleanup: Cleanup,
}

pub(super) struct Built {
    pub range: Range,
    pub watcher: Watcher,
}

impl Built {
    /// If this fails, nothing has run in the range. The fingerprint is taken meanwhile.
    pub fn new(run: &Run<'_>, children: Children) -> Result<Self, Refusal> {
        let cleanup = Cleanup::of(run);
        provide_for_a_crash(run, &cleanup)?;
        let (contract, home, planned) = (run.contract, run.home, run.spec.mode.planned());
        std::thread::scope(|scope| {
            let take = move || planned.cloned().map_or_else(|| fingerprint::of(contract, home), Ok);
            let taking = std::thread::Builder::new().spawn_scoped(scope, take)?;
            let parts = || taking.join().map_err(|_| Refusal::new("cannot take the fingerprint"))?;
            assemble(run, children, cleanup, parts)
        })
    }
}

fn assemble(
    run: &Run<'_>,
    children: Children,
    cleanup: Cleanup,
    parts: impl FnOnce() -> Result<Parts, Refusal>,
) -> Result<Built, Refusal> {
    let (contract, authority) = (run.contract, Authority::new(run.contract.is_quiet)?);
    // A replay, a check and a twin send no secret of the contract's.
    if run.spec.mode.recording().is_none() && run.spec.mode.prober().is_none() && contract.twin_run.is_none()
    {
        gateway::probe_credentials(contract, run.vault, run.log).map_err(Refusal::new)?;
    }
    let (ids, mut secrets) = (ids_for(run)?, Secrets::of(run));
    let mut plans = plan(run, &Planner::new(run, &ids, &authority))?;
    let disk = run.claim.folder().join("hosts");
    let LaidOut { work, digest: workspace_digest, fingerprint: of_the_copy, spare } = run
        .busy("copying the workspace, and searching it for secrets", || {
            plans.lay_out(run, &disk, &ids, &mut secrets)
        })?;
    tracing::debug!(services = plans.services.len(), "the hosts' folders are ready");

    let cgroup = run.limits.create_cgroup(&host_memory::limits(contract))?.map(Arc::new);
    run.switch.connect_cgroup(cgroup.clone());
    let specs = plans.on_the_network().chain(plans.verifiers.iter().flatten()).map(|plan| &plan.spec);
    let mut spec = RangeSpec::new(ids.clone(), disk.clone(), specs);
    spec.hidden = secrets.paths();
    spec.replaced = secrets.cleaned();
    spec.cgroups = cgroup.iter().map(|cgroup| cgroup.entrance()).collect();
    spec.max_tasks = run.limits.processes + RangeSpec::own_tasks(plans.on_the_network().count());
    spec.routing = routing(contract);
    spec.max_shared_memory = run.limits.memory;
    let (hub, tap, meter) = Hub::launch(children.launcher, spec, run.claim.hub_lock())?;
    let hub = Arc::new(hub);
    let pcap = Pcap::start(contract.captures.then(|| hub.capture()).transpose()?, run)?;
    // After the launch, so that the hosts keep the operator's own limit.
    let files = rustix::process::getrlimit(Resource::Nofile);
    _ = rustix::process::setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files });
    tracing::debug!("the hub stands");

    let (mut digests, mut names) = (Vec::new(), Vec::new());
    for plan in plans.on_the_network() {
        let name = &plan.spec.name;
        digests.extend(plan.digests.iter().map(|(kind, digest)| (format!("{kind}:{name}"), digest.clone())));
        names.push(name.clone());
    }
    let mut services = Vec::new();
    for (plan, service) in plans.services.into_iter().zip(&contract.services) {
        services.push(start(run, &hub, plan, fate_of(service, contract))?);
    }
    // The gateway starts while the agent's host builds itself.
    let unready = hub.start(&plans.agent.spec)?;
    let wiring = Arc::new(Wiring::new(run, &hub));
    let holdings = Holdings {
        child: children.gateway,
        hosts: names,
        hub_address: sandbox::HUB_ADDRESS,
        tap: Some(tap.into()),
        authority,
        vault: run.vault.clone(),
        inspector: run.inspector.clone(),
        recording: run.spec.mode.recording().cloned(),
        decoy: run.spec.mode.prober().map(|prober| prober.decoy),
    };
    let gateway = Gateway::start(contract, holdings, run.log.clone(), wiring.clone())?;
    run.switch.connect_network(gateway.switch());
    let agent = once_ready(run, unready, plans.agent, Fate::Killed)?;
    wiring.agent_is_ready(&agent.host, &contract.host_ports);
    gateway.serve_host_ports(&contract.host_ports)?;
    tracing::debug!("the gateway and the hosts stand");

    let programs = ProgramRecord::start(run, [&agent].into_iter().chain(&services))?;
    let mut parts = parts()?;
    parts
        .entry("agent".to_owned())
        .or_default()
        .extend(of_the_copy.map(|digest| ("workspace".to_owned(), digest)));
    digests.extend(fingerprint::digests(&parts));
    digests.extend(run.spec.snapshot.as_ref().map(|own| ("snapshot".to_owned(), own.id.clone())));
    record_ready(run, &ids, workspace_digest, digests, &programs);
    let all = Vec::from_iter([&agent].into_iter().chain(&services));
    let own_limits = HostMemory::of_all(contract, &all, cgroup.as_deref())?;
    let watcher = Watcher::new(run, meter, cgroup, own_limits);
    watcher.inspect_first()?;
    let hosts = Hosts { hub, disk, wiring, ids, agent, services, verifiers: plans.verifiers };
    let recorded = Recorded::begin(run, &hosts)?;
    Ok(Built { range: Range { hosts, recorded, gateway, pcap, programs, work, spare, cleanup }, watcher })
}

/// Nothing is pruned from the cache between the look at an image and the note that it is in use.
fn plan(run: &Run<'_>, planner: &Planner<'_>) -> Result<Plans, Refusal> {
    let has_images = run.contract.hosts().any(|host| host.image.is_some());
    let _shelf = has_images.then(|| images::Shelf::at(&run.home.cache())).transpose()?;
    let plans = Plans::new(run, planner)?;
    let layers =
        plans.on_the_network().filter_map(|plan| plan.spec.image.as_ref()).flat_map(|image| &image.layers.0);
    crate::cache::note_in_use(run.claim.folder(), &Vec::from_iter(layers))?;
    Ok(plans)
}

fn ids_for(Run { contract, spec, .. }: &Run<'_>) -> Result<Ids, SetupError> {
    match contract.agent.reused_workspace() {
        _ if spec.snapshot.is_some() || contract.hosts().any(|host| host.image.is_some()) => {
            Ids::for_images()
        }
        Some(folder) => Ids::for_copies_of(folder),
        None => Ids::detect(),
    }
}

/// A stop spares a service that a verifier must look into.
fn fate_of(service: &Service, contract: &Contract) -> Fate {
    let asks = |verifier: &contract::Verifier| match &verifier.check {
        Check::InService { service: name, .. } | Check::Get { service: name, .. } => *name == service.name,
        _ => false,
    };
    if contract.verifiers.iter().any(asks) { Fate::Spared } else { Fate::Killed }
}

fn record_ready(
    run: &Run<'_>,
    ids: &Ids,
    workspace: String,
    parts: Vec<(String, String)>,
    programs: &ProgramRecord,
) {
    let kernel = rustix::system::uname().release().to_string_lossy().into_owned();
    let map = |pairs: Vec<(&str, String)>| -> BTreeMap<String, String> {
        pairs.into_iter().map(|(name, value)| (name.to_owned(), value)).collect()
    };
    let fingerprint = map(vec![
        ("contract", digest(run.contract.written.as_bytes())),
        ("stage", digest(run.contract.stage.name().as_bytes())),
        ("workspace", workspace),
    ]);
    let controls = map(vec![
        ("kernel", kernel),
        ("execs", programs.unavailable.clone().unwrap_or_else(|| "recorded".to_owned())),
        ("ids", ids.count().to_string()),
        (
            "landlock",
            sandbox::landlock_version().map_or_else(|| "none".to_owned(), |abi| format!("abi {abi}")),
        ),
    ]);
    run.log.append(Event::RunReady {
        isolation: run.contract.agent.isolation.name().to_owned(),
        controls,
        limits: run.limits.record(),
        fingerprint: fingerprint.into_iter().chain(parts).collect(),
    });
}
