//! Gives a host its folder, and in it the workspace without what it may not see.

use std::collections::BTreeSet;
use std::io;
use std::path::Path;

use images::Shelf;
use sandbox::{Found, Ids, Manifest, Treatment};

use crate::host::plan::Plan;
use crate::host::{clients, placeholders};
use crate::ownership::make_folder;
use crate::refusal::Refusal;
use crate::run::context::Run;
use crate::secrets::history::Copy;
use crate::secrets::{aliases, leaks};
use crate::workspace::repository::Gathering;
use crate::workspace::secrecy::Secrets;
use crate::workspace::spares::Spare;

pub(crate) fn make_workspace(
    run: &Run<'_>,
    disk: &Path,
    ids: &Ids,
    secrets: &mut Secrets<'_>,
    plan: &Plan,
    host: &contract::Host,
    spare: Option<&mut Spare>,
) -> Result<Manifest, Refusal> {
    let (name, from) = (&plan.spec.name, host.workspace.as_deref());
    secrets.search_mounts(name, host, host.shown())?;
    secrets.search_inherited(plan, host)?;
    secrets.check(name, &plan.spec.view, from)?;
    secrets.check_written(name, host)?;
    let folder = disk.join(&plan.spec.folder);
    make_folder(&folder, ids)?;
    if let Some(snapshot) = &run.spec.snapshot
        && let Some(saved) = snapshot.fill(name, &folder, &Shelf::at(&run.home.cache())?, run.limits.disk)?
    {
        return Ok(saved);
    }
    // With no workspace of its own, a host keeps what its image has there.
    let images = plan.spec.image.as_ref().filter(|image| image.gives_workspace);
    let treat = |found: &Found<'_>| match run.switch.reason() {
        Some(_) => Err(io::Error::other("the run was stopped")),
        None => Ok(treatment(run, secrets, name, host, found)),
    };
    let (to, room) = (folder.join("workspace"), run.limits.disk);
    let copied = match &plan.spec.under_workspace {
        Some(_)
            if ids.count() > 1
                && plan.spec.image.as_ref().is_some_and(|image| (image.uid, image.gid) != (0, 0)) =>
        {
            Err(io::Error::new(io::ErrorKind::Unsupported, "its image runs as another user than root"))
        }
        Some(lower) => sandbox::layer_tree(lower, &to, ids.owner(), room, treat),
        None if let Some(image) = images => {
            sandbox::copy_from_image(ids, &image.layers, "/workspace".as_ref(), &to, room)
                .map(|manifest| (manifest, Vec::new()))
        }
        None if let Some((spare, from)) = spare.zip(from) => {
            spare.copy((from, &to), (ids.owner(), room), grounds(run, secrets, host, from)?, treat)
        }
        None => sandbox::copy_tree(from, &to, ids.owner(), room, treat),
    };
    let (mut manifest, mut left) = copied.map_err(|error| {
        let act = if host.overlays() { "lay an overlay on" } else { "copy" };
        let refusal = Refusal::new(format!("cannot {act} the workspace of `{name}`: {error}"));
        match error.kind() {
            io::ErrorKind::QuotaExceeded => refusal.help("raise `limits.disk`, or use a smaller workspace"),
            io::ErrorKind::Unsupported if host.overlays() => refusal.help("use `workspace_mode: copy`"),
            _ => refusal,
        }
    })?;
    if let Some(from) = from {
        let found = secrets.aliases(host, from, &aliases::links(&manifest), &left)?;
        aliases::hide(
            found,
            from,
            Copy { root: &to, manifest: &mut manifest, owner: ids.owner() },
            &mut left,
        )?;
    }
    if let Some(origin) = from.filter(|_| !host.overlays()) {
        let treat =
            |found: &Found<'_>, path: &Path| secrets.treat_as(host, origin, found, &origin.join(path));
        let copy = Copy { root: &to, manifest: &mut manifest, owner: ids.owner() };
        if let Err(error) = (Gathering { origin, copy, room, treat: &treat, left: &mut left }).make_whole() {
            run.tell(format!("git may not work inside: {error}"));
        }
    } else if from.is_some_and(|from| from.join(".git").is_file()) {
        run.tell(
            "git will not work inside, since an overlay has no copy of a worktree's repository".to_owned(),
        );
    }
    secrets.tell(name, &left);
    if let Some(from) = from {
        let copy = Copy { root: &to, manifest: &mut manifest, owner: ids.owner() };
        secrets.tell(name, &secrets.hide_history(host, from, &left, copy)?);
    }
    crate::workspace::copies::make(run, name, ids.owner())?;
    crate::workspace::twin_files::plant(run, name, &to, ids.owner(), &mut manifest)?;
    Ok(manifest)
}

/// What the host called `name` gets of a path in its workspace's folder.
pub(crate) fn treatment(
    run: &Run<'_>,
    secrets: &Secrets<'_>,
    name: &str,
    host: &contract::Host,
    found: &Found<'_>,
) -> Treatment {
    placeholders::token_copy(run, name, found.path)
        .or_else(|| crate::host::tools::settings_copy(run.contract, found.path))
        .unwrap_or_else(|| secrets.treat(host, host.workspace.as_deref().unwrap_or(found.path), found))
}

/// All that the [`treatment`] of a file under `top` depends on, beside that file's path and content.
fn grounds(run: &Run<'_>, secrets: &Secrets<'_>, host: &contract::Host, top: &Path) -> io::Result<String> {
    let named = BTreeSet::from_iter(
        secrets.paths().into_iter().filter(|path| path.starts_with(top) && !path.is_dir()),
    );
    let tools = Vec::from_iter(run.contract.tools.iter().map(|tool| tool.name.as_str()));
    let tools = crate::host::tools::replaces_the_projects_servers(run.contract).then_some(tools);
    let exposed = (!host.expose.is_empty()).then_some((&host.expose, &run.contract.folder));
    let all = format!("{} {named:?} {tools:?} {exposed:?}", leaks::grounds(run.vault)?);
    Ok(evidence::digest(all.as_bytes()))
}

/// Puts the run's CA into the stores that the packages in the project's own venv bring along. That counts as part
/// of the start, and so is no change of the agent's.
pub(crate) fn trust_in_venvs(plan: &Plan, host: &contract::Host, mut copy: Copy<'_>) -> io::Result<()> {
    let certificate = plan.spec.view.text_of(clients::CA_FILE.as_ref());
    let Some((origin, certificate)) =
        host.workspace.as_ref().zip(certificate).filter(|_| host.inherits.toolchains)
    else {
        return Ok(());
    };
    let marks =
        ["*/pyvenv.cfg", "*/*/pyvenv.cfg"].iter().flat_map(|pattern| sandbox::matching(origin, pattern));
    for venv in marks.filter_map(|mark| Some(mark.parent()?.to_owned())) {
        for store in clients::python_stores().iter().flat_map(|pattern| sandbox::matching(&venv, pattern)) {
            if let Some(path) =
                store.strip_prefix(origin).ok().filter(|path| copy.manifest.facts(path).is_some())
            {
                copy.add(path, |file| std::fs::write(file, certificate))?;
            }
        }
    }
    Ok(())
}
