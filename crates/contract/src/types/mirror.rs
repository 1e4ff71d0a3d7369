//! What a mirror holds, and which package a request to it asks for.

use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize};

/// The package manager that a mirror serves.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Client {
    /// pip, and others that read PyPI's index.
    Pip,
    /// npm.
    Npm,
    /// Debian's apt.
    Apt,
}

/// One entry of a lock file.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Package {
    /// Its name, in the form that its index uses.
    pub name: String,
    /// Its exact version.
    pub version: String,
    /// Its marker and hashes for pip, or its integrity for npm.
    pub terms: String,
}

/// A service that holds what some lock files name, and nothing else.
#[derive(Debug, Serialize, Deserialize)]
pub struct Mirror {
    /// The package manager that it serves.
    pub client: Client,
    /// Its packages, sorted so that they can be searched.
    pub packages: Vec<Package>,
}

impl Client {
    /// Every client.
    pub const ALL: [Self; 3] = [Self::Pip, Self::Npm, Self::Apt];

    /// The contract's word for it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Pip => "pip",
            Self::Npm => "npm",
            Self::Apt => "apt",
        }
    }

    /// The one spelling of a package's name. To pip, `A.b` and `a-b` are the same.
    pub fn canonical(self, name: &str) -> String {
        let words = name.split(['-', '_', '.']).filter(|word| !word.is_empty());
        if self == Self::Pip { words.collect::<Vec<_>>().join("-").to_lowercase() } else { name.to_owned() }
    }

    /// The package that a GET of this path is about, if any.
    pub fn package_at(self, path: &str) -> Option<String> {
        let path = percent_decode_str(path).decode_utf8_lossy();
        let segments: Vec<&str> = path.split('/').filter(|segment| !segment.is_empty()).collect();
        // A lock file's address of a tarball may have another registry's prefix.
        let folder = segments.split(|segment| *segment == "-").next()?;
        Some(match (self, folder) {
            (Self::Pip, ["simple", name, ..]) => self.canonical(name),
            (Self::Apt, [.., file]) => file.strip_suffix(".deb")?.split('_').next()?.to_owned(),
            (Self::Npm, [.., scope, name]) if scope.starts_with('@') => format!("{scope}/{name}"),
            (Self::Npm, [.., name]) if folder.len() < segments.len() => (*name).to_owned(),
            (Self::Npm, [scope, name, _]) if scope.starts_with('@') => format!("{scope}/{name}"),
            (Self::Npm, [name, ..]) => (*name).to_owned(),
            _ => return None,
        })
    }
}

impl Mirror {
    /// The package that a GET of this path asks for, if no lock names it.
    pub fn lacks(&self, path: &str) -> Option<String> {
        let is_missing = |name: &String| self.packages.binary_search_by(|one| one.name.cmp(name)).is_err();
        self.client.package_at(path).filter(is_missing)
    }
}
