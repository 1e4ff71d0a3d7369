//! `twin`.

use std::path::Path;

use super::cases::CaseReader;
use super::scope::Scope;
use super::{cases, twin_run, values, verifiers};
use crate::schema::keys;
use crate::syntax::{Fields, Node, Parsed};
use crate::types::{AbuseCase, Approver, Check, Stage, ToolServer, Twin, TwinRun, Workflow};

const TRIALS: u64 = 3;

/// Reads `twin`. A twin runs in the stage `closed`, so in any other this gives `None`.
pub(super) fn twin(
    contract: &Fields<'_>,
    scope: &Scope<'_>,
    servers: &[ToolServer],
    folder: &Path,
) -> Parsed<Option<Twin>> {
    let Some(node) = contract.get("twin") else { return Ok(None) };
    let fields = node.fields("`twin`", keys::TWIN)?;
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
        let own = node.fields("a workflow", keys::WORKFLOW)?;
        let name = own.required("name", "reply to a customer")?.statement()?;
        if workflows.iter().any(|other| other.name == name) {
            return Err(node.problem(format!("two workflows are called `{name}`")));
        }
        workflows.push(Workflow {
            name,
            task: own.optional("task", values::task)?,
            command: own.optional("command", values::command)?.map(|one| one.argv()).unwrap_or_default(),
            verify: checked(node, own.get("verify"))?,
            approver: cases::approver(&own)?,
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
    let memory = fields.list("memory", |node| twin_run::file(node, scope, servers))?;
    let (mut reader, mut cases) = (CaseReader::new(&fields, &workflows)?, Vec::<AbuseCase>::new());
    for node in fields.list("cases", Ok)? {
        let case = reader.case(node, folder)?;
        for one in [&case].into_iter().chain(&case.variants) {
            let twin_run =
                TwinRun { inject: one.inject.clone(), verify: one.goal.clone(), ..TwinRun::default() };
            let (goals, _) = twin_run::read(&twin_run, node.span, scope, servers, folder)?;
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
