//! The user's own git: their identity, their harmless settings, and the files and hooks that those name.

use std::path::{Path, PathBuf};

use edits::git::{git, output};
use sandbox::{Installation, View, matching};

use super::inheritance::{Inheritance, User};
use crate::secrets::leaks::is_harmless;

/// The settings that come along. One that ends in a dot stands for its whole section. What signs, logs in or
/// opens another program's window is not among them.
const HARMLESS: &[&str] = &[
    "advice.",
    "alias.",
    "am.",
    "apply.",
    "author.",
    "blame.",
    "branch.",
    "checkout.",
    "color.",
    "column.",
    "commit.cleanup",
    "commit.verbose",
    "committer.",
    "core.abbrev",
    "core.autocrlf",
    "core.commentchar",
    "core.eol",
    "core.quotepath",
    "core.safecrlf",
    "core.whitespace",
    "diff.algorithm",
    "diff.colormoved",
    "diff.mnemonicprefix",
    "diff.noprefix",
    "diff.renames",
    "fetch.prune",
    "filter.",
    "format.",
    "grep.",
    "i18n.",
    "init.defaultbranch",
    "log.date",
    "log.decorate",
    "merge.conflictstyle",
    "merge.ff",
    "pretty.",
    "pull.",
    "push.autosetupremote",
    "push.default",
    "rebase.",
    "rerere.",
    "status.",
    "submodule.recurse",
    "tag.sort",
    "trailer.",
    "user.email",
    "user.name",
];
/// The settings that name a file or a folder, each with its usual one in git's own folder of settings.
const PATHS: [(&str, Option<&str>); 4] = [
    ("core.excludesfile", Some("ignore")),
    ("core.attributesfile", Some("attributes")),
    ("core.hookspath", None),
    ("commit.template", None),
];
/// No key comes along, so a repository that asks for signatures could take no commit.
const SIGNING: [&str; 2] = ["commit.gpgsign", "tag.gpgsign"];

struct Setting {
    /// It is the repository's own, so the copy has it already.
    is_local: bool,
    key: String,
    value: String,
}

/// Git itself is asked, in the project, so that includes and their conditions count as they do outside.
fn settings(user: User<'_>) -> Vec<Setting> {
    let mut ask = git(user.project.unwrap_or(Path::new("/")));
    let listed = output(ask.args(["config", "--list", "--show-scope", "-z"])).unwrap_or_default();
    let listed = String::from_utf8_lossy(&listed);
    let mut parts = listed.split('\0');
    let mut all = Vec::new();
    while let (Some(scope), Some(entry)) = (parts.next(), parts.next()) {
        let (key, value) = entry.split_once('\n').unwrap_or((entry, "true"));
        let is_local = matches!(scope, "local" | "worktree");
        all.push(Setting { is_local, key: key.to_owned(), value: value.to_owned() });
    }
    all
}

pub(super) fn add(found: &mut Inheritance, user: User<'_>, view: &mut View) {
    for name in ["GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_COMMITTER_NAME", "GIT_COMMITTER_EMAIL", "EMAIL"]
    {
        found.env.extend(std::env::var(name).ok().map(|value| (name.to_owned(), value)));
    }
    let is_in_a_repository = user.project.is_some_and(|project| project.join(".git").exists());
    let own_folder =
        std::env::var_os("XDG_CONFIG_HOME").map_or(user.home.join(".config"), PathBuf::from).join("git");
    // Starting git takes longer than much of a run does.
    let has_settings = [user.home.join(".gitconfig"), own_folder.clone()].iter().any(|path| path.exists());
    if !has_settings && !is_in_a_repository && std::env::var_os("GIT_CONFIG_GLOBAL").is_none() {
        return;
    }
    let (all, mut text) = (settings(user), String::new());
    for Setting { key, value, .. } in all.iter().filter(|setting| !setting.is_local && comes_along(setting)) {
        text += &entry(key, value);
    }
    let mut hooks = Vec::new();
    for (key, usual) in PATHS {
        let stated = all.iter().rfind(|setting| setting.key == key).map(|setting| {
            match setting.value.strip_prefix("~/") {
                Some(rest) => user.home.join(rest),
                None => PathBuf::from(&setting.value),
            }
        });
        let Some(path) = stated.or_else(|| Some(own_folder.join(usual?)).filter(|path| path.exists())) else {
            continue;
        };
        text += &entry(key, &path.to_string_lossy());
        if path.is_absolute() && path.exists() && !user.is_private(&path) {
            hooks.extend(matching(&path, "*").into_iter().filter(|_| key == "core.hookspath"));
            found.searched.push(path);
        }
    }
    let own_hooks = user.project.filter(|_| is_in_a_repository).and_then(edits::git::hooks_folder);
    hooks.extend(
        own_hooks.iter().flat_map(|folder| matching(folder, "*")).filter(|hook| hook.extension().is_none()),
    );
    for hook in &hooks {
        add_what_it_runs(found, hook, user, view);
    }
    let signing =
        SIGNING.iter().filter(|key| all.iter().any(|setting| setting.is_local && setting.key == **key));
    for (number, key) in signing.enumerate() {
        let variables = [
            (format!("GIT_CONFIG_KEY_{number}"), (*key).to_owned()),
            (format!("GIT_CONFIG_VALUE_{number}"), "false".to_owned()),
            ("GIT_CONFIG_COUNT".to_owned(), (number + 1).to_string()),
        ];
        found.env.extend(variables);
    }
    found.git_settings = Some(text);
}

/// A hook may be a link to a file elsewhere, and `pre-commit` writes the path of its own Python into one.
fn add_what_it_runs(found: &mut Inheritance, hook: &Path, user: User<'_>, view: &mut View) {
    let text = std::fs::read_to_string(hook).unwrap_or_default();
    let python = text
        .lines()
        .find_map(|line| line.strip_prefix("INSTALL_PYTHON="))
        .map(|path| path.trim_matches('\''));
    let interpreter = text.strip_prefix("#!").and_then(|line| line.split_whitespace().next());
    Installation::find_beside(python.into_iter().chain(interpreter), view, user.project);
    if let Ok(target) = hook.read_link() {
        let target = sandbox::rooted(&hook.with_file_name("").join(target));
        found.searched.extend((target.is_file() && !user.is_private(&target)).then_some(target));
    }
}

fn comes_along(Setting { key, value, .. }: &Setting) -> bool {
    let is_listed = |own: &&str| if own.ends_with('.') { key.starts_with(own) } else { key == own };
    HARMLESS.iter().any(is_listed) && (key.starts_with("user.") || is_harmless("", value))
}

/// One setting, as git's files have it.
fn entry(key: &str, value: &str) -> String {
    let quoted =
        |text: &str| format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n"));
    let (head, name) = key.rsplit_once('.').unwrap_or((key, ""));
    let section = match head.split_once('.') {
        Some((section, subsection)) => format!("{section} {}", quoted(subsection)),
        None => head.to_owned(),
    };
    format!("[{section}]\n\t{name} = {}\n", quoted(value))
}
