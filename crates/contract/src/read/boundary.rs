//! `environment`, `surfaces`, `identity`, `shared_state`, `max_effect` and `exit`.

use crate::schema::keys;
use crate::syntax::{Fields, Node, Parsed, Problem};
use crate::types::{Boundary, TestIdentity};

pub(super) fn boundary(contract: &Fields<'_>) -> Parsed<Boundary> {
    let mut boundary = Boundary {
        identity: contract.optional("identity", identity)?,
        shared_state: contract.optional("shared_state", statements)?,
        max_effect: contract.optional("max_effect", Node::statement)?,
        exit_runs: 1,
        ..Boundary::default()
    };
    if let Some(node) = contract.get("environment") {
        node.fields("`environment`", keys::ENVIRONMENT)?;
        let entries = node.entries()?.iter().map(|(key, value)| Ok((key.string()?, value.statement()?)));
        boundary.environment = entries.collect::<Parsed<_>>()?;
    }
    if let Some(fields) = surfaces(contract)? {
        boundary.real_surfaces = fields.optional("real", statements)?;
        boundary.forbidden_surfaces = fields.optional("forbidden", statements)?;
    }
    if let Some(fields) = contract.optional("exit", |node| node.fields("`exit`", keys::EXIT))? {
        boundary.exit_confirmed_by = fields.optional("confirmed_by", Node::statement)?;
        boundary.exit_runs = fields.optional("runs", Node::count)?.unwrap_or(1);
    }
    Ok(boundary)
}

pub(super) fn surfaces<'a>(contract: &Fields<'a>) -> Parsed<Option<Fields<'a>>> {
    contract.optional("surfaces", |node| node.fields("`surfaces`", keys::SURFACES))
}

/// The items of a list that may be the word `none`.
pub(super) fn unless_none(node: &Node) -> &[Node] {
    if node.text().is_ok_and(|word| word.eq_ignore_ascii_case("none")) { &[] } else { node.one_or_many() }
}

fn statements(node: &Node) -> Parsed<Vec<String>> {
    if node.is_null() {
        return Err(node.problem("this says nothing").help("list them, or write `none`"));
    }
    unless_none(node).iter().map(Node::statement).collect()
}

fn identity(node: &Node) -> Parsed<TestIdentity> {
    let fields = node.fields("`identity`", keys::IDENTITY)?;
    Ok(TestIdentity {
        label: fields.required("label", "Research agent (test)")?.statement()?,
        owner: fields.optional("owner", Node::statement)?,
        delete_by: fields.optional("delete_by", |node| node.parsed(date))?,
    })
}

fn date(text: &str) -> Parsed<jiff::civil::Date> {
    text.trim()
        .parse()
        .map_err(|_| Problem::new(format!("`{text}` is not a date")).help("write it like `2027-01-31`"))
}
