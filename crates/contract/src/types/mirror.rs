//! What a mirror holds, and which package a request to it asks for.

use percent_encoding::percent_decode_str;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Client {
    Pip,
    Npm,
    Apt,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Package {
    /// In the form that its index uses.
    pub name: String,
    pub version: String,
    /// For pip its marker and hashes, and for npm its integrity.
    pub terms: String,
}

#[derive(Debug)]
pub struct Mirror {
    pub client: Client,
    /// Sorted.
    pub packages: Vec<Package>,
}

impl Client {
    pub const ALL: [Self; 3] = [Self::Pip, Self::Npm, Self::Apt];

    pub fn name(self) -> &'static str {
        match self {
            Self::Pip => "pip",
            Self::Npm => "npm",
            Self::Apt => "apt",
        }
    }

    /// To pip, `A.b` and `a-b` are one name.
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
