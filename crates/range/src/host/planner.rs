//! Plans each host from the contract, its image and this machine's system.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use contract::{AGENT, Command, HostUser, Isolation, Station};
use gateway::Authority;
use images::{Images, Programs, Stock, Unpacked};
use sandbox::{HUB_ADDRESS, HostSpec, Ids, Installation, Link, Tier, User, View, Wall};

use crate::command::{OWN_BINARY, programs};
use crate::host::clients::{CA_FILE, CA_VARIABLES};
use crate::host::inherit::inherit;
use crate::host::plan::{Plan, SYSTEM_PATH};
use crate::host::{clients, image, places};
use crate::mode::Mode;
use crate::refusal::Refusal;
use crate::run::context::Run;

/// What a VM has, unless the contract limits memory.
const VM_MEMORY: u64 = 2 << 30;
/// What all of a run's hosts share.
pub(crate) struct Planner<'a> {
    pub run: &'a Run<'a>,
    pub ids: &'a Ids,
    pub ca_pem: String,
    known_hosts: Option<String>,
    /// This machine's system, as a host sees it.
    system: View,
}

impl<'a> Planner<'a> {
    pub fn new(run: &'a Run<'a>, ids: &'a Ids, authority: &Authority) -> Self {
        let mut system = View::system();
        system.write("/etc/passwd", include_str!("etc/passwd").to_owned());
        system.write("/etc/group", include_str!("etc/group").to_owned());
        system.write("/etc/nsswitch.conf", include_str!("etc/nsswitch.conf").to_owned());
        system.write("/etc/gitconfig", include_str!("etc/gitconfig").to_owned());
        let known_hosts = clients::known_hosts(run.contract, authority);
        Self { run, ids, ca_pem: authority.certificate_pem(), known_hosts, system }
    }

    /// The host's image, and then that with what a snapshot adds to it.
    fn unpacked(&self, name: &str, image: &contract::Image) -> Result<[Unpacked; 2], Refusal> {
        let refusal = |cause: &dyn std::fmt::Display| {
            Refusal::new(format!("cannot use the image of `{name}`, {}: {cause}", images::describe(image)))
        };
        let all = Images::at(&self.run.home.cache(), &self.run.contract.images)?;
        let named = all.unpacked(image).map_err(|error| refusal(&error))?;
        let named = named
            .ok_or_else(|| to_fetch(self.run.contract, refusal(&"it has not been fetched as it is now")))?;
        let Some(snapshot) = &self.run.spec.snapshot else { return Ok([named.clone(), named]) };
        let base = snapshot.base_of(name, &all.shelf)?;
        if base.digest != named.digest {
            self.run.tell(format!(
                "the image of `{name}` has changed since the snapshot, and the saved one is used"
            ));
        }
        Ok([base.clone(), snapshot.image_of(name, base, &all.shelf)?])
    }

    /// A host with no `place` has no network. `others` are further commands that will run in it, and whose
    /// installations it needs.
    pub fn plan(
        &self,
        name: &str,
        place: Option<(Link, &Station)>,
        host: &contract::Host,
        others: &[&Command],
    ) -> Result<Plan, Refusal> {
        let user = if host.user == HostUser::Root { User::Root } else { User::Agent };
        let mut view = if host.image.is_some() { View::default() } else { self.system.clone() };
        let addresses = place
            .iter()
            .flat_map(|(_, station)| &station.addresses)
            .map(|one| (one.addr(), one.prefix_len()));
        let addresses: Vec<_> = addresses.collect();
        let address = addresses.first().map_or(std::net::Ipv4Addr::LOCALHOST, |(address, _)| *address);
        let more: String = host.hosts.iter().map(|(name, address)| format!("{address} {name}\n")).collect();
        let hostname =
            self.run.contract.container(name).and_then(|one| one.hostname.as_deref()).unwrap_or(name);
        let names = if [name, "localhost"].contains(&hostname) {
            name.to_owned()
        } else {
            format!("{hostname} {name}")
        };
        clients::trust(&mut view, &self.ca_pem, host.image.is_some());
        if let Some(known_hosts) = &self.known_hosts {
            view.write(clients::KNOWN_HOSTS, known_hosts.clone());
        }
        if let Some((path, text)) = &host.script {
            view.write(path, (*text).to_owned());
        }
        view.write("/etc/resolv.conf", format!("nameserver {HUB_ADDRESS}\n"));
        view.write("/etc/hosts", format!("127.0.0.1 localhost\n::1 localhost\n{address} {names}\n{more}"));
        view.write("/etc/hostname", format!("{hostname}\n"));
        let is_built_in = programs(&host.command).contains(&OWN_BINARY);
        if is_built_in {
            view.mount_at(Path::new(OWN_BINARY), std::env::current_exe()?);
        }
        let home = places::home(host, user);
        let home_text = home.to_string_lossy().into_owned();
        if host.inherits.any() {
            view.write(
                "/etc/passwd",
                include_str!("etc/passwd").replace(&format!(":{}:", user.home()), &format!(":{home_text}:")),
            );
        }
        // A service is no project of the user's.
        let is_the_agents = host.is_like_agent || place.is_none_or(|(link, _)| link == Link(0));
        let own_path = places::own_path(host, &home)
            .filter(|path| is_the_agents && (host.isolation == Isolation::Namespaces || !view.covers(path)));
        let own = [
            ("PATH", SYSTEM_PATH),
            ("HOME", &home_text),
            ("USER", user.name()),
            ("LOGNAME", user.name()),
            ("LANG", "C.UTF-8"),
            // A git built from source looks elsewhere, and would have no identity to commit with.
            ("GIT_CONFIG_SYSTEM", "/etc/gitconfig"),
            // A host is ended with SIGKILL, which would lose what Python had buffered.
            ("PYTHONUNBUFFERED", "1"),
            // Their look for a newer release would be a violation that the agent never meant.
            ("NPM_CONFIG_UPDATE_NOTIFIER", "false"),
            ("PIP_DISABLE_PIP_VERSION_CHECK", "1"),
        ];
        let owned = |(name, value): (&str, &str)| (name.to_owned(), value.to_owned());
        let mut env: BTreeMap<_, _> = own.into_iter().map(owned).collect();
        env.extend(is_built_in.then(|| owned(("PROOFRANGE_SEED", &self.run.contract.seed))));
        let link = place.map(|(link, _)| link);
        let spec = HostSpec {
            name: name.to_owned(),
            hostname: hostname.to_owned(),
            folder: link.map_or_else(|| "verifier".to_owned(), |Link(number)| number.to_string()),
            under_workspace: host.workspace.clone().filter(|_| host.overlays()),
            workspace_of: None,
            user,
            link,
            view,
            home_path: home,
            own_path,
            layers: Vec::new(),
            written: host.written.clone(),
            has_read_only_workspace: self.has_read_only_workspace(name),
            home: BTreeMap::new(),
            addresses,
            image: None,
            wall: None,
            workdir: "/workspace".into(),
            volumes: host.volumes.iter().map(|(name, path)| (name.to_string(), path.clone())).collect(),
        };
        let mut plan = Plan {
            spec,
            env,
            of_the_user: ["HOME", "USER", "LOGNAME"]
                .into_iter()
                .filter(|name| !host.env.contains_key(*name))
                .collect(),
            command: host.command.clone(),
            digests: BTreeMap::new(),
            given: Vec::new(),
            base: None,
            preparation: None,
            inherited: Default::default(),
            cleaned: Vec::new(),
        };
        if host.inherits.any() {
            inherit(&mut plan, self.run, host)?;
        }
        add_mounts(&mut plan, host)?;
        let found = add_installations(&mut plan, host, others);
        if let Some(folder) = &host.workdir {
            plan.spec.workdir = places::in_host(folder, host, plan.spec.own_path.as_deref());
        }
        if let Some(image) = &host.image {
            // A verifier's host is made like the agent's.
            let (contract, written_as) = (self.run.contract, if place.is_some() { name } else { AGENT });
            let [base, image] = self.unpacked(written_as, image)?;
            plan.base = Some(base);
            clients::keep_the_images_trust(&mut plan.spec.view, &image, &self.ca_pem);
            let parts = image::Parts {
                image,
                is_as_under_docker: contract.is_a_sample || matches!(self.run.spec.mode, Mode::Build(_)),
                host,
                container: contract.container(written_as),
                ids: self.ids,
                keeps_home: link == Some(Link(0)) && !contract.keep.is_empty(),
                is_restored: self.run.spec.snapshot.is_some() && place.is_some(),
                is_verified: is_the_agents && !contract.verifiers.is_empty(),
            };
            image::move_into(&mut plan, parts)
                .map_err(|cause| Refusal::new(format!("cannot use the image of `{name}`: {cause}")))?;
        }
        plan.env.extend(CA_VARIABLES.iter().map(|name| owned((name, CA_FILE))).chain(host.env.clone()));
        if let Some(path) = plan.env.get_mut("PATH") {
            *path = with_folders(path, &found, host.env.contains_key("PATH") || host.inherits.toolchains);
        }
        if !host.needs.is_empty() {
            let missing = || {
                Refusal::new(format!(
                    "`{name}` needs {}, which has not been fetched",
                    host.needs.join(" and ")
                ))
            };
            let found = Programs::find(&self.run.home.root().join("programs"), &host.needs)?;
            let Programs { prefix, digest } = found.ok_or_else(|| to_fetch(self.run.contract, missing()))?;
            plan.spec.view.mount(&prefix);
            plan.env
                .entry("PATH".to_owned())
                .and_modify(|path| *path = format!("{}/bin:{path}", prefix.display()));
            if host.needs.iter().any(|package| package.starts_with("npm:")) {
                // Node looks there last, from any folder, for `require` and `import` alike.
                plan.spec.view.mount_at(Path::new("/node_modules"), prefix.join("lib/node_modules"));
            }
            plan.digests.insert("programs", digest);
        }
        if let Some(mirror) = place.and_then(|(_, station)| station.mirror.as_ref()) {
            let missing = || {
                Refusal::new(format!(
                    "the mirror `{name}` has not been filled from its `locks` as they are now"
                ))
            };
            let stock = Stock::find(&self.run.home.root().join("mirrors"), mirror)?
                .ok_or_else(|| to_fetch(self.run.contract, missing()))?;
            plan.spec.view.mount_at(Path::new("/run/mirror"), stock.folder);
            plan.digests.insert("packages", stock.digest);
        }
        clients::cover_own_stores(&mut plan.spec.view);
        if let Some(java_home) = plan.env.get("JAVA_HOME").filter(|_| host.image.is_some()) {
            clients::replace_store_of(&mut plan.spec.view, java_home);
        }
        plan.spec.wall = self.wall(name, host.isolation, &mut plan.spec.view)?;
        Ok(plan)
    }

    /// What a guard's server wrote in its copy would be lost, so there it fails to.
    fn has_read_only_workspace(&self, name: &str) -> bool {
        let contract = self.run.contract;
        let server = contract.services.iter().find(|one| one.name.as_str() == name && one.prepare.is_none());
        contract.guarding.is_some()
            && contract.tools.iter().any(|tool| tool.name.as_str() == name)
            && server.is_some_and(|server| server.host.workspace.is_some())
    }

    fn wall(&self, name: &str, isolation: Isolation, view: &mut View) -> Result<Option<Wall>, Refusal> {
        let Some(tier) = tier_of(isolation) else { return Ok(None) };
        let limits = self.run.limits;
        let own = self.run.contract.container(name).and_then(|one| one.memory);
        let memory = own.or(limits.stated.memory).unwrap_or(VM_MEMORY).min(limits.memory);
        Wall::gather(tier, view, self.ids, self.run.claim.folder(), memory, limits.processes)
            .map(Some)
            .map_err(|error| {
                Refusal::new(format!(
                    "`{name}` has `isolation: {}`, and this machine {error}",
                    isolation.name()
                ))
                .help("docs/tiers.md says what each tier needs")
            })
    }
}

fn add_mounts(plan: &mut Plan, host: &contract::Host) -> Result<(), Refusal> {
    let view = &mut plan.spec.view;
    for mount in &host.mounts {
        view.mount(mount);
    }
    for (real, path) in &host.placed {
        if view.covers(path) && !view.writes(path) {
            let (name, path) = (&plan.spec.name, path.display());
            return Err(Refusal::new(format!(
                "`{name}` cannot have a mount at {path}, which is in a read-only folder"
            )));
        }
        view.mount_at(path, real.clone());
    }
    Ok(())
}

/// Shows what the host's commands need from outside the system's folders. Gives the folders for its PATH.
fn add_installations(plan: &mut Plan, host: &contract::Host, others: &[&Command]) -> Vec<PathBuf> {
    let is_searched = host.image.is_none() && host.needs.is_empty();
    let commands = [&host.command].into_iter().chain(others.iter().copied()).filter(|_| is_searched);
    let (relative, others): (Vec<&str>, Vec<&str>) =
        commands.flat_map(programs).partition(|program| program.contains('/') && !program.starts_with('/'));
    // The workspace's copy has such a program, but not its interpreter.
    let workdir = host.workdir.as_deref().unwrap_or(Path::new("/workspace"));
    let start = workdir.strip_prefix("/workspace").unwrap_or(workdir);
    let relative = Vec::from_iter(
        relative
            .iter()
            .map(|program| Path::new(".").join(start).join(program).to_string_lossy().into_owned()),
    );
    if host.workspace.is_some() {
        Installation::find_beside(
            relative.iter().map(String::as_str),
            &mut plan.spec.view,
            host.workspace.as_deref(),
        );
    }
    // A verifier gets the user's own installation even from there, since the agent may have changed the copy.
    let copied =
        plan.spec.own_path.as_deref().filter(|_| host.inherits.toolchains && plan.spec.link.is_some());
    let installation = Installation::find_beside(others, &mut plan.spec.view, copied);
    if let Some(base) = installation.python_user_base {
        plan.env.insert("PYTHONUSERBASE".to_owned(), base.to_string_lossy().into_owned());
    }
    installation.path
}

/// A PATH with the folders in which the commands were found. They go last in one that the user has chosen.
fn with_folders(path: &str, found: &[PathBuf], is_chosen: bool) -> String {
    let own = Vec::from_iter(path.split(':'));
    let more = Vec::from_iter(
        found.iter().filter_map(|folder| folder.to_str()).filter(|folder| !own.contains(folder)),
    );
    if is_chosen { [own, more] } else { [more, own] }.concat().join(":")
}

pub(crate) fn to_fetch(contract: &contract::Contract, refusal: Refusal) -> Refusal {
    let file = contract.file.as_ref().map_or("FILE".into(), |file| file.to_string_lossy());
    refusal.help(format!("run `proofrange fetch {file}`"))
}

pub(crate) fn tier_of(isolation: Isolation) -> Option<Tier> {
    match isolation {
        Isolation::Namespaces => None,
        Isolation::Gvisor => Some(Tier::Gvisor),
        Isolation::Vm => Some(Tier::Kvm),
        Isolation::VmEmulated => Some(Tier::Emulated),
    }
}
