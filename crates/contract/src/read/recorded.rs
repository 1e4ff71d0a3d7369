//! The paths beside its workspace at which an agent's files can be looked at.

use std::path::{Component, Path, PathBuf};

use crate::syntax::{Node, Parsed};
use crate::types::Host;

/// Reads a full path of the agent's image or of one of its volumes.
pub(super) fn path(node: &Node, agent: &Host) -> Parsed<PathBuf> {
    let path: PathBuf = Path::new(node.text()?).components().collect();
    let is_in_a_volume = agent.volumes.iter().any(|(_, at)| path.starts_with(at));
    if !path.is_absolute() || path.components().any(|part| part == Component::ParentDir) {
        Err(node.problem("expected a full path in the host, such as /app"))
    } else if agent.image.is_none() && !is_in_a_volume {
        Err(node
            .problem(format!("`{}` is not a file inside the workspace, or in a volume", path.display()))
            .help("only an agent on an `image` has other files that outlast it"))
    } else {
        Ok(path)
    }
}
