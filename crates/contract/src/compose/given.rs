//! `secrets` and `configs`: small files that a compose file gives its services.

use std::path::{Path, PathBuf};

use serde_json::{Map, Value};

use super::project::{Given, Project};
use super::refusal::{only, refusal};
use super::volumes::show;
use crate::read::host::mount_point;
use crate::syntax::{Node, Parsed};
use crate::types::Container;

/// Reads one entry of the file's own `secrets` or `configs`, which is the `kind`.
pub(super) fn declare(
    kind: &str,
    name: &Node,
    node: &Node,
    project: &mut Project,
    folder: &Path,
) -> Parsed<()> {
    let key = (kind.to_owned(), name.string()?);
    // After a refusal here, a service that has it needs none of its own.
    project.given.insert(key.clone(), Given::Text(String::new()));
    if let Some(variable) = node.field("environment") {
        return Err(refusal(variable, kind, "a range takes nothing from your environment; use `file`"));
    }
    only(node, &["file", "content", "name", "labels"], &[])?;
    let given = match (node.field("file"), node.field("content")) {
        (Some(file), _) => Given::File(project.own_path(folder, file, kind, file.text()?)?),
        (None, Some(content)) => Given::Text(content.string()?),
        (None, None) => return Err(refusal(name, kind, "it has no `file` and no `content`")),
    };
    project.given.insert(key, given);
    Ok(())
}

/// Reads one entry of a service's `secrets` or `configs`. As under Compose, a file keeps its own owner and mode.
pub(super) fn give(
    kind: &str,
    entry: &Node,
    project: &Project,
    host: &mut Map<String, Value>,
    own: &mut Container,
) -> Parsed<()> {
    if entry.is_map() {
        only(entry, &["source", "target", "uid", "gid", "mode"], &[])?;
    }
    let name = entry.field("source").unwrap_or(entry);
    let target = entry.field("target").unwrap_or(name);
    let folder = PathBuf::from(if kind == "secrets" { "/run/secrets" } else { "/" });
    let at = target.parsed(|text| mount_point(&folder.join(text).to_string_lossy(), true))?;
    match project.given.get(&(kind.to_owned(), name.string()?)) {
        Some(Given::File(file)) => show(host, file, &at),
        Some(Given::Text(text)) => own.files.push((at, text.clone())),
        None => {
            return Err(refusal(
                name,
                kind,
                &format!("the compose file does not declare `{}`", name.text()?),
            ));
        }
    }
    Ok(())
}
