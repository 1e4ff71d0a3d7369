//! Makes the hosts of a harness's sample what Docker would make of them, by what only their images tell.

use contract::{Command, Container, Contract, HealthTest, HealthTimes, Host, HostUser};
use control::Home;
use images::{Check, Images, Settings};
use sandbox::{Account, Ids};

use crate::refusal::Refusal;

/// Call it once the images are fetched. A host that cannot be what was written is refused.
pub fn settle_containers(contract: &mut Contract, home: &Home) -> Result<(), Refusal> {
    let (images, ids) = (Images::at(&home.root().join("cache"))?, Ids::for_images()?);
    let settle = |name: &str, host: &mut Host, container: Option<&Container>| {
        let Some(image) = &host.image else { return Ok(Settings::default()) };
        let image = images.unpacked(image, &ids)?;
        let image =
            image.ok_or_else(|| Refusal::new(format!("the image of `{name}` has not been fetched")))?;
        let written = if let HostUser::OfImage(user) = &host.user { user.as_ref() } else { None };
        let user = Account::in_image(
            &image.root,
            written.or(image.settings.user.as_ref()).map_or("", String::as_str),
        );
        if let Some(user) = user.ok().filter(|user| user.uid != 0 && ids.count() == 1) {
            return Err(Refusal::new(format!(
                "`{name}` runs as `{}`, who here would own every file of its image, and so could read and change root's",
                user.name
            ))
            .help("files keep their owners only with root or subordinate ids; see docs/machines.md"));
        }
        let has_a_folder = image.settings.working_dir.as_ref().is_some_and(|folder| !folder.is_empty());
        if container.is_some() && !has_a_folder && host.workspace.is_none() {
            host.workdir.get_or_insert("/".into());
        }
        Ok(image.settings)
    };
    let agent = contract.containers.iter_mut().find(|one| one.is_the_agent);
    let name = agent.as_ref().map_or(contract::AGENT, |one| &one.name);
    let settings = settle(name, &mut contract.agent, agent.as_deref())?;
    if let Some(agent) = agent {
        agent.health = health(agent, agent.health.clone(), &settings);
    }
    let containers: Vec<_> =
        contract.services.iter().map(|one| contract.container(one.name.as_str()).cloned()).collect();
    for (service, container) in contract.services.iter_mut().zip(&containers) {
        let (name, container) = (service.name.as_str(), container.as_ref());
        let settings = settle(name, &mut service.host, container)?;
        let own = service.health.clone().map(|check| (check, service.ready_within));
        let container = container.filter(|_| !service.once);
        if let Some((check, within)) = container.and_then(|one| health(one, own, &settings)) {
            (service.health, service.ready_within) = (Some(check), within);
        }
    }
    Ok(())
}

type Health = (Command, std::time::Duration);

/// The file's check or else the image's. A line is run by the image's `SHELL`.
fn health(container: &Container, own: Option<Health>, settings: &Settings) -> Option<Health> {
    let images = settings.healthcheck.as_ref().filter(|_| container.takes_images_check);
    let (check, within) = own.or_else(|| of_an_image(images?))?;
    match (check, &settings.shell) {
        (Command::Shell(line), Some(shell)) if !shell.is_empty() => {
            Some((Command::Words([shell.clone(), vec![line]].concat()), within))
        }
        (check, _) => Some((check, within)),
    }
}

fn of_an_image(check: &Check) -> Option<Health> {
    let HealthTest::Runs(command) = HealthTest::of(check.test.as_ref()?)? else { return None };
    let seconds = |nanoseconds: u64| (nanoseconds > 0).then(|| nanoseconds.div_ceil(1_000_000_000));
    let patience = HealthTimes {
        interval: seconds(check.interval),
        timeout: seconds(check.timeout),
        start_period: seconds(check.start_period),
        retries: (check.retries > 0).then_some(check.retries),
    };
    Some((command, patience.in_all()))
}
