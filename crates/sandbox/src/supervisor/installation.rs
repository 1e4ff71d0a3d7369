//! Finds what a command needs from outside the system's folders, such as a venv or an nvm release.
//!
//! It only reads files. Nothing that it finds is run on this machine.

use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

use rustix::fs::{Access, access};

use crate::spec::{Item, View};

/// The parts of an interpreter's prefix or a venv. Its `etc`, which can hold tokens, is not among them.
const PREFIX_PARTS: &[&str] = &["bin", "lib", "lib64", "libexec", "include", "share", "pyvenv.cfg"];
const MAX_HOPS: usize = 16;

/// What a host's environment needs so that the programs that were found can run.
#[derive(Debug, Default)]
pub struct Installation {
    /// Folders for the front of the host's PATH.
    pub path: Vec<PathBuf>,
    /// Where `pip install --user` put the command's packages.
    pub python_user_base: Option<PathBuf>,
}

impl Installation {
    /// Looks each program up as the operator's shell would, and adds its installation to `view`.
    pub fn find<'a>(programs: impl IntoIterator<Item = &'a str>, view: &mut View) -> Self {
        Self::find_beside(programs, view, None)
    }

    /// The same for a host that has a copy of the folder `copied` at that path. Nothing in there is shown, and
    /// a relative path counts from there.
    pub fn find_beside<'a>(
        programs: impl IntoIterator<Item = &'a str>,
        view: &mut View,
        copied: Option<&Path>,
    ) -> Self {
        let mut finder =
            Finder { view, copied, home: std::env::home_dir().unwrap_or_default(), found: Self::default() };
        for program in programs {
            finder.program(program, MAX_HOPS);
        }
        finder.found
    }
}

struct Finder<'a> {
    view: &'a mut View,
    copied: Option<&'a Path>,
    home: PathBuf,
    found: Installation,
}

impl Finder<'_> {
    fn program(&mut self, program: &str, hops: usize) {
        if program.contains('/') {
            let file = crate::rooted(&self.copied.unwrap_or(Path::new("/")).join(program));
            if (program.starts_with('/') || self.copied.is_some()) && is_executable(&file) {
                self.file(&file, hops);
            }
        } else if let Some(file) = on_path(program) {
            let folder = file.parent().map(Path::to_owned).unwrap_or_default();
            let is_system = ["/usr/local/bin", "/usr/bin", "/bin", "/usr/sbin", "/sbin"]
                .iter()
                .any(|s| folder == Path::new(s));
            if !is_system && !self.found.path.contains(&folder) {
                self.found.path.push(folder);
            }
            self.file(&file, hops);
        }
    }

    fn file(&mut self, file: &Path, hops: usize) {
        // A host's own /workspace stands in for a folder of that name here.
        let is_own = ["/workspace", "/proc", "/dev", "/sys"].iter().any(|own| file.starts_with(own));
        let Some(hops) = hops.checked_sub(1).filter(|_| !is_own) else { return };
        let is_copied = self.copied.is_some_and(|copied| file.starts_with(copied));
        if !self.view.covers(file) && !is_copied {
            self.surroundings(file);
        }
        match fs::read_link(file) {
            Ok(target) => {
                let folder = file.parent().and_then(|folder| folder.canonicalize().ok()).unwrap_or_default();
                let target = crate::rooted(&folder.join(target));
                if !self.view.covers(file) && !is_copied {
                    self.view.add(file, Item::Link(target.clone()));
                }
                self.file(&target, hops);
            }
            Err(_) => {
                if !is_copied {
                    self.view.show(file, false);
                }
                if let Some(interpreter) = interpreter(file) {
                    self.user_packages(file, &interpreter);
                    self.program(&interpreter, hops);
                }
            }
        }
    }

    /// Shows the package, prefix or venv that the file belongs to.
    fn surroundings(&mut self, file: &Path) {
        let modules = file.ancestors().filter(|folder| folder.ends_with("node_modules")).last();
        if let Some(modules) = modules {
            // A global package holds its own dependencies; a project's lie beside it.
            let mut names = file.strip_prefix(modules).into_iter().flat_map(Path::iter);
            let global = modules.ends_with("lib/node_modules");
            let package = match names.next().filter(|_| global) {
                Some(scope) if scope.as_encoded_bytes().starts_with(b"@") => {
                    modules.join(scope).join(names.next().unwrap_or_default())
                }
                name => modules.iter().chain(name).collect(),
            };
            return self.view.show(&package, false);
        }
        let Some(prefix) = file.parent().filter(|bin| bin.ends_with("bin")).and_then(Path::parent) else {
            return;
        };
        let marks = ["pyvenv.cfg", "conda-meta", "bin/python3", "bin/node", "bin/ruby", "bin/java"];
        let is_shared = self.home.starts_with(prefix) || prefix == self.home.join(".local");
        if !is_shared && marks.iter().any(|mark| prefix.join(mark).exists()) {
            for part in PREFIX_PARTS {
                self.view.show(&prefix.join(part), false);
            }
        }
    }

    fn user_packages(&mut self, script: &Path, interpreter: &str) {
        let base = self.home.join(".local");
        if script.parent() != Some(&base.join("bin")) || !interpreter.contains("python") {
            return;
        }
        for version in fs::read_dir(base.join("lib")).into_iter().flatten().flatten() {
            if version.file_name().as_encoded_bytes().starts_with(b"python") {
                self.view.show(&version.path().join("site-packages"), false);
                self.found.python_user_base = Some(base.clone());
            }
        }
    }
}

/// Looks a program up on the operator's PATH.
pub fn on_path(program: &str) -> Option<PathBuf> {
    let path = std::env::var_os("PATH").filter(|_| !program.contains('/'))?;
    let mut folders = std::env::split_paths(&path).filter(|folder| folder.is_absolute());
    folders.find_map(|folder| {
        let file = crate::rooted(&folder.join(program));
        // A shim needs its version manager's whole home. Go to what it stands for, or past it.
        let file = if folder.ends_with("shims") { behind_shim(folder.parent()?, program)? } else { file };
        (is_executable(&file) && file.to_str().is_some()).then_some(file)
    })
}

/// The program that pyenv, rbenv or nodenv would choose.
fn behind_shim(root: &Path, program: &str) -> Option<PathBuf> {
    let managers = [
        ("pyenv", "PYENV_VERSION", ".python-version"),
        ("rbenv", "RBENV_VERSION", ".ruby-version"),
        ("nodenv", "NODENV_VERSION", ".node-version"),
    ];
    let root_name = root.file_name()?.to_str()?;
    let (_, variable, local) = managers.into_iter().find(|(name, ..)| root_name.ends_with(name))?;
    let here = std::env::current_dir().unwrap_or_default();
    let mut files = here.ancestors().map(|folder| folder.join(local)).chain([root.join("version")]);
    let wanted =
        std::env::var(variable).ok().or_else(|| files.find_map(|file| fs::read_to_string(file).ok()))?;
    let installed: Vec<String> = fs::read_dir(root.join("versions"))
        .ok()?
        .flatten()
        .filter_map(|e| e.file_name().into_string().ok())
        .collect();
    wanted.split([':', '\n', '\r', ' ']).find_map(|wanted| {
        let fits = |name: &&String| {
            name.strip_prefix(wanted).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
        };
        let newest = installed.iter().filter(fits).max_by_key(|name| (name.len(), *name))?;
        Some(root.join("versions").join(newest).join("bin").join(program)).filter(|file| is_executable(file))
    })
}

fn is_executable(file: &Path) -> bool {
    file.is_file() && access(file, Access::EXEC_OK).is_ok()
}

/// What a script's first line runs it with.
fn interpreter(script: &Path) -> Option<String> {
    let mut head = Vec::new();
    fs::File::open(script).ok()?.take(256).read_to_end(&mut head).ok()?;
    let line = head.strip_prefix(b"#!")?.split(|byte| *byte == b'\n').next()?;
    let mut words = str::from_utf8(line).ok()?.split_whitespace();
    match words.next()? {
        env if env.ends_with("/env") => words.find(|word| !word.starts_with('-') && !word.contains('=')),
        direct => Some(direct),
    }
    .map(str::to_owned)
}
