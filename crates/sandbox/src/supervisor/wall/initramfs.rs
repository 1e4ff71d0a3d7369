//! A VM's first file system, as the kernel's "newc" archive.

use std::fs::File;
use std::io::{self, BufWriter, Read, Write};
use std::path::{Path, PathBuf};

use super::own_binary::{OWN_FOLDER, OwnBinary};

const FOLDER: u32 = 0o040_755;
const PROGRAM: u32 = 0o100_755;

/// Writes the archive. Each module's name starts with its place in the order of loading.
pub(super) fn write(path: &Path, binary: &OwnBinary, modules: &[PathBuf]) -> io::Result<()> {
    let mut out = BufWriter::new(File::create(path)?);
    for folder in [OWN_FOLDER, "/modules", "/dev", "/proc", "/live", "/sys", "/sys/root"] {
        entry(&mut out, folder, FOLDER, 0, io::empty())?;
    }
    let binary =
        binary.files.iter().map(|file| (format!("{OWN_FOLDER}/{}", file.name), &file.real, file.size));
    let modules = modules.iter().zip(100..).map(|(file, place)| {
        (format!("/modules/{place}-{}", file.file_name().unwrap_or_default().display()), file, u64::MAX)
    });
    for (name, real, most) in binary.chain(modules) {
        let file = File::open(real)?;
        let size = file.metadata()?.len().min(most);
        entry(&mut out, &name, PROGRAM, size, file.take(size))?;
    }
    entry(&mut out, "TRAILER!!!", 0, 0, io::empty())?;
    out.flush()
}

fn entry(out: &mut impl Write, name: &str, mode: u32, size: u64, mut content: impl Read) -> io::Result<()> {
    let padding = |length: u64| vec![0; (length.next_multiple_of(4) - length) as usize];
    let fields = [0, mode.into(), 0, 0, 1, 0, size, 0, 0, 0, 0, name.len() as u64 + 1, 0];
    let head = format!("070701{}{name}\0", fields.map(|field| format!("{field:08x}")).concat());
    out.write_all(&[head.as_bytes(), &padding(head.len() as u64)].concat())?;
    io::copy(&mut content, out)?;
    out.write_all(&padding(size))
}
