//! What no host may see, even when it lies under a workspace or a mount.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io;
use std::path::{Path, PathBuf};

use contract::{AGENT, Check, Contract, Host, OAuth, Server, Source};
use evidence::{Bundle, Event};
use gateway::Vault;
use sandbox::{Found, Left, Treatment, View};

use crate::host::plan::Plan;
use crate::inherited::is_the_systems;
use crate::notice::Notice;
use crate::refusal::Refusal;
use crate::run::context::Run;
use crate::secrets::aliases::Aliases;
use crate::secrets::history::{Copy, Repository, Search};
use crate::secrets::leaks::Leak;
use crate::secrets::{aliases, leaks};

const STATE: &str = "it holds Proofrange's keys and evidence";
const STAND_INS: &str = "it holds versions that are secret, so the host gets a copy with stand-ins for those";
const UNSEARCHED: &str = "it could not be searched for secrets";
/// Reading this many of git's objects takes long enough to say so.
const MANY_OBJECTS: usize = 20_000;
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
            if let Source::File(file) | Source::OAuth(OAuth { file, .. }) = &credential.source {
                paths.insert(file.clone(), "it holds one of the run's own secrets");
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

    /// Lets `act` search the history of the repositories under `top`, of which the host lacks `withheld`.
    fn with_search<T>(
        &self,
        host: &Host,
        top: &Path,
        withheld: &[PathBuf],
        act: impl FnOnce(&Search<'_>) -> T,
    ) -> T {
        let has_told = Cell::new(false);
        let goes_on = |left: usize| {
            if left > MANY_OBJECTS && !has_told.replace(true) {
                self.run.tell(format!(
                    "searching git's history in {} for secrets; later runs read only what is new",
                    top.display()
                ));
            }
            self.run.switch.reason().map_or(Ok(()), |_| Err(io::ErrorKind::Interrupted.into()))
        };
        let (is_exposed, cache) = (
            |path: &Path| self.is_exposed(host, top, &top.join(path)),
            self.run.home.root().join("cache/history"),
        );
        act(&Search {
            top,
            withheld,
            is_exposed: &is_exposed,
            vault: self.run.vault,
            cache: &cache,
            goes_on: &goes_on,
        })
    }

    /// Takes the versions that the host may not see out of the repositories in its copy of `top`. Gives what
    /// that has withheld. A history that cannot be searched is withheld whole, unless it is exposed.
    pub fn hide_history(
        &self,
        host: &Host,
        top: &Path,
        left: &[Left],
        mut copy: Copy<'_>,
    ) -> io::Result<Vec<Left>> {
        let withheld: Vec<PathBuf> = left.iter().map(|left| left.path.clone()).collect();
        let mut more = Vec::new();
        // A worktree's repository is in the copy alone.
        let source = if copy.manifest.is_overlay() { top } else { copy.root };
        for repository in Repository::in_copy(source, copy.manifest) {
            let path = repository.folder.join("objects");
            match self.with_search(host, top, &withheld, |search| search.hide(&repository, &mut copy)) {
                Ok(None) => {}
                Ok(Some(only_in_history)) => {
                    self.run.tell_of(
                        "git's history has what looks like a live secret in",
                        &Vec::from_iter(only_in_history),
                    );
                    more.push(Left::replaced(&path, STAND_INS));
                }
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {
                    return Err(io::Error::other("the run was stopped"));
                }
                Err(_) if self.is_exposed(host, top, &top.join(&repository.folder)) => {}
                Err(error) => {
                    self.run.tell(format!(
                        "cannot search the history in {}: {error}",
                        repository.folder.display()
                    ));
                    copy.remove_all(&path)?;
                    more.push(Left::withheld(&path, UNSEARCHED));
                }
            }
        }
        Ok(more)
    }

    /// A mount cannot be changed, so a repository there that has anything to hide shows no objects at all.
    fn histories_to_mask(&self, host: &Host, top: &Path, markers: &[PathBuf], left: &[Left]) -> Vec<Left> {
        let known = self.paths.keys().chain(left.iter().map(|left| &left.path));
        let withheld: Vec<PathBuf> =
            known.filter_map(|path| path.strip_prefix(top).ok()).map(Path::to_owned).collect();
        let mut masked = Vec::new();
        for repository in Repository::among(top, markers) {
            let why = match self.with_search(host, top, &withheld, |search| search.finds_any(&repository)) {
                Ok(false) => continue,
                Ok(true) => "it holds versions that are secret",
                Err(_) if self.is_exposed(host, top, &top.join(&repository.folder)) => continue,
                Err(_) => UNSEARCHED,
            };
            let folders = ["objects", "lfs"].map(|name| top.join(&repository.folder).join(name));
            masked.extend(
                folders.into_iter().filter(|path| path.is_dir()).map(|path| Left::withheld(&path, why)),
            );
        }
        masked
    }

    /// Finds the secrets in what a host inherits from the user.
    pub fn search_inherited(&mut self, plan: &Plan, host: &Host) -> Result<(), Refusal> {
        let (name, inherited) = (&plan.spec.name, &plan.inherited);
        let shown = inherited.searched.iter().chain(inherited.placed.iter().map(|(real, _)| real));
        let (folders, files): (Vec<&PathBuf>, Vec<_>) = shown.partition(|path| path.is_dir());
        self.search_mounts(name, host, folders.into_iter())?;
        self.cleaned.extend(plan.cleaned.iter().cloned());
        self.paths.extend(
            inherited.logins.iter().filter_map(|file| Some((file.canonicalize().ok()?, "it holds logins"))),
        );
        let hooks = inherited.searched.iter().filter(|path| path.is_dir());
        let programs =
            inherited.program_folders.iter().chain(hooks).flat_map(|folder| sandbox::matching(folder, "*"));
        // A link is judged by what it leads to, which is shown with it.
        let real = programs.chain(files.into_iter().cloned()).filter_map(|path| path.canonicalize().ok());
        let mut found = Vec::new();
        for file in
            BTreeSet::from_iter(real.filter(|real| !is_the_systems(real) && !self.paths.contains_key(real)))
        {
            let top = file.parent().unwrap_or(&file);
            _ = sandbox::survey(&file, |one| {
                // A compiled program is too large to search at each start, and nobody types a token into one.
                let script = one.bytes().filter(|bytes| !bytes.starts_with(b"\x7fELF"));
                let has_a_login = |text| leaks::has_a_login(text) && !self.is_exposed(host, top, &file);
                if script.is_some_and(|text| {
                    has_a_login(text) || !matches!(self.treat(host, top, one), Treatment::Copy)
                }) {
                    found.push((file.clone(), "it holds what looks like a live secret"));
                }
                false
            });
        }
        let has_a_login = |file: &&PathBuf| {
            std::fs::read_to_string(file).is_ok_and(|text| leaks::has_a_login_in_a_url(&text))
        };
        let remotes =
            inherited.remotes.iter().filter(has_a_login).filter_map(|file| file.canonicalize().ok());
        found.extend(remotes.map(|file| (file, "it names an address with a login")));
        self.tell(name, &Vec::from_iter(found.iter().map(|(path, why)| Left::withheld(path, why))));
        self.inherited.extend(found.into_iter().map(|(path, _)| path));
        Ok(())
    }

    /// Finds the secrets under these mounts of a host's, which the range then masks.
    pub fn search_mounts<'p>(
        &mut self,
        name: &str,
        host: &Host,
        mounts: impl Iterator<Item = &'p PathBuf>,
    ) -> Result<(), Refusal> {
        for top in mounts.filter_map(|mount| mount.canonicalize().ok()) {
            let (mut treated, mut markers, mut links) = (BTreeMap::new(), Vec::new(), Vec::new());
            sandbox::survey(&top, |one| {
                let inside = one.path.strip_prefix(&top).unwrap_or(one.path);
                if !one.is_folder() && (inside.ends_with("HEAD") || inside.ends_with(".git")) {
                    markers.push(inside.to_owned());
                }
                if !one.is_folder() && !one.is_file() {
                    links.push(inside.to_owned());
                }
                let treatment = self.treat(host, &top, one);
                let is_shown = matches!(treatment, Treatment::Copy);
                treated.extend((!is_shown).then(|| (inside.to_owned(), treatment)));
                is_shown
            })?;
            let left = Vec::from_iter(treated.iter().filter_map(|(path, treatment)| treatment.left(path)));
            treated.extend(self.aliases(host, &top, &links, &left)?);
            let mut found = Vec::new();
            for (inside, treatment) in treated {
                // A mount may be one file, whose path must not end with a slash.
                let path = PathBuf::from_iter(top.components().chain(inside.components()));
                found.extend(treatment.left(&path));
                match treatment {
                    Treatment::Copy => {}
                    Treatment::Withhold(why) => _ = self.paths.insert(path, why),
                    Treatment::Replace(bytes, _) => {
                        self.cleaned.insert(path, String::from_utf8_lossy(&bytes).into_owned());
                    }
                }
            }
            for masked in self.histories_to_mask(host, &top, &markers, &found) {
                self.histories.push(masked.path.clone());
                found.push(masked);
            }
            self.tell(name, &found);
        }
        Ok(())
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
            let is_exposed = host.expose.contains(variable);
            let is_secret = is_live(value) || (is_exposed && !leaks::is_harmless(variable, value));
            if is_secret {
                // Line by line, since YAML indents a value of several lines.
                value
                    .lines()
                    .filter(|line| line.trim().len() >= 8)
                    .for_each(|line| contract.source = contract.source.replace(line.trim(), "HIDDEN"));
            }
            let keeps = !is_secret || (is_exposed && !vault.occurs_in(value.as_bytes()));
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
