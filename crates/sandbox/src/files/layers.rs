//! An image's layers on the disk, and what an overlay of them would show.

use std::fs::{self, File, Metadata};
use std::io;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};

use rustix::fs::{Mode, OFlags};
use serde::{Deserialize, Serialize};

use super::links::resolve;
use super::lower::OPAQUE;

/// Folders in the kernel's own form for an overlay, the lowest first. Their paths have no links.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Layers(pub Vec<PathBuf>);

impl Layers {
    /// These, and `top` over them.
    pub fn with(&self, top: PathBuf) -> Self {
        Self([self.0.clone(), vec![top]].concat())
    }

    /// The file or the folder that is seen at `path`. A link leads only to other places in the image.
    pub fn find(&self, path: impl AsRef<Path>) -> Option<PathBuf> {
        self.entry(&resolve(path.as_ref(), |step| fs::read_link(self.entry(step)?).ok())?)
    }

    /// Opens the file that is seen at `path`. A pipe there holds nobody up.
    pub fn open(&self, path: impl AsRef<Path>) -> io::Result<File> {
        let real = self.find(path).ok_or(io::ErrorKind::NotFound)?;
        Ok(rustix::fs::open(real, OFlags::RDONLY | OFlags::CLOEXEC | OFlags::NONBLOCK, Mode::empty())?.into())
    }

    /// Whether a folder is at `path`, and no link is on the way there.
    pub fn has_folder(&self, path: impl AsRef<Path>) -> bool {
        self.entry(path.as_ref()).is_some_and(|real| real.symlink_metadata().is_ok_and(|own| own.is_dir()))
    }

    fn entry(&self, path: &Path) -> Option<PathBuf> {
        // A folder is made of those in each layer, down to the first that hides the rest.
        let mut seen = Vec::from_iter(self.0.iter().rev().map(|layer| (layer.clone(), true)));
        for name in path.iter().skip(1) {
            let mut next = Vec::new();
            for real in seen.iter().filter(|(_, is_folder)| *is_folder).map(|(folder, _)| folder.join(name)) {
                let Ok(about) = real.symlink_metadata() else { continue };
                let hides_the_rest = !about.is_dir() || is_opaque(&real);
                if about.is_dir() || (next.is_empty() && !is_whiteout(&about)) {
                    next.push((real, about.is_dir()));
                }
                if hides_the_rest {
                    break;
                }
            }
            seen = next;
        }
        seen.into_iter().next().map(|(real, _)| real)
    }
}

fn is_whiteout(about: &Metadata) -> bool {
    about.file_type().is_char_device() && about.rdev() == 0
}

fn is_opaque(folder: &Path) -> bool {
    let mut mark = [0];
    rustix::fs::lgetxattr(folder, OPAQUE, &mut mark).is_ok() && mark == *b"y"
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn the_highest_layer_wins_and_no_link_leads_out_of_the_image() {
        let top = tempfile::tempdir().unwrap();
        let at = |path: &str| top.path().join(path);
        for file in
            ["0/etc/passwd", "0/etc/group", "1/etc/passwd", "0/was/a", "1/was", "0/new/old", "1/new/own"]
        {
            fs::create_dir_all(at(file).parent().unwrap()).unwrap();
            fs::write(at(file), "").unwrap();
        }
        rustix::fs::setxattr(at("1/new"), OPAQUE, b"y", rustix::fs::XattrFlags::empty()).unwrap();
        symlink("../../../etc", at("1/up")).unwrap();
        symlink("/round", at("1/round")).unwrap();
        let layers = Layers(vec![at("0"), at("1")]);
        for (path, found) in [
            ("/etc/passwd", Some("1/etc/passwd")),
            ("/up/group", Some("0/etc/group")),
            ("/up/hostname", None),
            ("/was/a", None),
            ("/new/own", Some("1/new/own")),
            ("/new/old", None),
            ("/round", None),
        ] {
            assert_eq!(layers.find(path), found.map(at), "{path}");
        }
        assert!(layers.has_folder("/etc") && !layers.has_folder("/up") && !layers.has_folder("/was"));
    }
}
