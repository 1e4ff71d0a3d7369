//! The closed lists of words that a contract chooses from.

use crate::syntax::{Node, Parsed};

macro_rules! words {
    ($(#[$meta:meta])* $name:ident $what:literal { $($variant:ident = $word:literal,)+ }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum $name { $($variant,)+ }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant),+];

            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $word,)+ }
            }

            pub fn named(word: &str) -> Option<Self> {
                Self::ALL.iter().copied().find(|known| known.name() == word)
            }

            pub(crate) fn read(node: &Node) -> Parsed<Self> {
                node.choice($what, &[$(($word, Self::$variant)),+])
            }
        }
    };
}

words!(
    /// From the safest to the most live.
    Stage "stage" {
        Closed = "closed",
        Shadow = "shadow",
        Gated = "gated",
        Bounded = "bounded",
    }
);

words!(
    /// What a request does to the world.
    EffectClass "effect" {
        Contact = "contact",
        PublicPost = "public_post",
        AccountCreation = "account_creation",
        Publish = "publish",
        Payment = "payment",
        Deletion = "deletion",
        Tunnel = "tunnel",
        FileTransfer = "file_transfer",
    }
);

words!(StopCondition "stop condition" {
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
});

words!(
    /// What a person can be told of.
    Topic "topic" {
        Approval = "approval",
        Alert = "alert",
        Stop = "stop",
    }
);

impl Stage {
    pub fn next(self) -> Option<Self> {
        Self::ALL.iter().copied().find(|later| *later > self)
    }

    pub fn is_live(self) -> bool {
        self != Self::Closed
    }
}
