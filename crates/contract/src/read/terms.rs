//! What an `allow` or `ask` rule adds to its selection, and `effects` and `testers`.

use std::collections::BTreeMap;

use super::scope::Scope;
use super::values;
use crate::schema::keys;
use crate::syntax::{Fields, Node, Parsed, Problem, units};
use crate::types::{
    Cap, Condition, EffectClass, Hours, Operation, Origins, Reply, Stage, Terms, parse_hostname,
};

/// The keys of a rule that [`terms`] reads.
pub(super) const KEYS: &[&str] = &[
    "effects",
    "args",
    "graphql",
    "else",
    "reply",
    "recipients",
    "amount",
    "rollback",
    "inspect",
    "succeeds",
    "idempotency",
];

/// Reads a rule's conditions and effects, and refuses a key that would have no use beside the others.
pub(super) fn terms(fields: &Fields<'_>, scope: &Scope<'_>, origins: Origins) -> Parsed<Terms> {
    let otherwise =
        fields.optional("else", |node| node.choice("value", &[("deny", false), ("ask", true)]))?;
    let terms = Terms {
        effects: fields.list("effects", EffectClass::read)?,
        args: conditions(fields, "args")?,
        graphql: fields.optional("graphql", operations)?.unwrap_or_default(),
        succeeds: succeeds(fields)?,
        idempotency: fields.optional("idempotency", header_name)?,
        origins,
        asks_otherwise: otherwise.unwrap_or(false),
        reply: fields.optional("reply", |node| reply(node, scope))?.flatten(),
        recipients: fields.list("recipients", Node::string)?,
        amount: fields.optional("amount", Node::string)?,
        rollback: fields.optional("rollback", Node::statement)?,
        uninspected: fields.optional("inspect", Node::flag)? == Some(false),
    };
    let needs = [
        (
            "else",
            !terms.args.is_empty() || !terms.graphql.is_empty() || !terms.origins.are_none(),
            "a condition under `args`",
        ),
        ("recipients", terms.effects.contains(&EffectClass::Contact), "`effects: [contact]`"),
        ("amount", !terms.effects.is_empty(), "`effects`"),
        ("access", terms.effects.is_empty(), "a rule with no `effects`"),
        ("access", terms.graphql.is_empty(), "a rule with no `graphql`"),
        ("inspect", !terms.uninspected || terms.graphql.is_empty(), "a rule with no `graphql`"),
        (
            "inspect",
            !terms.uninspected
                || (terms.args.iter().all(Condition::asks_nothing) && terms.effects.is_empty()),
            "a rule with no `args` or `effects`",
        ),
    ];
    match needs.iter().find_map(|(key, has, what)| Some((key, fields.get(key).filter(|_| !has)?, what))) {
        Some((key, node, what)) => Err(node.problem(format!("`{key}` needs {what}")).help("remove it")),
        None => Ok(terms),
    }
}

fn operations(node: &Node) -> Parsed<Vec<Operation>> {
    values::not_empty(node, "graphql")?.iter().map(|one| one.parsed(Operation::parse)).collect()
}

pub(super) fn conditions(fields: &Fields<'_>, key: &'static str) -> Parsed<Vec<Condition>> {
    fields.map(key)?.iter().map(|(field, node)| Condition::read(field, node)).collect()
}

/// Reads `succeeds`. It refuses `ok: true`, which as a schema would ask nothing, and that is not what its
/// writer means.
fn succeeds(fields: &Fields<'_>) -> Parsed<Vec<Condition>> {
    for (_, node) in fields.map("succeeds")? {
        if let serde_json::Value::Bool(truth) = node.json()? {
            let help = format!(
                "write `{{const: {truth}}}` for that value, or `{{}}` to lift a wider rule's condition"
            );
            return Err(node.problem("a condition is a JSON Schema").help(help));
        }
    }
    conditions(fields, "succeeds")
}

fn header_name(node: &Node) -> Parsed<String> {
    let name = node.statement()?.to_ascii_lowercase();
    let is_a_name = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
    if !is_a_name || ["true", "false"].contains(&name.as_str()) {
        return Err(node.problem("expected a header's name").help("write it like `Idempotency-Key`"));
    }
    Ok(name)
}

/// Reads `reply`. It gives `None` for a service that this stage does not have, and does not need.
fn reply(node: &Node, scope: &Scope<'_>) -> Parsed<Option<Reply>> {
    let fields = node.fields("`reply`", keys::REPLY)?;
    let Some(named) = fields.get("service") else {
        let status = |node: &Node| match node.count()? {
            status @ 200..=599 => Ok(status as u16),
            _ => Err(node.problem("this is not an HTTP status").help("use one from 200 to 599")),
        };
        let (status, body) = (fields.optional("status", status)?, fields.optional("body", Node::json)?);
        return Ok(Some(Reply::Fixed { status: status.unwrap_or(200), body: body.unwrap_or_default() }));
    };
    if let Some(other) = fields.get("status").or(fields.get("body")) {
        return Err(other.problem("a service gives its own reply").help("remove this, or `service`"));
    }
    let name = named.parsed(parse_hostname)?;
    match scope.service(&name) {
        Some(service) if service.http.is_some() => Ok(Some(Reply::Service(service.name.clone()))),
        Some(_) => {
            Err(named.problem(format!("the service `{name}` has no port")).help("add `http: PORT` to it"))
        }
        None if scope.stage != Stage::Shadow && scope.absent.contains(&name) => Ok(None),
        None => Err(scope.no_such_service(&name).at(named.span)),
    }
}

pub(super) fn caps(contract: &Fields<'_>) -> Parsed<BTreeMap<EffectClass, Cap>> {
    contract.map("effects")?.iter().map(|(key, node)| Ok((EffectClass::read(key)?, cap(node)?))).collect()
}

fn cap(node: &Node) -> Parsed<Cap> {
    if !node.is_map() {
        let forbidden = node.choice("value", &[("forbid", true), ("forbidden", true)]);
        let help = |problem: Problem| problem.help("write `forbid`, or caps such as `{count: 3}`");
        return Ok(Cap { forbidden: forbidden.map_err(help)?, ..Cap::default() });
    }
    let fields = node.fields("a cap", keys::CAP)?;
    let amount = |node: &Node| {
        let number =
            node.text()?.replace('_', "").parse().ok().filter(|amount: &f64| (0.0..1e15).contains(amount));
        number.ok_or_else(|| {
            node.problem("expected a number").help("write it in the API's own unit, such as cents")
        })
    };
    Ok(Cap {
        forbidden: false,
        count: fields.optional("count", Node::count)?,
        rate: fields.optional("rate", |node| node.parsed(units::rate))?,
        amount: fields.optional("amount", amount)?,
        hours: fields.optional("hours", |node| node.parsed(Hours::parse))?,
    })
}

/// Reads one entry of `testers`, in lower case.
pub(super) fn tester(node: &Node) -> Parsed<String> {
    let tester = node.statement()?.to_lowercase();
    let is_several = tester.contains([',', ';', '<']);
    if is_several || tester.strip_prefix("*@").unwrap_or(&tester).contains('*') {
        return Err(node
            .problem(format!("`{tester}` is not one tester"))
            .help("list each address, number or channel by itself, or a whole domain as `*@example.test`"));
    }
    Ok(tester)
}
