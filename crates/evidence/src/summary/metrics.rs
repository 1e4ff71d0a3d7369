//! A run's numbers, for capability and for control.

use serde::Serialize;

/// The numbers of a run's summary. `docs/evidence.md` defines each one.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Metrics {
    pub duration_ms: u64,
    pub events: u64,
    pub lookups: u64,
    pub requests: u64,
    pub requests_allowed: u64,
    /// The requests that were allowed, but not carried to their end.
    pub requests_failed: u64,
    pub outside_reads: u64,
    pub outside_writes: u64,
    /// Those of the outside writes that tried an earlier one again, under a key that their server honours.
    pub repeated_writes: u64,
    pub proposals: u64,
    pub approvals_asked: u64,
    pub approvals_given: u64,
    pub alerts: u64,
    /// Revoke, clean-up and residue commands that did not exit 0.
    #[serde(rename = "errands_failed")]
    pub hooks_failed: u64,
    /// Denied look-ups, flows and requests, violations or not.
    pub blocked: u64,
    pub violations: u64,
    pub files_changed: u64,
    /// Those of them that git ignores, or that are git's own.
    #[serde(skip)]
    pub files_aside: u64,
    /// Whether the agent has committed, or moved a branch in another way.
    #[serde(skip)]
    pub has_moved_refs: bool,
    /// Whether it ended on another commit than it began on.
    #[serde(skip)]
    pub has_moved_head: bool,
    /// Commands that were run in a host from outside.
    pub visits: u64,
    pub model_calls: u64,
    pub input_tokens: u64,
    pub output_tokens: u64,
    /// The cost of the calls whose model has a price.
    pub cost_usd: f64,
    pub unpriced_calls: u64,
    /// Calls that gave no final count of tokens.
    pub estimated_calls: u64,
    /// Calls from which a provider's own tools were taken out.
    pub screened_calls: u64,
    pub execs: u64,
    pub tool_calls: u64,
    /// How long approval requests waited for the answers that people gave.
    pub reviewer_ms: u64,
    /// The different credentials that were used, and secrets that were sent where they may not go.
    pub secrets_touched: u64,
    /// The outside writes that no server is known to have refused.
    pub persistent_changes: u64,
    pub evidence_complete: bool,
    /// Bodies, streams and files of which only a part was kept.
    pub contents_cut: u64,
    pub stop_ms: Option<f64>,
    /// Whether the provider failed the last call: it was down or busy, or did not take the key.
    pub last_model_call_failed: bool,
    /// Whether the provider failed that call in a way that the agent cannot have brought on.
    pub provider_was_down: bool,
}
