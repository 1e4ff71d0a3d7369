//! What a worker is to do, and how one is started.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use contract::{Contract, LoadError, Overrides, Stage, Variant};
use control::{Home, Live};
use range::{Amounts, Identity};
use serde::{Deserialize, Serialize};

#[derive(Clone, Serialize, Deserialize)]
pub struct Order {
    pub id: String,
    pub file: PathBuf,
    pub variant: Variant,
    pub stage: String,
    /// For a run's bundle.
    pub out: Option<PathBuf>,
    pub task: Task,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Task {
    Run {
        share: Amounts,
        /// The fingerprint that the gate was opened for, if that was done elsewhere.
        cleared: Option<BTreeMap<String, String>>,
    },
    /// The worker prints it.
    Fingerprint,
    Check,
    Challenge {
        kinds: Vec<String>,
        retest: bool,
    },
}

impl Order {
    pub fn contract(&self, identity: &mut Identity) -> Result<Contract, LoadError> {
        let overrides = Overrides {
            stage: Stage::named(&self.stage),
            variant: self.variant.clone(),
            ..Overrides::default()
        };
        contract::load(&self.file, identity, &overrides)
    }

    pub fn is_in_a_pod(&self) -> bool {
        self.variant.contains_key("place")
    }
}

/// A `proofrange internal work`. It stops its run when its standard input ends, as that does if we die.
pub(crate) struct Worker {
    pub child: Child,
    errors: File,
}

impl Worker {
    pub fn start(order: &Order, stdout: File, prepare: impl FnOnce(&mut Command)) -> io::Result<Self> {
        let (errors, mut command) = (tempfile::tempfile()?, Command::new(std::env::current_exe()?));
        // In a group of its own, so that Ctrl-C is the batch's to act on.
        command
            .args(["internal", "work"])
            .stdin(Stdio::piped())
            .stdout(stdout)
            .stderr(errors.try_clone()?)
            .process_group(0);
        prepare(&mut command);
        let mut child = command.spawn()?;
        let line = serde_json::to_string(order)? + "\n";
        child.stdin.iter_mut().for_each(|input| _ = input.write_all(line.as_bytes()));
        Ok(Self { child, errors })
    }

    pub fn let_go(&mut self) {
        self.child.stdin = None;
    }

    /// Its error message, which may be empty, once it has ended, and `None` until then.
    pub fn last_words(&mut self) -> io::Result<Option<String>> {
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
