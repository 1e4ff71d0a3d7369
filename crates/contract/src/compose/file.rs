//! The sections of a compose file, and the files that it includes.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::project::{Project, network_name};
use super::refusal::{only, refusal};
use super::service;
use super::variables::Variables;
use crate::read::paths::existing_path;
use crate::syntax::{Node, Parsed, Problem, Span, yaml};

const MAX_INCLUDES: usize = 64;

/// Adds a file, and those that it includes, to the project. Errors point at `span` in the contract.
pub(super) fn read(project: &mut Project, file: &Path, given: &Variables<'_>, span: Span) -> Parsed<()> {
    if project.files.iter().any(|known| known == file) {
        return Ok(());
    }
    project.files.push(file.to_owned());
    let folder = file.parent().unwrap_or(Path::new("/"));
    let mut read_own = || {
        let mut root = yaml::read(file)?;
        let own = given.over_file(&folder.join(".env"), &mut project.remarks)?;
        own.fill(&mut root, &mut project.remarks)?;
        Ok((sections(project, &root, folder, &own)?, own))
    };
    let (included, own) =
        read_own().map_err(|problem: Problem| problem.in_other_file(&file.to_string_lossy(), span))?;
    if project.files.len() > MAX_INCLUDES {
        return Err(Problem::new(format!("the compose file includes over {MAX_INCLUDES} others")).at(span));
    }
    for file in &included {
        read(project, file, &own, span)?;
    }
    Ok(())
}

/// Reads one file's sections, and gives the files that it includes.
fn sections(
    project: &mut Project,
    root: &Node,
    folder: &Path,
    variables: &Variables<'_>,
) -> Parsed<Vec<PathBuf>> {
    let mut included = Vec::new();
    for (key, node) in root.entries()? {
        match key.text()? {
            "services" => {
                for (name, node) in node.entries()? {
                    let service = service::read(project, name.text()?, node, folder, variables)?;
                    if project.services.insert(name.string()?, service).is_some() {
                        return Err(name.problem("another file has a service of this name"));
                    }
                }
            }
            "networks" => {
                for (name, node) in node.entries()? {
                    network(project, name.text()?, node)?;
                }
            }
            "volumes" => {
                for (_, node) in node.entries()? {
                    only(node, &["name", "labels"], &[("driver", "local")])?;
                }
            }
            "include" => {
                for entry in node.one_or_many() {
                    if entry.is_map() {
                        only(entry, &["path"], &[])?;
                    }
                    match entry.field("path").unwrap_or(entry).one_or_many() {
                        [path] => included.push(existing_path(path, folder)?),
                        _ => {
                            return Err(refusal(entry, "include.path", "files are not merged; name one"));
                        }
                    }
                }
            }
            "x-inspect_k8s_sandbox" => {
                let listed = node.field("allow_domains").filter(|node| !node.is_null());
                for domain in listed.map_or(&[][..], Node::one_or_many) {
                    project.domains.push(domain.string()?);
                }
            }
            "version" | "name" => {}
            name if name.starts_with("x-") => {}
            name => return Err(refusal(key, name, "a range has no such thing")),
        }
    }
    Ok(included)
}

fn network(project: &mut Project, name: &str, node: &Node) -> Parsed<()> {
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
    let known = project.networks.entry(network_name(name)).or_insert(Value::Null);
    if let Some(block) = block {
        *known = json!(block);
    }
    Ok(())
}
