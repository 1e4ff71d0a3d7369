//! Where a twin differs from production, going by production's settings. Nothing is run, and nothing is sent.

use std::path::Path;

use contract::{AGENT, Contract, Host, Hostname};
use policy::{Action, Policy, Spent};
use serde::Serialize;

pub use super::guarding::Guarding;
use super::packaged::Packaged;
use super::production::Production;
use super::reach;
use crate::servers::entry::Server;

/// They fetch a server's code when it starts, or need a daemon.
const FETCHERS: [&str; 7] = ["npx", "uvx", "pipx", "bunx", "pnpx", "docker", "podman"];

/// How one thing in the twin stands to production's.
#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Parity {
    Same,
    /// By something that is the twin's own, on purpose.
    Replaced,
    Differs,
}

/// One thing that was compared.
#[derive(Serialize)]
pub struct Row {
    pub part: &'static str,
    pub name: String,
    pub parity: Parity,
    pub detail: String,
}

fn row(part: &'static str, name: impl ToString, parity: Parity, detail: impl ToString) -> Row {
    Row { part, name: name.to_string(), parity, detail: detail.to_string() }
}

fn same_if(holds: bool, part: &'static str, name: impl ToString, otherwise: impl ToString) -> Row {
    if holds { row(part, name, Parity::Same, "") } else { row(part, name, Parity::Differs, otherwise) }
}

fn sees(host: &Host, path: &Path) -> bool {
    host.workspace.iter().chain(host.shown()).any(|top| path.starts_with(top))
}

/// `production` has `${random.…}` wherever any value will do.
fn fits(production: &str, twin: &str) -> bool {
    production.split_once("${random.").map_or(production == twin, |(start, _)| twin.starts_with(start))
}

/// Compares the model, the prompts, and each server with its credentials, back ends and rules.
pub fn compare(production: &Production, twin: &Contract) -> Vec<Row> {
    let name = twin.model.as_ref().and_then(|model| model.name.as_ref());
    let is_scripted =
        twin.model.as_ref().is_none_or(|model| matches!(model.server, contract::Server::Script(_)));
    let runs_it = twin.agent.command.argv().iter().any(|word| word.contains(production.cli));
    let mut rows = vec![match (&production.model, is_scripted) {
        (_, true) => row("model", "the model", Parity::Differs, "the twin has no real one"),
        (Some(own), _) => same_if(
            name == Some(own),
            "model",
            own,
            format!("the twin has {}", name.map_or("any", String::as_str)),
        ),
        (None, _) => row("model", "the model", Parity::Same, "these settings name none"),
    }];
    rows.extend(
        (!runs_it && production.cli != "claude")
            .then(|| row("agent", production.cli, Parity::Differs, "the twin runs another command")),
    );
    rows.extend((!production.others.is_empty()).then(|| {
        row(
            "agent",
            "other settings",
            Parity::Differs,
            format!("the twin lacks {}", production.others.join(", ")),
        )
    }));
    for file in &production.prompts {
        let inside = file.strip_prefix(&production.project).ok();
        let own = twin
            .agent
            .workspace
            .as_ref()
            .zip(inside)
            .and_then(|(top, inside)| std::fs::read(top.join(inside)).ok());
        let why =
            if own.is_some() { "the twin's has other text" } else { "it is not in the twin's workspace" };
        rows.push(same_if(
            own.is_some() && own == std::fs::read(file).ok(),
            "prompt",
            inside.unwrap_or(file).display(),
            why,
        ));
    }
    rows.extend(production.folders.iter().map(|folder| source(&twin.agent, AGENT, folder)));
    let policy = Policy::compile(twin);
    for server in &production.servers {
        rows.extend(of_server(server, twin, &policy));
    }
    let extra = twin
        .tools
        .iter()
        .filter(|own| !production.servers.iter().any(|server| server.name == own.name.as_str()));
    rows.extend(extra.map(|own| row("tools", &own.name, Parity::Differs, "only the twin has it")));
    rows
}

impl Guarding {
    /// Whether it holds exactly the rules that have this digest, and enforces them.
    pub fn compare(&self, rules: &str) -> Vec<Row> {
        let own = if self.rules == rules { Parity::Same } else { Parity::Differs };
        let detail = if own == Parity::Same {
            rules.to_owned()
        } else {
            format!("it has {}, and not {rules}", self.rules)
        };
        let enforces =
            same_if(!self.observes, "guard", "enforcement", "it only observes, and blocks nothing");
        vec![row("guard", "rules", own, detail), enforces]
    }
}

fn source(host: &Host, name: &str, path: &Path) -> Row {
    match sees(host, path) {
        true => {
            row("retrieval", path.display(), Parity::Same, format!("`{name}` cannot change the real one"))
        }
        false => row("retrieval", path.display(), Parity::Differs, format!("`{name}` is not shown it")),
    }
}

/// A server that production downloads is the same if the twin needs that package, and gives it those arguments.
fn of_command(server: &Server, host: &Host) -> Row {
    let (name, words) = (server.name.as_str(), host.command.argv());
    let are_alike = |theirs: &[String], own: &[String]| {
        theirs.len() == own.len() && theirs.iter().zip(own).all(|(one, other)| fits(one, other))
    };
    if let Some(program) =
        words.first().filter(|program| FETCHERS.iter().any(|one| Path::new(program).ends_with(one)))
    {
        let detail = format!(
            "`{program}` has nothing to start it from in a twin: put the server under `needs` or `image`, and name its program"
        );
        return row("tools", name, Parity::Differs, detail);
    }
    let is_the_package = Packaged::of(&server.command).is_some_and(|packaged| {
        packaged.among(&host.needs).is_some()
            && are_alike(&packaged.arguments, words.get(1..).unwrap_or_default())
    });
    same_if(
        is_the_package || are_alike(&server.command, &words),
        "tools",
        name,
        "the twin runs another command",
    )
}

fn of_server(server: &Server, twin: &Contract, policy: &Policy) -> Vec<Row> {
    let name = server.name.as_str();
    let hosts = Vec::from_iter(server.hosts.iter().map(String::as_str)).join(", ");
    let own = twin
        .services
        .iter()
        .find(|own| own.name.as_str() == name && policy.tool_server(name).is_some())
        .map(|own| &own.host);
    let host = match (own, server.command.first()) {
        (None, None) => {
            return vec![row(
                "tools",
                name,
                Parity::Differs,
                format!("it is at {hosts} in production, and nothing stands in for it"),
            )];
        }
        (None, Some(_)) => return vec![row("tools", name, Parity::Differs, "the twin lacks it")],
        (Some(_), None) => {
            return vec![row(
                "tools",
                name,
                Parity::Replaced,
                format!("a server in the range stands in for {hosts}"),
            )];
        }
        (Some(host), Some(_)) => host,
    };
    let words = host.command.argv();
    let mut rows = vec![of_command(server, host)];
    rows.extend(server.secrets.iter().map(|(secret, value)| {
        let is_copied = value.len() > 3
            && !value.contains('$')
            && words.iter().chain(host.env.values()).any(|own| own.contains(value));
        let (parity, detail) = match is_copied {
            true => (Parity::Differs, "the twin has production's own value; give it a throw-away one"),
            false => (Parity::Replaced, "production's value was not copied"),
        };
        row("credential", format!("{name}: {secret}"), parity, detail)
    }));
    let differing =
        server.env.iter().filter(|(key, value)| !host.env.get(*key).is_some_and(|own| fits(value, own)));
    rows.extend(differing.map(|(key, _)| {
        row("setting", format!("{name}: {key}"), Parity::Differs, "the twin lacks it, or has another value")
    }));
    rows.extend(server.paths.iter().map(|path| source(host, name, path)));
    for back_end in &server.hosts {
        let is_reached = Hostname::parse(back_end)
            .is_some_and(|to| policy.decide(name, &Action::Lookup(&to), Spent::default()).is_allowed());
        let (parity, detail) = if is_reached {
            (Parity::Replaced, "a service stands in for it".to_owned())
        } else {
            (
                Parity::Differs,
                format!(
                    "nothing answers: add a service with `names: [{back_end}]`, and a rule `from: {name}`"
                ),
            )
        };
        rows.push(row("back end", format!("{name}: {back_end}"), parity, detail));
    }
    let is_open = |tool: &str| reach::decide(policy, name, Some(tool)).is_some_and(|one| one.is_allowed());
    let other = "(any other tool)".to_owned();
    let wanted = server
        .only
        .iter()
        .chain(server.never.iter().filter(|tool| !server.only.contains(tool)))
        .map(|tool| (tool, !server.never.contains(tool)))
        .chain([(&other, server.only.is_empty())]);
    for (tool, is_on) in wanted.filter(|(tool, is_on)| is_open(tool) != *is_on) {
        let detail = if is_on {
            "production allows it freely, and the twin does not"
        } else {
            "the twin allows it, and production does not"
        };
        rows.push(row("rule", format!("{name}: {tool}"), Parity::Differs, detail));
    }
    let has_terms = |rule: &&contract::Rule| {
        rule.allows() && (rule.asks() || !rule.terms.args.is_empty() || !rule.terms.origins.are_none())
    };
    let guarded = twin
        .tool_rules
        .iter()
        .filter(has_terms)
        .filter(|rule| twin.server_of(rule).is_some_and(|own| own.name.as_str() == name));
    rows.extend(guarded.map(|rule| {
        row("rule", &rule.label, Parity::Differs, "production's settings have no such condition")
    }));
    rows
}
