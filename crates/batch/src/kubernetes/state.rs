//! Reads from a Job and its pod where it stands.

use std::collections::HashMap;

use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use serde_json::{Value, json};

/// How long a Job may have no pod, or a pod that has its node and cannot start.
const START_TIMEOUT_SECONDS: i64 = 45;
/// A container that waits for one of these reasons will never start.
const HOPELESS: [&str; 2] = ["InvalidImageName", "ErrImageNeverPull"];
/// With these words, a node or a registry only asks for patience.
const THROTTLED: [&str; 4] = ["qps exceeded", "toomanyrequests", "too many requests", "rate exceeded"];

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

/// A pod knows more than its Job, except that only the Job knows of a deadline that has passed.
pub(super) fn states_of(jobs: &[Job], pods: &[Pod]) -> HashMap<String, State> {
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

fn condition<'a>(object: &'a Value, kinds: &[&str], status: &str) -> Option<&'a Value> {
    let all = object.pointer("/status/conditions")?.as_array()?;
    all.iter().find(|one| kinds.contains(&text(one, "/type")) && text(one, "/status") == status)
}

/// The state of a Job, which counts only if the Job has no pod.
fn of_job(job: &Value) -> State {
    match condition(job, &["Failed", "FailureTarget", "Complete"], "True").map(|end| text(end, "/reason")) {
        Some("DeadlineExceeded") => State::Over(End::Deadline),
        Some(_) => State::Over(End::PodDeleted),
        None if is_long_past(job, "/metadata/creationTimestamp")
            && job.pointer("/status/active").is_none_or(|active| active == 0) =>
        {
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
    let is_late =
        condition(pod, &["PodScheduled"], "True").is_some_and(|own| is_long_past(own, "/lastTransitionTime"));
    let is_throttled =
        THROTTLED.iter().any(|words| container("waiting/message").to_lowercase().contains(words));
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
        _ if is_throttled => State::Going(Some("a pod waits for its turn to pull the image".to_owned())),
        _ if is_late && !["", "ContainerCreating"].contains(&waiting) => State::Stuck(why_waiting()),
        _ if is_late && !waiting.is_empty() => {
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
    fn a_pod_is_given_up_only_when_it_has_long_had_a_node_and_is_not_throttled() {
        let ago = |seconds| jiff::Timestamp::now() - jiff::SignedDuration::from_secs(seconds);
        let is_stuck = |on_its_node: i64, message: &str| {
            let waiting = json!({ "reason": "ErrImagePull", "message": message });
            let status = json!({
                "conditions": [{ "type": "PodScheduled", "status": "True", "lastTransitionTime": ago(on_its_node) }],
                "containerStatuses": [{ "state": { "waiting": waiting } }],
            });
            let pod = json!({ "metadata": { "creationTimestamp": ago(600) }, "status": status });
            matches!(of_pod(&pod), State::Stuck(_))
        };
        assert!(is_stuck(60, "not found"));
        assert!(!is_stuck(5, "not found"));
        assert!(!is_stuck(60, "Back-off pulling image: ErrImagePull: pull QPS exceeded"));
    }

    #[test]
    fn a_pod_says_why_it_ended_unless_its_job_passed_the_deadline() {
        assert_eq!(end_with("BackoffLimitExceeded"), End::Exited("Killed".to_owned()));
        assert_eq!(end_with("DeadlineExceeded"), End::Deadline);
    }
}
