//! `use`: an entry is a file of a service's keys, laid under the service that uses it.

use std::path::Path;

use serde_json::json;

use super::images::package_name;
use super::paths::existing_path;
use crate::presets::catalogue::{ENTRIES, SCRIPTS};
use crate::schema::keys;
use crate::syntax::{Node, Parsed, Problem, Value, merge_hosts, yaml};

/// The path and the text of the script that comes with the service's entry, if that has one.
pub(super) fn script(service: &Node) -> Option<(&'static str, &'static str)> {
    service.field("use")?.choice("entry", SCRIPTS).ok()
}

/// Gives the service with the keys of the entry that it uses under its own.
pub(super) fn service(service: &Node, folder: &Path) -> Parsed<Node> {
    let Some(node) = service.field("use") else { return Ok(service.clone()) };
    let mut entry = match node.text()?.contains(['.', '/']) {
        false => yaml::parse(node.choice("entry", ENTRIES)?)?,
        true => {
            let file = existing_path(node, folder)?;
            own_entry(&file).map_err(|problem| problem.in_other_file(&file.to_string_lossy(), node.span))?
        }
    };
    entry.place_at(node.span);
    let needs = |node: &Node| node.items("needs").to_vec();
    let name = |node: &Node| package_name(node.text().unwrap_or_default()).to_owned();
    let (mut all, own) = (needs(&entry), needs(service));
    all.retain(|one| !own.iter().any(|other| name(other) == name(one)));
    all.extend(own);
    let mut service = merge_hosts(entry, service.clone());
    if let Value::Map(entries) = &mut service.value
        && let Some((_, node)) = entries.iter_mut().find(|(key, _)| key.is("needs"))
    {
        node.value = Value::List(all);
    }
    Ok(service)
}

/// Reads an entry that the user wrote.
fn own_entry(file: &Path) -> Parsed<Node> {
    let mut entry = yaml::read(file)?;
    let fields = entry.fields("an entry", keys::SERVICE)?;
    if let Some(node) = fields.get("use") {
        return Err(Problem::new("an entry cannot use another").at(node.span));
    }
    anchor(&mut entry, "", file.parent().unwrap_or(Path::new("/")));
    Ok(entry)
}

/// Makes the paths of an entry relative to its own folder. `key` is what `node` is the value of.
fn anchor(node: &mut Node, key: &str, folder: &Path) {
    match &mut node.value {
        Value::Text(text) if text.starts_with('~') => {}
        Value::Text(text)
            if ["workspace", "mounts", "from", "build", "context", "locks"].contains(&key)
                || (key == "image" && text.starts_with('.')) =>
        {
            *text = folder.join(&text).to_string_lossy().into_owned();
        }
        Value::List(items) => {
            for item in items {
                anchor(item, key, folder);
            }
        }
        Value::Map(entries) if ["", "mounts", "build"].contains(&key) => {
            for (key, value) in entries {
                anchor(value, key.text().unwrap_or_default(), folder);
            }
        }
        _ => {}
    }
}

/// With `use`, the keys of a built-in server are laid under its own.
pub(super) fn tool_server(server: &Node) -> Parsed<Node> {
    let Some(node) = server.field("use") else { return Ok(server.clone()) };
    let kind = node.choice("tool server", &["http_get", "shell", "sql"].map(|kind| (kind, kind)))?;
    if let Some(own) = ["command", "http", "image", "build"].iter().find_map(|key| server.field(key)) {
        return Err(own.problem("this does not go with a built-in server").help("remove it, or `use`"));
    }
    let mut keys = server.json()?;
    let mut more = vec![("command", json!(["/run/proofrange", "serve", kind]))];
    if kind == "shell" {
        let files = server
            .field("workspace")
            .ok_or_else(|| server.problem("the shell needs a `workspace` to read"))?;
        let mounts = server.items("mounts").iter().map(Node::json);
        let mounts = mounts.chain([Ok(json!({ "from": files.text()?, "to": "/files" }))]);
        more.extend([("mounts", mounts.collect::<Parsed<_>>()?), ("workdir", json!("/files"))]);
    }
    if let Some(keys) = keys.as_object_mut() {
        keys.retain(|key, _| kind != "shell" || key != "workspace");
        keys.extend(more.into_iter().map(|(key, value)| (key.to_owned(), value)));
    }
    Ok(Node::of(&keys, server.span))
}
