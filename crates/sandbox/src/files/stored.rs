//! A manifest's two stored forms: a compact one for files, and JSON, which a helper answers with.
//!
//! Both lie in users' state folders, so neither may change, nor may the types that they are made of.

use std::borrow::Cow;
use std::ffi::OsString;
use std::io::{self};
use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::RawPath;
use super::facts::{Facts, FileKind, Known, Stamp, Time};
use super::folder::Files;
use super::lower::Lower;
use super::manifest::Manifest;

#[derive(Serialize, Deserialize)]
struct Compact<'a> {
    folders: Vec<(OsString, Cow<'a, Files>)>,
    lower: Option<(OsString, Option<u32>, Vec<OsString>)>,
    began: Time,
}

pub(super) fn save(value: &impl Serialize, file: &Path) -> io::Result<()> {
    std::fs::write(file, postcard::to_allocvec(value).map_err(io::Error::other)?)
}

pub(super) fn load<T: DeserializeOwned>(file: &Path) -> io::Result<T> {
    postcard::from_bytes(&std::fs::read(file)?).map_err(io::Error::other)
}

impl Manifest {
    /// Writes the compact form.
    pub fn save(&self, file: &Path) -> io::Result<()> {
        let folders = self.folders.iter().map(|(path, files)| (path.into(), Cow::Borrowed(files))).collect();
        let lower = self.lower.as_ref().map(|lower| lower.parts(|path| path.into()));
        let compact = Compact { folders, lower, began: self.began };
        save(&compact, file)
    }

    /// Reads what [`Self::save`] has written.
    pub fn load(file: &Path) -> io::Result<Self> {
        let Compact { folders, lower, began } = load(file)?;
        let folders = folders.into_iter().map(|(path, files)| (path.into(), files.into_owned())).collect();
        let lower = lower.map(|(folder, owner, covered)| {
            Lower::new(folder.as_ref(), owner, covered.into_iter().map(Into::into))
        });
        Ok(Self { folders, lower, began })
    }
}

/// A file as JSON has it. It is a list and has no names, since there may be millions.
#[derive(Serialize, Deserialize)]
struct Row(RawPath, FileKind, u32, u64, Option<Hex>, Time, Stamp, bool);

#[derive(Serialize, Deserialize)]
struct Hex(#[serde(with = "hex")] [u8; 32]);

#[derive(Serialize, Deserialize)]
struct Rows {
    files: Vec<Row>,
    lower: Option<(RawPath, Option<u32>, Vec<RawPath>)>,
}

impl Serialize for Manifest {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut files = Vec::new();
        for (folder, all) in &self.folders {
            files.extend(all.iter().map(|(name, known)| {
                let (path, Facts { kind, mode, size, hash, modified }) =
                    (RawPath(folder.join(name)), known.facts);
                Row(path, kind, mode, size, hash.map(Hex), modified, known.stamp, known.is_below)
            }));
        }
        let lower = self.lower.as_ref().map(|lower| lower.parts(|path| RawPath(path.to_owned())));
        Rows { files, lower }.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Manifest {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Rows { files, lower } = Rows::deserialize(deserializer)?;
        let lower = lower.map(|(folder, owner, covered)| {
            Lower::new(&folder.0, owner, covered.into_iter().map(|path| path.0))
        });
        let mut manifest = Self { lower, ..Self::default() };
        for Row(path, kind, mode, size, hash, modified, stamp, is_below) in files {
            let facts = Facts { kind, mode, size, hash: hash.map(|hash| hash.0), modified };
            manifest.insert(&path.0, Known { facts, stamp, is_below, source: None });
        }
        Ok(manifest)
    }
}
