//! This process's mount table.

use std::ffi::OsString;
use std::io;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

pub(crate) struct Mount {
    /// The folder of the file system that is mounted.
    pub root: PathBuf,
    pub point: PathBuf,
    pub kind: String,
    pub options: String,
    pub heeds_set_id: bool,
}

pub(crate) fn mounts() -> io::Result<Vec<Mount>> {
    Ok(mounts_in(&std::fs::read("/proc/self/mountinfo")?))
}

pub(crate) fn mounts_in(table: &[u8]) -> Vec<Mount> {
    table.split(|byte| *byte == b'\n').filter_map(parse).collect()
}

fn parse(line: &[u8]) -> Option<Mount> {
    let mut fields = line.split(|byte| *byte == b' ').skip(3);
    let (root, point) = (unescape(fields.next()?), unescape(fields.next()?));
    let heeds_set_id = !fields.next()?.split(|byte| *byte == b',').any(|flag| flag == b"nosuid");
    let mut rest =
        fields.skip_while(|field| *field != b"-").map(|field| String::from_utf8_lossy(field).into_owned());
    Some(Mount { root, point, kind: rest.nth(1)?, options: rest.nth(1)?, heeds_set_id })
}

/// The kernel writes a space, tab, newline or backslash as a backslash and three octal digits.
fn unescape(field: &[u8]) -> PathBuf {
    let mut pieces = field.split(|byte| *byte == b'\\');
    let mut path = pieces.next().unwrap_or_default().to_vec();
    for (digits, rest) in pieces.filter_map(|piece| piece.split_at_checked(3)) {
        path.extend(str::from_utf8(digits).ok().and_then(|digits| u8::from_str_radix(digits, 8).ok()));
        path.extend(rest);
    }
    OsString::from_vec(path).into()
}
