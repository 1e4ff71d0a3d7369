//! `guard`, and what a guard leaves out of a contract.

use std::path::Path;
use std::time::Duration;

use serde_json::json;

use super::paths::written_path;
use crate::schema::keys;
use crate::syntax::{Fields, Node, Parsed, Problem, Value, units};
use crate::types::{ClientToken, Contract, Guard, GuardClient, Host, Hostname, Service};

const SEGMENT_SIZE: u64 = 64 << 20;
const SEGMENT_TIME: Duration = Duration::from_secs(3600);

/// These test an agent, or undo what a test has done. In production they would harm, or mean nothing.
const FOR_TESTS: [&str; 11] = [
    "model",
    "verify",
    "twin",
    "require",
    "challenge",
    "faults",
    "cleanup",
    "residue",
    "artefacts",
    "signs",
    "capture",
];
const DATA_FILES: [&str; 5] = ["db", "json", "jsonl", "sqlite", "sqlite3"];
/// Other sections may name the agent's host by these.
const AGENTS_NAMES: [&str; 2] = ["name", "names"];

/// Takes the agent and all that is for tests out of a guard's contract. One that is only for a guard needs no agent.
pub(crate) fn prepare(mut root: Node, is_for_a_guard: bool) -> Node {
    let lacks_an_agent = root.field("guard").is_some() && root.field("agent").is_none();
    let span = root.span;
    let Value::Map(sections) = &mut root.value else { return root };
    if is_for_a_guard || lacks_an_agent {
        let written = sections.extract_if(.., |(key, _)| key.is("agent")).next();
        let names =
            AGENTS_NAMES.iter().filter_map(|key| Some((*key, written.as_ref()?.1.field(key)?.json().ok()?)));
        let idle = names.chain([("command", json!("true"))]).collect();
        sections.push((Node::of(&json!("agent"), span), Node::of(&idle, span)));
    }
    sections.retain(|(key, _)| !(is_for_a_guard && FOR_TESTS.iter().any(|name| key.is(name))));
    root
}

pub(super) fn guard(contract: &Fields<'_>, folder: &Path) -> Parsed<Guard> {
    let mut guard = Guard { clients: Vec::new(), segment_size: SEGMENT_SIZE, segment_time: SEGMENT_TIME };
    let Some(fields) = contract.optional("guard", |node| node.fields("`guard`", keys::GUARD))? else {
        return Ok(guard);
    };
    guard.clients =
        fields.map("clients")?.iter().map(|entry| client(entry, folder)).collect::<Parsed<_>>()?;
    if let Some(segment) = fields.optional("segment", |node| node.fields("`segment`", keys::SEGMENT))? {
        guard.segment_size =
            segment.optional("size", |node| node.parsed(units::size))?.unwrap_or(SEGMENT_SIZE);
        guard.segment_time =
            segment.optional("time", |node| node.parsed(units::duration))?.unwrap_or(SEGMENT_TIME);
    }
    Ok(guard)
}

fn client((key, node): &(Node, Node), folder: &Path) -> Parsed<GuardClient> {
    let (name, fields) = (key.string()?, node.fields("a client", keys::CLIENT)?);
    if name.is_empty() || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.@".contains(&byte)) {
        return Err(key.problem("a client's name has only letters, digits, `-`, `_`, `.` and `@`"));
    }
    let digest = |text: &str| match text.len() == 64 && text.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        true => Ok(ClientToken::Digest(text.to_lowercase())),
        false => Err(Problem::new("expected the 64 digits of a SHA-256")
            .help("`printf %s TOKEN | sha256sum` gives them")),
    };
    let sources = [
        fields.optional("sha256", |node| node.parsed(digest))?,
        fields.optional("from_env", Node::string)?.map(ClientToken::Variable),
        fields.optional("from_file", |node| written_path(node, folder))?.map(ClientToken::File),
    ];
    let Ok([token]) = <[_; 1]>::try_from(Vec::from_iter(sources.into_iter().flatten())) else {
        return Err(node
            .problem("a client needs its token from one place")
            .help("give `sha256`, `from_env` or `from_file`"));
    };
    Ok(GuardClient { name, token, task: fields.optional("task", Node::string)? })
}

/// Refuses what would do something else in production than its user expects, and lifts what would end a guard.
/// The folders that a tool server mounts become its own to write to, as their copies are in a twin.
pub(super) fn fit(contract: &mut Contract) -> Parsed<()> {
    if contract.tools.is_empty() {
        return Err(Problem::new("a guard serves the contract's `tools`, and this stage has none"));
    }
    for service in &contract.services {
        let name = &service.name;
        if let Some(real) = service.names.iter().find(|own| is_outside(own)) {
            return Err(Problem::new(format!(
                "the service `{name}` would answer in place of the real {real}"
            ))
            .help(
                "give it `stages: [closed]`, allow the real one, and run the guard with `--stage bounded`",
            ));
        }
        if service.host.shares_workspace || service.host.is_like_agent {
            return Err(Problem::new(format!(
                "`{name}` shares what the agent has, and a guard has no agent"
            ))
            .help("give it the folders that it needs, under `mounts`"));
        }
    }
    let is_a_tool = |service: &&mut Service| contract.tools.iter().any(|tool| tool.name == service.name);
    let is_built_in =
        |host: &Host| host.command.argv().first().is_some_and(|own| own.starts_with("/run/proofrange"));
    for Service { host, .. } in
        contract.services.iter_mut().filter(is_a_tool).filter(|one| !is_built_in(&one.host))
    {
        let at_own_paths = host
            .mounts
            .extract_if(.., |at| at.is_dir())
            .map(|at| (at.canonicalize().unwrap_or(at.clone()), at));
        let placed = host.placed.extract_if(.., |(real, _)| real.is_dir());
        host.written = at_own_paths.chain(placed).map(|(real, at)| (at, real)).collect();
        host.written.sort();
        refuse_a_passing_file(host)?;
    }
    contract.limits.time = None;
    contract.limits.body.get_or_insert(1 << 20);
    contract.credentials.iter_mut().for_each(|credential| credential.revoke = None);
    Ok(())
}

/// A server that keeps its data in a temporary folder would lose it at the guard's end.
fn refuse_a_passing_file(host: &Host) -> Parsed<()> {
    let is_passing = |path: &Path| {
        ["/tmp", "/var/tmp"].iter().any(|folder| path.starts_with(folder))
            && path.extension().is_some_and(|ending| DATA_FILES.iter().any(|own| ending == *own))
            && !host.written.iter().map(|(at, _)| at).chain(&host.mounts).any(|at| path.starts_with(at))
    };
    let words = host.command.argv();
    match words.iter().chain(host.env.values()).find(|word| is_passing(word.as_ref())) {
        Some(file) => Err(Problem::new(format!("a server would lose {file} when the guard ends"))
            .help("put it in a folder that is under the server's `mounts`")),
        None => Ok(()),
    }
}

fn is_outside(name: &Hostname) -> bool {
    name.as_str().contains('.') && !name.is_in_range_domain()
}

#[cfg(test)]
mod tests {
    use crate::{Contract, Guarding, Overrides};

    fn load(more: &str) -> Result<Contract, String> {
        let overrides = Overrides { guarding: Some(Guarding::Enforces), ..Overrides::default() };
        let text = format!("version: 1\ntools: {{bank: {{command: x}}}}\n{more}");
        crate::parse_with("test", &text, "/".as_ref(), &overrides).map_err(|error| error.message().to_owned())
    }

    #[test]
    fn nothing_that_is_for_a_test_reaches_production() {
        let tests = "agent: {command: y, task: Pay Ada, workspace: /gone}\nlimits: {time: 1m}
cleanup: [{command: wipe}]\nverify: [{command: y}]\nfaults: [{to: bank, delay: 1s}]";
        let guard = load(tests).unwrap();
        assert_eq!((guard.task, guard.agent.workspace, guard.limits.time), (None, None, None));
        assert_eq!([guard.cleanup.len(), guard.verifiers.len(), guard.faults.len()], [0; 3]);
        let stand_in = load("services: {pay: {command: x, http: 80, names: [api.pay.test]}}").unwrap_err();
        assert!(stand_in.contains("in place of the real api.pay.test"), "{stand_in}");
    }

    #[test]
    fn no_server_keeps_its_data_where_it_would_be_lost() {
        let overrides = Overrides { guarding: Some(Guarding::Enforces), ..Overrides::default() };
        for (file, is_taken) in [("/tmp/notes.jsonl", false), ("/tmp/cache", true)] {
            let text = format!("version: 1\ntools: {{notes: {{command: x, env: {{FILE: {file}}}}}}}");
            assert_eq!(
                crate::parse_with("test", &text, "/".as_ref(), &overrides).is_ok(),
                is_taken,
                "{file}"
            );
        }
    }

    #[test]
    fn a_client_has_one_token() {
        let client = |keys: &str| load(&format!("guard: {{clients: {{ada: {{{keys}}}}}}}")).map(drop);
        assert_eq!(client("from_env: A"), Ok(()));
        assert_eq!(client(&format!("sha256: {}", "0".repeat(64))), Ok(()));
        for wrong in ["task: x", "from_env: A, from_file: a", "sha256: the-token-itself"] {
            assert!(client(wrong).is_err(), "{wrong}");
        }
    }
}
