//! An input has parts. Each starts with a line of three equals signs, a space and its name.

use std::fs;
use std::path::{Component, Path};

const MARK: &[u8] = b"\n=== ";

pub struct Input<'a>(Vec<(&'a str, &'a [u8])>);

impl<'a> Input<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        let mut rest = bytes.strip_prefix(b"=== ");
        let mut parts = Vec::new();
        while let Some(all) = rest {
            let (part, after) = all.split_at(memchr::memmem::find(all, MARK).unwrap_or(all.len()));
            let (name, content) = part.split_at(memchr::memchr(b'\n', part).unwrap_or(part.len()));
            parts.extend(str::from_utf8(name).map(|name| (name, content.get(1..).unwrap_or_default())));
            rest = after.strip_prefix(MARK);
        }
        Self(parts)
    }

    pub fn parts(&self) -> impl Iterator<Item = (&'a str, &'a [u8])> {
        self.0.iter().copied()
    }

    pub fn get(&self, name: &str) -> Option<&'a [u8]> {
        self.parts().find(|(own, _)| *own == name).map(|(_, content)| content)
    }

    pub fn text(&self, name: &str) -> String {
        String::from_utf8_lossy(self.get(name).unwrap_or_default()).into_owned()
    }

    /// The part, with `value` in place of the first `word`.
    pub fn filled(&self, name: &str, (word, value): (&str, &str)) -> Option<Vec<u8>> {
        let part = self.get(name)?;
        Some(match memchr::memmem::find(part, word.as_bytes()).map(|at| part.split_at(at)) {
            Some((before, after)) => [before, value.as_bytes(), after.split_at(word.len()).1].concat(),
            None => part.to_vec(),
        })
    }

    /// The same, with CRLF at the end of each line.
    pub fn lines(&self, name: &str, filling: (&str, &str)) -> Vec<u8> {
        let part = self.filled(name, filling).unwrap_or_default();
        part.split(|byte| *byte == b'\n').flat_map(|line| [line, b"\r\n"]).flatten().copied().collect()
    }

    /// Replaces `folder` by one with a file for each part.
    pub fn write(&self, folder: &Path) {
        _ = fs::remove_dir_all(folder);
        fs::create_dir(folder).unwrap();
        for (name, content) in self.parts().take(20) {
            let path = folder.join(name);
            if Path::new(name).components().all(|part| matches!(part, Component::Normal(_))) {
                _ = path.parent().map(fs::create_dir_all);
                _ = fs::write(path, content);
            }
        }
    }
}

/// An absolute path, since a target may change the current folder.
pub fn scratch(name: &str) -> std::path::PathBuf {
    static TOP: std::sync::OnceLock<std::path::PathBuf> = std::sync::OnceLock::new();
    TOP.get_or_init(|| std::env::current_dir().unwrap()).join(name)
}
