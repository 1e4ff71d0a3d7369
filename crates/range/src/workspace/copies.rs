//! Private copies that a host can write to: a compose file's writable binds, and in a twin's run what a tool
//! server mounts.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use contract::{Contract, Host, PrivateCopy, Service};
use sandbox::{Found, Treatment};

use crate::command::{OWN_BINARY, programs};
use crate::host::plan::Plan;
use crate::ownership::give;
use crate::refusal::Refusal;
use crate::run::context::Run;
use crate::secrets::aliases;
use crate::secrets::history::Copy;
use crate::workspace::secrecy::Secrets;

/// Turns the tool servers' mounts into the scene's copies. A built-in server keeps its read-only files.
pub(crate) fn replace_mounts(contract: &mut Contract) {
    share_binds(contract);
    let Some(scene) = &mut contract.twin_run else { return };
    for service in &mut contract.services {
        let is_a_tool = contract.tools.iter().any(|tool| tool.name == service.name);
        if !is_a_tool || programs(&service.host.command).contains(&OWN_BINARY) {
            continue;
        }
        // What is exposed to one server is for no other. A contract's own volumes have no space in their names.
        let sharers = if service.host.expose.is_empty() { "all tools" } else { service.name.as_str() };
        let mut is_taken = |real: &Path, at: &Path| {
            let (host, volume) = (service.name.to_string(), format!("copies for {sharers}"));
            let copy = PrivateCopy { host, real: real.to_owned(), at: at.to_owned(), volume };
            let can_be_copied = binding(&copy).is_some();
            scene.copies.extend(can_be_copied.then_some(copy));
            can_be_copied
        };
        service.host.mounts.retain(|at| !at.canonicalize().is_ok_and(|real| is_taken(&real, at)));
        service.host.placed.retain(|(real, at)| !is_taken(real, at));
    }
    scene.copies.sort_by(|one, other| one.at.cmp(&other.at));
}

/// A container's read-only bind of what another can write to shows that copy, and not the folder itself.
fn share_binds(contract: &mut Contract) {
    let written = Vec::from_iter(binds(contract).into_iter().map(|copy| copy.real));
    let is_shared = |(real, _): &mut (PathBuf, PathBuf)| {
        written.iter().any(|own| own.starts_with(&*real) || real.starts_with(own))
    };
    for container in &mut contract.containers {
        let is_its = |service: &&mut Service| service.name.as_str().eq_ignore_ascii_case(&container.name);
        let host = match contract.services.iter_mut().find(is_its) {
            _ if container.is_the_agent => &mut contract.agent,
            Some(service) => &mut service.host,
            None => continue,
        };
        for (real, at) in host.placed.extract_if(.., is_shared) {
            container.read_only_volumes.push(at.clone());
            container.unfilled_volumes.push(at.clone());
            container.copies.push((real, at));
        }
    }
}

fn in_volume(volume: &str, real: &Path) -> PathBuf {
    Path::new(volume).join(real.strip_prefix("/").unwrap_or(real))
}

/// The folder among the range's volumes, and where its host has it. A server replaces a file by renaming
/// another over it, so a single file gets a folder around it, unless that would cover one of the host's own.
fn binding(copy: &PrivateCopy) -> Option<(String, PathBuf)> {
    let (mut real, mut at) = (copy.real.as_path(), copy.at.as_path());
    if !real.is_dir() {
        let has_its_name = real.file_name() == at.file_name();
        (real, at) = (real.parent()?, at.parent()?);
        if !has_its_name || ["/", "/etc", "/run", "/var"].iter().any(|own| at == Path::new(own)) {
            return None;
        }
    }
    Some((in_volume(&copy.volume, real).to_str()?.to_owned(), at.to_owned()))
}

fn all(contract: &Contract) -> &[PrivateCopy] {
    contract.twin_run.as_ref().map_or(&[], |scene| &scene.copies)
}

/// Containers that bind the same folder share its copy.
fn binds(contract: &Contract) -> Vec<PrivateCopy> {
    let of_a_host = |name: &str| {
        let (host, own) =
            (name.to_owned(), contract.container(name).into_iter().flat_map(|one| one.copies.clone()));
        own.map(move |(real, at)| PrivateCopy {
            host: host.clone(),
            real,
            at,
            volume: "writable binds".to_owned(),
        })
    };
    contract.stations.iter().flat_map(|station| of_a_host(station.name.as_str())).collect()
}

pub(crate) fn show(plan: &mut Plan, contract: &Contract) {
    let name = if plan.spec.link.is_some() { plan.spec.name.as_str() } else { contract::AGENT };
    let bound = binds(contract).into_iter().filter(|copy| copy.host == name);
    plan.spec.volumes.extend(
        bound.map(|copy| (in_volume(&copy.volume, &copy.real).to_string_lossy().into_owned(), copy.at)),
    );
    let own = all(contract).iter().filter(|copy| copy.host == plan.spec.name);
    plan.spec.volumes.extend(own.filter_map(binding));
}

pub(crate) fn volumes(run: &Run<'_>) -> PathBuf {
    run.claim.folder().join("hosts/volumes")
}

/// Where among the volumes the host's file at `path` is. Of two mounts, the inner one covers the outer.
pub(crate) fn locate(contract: &Contract, host: &str, path: &Path) -> Option<PathBuf> {
    let mut own = all(contract).iter().rev().filter(|copy| copy.host == host);
    own.find_map(|copy| {
        let rest = path.strip_prefix(&copy.at).ok()?;
        Some(in_volume(&copy.volume, &copy.real).components().chain(rest.components()).collect())
    })
}

/// Makes the copies that hold this place among the volumes. One may be of a host that is built later.
pub(crate) fn make_around(run: &Run<'_>, place: &Path, owner: Option<u32>) -> Result<(), Refusal> {
    let mut around =
        all(run.contract).iter().filter(|copy| place.starts_with(in_volume(&copy.volume, &copy.real)));
    around.try_for_each(|copy| make(run, &copy.host, owner))
}

/// Makes the host's copies, but for those that lie in another or that another host has made.
pub(crate) fn make(run: &Run<'_>, name: &str, owner: Option<u32>) -> Result<(), Refusal> {
    let mut hosts = run.contract.hosts().zip(&run.contract.stations);
    let Some((host, _)) = hosts.find(|(_, station)| station.name.as_str() == name) else { return Ok(()) };
    let (copies, volumes) = ([all(run.contract), &binds(run.contract)].concat(), volumes(run));
    for PrivateCopy { real, volume, .. } in copies.iter().filter(|copy| copy.host == name) {
        let (secrets, inside) = (Secrets::of(run), in_volume(volume, real));
        secrets.check(name, &sandbox::View::default(), Some(real))?;
        let to = volumes.join(&inside);
        let holds_it = |other: &PrivateCopy| {
            other.volume == *volume && other.real != *real && real.starts_with(&other.real)
        };
        if to.exists() || copies.iter().any(holds_it) {
            continue;
        }
        let copying = Copying { run, secrets, name, host, from: real, to: &to, owner };
        let fill = || {
            to.parent().map_or(Ok(()), fs::create_dir_all)?;
            if real.is_dir() { copying.folder() } else { copying.file() }?;
            give(&volumes, if to.exists() { &inside } else { inside.parent().unwrap_or(&inside) }, owner)
        };
        fill().map_err(|error| {
            let refusal = Refusal::new(format!("cannot copy {} for `{name}`: {error}", real.display()));
            match error.kind() {
                io::ErrorKind::QuotaExceeded => refusal.help("raise `limits.disk`, or mount less"),
                _ => refusal,
            }
        })?;
    }
    Ok(())
}

/// A copy lacks the same secrets as a workspace.
struct Copying<'a> {
    run: &'a Run<'a>,
    secrets: Secrets<'a>,
    name: &'a str,
    host: &'a Host,
    from: &'a Path,
    to: &'a Path,
    owner: Option<u32>,
}

impl Copying<'_> {
    fn folder(&self) -> io::Result<()> {
        let Self { run, ref secrets, host, from, to, owner, .. } = *self;
        let treat = |found: &Found<'_>| Ok(secrets.treat(host, from, found));
        let (mut manifest, mut left) = sandbox::copy_tree(Some(from), to, owner, run.limits.disk, treat)?;
        let found = secrets.aliases(host, from, &aliases::links(&manifest), &left)?;
        aliases::hide(found, from, Copy { root: to, manifest: &mut manifest, owner }, &mut left)?;
        left.extend(secrets.hide_history(
            host,
            from,
            &left,
            Copy { root: to, manifest: &mut manifest, owner },
        )?);
        for one in &mut left {
            one.path = from.join(&one.path);
        }
        secrets.tell(self.name, &left);
        Ok(())
    }

    fn file(&self) -> io::Result<()> {
        let mut treatment = Treatment::Withhold("it could not be read");
        sandbox::survey(self.from, |found| {
            treatment = self.secrets.treat(self.host, self.from, found);
            false
        })?;
        self.secrets.tell(self.name, treatment.left(self.from).as_slice());
        match treatment {
            Treatment::Copy => fs::copy(self.from, self.to).map(drop),
            Treatment::Replace(bytes, _) => fs::write(self.to, bytes),
            Treatment::Withhold(_) => Ok(()),
        }
    }
}
