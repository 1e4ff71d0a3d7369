//! A cluster, as the place where a batch's runs happen.

use std::collections::{HashMap, HashSet};
use std::io;
use std::path::Path;
use std::time::{Duration, Instant};

use contract::Kubernetes;
use evidence::Keyring;
use range::Refusal;
use serde_json::{Value, json};

use super::archives::{self, Results};
use super::cluster::Cluster;
use super::job::Ticket;
use super::state::{End, State};
use super::store::Store;
use super::transfers::Failure;
use super::{job, pod};
use crate::{Ending, Folder, Head, Order, PODS_MARKER, Place, Plan, Task};

const POLL_INTERVAL: Duration = Duration::from_millis(500);
/// Each look lists every pod, so a large batch looks less often.
const INTERVAL_PER_POD: Duration = Duration::from_millis(10);
/// How long the cluster or the store may be out of reach before the batch gives up. It can be resumed.
const OUTAGE_TIMEOUT: Duration = Duration::from_secs(600);
/// How often the store's keys are read again. AWS's client renews temporary ones minutes before they expire.
const KEYS_INTERVAL: Duration = Duration::from_secs(20);

/// Starts a Job for each order, and collects what its pod sends back.
pub struct Remote<'a> {
    cluster: Cluster,
    settings: Kubernetes,
    plan: &'a Plan,
    folder: &'a Folder,
    store: Store,
    keys_due: Instant,
    /// Some Jobs may have addresses from other keys than today's.
    must_sign: bool,
    signing_key: String,
    /// What was uploaded for each cell.
    inputs: Vec<archives::Inputs>,
    /// Why these Jobs were not made, or were given up.
    failures: HashMap<String, String>,
    /// The remarks that the user has had already.
    told: HashSet<String>,
    last_answer: Instant,
    tasks_started: usize,
}

/// Deletes the Jobs of a batch whose own process has gone. Each pod seals and uploads its run, which a
/// resumed batch collects.
pub fn stop(folder: &Path, head: &Head) -> Result<(), Refusal> {
    let Some(site) = &head.kubernetes else { return Ok(()) };
    let cluster = Cluster::connect(Some(&site.namespace))?;
    if cluster.site != *site {
        return Err(Refusal::new(format!(
            "its pods are at {}, and your kubeconfig leads elsewhere",
            site.server
        )));
    }
    cluster.remove_all(&head.label())?;
    Ok(std::fs::remove_file(folder.join(PODS_MARKER))?)
}

impl<'a> Remote<'a> {
    /// Uploads the inputs. `tell` hears of each file that is left out.
    pub fn new(
        cluster: Cluster,
        settings: Kubernetes,
        plan: &'a Plan,
        folder: &'a Folder,
        tell: &mut dyn FnMut(String),
    ) -> Result<Self, Refusal> {
        let store = Store::open(&settings, &folder.head.label())?;
        let must_sign = !cluster.states(&folder.head.label())?.is_empty();
        // Pods seal with a key of their own, so that yours never leaves this machine.
        let keys = folder.home.keys().join("pods");
        let public = Keyring::at(keys.clone()).signing_key()?.public();
        Keyring::at(folder.home.keys()).trust(&public)?;
        std::fs::write(folder.path.join("key.pem"), public.to_pem())?;
        let (mut inputs, mut told) = (Vec::<archives::Inputs>::new(), HashSet::new());
        for contract in &plan.contracts {
            let (own, file, left_out) = archives::pack_inputs(contract, &folder.home)?;
            for line in left_out {
                if told.insert(line.clone()) {
                    tell(format!("not sent as it is: {line}"));
                }
            }
            if inputs.iter().all(|known| known.digest != own.digest) {
                store.put_inputs(&own.digest, &file).map_err(io::Error::from)?;
            }
            inputs.push(own);
        }
        let signing_key = std::fs::read_to_string(keys.join("signing.pem"))?;
        let (failures, last_answer) = (HashMap::new(), Instant::now());
        Ok(Self {
            cluster,
            settings,
            plan,
            folder,
            store,
            keys_due: Instant::now(),
            must_sign,
            signing_key,
            inputs,
            failures,
            told,
            last_answer,
            tasks_started: 0,
        })
    }

    fn name(&self, id: &str) -> String {
        format!(
            "proofrange-{}{}",
            self.folder.head.label(),
            id.strip_prefix(&self.folder.head.batch_id).unwrap_or(id)
        )
    }

    fn create(&self, cell: usize, order: Order) -> io::Result<()> {
        let (contract, inputs) =
            self.plan.contracts.get(cell).zip(self.inputs.get(cell)).ok_or(io::ErrorKind::NotFound)?;
        let (id, lasts) =
            (order.id.clone(), job::deadline(&self.settings, contract) + Duration::from_secs(600));
        let ticket = Ticket { id: id.clone(), digest: inputs.digest.clone(), lasts };
        let instructions = pod::Instructions {
            release: range::VERSION.to_owned(),
            order: Order { out: None, ..order },
            root: inputs.root.clone(),
            digest: inputs.digest.clone(),
            signing_key: self.signing_key.clone(),
        };
        let variables = inputs
            .variables
            .iter()
            .cloned()
            .chain([(pod::VARIABLE.to_owned(), json!(instructions).to_string()), self.addresses(&ticket)]);
        let job = job::job(
            &self.name(&id),
            &self.folder.head.label(),
            &ticket,
            &self.settings,
            contract,
            &inputs.root,
        );
        tracing::debug!(run = %id, job = %self.name(&id), "creating a Job");
        std::fs::write(self.folder.path.join(PODS_MARKER), "")?;
        self.cluster.create(job, variables.collect::<Value>())
    }

    /// The entry of a Job's Secret.
    fn addresses(&self, Ticket { id, digest, lasts }: &Ticket) -> (String, String) {
        (job::ADDRESSES.to_owned(), json!(self.store.addresses(id, digest, *lasts)).to_string())
    }

    /// Keeps the pods' addresses signed with keys that hold. It fails once no such keys can be had.
    fn mind_the_keys(&mut self, tell: &mut dyn FnMut(String)) -> io::Result<()> {
        if Instant::now() < self.keys_due {
            return Ok(());
        }
        self.keys_due = Instant::now() + KEYS_INTERVAL;
        match self.store.renew() {
            Ok(has_changed) => self.must_sign |= has_changed,
            Err(why) => self.tell_once(format!("cannot read the store's keys again: {why}"), tell),
        }
        if self.must_sign {
            match self.sign_again() {
                Ok(()) => self.must_sign = false,
                Err(error) => self.tell_once(format!("cannot give the pods new addresses: {error}"), tell),
            }
        }
        match matches!(self.store.probe(), Err(Failure::Expired)) {
            true => Err(io::Error::other(
                "the store's keys have expired. Get new ones and resume the batch; its pods keep their bundles until then",
            )),
            false => Ok(()),
        }
    }

    /// One Job that fails holds up no other.
    fn sign_again(&self) -> io::Result<()> {
        let sign = |(name, ticket): &(String, Ticket)| {
            self.cluster.change_secret(name, Value::from_iter([self.addresses(ticket)]))
        };
        Vec::from_iter(self.cluster.tickets(&self.folder.head.label())?.iter().map(sign))
            .into_iter()
            .collect()
    }

    /// Waits a moment, and gives those of these Jobs that are over, with what each sent back.
    fn collect(
        &mut self,
        ids: &[String],
        is_a_run: bool,
        tell: &mut dyn FnMut(String),
    ) -> io::Result<Vec<(Ending, Results)>> {
        std::thread::sleep(POLL_INTERVAL + INTERVAL_PER_POD * ids.len().min(500) as u32);
        self.mind_the_keys(tell)?;
        let mut ended = Vec::new();
        match self.look(ids, is_a_run, &mut ended, tell) {
            Ok(()) => self.last_answer = Instant::now(),
            Err(error) if self.last_answer.elapsed() > OUTAGE_TIMEOUT => return Err(error),
            Err(error) => self.tell_once(format!("{error}; trying again"), tell),
        }
        Ok(ended)
    }

    fn tell_once(&mut self, remark: String, tell: &mut dyn FnMut(String)) {
        if self.told.insert(remark.clone()) {
            tell(remark);
        }
    }

    fn look(
        &mut self,
        ids: &[String],
        is_a_run: bool,
        ended: &mut Vec<(Ending, Results)>,
        tell: &mut dyn FnMut(String),
    ) -> io::Result<()> {
        let mut states = self.cluster.states(&self.folder.head.label())?;
        for id in ids {
            let name = self.name(id);
            match states.remove(&name).unwrap_or(State::Over(End::JobDeleted)) {
                State::Going(None) => {}
                State::Going(Some(remark)) => self.tell_once(remark, tell),
                State::Stuck(why) => {
                    self.cluster.remove(&name);
                    self.failures.insert(id.clone(), why);
                }
                State::Over(end) => {
                    let why = end.to_string();
                    ended.push(self.fetch(id, is_a_run, self.failures.get(id).cloned().unwrap_or(why))?);
                    self.cluster.remove(&name);
                }
            }
        }
        Ok(())
    }

    fn fetch(&self, id: &str, is_a_run: bool, why: String) -> io::Result<(Ending, Results)> {
        let ending = |error, is_lost| Ending { id: id.to_owned(), error, is_lost };
        if let Some(file) = self.store.results(id)? {
            return Ok(
                match archives::unpack_results(file, &self.folder.path, &self.folder.home, |own| {
                    !is_a_run || own == id
                }) {
                    Ok(results) if results.error.is_empty() => (ending(why, false), results),
                    Ok(results) => (ending(results.error.clone(), false), results),
                    Err(error) => {
                        (ending(format!("its results cannot be unpacked: {error}"), true), Results::default())
                    }
                },
            );
        }
        let is_lost = self.store.was_claimed(id)?;
        Ok((
            ending(if is_lost { format!("{why}, and it sent no bundle") } else { why }, is_lost),
            Results::default(),
        ))
    }

    /// Has a pod do something other than a run for each of these cells, and waits for them all.
    pub fn ask(
        &mut self,
        tasks: Vec<(usize, Task)>,
        tell: &mut dyn FnMut(String),
    ) -> Result<Vec<Results>, Refusal> {
        let (mut all, turn) = (Vec::new(), jiff::Timestamp::now().as_second());
        for some in tasks.chunks(self.plan.batch.parallel) {
            let mut ids = Vec::new();
            for (cell, task) in some {
                self.tasks_started += 1;
                let id = format!("{}-{turn}-{}", self.folder.head.batch_id, self.tasks_started);
                self.start(
                    *cell,
                    self.plan
                        .order(*cell, &id, task.clone())
                        .ok_or(io::Error::from(io::ErrorKind::NotFound))?,
                );
                ids.push(id);
            }
            let (mut done, mut has_stopped) = (HashMap::new(), false);
            while done.len() < ids.len() {
                has_stopped = has_stopped || (self.folder.is_stopped() && self.stop().is_ok());
                let open: Vec<String> = ids.iter().filter(|id| !done.contains_key(*id)).cloned().collect();
                let ended = self.collect(&open, false, tell)?.into_iter();
                done.extend(
                    ended.map(|(Ending { id, error, .. }, results)| (id, Results { error, ..results })),
                );
            }
            all.extend(ids.iter().filter_map(|id| done.remove(id)));
            if has_stopped {
                break;
            }
        }
        all.resize_with(tasks.len(), || Results { error: "it was stopped".to_owned(), ..Results::default() });
        Ok(all)
    }
}

impl Drop for Remote<'_> {
    fn drop(&mut self) {
        let is_over =
            |states: HashMap<String, State>| states.values().all(|state| matches!(state, State::Over(_)));
        if self.cluster.states(&self.folder.head.label()).is_ok_and(is_over) {
            _ = std::fs::remove_file(self.folder.path.join(PODS_MARKER));
        }
    }
}

impl Place for Remote<'_> {
    fn start(&mut self, cell: usize, order: Order) {
        let id = order.id.clone();
        if let Err(error) = self.create(cell, order) {
            self.failures.insert(id, format!("cannot make its Job: {error}"));
        }
    }

    fn poll(&mut self, ids: &[String], tell: &mut dyn FnMut(String)) -> io::Result<Vec<Ending>> {
        Ok(self.collect(ids, true, tell)?.into_iter().map(|(ending, _)| ending).collect())
    }

    fn stop(&mut self) -> io::Result<()> {
        self.cluster.remove_all(&self.folder.head.label())
    }
}
