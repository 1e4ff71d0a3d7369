//! The accounts of an image, or of a live host.

use std::fs::File;
use std::io::{self, Read};

use rustix::fs::{Mode, OFlags};

use crate::files::Layers;

/// A named pipe in a table's place must not hold its reader up.
const READING: OFlags = OFlags::RDONLY.union(OFlags::CLOEXEC).union(OFlags::NONBLOCK);

/// A user, as `/etc/passwd` and `/etc/group` have it.
pub struct Account {
    pub name: String,
    pub uid: u32,
    pub gid: u32,
    /// The other groups that list it.
    pub groups: Vec<u32>,
    pub home: String,
}

/// The lines of such a file, each cut at the colons.
fn table(file: io::Result<File>) -> Vec<Vec<String>> {
    let mut text = String::new();
    _ = file.and_then(|file| file.take(1 << 20).read_to_string(&mut text));
    text.lines().map(|line| line.split(':').map(str::to_owned).collect()).collect()
}

impl Account {
    /// Finds `USER[:GROUP]` in an image. A link in it leads only to other places in it.
    pub fn in_image(image: &Layers, written: &str) -> Result<Self, String> {
        Self::find(written, |path| image.open(path))
    }

    /// Finds `USER[:GROUP]` in this process's own root, which for an init is its host's.
    pub(crate) fn here(written: &str) -> Result<Self, String> {
        Self::find(written, |path| Ok(rustix::fs::open(path, READING, Mode::empty())?.into()))
    }

    /// `USER[:GROUP]`, each a name or a number. `root` and `agent` need no entry.
    fn find(written: &str, open: impl Fn(&str) -> io::Result<File>) -> Result<Self, String> {
        let (user, group) = written.split_once(':').unwrap_or((written, ""));
        let user = if user.is_empty() { "0" } else { user };
        let (users, groups) = (table(open("/etc/passwd")), table(open("/etc/group")));
        let is =
            |row: &&Vec<String>, word: &str| row.first().into_iter().chain(row.get(2)).any(|own| own == word);
        let number = |row: &Vec<String>, at: usize| row.get(at)?.parse::<u32>().ok();
        let row = users.iter().find(|row| is(row, user));
        let usual =
            [("root", 0), ("agent", 1000)].into_iter().find(|(name, _)| *name == user).map(|(_, id)| id);
        let uid = row.and_then(|row| number(row, 2)).or(user.parse().ok()).or(usual);
        let uid = uid.ok_or_else(|| format!("it has no user `{user}`"))?;
        let gid = match group {
            "" => row.and_then(|row| number(row, 3)).or(usual).unwrap_or(0),
            _ => (groups
                .iter()
                .find(|row| is(row, group))
                .and_then(|row| number(row, 2))
                .or(group.parse().ok()))
            .ok_or_else(|| format!("it has no group `{group}`"))?,
        };
        let name =
            row.and_then(|row| row.first()).map_or(if uid == 0 { "root" } else { user }, String::as_str);
        let lists_it =
            |row: &&Vec<String>| row.get(3).is_some_and(|all| all.split(',').any(|one| one == name));
        let home = row.and_then(|row| row.get(5)).filter(|home| home.starts_with('/'));
        Ok(Self {
            name: name.to_owned(),
            uid,
            gid,
            // As in OCI, a group that is named is the only one.
            groups: groups
                .iter()
                .filter(|row| group.is_empty() && lists_it(row))
                .filter_map(|row| number(row, 2))
                .collect(),
            home: home.map_or(if uid == 0 { "/root" } else { "/home/agent" }, String::as_str).to_owned(),
        })
    }
}
