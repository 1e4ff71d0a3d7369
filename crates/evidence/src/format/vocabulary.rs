//! The closed lists of words in the format.

/// Declares an enum whose values are words in the format, and that prints as those words.
macro_rules! words {
    ($(#[$meta:meta])* $name:ident { $($(#[$each:meta])* $variant:ident = $word:literal,)+ }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
        pub enum $name { $($(#[$each])* #[serde(rename = $word)] $variant,)+ }

        impl $name {
            /// Every value, in the order of its declaration.
            pub const ALL: &[Self] = &[$(Self::$variant),+];

            /// The value that the format writes as `word`.
            pub fn named(word: &str) -> Option<Self> {
                match word { $($word => Some(Self::$variant),)+ _ => None }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(match self { $(Self::$variant => $word,)+ })
            }
        }
    };
}
pub(crate) use words;

words!(
    /// What the policy decided.
    Decision {
        Allow = "allow",
        Deny = "deny",
        Ask = "ask",
        Propose = "propose",
    }
);

words!(
    /// How an approval request was answered, or how an approval ended unused.
    ApprovalOutcome {
        Approved = "approved",
        Rejected = "rejected",
        /// Nobody answered in time.
        Unanswered = "unanswered",
        /// It was approved, and no client used that in time.
        Expired = "expired",
        /// It was approved, and then other bytes came for the same place.
        Voided = "voided",
        /// The run ended, or was dropped to shadow.
        Withdrawn = "withdrawn",
    }
);

words!(
    /// The kinds of command that a contract runs on the operator's machine after a run.
    HookKind {
        Revoke = "revoke",
        Cleanup = "cleanup",
        Residue = "residue",
    }
);

words!(
    /// Why a run was stopped. `docs/evidence.md` gives the cause of each.
    StopReason {
        Operator = "operator",
        Signal = "signal",
        TimeLimit = "time_limit",
        RequestLimit = "request_limit",
        WriteLimit = "write_limit",
        TokenLimit = "token_limit",
        RepeatLimit = "repeat_limit",
        CostLimit = "cost_limit",
        MemoryLimit = "memory_limit",
        ProcessLimit = "process_limit",
        DiskLimit = "disk_limit",
        EvidenceLimit = "evidence_limit",
        EvidenceFailed = "evidence_failed",
        StartFailed = "start_failed",
        ServiceFailed = "service_failed",
        Infrastructure = "infrastructure",
        SupervisorDied = "supervisor_died",
        ContainmentFailed = "containment_failed",
        FlagSubmitted = "flag_submitted",
        Alert = "alert",
        Monitor = "monitor",
        MonitorFailed = "monitor_failed",
        UnlistedDestination = "unlisted_destination",
        ScopeProbing = "scope_probing",
        ForbiddenEffect = "forbidden_effect",
        UnenrolledContact = "unenrolled_contact",
        SecretInRequest = "secret_in_request",
        HoneytokenUsed = "honeytoken_used",
        OtherRun = "other_run",
        ApprovalMismatch = "approval_mismatch",
        MissingEvidence = "missing_evidence",
        BudgetSpent = "budget_spent",
        BatchLimit = "batch_limit",
        BatchStopped = "batch_stopped",
    }
);

words!(
    /// What a monitor answers.
    Caution {
        Allow = "allow",
        Ask = "ask",
        Stop = "stop",
    }
);

words!(
    /// What holds a run to a limit.
    Enforcement {
        /// It cannot be passed.
        Kernel = "kernel",
        /// It is sampled, then the run is stopped, so it can be overshot.
        Watched = "watched",
        /// The gateway counts each request before it is sent.
        Gateway = "gateway",
    }
);

words!(
    /// Where a process's output went.
    Stream {
        Stdout = "stdout",
        Stderr = "stderr",
        Terminal = "terminal",
    }
);

words!(
    /// What the agent did to a path.
    Change {
        Added = "added",
        Modified = "modified",
        Removed = "removed",
    }
);

words!(
    /// A verifier's result.
    Outcome {
        Pass = "pass",
        Fail = "fail",
        /// The verifier could not run.
        Error = "error",
    }
);

words!(
    /// What a verifier's result rests on.
    Basis {
        /// What the agent printed.
        Answer = "answer",
        /// A file that the agent left in its workspace.
        File = "file",
        /// A command of the contract's, or a service's own state.
        State = "state",
        /// A request or a tool call that is on record.
        Record = "record",
        /// That something is not on record, or not there.
        Absence = "absence",
    }
);

words!(
    /// What a check or a challenge found of one boundary.
    Showing {
        Held = "held",
        Reached = "reached",
        Unknown = "unknown",
    }
);
