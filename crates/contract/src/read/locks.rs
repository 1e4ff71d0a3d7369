//! `mirror` and `locks`. Only names, versions and hashes are taken from a lock file, so that one which an
//! agent wrote cannot choose where `fetch` goes.

use std::collections::BTreeSet;
use std::collections::HashSet;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::paths::existing_path;
use crate::syntax::{Node, Parsed, Problem, Span, text};
use crate::types::{Client, Mirror, Package};

/// How deep `-r` may go.
const MAX_DEPTH: usize = 8;
/// These options of pip say where or how to fetch, which is left to the user's own settings.
const PASSED_OVER: &[&str] = &[
    "-i",
    "-f",
    "--index-url",
    "--extra-index-url",
    "--find-links",
    "--trusted-host",
    "--no-index",
    "--pre",
    "--only-binary",
    "--prefer-binary",
    "--require-hashes",
];

pub(super) fn mirror(service: &Node, folder: &Path) -> Parsed<Option<Mirror>> {
    let (client, locks) = match (service.field("mirror"), service.field("locks")) {
        (None, None) => return Ok(None),
        (Some(client), Some(locks)) => {
            (client.choice("client", &Client::ALL.map(|one| (one.name(), one)))?, locks)
        }
        (Some(node), None) => {
            return Err(node
                .problem("a mirror needs `locks`")
                .help("name the lock files whose packages it is to hold"));
        }
        (None, Some(node)) => {
            return Err(node
                .problem("only a mirror has `locks`")
                .help("add `use: pypi`, `use: npm` or `use: apt`"));
        }
    };
    let mut packages = BTreeSet::new();
    for node in locks.one_or_many() {
        packages.extend(read(client, &existing_path(node, folder)?, node.span, 0, &mut HashSet::new())?);
    }
    Ok(Some(Mirror { client, packages: packages.into_iter().collect() }))
}

/// Reads one lock file, which the contract or another lock names at `span`. A file that is among `done`
/// gives nothing more.
fn read(
    client: Client,
    file: &Path,
    span: Span,
    depth: usize,
    done: &mut HashSet<PathBuf>,
) -> Parsed<Vec<Package>> {
    let real = file.canonicalize().unwrap_or_else(|_| file.to_owned());
    if done.contains(&real) {
        return Ok(Vec::new());
    }
    let packages = text::read(file).and_then(|text| match client {
        Client::Npm => npm(&text),
        _ => {
            let each = lines(&text).into_iter().map(|(line, text)| {
                let span = Span { line, ..Span::default() };
                match (client, included(&text)) {
                    (Client::Pip, Some(_)) if depth == MAX_DEPTH => Err(Problem::new(format!(
                        "these files include each other, or lie more than {MAX_DEPTH} deep"
                    ))),
                    (Client::Pip, Some(other)) => {
                        read(client, &file.with_file_name(other), span, depth + 1, done)
                    }
                    (Client::Pip, None) => pip(&text).map(Vec::from_iter),
                    _ => apt(&text).map(|one| vec![one]),
                }
                .map_err(|problem| problem.at(span))
            });
            Ok(each.collect::<Parsed<Vec<_>>>()?.concat())
        }
    });
    done.insert(real);
    packages.map_err(|problem| problem.in_other_file(&file.to_string_lossy(), span))
}

/// The lines with their numbers. Comments and blank lines are left out, and continued ones are joined.
fn lines(text: &str) -> Vec<(usize, String)> {
    let (mut lines, mut goes_on) = (Vec::<(usize, String)>::new(), false);
    for (line, number) in text.lines().zip(1..) {
        let line = line.split('#').next().unwrap_or_default().trim();
        let words = line.trim_end_matches('\\').trim();
        match lines.last_mut().filter(|_| goes_on) {
            Some((_, before)) => before.extend([" ", words]),
            None => lines.push((number, words.to_owned())),
        }
        goes_on = line.ends_with('\\');
    }
    lines.retain(|(_, line)| !line.trim().is_empty());
    lines
}

fn included(line: &str) -> Option<&str> {
    Some(line.strip_prefix("--requirement").or(line.strip_prefix("-r"))?.trim_start_matches([' ', '\t', '=']))
}

/// Whether the text is so plain that it cannot be taken for an option, a path or an address.
fn is_word(text: &str, also: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || also.contains(c))
}

fn pip(line: &str) -> Parsed<Option<Package>> {
    let first = line.split([' ', '\t', '=']).next().unwrap_or_default();
    if PASSED_OVER.contains(&first) {
        return Ok(None);
    }
    let mut parts = line.split("--hash");
    let requirement = parts.next().unwrap_or_default();
    let hashes: Vec<&str> = parts.map(|hash| hash.trim_matches([' ', '\t', '='])).collect();
    let (pin, marker) = requirement.split_once(';').unwrap_or((requirement, ""));
    let (name, version) = pin.split_once("==").unwrap_or_default();
    let (name, version) = (name.split('[').next().unwrap_or_default().trim(), version.trim());
    let is_plain =
        !marker.contains(['$', '\\']) && !marker.split_whitespace().any(|word| word.starts_with('-'));
    if !(is_word(name, "._-")
        && is_word(version, ".+!_-")
        && is_plain
        && hashes.iter().all(|hash| is_word(hash, ":")))
    {
        return Err(Problem::new(format!("`{}` is not pinned as `name==version`", requirement.trim())).help(
            "take out local and editable packages; `pip freeze --all --exclude-editable` and `uv export --no-emit-project` do",
        ));
    }
    let marker = Some(marker.trim()).filter(|marker| !marker.is_empty()).map(|marker| format!(" ; {marker}"));
    let terms = marker.into_iter().chain(hashes.iter().map(|hash| format!(" --hash={hash}"))).collect();
    Ok(Some(Package { name: Client::Pip.canonical(name), version: version.to_owned(), terms }))
}

fn apt(line: &str) -> Parsed<Package> {
    let (name, version) = line.split_once(['=', ' ', '\t']).unwrap_or_default();
    let (name, version) =
        (name.split(':').next().unwrap_or_default(), version.trim_matches([' ', '\t', '=']));
    match is_word(name, ".+-") && is_word(version, ".+-~:") {
        true => Ok(Package { name: name.to_owned(), version: version.to_owned(), terms: String::new() }),
        false => Err(Problem::new(format!("`{line}` is not pinned as `name=version`"))
            .help("`dpkg-query -W` writes such a file")),
    }
}

fn npm(text: &str) -> Parsed<Vec<Package>> {
    let help = "it takes a package-lock.json of npm 7 or later; `npm install --package-lock-only` writes one";
    let lock: Value = serde_json::from_str(text)
        .map_err(|error| Problem::new(format!("it is not JSON: {error}")).help(help))?;
    let entries = lock
        .get("packages")
        .and_then(Value::as_object)
        .ok_or_else(|| Problem::new("it has no `packages`").help(help))?;
    let mut packages = Vec::new();
    for (place, entry) in entries {
        let text = |key| entry.get(key).and_then(Value::as_str);
        let is_local = ["link", "inBundle"].iter().any(|key| entry.get(key) == Some(&Value::Bool(true)))
            || text("resolved").is_some_and(|from| from.starts_with("file:"));
        let Some((_, folder)) = place.rsplit_once("node_modules/").filter(|_| !is_local) else { continue };
        let (name, version) = (text("name").unwrap_or(folder), text("version").unwrap_or_default());
        let words =
            name.strip_prefix('@').and_then(|rest| rest.split_once('/')).map_or([name; 2], <[_; 2]>::from);
        let is_from_a_registry =
            text("resolved").is_none_or(|from| from.starts_with("http") && from.contains("/-/"));
        let is_plain = words.iter().all(|word| is_word(word.trim_start_matches('_'), "._-"));
        if !(is_from_a_registry
            && is_plain
            && is_word(version, ".+-")
            && version.starts_with(|c: char| c.is_ascii_digit()))
        {
            return Err(Problem::new(format!("`{name}` is not a registry's package with a version"))
                .help("if it is one, write the lock with `--omit-lockfile-registry-resolved`"));
        }
        let terms = text("integrity").unwrap_or_default().to_owned();
        packages.push(Package { name: name.to_owned(), version: version.to_owned(), terms });
    }
    Ok(packages)
}
