//! The sections of a compose file, and the files that it includes.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::project::{MAIN, Project, network_name};
use super::refusal::{only, refusal};
use super::variables::Variables;
use super::{given, service};
use crate::read::paths::existing_path;
use crate::syntax::{Node, Parsed, Problem, merge_hosts, text, yaml};

const MAX_INCLUDES: usize = 64;

/// Adds a file, and those that it includes, to the project. Each mistake in them is noted there.
pub(super) fn read(project: &mut Project, file: &Path, given: &Variables<'_>, main: Option<&Value>) {
    if project.files.iter().any(|known| known == file) {
        return;
    }
    project.files.push(file.to_owned());
    project.source = (file.to_string_lossy().into_owned(), String::new());
    let folder = file.parent().unwrap_or(Path::new("/"));
    let mut read_own = || {
        if project.files.len() > MAX_INCLUDES {
            return Err(Problem::new(format!("the compose file includes over {MAX_INCLUDES} others")));
        }
        project.source.1 = text::json_as_yaml(&text::read(file)?).to_string();
        let mut root = yaml::parse(&project.source.1)?;
        let own = given.over_file(&folder.join(".env"), &mut project.remarks)?;
        own.fill(&mut root, &mut project.remarks)?;
        if let Some(main) = main {
            root = merge_hosts(Node::of(&json!({ "services": { MAIN: main } }), root.span), root);
        }
        Ok((sections(project, &root, folder, &own)?, own))
    };
    let read_own = read_own();
    if let Some((included, own)) = project.note(read_own) {
        for file in &included {
            read(project, file, &own, None);
        }
    }
}

/// Reads one file's sections, and gives the files that it includes.
fn sections(
    project: &mut Project,
    root: &Node,
    folder: &Path,
    variables: &Variables<'_>,
) -> Parsed<Vec<PathBuf>> {
    let (mut included, mut sections) = (Vec::new(), Vec::from_iter(root.entries()?));
    // They name what the others declare.
    sections.sort_by_key(|(key, _)| key.is("services"));
    for (key, node) in sections {
        match key.text()? {
            section @ ("services" | "networks" | "volumes" | "secrets" | "configs") => {
                for (name, node) in node.entries()? {
                    let read = match section {
                        "services" => add_service(project, name, node, folder, variables),
                        "networks" => network(project, name.text()?, node),
                        "volumes" => only(node, &["name", "labels"], &[("driver", "local")]),
                        kind => given::declare(kind, name, node, project, folder),
                    };
                    project.note(read);
                }
            }
            "include" => included
                .extend(node.one_or_many().iter().filter_map(|entry| project.note(include(entry, folder)))),
            "x-inspect_k8s_sandbox" => {
                for domain in node.items("allow_domains") {
                    project.domains.push(domain.string()?);
                }
            }
            "version" | "name" => {}
            name if name.starts_with("x-") => {}
            name => _ = project.note::<()>(Err(refusal(key, name, "a range has no such thing"))),
        }
    }
    Ok(included)
}

fn add_service(
    project: &mut Project,
    name: &Node,
    node: &Node,
    folder: &Path,
    variables: &Variables<'_>,
) -> Parsed<()> {
    // Compose starts such a service only when it is asked for.
    if !node.items("profiles").is_empty() {
        return Ok(());
    }
    let service = service::read(project, name.text()?, node, folder, variables)?;
    match project.services.insert(name.string()?, service) {
        Some(_) => Err(name.problem("another file has a service of this name")),
        None => Ok(()),
    }
}

fn include(entry: &Node, folder: &Path) -> Parsed<PathBuf> {
    if entry.is_map() {
        only(entry, &["path"], &[])?;
    }
    match entry.field("path").unwrap_or(entry).one_or_many() {
        [path] => existing_path(path, folder),
        _ => Err(refusal(entry, "include.path", "files are not merged; name one")),
    }
}

fn network(project: &mut Project, name: &str, node: &Node) -> Parsed<()> {
    // After a refusal here, a service that is on it needs none of its own.
    project.networks.entry(network_name(name)).or_insert(Value::Null);
    if node.field("internal").map(Node::flag).transpose()? == Some(true) {
        project.internal.push(network_name(name));
    }
    only(
        node,
        &["name", "labels", "internal", "attachable", "ipam"],
        &[("driver", "bridge"), ("enable_ipv6", "false")],
    )?;
    let blocks = node.field("ipam").and_then(|ipam| ipam.field("config")).map_or(&[][..], Node::one_or_many);
    let block = match blocks {
        [] => None,
        [one] => one.field("subnet").map(Node::string).transpose()?,
        [_, second, ..] => return Err(refusal(second, "ipam.config", "a network has one block")),
    };
    project.networks.extend(block.map(|block| (network_name(name), json!(block))));
    Ok(())
}
