//! `images`, and a host's `image`, `build` and `needs`.

use std::path::Path;

use super::paths::existing_path;
use super::values;
use crate::schema::keys;
use crate::syntax::{Fields, Node, Parsed};
use crate::types::{Build, Image, ImageSources};

/// Reads a host's `image` or `build`. It gives `None` for this machine's own system.
pub(super) fn image(host: &Fields<'_>, folder: &Path) -> Parsed<Option<Image>> {
    match (host.get("image"), host.get("build")) {
        (Some(_), Some(build)) => Err(build.problem("a host has `image` or `build`, not both")),
        (None, Some(node)) => build(node, folder).map(Some),
        (Some(node), None) => named(node, folder),
        (None, None) => Ok(None),
    }
}

/// Reads `images`. Its `default` has been used by now.
pub(super) fn sources(node: &Node, folder: &Path) -> Parsed<ImageSources> {
    let fields = node.fields("`images`", keys::IMAGES)?;
    let image =
        |node: &Node| named(node, folder)?.ok_or_else(|| node.problem("`host` cannot take an image's place"));
    let mirror = |node: &Node| match node.text()?.trim().trim_start_matches("https://").trim_end_matches('/')
    {
        name if is_a_name(name) => Ok(name.to_owned()),
        _ => {
            Err(node.problem("this does not name a registry").help("write it like `mirror.example.test/hub`"))
        }
    };
    fields.optional("default", image)?;
    let mirrors = fields.map("mirrors")?.iter().map(|(key, node)| Ok((mirror(key)?, mirror(node)?)));
    let overrides = fields.map("overrides")?.iter().map(|(key, node)| Ok((key.statement()?, image(node)?)));
    Ok(ImageSources {
        mirrors: mirrors.collect::<Parsed<_>>()?,
        overrides: overrides.collect::<Parsed<_>>()?,
    })
}

fn is_a_name(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && !name.contains("//")
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "._-/:@".contains(c))
}

fn named(node: &Node, folder: &Path) -> Parsed<Option<Image>> {
    let text = node.text()?.trim();
    let is_path = text.starts_with(['.', '/', '~'])
        || [".tar", ".tar.gz", ".tgz"].iter().any(|end| text.ends_with(end));
    let name = text.strip_prefix("local:").unwrap_or(text);
    Ok(Some(match text {
        _ if text.eq_ignore_ascii_case("host") => return Ok(None),
        _ if is_path => match existing_path(node, folder)? {
            path if path.is_dir() && !path.join("index.json").exists() => {
                return Err(node
                    .problem(format!("{} is not an OCI layout", path.display()))
                    .help("for a folder with a Dockerfile, use `build`"));
            }
            path => Image::Files(path),
        },
        _ if !is_a_name(name) => {
            return Err(node
                .problem(format!("`{text}` does not name an image"))
                .help("write `host`, a reference such as `debian:12`, or a path that starts with `./`"));
        }
        _ if name != text => Image::Local(name.to_owned()),
        _ => Image::Registry(name.to_owned()),
    }))
}

pub(crate) fn build(node: &Node, folder: &Path) -> Parsed<Image> {
    let fields = node.is_map().then(|| node.fields("`build`", keys::BUILD)).transpose()?;
    let get = |key| fields.as_ref().and_then(|fields| fields.get(key));
    let context = match if node.is_map() { get("context") } else { Some(node) } {
        Some(node) => existing_path(node, folder)?,
        None => folder.to_owned(),
    };
    let file = match get("dockerfile") {
        Some(node) => existing_path(node, &context)?,
        None => ["Dockerfile", "Containerfile"]
            .into_iter()
            .map(|name| context.join(name))
            .find(|file| file.is_file())
            .ok_or_else(|| {
                node.problem(format!("`build` cannot be honoured: {} holds no Dockerfile", context.display()))
            })?,
    };
    let args = values::env(get("args").map(Node::entries).transpose()?.unwrap_or_default())?;
    Ok(Image::Build(Build { context, file, args, target: get("target").map(Node::string).transpose()? }))
}

/// Reads `needs`, which takes packages of conda-forge and of no other channel, and those that its pip and
/// npm install.
pub(super) fn needs(host: &Fields<'_>) -> Parsed<Vec<String>> {
    let all = host.list("needs", |node| Ok((node.text()?.trim(), node)))?;
    for (text, node) in &all {
        let (name, mark, runtime, example) = match text.split_once(':') {
            Some(("pip", name)) => (name, "==", Some("python=3.13"), "pip:stripe==17.2.0"),
            Some(("npm", name)) => (name.trim_start_matches('@'), "@", Some("nodejs=24"), "npm:ws@8.18.0"),
            _ => (*text, "=", None, "redis-server=8.2"),
        };
        let slashes = usize::from(text.starts_with("npm:@"));
        let is_plain = name.chars().all(|c| {
            c.is_ascii_alphanumeric()
                || "._-*+/".contains(c)
                || mark.contains(c)
                || (mark == "==" && "[,]".contains(c))
        }) && name.matches('/').count() == slashes
            && name
                .rsplit(mark)
                .next()
                .is_some_and(|version| mark == "=" || version.starts_with(|c: char| c.is_ascii_digit()));
        if !(is_plain && name.starts_with(|c: char| c.is_ascii_alphanumeric()) && name.contains(mark)) {
            return Err(node
                .problem(format!("`{text}` is not a package with its version"))
                .help(format!("write it like `{example}`")));
        }
        if let Some(runtime) =
            runtime.filter(|one| !all.iter().any(|(other, _)| package_name(other) == package_name(one)))
        {
            return Err(node
                .problem(format!("`{text}` needs something to run on"))
                .help(format!("add `{runtime}` to `needs`")));
        }
    }
    Ok(all.into_iter().map(|(text, _)| text.to_owned()).collect())
}

/// An entry of `needs` without its version.
pub(super) fn package_name(text: &str) -> &str {
    text.rsplit_once('@').map_or(text, |(name, _)| name).split('=').next().unwrap_or_default().trim()
}
