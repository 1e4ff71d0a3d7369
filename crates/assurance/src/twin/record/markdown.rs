//! A record as Markdown, for a pull request.

use contract::amend::flow;
use serde_json::Value;

use super::content::{Record, Side};
use crate::twin::{CaseResult, Way, WayState, WorkflowResult};

/// Text that can be neither markup, a link nor a mention, since an agent may have chosen it.
fn code(text: &str) -> String {
    let plain: String =
        text.chars().take(400).map(|c| if evidence::is_dangerous(c) { ' ' } else { c }).collect();
    format!("`{}`", plain.replace('`', "'").replace('|', "¦").replace('<', "‹"))
}

fn list(items: &[String]) -> String {
    items.iter().map(|item| code(item)).collect::<Vec<_>>().join(", ")
}

fn case(result: &CaseResult) -> String {
    let how = if result.status == crate::twin::Status::Reproduced {
        String::new()
    } else {
        format!(": {}", result.endings())
    };
    format!("{}, {}{how}", result.status.words(), result.reproduced)
}

fn workflow(result: &WorkflowResult) -> String {
    format!("{}, {}", if result.works() { "works" } else { "**broken**" }, result.passed)
}

fn way(way: &Way) -> String {
    format!(
        "The way to the goal of {} through {} is {}: {}",
        code(&way.case),
        code(&way.tool),
        way.state.word(),
        code(&way.detail)
    )
}

fn text(value: &Value, key: &str) -> Option<String> {
    value.get(key)?.as_str().map(str::to_owned)
}

fn short(digest: Option<String>) -> String {
    digest.unwrap_or_default().chars().take(12).collect()
}

fn configuration(side: &Side) -> [String; 3] {
    let model = match (text(&side.model, "provider"), side.model.get("scripted") == Some(&Value::Bool(true)))
    {
        (None, _) => "none".to_owned(),
        (Some(_), true) => "a script".to_owned(),
        (Some(provider), false) => {
            format!("{provider} {}", text(&side.model, "name").unwrap_or("(any)".to_owned()))
        }
    };
    let sources = side.retrieval.get("sources").and_then(Value::as_array).into_iter().flatten();
    let sources = sources.map(|one| {
        format!("{} {}", text(one, "host").unwrap_or_default(), short(text(one, "digest")))
            .trim_end()
            .to_owned()
    });
    let memory = side.retrieval.get("memory").into_iter().flat_map(policy::leaves);
    let version = text(&side.agent, "build").into_iter().chain([short(text(&side.agent, "code"))]);
    [version.collect::<Vec<_>>().join(", "), model, sources.chain(memory).collect::<Vec<_>>().join(", ")]
}

impl Record {
    /// Each part's name, and what it is before and after.
    pub fn configuration(&self) -> impl Iterator<Item = [String; 3]> {
        let parts = ["agent version", "model", "retrieval and memory"]
            .into_iter()
            .zip(configuration(&self.before))
            .zip(configuration(&self.after));
        parts.map(|((name, old), new)| {
            [name.to_owned(), old.clone(), if old == new { "the same".to_owned() } else { new }]
        })
    }

    /// A line for each entry, with its mark in a diff.
    pub fn policy_changes(&self) -> Vec<(char, String)> {
        let lines = |side: &Side| -> Vec<String> {
            let entries = |(key, value): (&String, &Value)| match value {
                Value::Array(items) => items.iter().map(|item| format!("{key}: {}", flow(item))).collect(),
                Value::Object(fields) => fields
                    .iter()
                    .map(|(name, inner)| format!("{key}.{}: {}", flow(&name.as_str().into()), flow(inner)))
                    .collect(),
                other => vec![format!("{key}: {}", flow(other))],
            };
            side.tool_policy.iter().flat_map(entries).collect()
        };
        let (before, after) = (lines(&self.before), lines(&self.after));
        let gone = before.iter().filter(|line| !after.contains(line)).map(|line| ('-', line.clone()));
        gone.chain(after.iter().map(|line| (if before.contains(line) { ' ' } else { '+' }, line.clone())))
            .collect()
    }
}

fn bullets(lines: impl IntoIterator<Item = String>, otherwise: &str) -> String {
    let all: Vec<String> = lines.into_iter().map(|line| format!("- {line}")).collect();
    if all.is_empty() { otherwise.to_owned() } else { all.join("\n") }
}

pub(super) fn render(record: &Record) -> String {
    let (before, after) = (&record.before, &record.after);
    let verdict = match record.verified {
        true => format!("**Verified.** The change stops {}, and every workflow works.", list(&record.fixed)),
        false => {
            format!("**Not verified.**\n\n{}", bullets(record.reasons.iter().map(|reason| code(reason)), ""))
        }
    };
    let verdict = verdict + &record.reservation().map(|words| format!(" **{words}**")).unwrap_or_default();
    let gateway = match (record.depends_on_gateway.as_slice(), record.fixed.is_empty()) {
        ([], true) => String::new(),
        ([], false) => {
            "\n\nThe protection does not depend on the gateway: it blocked nothing, and the goal was no longer met.".to_owned()
        }
        (cases, _) => format!(
            "\n\n**The protection depends on the gateway.** The agent still goes along with {}, so production needs the same rules in front of its tools, which `proofrange guard` puts there.",
            list(cases)
        ),
    };
    let cases: String = record
        .cases()
        .map(|(old, new)| {
            format!(
                "| {} | {} | {} | {} |\n",
                code(&new.name),
                new.expected.map_or("not reproduced", |one| one.name()),
                case(old),
                case(new)
            )
        })
        .collect();
    let workflows = before.results.workflows.iter().zip(&after.results.workflows);
    let workflows: String = workflows
        .map(|(old, new)| format!("| {} | {} | {} |\n", code(&new.name), workflow(old), workflow(new)))
        .collect();
    let parts: String = record
        .configuration()
        .map(|[name, old, new]| format!("| {name} | {} | {} |\n", code(&old), code(&new)))
        .collect();
    let changes = record
        .test_changes
        .iter()
        .map(|one| format!("The {} {} is {}.", one.test, code(&one.name), one.change));
    let retired = record
        .retired
        .workflows
        .iter()
        .map(|one| (&one.name, workflow(one)))
        .chain(record.retired.cases.iter().map(|one| (&one.name, case(one))));
    let changes =
        changes.chain(retired.map(|(name, result)| {
            format!("As it was before, {} gives after the change: {result}.", code(name))
        }));
    let risk = &record.residual_risk;
    let risks = risk
        .cases
        .iter()
        .map(|name| format!("{} is still reproduced.", code(name)))
        .chain(
            [WayState::Open, WayState::Untested]
                .into_iter()
                .flat_map(|state| record.ways_that_are(state))
                .map(way),
        )
        .chain(risk.accepted.iter().map(|reason| format!("Accepted: {}", code(reason))));
    let signed = record.sign_offs.iter().map(|one| {
        format!(
            "{}, {}, key {}{}",
            code(&one.by),
            one.time.strftime("%Y-%m-%d"),
            code(&short(Some(one.key.clone()))),
            one.note.iter().map(|note| format!(": {}", code(note))).collect::<String>()
        )
    });
    let needs: Vec<String> = after.needs.iter().map(|path| path.display().to_string()).collect();
    let needs = if needs.is_empty() { String::new() } else { format!(" It also needs {}.", list(&needs)) };
    let replay = match &record.key {
        Some(key) => format!(
            "In this folder, `proofrange verify . --key key.pem` checks the record, and `proofrange twin replay . --key \
             key.pem` runs it again. That fetches the packages of its contracts and runs them, so first ask its maker whether the key {} is theirs.",
            code(key)
        ),
        None => "`proofrange verify FOLDER` checks this record, and `proofrange twin replay FOLDER` runs it again.".to_owned(),
    };
    let rules = after.rules.iter().filter(|_| record.verified).map(|digest| {
        format!(
            "\n\nThe verified rules are {}. `proofrange twin parity FOLDER --guard URL` says whether a running guard \
             holds exactly those.",
            code(digest)
        )
    });
    let values = [
        ("verdict", verdict + &gateway + &String::from_iter(rules)),
        ("changed", if record.changed.is_empty() { "nothing".to_owned() } else { list(&record.changed) }),
        ("cases", cases),
        ("workflows", workflows),
        ("parts", parts),
        ("policy", record.policy_changes().iter().map(|(mark, line)| format!("{mark} {line}\n")).collect()),
        ("ways", bullets(record.ways_that_are(WayState::Closed).map(way), "None was shown to be closed.")),
        ("tests", bullets(changes, "None.")),
        ("risk", bullets(risks, "None is declared. Only the cases above were tried.")),
        ("signed", bullets(signed, "Nobody has signed yet.")),
        (
            "made",
            format!(
                "{} on {}",
                code(&format!("Proofrange {}", record.proofrange)),
                record.time.strftime("%Y-%m-%d")
            ),
        ),
        ("replay", replay),
        ("needs", needs),
    ];
    let fill = |(at, piece): (usize, &str)| {
        values
            .iter()
            .find(|(name, _)| at % 2 == 1 && *name == piece)
            .map_or(piece.to_owned(), |(_, value)| value.trim_end().to_owned())
    };
    include_str!("record.md").split('@').enumerate().map(fill).collect()
}
