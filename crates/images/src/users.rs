//! The accounts of an image.

use std::fs::File;
use std::io::Read;

use rustix::fs::{Mode, OFlags, ResolveFlags};

use crate::Unpacked;

pub struct Account {
    pub name: String,
    pub uid: u32,
    pub gid: u32,
    /// The other groups that list it.
    pub groups: Vec<u32>,
    pub home: String,
}

impl Unpacked {
    /// Its lines, each cut at the colons. A link in the image stays in the image.
    fn table(&self, path: &str) -> Vec<Vec<String>> {
        let (flags, mut text) = (OFlags::RDONLY | OFlags::CLOEXEC, String::new());
        let open =
            |root: File| Ok(rustix::fs::openat2(root, path, flags, Mode::empty(), ResolveFlags::IN_ROOT)?);
        _ = File::open(&self.root)
            .and_then(open)
            .and_then(|file| File::from(file).take(1 << 20).read_to_string(&mut text));
        text.lines().map(|line| line.split(':').map(str::to_owned).collect()).collect()
    }

    /// `USER[:GROUP]`, each a name or a number. `root` and `agent` need no entry.
    pub fn account(&self, written: &str) -> Result<Account, String> {
        let (user, group) = written.split_once(':').unwrap_or((written, ""));
        let user = if user.is_empty() { "0" } else { user };
        let (users, groups) = (self.table("etc/passwd"), self.table("etc/group"));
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
        Ok(Account {
            name: name.to_owned(),
            uid,
            gid,
            groups: groups.iter().filter(lists_it).filter_map(|row| number(row, 2)).collect(),
            home: home.map_or(if uid == 0 { "/root" } else { "/home/agent" }, String::as_str).to_owned(),
        })
    }
}
