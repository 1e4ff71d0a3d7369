//! `internal hold`, which the Python package runs to keep a range open. It reads one line of JSON, and prints
//! one when the range is ready.

use std::fs::File;
use std::path::PathBuf;
use std::sync::{Mutex, mpsc};

use contract::{Contract, Harness, Image, Overrides};
use control::Home;
use evidence::Status;
use range::{Attached, Identity, Mode, Notice, OwnCommand, Refusal, RunSpec, Streams};
use serde::Deserialize;
use serde_json::json;

use crate::clearance::hold_to_requirements;
use crate::commands::fetch::{How, fetch_all, with_images};
use crate::failure::Failure;
use crate::load::contracts::without_lines;
use crate::print;

/// What the Python package asks for.
#[derive(Deserialize)]
struct Request {
    file: PathBuf,
    /// The contract's text, which is used in place of what `file` holds.
    text: Option<String>,
    id: Option<String>,
    out: Option<PathBuf>,
    fetch: bool,
    runs_command: bool,
    harness: Option<Harness>,
    /// What tells the evaluation that this is a sample of from all others.
    evaluation: Option<String>,
}

/// Gives the run's exit status.
pub fn run(mut home: Home) -> Result<u8, Failure> {
    let request =
        std::io::stdin().lines().next().and_then(|line| serde_json::from_str::<Request>(&line.ok()?).ok());
    let request = request.ok_or_else(|| Refusal::new("this is a part of the Python package"))?;
    let mut identity = Identity::new(request.id.as_deref())?;

    let is_a_sample = request.harness.is_some();
    let more = (!request.runs_command).then(|| json!({ "agent": { "command": "true" } }));
    let environment = std::env::vars_os()
        .map(|(name, value)| (name.to_string_lossy().into_owned(), value.to_string_lossy().into_owned()));
    let harness = request.harness.map(|own| Harness { environment: environment.collect(), ..own });
    let overrides = Overrides { more, harness, ..Overrides::default() };
    let mut contract = match request.text {
        Some(text) => contract::load_as(&request.file, text, &mut identity, &overrides)
            .map_err(|error| without_lines(&error))?,
        None => contract::load(&request.file, &mut identity, &overrides)?,
    };
    if request.fetch {
        fetch(&mut home, &mut contract, request.evaluation.as_deref())?;
    }
    if !contract.supplied.is_empty() {
        // The bundle keeps the contract's text, which alone would not tell what ran.
        let note = format!("\n# compose: {}\n", json!(contract.supplied));
        contract.source += &note;
        contract.written += &note;
    }
    if is_a_sample {
        range::settle_containers(&mut contract, &home)?;
    }
    hold_to_requirements(&contract, &home)?;
    let container = contract.container(contract::AGENT).filter(|_| request.runs_command);
    let command = match container {
        Some(container) if is_a_sample => OwnCommand::Serves(container.clone().into()),
        None if is_a_sample || !request.runs_command => OwnCommand::NotRun,
        _ => OwnCommand::Background,
    };
    let hosts = contract
        .stations
        .iter()
        .filter(|one| !one.is_a_tool && contract.monitor(one.name.as_str()).is_none());
    let health = container.and_then(|one| one.health.as_ref());
    let about = json!({
        "id": identity.id(),
        "hosts": hosts.map(|station| station.name.as_str()).collect::<Vec<_>>(),
        "service": container.map(|one| one.name.to_lowercase()),
        "health": health.map(|(check, within)| json!([check.argv(), within.as_secs()])),
        "wants_the_internet": contract.containers.iter().any(|one| one.has_an_uplink) && !contract.opens_the_internet(),
        "warnings": range::warnings(&contract),
    });
    let ((notices, told), is_composed) = (mpsc::channel(), !contract.containers.is_empty());
    let told = Mutex::new(told);
    let hold = Attached::new(command, move |folder, bundle| {
        let places = [folder, bundle].map(|path| path.to_string_lossy());
        let withheld = told.lock().map(|told| withheld(&told, is_composed)).unwrap_or_default();
        print::out_json(&json!([about, places, withheld]).to_string());
    });
    let spec = RunSpec {
        out: request.out,
        mode: Mode::Attached(hold),
        notices,
        ..RunSpec::new(identity.id(), Streams::None)
    };
    let finished = range::run(contract, &spec, home)?;
    if let Some(refusal) = finished.refusal {
        Failure::Refused(refusal).report();
        print::say(&format!("The services' logs are in {}", print::safe(&finished.bundle.to_string_lossy())));
        print::out_json(&json!([null, [null, finished.bundle.to_string_lossy()], []]).to_string());
        return Ok(Status::Error.code());
    }
    if let Some(detail) = &finished.summary.stop_detail {
        print::say(&print::safe(detail));
    }
    Ok(finished.summary.exit_status())
}

/// The variables, and the files of a compose file's binds, that a host was not given.
fn withheld(told: &mpsc::Receiver<Notice>, is_composed: bool) -> Vec<String> {
    let line = |notice| {
        let left = match notice {
            Notice::WithheldVariable(left) => left,
            Notice::Withheld(left) if is_composed && left.path.is_absolute() => left,
            _ => return None,
        };
        Some(format!("{}: {}", left.path.display(), left.why))
    };
    told.try_iter().filter_map(line).collect()
}

/// An evaluation builds each Dockerfile once, even if its logs are written into the build's folder meanwhile.
fn fetch(home: &mut Home, contract: &mut Contract, evaluation: Option<&str>) -> Result<(), Failure> {
    home.create()?;
    let settle = |image: &Option<Image>| match (image, evaluation) {
        (Some(image @ Image::Build(_)), Some(id)) => {
            with_images(home, contract, How::default(), image, |all, fetching| {
                all.once_for(id, image, fetching)
            })
            .map(Some)
        }
        _ => Ok(image.clone()),
    };
    let settled: Vec<_> = contract.hosts().map(|host| settle(&host.image)).collect::<Result<_, _>>()?;
    contract.hosts_mut().zip(settled).for_each(|(host, image)| host.image = image);
    // Images take turns one by one. Programs and mirrors have no locks of their own.
    let turn = File::create(home.cache().join("fetch.lock"))?;
    if contract.hosts().any(|host| !host.needs.is_empty())
        || contract.stations.iter().any(|one| one.mirror.is_some())
    {
        turn.lock()?;
    }
    fetch_all(home, std::slice::from_ref(contract), How::default(), |_| {}).map(drop)
}
