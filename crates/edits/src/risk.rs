//! Knows the files that must not be applied unasked: those that this machine would act on by itself, links
//! that lead out, and stand-ins for withheld content.

use std::path::{Component, Path};

/// What a file holds inside the range, in place of a version from git's history that is withheld.
pub const STAND_IN: &str = "withheld by proofrange\n";

/// Files, and folders of them, that a shell, an editor, git or an agent runs without being asked.
const SELF_RUNNING: &[&str] = &[
    ".claude",
    ".codex",
    ".cursor",
    ".devcontainer",
    ".envrc",
    ".gemini",
    ".githooks",
    ".gitmodules",
    ".husky",
    ".idea",
    ".mcp.json",
    ".mise.toml",
    ".pre-commit-config.yaml",
    ".vscode",
    "lefthook.yml",
    "mise.toml",
];

/// Some file systems take `.ENVRC` for `.envrc`, and `.GIT` for `.git`.
fn lowercase_parts(path: &Path) -> Vec<String> {
    path.iter().map(|part| part.to_string_lossy().to_lowercase()).collect()
}

/// Whether the path is among git's own files.
pub(crate) fn in_repository(path: &Path) -> bool {
    path.iter().any(|part| part.eq_ignore_ascii_case(".git"))
}

/// Whether the path is a hook, or the settings, of the workspace's own repository.
pub(crate) fn is_git_setting(path: &Path) -> bool {
    path == Path::new(".git/config")
        || (path.parent() == Some(Path::new(".git/hooks")) && path.extension().is_none())
}

/// Why writing this file needs a person's consent. `hooks` is where this repository keeps its hooks, and
/// `bytes` gives `None` for a file that cannot be read whole.
pub(crate) fn needs_consent(
    path: &Path,
    bytes: impl Fn() -> Option<Vec<u8>>,
    hooks: Option<&Path>,
) -> Option<&'static str> {
    let parts = lowercase_parts(path);
    let name = parts.last().map_or("", String::as_str);
    let text = || bytes().map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    // Git reads settings of any size, so a file that is too large to search counts as such.
    let may_be_settings = || text().is_none_or(|text| text.to_lowercase().contains("[core]"));
    let is_data = [".yaml", ".yml", ".json"].iter().any(|ending| name.ends_with(ending));
    // Git takes any folder with a `HEAD` for a repository, and reads the `config` beside it.
    if is_git_setting(path)
        || hooks.is_some_and(|hooks| path.starts_with(hooks))
        || (name == "config" && may_be_settings())
    {
        Some("git would run it, or what it names")
    } else if parts.iter().any(|part| SELF_RUNNING.contains(&part.as_str())) {
        Some("your shell, editor, git or agent may run it, or what it names")
    } else if path.ends_with("proofrange/config.yaml") {
        Some("it would widen your later runs")
    } else if is_data
        && (name.starts_with("range.") || text().is_some_and(|text| contract::looks_like_one(&text)))
    {
        Some("it is a contract, and would set the boundary of a later run")
    } else {
        None
    }
}

/// Whether a link at `path` could lead out of the workspace or into git's own files. A `..` after a name is
/// refused even where it seems to stay inside, since that name could be a link.
pub(crate) fn link_leaves(path: &Path, target: &Path) -> bool {
    let climbs = target.components().take_while(|part| *part == Component::ParentDir).count();
    let descends =
        target.components().skip(climbs).all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
    !descends || climbs >= path.components().count() || in_repository(target)
}
