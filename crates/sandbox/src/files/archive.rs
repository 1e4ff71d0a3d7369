//! Reads a tar archive that may have come from anyone.

use std::cell::Cell;
use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};

/// For an entry's long name and attributes, which are read into memory whole.
const MAX_HEADER: u64 = 16 << 20;
const LEAST_PER_FILE: u64 = 4096;

/// A reader that fails once it has given more than the current entry may hold.
pub struct Rationed<'a> {
    source: &'a mut dyn Read,
    left: &'a Cell<u64>,
}

impl Read for Rationed<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.source.read(buffer)?;
        let left = self.left.get().checked_sub(length as u64);
        self.left.set(left.ok_or_else(|| io::Error::other("an entry's header is larger than 16 MiB"))?);
        Ok(length)
    }
}

/// Half of what is free under `folder`: the most that one image may take.
pub fn room_for_an_image(folder: &Path) -> io::Result<u64> {
    Ok(super::space::free_bytes(folder)? / 2)
}

/// Takes the size of one file from `room`, and fails if there is too little left.
pub fn take_room(room: &mut u64, size: u64) -> io::Result<()> {
    let left = room.checked_sub(size.max(LEAST_PER_FILE));
    *room = left.ok_or_else(|| {
        io::Error::new(io::ErrorKind::QuotaExceeded, "it would take over half of the free space")
    })?;
    Ok(())
}

/// Shows `visit` each entry, once its size has been taken from `room`.
pub fn each_entry(
    source: &mut dyn Read,
    room: &mut u64,
    mut visit: impl FnMut(tar::Entry<'_, Rationed<'_>>) -> io::Result<()>,
) -> io::Result<()> {
    let left = Cell::new(MAX_HEADER);
    for entry in tar::Archive::new(Rationed { source, left: &left }).entries()? {
        let entry = entry?;
        take_room(room, entry.size())?;
        left.set(MAX_HEADER + entry.size());
        visit(entry)?;
    }
    Ok(())
}

/// `path` as it stands under the root, where `..` leads no higher. No link is looked at.
pub fn rooted(path: &Path) -> PathBuf {
    let mut clean = PathBuf::from("/");
    for part in path.components() {
        match part {
            Component::Normal(name) => clean.push(name),
            Component::ParentDir => _ = clean.pop(),
            _ => {}
        }
    }
    clean
}

/// A layer is plain, or one or more frames of gzip or of zstd. Some of zstd's may be only notes.
pub fn decompressed<'a>(mut layer: impl io::BufRead + 'a) -> io::Result<Box<dyn Read + 'a>> {
    Ok(match layer.fill_buf()? {
        [0x1f, 0x8b, ..] => Box::new(flate2::bufread::MultiGzDecoder::new(layer)),
        [0x28, 0xb5, 0x2f, 0xfd, ..] => Box::new(zstd::stream::read::Decoder::with_buffer(layer)?),
        _ => Box::new(layer),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_zstd_layer_may_have_many_frames_and_notes_between_them() {
        let frame = |text: &str| zstd::encode_all(text.as_bytes(), 1).unwrap();
        let note = vec![0x50, 0x2a, 0x4d, 0x18, 2, 0, 0, 0, b'n', b'o'];
        let layer = [frame("one "), note.clone(), frame("two"), note].concat();
        assert_eq!(io::read_to_string(decompressed(&layer[..]).unwrap()).unwrap(), "one two");
    }
}
