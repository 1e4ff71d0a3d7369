//! Gives the agent's host what it inherits from the user.

use std::fs;
use std::path::{Path, PathBuf};

use contract::Host;

use super::places;
use super::plan::{Plan, SYSTEM_PATH};
use crate::inherited::Inheritance;
use crate::refusal::Refusal;
use crate::run::context::Run;
use crate::secrets::leaks;

/// A larger file is no file of settings.
const MAX_SETTINGS: u64 = 1 << 20;

/// The contract's own `env` and `mounts` are added afterwards, and so come first.
pub(super) fn inherit(plan: &mut Plan, run: &Run<'_>, host: &Host) -> Result<(), Refusal> {
    let found = Inheritance::find(run.contract, host, &mut plan.spec.view);
    if plan.spec.link == Some(sandbox::Link(0)) {
        found.remarks.iter().for_each(|remark| run.tell(remark.clone()));
    }
    for path in &found.searched {
        plan.spec.view.mount(path);
    }
    for (real, in_home) in &found.placed {
        plan.spec.view.mount_at(&plan.spec.home_path.join(in_home), real.clone());
    }
    for cache in &found.caches {
        let real = cache.canonicalize()?;
        // No guest can have a layer, and no layer can hide the state folder.
        if host.isolation == contract::Isolation::Namespaces
            && sandbox::can_take_a_layer(&real, run.home.root())
        {
            plan.spec.layers.push((cache.clone(), real));
        } else {
            plan.spec.view.show(cache, false);
        }
    }
    for file in &found.settings {
        give_settings(plan, run, file)?;
    }
    let in_host = |path: &PathBuf| {
        places::in_host(path, host, plan.spec.own_path.as_deref()).to_string_lossy().into_owned()
    };
    let mut path: Vec<String> = found.path.iter().map(in_host).collect();
    if !path.is_empty() {
        path.extend(
            SYSTEM_PATH.split(':').filter(|folder| !found.path.contains(&folder.into())).map(str::to_owned),
        );
        plan.env.insert("PATH".to_owned(), path.join(":"));
    }
    plan.env.extend(found.env.clone());
    if let Some(own) = &found.git_settings {
        plan.spec.home.insert(".gitconfig".to_owned(), format!("{}{own}", include_str!("etc/gitconfig")));
    }
    plan.inherited = found;
    Ok(())
}

/// One that lies under what is shown is covered by its copy. Any other is written into the host's home folder.
fn give_settings(plan: &mut Plan, run: &Run<'_>, file: &Path) -> Result<(), Refusal> {
    let is_small = file.metadata().is_ok_and(|found| found.is_file() && found.len() <= MAX_SETTINGS);
    let text = is_small.then(|| fs::read(file).ok()).flatten().unwrap_or_default();
    let text = contract::decode_text(&text).unwrap_or_else(|| String::from_utf8_lossy(&text).into_owned());
    let cleaned = leaks::without_logins(&text, run.vault).map_err(|error| Refusal::new(error.to_string()))?;
    if plan.spec.view.covers(file) || plan.spec.layers.iter().any(|(cache, _)| file.starts_with(cache)) {
        plan.cleaned.extend((cleaned != text || !is_small).then_some((file.canonicalize()?, cleaned)));
    } else if let Some(in_home) = file.strip_prefix(&plan.spec.home_path).ok().and_then(Path::to_str) {
        plan.spec.home.insert(in_home.to_owned(), cleaned);
    } else if let Some(path) = file.to_str() {
        plan.spec.view.write(path, cleaned);
    }
    Ok(())
}
