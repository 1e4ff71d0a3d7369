//! This binary with its loader and libraries, so that it can run in a guest whose image has none of them.

use std::io;
use std::path::PathBuf;

use crate::error::{Setup, Step};
use crate::spec::View;

/// Where a host or a guest has this binary and its libraries.
pub(super) const OWN_FOLDER: &str = "/.runtime";

/// A guest's first process has this name, which must not give a quiet range away.
const BINARY: &str = "init";

pub(super) struct OwnBinary {
    pub files: Vec<Mapped>,
}

pub(super) struct Mapped {
    pub name: String,
    pub real: PathBuf,
    /// How much of it is ever loaded. Debugging data comes after.
    pub size: u64,
}

impl OwnBinary {
    pub fn of_this_process() -> io::Result<Self> {
        let (own, mut files) = (std::env::current_exe()?, Vec::<Mapped>::new());
        for line in std::fs::read_to_string("/proc/self/maps")?.lines() {
            let number = |text: &str| u64::from_str_radix(text, 16).ok();
            let read = || {
                let mut words = line.split_whitespace();
                let ((start, end), offset) = (words.next()?.split_once('-')?, words.nth(1)?);
                Some((
                    PathBuf::from(line.get(line.find('/')?..)?),
                    number(offset)? + number(end)? - number(start)?,
                ))
            };
            let Some((real, size)) = read() else { continue };
            let name = if real == own {
                BINARY.into()
            } else {
                real.file_name().unwrap_or_default().to_string_lossy().into_owned()
            };
            match files.iter_mut().find(|known| known.real == real) {
                Some(known) => known.size = known.size.max(size),
                None if name == BINARY || name.contains(".so") => files.push(Mapped { name, real, size }),
                None => {}
            }
        }
        Ok(Self { files })
    }

    pub fn show(&self, host: &mut View) {
        for file in &self.files {
            host.mount_at(&PathBuf::from(OWN_FOLDER).join(&file.name), file.real.clone());
        }
    }

    /// The words that start the binary. A library's file need not have the name that it is asked for by, so
    /// each is loaded beforehand.
    pub fn command(&self) -> Vec<String> {
        let paths = self
            .files
            .iter()
            .filter(|file| file.name != BINARY)
            .map(|file| format!("{OWN_FOLDER}/{}", file.name));
        let (mut words, libraries): (Vec<_>, Vec<_>) = paths.partition(|path| path.contains("/ld-"));
        if !words.is_empty() {
            words.extend(["--inhibit-cache".to_owned(), "--preload".to_owned(), libraries.join(":")]);
        }
        words.push(format!("{OWN_FOLDER}/{BINARY}"));
        words
    }
}

pub(super) fn find_own_binary() -> Setup<OwnBinary> {
    OwnBinary::of_this_process().step("find this binary's libraries")
}

/// Shows this binary in a host, whatever its image, and gives the words that start it.
pub fn show_own_binary(host: &mut View) -> Setup<Vec<String>> {
    let binary = find_own_binary()?;
    binary.show(host);
    Ok(binary.command())
}
