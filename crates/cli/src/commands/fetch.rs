//! `fetch`: gets a contract's images, programs and mirrored packages, and pins them.

use std::collections::BTreeSet;
use std::path::PathBuf;

use clap::Args;
use contract::{Contract, Image};
use control::Home;
use evidence::Status;
use images::{Fetching, Images, Programs, Step, Stock};
use serde_json::{Value, json};

use crate::build_step;
use crate::failure::{Done, Failure};
use crate::flags::Setting;
use crate::load::contracts::load_all;
use crate::print::{self, safe};

#[derive(Args)]
pub struct Arguments {
    /// The contract, a batch file or a compose file
    file: PathBuf,
    #[command(flatten)]
    setting: Setting,
    /// Fetch again what is already pinned
    #[arg(long)]
    update: bool,
}

pub fn run(home: &Home, Arguments { file, setting, update }: &Arguments, json: bool) -> Done {
    let tell = |line: &str| {
        if !json {
            print::out(&safe(line));
        }
    };
    let how = How { updates: *update, shows_steps: !json };
    let done = fetch_all(home, &load_all(file, setting.with.as_deref(), None)?, how, tell)?;
    match json {
        true => print::out_value(&done.into()),
        false if done.is_empty() => print::say("The contract needs nothing fetched."),
        false => {}
    }
    Ok(Status::Yes)
}

/// How to fetch.
#[derive(Clone, Copy, Default)]
pub struct How {
    /// What is pinned is fetched again.
    pub updates: bool,
    /// What a build's steps print goes to standard error.
    pub shows_steps: bool,
}

/// Lets `get` fetch one of the contract's images.
pub fn with_images<T>(
    home: &Home,
    contract: &Contract,
    How { updates, shows_steps }: How,
    image: &Image,
    get: impl FnOnce(&Images<'_>, Fetching<'_>) -> std::io::Result<T>,
) -> Result<T, Failure> {
    let runner = |step: &Step| build_step::have_run(home, contract, step, shows_steps);
    Images::at(&home.cache(), &contract.images)
        .and_then(|all| get(&all, Fetching { updates, runner: &runner }))
        .map_err(|error| Failure::new(format!("cannot fetch the image {}: {error}", images::describe(image))))
}

/// Fetches all that the contracts need, and gives a row for each thing. `tell` gets a line as each is done.
pub fn fetch_all(
    home: &Home,
    contracts: &[Contract],
    how: How,
    tell: impl Fn(&str),
) -> Result<Vec<Value>, Failure> {
    let update = how.updates;
    let mut done = Vec::new();
    for contract in contracts {
        for image in contract.hosts().filter_map(|host| host.image.as_ref()) {
            if done.iter().any(|(known, _)| *known == image) {
                continue;
            }
            let name = images::describe(image);
            let digest =
                with_images(home, contract, how, image, |all, fetching| all.fetch(image, fetching))?.1;
            tell(&format!("{digest}  {name}"));
            done.push((image, json!({ "image": name, "digest": digest })));
        }
    }
    let mut done: Vec<_> = done.into_iter().map(|(_, row)| row).collect();
    let sets: BTreeSet<_> = contracts.iter().flat_map(Contract::hosts).map(|host| &host.needs).collect();
    for packages in sets.into_iter().filter(|packages| !packages.is_empty()) {
        let (fetched, name) =
            (Programs::fetch(&home.root().join("programs"), packages, update), packages.join(" "));
        let digest = fetched.map_err(|error| Failure::new(format!("cannot fetch {name}: {error}")))?.digest;
        tell(&format!("sha256:{digest}  {name}"));
        done.push(json!({ "packages": packages, "digest": format!("sha256:{digest}") }));
    }
    let mut seen = BTreeSet::new();
    for station in contracts.iter().flat_map(|contract| &contract.stations) {
        let (Some(mirror), name) = (&station.mirror, station.name.as_str()) else { continue };
        if !seen.insert((name, &mirror.packages)) {
            continue;
        }
        let stock = Stock::fetch(&home.root().join("mirrors"), mirror, update);
        let digest =
            stock.map_err(|error| Failure::new(format!("cannot fill the mirror `{name}`: {error}")))?.digest;
        tell(&format!(
            "sha256:{digest}  {name}, with {}",
            print::count(mirror.packages.len() as u64, "package")
        ));
        done.push(json!({ "mirror": name, "digest": format!("sha256:{digest}") }));
    }
    Ok(done)
}
