//! What a run is made of, as named parts. A check or a challenge holds only while none of them changes.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use contract::{AGENT, Check, Contract, Host, Provider, Server, Source};
use control::Home;
use evidence::{Bundle, Parts, digest};
use images::{Images, Programs, Stock};
use sandbox::{Installation, View, Wall};
use serde_json::{Value, json};

use crate::command::programs;
use crate::host::planner::{tier_of, to_fetch};
use crate::identity::VERSION;
use crate::refusal::Refusal;

/// The key under `tools` for a tool server's own files. Stored fingerprints have it, so it cannot change.
pub fn files_of(server: &str) -> String {
    format!("the files of {server}")
}

pub const PARTS: [&str; 12] = [
    "model",
    "harness",
    "agent",
    "task",
    "tools",
    "rules",
    "budgets",
    "verifiers",
    "images",
    "tier",
    "kernel",
    "proofrange",
];
/// They change nothing that an agent can do.
const IDLE_SECTIONS: &[&str] =
    &["$schema", "version", "job", "owner", "require", "challenge", "compose", "stage", "twin"];
/// A larger tree is known by its files' sizes and times.
const MOST_READ: u64 = 16 << 20;
const CACHES: &[&str] = &[".pytest_cache", ".mypy_cache", ".ruff_cache"];
/// They tell which packages the `host` image has.
const SYSTEM_RECORDS: &[&str] =
    &["/etc/os-release", "/var/lib/dpkg/status", "/var/lib/rpm/rpmdb.sqlite", "/lib/apk/db/installed"];

/// One digest for each part, as a run's summary has them.
pub fn digests(parts: &Parts) -> BTreeMap<String, String> {
    parts.iter().map(|(name, things)| (name.clone(), digest(json!(things).to_string().as_bytes()))).collect()
}

/// Each part that differs, with the things in it that do, such as `rules (allow, deny)`.
pub fn changes(before: &Parts, now: &Parts) -> Vec<String> {
    let differing = |part: &&str| {
        let [before, now] = [before, now].map(|parts| parts.get(*part).cloned().unwrap_or_default());
        let mut things: Vec<&str> = before
            .keys()
            .chain(now.keys())
            .filter(|key| before.get(*key) != now.get(*key))
            .map(String::as_str)
            .collect();
        things.sort_unstable();
        things.dedup();
        match things.as_slice() {
            [] => None,
            [only] if only == part => Some((*part).to_owned()),
            _ => Some(format!("{part} ({})", things.join(", "))),
        }
    };
    PARTS.iter().filter_map(differing).collect()
}

/// Whether a run takes its workspace's digest from the copy. No gate can ask for that of a contract which is in no
/// file, so a run with none is spared a second walk of a large tree.
pub(crate) fn is_of_the_copy(contract: &Contract) -> bool {
    contract.file.is_none() && contract.agent.reused_workspace().is_some()
}

pub fn of(contract: &Contract, home: &Home) -> Result<Parts, Refusal> {
    let mut print = Print { contract, home, parts: of_inputs(contract, home) };
    print.add_hosts()?;
    if let Some(place) = contract.variant.get("place") {
        print.add("tier", "place", place);
    }
    let kernel = rustix::system::uname();
    print.add(
        "kernel",
        "kernel",
        &json!([kernel.release().to_string_lossy(), kernel.version().to_string_lossy()]),
    );
    // The size tells most builds of one version apart.
    print.add("proofrange", "proofrange", &json!([VERSION, fs::metadata("/proc/self/exe")?.len()]));
    Ok(print.parts)
}

/// The contract and the files that it names, without the machine and what has been fetched.
pub fn of_inputs(contract: &Contract, home: &Home) -> Parts {
    let mut print = Print {
        contract,
        home,
        parts: PARTS.iter().map(|part| ((*part).to_owned(), BTreeMap::new())).collect(),
    };
    for (section, value) in
        contract.outline.iter().filter(|(section, _)| !IDLE_SECTIONS.contains(&section.as_str()))
    {
        match section.as_str() {
            "agent" => value.as_object().into_iter().flatten().for_each(|(key, value)| match key.as_str() {
                "task" => print.add("task", key, value),
                "networks" | "ports" | "names" | "hosts" | "expose" | "volumes" | "publish"
                | "host_ports" => print.add("rules", &format!("agent.{key}"), value),
                "command" | "workspace" | "workspace_mode" | "isolation" | "image" | "build" | "needs" => {}
                _ => print.add("harness", key, value),
            }),
            "tools" => print.add("tools", "the tool servers", value),
            "services" => value
                .as_object()
                .into_iter()
                .flatten()
                .for_each(|(name, value)| print.add("tools", name, value)),
            "model" => value
                .as_object()
                .into_iter()
                .flatten()
                .filter(|(key, _)| *key != "name")
                .for_each(|(key, value)| print.add("model", key, value)),
            "limits" => value
                .as_object()
                .into_iter()
                .flatten()
                .for_each(|(key, value)| print.add("budgets", key, value)),
            "verify" => print.add("verifiers", section, value),
            _ => print.add("rules", section, value),
        }
    }
    print.add("rules", "stage", &json!(contract.stage.name()));
    if let Some(model) = &contract.model {
        print.add("model", "name", &json!([model.provider.name(), model.name]));
        if !Provider::MAKERS.contains(&model.provider) {
            print.add("model", "place", &json!([model.hosts, model.project]));
        }
        print.add("model", "prices", &json!(format!("{:?}", model.prices)));
        if let Server::Script(script) = &model.server {
            print.add_files("model", "turns", [&script.file]);
        }
    }
    print.add("harness", "command", &plain_command(contract));
    print.add_files("harness", "installation", installation(&contract.agent));
    print.add_files(
        "agent",
        "workspace",
        contract.agent.workspace.iter().filter(|_| !is_of_the_copy(contract)),
    );
    print.add_files("agent", "mounts", contract.agent.shown());
    for service in &contract.services {
        let files = service
            .host
            .workspace
            .iter()
            .chain(service.host.shown())
            .cloned()
            .chain(installation(&service.host));
        print.add_files("tools", &files_of(service.name.as_str()), files);
    }
    print.add_files("verifiers", "files", verifiers_files(contract));
    print.parts
}

/// As written, unless the command line has replaced it.
fn plain_command(contract: &Contract) -> Value {
    let written = contract.outline.get("agent").and_then(|agent| agent.get("command"));
    let is_replaced = contract.written.contains("\n# agent.command: ");
    written.filter(|_| !is_replaced).cloned().unwrap_or_else(|| json!(contract.agent.command.argv()))
}

fn verifiers_files(contract: &Contract) -> impl Iterator<Item = &PathBuf> {
    contract.verifiers.iter().flat_map(|verifier| match &verifier.check {
        Check::Fresh { files, .. } => files.as_slice(),
        _ => &[],
    })
}

/// The programs that its command starts, and what they bring from outside the system's folders.
fn installation(host: &Host) -> Vec<PathBuf> {
    if host.image.is_some() || !host.needs.is_empty() {
        return Vec::new();
    }
    let (mut view, programs) = (View::system(), programs(&host.command));
    Installation::find(programs.iter().copied(), &mut view);
    let found = programs
        .iter()
        .filter_map(|one| if one.starts_with('/') { Some(one.into()) } else { sandbox::on_path(one) });
    found
        .filter_map(|file: PathBuf| file.canonicalize().ok())
        .chain(view.shown_beside_the_system().map(Path::to_owned))
        .collect()
}

/// Of git's own files, only its hooks and its settings can make something run.
pub(crate) fn changes_with_use(name: &OsStr, folder: &OsStr) -> bool {
    let (name, folder) = (name.as_encoded_bytes(), folder.as_encoded_bytes());
    CACHES.iter().any(|cache| name == cache.as_bytes())
        || (folder == b"__pycache__" && name.ends_with(b".pyc"))
        || (folder == b".git" && name != b"hooks" && name != b"config")
}

struct Print<'a> {
    contract: &'a Contract,
    home: &'a Home,
    parts: Parts,
}

impl Print<'_> {
    /// Neither the order of keys nor the place of the contract's folder counts.
    fn add(&mut self, part: &str, thing: &str, value: &Value) {
        let mut value = value.clone();
        value.sort_all_objects();
        let folder = format!("\"{}/", self.contract.folder.display());
        let text = value.to_string().replace(&folder, "\"");
        self.parts.entry(part.to_owned()).or_default().insert(thing.to_owned(), digest(text.as_bytes()));
    }

    fn add_files(&mut self, part: &str, thing: &str, tops: impl IntoIterator<Item = impl AsRef<Path>>) {
        let trees: Vec<Value> = tops.into_iter().map(|top| self.tree(top.as_ref())).collect();
        if !trees.is_empty() {
            self.add(part, thing, &trees.into());
        }
    }

    /// Leaves out what belongs to another part, secrets and evidence.
    fn tree(&self, top: &Path) -> Value {
        let (contract, top) = (self.contract, top.canonicalize().unwrap_or_else(|_| top.to_owned()));
        let script = contract.model.iter().filter_map(|model| {
            if let Server::Script(script) = &model.server { Some(&script.file) } else { None }
        });
        let secrets = contract.credentials.iter().filter_map(|credential| match &credential.source {
            Source::File(file) => Some(file),
            _ => None,
        });
        let apart: Vec<&PathBuf> = contract
            .file
            .iter()
            .chain(verifiers_files(contract))
            .chain(script)
            .chain(secrets)
            .chain(contract.twin.iter().flat_map(|twin| &twin.files))
            .collect();
        let (mut files, mut links) = (Vec::new(), BTreeMap::new());
        _ = sandbox::survey(&top, |found| {
            let (path, stat) = (found.path, found.stat);
            if !found.is_file() && !found.is_folder() {
                let inside = path.strip_prefix(&top).unwrap_or(path);
                links.extend(path.read_link().map(|target| (inside.to_owned(), target)));
                return false;
            }
            let is_apart = path.as_os_str() != top
                && (apart.iter().any(|other| *other == path)
                    || path
                        .file_name()
                        .zip(path.parent().and_then(Path::file_name))
                        .is_some_and(|(name, folder)| changes_with_use(name, folder))
                    || (found.is_folder() && (path == self.home.root() || Bundle::is_evidence(path))));
            if found.is_file() && !is_apart {
                let stamp = format!("{} {}.{}", found.size(), stat.st_mtime, stat.st_mtime_nsec);
                files.push((path.to_owned(), found.size(), stat.st_mode & 0o100, stamp));
            }
            !is_apart
        });
        let is_read = files.iter().map(|(_, size, ..)| size).sum::<u64>() <= MOST_READ;
        let row = |(path, _, runs, stamp): (PathBuf, u64, u32, String)| {
            let content = is_read.then(|| fs::read(&path).ok()).flatten().map(|bytes| digest(&bytes));
            format!("{:?} {runs} {}\n", path.strip_prefix(&top).unwrap_or(&path), content.unwrap_or(stamp))
        };
        digest(format!("{}{links:?}", files.into_iter().map(row).collect::<String>()).as_bytes()).into()
    }

    fn add_hosts(&mut self) -> Result<(), Refusal> {
        let (contract, root) = (self.contract, self.home.root());
        let missing = |name: &str| {
            to_fetch(contract, Refusal::new(format!("what `{name}` needs has not been fetched as it is now")))
        };
        for (host, station) in contract.hosts().zip(&contract.stations) {
            let name = station.name.as_str();
            let image = match &host.image {
                Some(image) => {
                    let unpacked = Images::at(&self.home.cache(), &contract.images)?.unpacked(image)?;
                    Some(unpacked.ok_or_else(|| missing(name))?.digest)
                }
                None => None,
            };
            let programs = (!host.needs.is_empty())
                .then(|| Programs::find(&root.join("programs"), &host.needs))
                .transpose()?;
            let programs =
                programs.map(|found| found.map(|one| one.digest).ok_or_else(|| missing(name))).transpose()?;
            let stock = station
                .mirror
                .as_ref()
                .map(|mirror| Stock::find(&root.join("mirrors"), mirror))
                .transpose()?;
            let stock =
                stock.map(|found| found.map(|one| one.digest).ok_or_else(|| missing(name))).transpose()?;
            if image.is_some() || programs.is_some() || stock.is_some() {
                self.add("images", name, &json!([image, programs, stock]));
            }
            if name == AGENT || tier_of(host.isolation).is_some() {
                self.add("tier", name, &json!(host.isolation.name()));
            }
            if let Some(tier) = tier_of(host.isolation) {
                self.add_files("tier", &format!("the runtime of {name}"), Wall::files(tier)?);
            }
        }
        if contract.hosts().any(|host| host.image.is_none()) {
            self.add_files("images", "the packages of this machine", SYSTEM_RECORDS);
        }
        Ok(())
    }
}
