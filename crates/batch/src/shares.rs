//! The limits of a whole batch. Each run gets a share of them as its own limit before it starts. So a limit
//! holds though the runs never talk to each other, and whichever process dies.

use range::{Amounts, Budget};

/// What the batch may spend, and what its finished runs have spent.
pub(crate) struct Shares {
    caps: Amounts,
    spent: Amounts,
    /// The most that one run has spent.
    most: Amounts,
}

/// What the next run can be given.
#[derive(Debug, PartialEq)]
pub(crate) enum Offer {
    Share(Amounts),
    /// It must wait until a run that is under way gives back what it has not spent.
    Wait,
    Spent(Budget),
}

fn of(amounts: &Amounts, budget: Budget) -> f64 {
    amounts.get(&budget).copied().unwrap_or(0.0)
}

impl Shares {
    pub fn new(caps: Amounts) -> Self {
        Self { caps, spent: Amounts::new(), most: Amounts::new() }
    }

    pub fn charge(&mut self, spent: &Amounts) {
        for (budget, amount) in spent {
            *self.spent.entry(*budget).or_default() += amount;
            self.most.insert(*budget, of(&self.most, *budget).max(*amount));
        }
    }

    /// Works out the share of a run whose own limits are `own`, while the runs with the shares `running` are
    /// under way. Where the run has no limit, it divides what is left with the other `idle` runs. With `None`
    /// for those, it must not be cut short, and takes all that is left.
    pub fn offer(&self, own: &Amounts, running: &[&Amounts], idle: Option<usize>) -> Offer {
        let mut share = Amounts::new();
        for (&budget, &cap) in &self.caps {
            let lent: f64 = running.iter().map(|share| of(share, budget)).sum();
            let free = (cap - of(&self.spent, budget) - lent).max(0.0);
            let unit = if budget == Budget::Cost { 1e-6 } else { 1.0 };
            let part = idle.map_or(cap, |idle| (free / idle.max(1) as f64).max(2.0 * of(&self.most, budget)));
            let whole = |amount: f64| (amount / unit + 1e-3).floor() / unit.recip();
            let (free, wanted) =
                (whole(free), own.get(&budget).copied().unwrap_or(whole(part).max(unit)).min(cap));
            if free < wanted && lent > 0.0 {
                return Offer::Wait;
            } else if free < wanted.min(unit) {
                return Offer::Spent(budget);
            }
            share.insert(budget, wanted.min(free));
        }
        Offer::Share(share)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn writes(number: f64) -> Amounts {
        [(Budget::Writes, number)].into()
    }

    #[test]
    fn a_run_waits_for_its_own_limit_and_only_the_last_gets_less() {
        let (mut shares, own) = (Shares::new(writes(10.0)), writes(4.0));
        assert_eq!(shares.offer(&own, &[&own], Some(3)), Offer::Share(writes(4.0)));
        assert_eq!(shares.offer(&own, &[&own, &own], Some(2)), Offer::Wait);
        shares.charge(&writes(7.0));
        assert_eq!(shares.offer(&own, &[], Some(4)), Offer::Share(writes(3.0)));
        shares.charge(&writes(3.0));
        assert_eq!(shares.offer(&own, &[], Some(4)), Offer::Spent(Budget::Writes));
    }

    #[test]
    fn with_no_limit_of_its_own_it_gets_an_even_part_or_twice_what_others_have_needed() {
        let (mut shares, none) = (Shares::new(writes(20.0)), Amounts::new());
        assert_eq!(shares.offer(&none, &[], Some(4)), Offer::Share(writes(5.0)));
        shares.charge(&writes(5.0));
        assert_eq!(shares.offer(&none, &[], Some(4)), Offer::Share(writes(10.0)));
        assert_eq!(shares.offer(&none, &[], None), Offer::Share(writes(15.0)));
        assert_eq!(shares.offer(&none, &[&writes(1.0)], None), Offer::Wait);
        assert_eq!(Shares::new(writes(0.0)).offer(&none, &[], Some(4)), Offer::Share(writes(0.0)));
    }
}
