//! Honours what a harness says of a sample's world, or else refuses the contract.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::json;

use super::project::MAIN;
use crate::syntax::{Node, Parsed, Problem, text, yaml};
use crate::types::{Harness, World};

/// With one of these, a contract says itself what its agent's host holds.
const CONTENT_KEYS: &[&str] = &["image", "build", "workspace", "needs"];

/// If the text is a compose file and no contract, gives what a harness would say of a sample that has that file.
pub(crate) fn bare(file: &Path, text: &str) -> Option<Harness> {
    let root = yaml::parse(&text::json_as_yaml(text)).ok()?;
    let is_a_contract = ["agent", "compose"].iter().any(|key| root.field(key).is_some())
        || root.field("version").is_some_and(|version| version.is("1"));
    let services = root.field("services").or(root.field("include")).filter(|_| !is_a_contract)?;
    // Harbor gives this service its image and its command.
    let main = services.field(MAIN).filter(|_| services.field("default").is_none()).map(|main| {
        match main.field("image") {
            Some(_) => json!({ "command": "sleep infinity" }),
            None => json!({ "command": "sleep infinity", "build": { "context": "." } }),
        }
    });
    let (name, compose) = (file.display().to_string(), Some(file.canonicalize().ok()?));
    let world = World { name, compose, is_binding: true, main, ..World::default() };
    Some(Harness { world: Some(world), ..Harness::default() })
}

impl Harness {
    /// The compose file to lay under a contract that has no hosts of its own. `own` is the one that the contract names.
    pub(super) fn file_for(&self, contract: &Node, own: Option<&Path>) -> Parsed<Option<PathBuf>> {
        let Some(World { name, compose, is_binding, .. }) = &self.world else { return Ok(None) };
        let has = |node: &Node, key: &str| node.field(key).is_some_and(|value| !value.is_null());
        let has_hosts = own.is_some()
            || has(contract, "services")
            || contract.field("agent").is_some_and(|agent| CONTENT_KEYS.iter().any(|key| has(agent, key)));
        if !has_hosts {
            let problem = Problem::new(format!(
                "the sample is written for {name}, which a range cannot run under this contract"
            ));
            return compose.clone().map(Some).ok_or_else(|| {
                problem.help(
                    "name a contract that has the sample's hosts, by `compose`, `services` or `agent.image`",
                )
            });
        }
        if *is_binding && (own.is_none() || own != compose.as_deref()) {
            return Err(Problem::new(format!(
                "the sample is written for {name}, and the contract has other hosts"
            ))
            .help(
                "a contract with no `compose.file`, `services`, `image`, `build`, `workspace` or `needs` \
                     is laid over each sample's own file",
            ));
        }
        let names_a_system = own.is_some()
            || contract.field("agent").is_some_and(|agent| has(agent, "image") || has(agent, "build"));
        if !names_a_system {
            return Err(Problem::new(format!(
                "the sample is written for {name}, and under this contract it would run on this machine's system"
            ))
            .help("give the agent an `image`, or write `agent: {image: host}` if that is what you mean"));
        }
        Ok(None)
    }

    pub(super) fn variables_in(&self, file: &Path) -> Parsed<BTreeMap<String, String>> {
        let (text, mut named) = (text::read(file)?, self.variables.clone());
        named.retain(|name, _| text.contains(name));
        Ok(named)
    }

    /// Refuses a variable to which Compose would have given another value than the one `taken`.
    pub(super) fn compare(&self, name: &str, taken: Option<&String>) -> Parsed<()> {
        match self.environment.get(name) {
            Some(value) if Some(value) != taken => Err(Problem::new(format!(
                "the compose file takes `${name}` from the environment, and a range never does"
            ))
            .help("give it the same value in the `.env` beside the file, set it under `compose.env`, or unset it")),
            _ => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::{Contract, Image, Overrides};

    /// Lays an empty contract over a compose file with these services, beside `files`.
    fn load(
        services: Value,
        files: &[(&str, &str)],
        environment: &[(&str, &str)],
    ) -> Result<Contract, String> {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().canonicalize().unwrap().join("compose.yaml");
        std::fs::write(&file, json!({ "services": services }).to_string()).unwrap();
        for (name, text) in files {
            std::fs::write(folder.path().join(name), text).unwrap();
        }
        let harness = Harness {
            world: Some(World {
                name: "it".to_owned(),
                compose: Some(file),
                is_binding: true,
                ..World::default()
            }),
            variables: [("SAMPLE_METADATA_A".to_owned(), "${OTHER}".to_owned())].into(),
            environment: environment
                .iter()
                .map(|(name, value)| (name.to_string(), value.to_string()))
                .collect(),
            ..Harness::default()
        };
        let overrides = Overrides { harness: Some(harness), ..Overrides::default() };
        crate::parse_with("test", "version: 1", Path::new("/"), &overrides)
            .map_err(|error| error.message().to_owned())
    }

    #[test]
    fn no_way_of_naming_a_variable_drops_the_environments_in_silence() {
        let files = [("Dockerfile", ""), ("bare.env", "WORD\n"), ("filled.env", "WORD=$WORD\n")];
        for service in [
            json!({ "image": "a", "environment": ["WORD"] }),
            json!({ "image": "a", "environment": { "WORD": null } }),
            json!({ "image": "a", "environment": { "WORD": "${WORD:-other}" } }),
            json!({ "image": "a", "env_file": "bare.env" }),
            json!({ "image": "a", "env_file": "filled.env" }),
            json!({ "build": { "args": ["WORD"] } }),
            json!({ "build": { "args": { "WORD": null } } }),
        ] {
            let services = json!({ "default": service });
            let refusal = load(services.clone(), &files, &[("WORD", "set")]).unwrap_err();
            assert!(refusal.contains("`$WORD` from the environment"), "{service}: {refusal}");
            let agent = load(services, &[&files[..], &[(".env", "WORD=set")]].concat(), &[("WORD", "set")])
                .unwrap()
                .agent;
            let given = if let Some(Image::Build(build)) = agent.image { build.args } else { agent.env };
            assert_eq!(given["WORD"], "set", "{service}");
        }
    }

    #[test]
    fn a_contract_takes_the_place_of_a_tasks_file_only_if_it_names_the_agents_system() {
        let replace = |hosts: &str| {
            let world =
                Some(World { name: "it".to_owned(), compose: None, is_binding: false, ..World::default() });
            let harness = Some(Harness { world, ..Harness::default() });
            let overrides = Overrides { harness, ..Overrides::default() };
            crate::parse_with("test", &format!("{{version: 1, {hosts}}}"), Path::new("/"), &overrides)
        };
        for hosts in ["services: {db: {command: x}}", "agent: {needs: [git]}", "agent: {workspace: /usr}"] {
            assert!(replace(hosts).unwrap_err().message().contains("on this machine's system"), "{hosts}");
        }
        assert!(replace("agent: {image: host}, services: {db: {command: x}}").unwrap().agent.image.is_none());
        assert!(replace("agent: {image: debian}").unwrap().agent.image.is_some());
    }

    #[test]
    fn a_side_service_gets_a_key_that_is_bound_by_its_name_and_the_agent_does_not() {
        let bound = json!({ "image": "a", "volumes": ["./tls.key:/tls.key:ro", "./:/all:ro"] });
        let contract = load(json!({ "default": bound, "web": bound }), &[("tls.key", "")], &[]).unwrap();
        let names =
            |host: &crate::Host| Vec::from_iter(host.expose.iter().map(|one| one.ends_with("/tls.key")));
        assert_eq!([names(&contract.agent), names(&contract.services[0].host)], [vec![], vec![true]]);
    }

    #[test]
    fn a_samples_variable_stays_text_and_wins_over_the_environment() {
        let services = json!({ "default": { "image": "a", "environment": ["SAMPLE_METADATA_A"] } });
        let contract = load(services, &[], &[("SAMPLE_METADATA_A", "other")]).unwrap();
        assert_eq!(contract.agent.env["SAMPLE_METADATA_A"], "${OTHER}");
    }

    #[test]
    fn a_service_cannot_wait_for_the_agents_host_to_be_healthy() {
        let waiting = |condition: &str| {
            let db = json!({ "image": "a", "depends_on": { "default": { "condition": condition } } });
            load(json!({ "default": { "image": "a" }, "db": db }), &[], &[])
        };
        assert!(waiting("service_healthy").unwrap_err().contains("`db` waits for `default`"));
        assert!(waiting("service_started").is_ok());
    }
}
