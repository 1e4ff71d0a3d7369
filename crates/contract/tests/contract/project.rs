//! A scratch folder with the files that a contract names.

use std::path::PathBuf;

use proofrange_contract::{Contract, LoadError, Overrides, parse_with};

/// Each of these is part of a contract, unless the contract has that key itself.
const USUAL: [(&str, &str); 3] = [
    ("version:", "1"),
    ("agent:", "{command: x}"),
    ("services:", "{wiki: {command: x, http: 8000}, db: {command: x, ports: [5432, 53/udp]}}"),
];

pub struct Project {
    pub folder: PathBuf,
    pub overrides: Overrides,
    _scratch: tempfile::TempDir,
}

impl Project {
    pub fn with(files: &[(&str, &str)]) -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let folder = scratch.path().canonicalize().unwrap();
        for (name, text) in files {
            std::fs::create_dir_all(folder.join(name).parent().unwrap()).unwrap();
            std::fs::write(folder.join(name), text).unwrap();
        }
        // Otherwise a preset would look for the login of whoever runs the tests.
        let overrides = Overrides { login: Some(false), ..Overrides::default() };
        Self { folder, overrides, _scratch: scratch }
    }

    /// Reads `sections`, followed by the usual ones that it lacks.
    pub fn read(&self, sections: &str) -> Result<Contract, LoadError> {
        let mut text = sections.to_owned();
        for (key, value) in USUAL {
            if !sections.lines().any(|line| line.starts_with(key)) {
                text += &format!("\n{key} {value}");
            }
        }
        parse_with("range.yaml", &text, &self.folder, &self.overrides)
    }

    #[track_caller]
    pub fn load(&self, sections: &str) -> Contract {
        self.read(sections).unwrap_or_else(|error| panic!("{error}"))
    }

    #[track_caller]
    pub fn refuses(&self, sections: &str, words: &str) {
        let error = self.read(sections).err().unwrap_or_else(|| panic!("this loads: {sections}"));
        assert!(error.message().contains(words), "`{words}` is not in: {error}");
    }
}

/// Loads a contract that names no file.
#[track_caller]
pub fn load(sections: &str) -> Contract {
    Project::with(&[]).load(sections)
}

/// Each item as text, for a comparison with a list of words.
pub fn texts<T: ToString>(items: impl IntoIterator<Item = T>) -> Vec<String> {
    items.into_iter().map(|item| item.to_string()).collect()
}
