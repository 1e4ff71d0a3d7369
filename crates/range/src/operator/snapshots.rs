//! Carries out `snapshot`.

use std::sync::{Arc, Mutex};

use super::CLOSED;
use crate::host::hosts::Hosts;
use crate::host::launch::BuiltHost;
use crate::run::context::Run;
use crate::snapshot::Saver;
use crate::threads::lock;

/// It is open while the agent runs. Clones share it.
#[derive(Clone, Default)]
pub(crate) struct Snapshots(Arc<Mutex<Option<Saver>>>);

impl Snapshots {
    pub fn open(&self, run: &Run<'_>, hosts: &Hosts) {
        let each =
            |BuiltHost { plan, host }: &BuiltHost| (plan.spec.clone(), plan.base.clone(), host.clone());
        *lock(&self.0) = Some(Saver {
            run_id: run.spec.id.clone(),
            home: run.home.clone(),
            log: run.log.clone(),
            ids: hosts.ids.clone(),
            disk: hosts.disk.clone(),
            hosts: [&hosts.agent].into_iter().chain(&hosts.services).map(each).collect(),
            earlier: run.spec.snapshot.clone(),
        });
    }

    /// Gives its size.
    pub fn save(&self, name: &str) -> Result<u64, String> {
        lock(&self.0)
            .as_ref()
            .ok_or(CLOSED)?
            .save(name)
            .map(|saved| saved.size())
            .map_err(|error| error.to_string())
    }

    /// Waits for one that is being saved.
    pub fn close(&self) {
        lock(&self.0).take();
    }
}
