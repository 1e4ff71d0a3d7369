//! Completes a contract by what only its images tell.

use contract::{Command, Container, Contract, HealthTest, HealthTimes, Host, Image};
use control::Home;
use images::{Check, Images, Settings, Unpacked};

use crate::host::image::account;
use crate::refusal::Refusal;

/// Holds each build to one image, and gives each service its image's health check. An image that has not been fetched is left for the planner to
/// refuse. A sample's host that cannot be what was written is refused.
pub fn settle_containers(contract: &mut Contract, home: &Home) -> Result<(), Refusal> {
    if contract.hosts().all(|host| host.image.is_none()) {
        return Ok(());
    }
    let (sources, is_a_sample) = (contract.images.clone(), contract.is_a_sample);
    let images = Images::at(&home.cache(), &sources)?;
    let settle = |name: &str, host: &mut Host, container: Option<&Container>| {
        let image = host.image.as_ref().and_then(|image| images.unpacked(image).ok()?);
        let Some(image) = image else { return Ok::<_, Refusal>(Settings::default()) };
        // Each look at a build reads its whole context, which may change meanwhile.
        if let Some(built @ Image::Build(_)) = &mut host.image {
            *built = images.shelf.keep(&images::describe(built), &image.digest, &image)?;
        }
        if is_a_sample && images.shelf.ids.count() == 1 {
            refuse_another_user(name, &image, host)?;
        }
        let has_a_folder = image.settings.working_dir.as_ref().is_some_and(|folder| !folder.is_empty());
        if is_a_sample && container.is_some() && !has_a_folder && host.workspace.is_none() {
            host.workdir.get_or_insert("/".into());
        }
        Ok(image.settings)
    };
    let agent = contract.containers.iter_mut().find(|one| one.is_the_agent);
    let name = agent.as_ref().map_or(contract::AGENT, |one| &one.name);
    let settings = settle(name, &mut contract.agent, agent.as_deref())?;
    if let Some(agent) = agent {
        agent.health = health(Some(agent), agent.health.clone(), &settings);
    }
    let containers: Vec<_> =
        contract.services.iter().map(|one| contract.container(one.name.as_str()).cloned()).collect();
    for (service, container) in contract.services.iter_mut().zip(&containers) {
        let (name, container) = (service.name.as_str(), container.as_ref());
        let settings = settle(name, &mut service.host, container)?;
        let own = service.health.clone().map(|check| (check, service.ready_within));
        if let Some((check, within)) = health(container, own, &settings).filter(|_| !service.once) {
            (service.health, service.ready_within) = (Some(check), within);
        }
    }
    Ok(())
}

fn refuse_another_user(name: &str, image: &Unpacked, host: &Host) -> Result<(), Refusal> {
    let Some(user) = account(image, host).ok().filter(|user| user.uid != 0) else { return Ok(()) };
    Err(Refusal::new(format!(
        "`{name}` runs as `{}`, who here would own every file of its image, and so could read and change root's",
        user.name
    ))
    .help("files keep their owners only with root or subordinate ids; see docs/machines.md"))
}

type Health = (Command, std::time::Duration);

/// The file's check or else the image's. A line is run by the image's `SHELL`.
fn health(container: Option<&Container>, own: Option<Health>, settings: &Settings) -> Option<Health> {
    let images = settings.healthcheck.as_ref().filter(|_| container.is_none_or(|one| one.takes_images_check));
    let is_the_images = own.is_none();
    let (check, within) = own.or_else(|| of_an_image(images?))?;
    match (check, &settings.shell) {
        (Command::Shell(line), Some(shell))
            if !shell.is_empty() && (container.is_some() || is_the_images) =>
        {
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
