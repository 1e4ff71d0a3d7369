//! The Job of one run.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use contract::{Contract, Kubernetes};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub(super) const LABEL: &str = "proofrange-batch";
/// A pod's state folder.
pub(super) const HOME: &str = "/var/lib/proofrange";
/// The key of a Job's Secret that has its pod's addresses in the store. It is also a file in `SECRETS`, which
/// follows the Secret while the pod runs.
pub(super) const ADDRESSES: &str = "PROOFRANGE_ADDRESSES";
/// Every host has a `/run` of its own, so none sees this.
pub(super) const SECRETS: &str = "/run/proofrange-pod";
const TICKET: &str = "proofrange-ticket";
const USER: u32 = 10001;
/// The memory for the supervisor, beside what the contract gives the range.
const OWN_MEMORY: u64 = 256 << 20;
const USUAL_MEMORY: u64 = 2 << 30;
const HOUR: Duration = Duration::from_secs(3600);

/// What a Job's addresses are signed from. It stands in the Job, so that a resumed batch can sign them again.
#[derive(Serialize, Deserialize)]
pub(super) struct Ticket {
    pub id: String,
    /// That of its inputs.
    pub digest: String,
    pub lasts: Duration,
}

impl Ticket {
    pub fn of(annotations: &BTreeMap<String, String>) -> Option<Self> {
        serde_json::from_str(annotations.get(TICKET)?).ok()
    }
}

/// How long a Job may take. Its time in the queue counts too.
pub(super) fn deadline(settings: &Kubernetes, contract: &Contract) -> Duration {
    settings.deadline.unwrap_or((contract.limits.time.unwrap_or_default() + HOUR).max(6 * HOUR))
}

/// What a check of the cluster vouches for, beside what the pod itself can see.
pub fn place(settings: &Kubernetes, site: &crate::Site) -> Value {
    json!({
        "server": site.server, "namespace": site.namespace, "image": settings.image,
        "runtime_class": settings.runtime_class, "node_selector": settings.node_selector,
    })
}

/// The manifest. The pod unpacks the inputs at `root`, where they lie on this machine, so that every path
/// means the same there.
pub(super) fn job(
    name: &str,
    label: &str,
    ticket: &Ticket,
    settings: &Kubernetes,
    contract: &Contract,
    root: &Path,
) -> Value {
    let labels = json!({ "app.kubernetes.io/name": "proofrange", LABEL: label });
    let mut folders = vec![root, Path::new(HOME), Path::new("/tmp"), Path::new("/var/tmp")];
    folders.sort();
    folders.dedup();
    let mounts = folders
        .iter()
        .enumerate()
        .map(|(at, path)| json!({ "name": format!("own-{at}"), "mountPath": path }))
        .chain([json!({ "name": "addresses", "mountPath": SECRETS, "readOnly": true })]);
    let addresses = json!({ "secretName": name, "items": [{ "key": ADDRESSES, "path": ADDRESSES }] });
    let volumes = (0..folders.len())
        .map(|at| json!({ "name": format!("own-{at}"), "emptyDir": {} }))
        .chain([json!({ "name": "addresses", "secret": addresses })]);
    let memory = settings
        .memory
        .or(contract.limits.memory.map(|own| own + OWN_MEMORY))
        .unwrap_or(USUAL_MEMORY)
        .to_string();
    let container = json!({
        "name": "run",
        "image": settings.image,
        "args": ["internal", "pod"],
        "env": [{ "name": "PROOFRANGE_HOME", "value": HOME }, { "name": "HOME", "value": format!("{HOME}/home") }],
        "envFrom": [{ "secretRef": { "name": name } }],
        "resources": { "requests": { "cpu": settings.cpu, "memory": memory }, "limits": { "memory": memory } },
        "volumeMounts": Value::from_iter(mounts),
        "terminationMessagePolicy": "FallbackToLogsOnError",
        // The usual profiles forbid a user namespace, and a masked /proc cannot be mounted again in one.
        "securityContext": {
            "allowPrivilegeEscalation": false,
            "capabilities": { "drop": ["ALL"] },
            "readOnlyRootFilesystem": true,
            "procMount": "Unmasked",
            "seccompProfile": { "type": "Unconfined" },
            "appArmorProfile": { "type": "Unconfined" },
        },
    });
    let pod = json!({
        "restartPolicy": "Never",
        "automountServiceAccountToken": false,
        "enableServiceLinks": false,
        "hostUsers": false,
        "securityContext": {
            "runAsNonRoot": true, "runAsUser": USER, "runAsGroup": USER,
            // A check's ICMP probe needs this for its control, which runs with no sandbox.
            "sysctls": [{ "name": "net.ipv4.ping_group_range", "value": format!("{USER} {USER}") }],
        },
        // This is the time to verify, seal and upload after SIGTERM.
        "terminationGracePeriodSeconds": 120,
        "runtimeClassName": settings.runtime_class,
        "nodeSelector": settings.node_selector,
        "imagePullSecrets": Value::from_iter(settings.pull_secret.iter().map(|name| json!({ "name": name }))),
        "containers": [container],
        "volumes": Value::from_iter(volumes),
    });
    json!({
        "metadata": { "name": name, "labels": labels, "annotations": { TICKET: json!(ticket).to_string() } },
        "spec": {
            "backoffLimit": 0,
            "podReplacementPolicy": "Failed",
            "activeDeadlineSeconds": deadline(settings, contract).as_secs().max(1),
            "ttlSecondsAfterFinished": 3600,
            "template": { "metadata": { "labels": labels }, "spec": pod },
        },
    })
}
