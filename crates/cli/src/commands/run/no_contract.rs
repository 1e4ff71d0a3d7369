//! A run with no contract file.

use contract::{Contract, Stage};
use range::Refusal;
use serde_json::json;

use super::arguments::Arguments;
use super::registries::Access;
use crate::failure::Failure;
use crate::load::contracts::without_lines;
use crate::print;

/// The flags become a contract like any other, which the bundle keeps.
pub fn contract_of(arguments: &Arguments) -> Result<Contract, Failure> {
    let here = std::env::current_dir()
        .map_err(|error| Refusal::new(format!("cannot find the current folder: {error}")))?;
    let home = std::env::home_dir().and_then(|home| home.canonicalize().ok());
    if here.parent().is_none() || home.is_some_and(|home| home.starts_with(&here)) {
        return Err(Refusal::new(format!(
            "the agent would get a copy of all of {}, your keys and settings included",
            here.display()
        ))
        .help("run this from a project's folder")
        .into());
    }
    if here.join("range.yaml").exists() {
        print::say("proofrange: range.yaml is not used unless it is named: proofrange run range.yaml");
    }
    if let Some(registry) = arguments.allow_write.iter().find(|to| to.starts_with('@')) {
        return Err(Refusal::new(format!("{registry} is for reading only"))
            .help("use --allow, or name the host")
            .into());
    }
    let mut access = Access::default();
    for to in &arguments.allow {
        if to.starts_with('@') { access.add(to)? } else { access.reads.push(to.clone()) }
    }
    let reads = access.reads.iter().map(|to| json!({ "to": to, "methods": contract::READS }));
    let allow: Vec<_> =
        reads.chain(access.queries).chain(arguments.allow_write.iter().map(|to| json!(to))).collect();
    let agent = json!({ "command": arguments.command, "workspace": ".", "env": access.env, "expose": arguments.expose });
    let stage = arguments.stage.stage.unwrap_or(Stage::Bounded).name();
    let source = format!(
        "{:#}\n",
        json!({ "version": 1, "stage": stage, "agent": agent, "allow": allow, "deny": access.denials })
    );
    contract::parse("the command line", &source, &here).map_err(|error| without_lines(&error).into())
}
