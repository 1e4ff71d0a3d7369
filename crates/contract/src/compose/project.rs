//! All that a compose file and those that it includes hold, and how that becomes a contract.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};

use super::refusal::refusal;
use crate::schema::keys;
use crate::syntax::{LoadError, Node, Parsed, Problem};
use crate::types::{AGENT, Container};

/// The service in which Harbor runs its agent.
pub(super) const MAIN: &str = "main";

/// All that the files hold, in the contract's words.
#[derive(Default)]
pub(super) struct Project {
    pub services: Map<String, Value>,
    pub networks: Map<String, Value>,
    /// The service with `x-default`.
    pub default: Option<String>,
    /// The networks that have no way out under Docker either.
    pub internal: Vec<String>,
    /// Each network that a service is on, with the mistake that this is unless some file declares it.
    pub joined: Vec<(String, LoadError)>,
    /// Each service that another links to, with the name that it has there.
    pub aliases: Vec<(String, String)>,
    /// Its `secrets` and its `configs`, each by that word and its name.
    pub given: BTreeMap<(String, String), Given>,
    /// The binds from folders that are not there.
    pub missing: Vec<PathBuf>,
    /// The name and the text of the file that is being read.
    pub source: (String, String),
    pub mistakes: Vec<LoadError>,
    /// Inspect's `allow_domains`.
    pub domains: Vec<String>,
    pub remarks: Vec<String>,
    pub files: Vec<PathBuf>,
    pub env_files: Vec<PathBuf>,
    /// The folders that a bind may come from.
    pub homes: Vec<PathBuf>,
    pub containers: Vec<Container>,
    /// The tags of the images that services build, each with its `build`.
    pub built: Vec<(String, Value)>,
}

/// What a secret or a config holds.
pub(super) enum Given {
    File(PathBuf),
    Text(String),
}

impl Project {
    /// The problem, at its line of the file that is being read.
    pub fn located(&self, problem: Problem) -> LoadError {
        problem.in_source(&self.source.0, &self.source.1)
    }

    /// Keeps a mistake for later, so that all of them can be told at once.
    pub fn note<T>(&mut self, read: Parsed<T>) -> Option<T> {
        read.map_err(|problem| self.mistakes.push(self.located(problem))).ok()
    }

    /// Call it once every file has been read. It fails with all the mistakes in them.
    pub fn finish(&mut self) -> Parsed<()> {
        let undeclared = self.joined.drain(..).filter(|(name, _)| !self.networks.contains_key(name));
        self.mistakes.extend(undeclared.map(|(_, mistake)| mistake));
        if !self.mistakes.is_empty() {
            self.mistakes.sort_by(|one, other| (one.file(), one.line()).cmp(&(other.file(), other.line())));
            return Err(Problem::several(std::mem::take(&mut self.mistakes)));
        }
        self.share_builds();
        for (name, alias) in self.aliases.iter().filter(|(name, alias)| name != alias) {
            if let Some(Value::Array(names)) =
                self.services.get_mut(name).and_then(|own| own.get_mut("names"))
            {
                names.push(json!(alias));
            }
        }
        for container in &mut self.containers {
            let networks =
                self.services.get(&container.name).and_then(|own| own.get("networks")?.as_object());
            container.has_an_uplink =
                networks.into_iter().flat_map(Map::keys).any(|name| !self.internal.contains(name));
        }
        Ok(())
    }

    /// The name of the volume that stands for a bind from a folder that is not there.
    pub fn missing_bind(&mut self, folder: &Path, written: &str) -> String {
        let path: PathBuf = folder.join(written).components().collect();
        self.remarks.push(format!("{written} is not there, so its bind is an empty folder"));
        self.missing.push(path.clone());
        format!("missing-bind-{}", self.missing.iter().take_while(|known| **known != path).count())
    }

    /// A path of this machine that the file may hand to a host.
    pub fn own_path(&self, folder: &Path, node: &Node, key: &str, written: &str) -> Parsed<PathBuf> {
        let path = folder.join(written).canonicalize();
        let path = path.map_err(|error| refusal(node, key, &format!("cannot open {written}: {error}")))?;
        match self.homes.iter().any(|home| path.starts_with(home)) {
            true => Ok(path),
            false => Err(refusal(
                node,
                key,
                &format!("{written} is outside the folders of the contract and its compose file"),
            )),
        }
    }

    /// Gives the build of an image to each service that names that image, so that it is not looked for
    /// elsewhere.
    fn share_builds(&mut self) {
        let plain = |name: &str| name.trim_start_matches("local:").trim_end_matches(":latest").to_owned();
        for service in self.services.values_mut().filter_map(Value::as_object_mut) {
            let image = service.get("image").and_then(Value::as_str).map(plain);
            if let Some((_, build)) = self.built.iter().find(|(tag, _)| Some(plain(tag)) == image) {
                service.shift_remove("image");
                service.insert("build".to_owned(), build.clone());
            }
        }
    }

    /// Each service that waits, the one that it waits for, and until what.
    pub fn waits(&self) -> Vec<(&String, &String, &Value)> {
        let mut waits = Vec::new();
        for (name, service) in &self.services {
            let after = service.get("after").and_then(Value::as_object).into_iter().flatten();
            waits.extend(after.map(|(other, until)| (name, other, until)));
        }
        waits
    }

    /// The project as a contract, in which the service called `agent` is the agent.
    pub fn contract(&mut self, agent: Option<&str>) -> Value {
        let mut contract = self.networks_and_rules();
        self.mark_jobs();
        if let Some(agent) = agent.and_then(|name| self.take_agent(name)) {
            contract.insert(AGENT.to_owned(), agent.into());
        }
        contract.insert("services".to_owned(), json!(self.services));
        contract.into()
    }

    /// As under Docker, the hosts of one network reach each other. Only `allow_domains` leads outside.
    fn networks_and_rules(&self) -> Map<String, Value> {
        let is_used = |name: &&String| {
            self.services.values().any(|one| one.pointer(&format!("/networks/{name}")).is_some())
        };
        let used: Vec<&String> = self.networks.keys().filter(is_used).collect();
        let domains = if used.is_empty() { &[] } else { self.domains.as_slice() };
        let inside = used.iter().map(
            |name| json!({ "from": name, "to": name, "why": "they share a network of the compose file" }),
        );
        let outside = domains
            .iter()
            .map(|domain| json!({ "from": used, "to": domain, "why": "it is in `allow_domains`" }));
        let mut contract = Map::from_iter([
            ("allow".to_owned(), inside.chain(outside).collect()),
            ("networks".to_owned(), json!(self.networks)),
        ]);
        if !domains.is_empty() {
            contract.insert("stage".to_owned(), json!("bounded"));
        }
        contract
    }

    /// A service whose end another waits for runs `once`, and is then ready when it has ended.
    fn mark_jobs(&mut self) {
        let mut jobs = Vec::new();
        for after in self.services.values_mut().filter_map(|one| one.get_mut("after")?.as_object_mut()) {
            for (name, until) in after.iter_mut().filter(|(_, until)| *until == "finished") {
                jobs.push(name.clone());
                *until = json!("ready");
            }
        }
        for name in jobs {
            if let Some(Value::Object(service)) = self.services.get_mut(&name) {
                service.insert("once".to_owned(), json!(true));
            }
        }
    }

    /// Takes a service out, and gives it with only the keys that an agent can have.
    fn take_agent(&mut self, name: &str) -> Option<Map<String, Value>> {
        let Value::Object(mut own) = self.services.shift_remove(name)? else { return None };
        own.retain(|key, _| keys::AGENT.contains(&key.as_str()));
        if let Some(Value::Array(names)) = own.get_mut("names") {
            names.push(json!(name));
        }
        for after in self.services.values_mut().filter_map(|one| one.get_mut("after")?.as_object_mut()) {
            if after.shift_remove(name).is_some() {
                self.remarks.push(format!("no service waits for `{name}`, since the agent starts last"));
            }
        }
        Some(own)
    }
}

/// The contract's name for a network. It has a suffix since Compose lets a network and a service share a
/// name, such as `default`.
pub(super) fn network_name(name: &str) -> String {
    format!("{}-network", name.to_lowercase().replace('.', "-"))
}
