//! What a host sees of this machine's files.

use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::pattern::matching;

const SYSTEM: &[&str] = &["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/nix/store"];

/// What programs need from `/etc`, and that says nothing of this machine's users or network.
const ETC: &[&str] = &[
    "alternatives",
    "crypto-policies",
    "debian_version",
    "fonts",
    "inputrc",
    "ld.so.cache",
    "manpath.config",
    "ld.so.conf",
    "ld.so.conf.d",
    "magic",
    "mime.types",
    "os-release",
    "perl",
    "pki/tls/openssl.cnf",
    "protocols",
    "services",
    "ssl/openssl.cnf",
    "terminfo",
];
const ETC_PREFIXES: &[&str] = &["java", "ld-musl-", "python3"];

/// A folder or a plain file on this machine.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Source {
    /// With no links in it.
    pub real: PathBuf,
    /// The contract names it, so it is readable as the operator can read it, even when that is root.
    pub named: bool,
    /// A host sees it only through an overlay of its own, so the staging area lays none.
    pub is_a_layer: bool,
    /// A host writes to the folder itself.
    pub is_written: bool,
}

impl Source {
    pub fn read_only(real: PathBuf, named: bool) -> Self {
        Self { real, named, is_a_layer: false, is_written: false }
    }

    pub fn layer(real: PathBuf, named: bool) -> Self {
        Self { is_a_layer: true, ..Self::read_only(real, named) }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Item {
    Shown(Source),
    Link(PathBuf),
    Text(String),
    Bytes(Vec<u8>),
    /// Another file of the host, which is laid over one that is shown.
    Cover(PathBuf),
}

/// The read-only paths inside a host. None lies under another, unless it is a cover.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct View(pub(crate) Vec<(PathBuf, Item)>);

impl View {
    /// The `host` image: the system's folders, and the allow-list of `/etc`.
    pub fn system() -> Self {
        let mut view = Self::default();
        for path in SYSTEM.iter().map(Path::new) {
            match fs::read_link(path) {
                Ok(target) => view.add(path, Item::Link(target)),
                Err(_) => view.show(path, false),
            }
        }
        let entries = fs::read_dir("/etc").into_iter().flatten().flatten();
        let versioned = entries.filter_map(|entry| entry.file_name().into_string().ok());
        let versioned = versioned.filter(|name| ETC_PREFIXES.iter().any(|prefix| name.starts_with(prefix)));
        for name in ETC.iter().copied().map(str::to_owned).chain(versioned) {
            view.show(&Path::new("/etc").join(name), false);
        }
        view
    }

    /// Shows a folder or file that the contract names, at its own path.
    pub fn mount(&mut self, path: &Path) {
        self.show(path, true);
    }

    /// Shows `real`, which has no links in it, at another path.
    pub fn mount_at(&mut self, path: &Path, real: PathBuf) {
        self.add(path, Item::Shown(Source::read_only(real, true)));
    }

    /// Makes a file, in place of any that would be shown there.
    pub fn write(&mut self, path: &str, text: String) {
        self.add(Path::new(path), Item::Text(text));
    }

    /// Does what [`Self::write`] does, for a file that is no text.
    pub fn write_bytes(&mut self, path: &Path, bytes: Vec<u8>) {
        self.add(path, Item::Bytes(bytes));
    }

    /// Lays the host's file `cover` over each plain file that fits one of `patterns`, under any folder that
    /// is shown. The patterns are those of [`matching`].
    pub fn cover(&mut self, patterns: &[impl AsRef<str>], cover: &str) {
        let mut found = Vec::new();
        for (path, item) in &self.0 {
            let Item::Shown(Source { real, .. }) = item else { continue };
            // Most of what is shown are small parts of /etc, so one listing rules out nearly every pattern.
            let names =
                Vec::from_iter(fs::read_dir(real).into_iter().flatten().flatten().map(|own| own.file_name()));
            let may_match = |pattern: &&str| {
                let first = pattern.trim_start_matches("./").split(['/', '*']).next().unwrap_or_default();
                names.iter().any(|name| name.as_encoded_bytes().starts_with(first.as_bytes()))
            };
            let all = patterns
                .iter()
                .map(AsRef::as_ref)
                .filter(may_match)
                .flat_map(|pattern| matching(real, pattern));
            let plain =
                all.filter(|file| file.is_file() && file.canonicalize().is_ok_and(|real| real == *file));
            found.extend(plain.filter_map(|file| Some(path.join(file.strip_prefix(real).ok()?))));
        }
        self.0.extend(found.into_iter().map(|path| (path, Item::Cover(cover.into()))));
    }

    /// Lays the host's file `cover` over the one at `path`, if there is one.
    pub fn cover_at(&mut self, path: &Path, cover: &str) {
        self.0.push((path.to_owned(), Item::Cover(cover.into())));
    }

    /// The places on this machine that the view shows.
    pub fn shown(&self) -> impl Iterator<Item = &Path> {
        self.sources().map(|source| source.real.as_path())
    }

    /// Those that are no part of the system's folders.
    pub fn shown_beside_the_system(&self) -> impl Iterator<Item = &Path> {
        self.shown().filter(|path| !SYSTEM.iter().chain(&["/etc"]).any(|system| path.starts_with(system)))
    }

    pub(crate) fn sources(&self) -> impl Iterator<Item = &Source> {
        self.0.iter().filter_map(|(_, item)| match item {
            Item::Shown(source) => Some(source),
            _ => None,
        })
    }

    /// Whether the path inside the host is read-only.
    pub fn covers(&self, path: &Path) -> bool {
        self.0.iter().any(|(shown, _)| path.starts_with(shown))
    }

    /// The text of a file that the view itself makes.
    pub fn text_of(&self, path: &Path) -> Option<&str> {
        self.0.iter().find_map(|(own, item)| match item {
            Item::Text(text) if own == path => Some(text.as_str()),
            _ => None,
        })
    }

    /// Whether the path is a file that the view itself makes.
    pub fn writes(&self, path: &Path) -> bool {
        self.text_of(path).is_some()
    }

    /// Whether the path is read-only by something that is shown at or under `top`.
    pub fn covers_from(&self, top: &Path, path: &Path) -> bool {
        self.0.iter().any(|(shown, _)| shown.starts_with(top) && path.starts_with(shown))
    }

    /// Shows a path as it is. It does nothing if the path is not there, or is neither a folder nor a plain
    /// file. If root runs the range, a host can read all of what is `named`, and of the rest what anyone may.
    pub fn show(&mut self, path: &Path, named: bool) {
        let Some(real) = path.canonicalize().ok().filter(|real| real.is_dir() || real.is_file()) else {
            return;
        };
        // A path that is already in view may be a link that leads out of it.
        let path = if self.covers(path) { real.clone() } else { path.to_owned() };
        if !self.covers(&path) {
            self.add(&path, Item::Shown(Source::read_only(real, named)));
        }
    }

    pub(crate) fn add(&mut self, path: &Path, item: Item) {
        self.0.retain(|(other, _)| !other.starts_with(path));
        if !self.covers(path) {
            self.0.push((path.to_owned(), item));
        }
    }
}
