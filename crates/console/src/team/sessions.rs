//! Who has signed in. Each session is a file in the state folder, so that a restart ends none.

use std::path::PathBuf;
use std::time::Duration;
use std::{fs, io};

use evidence::{SignedIn, digest};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::secret;

pub(super) const LIFETIME: Duration = Duration::from_secs(12 * 3600);

#[derive(Serialize, Deserialize)]
pub(super) struct Session {
    pub name: String,
    pub person: SignedIn,
    /// The console that it is for, since another may serve the same state folder later.
    pub console: String,
    pub began: Timestamp,
}

/// A file is named by the digest of its cookie, so the folder holds nothing that would let anyone in.
pub(super) struct Sessions(pub PathBuf);

fn read(file: PathBuf) -> Option<Session> {
    let session: Session = serde_json::from_slice(&fs::read(file).ok()?).ok()?;
    (session.began.checked_add(LIFETIME).ok()? > Timestamp::now()).then_some(session)
}

impl Sessions {
    fn file(&self, cookie: &str) -> PathBuf {
        self.0.join(format!("{}.json", digest(cookie.as_bytes())))
    }

    /// Gives its cookie. Those that have run out are removed meanwhile.
    pub fn begin(&self, session: &Session) -> io::Result<String> {
        fs::create_dir_all(&self.0)?;
        let files = fs::read_dir(&self.0)?.flatten().map(|entry| entry.path());
        for file in files
            .filter(|file| file.extension().is_some_and(|end| end == "json") && read(file.clone()).is_none())
        {
            _ = fs::remove_file(file);
        }
        let cookie = secret::random()?;
        secret::store(&self.file(&cookie), &serde_json::to_string(session)?)?;
        Ok(cookie)
    }

    pub fn find(&self, cookie: &str) -> Option<Session> {
        read(self.file(cookie))
    }

    pub fn end(&self, cookie: &str) -> io::Result<()> {
        fs::remove_file(self.file(cookie))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_session_ends_with_its_time_or_a_sign_out() {
        let folder = tempfile::tempdir().unwrap();
        let sessions = Sessions(folder.path().to_owned());
        let begin = |age: Duration| {
            let person =
                SignedIn { issuer: String::new(), subject: String::new(), email: None, groups: Vec::new() };
            let began = Timestamp::now().checked_sub(age).unwrap();
            sessions.begin(&Session { name: String::new(), person, console: String::new(), began }).unwrap()
        };
        let (new, old) = (begin(LIFETIME / 2), begin(LIFETIME));
        assert_eq!(
            [&new, &old, "../other"].map(|cookie| sessions.find(cookie).is_some()),
            [true, false, false]
        );
        sessions.end(&new).unwrap();
        assert!(sessions.find(&new).is_none());
    }
}
