//! The keys that the agent and a service have in common.

use std::path::{Component, Path, PathBuf};

use super::paths::{existing_path, written_path};
use super::{images, values};
use crate::schema::keys;
use crate::syntax::{Fields, Node, Parsed, Problem};
use crate::types::{Command, Host, HostUser, Isolation, parse_hostname};

/// A mount can neither replace nor lie in these.
const OWN_TREES: &[&str] = &["/proc", "/sys", "/dev", "/workspace", "/verify"];
/// A mount can lie in these, but not replace them.
const OWN_FOLDERS: &[&str] =
    &["/", "/etc", "/tmp", "/run", "/var", "/var/tmp", "/home", "/home/agent", "/root"];

pub(super) fn tier(node: &Node) -> Parsed<Isolation> {
    node.choice("isolation", &Isolation::ALL.map(|tier| (tier.name(), tier)))
}

/// Reads those keys. The caller has checked that the section has no unknown one.
pub(super) fn host(fields: &Fields<'_>, folder: &Path) -> Parsed<Host> {
    let isolation = fields.optional("isolation", tier)?.unwrap_or(Isolation::Namespaces);
    let image = images::image(fields, folder)?;
    let path_in_host = |node: &Node| {
        let path = node.parsed(|text| mount_point(text, image.is_some()))?;
        match fields.get("workspace").filter(|_| path == Path::new("/workspace")) {
            Some(_) => {
                Err(node.problem("nothing can be mounted at /workspace: the host's `workspace` is there"))
            }
            None => Ok(path),
        }
    };
    let (command, user) = match (&image, fields.get("entrypoint")) {
        (Some(_), _) => (
            fields.optional("command", values::command)?.unwrap_or(Command::Words(Vec::new())),
            HostUser::OfImage(fields.optional("user", Node::statement)?),
        ),
        (None, Some(node)) => {
            return Err(node.problem("only an image has an entry point").help("use `command`"));
        }
        (None, None) => {
            let is_root =
                fields.optional("user", |node| node.choice("user", &[("agent", false), ("root", true)]))?;
            (
                values::command(fields.required("command", "[program, argument]")?)?,
                if is_root == Some(true) { HostUser::Root } else { HostUser::Agent },
            )
        }
    };
    let (moved, mounts): (Vec<&Node>, Vec<&Node>) =
        fields.list("mounts", Ok)?.into_iter().partition(|node| node.is_map());
    let placed = |node: &Node| {
        let fields = node.fields("a mount", keys::MOUNT)?;
        Ok((
            shown_path(fields.required("from", "./data")?, folder)?,
            path_in_host(fields.required("to", "/data")?)?,
        ))
    };
    let volume = |(key, path): &(Node, Node)| Ok((key.parsed(parse_hostname)?, path_in_host(path)?));
    let entry = |(key, node): &(Node, Node)| {
        let address = node
            .text()?
            .trim()
            .parse()
            .map_err(|_| node.problem("expected an address, such as 127.0.0.1"))?;
        Ok((key.parsed(parse_hostname)?, address))
    };
    let workdir = |node: &Node| Ok(Path::new("/workspace").join(node.statement()?));
    Ok(Host {
        written: Vec::new(),
        command,
        needs: images::needs(fields)?,
        script: None,
        isolation,
        image: image.clone(),
        entrypoint: fields
            .optional("entrypoint", |node| node.one_or_many().iter().map(Node::string).collect())?,
        workdir: fields.optional("workdir", workdir)?,
        workspace: fields.optional("workspace", |node| workspace(node, folder))?,
        workspace_mode: Default::default(),
        shares_workspace: false,
        is_like_agent: false,
        inherits: Default::default(),
        env: values::env(fields.map("env")?)?,
        expose: fields.list("expose", Node::string)?,
        mounts: mounts.into_iter().map(|node| mount(node, folder)).collect::<Parsed<_>>()?,
        placed: moved.into_iter().map(placed).collect::<Parsed<_>>()?,
        volumes: fields.map("volumes")?.iter().map(volume).collect::<Parsed<_>>()?,
        hosts: fields.map("hosts")?.iter().map(entry).collect::<Parsed<_>>()?,
        user,
    })
}

fn is_its_own(path: &Path) -> bool {
    OWN_TREES.iter().any(|own| path.starts_with(own)) || OWN_FOLDERS.iter().any(|own| path == Path::new(own))
}

/// Reads the path at which a host has a mount or a volume. On an image, the range needs fewer places for itself.
pub(crate) fn mount_point(text: &str, is_on_an_image: bool) -> Parsed<PathBuf> {
    let path: PathBuf = Path::new(text).components().collect();
    let is_the_images = ["/workspace", "/tmp", "/run", "/var", "/home", "/root", "/dev/shm"];
    let is_free = is_on_an_image && is_the_images.iter().any(|own| path.starts_with(own));
    if !path.is_absolute() || path.components().any(|part| part == Component::ParentDir) {
        Err(Problem::new("expected a full path in the host, such as /data"))
    } else if is_its_own(&path) && !is_free {
        Err(Problem::new(format!("nothing can be mounted at {}: each host has its own", path.display())))
    } else {
        Ok(path)
    }
}

fn workspace(node: &Node, folder: &Path) -> Parsed<PathBuf> {
    let path = existing_path(node, folder)?;
    if !path.is_dir() {
        return Err(node
            .problem(format!("{} is not a folder", path.display()))
            .help("name the folder that holds it"));
    }
    Ok(path)
}

/// A folder or file of this machine that a host may be shown.
fn shown_path(node: &Node, folder: &Path) -> Parsed<PathBuf> {
    let real = existing_path(node, folder)?;
    if !real.is_dir() && !real.is_file() {
        return Err(node
            .problem(format!("{} is not a folder or a plain file", real.display()))
            .help("a socket, pipe or device would be a way out of the range"));
    }
    not_its_own(node, real)
}

fn not_its_own(node: &Node, path: PathBuf) -> Parsed<PathBuf> {
    if is_its_own(&path) {
        return Err(node
            .problem(format!("{} cannot be mounted: each host has its own", path.display()))
            .help("mount just the folder that the command needs, from another place"));
    }
    Ok(path)
}

/// A mount is shown under the path that was written, even when that path is a link.
fn mount(node: &Node, folder: &Path) -> Parsed<PathBuf> {
    let (real, written) = (shown_path(node, folder)?, written_path(node, folder)?);
    let climbs = written.components().any(|part| part == Component::ParentDir);
    not_its_own(node, if climbs { real } else { written.components().collect() })
}
