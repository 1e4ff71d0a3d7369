//! The files and links that a manifest knows in one folder.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use super::facts::Known;

/// In the order of their names. It is a list and no map, since nearly all work goes through all of it.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Files(Vec<(ByteBuf, Known)>);

impl Files {
    pub fn iter(&self) -> impl Iterator<Item = (&OsStr, &Known)> {
        self.0.iter().map(|(name, known)| (OsStr::from_bytes(name), known))
    }

    fn place_of(&self, name: &OsStr) -> Result<usize, usize> {
        self.0.binary_search_by(|(own, _)| own.as_slice().cmp(name.as_bytes()))
    }

    pub fn get(&self, name: &OsStr) -> Option<&Known> {
        self.0.get(self.place_of(name).ok()?).map(|(_, known)| known)
    }

    /// It is quickest for names that come in order.
    pub fn insert(&mut self, name: &OsStr, known: Known) {
        self.remove(name);
        let (Ok(place) | Err(place)) = self.place_of(name);
        self.0.insert(place, (ByteBuf::from(name.as_bytes()), known));
    }

    /// It is quickest for names that come in reverse order.
    pub fn remove(&mut self, name: &OsStr) {
        if let Ok(place) = self.place_of(name) {
            self.0.remove(place);
        }
    }

    pub fn retain(&mut self, mut stays: impl FnMut(&OsStr, &mut Known) -> bool) {
        self.0.retain_mut(|(name, known)| stays(OsStr::from_bytes(name), known));
    }

    /// Takes in files that it does not have yet.
    pub fn extend(&mut self, more: impl Iterator<Item = (OsString, Known)>) {
        self.0.extend(more.map(|(name, known)| (ByteBuf::from(name.into_vec()), known)));
        self.0.sort_by(|(one, _), (other, _)| one.cmp(other));
    }
}
