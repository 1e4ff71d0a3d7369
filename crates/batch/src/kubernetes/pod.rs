//! A pod's first process: it gets the inputs, has a worker do the task, and sends back what there is.

use std::fs;
use std::io::{self, Read, Seek};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use control::Home;
use flate2::read::GzDecoder;
use rustix::process::{Pid, Signal};
use serde::{Deserialize, Serialize};

use super::archives;
use super::job::{ADDRESSES, SECRETS};
use super::store::Addresses;
use super::transfers::{Failure, Transfers};
use crate::worker::{self, Worker};
use crate::{Order, Task};

/// The variable that holds a pod's [`Instructions`].
pub(super) const VARIABLE: &str = "PROOFRANGE_POD";

/// What a pod is told beside its addresses. It comes in a Secret.
#[derive(Serialize, Deserialize)]
pub(super) struct Instructions {
    pub release: String,
    pub order: Order,
    pub root: PathBuf,
    pub digest: String,
    pub signing_key: String,
}

/// Does something in the store. If the keys have expired, it waits for the batch to sign new addresses. With
/// `is_patient` it also outwaits a store that is down. The Job's deadline ends either wait.
fn in_the_store<T>(is_patient: bool, transfer: impl Fn(&Addresses) -> Result<T, Failure>) -> io::Result<T> {
    loop {
        match transfer(&serde_json::from_slice(&fs::read(Path::new(SECRETS).join(ADDRESSES))?)?) {
            Err(Failure::Expired) => {}
            Err(Failure::Passing(_)) if is_patient => {}
            other => return Ok(other?),
        }
        std::thread::sleep(Duration::from_secs(3));
    }
}

/// Is a pod's first process.
pub fn serve(mut home: Home) -> io::Result<()> {
    let is_stopped = Arc::new(AtomicBool::new(false));
    signal_hook::flag::register(signal_hook::consts::SIGTERM, is_stopped.clone())?;
    let instructions =
        std::env::var(VARIABLE).ok().and_then(|text| serde_json::from_str::<Instructions>(&text).ok());
    let instructions =
        instructions.filter(|instructions| instructions.release == range::VERSION).ok_or_else(|| {
            io::Error::other(format!(
                "this image has Proofrange {}, and takes orders only from a batch of that release",
                range::VERSION
            ))
        })?;
    home.create().map_err(io::Error::other)?;
    fs::create_dir_all(home.root().join("home"))?;
    fs::write(home.keys().join("signing.pem"), &instructions.signing_key)?;
    let transfers = Transfers::new()?;
    let inputs = in_the_store(false, |at| transfers.get(&at.inputs))?
        .ok_or_else(|| io::Error::other("its inputs are not in the store"))?;
    if archives::digest(&inputs)? != instructions.digest {
        return Err(io::Error::other("its inputs were changed in the store"));
    }
    tar::Archive::new(GzDecoder::new(inputs)).unpack(&instructions.root)?;
    // Kubernetes may start a Job's pod twice, or after the batch has given it up.
    if is_stopped.load(Ordering::SeqCst) || !in_the_store(false, |at| transfers.claim(&at.claim))? {
        return Err(io::Error::other("it was stopped, or another pod has its run"));
    }
    let mut printed = tempfile::tempfile()?;
    let mut worker = Worker::start(&instructions.order, printed.try_clone()?, |command| {
        _ = command.env_remove(VARIABLE).env_remove(ADDRESSES)
    })?;
    let error = loop {
        if let Some(words) = worker.try_error()? {
            break words;
        }
        if is_stopped.swap(false, Ordering::SeqCst) {
            match instructions.order.task {
                Task::Run { .. } => worker.stop(),
                _ => _ = rustix::process::kill_process(Pid::from_child(&worker.child), Signal::TERM),
            }
        }
        std::thread::sleep(Duration::from_millis(10));
    };
    worker::recover(&home, &instructions.order.id);
    let mut output = String::new();
    printed.rewind().and_then(|()| printed.read_to_string(&mut output))?;
    let results = archives::pack_results(&home, &error, &output)?;
    in_the_store(true, |at| transfers.put(&at.results, &results))
}
