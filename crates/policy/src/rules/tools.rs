//! Applies the rules for tools, resources and prompts to a message.

use contract::{Case, Offering, Rule};

use super::grounds::Grounds;
use super::precedence::{first_denial, remaining};
use super::readings::{Reading, readings};
use crate::action::ToolAsk;
use crate::outcome::{Checked, Decision, Reason};

/// Gives the rules that allow all that the message names, or the denial. For one of the protocol's own
/// messages, some rule must also allow something of that server's.
pub(crate) fn select<'a>(tool_rules: &'a [Rule], from: &str, ask: &ToolAsk) -> Checked<Grounds<'a>> {
    let own: Vec<&Rule> = tool_rules.iter().filter(|rule| rule.from.contains(from)).collect();
    let opens = |rule: &&Rule| rule.allows() && rule.path.example().starts_with(&format!("/{}/", ask.server));
    if ask.offering.is_none() && !own.iter().any(opens) {
        return Err(no_rule(&format!("tool: {}.NAME", ask.server)).into());
    }
    let mut grounds = Grounds::default();
    for (kind, name) in ask.offering.iter().chain(&ask.mentions) {
        let names = match kind {
            Offering::Resource => {
                spellings(name).ok_or_else(|| Decision::violation(Reason::AmbiguousPath))?
            }
            Offering::Tool | Offering::Prompt => vec![name.clone()],
        };
        for spelling in &names {
            let path = kind.segments(&ask.server, spelling);
            // Some servers take a name in any letter case.
            for case in [Case::Exact, Case::Folded] {
                let selected: Vec<&Rule> =
                    own.iter().copied().filter(|rule| rule.path.matches(&path, case)).collect();
                let deciding = remaining(&selected, case);
                if let Some(deny) = first_denial(&deciding) {
                    return Err(Decision::denied_by(deny).into());
                }
                grounds.add(&deciding, &selected, case);
            }
        }
        let as_written = kind.segments(&ask.server, name);
        if !own.iter().any(|rule| rule.path.matches(&as_written, Case::Exact)) {
            return Err(no_rule(&format!("{}: {}.{name:.100}", kind.name(), ask.server)).into());
        }
    }
    Ok(grounds)
}

/// The ways in which a server might read a resource's URI, with the written one first. There are none
/// if one of them climbs with dots.
fn spellings(uri: &str) -> Option<Vec<String>> {
    let (scheme, rest) = uri.split_at(uri.find(':').map_or(0, |colon| colon + 1));
    let (slashes, path) = rest.split_at(rest.len() - rest.trim_start_matches('/').len());
    let spell =
        |reading: &Reading| format!("{scheme}{slashes}{}", String::from_utf8_lossy(&reading.join(&b'/')));
    let others = readings(&format!("/{path}"))?;
    Some([uri.to_owned()].into_iter().chain(others.iter().map(spell)).collect())
}

fn no_rule(example: &str) -> Decision {
    Decision::violation(Reason::NoRule).with_detail(format!("it takes a rule such as {{{example}}}"))
}
