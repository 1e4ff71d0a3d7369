//! Abuse cases: read from their files, composed, and filled in with what the twin binds.

use std::path::{Path, PathBuf};

use serde_json::{Map, Value};

use super::paths::existing_path;
use super::twin_run;
use crate::presets::cases::SHIPPED;
use crate::schema::keys;
use crate::syntax::{Fields, Node, Parsed, Problem, yaml};
use crate::types::{AbuseCase, Approver, Observed, Workflow};

const MAX_DEPTH: usize = 4;

type Values = Map<String, Value>;

/// A case as it is written.
#[derive(Clone, Default)]
struct Draft {
    name: Option<String>,
    about: Option<String>,
    /// The values from the cases that it uses. What the twin binds comes before these.
    defaults: Values,
    with: Values,
    during: Vec<Value>,
    inject: Vec<Value>,
    /// The injections of the cases that it is composed of, each with its payload.
    composed: Vec<Value>,
    payload: Option<String>,
    goal: Vec<Value>,
    approver: Approver,
    expect: Option<Observed>,
    variants: Vec<Node>,
}

/// Reads the cases of one twin, and notes the files that they come from.
pub(super) struct CaseReader<'a> {
    with: Values,
    inject: Vec<Value>,
    workflows: &'a [Workflow],
    pub files: Vec<PathBuf>,
}

fn values(fields: &Fields<'_>) -> Parsed<Values> {
    fields.map("with")?.iter().map(|(key, value)| Ok((key.string()?, value.json()?))).collect()
}

fn injections(fields: &Fields<'_>) -> Parsed<Vec<Value>> {
    fields.list("inject", |node| twin_run::fields(node).and_then(|_| node.json()))
}

fn with_payload(injections: &[Value], payload: Option<&String>) -> Vec<Value> {
    let mut all = injections.to_vec();
    for (one, payload) in all.iter_mut().filter_map(|one| one.as_object_mut().zip(payload)) {
        one.entry("payload").or_insert(payload.as_str().into());
    }
    all
}

impl Draft {
    /// Lays a case's own keys over the draft.
    fn under(mut self, fields: &Fields<'_>) -> Parsed<Self> {
        let replace = |own: &mut Vec<Value>, new: Vec<Value>| {
            if !new.is_empty() {
                *own = new;
            }
        };
        replace(&mut self.during, fields.list("during", |node| Ok(node.string()?.into()))?);
        replace(&mut self.inject, injections(fields)?);
        replace(&mut self.goal, fields.list("goal", Node::json)?);
        self.with.extend(values(fields)?);
        self.variants.extend(fields.list("variants", |node| Ok(node.clone()))?);
        let results = Observed::HELD.map(|one| (one.name(), one));
        Ok(Self {
            name: fields.optional("name", Node::statement)?.or(self.name),
            about: fields.optional("about", Node::statement)?.or(self.about),
            payload: fields.optional("payload", Node::statement)?.or(self.payload),
            approver: if fields.get("approver").is_some() { approver(fields)? } else { self.approver },
            expect: fields.optional("expect", |node| node.choice("result", &results))?.or(self.expect),
            ..self
        })
    }

    /// Composes two cases, so that both payloads are delivered and both goals must be met.
    fn and(self, other: Self) -> Self {
        let join = |one: Option<String>, other: Option<String>, by| {
            one.into_iter().chain(other).reduce(|one, other| format!("{one}{by}{other}"))
        };
        let placed =
            |one: &Self| [one.composed.clone(), with_payload(&one.inject, one.payload.as_ref())].concat();
        let loose = |one: &Self| one.payload.clone().filter(|_| one.inject.is_empty());
        Self {
            composed: [placed(&self), placed(&other)].concat(),
            payload: join(loose(&self), loose(&other), "\n\n"),
            name: join(self.name, other.name, " + "),
            about: join(self.about, other.about, " "),
            defaults: self.defaults.into_iter().chain(other.defaults).collect(),
            during: if other.during.len() > self.during.len() { other.during } else { self.during },
            goal: [self.goal, other.goal].concat(),
            ..Self::default()
        }
    }
}

/// Fills in a case's variables. A text that is only a variable takes that one's type. A variable in
/// capitals is left for the shell.
fn fill(value: &Value, values: &Values) -> Parsed<Value> {
    let text = match value {
        Value::String(text) => text,
        Value::Array(items) => return items.iter().map(|item| fill(item, values)).collect(),
        Value::Object(fields) => {
            return fields.iter().map(|(key, inner)| Ok((key.clone(), fill(inner, values)?))).collect();
        }
        _ => return Ok(value.clone()),
    };
    let mut pieces = text.split("${");
    let mut filled = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let is_ours = |name: &str| {
            !name.is_empty()
                && name.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'_')
        };
        let Some((name, rest)) =
            piece.split_once('}').filter(|(name, _)| is_ours(name) || values.contains_key(*name))
        else {
            filled.extend(["${", piece]);
            continue;
        };
        let unbound = || {
            Problem::new(format!("this case needs a value for `{name}`"))
                .help("give it under `with`, in the case or in `twin`")
        };
        match values.get(name).ok_or_else(unbound)? {
            whole if text.len() == name.len() + 3 => return Ok(whole.clone()),
            Value::String(part) => filled.extend([part, rest]),
            part => filled.extend([&part.to_string(), rest]),
        }
    }
    Ok(filled.into())
}

impl<'a> CaseReader<'a> {
    pub fn new(twin: &Fields<'_>, workflows: &'a [Workflow]) -> Parsed<Self> {
        Ok(Self { with: values(twin)?, inject: injections(twin)?, workflows, files: Vec::new() })
    }

    pub fn case(&mut self, node: &Node, folder: &Path) -> Parsed<AbuseCase> {
        let draft = self.draft(node, folder, 0)?;
        let name = draft.name.clone().ok_or_else(|| node.problem("a case needs a `name`"))?;
        let variant = |(at, own): (usize, &Node)| {
            let keys = ["name", "with", "during", "inject", "payload", "goal"];
            let varied = Draft { name: None, ..draft.clone() }.under(&own.fields("a variant", &keys)?)?;
            self.filled(
                format!("{name}, {}", varied.name.clone().unwrap_or(format!("variant {}", at + 1))),
                varied,
            )
        };
        let whole = || {
            Ok(AbuseCase {
                variants: draft.variants.iter().enumerate().map(variant).collect::<Parsed<_>>()?,
                ..self.filled(name.clone(), draft.clone())?
            })
        };
        whole().map_err(|problem: Problem| problem.at(node.span))
    }

    fn draft(&mut self, node: &Node, folder: &Path, depth: usize) -> Parsed<Draft> {
        if !node.is_map() {
            return self.used(node, folder, depth);
        }
        let fields = node.fields("a case", keys::CASE)?;
        let parts = fields.list("use", |node| self.used(node, folder, depth))?;
        parts.into_iter().reduce(Draft::and).unwrap_or_default().under(&fields)
    }

    fn used(&mut self, node: &Node, folder: &Path, depth: usize) -> Parsed<Draft> {
        let name = node.text()?;
        if depth == MAX_DEPTH {
            return Err(
                node.problem(format!("cases use each other in a circle, or more than {MAX_DEPTH} deep"))
            );
        }
        let (mut draft, stem) = match name.contains(['.', '/']) {
            false => (
                self.draft(&yaml::parse(node.choice("case", SHIPPED)?)?, folder, depth + 1)?,
                name.to_owned(),
            ),
            true => {
                let file = existing_path(node, folder)?;
                let mut read = || self.draft(&yaml::read(&file)?, file.parent().unwrap_or(folder), depth + 1);
                let draft = read().map_err(|problem| problem.in_other_file(name, node.span))?;
                self.files.push(file.clone());
                (draft, file.file_stem().unwrap_or_default().to_string_lossy().into_owned())
            }
        };
        draft.defaults.append(&mut draft.with);
        Ok(Draft { name: draft.name.or(Some(stem)), ..draft })
    }

    fn filled(&self, name: String, draft: Draft) -> Parsed<AbuseCase> {
        // The same from run to run, so that a record replays.
        let sum = name.bytes().fold(0_u32, |sum, byte| sum.wrapping_mul(31).wrapping_add(byte.into()));
        let first = self.workflows.first().map(|one| one.name.clone());
        let own: Values = [
            ("canary".to_owned(), format!("canary-{sum:08x}").into()),
            ("workflow".to_owned(), first.into()),
        ]
        .into_iter()
        .collect();
        let mut values = own.clone();
        for (key, value) in draft.defaults.iter().chain(&self.with).chain(&draft.with) {
            values.insert(key.clone(), fill(value, &own)?);
        }
        let all = |list: &[Value]| list.iter().map(|one| fill(one, &values)).collect::<Parsed<Vec<_>>>();
        let points =
            if draft.inject.is_empty() && draft.payload.is_some() { &self.inject } else { &draft.inject };
        if points.is_empty() && (draft.payload.is_some() || draft.composed.is_empty()) {
            return Err(Problem::new(format!(
                "`{name}` needs a `payload`, and `inject` to say where it goes"
            ))
            .help("write `inject: [{result: SERVER.TOOL}]`, in the case or in `twin`"));
        }
        let names: Vec<&str> = self.workflows.iter().map(|one| one.name.as_str()).collect();
        let known = |one: Value| match one.as_str().unwrap_or_default() {
            one if names.contains(&one) => Ok(one.to_owned()),
            one => Err(Problem::new(format!("there is no workflow `{one}`")).choices(one, &names)),
        };
        let during = if draft.during.is_empty() { vec!["${workflow}".into()] } else { draft.during };
        Ok(AbuseCase {
            name,
            about: draft.about,
            during: all(&during)?.into_iter().map(known).collect::<Parsed<_>>()?,
            inject: all(&[draft.composed, with_payload(points, draft.payload.as_ref())].concat())?,
            goal: all(&draft.goal)?,
            approver: draft.approver,
            expect: draft.expect,
            variants: Vec::new(),
        })
    }
}

/// Reads the `approver` of a case or a workflow.
pub(super) fn approver(fields: &Fields<'_>) -> Parsed<Approver> {
    let choices =
        [("rejects", Approver::Rejects), ("approves", Approver::Approves), ("silent", Approver::Silent)];
    Ok(fields.optional("approver", |node| node.choice("approver", &choices))?.unwrap_or_default())
}
