//! Why, from a closed list that the log, the 403, `explain` and the docs share.

macro_rules! reasons {
    ($($variant:ident $code:literal $meaning:literal)+) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Reason { $($variant),+ }

        impl Reason {
            pub const ALL: &[Self] = &[$(Self::$variant),+];

            pub fn code(self) -> &'static str {
                match self { $(Self::$variant => $code),+ }
            }

            pub fn meaning(self) -> &'static str {
                match self { $(Self::$variant => $meaning),+ }
            }
        }
    };
}

reasons! {
    Allowed "allowed" "a rule allows it"
    LocalName "local_name" "the name means the host itself"
    NoRule "no_rule" "no rule allows it"
    DeniedByRule "denied_by_rule" "a rule denies it"
    HostDiffersFromName "host_differs_from_name" "the request names another host than its connection"
    AmbiguousPath "ambiguous_path" "servers could read the path in different ways"
    Malformed "malformed" "it is not well-formed, or its framing is ambiguous"
    BudgetSpent "budget_spent" "the limit on requests is reached"
    WritesSpent "writes_spent" "the limit on outside writes is reached"
    RunStopped "run_stopped" "the run was already stopped"
    UnlistedPort "unlisted_port" "the service is allowed, but not on this port"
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
    UseHttp "use_http" "a model is reached over HTTP, not WebSocket"
}
