//! The cluster's API.

use std::collections::HashMap;
use std::io;
use std::time::Duration;

use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::{Pod, Secret};
use kube::api::{DeleteParams, ListParams, PostParams};
use kube::{Api, Client, Config, ResourceExt};
use range::Refusal;

use serde_json::{Value, json};
use tokio::runtime::Runtime;

use super::cause::root_cause;
use super::job::LABEL;
use crate::Site;

const API_TIMEOUT: Duration = Duration::from_secs(30);
/// How long a Job may have no pod, or a pod that cannot start.
const START_TIMEOUT_SECONDS: i64 = 45;
/// A container that waits for one of these reasons will never start.
const HOPELESS: [&str; 2] = ["InvalidImageName", "ErrImageNeverPull"];

/// A connection to one namespace of a cluster.
pub struct Cluster {
    pub site: Site,
    jobs: Api<Job>,
    pods: Api<Pod>,
    secrets: Api<Secret>,
    runtime: Runtime,
}

/// Where a Job stands.
pub(super) enum State {
    /// It runs, or may still start. The text says why it has not started, if that is worth telling.
    Going(Option<String>),
    /// It will not start, for this reason.
    Stuck(String),
    Over(End),
}

/// What the cluster knows of how a Job ended.
#[derive(Debug, PartialEq, thiserror::Error)]
pub(super) enum End {
    #[error("its pod passed its deadline")]
    Deadline,
    #[error("its Job was deleted")]
    JobDeleted,
    #[error("its pod was deleted")]
    PodDeleted,
    #[error("its pod's node does not answer")]
    NodeLost,
    #[error("its pod ended: {0}")]
    Exited(String),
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
        let secret = serde_json::from_value(
            json!({ "metadata": metadata, "immutable": true, "stringData": variables }),
        )?;
        self.call(self.secrets.create(&PostParams::default(), &secret))
            .map(drop)
            .inspect_err(|_| self.remove(&job.name_any()))
    }

    /// Deletes a Job. If that fails, its time to live removes it later.
    pub(super) fn remove(&self, name: &str) {
        _ = self.call(self.jobs.delete(name, &DeleteParams::background()));
    }

    /// Deletes a batch's Jobs. It deletes the pods by name too, which sends each SIGTERM sooner than the
    /// garbage collector would.
    pub(super) fn remove_all(&self, label: &str) -> io::Result<()> {
        let own = ListParams::default().labels(&format!("{LABEL}={label}"));
        self.call(self.jobs.delete_collection(&DeleteParams::background(), &own))?;
        self.call(self.pods.delete_collection(&DeleteParams::default(), &own)).map(drop)
    }

    /// The state of each of a batch's Jobs, by the Job's name. A Job that is gone with its pod is not listed.
    pub(super) fn states(&self, label: &str) -> io::Result<HashMap<String, State>> {
        let own = ListParams::default().labels(&format!("{LABEL}={label}"));
        let (jobs, pods) = (self.call(self.jobs.list(&own))?, self.call(self.pods.list(&own))?);
        Ok(states_of(&jobs.items, &pods.items))
    }
}

/// A pod knows more than its Job, except that only the Job knows of a deadline that has passed.
fn states_of(jobs: &[Job], pods: &[Pod]) -> HashMap<String, State> {
    let mut states: HashMap<_, _> = jobs.iter().map(|job| (job.name_any(), of_job(&json!(job)))).collect();
    for pod in pods {
        let name = pod.labels().get("batch.kubernetes.io/job-name").cloned().unwrap_or_default();
        let state = of_pod(&json!(pod));
        if !matches!((states.get(&name), &state), (Some(State::Over(End::Deadline)), State::Over(_))) {
            states.insert(name, state);
        }
    }
    states
}

fn text<'a>(object: &'a Value, pointer: &str) -> &'a str {
    object.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
}

fn is_long_past(object: &Value, pointer: &str) -> bool {
    let moment = text(object, pointer).parse::<jiff::Timestamp>();
    moment.is_ok_and(|moment| jiff::Timestamp::now().as_second() - moment.as_second() > START_TIMEOUT_SECONDS)
}

fn is_old(object: &Value) -> bool {
    is_long_past(object, "/metadata/creationTimestamp")
}

fn condition<'a>(object: &'a Value, kinds: &[&str], status: &str) -> Option<&'a Value> {
    let all = object.pointer("/status/conditions")?.as_array()?;
    all.iter().find(|one| kinds.contains(&text(one, "/type")) && text(one, "/status") == status)
}

/// The state of a Job, which counts only if the Job has no pod.
fn of_job(job: &Value) -> State {
    match condition(job, &["Failed", "FailureTarget", "Complete"], "True").map(|end| text(end, "/reason")) {
        Some("DeadlineExceeded") => State::Over(End::Deadline),
        Some(_) => State::Over(End::PodDeleted),
        None if is_old(job) && job.pointer("/status/active").is_none_or(|active| active == 0) => {
            State::Stuck(
                "the cluster made no pod for it; see the namespace's events, quota and pod security level"
                    .to_owned(),
            )
        }
        None => State::Going(None),
    }
}

fn of_pod(pod: &Value) -> State {
    let container = |rest: &str| text(pod, &format!("/status/containerStatuses/0/state/{rest}"));
    let (waiting, is_deleted) =
        (container("waiting/reason"), pod.pointer("/metadata/deletionTimestamp").is_some());
    let why_waiting = || format!("its pod cannot start: {waiting} {}", container("waiting/message"));
    match text(pod, "/status/phase") {
        "Succeeded" | "Failed" if is_deleted => State::Over(End::PodDeleted),
        "Succeeded" | "Failed" => {
            let words = [
                text(pod, "/status/message"),
                container("terminated/reason"),
                container("terminated/message"),
            ];
            State::Over(End::Exited(words.join(" ").trim().to_owned()))
        }
        // That time already includes the grace period. A pod on a dead node stays until someone removes it.
        _ if is_long_past(pod, "/metadata/deletionTimestamp") => State::Over(End::NodeLost),
        _ if is_deleted => State::Going(None),
        _ if HOPELESS.contains(&waiting) => State::Stuck(why_waiting()),
        _ if is_old(pod) && !["", "ContainerCreating"].contains(&waiting) => State::Stuck(why_waiting()),
        _ if is_old(pod) && !waiting.is_empty() => {
            State::Going(Some("a pod is slow to start; see the namespace's events".to_owned()))
        }
        _ => State::Going(
            condition(pod, &["PodScheduled"], "False")
                .map(|why| format!("a pod waits for a node: {}", text(why, "/message"))),
        ),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How the Job `a` ended, if it failed for `reason` and its pod was killed.
    fn end_with(reason: &str) -> End {
        let conditions = json!([{ "type": "Failed", "status": "True", "reason": reason }]);
        let job = json!({ "metadata": { "name": "a" }, "status": { "conditions": conditions } });
        let labels = json!({ "batch.kubernetes.io/job-name": "a" });
        let pod =
            json!({ "metadata": { "labels": labels }, "status": { "phase": "Failed", "message": "Killed" } });
        let (job, pod) = (serde_json::from_value(job).unwrap(), serde_json::from_value(pod).unwrap());
        let Some(State::Over(end)) = states_of(&[job], &[pod]).remove("a") else {
            unreachable!("it is over")
        };
        end
    }

    #[test]
    fn a_pod_says_why_it_ended_unless_its_job_passed_the_deadline() {
        assert_eq!(end_with("BackoffLimitExceeded"), End::Exited("Killed".to_owned()));
        assert_eq!(end_with("DeadlineExceeded"), End::Deadline);
    }
}
