//! A pod's first process: it gets the inputs, has a worker do the task, and sends back what there is.

use std::fs;
use std::io::{self, Read, Seek};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use control::Home;
use flate2::read::GzDecoder;
use rustix::process::{Pid, Signal};
use serde::{Deserialize, Serialize};

use super::archives;
use super::store::Transfers;
use crate::worker::{self, Worker};
use crate::{Order, Task};

/// The variable that holds a pod's [`Instructions`].
pub(super) const VARIABLE: &str = "PROOFRANGE_POD";

/// All that a pod is told. It comes in a Secret.
#[derive(Serialize, Deserialize)]
pub(super) struct Instructions {
    pub release: String,
    pub order: Order,
    pub root: PathBuf,
    pub digest: String,
    pub signing_key: String,
    /// This and the next two are signed addresses in the store.
    pub inputs: String,
    pub claim: String,
    pub results: String,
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
    let inputs = transfers
        .get(&instructions.inputs)?
        .ok_or_else(|| io::Error::other("its inputs are not in the store"))?;
    if archives::digest(&inputs)? != instructions.digest {
        return Err(io::Error::other("its inputs were changed in the store"));
    }
    tar::Archive::new(GzDecoder::new(inputs)).unpack(&instructions.root)?;
    // Kubernetes may start a Job's pod twice, or after the batch has given it up.
    if is_stopped.load(Ordering::SeqCst) || !transfers.claim(&instructions.claim)? {
        return Err(io::Error::other("it was stopped, or another pod has its run"));
    }
    let mut printed = tempfile::tempfile()?;
    let mut worker =
        Worker::start(&instructions.order, printed.try_clone()?, |command| _ = command.env_remove(VARIABLE))?;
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
    transfers.put(&instructions.results, &archives::pack_results(&home, &error, &output)?)
}
