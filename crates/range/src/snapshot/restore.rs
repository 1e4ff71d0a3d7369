//! Starts a range's hosts from a snapshot.

use std::path::Path;
use std::{fs, io};

use contract::Contract;
use images::{Shelf, Unpacked};
use sandbox::{Layers, Manifest};

use super::stored::{SavedHost, Snapshot};

impl Snapshot {
    /// Refuses a contract with other hosts than were saved.
    pub(crate) fn check_fits(&self, contract: &Contract) -> io::Result<()> {
        let mut names = Vec::from_iter(contract.stations.iter().map(|station| station.name.as_str()));
        names.sort_unstable();
        if !self.hosts.keys().eq(&names) {
            let saved = Vec::from_iter(self.hosts.keys().map(String::as_str)).join(", ");
            return Err(
                self.unfit(&format!("has the hosts {saved}, and the contract has {}", names.join(", ")))
            );
        }
        let changed = contract.hosts().zip(&contract.stations).find(|(host, station)| {
            host.overlays() || self.host(station.name.as_str()).image.is_some() != host.image.is_some()
        });
        changed.map_or(Ok(()), |(_, station)| {
            Err(self.unfit(&format!("has another kind of host as `{}`", station.name)))
        })
    }

    fn unfit(&self, words: &str) -> io::Error {
        io::Error::other(format!("the snapshot `{}` {words}", self.name))
    }

    fn host(&self, name: &str) -> SavedHost {
        self.hosts.get(name).cloned().unwrap_or_default()
    }

    fn lay_on(&self, shelf: &Shelf, below: &Unpacked, id: &str) -> io::Result<Unpacked> {
        shelf.add_archives(below, &format!("snapshot {id}"), || Ok(vec![self.archive(id)]))
    }

    /// The image that the host stood on. A later pull or build of that name need not give the same files.
    pub(crate) fn base_of(&self, host: &str, shelf: &Shelf) -> io::Result<Unpacked> {
        let base = self.host(host).image.and_then(|image| shelf.whole(image));
        base.ok_or_else(|| self.unfit("stands on an image that this user's cache does not have"))
    }

    /// That image as it had become, with the host's workspace.
    pub(crate) fn image_of(&self, host: &str, image: Unpacked, shelf: &Shelf) -> io::Result<Unpacked> {
        let saved = self.host(host);
        saved
            .changes
            .iter()
            .chain(saved.folders.get("workspace"))
            .try_fold(image, |below, id| self.lay_on(shelf, &below, id))
    }

    /// Makes the host's own folders in `folder`, and gives what its workspace holds, if that was saved.
    pub(crate) fn fill(
        &self,
        host: &str,
        folder: &Path,
        shelf: &Shelf,
        room: u64,
    ) -> io::Result<Option<Manifest>> {
        let mut workspace = None;
        for (name, id) in &self.host(host).folders {
            let (layers, from) =
                (self.lay_on(shelf, &Unpacked::default(), id)?.layers, Path::new("/").join(name));
            let copied = sandbox::copy_from_image(&shelf.ids, &layers, &from, &folder.join(name), room)?;
            workspace = (name == "workspace").then_some(copied).or(workspace);
        }
        Ok(workspace)
    }

    /// Makes the volumes under `disk`, with their files' owners.
    pub(crate) fn fill_volumes(&self, disk: &Path, ids: &sandbox::Ids) -> io::Result<()> {
        let (Some(id), draft) = (&self.volumes, disk.join("saved")) else { return Ok(()) };
        let layer = sandbox::unpack(ids, &Layers::default(), &draft, vec![self.archive(id)])
            .map_err(io::Error::other)?;
        fs::rename(layer.join("volumes"), disk.join("volumes"))
    }
}
