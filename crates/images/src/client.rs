//! Runs one of the user's own package clients.

use std::io;
use std::process::{Command, Stdio};

/// Runs a client and gives its output. It starts in the root folder unless it has been given one, so that the
/// project's settings, which an agent may have written, have no say.
pub(crate) fn run(command: &mut Command) -> io::Result<String> {
    if command.get_current_dir().is_none() {
        command.current_dir("/");
    }
    let name = command.get_program().to_string_lossy().rsplit('/').next().unwrap_or_default().to_owned();
    tracing::debug!(client = %name, "running a package client");
    let output = command.stdin(Stdio::null()).stderr(Stdio::inherit()).output();
    let output = output.map_err(|error| io::Error::other(format!("cannot run {name}: {error}")))?;
    match output.status.success() {
        true => Ok(String::from_utf8_lossy(&output.stdout).into_owned()),
        false => Err(io::Error::other(format!("{name} ended with {}", output.status))),
    }
}
