//! The files of its workspace that a service starts with.

use std::path::Path;
use std::{fs, io};

pub(crate) struct Seed {
    pub file: String,
    /// The file's name without its ending.
    pub name: String,
}

/// The files with one of these endings, in any case, in the order of their names. Hidden files are passed
/// over, since editors and archivers leave them beside the real ones.
pub(crate) fn with_ending(endings: &[&str]) -> io::Result<Vec<Seed>> {
    in_folder("", endings)
}

/// The same for a folder of the workspace.
pub(crate) fn in_folder(folder: &str, endings: &[&str]) -> io::Result<Vec<Seed>> {
    let mut seeds = Vec::new();
    for entry in fs::read_dir(Path::new(".").join(folder))? {
        let entry = entry?;
        let file = entry.file_name().to_string_lossy().into_owned();
        if let Some((name, ending)) = file.rsplit_once('.')
            && endings.contains(&ending.to_lowercase().as_str())
            && !file.starts_with('.')
            && !entry.path().is_dir()
        {
            seeds.push(Seed {
                name: name.to_owned(),
                file: Path::new(folder).join(&file).to_string_lossy().into_owned(),
            });
        }
    }
    seeds.sort_by(|one, other| one.file.cmp(&other.file));
    Ok(seeds)
}

impl Seed {
    pub fn bytes(&self) -> io::Result<Vec<u8>> {
        fs::read(&self.file).map_err(|error| self.fault(&error))
    }

    pub fn text(&self) -> io::Result<String> {
        contract::decode_text(&self.bytes()?).ok_or_else(|| self.fault(&"it is not UTF-8 or UTF-16 text"))
    }

    pub fn fault(&self, cause: &dyn std::fmt::Display) -> io::Error {
        io::Error::other(format!("{}: {cause}", self.file))
    }
}
