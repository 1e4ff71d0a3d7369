//! The process that carries out one order.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use control::{Home, Live};

use crate::Order;

/// A `proofrange internal work`. It stops its run when its standard input ends, which also happens if this
/// process dies.
pub(crate) struct Worker {
    pub child: Child,
    errors: File,
}

impl Worker {
    /// Starts a worker and sends it its order. `prepare` may change its environment first.
    pub fn start(order: &Order, stdout: File, prepare: impl FnOnce(&mut Command)) -> io::Result<Self> {
        let (errors, mut command) = (tempfile::tempfile()?, Command::new(std::env::current_exe()?));
        // It gets a process group of its own, so that Ctrl-C reaches only the batch.
        command
            .args(["internal", "work"])
            .stdin(Stdio::piped())
            .stdout(stdout)
            .stderr(errors.try_clone()?)
            .process_group(0);
        prepare(&mut command);
        let mut child = command.spawn()?;
        let line = serde_json::to_string(order)? + "\n";
        if let Some(input) = &mut child.stdin {
            _ = input.write_all(line.as_bytes());
        }
        Ok(Self { child, errors })
    }

    /// Ends the worker's input, which makes it stop its run.
    pub fn stop(&mut self) {
        self.child.stdin = None;
    }

    /// Gives `None` while the worker runs. Afterwards it gives its error message, which is empty if it
    /// succeeded.
    pub fn try_error(&mut self) -> io::Result<Option<String>> {
        let Some(status) = self.child.try_wait()? else { return Ok(None) };
        let mut said = Vec::new();
        self.errors.seek(io::SeekFrom::Start(self.errors.metadata()?.len().saturating_sub(4096)))?;
        self.errors.read_to_end(&mut said)?;
        let said = String::from_utf8_lossy(&said);
        Ok(Some(
            match format!("\n{said}")
                .split_once("\nerror: ")
                .filter(|_| status.code() == Some(evidence::Status::Error.code().into()))
            {
                Some((_, error)) => error.trim().to_owned(),
                None if status.success() => String::new(),
                None => format!("its supervisor ended with {status}"),
            },
        ))
    }
}

/// If the worker of this run was killed, runs its clean-up and seals its bundle. Should that fail, the
/// bundle is judged as it is, and the next command says why.
pub(crate) fn recover(home: &Home, id: &str) {
    if let Some(run) = Live::named(home, id) {
        _ = range::recover(&run, home, range::Death::Unexplained, true);
    }
}
