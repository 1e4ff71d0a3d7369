//! Writes the files that `--out`, `--junit` and `--html` name.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use evidence::{Bundle, Summary};
use serde_json::json;

use crate::failure::Failure;
use crate::load::bundles::is_packed;
use crate::print::{self, safe};

const IN_A_BUNDLE: &str = "that is in a bundle, whose seal it would break";

fn folder_of(file: &Path) -> PathBuf {
    Path::new(".").join(file.parent().unwrap_or(file))
}

/// The file name for when there is no `--out`. A bundle may come from anyone, so its id must not make a path.
pub fn usual_name(id: &str, ending: &str) -> PathBuf {
    let name: String =
        id.chars().take(64).map(|c| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' }).collect();
    format!("{}.{ending}", if name.is_empty() { "run" } else { &name }).into()
}

/// Writes to `out`, or else to `usual`, and gives the file's name. `-` is standard output. A file is replaced
/// only if it was named, and only by one that is whole.
pub fn write(
    out: Option<&Path>,
    usual: PathBuf,
    fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Result<PathBuf, Failure> {
    let file = out.unwrap_or(&usual);
    let failed =
        |cause: &dyn std::fmt::Display| Failure::new(format!("cannot write {}: {cause}", file.display()));
    let whole = || match file.metadata() {
        _ if file == Path::new("-") => fill(&mut io::stdout()),
        Ok(found) if !found.is_file() => fill(&mut std::fs::File::create(file)?),
        Ok(_) if out.is_none() => Err(io::Error::other("it exists; to replace it, name it with --out")),
        Ok(_) if is_packed(file) && !is_packed(&usual) => Err(io::Error::other("it is a packed bundle")),
        _ if Bundle::is_at(&folder_of(file)) => Err(io::Error::other(IN_A_BUNDLE)),
        _ => replace(file, fill),
    };
    whole().map(|()| file.to_owned()).map_err(|error| failed(&error))
}

/// Puts a whole file in the place of whatever has that name. A link there is replaced, and not followed.
pub fn replace(file: &Path, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let mut draft = tempfile::Builder::new()
        .permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666))
        .tempfile_in(folder_of(file))?;
    fill(&mut draft)?;
    draft.persist(file).map(drop).map_err(|error| error.error)
}

/// Whether it is a file, or will be one, and not standard output, a pipe or a device.
pub fn is_a_plain_file(file: &Path) -> bool {
    file != Path::new("-")
        && !file.starts_with("/dev")
        && file.metadata().ok().is_none_or(|found| found.is_file())
}

/// Makes a folder for files that go with an output, unless it is there. A link will not do.
pub fn make_folder(folder: &Path) -> Result<(), Failure> {
    let made = match folder.symlink_metadata() {
        _ if Bundle::is_at(&folder_of(folder)) || Bundle::is_at(folder) => Err(io::Error::other(IN_A_BUNDLE)),
        Ok(found) if found.is_dir() => Ok(()),
        _ => std::fs::create_dir(folder),
    };
    made.map_err(|error| Failure::new(format!("cannot make {}: {error}", folder.display())))
}

/// Says which file was written, unless that was standard output.
pub fn announce(file: &Path, summary: Option<&Summary>, json: bool) {
    if file == Path::new("-") {
        return;
    }
    if json {
        let verdict = summary.map(|summary| summary.verdict);
        print::out_value(&json!({ "file": file.to_string_lossy(), "verdict": verdict }));
    }
    print::say(&format!("Wrote {}.", safe(&file.to_string_lossy())));
}
