//! Stands for `cluster.rs` in a build without the feature `kubernetes`. Every way in is refused.

use std::path::Path;

use assurance::Report;
use batch::{Folder, Halt, Head, News, Plan, Site};
use contract::Kubernetes;
use control::Home;
use range::Refusal;

use crate::clearance::Trial;

/// This build can have no connection to a cluster, so the type has no value.
pub enum Cluster {}

fn refusal() -> Refusal {
    Refusal::new("this build of Proofrange has no support for Kubernetes")
        .help("build it with the Cargo feature `kubernetes`, which is on by default")
}

impl Cluster {
    pub fn connect(_: Option<Kubernetes>) -> Result<Self, Refusal> {
        Err(refusal())
    }

    pub fn site(&self) -> Site {
        match *self {}
    }

    pub fn place(&self) -> serde_json::Value {
        match *self {}
    }

    pub fn run_batch(
        self,
        _: &Plan,
        _: &Folder,
        _: &[String],
        _: &mut dyn FnMut(News<'_>),
    ) -> Result<Option<Halt>, Refusal> {
        match self {}
    }

    pub fn run_trial(self, _: &Plan, _: &Trial<'_>, _: &Home) -> Result<Vec<Report>, Refusal> {
        match self {}
    }
}

pub fn stop_batch(_: &Path, _: &Head) -> Result<(), Refusal> {
    Err(refusal())
}

pub fn serve_pod(_: Home) -> Result<(), Refusal> {
    Err(refusal())
}
