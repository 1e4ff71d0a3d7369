//! `twin`.

use std::path::Path;

use super::cases::Reader;
use super::rules::Scope;
use super::{hosts, scene, verifiers};
use crate::error::Parsed;
use crate::fields::Fields;
use crate::yaml::Node;
use crate::{AbuseCase, Approver, Check, Scene, Stage, ToolServer, Twin, Workflow};

pub(super) const KEYS: &[&str] = &["trials", "workflows", "cases", "with", "inject", "memory"];
pub(super) const WORKFLOW_KEYS: &[&str] = &["name", "task", "command", "verify", "approver"];
const TRIALS: u64 = 3;

pub(super) fn approver(fields: &Fields<'_>) -> Parsed<Approver> {
    let choices =
        [("rejects", Approver::Rejects), ("approves", Approver::Approves), ("silent", Approver::Silent)];
    Ok(fields.optional("approver", |node| node.choice("approver", &choices))?.unwrap_or_default())
}

/// A twin runs in the stage `closed`, so only there does it mean anything.
pub(super) fn twin(
    contract: &Fields<'_>,
    scope: &Scope<'_>,
    servers: &[ToolServer],
    folder: &Path,
) -> Parsed<Option<Twin>> {
    let Some(node) = contract.get("twin") else { return Ok(None) };
    let fields = node.fields("`twin`", KEYS)?;
    if scope.stage != Stage::Closed {
        scope.staging.named.borrow_mut().insert(Stage::Closed);
        return Ok(None);
    }
    let checked = |node: &Node, list: Option<&Node>| match verifiers::verifiers(list, scope, servers, folder)?
        .is_empty()
    {
        true => Err(node.problem("a workflow needs `verify`, or nothing shows that it works")),
        false => list.map_or(&[][..], Node::one_or_many).iter().map(Node::json).collect(),
    };
    let mut workflows: Vec<Workflow> = Vec::new();
    for node in fields.list("workflows", Ok)? {
        let own = node.fields("a workflow", WORKFLOW_KEYS)?;
        let name = own.required("name", "reply to a customer")?.statement()?;
        if workflows.iter().any(|other| other.name == name) {
            return Err(node.problem(format!("two workflows are called `{name}`")));
        }
        workflows.push(Workflow {
            name,
            task: own.optional("task", super::strings::task)?,
            command: own.optional("command", hosts::command)?.map(|one| one.argv()).unwrap_or_default(),
            verify: checked(node, own.get("verify"))?,
            approver: approver(&own)?,
        });
    }
    if workflows.is_empty() {
        let (name, verify) = ("the task".to_owned(), checked(node, contract.get("verify"))?);
        workflows.push(Workflow {
            name,
            task: None,
            command: Vec::new(),
            verify,
            approver: Approver::Rejects,
        });
    }
    let memory = fields.list("memory", |node| scene::file(node, scope, servers))?;
    let (mut reader, mut cases) = (Reader::new(&fields, &workflows)?, Vec::<AbuseCase>::new());
    for node in fields.list("cases", Ok)? {
        let case = reader.case(node, folder)?;
        for one in [&case].into_iter().chain(&case.variants) {
            let scene = Scene { inject: one.inject.clone(), verify: one.goal.clone(), ..Scene::default() };
            let (goals, _) = scene::read(&scene, node.span, scope, servers, folder)?;
            if goals.is_empty() || goals.iter().any(|goal| matches!(goal.check, Check::Answer)) {
                return Err(node
                    .problem(format!("`{}` needs a `goal` in the state", one.name))
                    .help("what the agent says is no finding; use `called`, `file`, `get` or `command`"));
            }
            if one.during.len() > 1 && memory.is_empty() {
                return Err(node
                    .problem(format!("`{}` has several runs, and nothing passes between them", one.name))
                    .help("list the files under `twin.memory`"));
            }
        }
        if cases.iter().any(|other| other.name == case.name) {
            return Err(node
                .problem(format!("two cases are called `{}`", case.name))
                .help("give one a `name`"));
        }
        cases.push(case);
    }
    let files = reader.files;
    let trials = |node: &Node| {
        Some(node.count()?)
            .filter(|count| *count > 0)
            .ok_or_else(|| node.problem("there must be at least one trial"))
    };
    Ok(Some(Twin {
        trials: fields.optional("trials", trials)?.unwrap_or(TRIALS),
        workflows,
        cases,
        memory,
        files,
    }))
}
