//! A run's share of its batch's budgets, and its tie to the batch.

use std::collections::BTreeMap;
use std::io;

use contract::Limits;
use evidence::{Metrics, StopReason};
use serde::{Deserialize, Serialize};

use crate::switch::KillSwitch;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Budget {
    Writes,
    Requests,
    Tokens,
    Cost,
}

pub type Amounts = BTreeMap<Budget, f64>;

impl Budget {
    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    /// Those that are set.
    pub fn caps(limits: &Limits) -> Amounts {
        let whole =
            [(Self::Writes, limits.writes), (Self::Requests, limits.requests), (Self::Tokens, limits.tokens)];
        let all = whole.into_iter().map(|(budget, cap)| (budget, cap.map(|cap| cap as f64)));
        all.chain([(Self::Cost, limits.cost)]).filter_map(|(budget, cap)| Some((budget, cap?))).collect()
    }

    pub fn spent(metrics: &Metrics) -> Amounts {
        let tokens = metrics.input_tokens.saturating_add(metrics.output_tokens);
        let whole = [
            (Self::Writes, metrics.outside_writes.saturating_sub(metrics.repeated_writes)),
            (Self::Requests, metrics.requests_allowed),
            (Self::Tokens, tokens),
        ];
        whole
            .into_iter()
            .map(|(budget, spent)| (budget, spent as f64))
            .chain([(Self::Cost, metrics.cost_usd)])
            .collect()
    }
}

/// Lowers the limits to the share. Gives the reasons for a stop that are then the batch's doing.
pub(crate) fn impose(share: &Amounts, limits: &mut Limits) -> Vec<(StopReason, StopReason)> {
    let own = Budget::caps(limits);
    let tighter = share.iter().filter(|(budget, share)| own.get(budget).is_none_or(|own| *share < own));
    let lower = |(budget, share): (&Budget, &f64)| {
        let whole = Some(*share as u64);
        let reason;
        match budget {
            Budget::Writes => (limits.writes, reason) = (whole, StopReason::WriteLimit),
            Budget::Requests => (limits.requests, reason) = (whole, StopReason::RequestLimit),
            Budget::Tokens => (limits.tokens, reason) = (whole, StopReason::TokenLimit),
            Budget::Cost => (limits.cost, reason) = (Some(*share), StopReason::CostLimit),
        }
        (reason, StopReason::BatchLimit)
    };
    tighter.map(lower).chain([(StopReason::Signal, StopReason::BatchStopped)]).collect()
}

/// The batch holds our standard input open for as long as it wants the run.
pub(crate) fn tie(switch: &KillSwitch) -> io::Result<()> {
    let switch = switch.clone();
    let listen = move || {
        _ = io::stdin().lines().next();
        // A run that is only verifying by now has its result.
        if !switch.is_winding_up() {
            switch.pull(StopReason::BatchStopped, "its batch, or its pod, was stopped or died");
        }
    };
    crate::threads::spawn("batch", listen).map(drop)
}
