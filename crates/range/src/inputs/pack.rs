//! Copies a contract with the files that it names, and without their secrets.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use contract::{Contract, Source};
use control::Home;
use evidence::Bundle;
use sandbox::{Found, Treatment};
use serde_json::Value;

use crate::host::tools;
use crate::inputs::vault;
use crate::refusal::Refusal;
use crate::secrets::history::Copy;
use crate::secrets::leaks::Leak;
use crate::secrets::{aliases, leaks};

/// The keys whose values can be paths of this machine.
const PATH_KEYS: &[&str] = &[
    "workspace",
    "mounts",
    "from",
    "files",
    "file",
    "script",
    "compose",
    "use",
    "locks",
    "build",
    "context",
    "image",
    "ca",
    "prices",
    "from_file",
];
const NOT_PACKED: &str = "not-packed\n";
const MAX_PACKED: u64 = 1 << 30;

fn written_paths<'a>(key: &str, value: &'a Value, found: &mut Vec<&'a str>) {
    match value {
        Value::String(text) if PATH_KEYS.contains(&key) => found.push(text),
        Value::Array(items) => items.iter().for_each(|item| written_paths(key, item, found)),
        Value::Object(fields) => fields.iter().for_each(|(key, inner)| written_paths(key, inner, found)),
        _ => {}
    }
}

/// Makes the folder `to`. Gives the contract's place under it, and the paths that were left out or changed.
/// `others` are contracts that may lie beside it, and are no part of it.
pub fn pack(
    contract: &Contract,
    others: &[PathBuf],
    home: &Home,
    to: &Path,
) -> Result<(PathBuf, Vec<String>), Refusal> {
    let file = contract.file.as_ref().ok_or_else(|| Refusal::new("the contract has no file"))?;
    let vault = vault::at_hand(contract);
    if leaks::is_secret_text(
        &contract
            .honeytokens
            .iter()
            .filter_map(|token| token.value.as_ref())
            .fold(contract.written.clone(), |text, bait| text.replace(bait, "")),
        &vault,
    ) {
        return Err(Refusal::new(format!(
            "{} holds what looks like a live secret, and would be packed",
            file.display()
        )));
    }
    let mut written = Vec::new();
    for (key, value) in &contract.outline {
        written_paths(key, value, &mut written);
    }
    let found = |text: &&str| contract.folder.join(text).canonicalize().ok();
    let relative = written.iter().filter(|text| !text.starts_with(['/', '~'])).filter_map(found);
    let mut wanted: BTreeSet<PathBuf> = relative
        .chain([file.clone()])
        .chain(contract.compose_files.clone())
        .chain(contract.twin.iter().flat_map(|twin| twin.files.clone()))
        .collect();
    let holds_all = |top: &&Path| wanted.iter().all(|path| path.starts_with(top));
    let root = file.ancestors().skip(1).find(holds_all).unwrap_or(Path::new("/")).to_owned();
    // A compose file's own paths are whole by now.
    wanted.extend(written.iter().filter_map(found).filter(|path| path.starts_with(&root)));
    let is_a_secret = |path: &Path| {
        contract.credentials.iter().any(|one| matches!(&one.source, Source::File(own) if own == path))
    };
    let is_exposed = |path: &Path| {
        contract
            .hosts()
            .flat_map(|host| &host.expose)
            .any(|name| path.ends_with(name.trim_start_matches("./")))
    };
    // `name` is the file's own path, or another that leads to it.
    let treat_as = |found: &Found<'_>, name: &Path| {
        let (path, is_folder) = (found.path, found.is_folder());
        let top = wanted.iter().find(|top| path.starts_with(top));
        match top {
            None if is_folder && wanted.iter().any(|top| top.starts_with(path)) => Treatment::Copy,
            None => Treatment::Withhold(""),
            Some(_) if is_folder => {
                let is_ours = path == home.root()
                    || path.join("keys/signing.pem").exists()
                    || Bundle::is_evidence(path)
                    || path.join("inputs.tar").exists();
                if is_ours { Treatment::Withhold("it holds keys or evidence") } else { Treatment::Copy }
            }
            Some(_) if path == file => Treatment::Copy,
            Some(_) if others.iter().any(|other| other == path) => Treatment::Withhold(""),
            Some(_) if is_a_secret(path) || is_a_secret(name) => {
                Treatment::Replace(NOT_PACKED.into(), "it is a credential".to_owned())
            }
            Some(top) => tools::settings_copy(contract, path).unwrap_or_else(|| {
                match leaks::in_file(found, name.strip_prefix(top).unwrap_or(name), &vault) {
                    None => Treatment::Copy,
                    // The packed contract would be refused if what it exposes were not there.
                    Some(Leak::Whole(why)) if is_exposed(path) => {
                        Treatment::Replace(NOT_PACKED.into(), why.to_owned())
                    }
                    Some(Leak::Whole(why)) => Treatment::Withhold(why),
                    Some(Leak::Cleaned(cleaned)) => Treatment::Replace(
                        cleaned.text.into_bytes(),
                        "its credentials are taken out".to_owned(),
                    ),
                }
            }),
        }
    };
    let treat = |found: &Found<'_>| Ok(treat_as(found, found.path));
    to.parent().map_or(Ok(()), fs::create_dir_all)?;
    let (mut manifest, mut left) =
        sandbox::copy_tree(Some(&root), to, None, MAX_PACKED, treat).map_err(|error| {
            let cause = match error.kind() {
                std::io::ErrorKind::QuotaExceeded => {
                    format!("they take more than {}", contract::show_size(MAX_PACKED))
                }
                _ => error.to_string(),
            };
            Refusal::new(format!("cannot pack the inputs under {}: {cause}", root.display()))
        })?;
    let found = aliases::find(&root, &aliases::links(&manifest), &left, std::iter::empty(), &treat_as)?;
    aliases::hide(found, &root, Copy { root: to, manifest: &mut manifest, owner: None }, &mut left)?;
    let left = left.iter().filter(|one| !["", tools::REWRITTEN].contains(&one.why.as_str()));
    Ok((
        file.strip_prefix(&root).unwrap_or(file).to_owned(),
        left.map(|one| format!("{}: {}", one.path.display(), one.why)).collect(),
    ))
}
