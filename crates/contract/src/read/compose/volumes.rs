//! A compose service's `volumes`.

use std::path::Path;

use serde_json::json;

use super::service::Reader;
use super::{only, refusal};
use crate::error::Parsed;
use crate::yaml::Node;

impl Reader<'_> {
    pub fn volume(&mut self, entry: &Node) -> Parsed<()> {
        let text = |key| entry.field(key).map_or(Ok(""), Node::text);
        let (source, target, is_read_only) = match entry.is_map() {
            true => {
                only(entry, &["source", "target", "read_only"], &[("type", "bind"), ("type", "volume")])?;
                (
                    text("source")?,
                    text("target")?,
                    entry.field("read_only").map(Node::flag).transpose()? == Some(true),
                )
            }
            false => match entry.text()?.splitn(3, ':').collect::<Vec<_>>().as_slice() {
                [_, _, options] if options.split(',').any(|word| word == "nocopy") => {
                    return Err(refusal(
                        entry,
                        "volumes",
                        "a new volume always gets what the image has there",
                    ));
                }
                [source, target, more @ ..] => {
                    (*source, *target, more.concat().split(',').any(|word| word == "ro"))
                }
                _ => ("", entry.text()?, false),
            },
        };
        if let Some(other) = self
            .targets
            .iter()
            .find(|other| other.starts_with(target) || Path::new(target).starts_with(other))
        {
            let why = format!("one of {target} and {} lies in the other", other.display());
            return Err(refusal(entry, "volumes", &why));
        }
        self.targets.push(target.into());
        match (source.starts_with(['.', '/', '~']), is_read_only) {
            // With no name, it is the host's own, as all its files are.
            _ if source.is_empty() => {}
            (true, true) => {
                let mount = json!({ "from": self.own_path(entry, "volumes", source)?.to_string_lossy(), "to": target });
                self.host
                    .entry("mounts")
                    .or_insert(json!([]))
                    .as_array_mut()
                    .into_iter()
                    .for_each(|all| all.push(mount.clone()));
            }
            (true, false) => {
                return Err(refusal(entry, "volumes", "no host writes to this machine's files; add `:ro`"));
            }
            (false, true) => return Err(refusal(entry, "volumes", "a named volume cannot be read-only")),
            (false, false) => {
                let volumes = self.host.entry("volumes").or_insert(json!({})).as_object_mut();
                if volumes.and_then(|all| all.insert(source.to_owned(), json!(target))).is_some() {
                    return Err(refusal(
                        entry,
                        "volumes",
                        &format!("a host has `{source}` in one place only"),
                    ));
                }
            }
        }
        Ok(())
    }
}
