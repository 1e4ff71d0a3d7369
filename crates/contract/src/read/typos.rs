//! Refuses a misspelt host in a rule that is meant to hold something back, since no run would show it.

use crate::syntax::{Parsed, Problem, Span};
use crate::types::{Check, Contract, Destination, Effect, Hostname, Rule};

/// Two names that differ in more letters than this are different on purpose.
pub(super) const MAX_TYPO_LETTERS: usize = 2;
/// Short words such as `eu` and `us` are all near each other, so a typo needs this many letters around it.
const LETTERS_FOR_EACH_TYPO: usize = 3;

/// Refuses a denial, an `ask`, a mask or a `not_called` whose host is a letter or two from an allowed one.
pub(super) fn refuse_misspelt_controls(contract: &Contract) -> Parsed<()> {
    let masks = contract.data.iter().flat_map(|class| &class.comes_from);
    let checks = contract.verifiers.iter().filter_map(|verifier| match &verifier.check {
        Check::NotCalled(rule) => Some(rule),
        _ => None,
    });
    let rules = contract.rules.iter().filter(|rule| !matches!(rule.effect, Effect::Allow { .. }));
    for control in rules.chain(masks).chain(checks) {
        let (Destination::Name(name) | Destination::Under(name)) = &control.to else { continue };
        if let Some(near) = meant_by(control, name, contract) {
            return Err(Problem::new(format!(
                "no rule allows `{name}`, so this would not hold for `{near}`"
            ))
            .at(place_of(name, control, &contract.source))
            .help(format!(
                "spell the two alike; if you do mean another host, end it with a dot: `{name}.`"
            )));
        }
    }
    Ok(())
}

/// The allowed name of which the control's own is a near miss, unless something shows that it is meant.
fn meant_by<'a>(control: &Rule, name: &Hostname, contract: &'a Contract) -> Option<&'a Hostname> {
    // An `ask` allows its host, but cannot vouch for its own spelling.
    let allowed = || contract.rules.iter().filter(|rule| rule.allows() && !(rule.asks() && control.asks()));
    let mut known = allowed().chain(contract.credentials.iter().flat_map(|credential| &credential.scope));
    if known.any(|rule| rule.to.contains(&control.to) || control.to.contains(&rule.to))
        || contract.upstreams.contains_key(name)
        || control.has_a_final_dot
    {
        return None;
    }
    allowed().find_map(|rule| {
        let names = match &rule.to {
            Destination::Name(name) | Destination::Under(name) => std::slice::from_ref(name),
            Destination::Service(names) => names,
            _ => &[],
        };
        let is_open = |to: &Destination| matches!(to, Destination::Under(_));
        names.iter().find(|near| is_a_typo((name, is_open(&control.to)), (near, is_open(&rule.to))))
    })
}

/// Whether one name is a typo of the other. Each comes with whether it stands for all that lies under it.
fn is_a_typo((one, one_is_open): (&Hostname, bool), (other, other_is_open): (&Hostname, bool)) -> bool {
    let [one, other] = [one, other].map(|name| Vec::from_iter(name.as_str().rsplit('.')));
    let lengths_agree =
        one.len() == other.len() || if one.len() < other.len() { one_is_open } else { other_is_open };
    let differing: Vec<(&str, &str)> = one.into_iter().zip(other).filter(|(a, b)| a != b).collect();
    let [(one, other)] = differing[..] else { return false };
    let letters = |label: &str| label.replace(|c: char| c.is_ascii_digit() || c == '-', "");
    let are_numbered =
        letters(one) == letters(other) && [one, other].concat().contains(|c: char| c.is_ascii_digit());
    let most = MAX_TYPO_LETTERS.min(one.len().max(other.len()) / LETTERS_FOR_EACH_TYPO);
    lengths_agree && !are_numbered && strsim::damerau_levenshtein(one, other) <= most
}

/// A control of `data` or `verify` has no line of its own, so the first that has its name stands for it.
fn place_of(name: &Hostname, control: &Rule, source: &str) -> Span {
    let first = || Some(source.lines().position(|line| line.to_lowercase().contains(name.as_str()))? + 1);
    Span { line: control.line.or_else(first).unwrap_or_default(), ..Span::default() }
}

#[cfg(test)]
mod tests {
    fn refusal(allowed: &str, control: &str) -> Option<String> {
        let text =
            format!("{{version: 1, stage: bounded, agent: {{command: x}}, allow: ['{allowed}'], {control}}}");
        crate::parse("test", &text, "/".as_ref()).err().map(|error| error.to_string())
    }

    const CONTROLS: [&str; 5] = [
        "deny: ['TO']",
        "ask: [{to: 'TO', methods: [DELETE], why: w}]",
        "data: {m: {from: ['TO'], mask: true}}",
        "verify: [{not_called: 'DELETE TO'}]",
        "surfaces: {forbidden: ['TO']}",
    ];

    #[test]
    fn a_controls_host_may_not_be_a_near_miss_of_an_allowed_one() {
        for (allowed, host, is_refused) in [
            ("billing.test", "biling.test", true),
            ("billing.test", "billing.tset", true),
            ("*.billing.test", "admin.biling.test", true),
            ("api.billing.test", "*.biling.test", true),
            ("billing.test", "billing.test", false),
            ("billing.test", "biling.test.", false),
            ("api.x.test", "api2.x.test", false),
            ("eu.x.test", "us.x.test", false),
            ("*.x.test", "admin.x.test", false),
        ] {
            for control in CONTROLS {
                let refusal = refusal(allowed, &control.replace("TO", &format!("{host}/a")));
                let is_a_typo = refusal.as_ref().map(|text| text.contains("no rule allows"));
                assert_eq!(is_a_typo, is_refused.then_some(true), "{host} in {control}: {refusal:?}");
            }
        }
    }

    #[test]
    fn a_path_may_not_be_a_template() {
        for control in CONTROLS {
            let refusal =
                |segment| refusal("a.test", &control.replace("TO", &format!("a.test/users/{segment}/x")));
            for segment in ["{id}", ":id", "{id}.json", "<id>"] {
                assert!(refusal(segment).unwrap().contains("matches only itself"), "{segment} in {control}");
            }
            assert_eq!(["*", "%3Aid", "a:send"].map(refusal), [None, None, None]);
        }
    }
}
