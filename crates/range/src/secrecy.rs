//! What no host may see, even when it lies under a workspace or a mount.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use contract::Check;
use evidence::Bundle;
use sandbox::View;

use crate::{Refusal, Run};

const STATE: &str = "it holds Proofrange's keys and evidence";
const EVIDENCE: &str = "it is a run's evidence";

pub(crate) struct Secrets {
    /// With no links in them.
    paths: HashMap<PathBuf, &'static str>,
    state_root: PathBuf,
}

impl Secrets {
    pub fn of(run: &Run<'_>) -> Self {
        let mut paths: HashMap<_, _> = run.home.parts().into_iter().map(|part| (part, STATE)).collect();
        paths.insert(run.claim.bundle().to_owned(), EVIDENCE);
        paths.extend(
            run.contract.file.clone().map(|file| (file, "it is the contract, with the verifiers' answers")),
        );
        for verifier in &run.contract.verifiers {
            if let Check::Fresh { files, .. } = &verifier.check {
                paths.extend(files.iter().map(|file| (file.clone(), "it is for a verifier alone")));
            }
        }
        Self { paths, state_root: run.home.root().to_owned() }
    }

    pub fn paths(&self) -> Vec<PathBuf> {
        self.paths.keys().cloned().collect()
    }

    /// Why a workspace's copy must not have this path. Earlier runs' bundles and keys count too.
    pub fn withhold(&self, path: &Path, is_folder: bool) -> Option<&'static str> {
        self.paths.get(path).copied().or_else(|| match is_folder {
            true if path == self.state_root || path.join("keys/signing.pem").exists() => Some(STATE),
            true if Bundle::is_at(path) => Some(EVIDENCE),
            _ => None,
        })
    }

    /// What lies under a shown folder is masked. What is shown directly cannot be, so it is refused.
    pub fn check(&self, host: &str, view: &View, workspace: Option<&Path>) -> Result<(), Refusal> {
        for shown in view.shown().chain(workspace) {
            if let Some(why) = shown.ancestors().find_map(|path| self.paths.get(path)) {
                return Err(Refusal::new(format!("{} cannot be given to `{host}`: {why}", shown.display()))
                    .help("keep what a host needs apart from the contract's secrets and the evidence"));
            }
        }
        Ok(())
    }
}
