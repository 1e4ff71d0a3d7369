//! A bundle as one file: a gzipped tar of its own files, and of nothing else.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::Path;

use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;

use super::bundle::Bundle;
use crate::format::BLOBS;

/// How many times its own size an archive may unpack to, so that a small file cannot fill the disk. Real
/// evidence shrinks far less.
const MAX_GROWTH: u64 = 500;
/// Any archive may unpack to this much.
const ALWAYS_ROOM: u64 = 256 << 20;

impl Bundle {
    /// Writes the bundle as a gzipped tar.
    pub fn pack(&self, to: impl Write) -> io::Result<()> {
        let mut archive = tar::Builder::new(GzEncoder::new(to, Compression::default()));
        for name in BTreeSet::from_iter(self.names().map_err(io::Error::other)?) {
            let (file, mut header) = (self.open(&name)?, tar::Header::new_gnu());
            let size = file.metadata()?.len();
            header.set_size(size);
            header.set_mode(0o644);
            archive.append_data(&mut header, name, file.take(size))?;
        }
        archive.into_inner()?.finish()?.flush()
    }

    /// Unpacks a bundle into a temporary folder, which is removed when the bundle is dropped.
    pub fn unpack(file: &Path) -> io::Result<Self> {
        Self::unpack_in(file, &std::env::temp_dir())
    }

    /// Does what [`Self::unpack`] does, with the temporary folder under `parent`.
    pub fn unpack_in(file: &Path, parent: &Path) -> io::Result<Self> {
        let (folder, file) =
            (tempfile::Builder::new().prefix("proofrange-bundle-").tempdir_in(parent)?, File::open(file)?);
        let room = file.metadata()?.len().saturating_mul(MAX_GROWTH).max(ALWAYS_ROOM);
        fs::create_dir(folder.path().join(BLOBS))?;
        for entry in tar::Archive::new(GzDecoder::new(file).take(room)).entries()? {
            let mut entry = entry?;
            if entry.raw_file_position().saturating_add(entry.size()) > room {
                return Err(io::Error::other(format!(
                    "it unpacks to over {MAX_GROWTH} times its size; if you trust it, unpack it with tar"
                )));
            }
            let name = String::from_utf8_lossy(&entry.path_bytes()).trim_start_matches("./").to_owned();
            let own = name.strip_prefix("blobs/").unwrap_or(&name);
            match entry.header().entry_type() {
                tar::EntryType::Directory => {}
                tar::EntryType::Regular if !own.contains('/') => {
                    _ = io::copy(&mut entry, &mut File::create_new(folder.path().join(&name))?)?
                }
                _ => return Err(io::Error::other(format!("it holds {name}, which no bundle has"))),
            }
        }
        let mut bundle = Self::at(folder.path().to_owned());
        bundle.unpacked = Some(folder);
        Ok(bundle)
    }
}
