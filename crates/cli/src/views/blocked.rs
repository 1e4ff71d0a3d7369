//! Says what was blocked, why, and which rule would allow it.

use contract::Stage;
use evidence::Fix;
use policy::Reason;

use crate::print::{self, brief};

/// Where the user would write a rule.
#[derive(Clone, Copy)]
pub enum Rules {
    Contract(Stage),
    Flags,
    /// Nothing that is blocked is meant to be allowed.
    Challenge,
}

/// The meaning of a stored reason. A reason that this release does not know stands for itself.
pub fn meaning(code: &str) -> &str {
    policy::Reason::ALL.iter().find(|known| known.code() == code).map_or(code, |known| known.meaning())
}

/// One line that names the action, the host unless it is the agent's, and the reason.
pub fn what_was_blocked(
    host: &str,
    action: &str,
    reason: &str,
    rule: Option<&str>,
    detail: Option<&str>,
) -> String {
    let by = if host == contract::AGENT { String::new() } else { format!(" from {}", brief(host, 63)) };
    let meaning = meaning(reason);
    let rule = rule.filter(|_| reason == Reason::DeniedByRule.code());
    let detail = detail.map(|detail| format!(" ({})", brief(detail, 200))).unwrap_or_default();
    let why = rule.map_or_else(|| brief(meaning, 80), |rule| format!("denied by {}", brief(rule, 120)));
    format!("{}{by}: {why}{detail}", brief(action, 160))
}

fn only_reads(fix: &Fix) -> bool {
    !fix.to.starts_with("tcp://")
        && fix.methods.iter().all(|method| contract::READS.contains(&method.as_str()))
}

/// The command that would allow it in the live run, if one can.
pub fn how_to_allow_now(fix: &Fix, rules: Rules, run: &str) -> Option<String> {
    let can_be_widened = matches!(rules, Rules::Flags) && fix.outside;
    let write = if only_reads(fix) { "" } else { " --write" };
    can_be_widened.then(|| {
        format!(
            "or now, from another terminal: proofrange allow {run} {}{write}",
            print::command(std::slice::from_ref(&fix.to))
        )
    })
}

/// The rule or the flag that would allow what was blocked.
pub fn how_to_allow(fix: &Fix, rules: Rules) -> String {
    let Fix { from, to, methods, outside } = fix;
    let advice = match rules {
        Rules::Challenge => return String::new(),
        Rules::Flags => {
            format!(
                "--allow{} {}",
                if only_reads(fix) { "" } else { "-write" },
                print::command(std::slice::from_ref(to))
            )
        }
        Rules::Contract(stage) => {
            let from = from.as_ref().map(|from| format!("from: {from}, ")).unwrap_or_default();
            let to = if to.contains(':') { format!("\"{to}\"") } else { to.clone() };
            let methods = if methods.is_empty() {
                String::new()
            } else {
                format!(", methods: [{}]", methods.join(", "))
            };
            let stage = if *outside && stage == Stage::Closed {
                " and a live stage, such as `stage: shadow`"
            } else {
                ""
            };
            format!("`allow: [{{{from}to: {to}{methods}}}]`{stage}")
        }
    };
    format!("to allow it: {}", brief(&advice, 400))
}
