//! `fetch`: gets a contract's images, programs and mirrored packages, and pins them.

use std::collections::BTreeSet;
use std::path::PathBuf;

use clap::Args;
use contract::Contract;
use control::Home;
use evidence::Status;
use images::{Images, Programs, Stock};
use range::Refusal;
use serde_json::{Value, json};

use crate::failure::{Done, Failure};
use crate::load::contracts::load_all;
use crate::print::{self, safe};

#[derive(Args)]
pub struct Arguments {
    /// The contract, or a batch file
    file: PathBuf,
    /// Fetch again what is already pinned
    #[arg(long)]
    update: bool,
}

pub fn run(home: &Home, Arguments { file, update }: &Arguments, json: bool) -> Done {
    let tell = |line: &str| {
        if !json {
            print::out(&safe(line));
        }
    };
    let done = fetch_all(home, &load_all(file, None)?, *update, tell)?;
    match json {
        true => print::out_value(&done.into()),
        false if done.is_empty() => print::say("The contract needs nothing fetched."),
        false => {}
    }
    Ok(Status::Yes)
}

/// Fetches all that the contracts need, and gives a row for each thing. `tell` gets a line as each is done.
pub fn fetch_all(
    home: &Home,
    contracts: &[Contract],
    update: bool,
    tell: impl Fn(&str),
) -> Result<Vec<Value>, Failure> {
    let (images, ids) =
        (Images::at(&home.root().join("cache"))?, sandbox::Ids::for_images().map_err(Refusal::from)?);
    let mut done = Vec::new();
    for image in contracts.iter().flat_map(Contract::hosts).filter_map(|host| host.image.as_ref()) {
        if done.iter().any(|(known, _)| *known == image) {
            continue;
        }
        let name = images::describe(image);
        let digest =
            images.fetch(image, update).and_then(|digest| images.unpacked(image, &ids).map(|_| digest));
        let digest =
            digest.map_err(|error| Failure::new(format!("cannot fetch the image {name}: {error}")))?;
        tell(&format!("{digest}  {name}"));
        done.push((image, json!({ "image": name, "digest": digest })));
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
