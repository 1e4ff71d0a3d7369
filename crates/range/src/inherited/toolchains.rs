//! What the user's PATH offers: version managers, installations, folders of programs, and package caches.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use sandbox::{Installation, View, matching};

use super::inheritance::{Inheritance, User, is_the_systems};
use super::known_toolchains::{
    ABOVE_PACKAGES, MARKS_OF_A_PREFIX, NOTES_IN_A_PACKAGE, SETTINGS_OF_A_PREFIX, TOOLCHAINS, Toolchain,
};

/// The usual places that a variable moves, all together.
const BASE_FOLDERS: [(&str, &str); 3] =
    [(".cache", "XDG_CACHE_HOME"), (".config", "XDG_CONFIG_HOME"), (".local/share", "XDG_DATA_HOME")];
/// The interpreter of a project's venv may be on no PATH.
const INTERPRETERS_IN_A_PROJECT: [&str; 3] = [".venv/bin/python", "venv/bin/python", "env/bin/python"];

fn folder_in(variable: &str) -> Option<PathBuf> {
    let value = std::env::var(variable).ok()?;
    // GOPATH is a list, and packages go to its first folder.
    let first = Path::new(value.split(':').next()?);
    first.is_absolute().then(|| sandbox::rooted(first))
}

pub(super) fn add(found: &mut Inheritance, user: User<'_>, view: &mut View) {
    let path = std::env::var("PATH").unwrap_or_default();
    let path: Vec<PathBuf> = path
        .split(':')
        .filter(|folder| folder.starts_with('/'))
        .map(|folder| sandbox::rooted(folder.as_ref()))
        .collect();
    for toolchain in TOOLCHAINS {
        add_toolchain(found, toolchain, user, &path, view);
    }
    for variable in ["JAVA_HOME", "GOROOT", "MAVEN_HOME"] {
        if let Some(prefix) = folder_in(variable) {
            add_prefix(found, &prefix, user, view);
        }
    }
    if let Some(base) = folder_in("CONDA_EXE").as_deref().and_then(|program| program.ancestors().nth(2)) {
        add_prefix(found, base, user, view);
    }
    for folder in &path {
        let offered = add_folder(found, folder, user, view).filter(|folder| !found.path.contains(folder));
        found.program_folders.extend(
            offered
                .iter()
                .filter_map(|folder| folder.canonicalize().ok())
                .filter(|real| !is_the_systems(real) && !user.is_in_project(real)),
        );
        found.path.extend(offered);
    }
    Installation::find_beside(INTERPRETERS_IN_A_PROJECT, view, user.project);
    let variables = super::variables::of_the_user(&mut found.remarks);
    remark_on_missing_code(found, &variables, user, view);
    found.env.extend(variables);
    // mise asks before it reads a project's settings, and keeps the answer where the host does not look.
    if let Some(project) = user.project.filter(|_| path.iter().any(|folder| folder.join("mise").exists())) {
        found.env.insert("MISE_TRUSTED_CONFIG_PATHS".to_owned(), project.to_string_lossy().into_owned());
    }
    found.caches.sort();
    found.caches.dedup_by(|inner, outer| inner.starts_with(outer));
    let notes = Vec::from_iter(
        view.shown_beside_the_system().chain(found.caches.iter().map(PathBuf::as_path)).flat_map(notes_under),
    );
    found.logins.extend(notes);
}

fn notes_under(shown: &Path) -> Vec<PathBuf> {
    // What is shown may be a package, or a whole `node_modules`.
    let above = shown.ancestors().find(|folder| folder.ends_with("node_modules")).and_then(Path::parent);
    let (top, ways) = above.map_or((shown, ABOVE_PACKAGES), |above| (above, &[""]));
    ways.iter().flat_map(|way| matching(top, &format!("{way}/{NOTES_IN_A_PACKAGE}"))).collect()
}

/// Without the code that a search path names, a test may run other code, and pass.
fn remark_on_missing_code(
    found: &mut Inheritance,
    variables: &BTreeMap<String, String>,
    user: User<'_>,
    view: &View,
) {
    let search_paths = variables.iter().filter(|(name, _)| name.ends_with("PATH") || *name == "RUBYLIB");
    let mut lists =
        Vec::from_iter(search_paths.map(|(name, value)| (format!("${name}"), value.replace(':', "\n"))));
    // An editable install is a line in such a file.
    let venv = variables.get("VIRTUAL_ENV").map(Path::new);
    for file in venv.iter().flat_map(|venv| matching(venv, "lib/python*/site-packages/*")) {
        if file.extension().is_some_and(|ending| ending == "pth") {
            lists.push(("your venv".to_owned(), std::fs::read_to_string(file).unwrap_or_default()));
        }
    }
    for (source, list) in lists {
        let is_missing = |path: &&Path| {
            path.is_absolute()
                && path.exists()
                && !view.covers(path)
                && !user.is_in_project(path)
                && !user.mounts.iter().any(|mount| path.starts_with(mount))
        };
        for path in list.lines().map(Path::new).filter(is_missing) {
            found
                .remarks
                .push(format!("{source} names {}, which is not inside; --mount shows it", path.display()));
        }
    }
}

fn add_toolchain(
    found: &mut Inheritance,
    toolchain: &Toolchain,
    user: User<'_>,
    path: &[PathBuf],
    view: &mut View,
) {
    let usual = sandbox::rooted(&user.home.join(toolchain.usual));
    let moved_with_its_base = || {
        BASE_FOLDERS.iter().find_map(|(base, variable)| {
            let rest = Path::new(toolchain.usual).strip_prefix(base).ok()?;
            Some(folder_in(variable)?.join(rest))
        })
    };
    let moved =
        (!toolchain.variable.is_empty()).then(|| folder_in(toolchain.variable).or_else(moved_with_its_base));
    let root = moved.flatten().unwrap_or_else(|| usual.clone());
    let is_offered = || {
        path.iter().any(|folder| {
            (folder.starts_with(&root) && root != user.home)
                || toolchain.programs.iter().any(|program| folder.join(program).exists())
        })
    };
    if !root.is_dir() || !is_offered() {
        return;
    }
    let parts = |patterns: &[&str]| -> Vec<PathBuf> {
        patterns
            .iter()
            .flat_map(|pattern| matching(&root, pattern))
            .filter(|part| !user.is_private(part))
            .collect()
    };
    for part in parts(toolchain.shown) {
        view.show(&part, false);
    }
    for prefix in parts(toolchain.prefixes) {
        add_settings_of(found, &prefix);
    }
    found.caches.extend(parts(toolchain.caches));
    found.settings.extend(parts(toolchain.settings));
    found.logins.extend(parts(toolchain.logins));
    found.remotes.extend(parts(toolchain.remotes));
    if !toolchain.variable.is_empty() && (root != usual || std::env::var_os(toolchain.variable).is_some()) {
        found.env.insert(toolchain.variable.to_owned(), root.to_string_lossy().into_owned());
    }
}

fn add_settings_of(found: &mut Inheritance, prefix: &Path) {
    found.settings.extend(SETTINGS_OF_A_PREFIX.iter().flat_map(|pattern| matching(prefix, pattern)));
    found.remotes.extend(matching(prefix, "conda-meta/history"));
}

/// Shows the folder whole if it is an installation, and says whether it is.
fn add_prefix(found: &mut Inheritance, prefix: &Path, user: User<'_>, view: &mut View) -> bool {
    let is_one = MARKS_OF_A_PREFIX.iter().any(|mark| !matching(prefix, mark).is_empty())
        && !user.is_private(prefix)
        && prefix != user.home.join(".local");
    if is_one && !view.covers(prefix) {
        view.show(prefix, false);
        for inner in [prefix.to_owned()].into_iter().chain(matching(prefix, "envs/*")) {
            add_settings_of(found, &inner);
        }
    }
    is_one
}

/// Shows what a folder on the PATH needs. Gives the folder for the host's PATH, unless it is left out.
fn add_folder(found: &mut Inheritance, folder: &Path, user: User<'_>, view: &mut View) -> Option<PathBuf> {
    let real = folder.canonicalize().ok()?;
    let is_there =
        |folder: &Path| view.covers(folder) || found.caches.iter().any(|cache| folder.starts_with(cache));
    if is_there(folder) || user.is_in_project(folder) {
        return Some(folder.to_owned());
    } else if is_there(&real) {
        return Some(real);
    }
    let prefix = folder.parent()?;
    if add_prefix(found, prefix, user, view) {
        return Some(folder.to_owned());
    }
    // A folder of another name may hold anything, and one on a Windows drive holds nothing that runs here.
    let is_for_programs =
        ["bin", "sbin", ".bin"].iter().any(|name| folder.ends_with(name)) && !folder.starts_with("/mnt");
    if !is_for_programs || user.is_private(folder) {
        return None;
    }
    let programs = matching(folder, "*");
    Installation::find_beside(programs.iter().filter_map(|program| program.to_str()), view, user.project);
    view.show(folder, false);
    Some(folder.to_owned())
}
