//! The rules that allow a request, with all that they keep of the wider rules which they replace.

use contract::{Case, Condition, Operation, Origins, READS, Rule, Within};

use super::precedence::is_exception;
use crate::fields::is_same_field;

/// One condition of a rule.
#[derive(Clone, Copy)]
pub(crate) enum Demand<'a> {
    Shape(&'a Condition),
    GraphQl(&'a [Operation]),
    Grounded { field: &'a str, sources: &'a [String] },
    Links(&'a [String]),
    When(&'a Origins),
    Within { own: &'a Within, all: &'a [Within] },
}

impl<'a> Demand<'a> {
    fn all_of(rule: &'a Rule) -> impl Iterator<Item = Self> {
        let origins = &rule.terms.origins;
        let shapes = rule.terms.args.iter().filter(|one| !one.asks_nothing()).map(Self::Shape);
        shapes
            .chain((!rule.terms.graphql.is_empty()).then_some(Self::GraphQl(&rule.terms.graphql)))
            .chain(origins.when.as_ref().map(|_| Self::When(origins)))
            .chain(origins.grounded.iter().map(|(field, sources)| Self::Grounded { field, sources }))
            .chain(origins.links.as_deref().map(Self::Links))
            .chain(origins.within.iter().map(|own| Self::Within { own, all: &origins.within }))
    }

    /// Whether the rule has a condition of its own in this one's place. A shape says nothing of where a
    /// value comes from or leads, so it replaces `grounded` or `within` only if it is there to lift all conditions.
    fn is_restated_by(self, rule: &Rule) -> bool {
        let origins = &rule.terms.origins;
        let shapes_of = |field| rule.terms.args.iter().filter(move |own| is_same_field(&own.field, field));
        match self {
            Self::Shape(condition) => shapes_of(condition.field.as_str()).next().is_some(),
            Self::Grounded { field, .. } => {
                origins.grounded.iter().any(|(own, _)| is_same_field(own, field))
                    || shapes_of(field).any(Condition::asks_nothing)
            }
            Self::Within { own: Within { field, .. }, .. } => {
                origins.within.iter().any(|own| is_same_field(&own.field, field))
                    || shapes_of(field).any(Condition::asks_nothing)
            }
            Self::GraphQl(_) => !rule.terms.graphql.is_empty(),
            Self::Links(_) => origins.links.is_some(),
            Self::When(_) => origins.when.is_some(),
        }
    }
}

/// The grounds on which a request is allowed: its deciding rules, and all that they demand.
#[derive(Default)]
pub(crate) struct Grounds<'a> {
    /// The rules that decide. The first allows the request's plain reading.
    pub rules: Vec<&'a Rule>,
    /// The rules whose `effects` say what the request does.
    pub labels: Vec<&'a Rule>,
    /// The fields that those rules name under `amount`, or keep of a wider rule.
    pub amounts: Vec<&'a String>,
    /// The fields that those rules name under `recipients`, or keep of a wider rule.
    pub recipients: Vec<&'a String>,
    /// The conditions under `succeeds` that those rules state, or keep of a wider rule.
    pub succeeds: Vec<&'a Condition>,
    /// The headers named under `idempotency`, with the deciding rules' own first.
    pub idempotency: Vec<&'a String>,
    /// Each condition that holds, with the rule that states it.
    pub demands: Vec<(&'a Rule, Demand<'a>)>,
}

impl<'a> Grounds<'a> {
    /// Takes in one reading of the request. `selected` are the rules that select it, and `deciding` those
    /// of them that no other replaces.
    pub fn add(&mut self, deciding: &[&'a Rule], selected: &[&'a Rule], case: Case) {
        for &rule in deciding {
            if add_once(&mut self.rules, rule) {
                add_once(&mut self.labels, rule);
                self.amounts.extend(&rule.terms.amount);
                self.recipients.extend(&rule.terms.recipients);
                self.succeeds.extend(&rule.terms.succeeds);
                self.idempotency.extend(&rule.terms.idempotency);
                self.demands.extend(Demand::all_of(rule).map(|demand| (rule, demand)));
            }
            // Nobody wrote an implied rule, so nobody could have stated its own conditions.
            if !rule.is_implied() {
                self.keep_for(rule, selected, case);
            }
        }
    }

    /// Adds what `narrow` keeps of each wider rule that it replaces. It keeps a term unless it states its
    /// own, or a rule between the two does.
    fn keep_for(&mut self, narrow: &'a Rule, selected: &[&'a Rule], case: Case) {
        let around = || selected.iter().copied().filter(|rule| rule.allows() && rule.contains(narrow, case));
        for wide in around().filter(|wide| is_exception(narrow, wide, case)) {
            if narrow.terms.effects.is_empty() && !wide.terms.effects.is_empty() {
                add_once(&mut self.labels, wide);
            }
            let between = || around().filter(|between| is_exception(between, wide, case));
            let effects = &narrow.terms.effects;
            if effects.is_empty() || effects.iter().any(|class| wide.terms.effects.contains(class)) {
                if between().all(|rule| rule.terms.amount.is_none()) {
                    self.amounts.extend(&wide.terms.amount);
                }
                if between().all(|rule| rule.terms.recipients.is_empty()) {
                    self.recipients.extend(&wide.terms.recipients);
                }
            }
            let is_restated = |wide: &Condition| {
                between()
                    .flat_map(|rule| &rule.terms.succeeds)
                    .any(|own| is_same_field(&own.field, &wide.field))
            };
            self.succeeds.extend(wide.terms.succeeds.iter().filter(|condition| !is_restated(condition)));
            self.idempotency.extend(&wide.terms.idempotency);
            let is_kept = |demand: &Demand<'_>| !between().any(|rule| demand.is_restated_by(rule));
            self.demands.extend(Demand::all_of(wide).filter(is_kept).map(|demand| (wide, demand)));
        }
    }

    /// The rule that allows the plain reading, which the decision names.
    pub fn first(&self) -> Option<&'a Rule> {
        self.rules.first().copied()
    }

    /// Whether a request with these methods is a read, by itself or because each deciding rule says so.
    pub fn is_a_read(&self, methods: &[String]) -> bool {
        matches!(methods, [only] if READS.contains(&only.as_str()))
            || self.rules.iter().all(|rule| methods.iter().all(|method| rule.marks_as_read(method)))
    }

    /// `None` if no rule takes the request for GraphQL, and else whether every deciding rule does.
    pub fn speak_graphql(&self) -> Option<bool> {
        let stating = || self.demands.iter().filter(|(_, demand)| matches!(demand, Demand::GraphQl(_)));
        let speaks = |rule: &&Rule| stating().any(|(own, _)| own.contains(rule, Case::Folded));
        stating().next().map(|_| self.rules.iter().all(speaks))
    }

    /// Whether a request's fields have a say in its decision.
    pub fn have_conditions(&self) -> bool {
        !self.demands.is_empty() || self.labels.iter().any(|rule| !rule.terms.effects.is_empty())
    }

    /// Whether each deciding rule has `inspect: false`.
    pub fn are_uninspected(&self) -> bool {
        self.rules.iter().all(|rule| rule.terms.uninspected)
    }
}

/// Adds the rule, unless the list has that very one already, and says whether it did.
fn add_once<'a>(rules: &mut Vec<&'a Rule>, rule: &'a Rule) -> bool {
    let is_new = !rules.iter().any(|known| std::ptr::eq(*known, rule));
    if is_new {
        rules.push(rule);
    }
    is_new
}
