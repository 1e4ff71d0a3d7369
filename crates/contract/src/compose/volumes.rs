//! A compose service's `volumes`.

use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};

use super::project::Project;
use super::refusal::{only, refusal};
use super::values::size;
use crate::read::host::mount_point;
use crate::syntax::{Node, Parsed};
use crate::types::{Container, Tmpfs};

/// One entry, in either of Compose's two forms.
struct Volume<'a> {
    /// A path of this machine or a volume's name. It is empty for a volume with no name.
    source: &'a str,
    target: &'a str,
    is_a_bind: bool,
    is_read_only: bool,
    starts_empty: bool,
}

/// Adds the entry to the host's `mounts` or `volumes`, or to the container. Paths are relative to `folder`.
pub(super) fn read(
    entry: &Node,
    project: &mut Project,
    folder: &Path,
    host: &mut Map<String, Value>,
    own: &mut Container,
) -> Parsed<()> {
    let Volume { source, target, is_a_bind, is_read_only, starts_empty } = volume(entry)?;
    let at = mount_point(target, true).map_err(|problem| problem.at(entry.span))?;
    if entry.field("type").is_some_and(|kind| kind.is("tmpfs")) {
        return tmpfs(entry, at).map(|tmpfs| own.tmpfs.push(tmpfs));
    }
    let name = match source {
        "" => {
            own.own_volumes.push(at);
            return Ok(());
        }
        // Docker would make an empty folder there.
        _ if is_a_bind && source.starts_with("./") && !folder.join(source).exists() => {
            project.missing_bind(folder, source)
        }
        _ if is_a_bind => {
            let from = project.own_path(folder, entry, "volumes", source)?;
            if is_read_only {
                show(host, &from, &at)
            } else {
                own.copies.push((from, at))
            }
            return Ok(());
        }
        name => name.to_owned(),
    };
    if let Value::Object(volumes) = host.entry("volumes").or_insert(json!({}))
        && volumes.insert(name, json!(at.to_string_lossy())).is_some()
    {
        return Err(refusal(entry, "volumes", &format!("a host has `{source}` in one place only")));
    }
    own.read_only_volumes.extend(is_read_only.then(|| at.clone()));
    own.unfilled_volumes.extend((starts_empty || is_a_bind).then_some(at));
    Ok(())
}

/// Adds a read-only file or folder of this machine to the host's `mounts`.
pub(super) fn show(host: &mut Map<String, Value>, from: &Path, at: &Path) {
    if let Value::Array(mounts) = host.entry("mounts").or_insert(json!([])) {
        mounts.push(json!({ "from": from.to_string_lossy(), "to": at.to_string_lossy() }));
    }
}

/// Nothing can be mounted in a read-only bind. So one that has a volume or another bind in it becomes a read-only
/// copy.
pub(super) fn copy_what_holds_a_volume(host: &mut Map<String, Value>, own: &mut Container) {
    let path = |value: &Value| PathBuf::from(value.as_str().unwrap_or_default());
    let field = |mount: &Value, key: &str| mount.get(key).map(path).unwrap_or_default();
    let mut all = Vec::from_iter(
        host.get("volumes").and_then(Value::as_object).into_iter().flat_map(Map::values).map(path),
    );
    all.extend(
        own.copies
            .iter()
            .map(|(_, at)| at)
            .chain(&own.own_volumes)
            .chain(own.tmpfs.iter().map(|one| &one.path))
            .cloned(),
    );
    let Some(Value::Array(mounts)) = host.get_mut("mounts") else { return };
    all.extend(mounts.iter().map(|mount| field(mount, "to")));
    let holds_one = |at: &Path| all.iter().any(|other| other != at && other.starts_with(at));
    for mount in mounts.extract_if(.., |mount| holds_one(&field(mount, "to"))) {
        own.copies.push((field(&mount, "from"), field(&mount, "to")));
        own.read_only_volumes.push(field(&mount, "to"));
    }
}

fn tmpfs(entry: &Node, at: PathBuf) -> Parsed<Tmpfs> {
    let (get, usual) = (|key| entry.field("tmpfs").and_then(|all| all.field(key)), Tmpfs::at(at));
    let mode = |node: &Node| {
        let digits = node.text()?.trim_start_matches("0o");
        u32::from_str_radix(digits, 8).map_err(|_| node.problem("expected a mode such as 01777"))
    };
    Ok(Tmpfs {
        size: get("size").map(size).transpose()?,
        mode: get("mode").map_or(Ok(usual.mode), mode)?,
        ..usual
    })
}

fn volume(entry: &Node) -> Parsed<Volume<'_>> {
    let is_a_path = |source: &str| source.starts_with(['.', '/', '~']);
    if entry.is_map() {
        let kinds = ["bind", "volume", "tmpfs"].map(|kind| ("type", kind));
        only(entry, &["source", "target", "read_only", "consistency", "bind", "volume", "tmpfs"], &kinds)?;
        entry.field("volume").map(|options| only(options, &["nocopy"], &[])).transpose()?;
        let text = |key| entry.field(key).map_or(Ok(""), Node::text);
        return Ok(Volume {
            source: text("source")?,
            target: text("target")?,
            is_a_bind: text("type")? == "bind" || is_a_path(text("source")?),
            is_read_only: entry.field("read_only").map_or(Ok(false), Node::flag)?,
            starts_empty: entry
                .field("volume")
                .and_then(|all| all.field("nocopy"))
                .map_or(Ok(false), Node::flag)?,
        });
    }
    let (source, rest) = entry.text()?.split_once(':').unwrap_or(("", entry.text()?));
    let (target, options) = rest.split_once(':').unwrap_or((rest, ""));
    let has = |option| options.split(',').any(|word| word == option);
    Ok(Volume {
        source,
        target,
        is_a_bind: is_a_path(source),
        is_read_only: has("ro"),
        starts_empty: has("nocopy"),
    })
}
