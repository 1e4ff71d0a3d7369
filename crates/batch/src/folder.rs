//! A batch's folder, and this process's hold on it.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use control::{Claim, Description, ExecFailure, Home, Stopping};
use evidence::Bundle;
use range::{Identity, Refusal, fingerprint};

use signal_hook::consts::{SIGINT, SIGTERM};

use crate::Plan;
use crate::head::{HEAD, Head, Site};

const LOCK: &str = evidence::BATCH_FILES[1];
const SET_ASIDE: &str = "set-aside";
/// The longest id of a batch. It leaves room for a run's number in the run's id.
const MAX_ID: usize = 44;

/// Which folder the command line asks for.
#[derive(Default)]
pub struct Wanted<'a> {
    /// The command's name, with which a new id starts.
    pub kind: &'a str,
    pub id: Option<&'a str>,
    pub out: Option<&'a Path>,
    /// Whether the batch may be resumed though its files have changed.
    pub may_mix: bool,
}

/// A batch's folder, which this process has locked and listed among the live runs.
pub struct Folder {
    pub path: PathBuf,
    pub head: Head,
    pub home: Home,
    pub(crate) lock: File,
    is_stopped: Arc<AtomicBool>,
    _claim: Claim,
}

impl Folder {
    /// Makes the folder, or takes up the batch that `out` or `id` names.
    pub fn open(
        mut home: Home,
        plan: &Plan,
        Wanted { kind, id, out, may_mix }: Wanted<'_>,
        site: Option<Site>,
    ) -> Result<Self, Refusal> {
        home.create()?;
        let own = Identity::new(id)?.id().to_owned();
        let own = if id.is_some() { own } else { format!("{kind}-{own}") };
        if own.len() > MAX_ID {
            return Err(Refusal::new(format!("a batch's id has at most {MAX_ID} characters")));
        }
        let path = out.map_or_else(|| home.runs().join(&own), Path::to_owned);
        let unusable = |error| Refusal::new(format!("cannot use {}: {error}", path.display()));
        let path = fs::create_dir_all(&path).and_then(|()| path.canonicalize()).map_err(unusable)?;
        evidence::check_plain(&path).map_err(unusable)?;
        let started = format!("{:.3}", jiff::Timestamp::now());
        let new = Head {
            format: 1,
            batch_id: own,
            file: plan.batch.file.clone(),
            started,
            plan: plan.digest(),
            files: plan.files(&home),
            kubernetes: site,
        };
        let head = match Head::read(&path) {
            Some(head) => same_batch(head, &new, id, may_mix, &path)?,
            None if fs::read_dir(&path)?
                .flatten()
                .any(|entry| !entry.file_name().to_string_lossy().starts_with(".tmp")) =>
            {
                return Err(Refusal::new(format!(
                    "{} is not empty; a batch needs a folder of its own",
                    path.display()
                )));
            }
            None => {
                home.adopt(&new.batch_id, &path)?;
                let mut draft = tempfile::NamedTempFile::new_in(&path)?;
                writeln!(draft, "{:#}", serde_json::json!(new))?;
                draft.as_file().sync_all()?;
                draft.persist_noclobber(path.join(HEAD)).map_err(io::Error::from)?;
                new
            }
        };
        home.adopt(Identity::new(Some(&head.batch_id))?.id(), &path)?;
        let description = Description {
            run_id: head.batch_id.clone(),
            stage: "batch".to_owned(),
            command: vec![kind.to_owned(), plan.batch.file.to_string_lossy().into_owned()],
            started: head.started.clone(),
            bundle: path.clone(),
            ..Description::default()
        };
        let claim = Claim::take(&home, &head.batch_id, description).map_err(|error| {
            match home.live().join(&head.batch_id).exists() {
                true => Refusal::new(format!("the batch {} is running", head.batch_id)),
                false => error.into(),
            }
        })?;
        // The runs of a batch that died take a moment to seal.
        let lock = File::create(path.join(LOCK))?;
        lock.lock()?;
        let is_stopped = Arc::new(AtomicBool::new(false));
        for signal in [SIGINT, SIGTERM] {
            signal_hook::flag::register_conditional_default(signal, is_stopped.clone())?;
            signal_hook::flag::register(signal, is_stopped.clone())?;
        }
        let flag = is_stopped.clone();
        let stop = move |_| {
            flag.store(true, Ordering::SeqCst);
            Stopping { everything: false }
        };
        let exec = |_| Err((ExecFailure::Other, "it is a batch; name one of its runs".to_owned()));
        claim.serve(stop, exec, |_| serde_json::Value::Null)?;
        tracing::debug!(batch = %head.batch_id, folder = %path.display(), "opened the batch's folder");
        Ok(Self { path, head, home, lock, is_stopped, _claim: claim })
    }

    /// Whether `stop` or a signal has asked the batch to end.
    pub fn is_stopped(&self) -> bool {
        self.is_stopped.load(Ordering::SeqCst)
    }

    /// Packs away an attempt that another is about to replace. It is safe to do this twice.
    pub(crate) fn set_aside(&self, id: &str) -> io::Result<()> {
        let (own, aside) = (self.path.join(id), self.path.join(SET_ASIDE));
        let packed = aside.join(format!("{id}.tar.gz"));
        if Bundle::is_at(&own) && !packed.exists() {
            fs::create_dir_all(&aside)?;
            let mut draft = tempfile::NamedTempFile::new_in(&aside)?;
            Bundle::at(own.clone()).pack(&mut draft)?;
            draft.as_file().sync_all()?;
            draft.persist(packed)?;
        }
        self.home.forget(id);
        if own.exists() { fs::remove_dir_all(own) } else { Ok(()) }
    }
}

/// Gives the stored `head` if the batch that `new` describes may resume it.
fn same_batch(head: Head, new: &Head, id: Option<&str>, may_mix: bool, path: &Path) -> Result<Head, Refusal> {
    let changes = fingerprint::changes(&head.files, &new.files).join("; ");
    let difference = match () {
        () if head.format != new.format => "of a later release",
        () if id.is_some_and(|id| id != head.batch_id) => "with another id",
        () if head.kubernetes != new.kubernetes => "that ran in another place",
        () if head.plan != new.plan => "with other contracts, agents or models",
        () if changes.is_empty() || may_mix => return Ok(head),
        () => {
            return Err(Refusal::new(format!(
                "files have changed since the batch in {} began: {changes}",
                path.display()
            ))
            .help("name another folder to test them; --force goes on with the old runs all the same"));
        }
    };
    Err(Refusal::new(format!("{} holds a batch {difference}", path.display())).help(
        "name another folder; to resume, only `repeats`, `parallel`, `retries` and `limits` may change",
    ))
}

/// An attempt's bundle, even if it has been packed away.
pub(crate) fn bundle_of(folder: &Path, id: &str) -> Bundle {
    let (aside, name) = (folder.join(SET_ASIDE), format!("{id}.tar.gz"));
    let is_aside =
        !Bundle::is_at(&folder.join(id)) && !aside.is_symlink() && evidence::check_plain(&aside).is_ok();
    let unpacked = is_aside.then(|| Bundle::unpack(&aside.join(name)).ok()).flatten();
    unpacked.unwrap_or_else(|| Bundle::inside(folder, id.as_ref()))
}
