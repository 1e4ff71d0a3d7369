//! What no host may see, even when it lies under a workspace or a mount.

mod histories;
mod shown;

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};

use contract::{Check, ClientToken, Host, Server, Source};
use evidence::{Bundle, Event};
use sandbox::{Found, Left, Treatment, View};

use crate::notice::Notice;
use crate::refusal::Refusal;
use crate::run::context::Run;
use crate::secrets::aliases::Aliases;
use crate::secrets::leaks::Leak;
use crate::secrets::{aliases, leaks};

const STATE: &str = "it holds Proofrange's keys and evidence";
const EVIDENCE: &str = "it is a run's evidence";

pub(crate) struct Secrets<'a> {
    run: &'a Run<'a>,
    /// With no links in them.
    paths: HashMap<PathBuf, &'static str>,
    /// Files under mounts, each with what is shown in its place.
    cleaned: HashMap<PathBuf, String>,
    /// Git's objects under mounts. A workspace that has the same ones gets stand-ins instead.
    histories: Vec<PathBuf>,
    /// Inherited files, such as scripts on the user's PATH. The run goes on without them.
    inherited: Vec<PathBuf>,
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
            let file = match &credential.source {
                Source::File(file) => file.clone(),
                Source::Ssh { file: Some(file), .. } => file.into(),
                _ => continue,
            };
            paths.insert(file, "it holds one of the run's own secrets");
        }
        for client in &contract.guard.clients {
            if let ClientToken::File(file) = &client.token {
                paths.insert(file.canonicalize().unwrap_or(file.clone()), "it holds a client's token");
            }
        }
        if let Some(Server::Script(script)) = contract.model.as_ref().map(|model| &model.server) {
            paths.insert(script.file.clone(), "it is the model's script");
        }
        Self { run, paths, cleaned: HashMap::new(), histories: Vec::new(), inherited: Vec::new() }
    }

    pub fn paths(&self) -> Vec<PathBuf> {
        self.paths.keys().chain(&self.histories).chain(&self.inherited).cloned().collect()
    }

    pub fn cleaned(&self) -> Vec<(PathBuf, String)> {
        self.cleaned.clone().into_iter().collect()
    }

    /// What a copy of `top` does with this path. Earlier runs' bundles and keys are withheld too.
    pub fn treat(&self, host: &Host, top: &Path, found: &Found<'_>) -> Treatment {
        self.treat_as(host, top, found, found.path)
    }

    /// Judges what was found as if it lay at `path`, which is another name for it.
    pub fn treat_as(&self, host: &Host, top: &Path, found: &Found<'_>, path: &Path) -> Treatment {
        let (inside, is_folder) = (path.strip_prefix(top).unwrap_or(path), found.is_folder());
        match self.paths.get(found.path).or(self.paths.get(path)) {
            Some(why) => Treatment::Withhold(why),
            None if is_folder && (path == self.run.home.root() || path.join("keys/signing.pem").exists()) => {
                Treatment::Withhold(STATE)
            }
            // A bundle has its verifiers' answers. With no contract there are none to give away, and tests may need it.
            None if is_folder && self.run.contract.file.is_none() && leaks::is_sample(inside) => {
                Treatment::Copy
            }
            None if is_folder && Bundle::is_evidence(path) => Treatment::Withhold(EVIDENCE),
            None if is_folder => Treatment::Copy,
            None => match leaks::in_file(found, inside, self.run.vault) {
                None => Treatment::Copy,
                // An exception cannot let in one of the run's own secrets.
                Some(_)
                    if [path, found.path].iter().any(|name| self.is_exposed(host, top, name))
                        && !leaks::has_own_secret(found.content(), self.run.vault) =>
                {
                    Treatment::Copy
                }
                Some(Leak::Whole(why)) => Treatment::Withhold(why),
                Some(Leak::Cleaned(cleaned)) => {
                    let why = format!("the host gets a copy {}", cleaned.loss());
                    Treatment::Replace(cleaned.text.into_bytes(), why)
                }
            },
        }
    }

    /// What to do with the other names of the secret files under `top`. Paths count from there.
    pub fn aliases(&self, host: &Host, top: &Path, links: &[PathBuf], left: &[Left]) -> io::Result<Aliases> {
        let treat_as = |found: &Found<'_>, name: &Path| self.treat_as(host, top, found, name);
        aliases::find(top, links, left, self.paths.keys().map(PathBuf::as_path), &treat_as)
    }

    fn is_exposed(&self, host: &Host, top: &Path, path: &Path) -> bool {
        let mut names = host.expose.iter().filter(|name| !name.is_empty());
        names.any(|name| path.starts_with(top.join(name)) || path == self.run.contract.folder.join(name))
    }

    pub fn tell(&self, host: &str, left: &[Left]) {
        for one in left {
            self.run.log.append(Event::FileWithheld {
                host: host.to_owned(),
                path: one.path.to_string_lossy().into_owned(),
                why: one.why.clone(),
            });
            _ = self.run.spec.notices.send(Notice::Withheld(one.clone()));
        }
    }

    /// Nothing can be masked in a folder that a host really writes to, since it could replace the file itself.
    pub fn check_written(&self, name: &str, host: &Host) -> Result<(), Refusal> {
        let contract = self.run.contract;
        let own = contract
            .file
            .iter()
            .map(|file| (file.as_path(), "it is the contract, which decides what it may do"));
        let mut kept = own.chain(self.paths.iter().map(|(path, why)| (path.as_path(), *why)));
        let overlap = |(path, why): (&Path, &str)| {
            let (_, folder) =
                host.written.iter().find(|(_, real)| path.starts_with(real) || real.starts_with(path))?;
            Some(format!(
                "`{name}` would write to {}, and so could change {}: {why}",
                folder.display(),
                path.display()
            ))
        };
        kept.find_map(overlap)
            .map_or(Ok(()), |why| Err(Refusal::new(why).help("keep the two apart, or mount less")))
    }

    /// What lies under a shown folder is masked. What is shown directly cannot be, so it is refused.
    pub fn check(&self, host: &str, view: &View, workspace: Option<&Path>) -> Result<(), Refusal> {
        for shown in view.shown().chain(workspace) {
            if let Some(why) = shown.ancestors().find_map(|path| self.paths.get(path)) {
                return Err(Refusal::new(format!("{} cannot be given to `{host}`: {why}", shown.display()))
                    .help("keep what a host needs apart from secrets and evidence; a credential belongs under `credentials`, and a key for tests under `expose`"));
            }
        }
        Ok(())
    }
}
