//! A compose service's `volumes`.

use std::path::Path;

use serde_json::{Map, Value, json};

use super::project::Project;
use super::refusal::{only, refusal};
use crate::syntax::{Node, Parsed};

/// One entry, in either of Compose's two forms.
struct Volume<'a> {
    /// A path of this machine or a volume's name. It is empty for a volume with no name.
    source: &'a str,
    target: &'a str,
    is_read_only: bool,
}

/// Adds the entries to the host's `mounts` and `volumes`. Paths are relative to `folder`.
pub(super) fn read(
    entries: &Node,
    project: &Project,
    folder: &Path,
    host: &mut Map<String, Value>,
) -> Parsed<()> {
    let mut targets: Vec<&Path> = Vec::new();
    for entry in entries.one_or_many() {
        let refuse = |why: &str| Err(refusal(entry, "volumes", why));
        let Volume { source, target, is_read_only } = volume(entry)?;
        let own = Path::new(target);
        if let Some(other) = targets.iter().find(|other| other.starts_with(own) || own.starts_with(other)) {
            return refuse(&format!("one of {target} and {} lies in the other", other.display()));
        }
        targets.push(own);
        let is_a_bind = source.starts_with(['.', '/', '~']);
        match (is_a_bind, is_read_only) {
            // With no name, it is the host's own, as all its files are.
            _ if source.is_empty() => {}
            (true, true) => {
                let from = project.own_path(folder, entry, "volumes", source)?;
                if let Value::Array(mounts) = host.entry("mounts").or_insert(json!([])) {
                    mounts.push(json!({ "from": from.to_string_lossy(), "to": target }));
                }
            }
            (true, false) => return refuse("no host writes to this machine's files; add `:ro`"),
            (false, true) => return refuse("a named volume cannot be read-only"),
            (false, false) => {
                if let Value::Object(volumes) = host.entry("volumes").or_insert(json!({}))
                    && volumes.insert(source.to_owned(), json!(target)).is_some()
                {
                    return refuse(&format!("a host has `{source}` in one place only"));
                }
            }
        }
    }
    Ok(())
}

fn volume(entry: &Node) -> Parsed<Volume<'_>> {
    if entry.is_map() {
        only(entry, &["source", "target", "read_only"], &[("type", "bind"), ("type", "volume")])?;
        let text = |key| entry.field(key).map_or(Ok(""), Node::text);
        return Ok(Volume {
            source: text("source")?,
            target: text("target")?,
            is_read_only: entry.field("read_only").map_or(Ok(false), Node::flag)?,
        });
    }
    let Some((source, rest)) = entry.text()?.split_once(':') else {
        return Ok(Volume { source: "", target: entry.text()?, is_read_only: false });
    };
    let (target, options) = rest.split_once(':').unwrap_or((rest, ""));
    let has = |option| options.split(',').any(|word| word == option);
    if has("nocopy") {
        return Err(refusal(entry, "volumes", "a new volume always gets what the image has there"));
    }
    Ok(Volume { source, target, is_read_only: has("ro") })
}
