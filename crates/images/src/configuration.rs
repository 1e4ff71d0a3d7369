//! The parts of an OCI image's configuration that a run uses.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// How an image's command is meant to be started.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Settings {
    pub user: Option<String>,
    pub env: Option<Vec<String>>,
    pub entrypoint: Option<Vec<String>>,
    pub cmd: Option<Vec<String>>,
    pub working_dir: Option<String>,
    pub shell: Option<Vec<String>>,
    pub healthcheck: Option<Check>,
    /// The keys are its `VOLUME`s.
    pub volumes: Option<BTreeMap<String, serde_json::Value>>,
    /// The instructions that a build on it starts with.
    pub on_build: Option<Vec<String>>,
}

/// An image's health check. Its times are in nanoseconds, and 0 stands for the default.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct Check {
    pub test: Option<Vec<String>>,
    pub interval: u64,
    pub timeout: u64,
    pub start_period: u64,
    pub retries: u64,
}

#[derive(Deserialize)]
pub(crate) struct Configuration {
    pub architecture: Option<String>,
    pub config: Option<Settings>,
}

/// This machine's architecture, by the name that OCI has for it.
pub(crate) fn architecture() -> &'static str {
    match std::env::consts::ARCH {
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        other => other,
    }
}
