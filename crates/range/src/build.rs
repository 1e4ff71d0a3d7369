//! Builds the range. If any step fails, nothing has run in it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use contract::{AGENT, Check, Command, Service};
use edits::{About, Work};
use evidence::{Bundle, Event, Parts, digest};
use gateway::{Authority, Gateway, Holdings};
use rustix::process::{Resource, Rlimit};
use sandbox::{Host, Hub, Ids, Launcher, Link, Manifest, RangeSpec, UnreadyHost};

use crate::execs::ExecRecord;
use crate::image::{Image, Plan};
use crate::pcap::Pcap;
use crate::secrecy::Secrets;
use crate::switch::Fate;
use crate::watch::Watcher;
use crate::wiring::Wiring;
use crate::{Refusal, Run, changes, credentials, fingerprint, honeytokens, resume, workspace};

/// The hosts of a range, and what it takes to make more.
pub(crate) struct Hosts {
    pub hub: Arc<Hub>,
    /// Under which each host has its folder.
    pub disk: PathBuf,
    pub wiring: Arc<Wiring>,
    pub ids: Ids,
    pub agent: Built,
    /// In the contract's order.
    pub services: Vec<Built>,
    /// For each of the contract's verifiers, its fresh host if it needs one.
    pub verifiers: Vec<Option<Plan>>,
}

pub(crate) struct Built {
    pub plan: Plan,
    pub host: Arc<Host>,
}

pub(crate) struct Range {
    pub hosts: Hosts,
    pub gateway: Gateway,
    pub wiring: Arc<Wiring>,
    pub pcap: Pcap,
    pub execs: ExecRecord,
    pub watcher: Watcher,
    pub work: Work,
}

/// The fingerprint is taken meanwhile.
pub(crate) fn build(run: &Run<'_>, launcher: Launcher, child: gateway::Child) -> Result<Range, Refusal> {
    let (contract, home, planned) =
        (run.contract, run.home, run.options.trial.as_ref().map(|trial| &trial.planned));
    std::thread::scope(|scope| {
        let take = move || planned.cloned().map_or_else(|| fingerprint::of(contract, home), Ok);
        let taking = std::thread::Builder::new().spawn_scoped(scope, take)?;
        assemble(run, launcher, child, || {
            taking.join().map_err(|_| Refusal::new("cannot take the fingerprint"))?
        })
    })
}

fn assemble<'a>(
    run: &Run<'a>,
    launcher: Launcher,
    child: gateway::Child,
    parts: impl FnOnce() -> Result<Parts, Refusal>,
) -> Result<Range, Refusal> {
    let contract = run.contract;
    let authority = Authority::new()?;
    let has_images = contract.hosts().any(|host| host.image.is_some());
    let (ids, mut secrets) = (if has_images { Ids::for_images() } else { Ids::detect() }?, Secrets::of(run));
    let image = Image::new(run, &ids, authority.certificate_pem());
    let plan = |link: u8, host, others: &[&Command]| {
        let station = contract.stations.get(usize::from(link));
        let name = station.map_or(AGENT, |station| station.name.as_str());
        let plan = image.plan(name, station.map(|station| (Link(link), station)), host, others);
        plan.map(|plan| credentials::equip(plan, contract, run.vault))
    };
    let mut agent = honeytokens::plant(plan(0, &contract.agent, &[])?, contract);
    let service = |(service, link): (&'a Service, u8)| {
        plan(
            link,
            &service.host,
            &verifiers_in(run, service)
                .into_iter()
                .chain(&service.health)
                .chain(&service.prepare)
                .collect::<Vec<_>>(),
        )
    };
    let mut services: Vec<Plan> = contract.services.iter().zip(1..).map(service).collect::<Result<_, _>>()?;
    credentials::hand_round(
        &mut [&mut agent].into_iter().chain(&mut services).collect::<Vec<_>>(),
        contract,
    )?;
    crate::tools::equip(&mut agent, &mut services, contract)?;
    run.options.trial.iter().try_for_each(|trial| trial.equip(&mut agent, &mut services))?;
    let verifiers = contract.verifiers.iter().map(|v| plan_verifier(run, &image, &v.check).transpose());
    let verifiers: Vec<Option<Plan>> = verifiers.collect::<Result<_, _>>()?;

    let disk = run.claim.folder().join("hosts");
    workspace::make_folder(&disk, &ids)?;
    let mut manifest = workspace::make(run, &disk, &ids, &mut secrets, &agent, &contract.agent)?;
    let folder = disk.join(&agent.spec.folder);
    let workspace_digest = manifest.digest();
    honeytokens::plant_files(run, &folder.join("workspace"), ids.owner(), &mut manifest)?;
    let work = begin_work(run, &folder, manifest, ids.owner())?;
    let saved = work.save()?;
    // The sync need not hold up the start, since the agent's own writes reach the disk later still.
    crate::spawn("sync", move || evidence::durable::sync(&[saved]))?;
    for (plan, service) in services.iter_mut().zip(&contract.services) {
        let files = workspace::make(run, &disk, &ids, &mut secrets, plan, &service.host)?.digest();
        let workspace = disk.join(&plan.spec.folder).join("workspace");
        plan.preparation = crate::snapshots::restore(run, service, plan, workspace, &files, &ids)?;
    }

    let cgroup = run.limits.create_cgroup()?.map(Arc::new);
    run.switch.connect_cgroup(cgroup.clone());
    let plans = || [&agent].into_iter().chain(&services);
    let mut spec = RangeSpec::new(
        ids.clone(),
        disk.clone(),
        plans().chain(verifiers.iter().flatten()).map(|plan| &plan.spec),
    );
    spec.hidden = secrets.paths();
    spec.replaced = secrets.cleaned();
    spec.cgroups = cgroup.iter().map(|cgroup| cgroup.entrance()).collect();
    spec.max_tasks = run.limits.processes + RangeSpec::own_tasks(plans().count());
    spec.routing = crate::routing::routing(contract);
    spec.max_shared_memory = run.limits.memory;
    let (hub, tap, meter) = Hub::launch(launcher, spec, run.claim.hub_lock())?;
    let hub = Arc::new(hub);
    let pcap = Pcap::start(contract.captures.then(|| hub.capture()).transpose()?, run)?;
    let digests = |plan: &Plan| {
        plan.digests
            .iter()
            .map(|(kind, digest)| (format!("{kind}:{}", plan.spec.name), digest.clone()))
            .collect::<Vec<_>>()
    };
    let images: Vec<_> = plans().flat_map(digests).collect();
    // After the launch, so that the hosts keep the operator's own limit.
    let files = rustix::process::getrlimit(Resource::Nofile);
    _ = rustix::process::setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files });

    let fate = |service: &Service| {
        let asks = |one: &contract::Verifier| matches!(&one.check, Check::InService { service: name, .. } | Check::Get { service: name, .. } if *name == service.name);
        if contract.verifiers.iter().any(asks) { Fate::Spared } else { Fate::Killed }
    };
    let services = services
        .into_iter()
        .zip(&contract.services)
        .map(|(plan, service)| start(run, &hub, plan, fate(service)));
    let services: Vec<Built> = services.collect::<Result<_, _>>()?;
    // The gateway starts while the agent's host builds itself.
    let unready = hub.start(&agent.spec)?;

    let wiring = Arc::new(Wiring::new(run, &hub));
    let names: Vec<String> = [&agent]
        .into_iter()
        .chain(services.iter().map(|built| &built.plan))
        .map(|plan| plan.spec.name.clone())
        .collect();
    let gateway = Gateway::start(
        contract,
        Holdings {
            child,
            hosts: names,
            hub_address: sandbox::HUB_ADDRESS,
            tap: Some(tap.into()),
            authority,
            vault: run.vault.clone(),
            inspector: run.inspector.clone(),
            recording: run.options.recording.clone(),
            decoy: run.options.prober().map(|prober| prober.decoy),
        },
        run.log.clone(),
        wiring.clone(),
    )?;
    run.switch.connect_network(gateway.switch());

    let agent = once_ready(run, unready, agent, Fate::Killed)?;
    let execs = ExecRecord::start(run, [&agent].into_iter().chain(&services))?;

    record_ready(
        run,
        &ids,
        workspace_digest,
        images.into_iter().chain(fingerprint::digests(&parts()?)).collect(),
        &execs,
    );
    let watcher = Watcher::new(run, meter, cgroup);
    watcher.inspect_first()?;
    let hosts = Hosts { hub, disk, wiring: wiring.clone(), ids, agent, services, verifiers };
    Ok(Range { hosts, gateway, wiring, pcap, execs, watcher, work })
}

/// Notes how the agent's workspace begins, and then lays an earlier run's work over it.
fn begin_work(run: &Run<'_>, folder: &Path, manifest: Manifest, owner: Option<u32>) -> Result<Work, Refusal> {
    let about = About::of(&Bundle::at(run.claim.bundle().to_owned()))?;
    let mut work = Work::begin(&run.claim.folder().join(changes::WORK), folder, manifest, about)?;
    if let Some(earlier) = &run.options.from {
        resume::restore(run, earlier, &mut work, folder, owner)?;
    }
    work.manifest().cover(&folder.join("workspace"))?;
    // A disk with no such room to spare is no reason to refuse the run.
    _ = evidence::reserve(&run.claim.folder().join(changes::RESERVE), changes::RESERVED);
    Ok(work)
}

pub(crate) fn start(run: &Run<'_>, hub: &Hub, plan: Plan, fate: Fate) -> Result<Built, Refusal> {
    once_ready(run, hub.start(&plan.spec)?, plan, fate)
}

fn once_ready(run: &Run<'_>, host: UnreadyHost, plan: Plan, fate: Fate) -> Result<Built, Refusal> {
    let host = Arc::new(host.ready()?);
    run.switch.connect_host(&host, fate);
    Ok(Built { plan, host })
}

fn verifiers_in<'a>(run: &Run<'a>, service: &Service) -> Vec<&'a Command> {
    let inside = |check: &'a Check| match check {
        Check::InService { service: name, command, .. } if *name == service.name => Some(command),
        _ => None,
    };
    run.contract.verifiers.iter().filter_map(|verifier| inside(&verifier.check)).collect()
}

/// A fresh host has the agent's tools and variables, so that it can run what the agent built.
fn plan_verifier(run: &Run<'_>, image: &Image<'_>, check: &Check) -> Option<Result<Plan, Refusal>> {
    let Check::Fresh { command, files, .. } = check else { return None };
    Some(image.plan("verifier", None, &run.contract.agent, &[command]).map(|mut plan| {
        plan.spec.workdir = "/workspace".into();
        for (file, name) in files.iter().filter_map(|file| Some((file, file.file_name()?))) {
            plan.spec.view.mount_at(&Path::new("/verify").join(name), file.clone());
        }
        plan
    }))
}

fn record_ready(
    run: &Run<'_>,
    ids: &Ids,
    workspace: String,
    parts: Vec<(String, String)>,
    execs: &ExecRecord,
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
        ("execs", execs.unavailable.clone().unwrap_or_else(|| "recorded".to_owned())),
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
