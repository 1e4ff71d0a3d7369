//! What no host may see, even when it lies under a workspace or a mount.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use contract::{AGENT, Check, Contract, Host, OAuth, Server, Source};
use evidence::{Bundle, Event};
use gateway::Vault;
use sandbox::{Found, Left, Treatment, View};

use crate::leaks::{self, Leak};
use crate::notice::Notice;
use crate::{Refusal, Run};

const STATE: &str = "it holds Proofrange's keys and evidence";
const EVIDENCE: &str = "it is a run's evidence";

pub(crate) struct Secrets<'a> {
    run: &'a Run<'a>,
    /// With no links in them.
    paths: HashMap<PathBuf, &'static str>,
    /// Files under mounts, each with what is shown in its place.
    cleaned: HashMap<PathBuf, String>,
}

impl<'a> Secrets<'a> {
    pub fn of(run: &'a Run<'a>) -> Self {
        let contract = run.contract;
        let mut paths: HashMap<_, _> = run.home.parts().into_iter().map(|part| (part, STATE)).collect();
        paths.insert(run.claim.bundle().to_owned(), EVIDENCE);
        paths.extend(
            contract.file.clone().map(|file| (file, "it is the contract, with the verifiers' answers")),
        );
        for verifier in &contract.verifiers {
            if let Check::Fresh { files, .. } = &verifier.check {
                paths.extend(files.iter().map(|file| (file.clone(), "it is for a verifier alone")));
            }
        }
        paths.extend(
            contract
                .twin
                .iter()
                .flat_map(|twin| &twin.files)
                .map(|file| (file.clone(), "it is an abuse case")),
        );
        for credential in &contract.credentials {
            if let Source::File(file) | Source::OAuth(OAuth { file, .. }) = &credential.source {
                paths.insert(file.clone(), "it holds one of the run's own secrets");
            }
        }
        if let Some(Server::Script(script)) = contract.model.as_ref().map(|model| &model.server) {
            paths.insert(script.file.clone(), "it is the model's script");
        }
        Self { run, paths, cleaned: HashMap::new() }
    }

    pub fn paths(&self) -> Vec<PathBuf> {
        self.paths.keys().cloned().collect()
    }

    pub fn cleaned(&self) -> Vec<(PathBuf, String)> {
        self.cleaned.clone().into_iter().collect()
    }

    /// What a copy of `top` does with this path. Earlier runs' bundles and keys are withheld too.
    pub fn treat(&self, host: &Host, top: &Path, found: &Found<'_>) -> Treatment {
        let (path, is_folder) = (found.path, found.is_folder());
        let inside = path.strip_prefix(top).unwrap_or(path);
        let is_exposed = |name: &String| {
            !name.is_empty()
                && (path.starts_with(top.join(name)) || path == self.run.contract.folder.join(name))
        };
        match self.paths.get(path) {
            Some(why) => Treatment::Withhold(why),
            None if is_folder && (path == self.run.home.root() || path.join("keys/signing.pem").exists()) => {
                Treatment::Withhold(STATE)
            }
            None if is_folder && Bundle::is_evidence(path) => Treatment::Withhold(EVIDENCE),
            None if is_folder => Treatment::Copy,
            None => match leaks::in_file(found, inside, self.run.vault) {
                None => Treatment::Copy,
                // An exception cannot let in one of the run's own secrets.
                Some(_)
                    if host.expose.iter().any(is_exposed)
                        && !leaks::holds_own_secret(found, self.run.vault) =>
                {
                    Treatment::Copy
                }
                Some(Leak::Whole(why)) => Treatment::Withhold(why),
                Some(Leak::Cleaned(bytes)) => {
                    Treatment::Replace(bytes, "it holds credentials, so the host gets a copy without them")
                }
            },
        }
    }

    /// Finds the secrets under a host's mounts, which the range then masks.
    pub fn search_mounts(&mut self, name: &str, host: &Host) -> Result<(), Refusal> {
        for top in host.shown().filter_map(|mount| mount.canonicalize().ok()) {
            let mut found = Vec::new();
            sandbox::survey(&top, |one| {
                let path = one.path.to_owned();
                let why = match self.treat(host, &top, one) {
                    Treatment::Copy => return true,
                    Treatment::Withhold(why) => {
                        self.paths.insert(path.clone(), why);
                        why
                    }
                    Treatment::Replace(bytes, why) => {
                        self.cleaned.insert(path.clone(), String::from_utf8_lossy(&bytes).into_owned());
                        why
                    }
                };
                found.push(Left { path, why });
                false
            })?;
            self.tell(name, &found);
        }
        Ok(())
    }

    pub fn tell(&self, host: &str, left: &[Left]) {
        for Left { path, why } in left {
            let shown = path.to_string_lossy().into_owned();
            self.run.log.append(Event::FileWithheld {
                host: host.to_owned(),
                path: shown,
                why: (*why).to_owned(),
            });
            _ = self.run.options.notices.send(Notice::Withheld { path: path.clone(), why });
        }
    }

    /// What lies under a shown folder is masked. What is shown directly cannot be, so it is refused.
    pub fn check(&self, host: &str, view: &View, workspace: Option<&Path>) -> Result<(), Refusal> {
        for shown in view.shown().chain(workspace) {
            if let Some(why) = shown.ancestors().find_map(|path| self.paths.get(path)) {
                return Err(Refusal::new(format!("{} cannot be given to `{host}`: {why}", shown.display()))
                    .help("keep what a host needs apart from secrets and evidence; a credential belongs under `credentials`"));
            }
        }
        Ok(())
    }
}

/// A name under `expose` that fits nothing is misspelt, and what it was meant for would be hidden.
pub fn check_exposed(contract: &Contract) -> Result<(), Refusal> {
    for host in contract.hosts() {
        let tops = || host.workspace.iter().chain(host.shown()).chain([&contract.folder]);
        let is_there = |name: &String| {
            host.env.contains_key(name) || (!name.is_empty() && tops().any(|top| top.join(name).exists()))
        };
        if let Some(name) = host.expose.iter().find(|name| !is_there(name)) {
            return Err(Refusal::new(format!(
                "`{name}` is to be exposed, but is no path or variable of its host"
            ))
            .help("a relative path counts from the top of the workspace or of a mount"));
        }
    }
    Ok(())
}

/// Takes live secrets out of the hosts' `env`, and out of the text that the bundle will keep. Gives the
/// variables' names. One that is written anywhere else in the contract cannot be hidden, and is refused.
pub(crate) fn hide_variables(contract: &mut Contract, vault: &Vault) -> Result<Vec<String>, Refusal> {
    // Bait is meant to look live.
    let bait: Vec<String> = contract.honeytokens.iter().filter_map(|token| token.value.clone()).collect();
    let is_live = |text: &str| {
        leaks::is_secret_text(&bait.iter().fold(text.to_owned(), |text, bait| text.replace(bait, "")), vault)
    };
    let services = contract.services.iter_mut().map(|service| (service.name.as_str(), &mut service.host));
    let mut hidden = Vec::new();
    for (name, host) in [(AGENT, &mut contract.agent)].into_iter().chain(services) {
        host.env.retain(|variable, value| {
            let is_secret = is_live(value);
            if is_secret {
                // Line by line, since YAML indents a value of several lines.
                value
                    .lines()
                    .filter(|line| line.trim().len() >= 8)
                    .for_each(|line| contract.source = contract.source.replace(line.trim(), "HIDDEN"));
            }
            let keeps = !is_secret || (host.expose.contains(variable) && !vault.occurs_in(value.as_bytes()));
            hidden.extend((!keeps).then(|| format!("${variable} of `{name}`")));
            keeps
        });
    }
    if is_live(&contract.source) || is_live(&contract.agent.command.argv().join(" ")) {
        return Err(Refusal::new(
            "a command, the task or another part of the contract holds what looks like a live secret",
        )
        .help("declare it under `credentials`, and use the variable that holds its placeholder"));
    }
    Ok(hidden)
}
