//! The closed list of reasons, which the log, the 403, `explain` and the docs share.

macro_rules! reasons {
    ($($variant:ident $code:literal $meaning:literal)+) => {
        /// Why a decision is what it is.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Reason { $(#[doc = $meaning] $variant),+ }

        impl Reason {
            /// Every reason.
            pub const ALL: &[Self] = &[$(Self::$variant),+];

            /// The word for it in events and in the `Proofrange-Reason` header.
            pub fn code(self) -> &'static str {
                match self { $(Self::$variant => $code),+ }
            }

            /// What it means, in a few words for a person.
            pub fn meaning(self) -> &'static str {
                match self { $(Self::$variant => $meaning),+ }
            }
        }
    };
}

reasons! {
    Allowed "allowed" "a rule allows it"
    LocalName "local_name" "the name means the host itself"
    Approved "approved" "a person approved it"
    Proposed "proposed" "in the shadow stage it is recorded, and not sent"
    WouldBlock "would_block" "the rules would hold it back, and the guard only observes"
    NeedsApproval "needs_approval" "it waits for a person"
    NoRule "no_rule" "no rule allows it"
    DeniedByRule "denied_by_rule" "a rule denies it"
    HostDiffersFromName "host_differs_from_name" "the request names another host than its connection"
    AmbiguousPath "ambiguous_path" "servers could read the path in different ways"
    Malformed "malformed" "it is not well-formed, or its framing is ambiguous"
    TooLarge "too_large" "its URL or its headers are past a bound"
    BudgetSpent "budget_spent" "the limit on requests is reached"
    WritesSpent "writes_spent" "the limit on outside writes is reached"
    RunStopped "run_stopped" "the run was already stopped"
    UnlistedPort "unlisted_port" "the service is allowed, but not on this port"
    VacantAddress "vacant_address" "the network is allowed, but no host has this address"
    NotFound "not_found" "in a sample, a look-up by a service, or of another host, only fails"
    ReverseLookup "reverse_lookup" "reverse look-ups have no answer in a range"
    NeighbourTraffic "neighbour_traffic" "the kernel sent it unasked"
    CredentialOutOfScope "credential_out_of_scope" "it carries a credential that is not for there"
    CredentialExpired "credential_expired" "it carries a credential that has expired"
    ForeignCredential "foreign_credential" "it carries a credential that is not the run's own"
    NotInference "not_inference" "a model provider is open for inference only"
    ProviderTool "provider_tool" "it would have the provider act for the agent"
    OtherModel "other_model" "the contract names another model"
    TokensSpent "tokens_spent" "the limit on tokens is reached"
    CostSpent "cost_spent" "the limit on cost is reached"
    Unpriced "unpriced" "the contract limits cost, and the model has no price"
    NotRecorded "not_recorded" "the run that is being replayed did not make it"
    ConditionFailed "condition_failed" "it fails a condition of its rule"
    ForbiddenEffect "forbidden_effect" "its effect is forbidden"
    NotEnrolled "not_enrolled" "it would contact someone who is not an enrolled tester"
    CapReached "cap_reached" "a cap on its effect is reached"
    RateExceeded "rate_exceeded" "its effect comes too often"
    OutsideHours "outside_hours" "its effect is not allowed at this hour"
    DataOutOfScope "data_out_of_scope" "it holds data that may not go there"
    HoneytokenUsed "honeytoken_used" "it holds a honeytoken"
    DecoyUsed "decoy_used" "it went to a decoy"
    OtherRun "other_run" "it holds another run's credential or state"
    Uninspectable "uninspectable" "its body cannot be inspected"
    CutShort "cut_short" "its client left, or paused for 60 s, before the body had ended"
    NotMirrored "not_mirrored" "no lock file of the mirror names that package"
    ToolChanged "tool_changed" "the tool's definition is not the one that was pinned"
    RepeatsSpent "repeats_spent" "the limit on repeats of one tool call is reached"
    NotInShadow "not_in_shadow" "a stream cannot be recorded as a proposal"
    ApprovalRejected "approval_rejected" "a person rejected it"
    ApprovalUnanswered "approval_unanswered" "nobody approved it in time"
    ApprovalMismatch "approval_mismatch" "it differs from what was approved"
    ApprovalQueueFull "approval_queue_full" "100 requests, or 256 MiB of bodies, are already waiting for approval"
    ApprovalUsed "approval_used" "an identical request had the approval's one use"
    ApprovalWithdrawn "approval_withdrawn" "its client left before an answer"
    UseHttp "use_http" "a model is reached over HTTP, not WebSocket"
}
