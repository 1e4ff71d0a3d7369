//! `key`.

use control::Home;
use evidence::{Keyring, PublicKey};
use serde_json::json;

use crate::arguments::Key;
use crate::failure::Done;
use crate::print;

pub fn key(home: &Home, command: &Key, json: bool) -> Done {
    let keyring = Keyring::at(home.keys());
    let describe = |key: &PublicKey| json!({ "id": key.id(), "public_key": key.to_pem() });
    match command {
        Key::Export => {
            let key = keyring.signing_key()?.public();
            if json { print::out_value(&describe(&key)) } else { print::out(key.to_pem().trim_end()) }
        }
        Key::Trust { file } => {
            let key = PublicKey::read(file)?;
            let path = keyring.trust(&key)?;
            if json {
                print::out_value(&describe(&key));
            }
            print::say(&format!("Seals by {} now count. To undo that, remove {}", key.id(), path.display()));
        }
        Key::List => {
            let own = keyring.signing_key()?.public();
            let others = keyring.trusted()?.into_iter().filter(|key| *key != own);
            let keys: Vec<PublicKey> = [own.clone()].into_iter().chain(others).collect();
            if json {
                print::out_value(
                    &keys.iter().map(|key| json!({ "id": key.id(), "own": *key == own })).collect(),
                );
            } else {
                keys.iter().for_each(|key| {
                    print::out(&format!("{}  {}", key.id(), if *key == own { "yours" } else { "trusted" }))
                });
            }
        }
    }
    Ok(0)
}
