//! The cluster's API.

use std::collections::HashMap;
use std::io;
use std::time::Duration;

use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::{Pod, Secret};
use kube::api::{DeleteParams, ListParams, Patch, PatchParams, PostParams};
use kube::{Api, Client, Config, ResourceExt};
use range::Refusal;
use serde_json::{Value, json};
use tokio::runtime::Runtime;

use super::cause::root_cause;
use super::job::{LABEL, Ticket};
use super::state::{State, states_of};
use crate::Site;

const API_TIMEOUT: Duration = Duration::from_secs(30);

/// A connection to one namespace of a cluster.
pub struct Cluster {
    pub site: Site,
    jobs: Api<Job>,
    pods: Api<Pod>,
    secrets: Api<Secret>,
    runtime: Runtime,
}

fn of_the_batch(label: &str) -> ListParams {
    ListParams::default().labels(&format!("{LABEL}={label}"))
}

impl Cluster {
    /// Connects by the user's kubeconfig and its current context.
    pub fn connect(namespace: Option<&str>) -> Result<Self, Refusal> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let refusal = |error: &dyn std::error::Error| {
            Refusal::new(format!("cannot use your kubeconfig: {}", root_cause(error)))
        };
        let config = runtime.block_on(Config::from_kubeconfig(&Default::default()));
        let config = config.or_else(|error| Config::incluster().map_err(|_| refusal(&error)))?;
        let namespace = namespace.unwrap_or(&config.default_namespace).to_owned();
        let site = Site { server: config.cluster_url.to_string(), namespace: namespace.clone() };
        let client = runtime.block_on(async { Client::try_from(config) }).map_err(|error| refusal(&error))?;
        let (jobs, pods) =
            (Api::namespaced(client.clone(), &namespace), Api::namespaced(client.clone(), &namespace));
        Ok(Self { site, jobs, pods, secrets: Api::namespaced(client, &namespace), runtime })
    }

    fn call<T>(&self, call: impl Future<Output = kube::Result<T>>) -> io::Result<T> {
        match self.runtime.block_on(async { tokio::time::timeout(API_TIMEOUT, call).await }) {
            Ok(Ok(answer)) => Ok(answer),
            Ok(Err(kube::Error::Api(status))) => {
                Err(io::Error::other(format!("the cluster answered: {}", status.message)))
            }
            Ok(Err(error)) => {
                Err(io::Error::other(format!("cannot reach {}: {}", self.site.server, root_cause(&error))))
            }
            Err(_) => Err(io::Error::other(format!("{} did not answer", self.site.server))),
        }
    }

    /// Creates a Job and its Secret. The Secret belongs to the Job, so the cluster removes the two together,
    /// whatever becomes of this process.
    pub(super) fn create(&self, job: Value, variables: Value) -> io::Result<()> {
        let job = self.call(self.jobs.create(&PostParams::default(), &serde_json::from_value(job)?))?;
        let owner =
            json!({ "apiVersion": "batch/v1", "kind": "Job", "name": job.name_any(), "uid": job.uid() });
        let metadata = json!({ "name": job.name_any(), "labels": job.labels(), "ownerReferences": [owner] });
        let secret = serde_json::from_value(json!({ "metadata": metadata, "stringData": variables }))?;
        self.call(self.secrets.create(&PostParams::default(), &secret))
            .map(drop)
            .inspect_err(|_| self.remove(&job.name_any()))
    }

    /// Changes some keys of a Job's Secret. Its pod sees that within a minute or two.
    pub(super) fn change_secret(&self, name: &str, values: Value) -> io::Result<()> {
        let patch = Patch::Merge(json!({ "stringData": values }));
        self.call(self.secrets.patch(name, &PatchParams::default(), &patch)).map(drop)
    }

    /// The ticket of each of a batch's Jobs, by the Job's name.
    pub(super) fn tickets(&self, label: &str) -> io::Result<Vec<(String, Ticket)>> {
        let jobs = self.call(self.jobs.list(&of_the_batch(label)))?;
        Ok(jobs.iter().filter_map(|job| Some((job.name_any(), Ticket::of(job.annotations())?))).collect())
    }

    /// Deletes a Job. If that fails, its time to live removes it later.
    pub(super) fn remove(&self, name: &str) {
        _ = self.call(self.jobs.delete(name, &DeleteParams::background()));
    }

    /// Deletes a batch's Jobs. It deletes the pods by name too, which sends each SIGTERM sooner than the
    /// garbage collector would.
    pub(super) fn remove_all(&self, label: &str) -> io::Result<()> {
        let own = of_the_batch(label);
        self.call(self.jobs.delete_collection(&DeleteParams::background(), &own))?;
        self.call(self.pods.delete_collection(&DeleteParams::default(), &own)).map(drop)
    }

    /// The state of each of a batch's Jobs, by the Job's name. A Job that is gone with its pod is not listed.
    pub(super) fn states(&self, label: &str) -> io::Result<HashMap<String, State>> {
        let own = of_the_batch(label);
        let (jobs, pods) = (self.call(self.jobs.list(&own))?, self.call(self.pods.list(&own))?);
        Ok(states_of(&jobs.items, &pods.items))
    }
}
