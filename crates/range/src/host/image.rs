//! Makes of a host on an image what Docker would make of it.

use std::path::Path;

use contract::{Command, Container, Host, HostUser, Tmpfs};
use images::{Settings, Step, Unpacked};
use sandbox::{Account, Ids, ImageRoot, Powers, Scratch};

use super::plan::Plan;

const NOT_DOCKERS: [&str; 5] = ["GIT_CONFIG_SYSTEM", "LANG", "LOGNAME", "PYTHONUNBUFFERED", "USER"];

/// What a host on an image is made from.
pub(super) struct Parts<'a> {
    pub image: Unpacked,
    pub host: &'a Host,
    pub container: Option<&'a Container>,
    pub ids: &'a Ids,
    pub keeps_home: bool,
    /// What runs there was written for Docker, and must find none of our own variables that would change a result.
    pub is_as_under_docker: bool,
    /// The image is a snapshot's, and so has the workspace that was saved.
    pub is_restored: bool,
    /// Something outside the host reads its workspace.
    pub is_verified: bool,
}

/// The user whom the host's commands run as.
pub(crate) fn account(image: &Unpacked, host: &Host) -> Result<Account, String> {
    let written = if let HostUser::OfImage(user) = &host.user { user.as_ref() } else { None };
    Account::in_image(&image.layers, written.or(image.settings.user.as_ref()).map_or("", String::as_str))
}

/// Gives the plan the image's user, variables, entry point and working folder.
pub(super) fn move_into(plan: &mut Plan, parts: Parts<'_>) -> Result<(), String> {
    let Parts { image, host, container, ids, keeps_home, is_as_under_docker, is_restored, is_verified } =
        parts;
    let Account { name, uid, gid, mut groups, home } = account(&image, host)?;
    if uid.max(gid) >= if ids.count() > 1 { ids.count() } else { u32::MAX } {
        return Err(format!("its user has the ids {uid}:{gid}, and a host has only {}", ids.count()));
    }
    for group in container.iter().flat_map(|one| &one.groups) {
        groups.push(Account::in_image(&image.layers, &format!("0:{group}"))?.gid);
    }
    groups.retain(|group| *group < ids.count());
    let mut powers = container.map(powers_of).unwrap_or_default();
    let Settings { env, entrypoint, cmd, working_dir, volumes, .. } = image.settings;
    powers.kept_folders.extend(volumes.into_iter().flatten().map(|(path, _)| sandbox::rooted(path.as_ref())));
    for (path, text) in container.iter().flat_map(|one| &one.files) {
        plan.spec.view.write_bytes(path, text.clone().into_bytes());
    }

    let stated = env.iter().flatten().filter_map(|line| line.split_once('='));
    plan.of_the_user.retain(|variable| !stated.clone().any(|(name, _)| name == *variable));
    let own =
        [("HOME", home.as_str()), ("USER", &name), ("LOGNAME", &name), ("HOSTNAME", &plan.spec.hostname)];
    plan.env.extend(own.map(|(name, value)| (name.to_owned(), value.to_owned())));
    plan.env.retain(|name, _| !(is_as_under_docker && NOT_DOCKERS.contains(&name.as_str())));
    plan.env.extend(stated.map(|(name, value)| (name.to_owned(), value.to_owned())));
    plan.command = command(host, entrypoint, cmd)?;
    let images_folder = working_dir.filter(|folder| folder.starts_with('/') && host.workspace.is_none());
    if let Some(folder) = images_folder.filter(|_| host.workdir.is_none()) {
        plan.spec.workdir = folder.into();
    }

    let gives_workspace = (host.workspace.is_none() || is_restored) && image.layers.has_folder("/workspace");
    let is_needed = host.workspace.is_some() || is_verified || plan.spec.workdir.starts_with("/workspace");
    plan.digests.insert("image", image.digest);
    plan.spec.image = Some(ImageRoot {
        layers: image.layers,
        after: None,
        powers,
        user: name,
        uid,
        gid,
        groups,
        home: home.into(),
        keeps_home,
        has_workspace: container.is_none() || gives_workspace || is_needed,
        gives_workspace,
    });
    Ok(())
}

fn command(
    host: &Host,
    entrypoint: Option<Vec<String>>,
    cmd: Option<Vec<String>>,
) -> Result<Command, String> {
    // The image's arguments were written for its own entry point.
    let arguments =
        Some(host.command.argv()).filter(|words| !words.is_empty() || host.entrypoint.is_some()).or(cmd);
    let words =
        Vec::from_iter([host.entrypoint.clone().or(entrypoint), arguments].into_iter().flatten().flatten());
    if words.is_empty() {
        return Err("it names no command, so the host needs a `command`".to_owned());
    }
    Ok(Command::Words(words))
}

fn powers_of(container: &Container) -> Powers {
    let scratch =
        |Tmpfs { path, size, mode, owner, runs_programs }| Scratch { path, size, mode, owner, runs_programs };
    let own = container.clone();
    Powers {
        added: own.added,
        dropped: own.dropped,
        gains_no_privileges: own.gains_no_privileges,
        pretends_to_have_users: false,
        has_read_only_root: own.has_read_only_root,
        kept_folders: own.own_volumes,
        read_only_volumes: own.read_only_volumes,
        unfilled_volumes: own.unfilled_volumes,
        scratch: own.tmpfs.into_iter().map(scratch).collect(),
        limits: own.limits,
        processors: own.processors,
        settings: own.settings,
    }
}

/// Makes the host one whose changes can become a layer: all that it writes, but for its scratch, is in its root.
pub(crate) fn equip_for_a_step(plan: &mut Plan, step: &Step, ids: &Ids) {
    let Some(image) = &mut plan.spec.image else { return };
    (image.has_workspace, image.gives_workspace) = (false, false);
    for (number, path) in step.scratch.iter().enumerate() {
        plan.spec.volumes.push((format!("scratch {number}"), path.into()));
        image.powers.unfilled_volumes.push(path.into());
    }
    image.powers.pretends_to_have_users = ids.count() == 1;
    if ids.count() == 1 && image.layers.has_folder(Path::new("/etc/apt/apt.conf.d")) {
        // Apt checks that its change of user has taken effect.
        plan.spec.view.write("/etc/apt/apt.conf.d/99one-user", "APT::Sandbox::User \"root\";\n".to_owned());
    }
}
