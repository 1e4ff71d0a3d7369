//! The reviews, sign-offs and trials in the state folder. Only those under a trusted key count.

use std::fs::{self, DirBuilder};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use control::Home;
use evidence::{Keyring, PublicKey, Statement};

/// The folder of signed statements, with the keys that are trusted to sign them.
pub struct Statements {
    folder: PathBuf,
    keyring: Keyring,
    pub trusted: Vec<PublicKey>,
}

/// Only a folder that is not there is empty. One that cannot be read may hold a review or a finding.
fn list(folder: &Path) -> io::Result<Vec<PathBuf>> {
    match fs::read_dir(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
        entries => entries?.map(|entry| Ok(entry?.path())).collect(),
    }
}

impl Statements {
    /// Opens the statements of this state folder.
    pub fn of(home: &Home) -> io::Result<Self> {
        let keyring = Keyring::at(home.keys());
        Ok(Self { folder: home.statements(), trusted: keyring.trusted().map_err(io::Error::other)?, keyring })
    }

    /// Signs it, files it under the first seal that it names, and gives its file.
    pub fn add(&mut self, statement: &Statement) -> io::Result<PathBuf> {
        let key = self.keyring.signing_key().map_err(io::Error::other)?;
        self.trusted.push(key.public());
        self.file(&statement.sign(&key)?, statement)
    }

    /// Files one that was signed elsewhere, if its key is trusted.
    pub fn take(&self, bytes: &[u8]) -> io::Result<Statement> {
        let statement = Statement::open(bytes, &self.trusted).map_err(io::Error::other)?;
        self.file(bytes, &statement).map(|_| statement)
    }

    fn file(&self, bytes: &[u8], statement: &Statement) -> io::Result<PathBuf> {
        let seal =
            statement.seals.values().min().filter(|seal| seal.bytes().all(|byte| byte.is_ascii_hexdigit()));
        let folder = self.folder.join(seal.ok_or_else(|| io::Error::other("it names no seal"))?);
        DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
        let file = folder.join(format!("{}.json", evidence::digest(bytes)));
        fs::write(file.with_extension("draft"), bytes)?;
        fs::rename(file.with_extension("draft"), &file).map(|()| file)
    }

    /// Every statement, oldest first, and how many files do not verify.
    pub fn all(&self) -> (Vec<Statement>, usize) {
        let (mut all, mut flawed) = (Vec::new(), 0);
        let Ok(seals) = list(&self.folder) else { return (all, 1) };
        for seal in seals.iter().filter_map(|folder| folder.file_name()) {
            let (good, bad) = self.about(&seal.to_string_lossy());
            all.extend(good.into_iter().map(|(statement, _)| statement));
            flawed += bad;
        }
        all.sort_by_key(|statement| statement.time);
        (all, flawed)
    }

    /// The statements that are filed under this seal, oldest first and each with its file, and how many files
    /// there do not verify.
    pub fn about(&self, seal: &str) -> (Vec<(Statement, PathBuf)>, usize) {
        let Ok(files) = list(&self.folder.join(seal)) else { return (Vec::new(), 1) };
        let open = |file: PathBuf| {
            let statement = Statement::open(&fs::read(&file).ok()?, &self.trusted).ok()?;
            statement.seals.values().any(|named| named == seal).then_some((statement, file))
        };
        let opened: Vec<_> = files
            .into_iter()
            .filter(|file| file.extension().is_some_and(|end| end == "json"))
            .map(open)
            .collect();
        let flawed = opened.iter().filter(|one| one.is_none()).count();
        let mut good: Vec<_> = opened.into_iter().flatten().collect();
        good.sort_by_key(|(statement, _)| statement.time);
        (good, flawed)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn statements_that_cannot_be_listed_are_flawed_and_not_absent() {
        let folder = tempfile::tempdir().unwrap();
        let mut home = Home::at(folder.path()).unwrap();
        home.create().unwrap();
        let (statements, seal) = (Statements::of(&home).unwrap(), "ab".repeat(32));
        assert_eq!(statements.about(&seal).1, 0);
        fs::write(home.statements().join(&seal), "").unwrap();
        assert_eq!((statements.about(&seal).1, statements.all().1), (1, 1));
    }
}
