//! Reads the tables under `/proc`.

use std::path::Path;
use std::{fs, io};

/// Every process that `/proc` lists, but this one.
pub(crate) fn process_numbers() -> io::Result<Vec<i32>> {
    let own = rustix::process::getpid().as_raw_pid();
    let numbers =
        fs::read_dir("/proc")?.flatten().filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    Ok(numbers.filter(|pid| *pid != own).collect())
}

/// Reads a file that need not be UTF-8, since a process chooses its own name.
pub(crate) fn read_text(path: &Path) -> Option<String> {
    fs::read(path).ok().map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
}

/// Adds up the numbers on the lines called `names`.
pub(crate) fn sum(text: &str, names: &[&str]) -> u64 {
    let lines =
        text.split('\n').filter_map(|line| line.split_once(':')).filter(|(name, _)| names.contains(name));
    lines.filter_map(|(_, value)| value.split_whitespace().next()?.parse::<u64>().ok()).sum()
}
