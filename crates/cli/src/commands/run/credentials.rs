//! The `credentials` of a run that has no contract.

use range::Refusal;
use serde_json::{Map, Value, json};

use super::choices::Choices;

const GOOGLES_KEY: &str = "GOOGLE_APPLICATION_CREDENTIALS";

/// One for each name under `--secret`, and the user's own keys for the servers that they allow over SSH.
pub fn of(choices: &Choices) -> Result<Map<String, Value>, Refusal> {
    let mut all = Map::new();
    for written in &choices.secret {
        let (name, host) =
            written.split_once('=').map_or((written.as_str(), None), |(name, host)| (name, Some(host)));
        let (name, mut credential, usual) = source(name)?;
        let hosts = host.map(|host| host.split(',').collect()).or(usual).ok_or_else(|| {
            Refusal::new(format!("nothing tells which server ${name} is for"))
                .help(format!("write --secret {name}=api.example.test"))
        })?;
        credential.insert("for".to_owned(), json!(hosts));
        all.insert(name.to_owned(), credential.into());
    }
    // The rules say which of a server's repositories, so that `allow` can add another.
    let server = |to: &String| Some(format!("ssh://{}", to.strip_prefix("ssh://")?.split('/').next()?));
    let remotes = Vec::from_iter(choices.allow.iter().chain(&choices.allow_write).filter_map(server));
    if !remotes.is_empty() {
        all.insert("PROOFRANGE_SSH".to_owned(), json!({ "ssh": {}, "for": remotes }));
    }
    Ok(all)
}

/// A credential's name, the keys that say where its secret is, and the hosts that such a secret is usually for.
type Source<'a> = (&'a str, Map<String, Value>, Option<Vec<&'a str>>);

fn source(name: &str) -> Result<Source<'_>, Refusal> {
    let with = |key: &str, value| Map::from_iter([(key.to_owned(), value)]);
    if name == "AWS" || contract::AWS_VARIABLES.contains(&name) {
        return Ok(("AWS", with("aws", json!({})), Some(vec!["*.amazonaws.com"])));
    }
    let value =
        contract::first_set(&[name]).ok_or_else(|| Refusal::new(format!("${name} is not set here")))?;
    if name == GOOGLES_KEY {
        return Ok((
            "GOOGLE",
            with("service_account", json!({ "file": value })),
            Some(vec!["*.googleapis.com"]),
        ));
    }
    let (mut keys, hosts) = (with("from_env", json!(name)), gateway::usual_hosts_of(&value));
    if hosts.contains(&"api.telegram.org") {
        keys.insert("places".to_owned(), json!(["path"]));
    }
    Ok((name, keys, Some(hosts.to_vec()).filter(|hosts| !hosts.is_empty())))
}
