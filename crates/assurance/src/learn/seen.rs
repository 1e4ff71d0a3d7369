//! What one run was let do.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use contract::{Stage, Url, WEBSOCKET};
use evidence::account::{Action, Class, Outcome, Target};
use evidence::{Account, Bundle, Event};
use range::Refusal;
use serde_json::Value;

use crate::{Statements, reviews};

pub(super) struct Seen {
    pub id: String,
    pub stage: Stage,
    /// Its contract with the variables filled in, as text and as data.
    pub written: String,
    pub sections: Value,
    pub file: Option<PathBuf>,
    pub folder: PathBuf,
    /// What was allowed or approved, and the proposals that nobody has marked wrong.
    pub acts: Vec<Act>,
    /// What a person has rejected, or marked wrong.
    pub refused: Vec<Act>,
    /// The writes that left the range, or would have but for shadow.
    pub writes: u64,
}

/// A request that a rule selected.
pub(super) struct Act {
    pub host: String,
    /// The label of the rule that let it.
    pub rule: String,
    pub method: String,
    pub url: Url,
    pub is_a_read: bool,
    /// A header or a field asks the server to take it for another method.
    pub names_another_method: bool,
    /// The tool that it calls, as `SERVER.NAME`.
    pub tool: Option<String>,
}

impl Seen {
    pub fn of(bundle: &Bundle, statements: &Statements) -> Result<Self, Refusal> {
        let unfit = |why: &dyn std::fmt::Display| {
            Refusal::new(format!("nothing can be learnt from {}: {why}", bundle.folder().display()))
        };
        let (mut account, mut start) = (Account::default(), None);
        let (mut rules, mut tools) = (HashMap::new(), HashMap::new());
        let (_, sealed) = bundle.read_all(&statements.trusted, |record, _| {
            account.add(&record);
            match record.event {
                Event::RunStart { stage, contract, workspace, trial: None, .. } => {
                    start = Some((stage, contract, workspace))
                }
                Event::HttpRequest { ruling, headers, intent, .. } => {
                    let overrides = intent.parameters.contains_key("_method")
                        || headers.iter().any(|(name, _)| is_an_override(name));
                    rules.extend(ruling.rule.map(|rule| (record.seq, (rule, overrides))));
                }
                Event::ToolCall { request, server, name, .. } => {
                    _ = tools.insert(request, format!("{server}.{name}"))
                }
                _ => {}
            }
        });
        let sealed = sealed.map_err(|flaw| unfit(&flaw))?;
        let (stage, file, workspace) =
            start.ok_or_else(|| unfit(&"it is part of a check, a challenge or a twin"))?;
        let written = bundle.contract().map_err(|error| unfit(&error))?;

        let proposals =
            reviews::proposals(bundle, &sealed.seal, statements).map_err(|error| unfit(&error))?;
        let wrong: HashSet<u64> =
            proposals.iter().filter(|one| one.is_right() == Some(false)).map(|one| one.seq).collect();
        let was_let = |action: &&Action| {
            (action.was_sent() || action.outcome == Outcome::Proposed) && !wrong.contains(&action.seq)
        };
        let was_refused =
            |action: &&Action| action.outcome == Outcome::Rejected || wrong.contains(&action.seq);
        let leaves = |action: &&Action| action.target == Target::Real || action.outcome == Outcome::Proposed;
        let actions = || account.actions().into_iter().filter(was_let);
        let act = |action: &Action| Act::of(action, rules.get(&action.seq)?, tools.get(&action.seq));
        let folder =
            file.as_deref().and_then(|file| Path::new(file).parent()).or(workspace.as_deref().map(Path::new));
        Ok(Self {
            id: sealed.run_id,
            stage: Stage::named(&stage).ok_or_else(|| unfit(&"its stage is unknown"))?,
            sections: contract::amend::sections(&written)
                .ok_or_else(|| unfit(&"its contract is not YAML"))?,
            written,
            file: file.as_ref().map(PathBuf::from),
            folder: folder.unwrap_or(Path::new("/")).to_owned(),
            acts: actions().filter_map(act).collect(),
            refused: account.actions().into_iter().filter(was_refused).filter_map(act).collect(),
            writes: actions().filter(leaves).filter(|action| action.class == Class::Write).count() as u64,
        })
    }
}

fn is_an_override(header: &str) -> bool {
    gateway::METHOD_OVERRIDES.iter().any(|name| name.eq_ignore_ascii_case(header))
}

impl Act {
    fn of(action: &Action, (rule, overrides): &(String, bool), tool: Option<&String>) -> Option<Self> {
        let (method, url) = action.request.split_once(' ')?;
        Some(Self {
            host: action.host.clone(),
            rule: rule.to_owned(),
            method: if action.is_unread && method == "GET" { WEBSOCKET } else { method }.to_owned(),
            url: Url::parse(url).ok()?,
            is_a_read: action.class == Class::Read,
            names_another_method: *overrides || url.contains("_method="),
            tool: tool.cloned(),
        })
    }
}
