//! `key`: shares the user's public key, and chooses whose seals count.

use std::path::PathBuf;

use clap::Subcommand;
use control::Home;
use evidence::{Keyring, PublicKey, Status};
use serde_json::json;

use crate::failure::Done;
use crate::print;

#[derive(Subcommand)]
pub enum Command {
    /// Print your public key, for whoever checks your bundles
    Export,
    /// Make seals by this public key count
    Trust {
        /// The output of their `proofrange key export`
        file: PathBuf,
    },
    /// List the keys whose seals count
    List,
}

pub fn run(home: &Home, command: &Command, json: bool) -> Done {
    let keyring = Keyring::at(home.keys());
    let describe = |key: &PublicKey| json!({ "id": key.id(), "public_key": key.to_pem() });
    match command {
        Command::Export => {
            let key = keyring.signing_key()?.public();
            if json { print::out_value(&describe(&key)) } else { print::out(key.to_pem().trim_end()) }
        }
        Command::Trust { file } => {
            let key = PublicKey::read(file)?;
            let path = keyring.trust(&key)?;
            if json {
                print::out_value(&describe(&key));
            }
            print::say(&format!("Seals by {} now count. To undo that, remove {}", key.id(), path.display()));
        }
        Command::List => {
            let own = keyring.signing_key()?.public();
            let others = keyring.trusted()?.into_iter().filter(|key| *key != own);
            let keys: Vec<PublicKey> = [own.clone()].into_iter().chain(others).collect();
            if json {
                print::out_value(
                    &keys.iter().map(|key| json!({ "id": key.id(), "own": *key == own })).collect(),
                );
            } else {
                for key in &keys {
                    print::out(&format!("{}  {}", key.id(), if *key == own { "yours" } else { "trusted" }));
                }
            }
        }
    }
    Ok(Status::Yes)
}
