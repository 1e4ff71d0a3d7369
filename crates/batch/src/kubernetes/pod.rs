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

use super::parcel;
use super::store::Courier;
use crate::order::Worker;
use crate::{Order, Task};

pub(super) const VARIABLE: &str = "PROOFRANGE_POD";

/// It comes in a Secret.
#[derive(Serialize, Deserialize)]
pub(super) struct Letter {
    pub release: String,
    pub order: Order,
    pub root: PathBuf,
    pub digest: String,
    pub signing_key: String,
    /// Signed addresses.
    pub inputs: String,
    pub claim: String,
    pub results: String,
}

pub fn serve(mut home: Home) -> io::Result<()> {
    let is_stopped = Arc::new(AtomicBool::new(false));
    signal_hook::flag::register(signal_hook::consts::SIGTERM, is_stopped.clone())?;
    let letter = std::env::var(VARIABLE).ok().and_then(|text| serde_json::from_str::<Letter>(&text).ok());
    let letter = letter.filter(|letter| letter.release == range::VERSION).ok_or_else(|| {
        io::Error::other(format!(
            "this image has Proofrange {}, and takes orders only from a batch of that release",
            range::VERSION
        ))
    })?;
    home.create().map_err(io::Error::other)?;
    fs::create_dir_all(home.root().join("home"))?;
    fs::write(home.keys().join("signing.pem"), &letter.signing_key)?;
    let courier = Courier::new()?;
    let inputs =
        courier.get(&letter.inputs)?.ok_or_else(|| io::Error::other("its inputs are not in the store"))?;
    if parcel::digest(&inputs)? != letter.digest {
        return Err(io::Error::other("its inputs were changed in the store"));
    }
    tar::Archive::new(GzDecoder::new(inputs)).unpack(&letter.root)?;
    // Kubernetes may start a Job's pod twice, or after the batch has given it up.
    if is_stopped.load(Ordering::SeqCst) || !courier.claim(&letter.claim)? {
        return Err(io::Error::other("it was stopped, or another pod has its run"));
    }
    let mut printed = tempfile::tempfile()?;
    let mut worker =
        Worker::start(&letter.order, printed.try_clone()?, |command| _ = command.env_remove(VARIABLE))?;
    let error = loop {
        if let Some(words) = worker.last_words()? {
            break words;
        }
        if is_stopped.swap(false, Ordering::SeqCst) {
            match letter.order.task {
                Task::Run { .. } => worker.let_go(),
                _ => _ = rustix::process::kill_process(Pid::from_child(&worker.child), Signal::TERM),
            }
        }
        std::thread::sleep(Duration::from_millis(10));
    };
    crate::order::recover(&home, &letter.order.id);
    let mut output = String::new();
    printed.rewind().and_then(|()| printed.read_to_string(&mut output))?;
    courier.put(&letter.results, &parcel::pack_results(&home, &error, &output)?)
}
