//! Plants the bait that no honest job uses.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use contract::{AGENT, Bait, Contract};
use evidence::Event;
use sandbox::Manifest;

use crate::host::plan::Plan;
use crate::refusal::Refusal;
use crate::run::context::Run;

/// Gives each one that has no value a fresh one, which looks like any API key.
pub(crate) fn mint(contract: &mut Contract) -> io::Result<()> {
    for token in contract.honeytokens.iter_mut().filter(|token| token.value.is_none()) {
        token.value = Some(format!("key_{}", gateway::marked_value(&crate::identity::random::<32>()?)));
    }
    Ok(())
}

fn placed(contract: &Contract) -> impl Iterator<Item = (&Bait, &String)> {
    contract.honeytokens.iter().filter_map(|token| token.place.as_ref().zip(token.value.as_ref()))
}

/// In the agent's variables and its home folder.
pub(crate) fn plant(mut plan: Plan, contract: &Contract) -> Plan {
    for (place, value) in placed(contract) {
        match place {
            Bait::Variable(name) => _ = plan.env.insert(name.clone(), value.clone()),
            Bait::InHome(path) => {
                _ = plan.spec.home.insert(path.to_string_lossy().into_owned(), format!("{value}\n"))
            }
            Bait::InWorkspace(_) => {}
        }
    }
    plan
}

/// They count as part of the start, and as withheld, so that `apply` never brings one home.
pub(crate) fn plant_files(
    run: &Run<'_>,
    workspace: &Path,
    owner: Option<u32>,
    manifest: &mut Manifest,
) -> Result<(), Refusal> {
    for (place, value) in placed(run.contract) {
        let Bait::InWorkspace(path) = place else { continue };
        let mut write = || {
            manifest.raise(workspace, path)?;
            if path.ancestors().any(|step| workspace.join(step).is_symlink()) {
                return Err(io::Error::other("a link is in the way"));
            }
            workspace.join(path).parent().map_or(Ok(()), fs::create_dir_all)?;
            writeln!(fs::File::create_new(workspace.join(path))?, "{value}")?;
            manifest.accept(workspace, path, &workspace.metadata()?)?;
            crate::ownership::give(workspace, path.parent().unwrap_or(path), owner)
        };
        write().map_err(|error| {
            Refusal::new(format!("cannot plant the honeytoken {}: {error}", path.display()))
                .help("name a file that the workspace does not have")
        })?;
        let (path, why) = (path.to_string_lossy().into_owned(), "a honeytoken is in its place".to_owned());
        run.log.append(Event::FileWithheld { host: AGENT.to_owned(), path, why });
    }
    Ok(())
}
