//! What one run was let do.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use contract::{Stage, Url, WEBSOCKET};
use evidence::account::{Action, Class, Outcome, Target};
use evidence::{Account, Bundle, Content, Event, Headers, Intent};
use policy::{Fields, Policy};
use range::Refusal;
use serde_json::Value;

use crate::{Statements, reviews};

pub(super) struct Seen {
    pub id: String,
    pub bundle: Bundle,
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
#[derive(Clone)]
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
    /// Its query and its body, if it is a write that was read whole.
    pub fields: Option<Fields>,
    /// The names of the credentials that it used.
    pub credentials: Vec<String>,
    pub answer: Option<Answer>,
}

/// A response that the agent had whole.
#[derive(Clone)]
pub(super) struct Answer {
    pub status: u16,
    pub headers: Headers,
    pub body: Content,
    pub request_headers: Headers,
    pub request_body: Content,
}

/// What the events say of one request.
struct Noted {
    rule: String,
    headers: Headers,
    intent: Intent,
    tool: Option<String>,
    answer: Option<Answer>,
}

impl Seen {
    pub fn of(bundle: &Bundle, statements: &Statements) -> Result<Self, Refusal> {
        let unfit = |why: &dyn std::fmt::Display| {
            Refusal::new(format!("nothing can be learnt from {}: {why}", bundle.folder().display()))
        };
        let (mut account, mut start) = (Account::default(), None);
        let mut noted: HashMap<u64, Noted> = HashMap::new();
        let (_, sealed) = bundle.read_all(&statements.trusted, |record, _| {
            account.add(&record);
            match record.event {
                Event::RunStart { stage, trial: None, .. } => start = Some(stage),
                Event::HttpRequest { ruling, headers, intent, .. } => {
                    let new = |rule| Noted { rule, headers, intent: *intent, tool: None, answer: None };
                    noted.extend(ruling.rule.map(|rule| (record.seq, new(rule))));
                }
                Event::ToolCall { request, server, name, .. } => {
                    noted.entry(request).and_modify(|own| own.tool = Some(format!("{server}.{name}")));
                }
                Event::HttpResponse {
                    request,
                    status: Some(status),
                    headers,
                    body,
                    request_body,
                    error: None,
                    ..
                } => {
                    noted.entry(request).and_modify(|own| {
                        let request_headers = own.headers.clone();
                        own.answer = Some(Answer { status, headers, body, request_headers, request_body });
                    });
                }
                _ => {}
            }
        });
        let sealed = sealed.map_err(|flaw| unfit(&flaw))?;
        let stage = start.ok_or_else(|| unfit(&"it is part of a check, a challenge or a twin"))?;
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
        let acts = |action: &Action| {
            let noted = noted.get(&action.seq)?;
            let act = Act::of(action, noted, bundle)?;
            Some([act.at_its_other_mailbox(&noted.headers), Some(act)].into_iter().flatten())
        };
        let origin = bundle.origin().map_err(|error| unfit(&error))?;
        Ok(Self {
            id: sealed.run_id,
            bundle: Bundle::at(bundle.folder().to_owned()),
            stage: Stage::named(&stage).ok_or_else(|| unfit(&"its stage is unknown"))?,
            sections: contract::amend::sections(&written)
                .ok_or_else(|| unfit(&"its contract is not YAML"))?,
            written,
            folder: origin.folder().to_owned(),
            file: origin.contract,
            acts: actions().filter_map(acts).flatten().collect(),
            refused: account.actions().into_iter().filter(was_refused).filter_map(acts).flatten().collect(),
            writes: actions().filter(leaves).filter(|action| action.class == Class::Write).count() as u64,
        })
    }
}

fn is_an_override(header: &str) -> bool {
    gateway::METHOD_OVERRIDES.iter().any(|name| name.eq_ignore_ascii_case(header))
}

impl Act {
    /// A command that moves mail needs a rule at both ends.
    fn at_its_other_mailbox(&self, headers: &Headers) -> Option<Self> {
        let is_mail = self.url.endpoint.scheme.is_mail();
        let (_, path) =
            headers.iter().find(|(name, _)| is_mail && gateway::OTHER_MAILBOX == name.as_str())?;
        Some(Self { url: Url { target: path.to_owned(), ..self.url.clone() }, answer: None, ..self.clone() })
    }

    fn of(
        action: &Action,
        Noted { rule, headers, intent, tool, answer }: &Noted,
        bundle: &Bundle,
    ) -> Option<Self> {
        let (method, url) = action.request.split_once(' ')?;
        let body =
            answer.as_ref().and_then(|answer| bundle.read(&answer.request_body).ok()).unwrap_or_default();
        let overrides = intent.parameters.contains_key("_method")
            || headers.iter().any(|(name, _)| is_an_override(name))
            || !gateway::methods_named_in(method, headers, &body).is_empty();
        let is_read_whole = intent.body.is_some() && !intent.parameters.contains_key("(body)");
        let values = intent.parameters.clone().into_iter().collect();
        Some(Self {
            host: Policy::judged_as(&action.host).to_owned(),
            rule: rule.to_owned(),
            method: if action.is_unread && method == "GET" { WEBSOCKET } else { method }.to_owned(),
            url: Url::parse(url).ok()?,
            is_a_read: action.class == Class::Read,
            names_another_method: overrides || url.contains("_method="),
            tool: tool.clone(),
            fields: is_read_whole.then_some(Fields { values, are_partial: false }),
            credentials: intent.credentials.clone(),
            answer: answer.clone(),
        })
    }
}
