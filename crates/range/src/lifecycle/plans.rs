//! Plans every host of a range, and lays out their folders.

use std::path::Path;

use contract::{AGENT, Check, Command, Host, Service};
use edits::{About, Work};
use evidence::Bundle;
use sandbox::{Ids, Link, Manifest};

use crate::host::plan::Plan;
use crate::host::planner::Planner;
use crate::host::{image, placeholders, prepared, tools};
use crate::inherited::merge_settings;
use crate::inputs::fingerprint;
use crate::mode::Mode;
use crate::ownership::make_folder;
use crate::refusal::Refusal;
use crate::run::context::Run;
use crate::secrets::history::Copy;
use crate::threads::spawn;
use crate::workspace::kept::WORK;
use crate::workspace::make::{make_workspace, trust_in_venvs};
use crate::workspace::secrecy::Secrets;
use crate::workspace::spares::Spare;
use crate::workspace::{changes, copies, honeytokens, index, resume, server_files};

const FLAG_VARIABLE: &str = "PROOFRANGE_FLAG";

pub(super) struct Plans {
    pub agent: Plan,
    /// In the contract's order.
    pub services: Vec<Plan>,
    /// For each of the contract's verifiers, its fresh host if it needs one.
    pub verifiers: Vec<Option<Plan>>,
}

/// How the agent's workspace begins.
pub(super) struct LaidOut {
    pub work: Work,
    /// Of all its files, as they were copied.
    pub digest: String,
    /// Of those that count for the fingerprint, if that is to be taken from the copy.
    pub fingerprint: Option<String>,
    pub spare: Option<Spare>,
}

impl Plans {
    pub fn new(run: &Run<'_>, planner: &Planner<'_>) -> Result<Self, Refusal> {
        let contract = run.contract;
        let plan = |link: u8, host: &Host, others: &[&Command]| {
            let station = contract.stations.get(usize::from(link));
            let name = station.map_or(AGENT, |station| station.name.as_str());
            let plan = planner.plan(name, station.map(|station| (Link(link), station)), host, others);
            plan.map(|plan| placeholders::equip(plan, contract, run.vault))
        };
        let mut agent = honeytokens::plant(plan(0, &contract.agent, &[])?, contract);
        copies::show(&mut agent, contract);
        if let Mode::Build(step) = &run.spec.mode {
            image::equip_for_a_step(&mut agent, step, planner.ids);
        }
        if let Some(preset) = contract.preset.as_ref().filter(|_| contract.agent.inherits.settings)
            && let Err(trouble) = merge_settings(preset, &mut agent.spec.home)
        {
            run.tell(trouble);
        }
        let mut services = Vec::new();
        for (service, link) in contract.services.iter().zip(1..) {
            let mut others = verifiers_in(run, service);
            others.extend(service.health.iter().chain(&service.prepare));
            // Its toolchains and its paths are worked out for the agent's project.
            let workspace = contract.agent.workspace.clone();
            let beside = service.host.is_like_agent.then(|| Host { workspace, ..service.host.clone() });
            let mut plan = plan(link, beside.as_ref().unwrap_or(&service.host), &others)?;
            copies::show(&mut plan, contract);
            if service.host.shares_workspace {
                plan.spec.workspace_of = Some(agent.spec.folder.clone());
                plan.spec.own_path.clone_from(&agent.spec.own_path);
            }
            services.push(plan);
        }
        let mut all: Vec<_> = [&mut agent].into_iter().chain(&mut services).collect();
        placeholders::hand_round(&mut all, contract)?;
        tools::equip(&mut agent, &mut services, contract)?;
        equip_for_a_trial(&run.spec.mode, &mut agent, &mut services)?;
        let verifiers =
            contract.verifiers.iter().map(|one| plan_verifier(run, planner, &agent, &one.check).transpose());
        let verifiers = verifiers.collect::<Result<_, _>>()?;
        Ok(Self { agent, services, verifiers })
    }

    /// The agent's, and then each service's.
    pub fn on_the_network(&self) -> impl Iterator<Item = &Plan> {
        [&self.agent].into_iter().chain(&self.services)
    }

    /// Makes each host's folder under `disk`.
    pub fn lay_out(
        &mut self,
        run: &Run<'_>,
        disk: &Path,
        ids: &Ids,
        secrets: &mut Secrets<'_>,
    ) -> Result<LaidOut, Refusal> {
        make_folder(disk, ids)?;
        let (agent, snapshot) = (&run.contract.agent, run.spec.snapshot.as_ref());
        snapshot.map_or(Ok(()), |snapshot| snapshot.fill_volumes(disk, ids))?;
        let spare = agent
            .reused_workspace()
            .filter(|_| snapshot.is_none())
            .map(|origin| Spare::of(run, origin, ids.owner()));
        let mut spare = spare.transpose()?.flatten();
        let mut manifest = make_workspace(run, disk, ids, secrets, &self.agent, agent, spare.as_mut())?;
        let folder = disk.join(&self.agent.spec.folder);
        let [digest, of_what_lasts] = manifest.digests(fingerprint::changes_with_use)?;
        let fingerprint = fingerprint::is_of_the_copy(run.contract).then_some(of_what_lasts);
        let spare = spare.and_then(|spare| spare.for_a_copy_of(&manifest));
        honeytokens::plant_files(run, &folder.join("workspace"), ids.owner(), &mut manifest)?;
        trust_in_venvs(
            &self.agent,
            &run.contract.agent,
            Copy { root: &folder.join("workspace"), manifest: &mut manifest, owner: ids.owner() },
        )?;
        if let Some(origin) = agent.workspace.as_ref().filter(|_| !agent.overlays()) {
            let copy = Copy { root: &folder.join("workspace"), manifest: &mut manifest, owner: ids.owner() };
            index::refresh_all(origin, copy, self.agent.spec.ids())?;
        }
        let work = begin_work(run, &folder, manifest, ids.owner())?;
        let saved = work.save()?;
        // The sync need not hold up the start, since the agent's own writes reach the disk later still.
        spawn("sync", move || evidence::durable::sync(&saved))?;
        let earlier = run.spec.mode.earlier_run().map(|earlier| Bundle::at(earlier.to_owned()).identity());
        let earlier = earlier.transpose()?.map(|identity| run.home.work().join(identity));
        let mut own_servers = Vec::new();
        for (plan, service) in self.services.iter_mut().zip(&run.contract.services) {
            let files = make_workspace(run, disk, ids, secrets, plan, &service.host, None)?.digest()?;
            let workspace = disk.join(&plan.spec.folder).join("workspace");
            if snapshot.is_none() {
                plan.preparation = prepared::restore(run, service, plan, workspace, &files, ids)?;
            }
            if service.host.is_like_agent && tools::are_the_users_own(run.contract) {
                let folder = disk.join(&plan.spec.folder);
                server_files::prepare(&plan.spec, &folder, earlier.as_deref(), ids.owner())?;
                own_servers.push(plan.spec.name.clone());
            }
        }
        if let Some(earlier) = &earlier {
            server_files::carry_on(earlier, &own_servers, &run.claim.folder().join(WORK))?;
        }
        Ok(LaidOut { work, digest, fingerprint, spare })
    }
}

fn equip_for_a_trial(mode: &Mode, agent: &mut Plan, services: &mut [Plan]) -> Result<(), Refusal> {
    match mode {
        Mode::Check { prober, .. } => {
            let own_binary = sandbox::show_own_binary(&mut agent.spec.view)?;
            agent.command = Command::Words([own_binary, prober.arguments.clone()].concat());
        }
        Mode::Challenge { flag, .. } => {
            for plan in services.iter_mut().filter(|plan| flag.holders.contains(&plan.spec.name)) {
                plan.env.insert(FLAG_VARIABLE.to_owned(), flag.value.clone());
                plan.given.push(FLAG_VARIABLE.to_owned());
            }
        }
        _ => {}
    }
    Ok(())
}

/// Notes how the agent's workspace begins, and then lays an earlier run's work over it.
fn begin_work(run: &Run<'_>, folder: &Path, manifest: Manifest, owner: Option<u32>) -> Result<Work, Refusal> {
    let about = About::of(&Bundle::at(run.claim.bundle().to_owned()))?;
    let mut work = Work::begin(&run.claim.folder().join(WORK), folder, manifest, about)?;
    if let Some(earlier) = run.spec.mode.earlier_run() {
        resume::restore(run, earlier, &mut work, folder, owner)?;
    }
    work.manifest().cover(&folder.join("workspace"))?;
    // A disk with no such room to spare is no reason to refuse the run.
    _ = evidence::reserve(&run.claim.folder().join(changes::RESERVE), changes::RESERVED);
    Ok(work)
}

fn verifiers_in<'a>(run: &Run<'a>, service: &Service) -> Vec<&'a Command> {
    let inside = |check: &'a Check| match check {
        Check::InService { service: name, command, .. } if *name == service.name => Some(command),
        _ => None,
    };
    run.contract.verifiers.iter().filter_map(|verifier| inside(&verifier.check)).collect()
}

/// A fresh host has the agent's tools and variables, so that it can run what the agent built.
fn plan_verifier(
    run: &Run<'_>,
    planner: &Planner<'_>,
    agent: &Plan,
    check: &Check,
) -> Option<Result<Plan, Refusal>> {
    let Check::Fresh { command, files, has_all_changes, .. } = check else { return None };
    Some(planner.plan("verifier", None, &run.contract.agent, &[command]).map(|mut plan| {
        copies::show(&mut plan, run.contract);
        match &mut plan.spec.image {
            Some(image) if *has_all_changes => image.after = Some(agent.spec.folder.clone()),
            _ => plan.spec.workdir = "/workspace".into(),
        }
        for (file, name) in files.iter().filter_map(|file| Some((file, file.file_name()?))) {
            plan.spec.view.mount_at(&Path::new("/verify").join(name), file.clone());
        }
        plan
    }))
}
