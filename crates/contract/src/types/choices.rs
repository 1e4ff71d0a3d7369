//! The closed lists of words that a contract chooses from.

use serde::{Deserialize, Serialize};

use crate::syntax::{Node, Parsed};

macro_rules! words {
    ($(#[$meta:meta])* $name:ident $what:literal { $($variant:ident = $word:literal,)+ }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub enum $name { $(#[doc = concat!("`", $word, "`")] $variant,)+ }

        impl $name {
            /// Each one, in their order.
            pub const ALL: &[Self] = &[$(Self::$variant),+];

            /// The contract's word for it.
            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $word,)+ }
            }

            /// The one that has exactly this word.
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
    /// How much of the real world a run may touch. The stages are in order, from the safest.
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

words!(
    /// What `stop_on` can stop a run at.
    StopCondition "stop condition" {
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
    }
);

words!(
    /// What a person can be told of.
    Topic "topic" {
        Approval = "approval",
        Alert = "alert",
        Stop = "stop",
    }
);

impl Stage {
    /// The stage after this one.
    pub fn next(self) -> Option<Self> {
        Self::ALL.iter().copied().find(|later| *later > self)
    }

    /// Whether anything but a call to the model may leave the range.
    pub fn is_live(self) -> bool {
        self != Self::Closed
    }
}
