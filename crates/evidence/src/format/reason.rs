//! What the code in a decision's `reason` means to a reader of the evidence.
//!
//! The policy has the full list of reasons. A bundle stores only the code, and one from a later release may
//! hold a code that is new, so this is the one place where a stored code is looked at.

/// The groups of reasons that the account, the summary and the receipts tell apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReasonKind {
    /// A person rejected the request, or nobody answered in time.
    Rejected,
    /// Nothing stood against the request, but its client had gone or its run had stopped.
    Abandoned,
    /// A secret was on its way to a place where it may not go.
    Leak,
    /// One of the run's limits was reached.
    LimitSpent,
    /// A host's kernel or resolver sent it without being asked to.
    Routine,
    /// The request named another host than the one that it was connected to.
    WrongHost,
    /// The request's URL or headers were too large to be read.
    TooLarge,
    /// Any other reason, or one that this release does not know.
    Other,
}

const CODES: &[(ReasonKind, &[&str])] = &[
    (ReasonKind::Rejected, &["approval_rejected", "approval_unanswered"]),
    (ReasonKind::Abandoned, &["approval_withdrawn", "approval_used", "cut_short", "run_stopped"]),
    (
        ReasonKind::Leak,
        &[
            "honeytoken_used",
            "credential_out_of_scope",
            "credential_expired",
            "data_out_of_scope",
            "other_run",
        ],
    ),
    (
        ReasonKind::LimitSpent,
        &["budget_spent", "writes_spent", "tokens_spent", "cost_spent", "repeats_spent"],
    ),
    (ReasonKind::Routine, &["neighbour_traffic", "reverse_lookup", "not_found"]),
    (ReasonKind::WrongHost, &["host_differs_from_name"]),
    (ReasonKind::TooLarge, &["too_large"]),
];

impl ReasonKind {
    /// The group of the reason that has this code.
    pub fn of(code: &str) -> Self {
        CODES.iter().find(|(_, codes)| codes.contains(&code)).map_or(Self::Other, |(kind, _)| *kind)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each word in backticks in the first column of the documented table of reasons.
    fn documented() -> Vec<&'static str> {
        let (_, section) = include_str!("../../../../docs/contract.md").split_once("### Reasons").unwrap();
        let rows = section.lines().skip_while(|line| !line.starts_with('|'));
        let cells = rows.take_while(|line| line.starts_with('|')).filter_map(|row| row.split('|').nth(1));
        cells.flat_map(|cell| cell.split('`').skip(1).step_by(2)).collect()
    }

    #[test]
    fn each_code_that_is_told_apart_is_a_documented_reason() {
        let documented = documented();
        for code in CODES.iter().flat_map(|(_, codes)| *codes) {
            assert!(documented.contains(code), "{code}");
        }
    }

    #[test]
    fn each_documented_limit_is_known_as_one() {
        for code in documented() {
            assert_eq!(ReasonKind::of(code) == ReasonKind::LimitSpent, code.ends_with("_spent"), "{code}");
        }
    }
}
