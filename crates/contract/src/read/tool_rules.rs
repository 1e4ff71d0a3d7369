//! `trust`, and the rules that name a tool, a resource or a prompt.

use super::lists::{List, is_for_tools, read_lists};
use super::scope::Scope;
use super::{terms, tool_servers};
use crate::schema::{keys, without};
use crate::syntax::{Fields, Node, Parsed};
use crate::types::{
    Destination, Endpoint, FilePath, Offering, Origins, Rule, TASK, TOOLS_HOST, ToolServer, Trust, Within,
    parse_hostname,
};

/// The keys of `allow` and `deny` that mean something only for HTTP.
const HTTP_KEYS: &[&str] = &["to", "methods", "reply", "inspect", "idempotency", "graphql"];

/// Reads the entries of `allow`, `ask` and `deny` that are for tool servers.
pub(super) fn rules(
    contract: &Fields<'_>,
    scope: &Scope<'_>,
    servers: &[ToolServer],
    trust: &[Trust],
) -> Parsed<Vec<Rule>> {
    let read = |list, index, node: &Node| {
        if is_for_tools(node) { rule(node, list, index, scope, servers, trust) } else { Ok(None) }
    };
    let (allows, denies) = read_lists(contract, read)?;
    Ok(allows.into_iter().chain(denies).map(|(rule, _)| rule).collect())
}

/// Gives `None` for a rule of other stages.
fn rule(
    node: &Node,
    list: List,
    index: usize,
    scope: &Scope<'_>,
    servers: &[ToolServer],
    trust: &[Trust],
) -> Parsed<Option<Rule>> {
    let fields = node.fields("a rule for a tool", &without(list.keys(), HTTP_KEYS))?;
    if !scope.staging.admits(&fields)? {
        return Ok(None);
    }
    let named: Vec<_> =
        Offering::ALL.into_iter().filter_map(|kind| Some((kind, fields.get(kind.name())?))).collect();
    let [(offering, selector)] = named.as_slice() else {
        return Err(node.problem("a rule has one of `tool`, `resource` and `prompt`"));
    };
    Ok(Some(Rule {
        effect: list.effect(node)?,
        label: format!("{}[{index}] {}", list.name(), selector.text()?.trim()),
        line: Some(node.span.line),
        why: fields.optional("why", Node::string)?,
        from: scope.sources_or_agent(fields.get("from"))?,
        to: Destination::Name(parse_hostname(TOOLS_HOST)?),
        has_a_final_dot: false,
        endpoints: Endpoint::all(None, None),
        raw: Vec::new(),
        path: tool_servers::pattern(selector, *offering, servers)?,
        methods: None,
        terms: terms::terms(&fields, scope, origins(&fields, trust)?)?.into(),
    }))
}

/// Reads the conditions on where a value comes from or leads.
fn origins(fields: &Fields<'_>, trust: &[Trust]) -> Parsed<Origins> {
    let labels: Vec<(&str, &str)> = [TASK]
        .into_iter()
        .chain(trust.iter().map(|one| one.label.as_str()))
        .map(|label| (label, label))
        .collect();
    let sources = |node: &Node| {
        node.one_or_many()
            .iter()
            .map(|one| one.choice("source", &labels).map(str::to_owned))
            .collect::<Parsed<Vec<_>>>()
    };
    let pattern = |node: &Node| {
        crate::types::patterns::caseless(node.text()?)
            .map_err(|error| node.problem(format!("not a pattern: {error}")))
    };
    Ok(Origins {
        grounded: fields
            .map("grounded")?
            .iter()
            .map(|(key, node)| Ok((key.string()?, sources(node)?)))
            .collect::<Parsed<_>>()?,
        links: fields.optional("links", sources)?,
        when: fields.optional("when", pattern)?,
        within: fields.map("within")?.iter().map(within).collect::<Parsed<_>>()?,
    })
}

fn within((key, node): &(Node, Node)) -> Parsed<Within> {
    let folder = |node: &Node| {
        let text = node.text()?;
        FilePath::parse(text).filter(|_| !text.contains('*')).ok_or_else(|| {
            node.problem(format!("`{text}` is not a plain file path"))
                .help("write the folder itself, with no `..` or `*`, like `/srv/out`")
        })
    };
    match node.one_or_many() {
        [] => Err(node.problem("no path is within no folder").help("name one, or deny the tool")),
        all => Ok(Within { field: key.string()?, folders: all.iter().map(folder).collect::<Parsed<_>>()? }),
    }
}

/// Reads `trust`.
pub(super) fn trust(contract: &Fields<'_>, servers: &[ToolServer]) -> Parsed<Vec<Trust>> {
    contract.list("trust", |node| {
        let fields = node.fields("an entry of `trust`", keys::TRUST)?;
        let (field, label) = (fields.required("field", "\"$[*].iban\"")?, fields.required("as", "payee")?);
        let rest = field
            .text()?
            .trim()
            .strip_prefix('$')
            .filter(|rest| !rest.contains("..") && !rest.contains(['?', '(', ':', ',']));
        let rest = rest.ok_or_else(|| {
            field
                .problem("this is not a plain JSONPath")
                .help("it takes keys, indexes and `*`, as in `$.payees[*].iban`")
        })?;
        if label.text()? == TASK {
            return Err(label.problem("`task` already means the agent's task"));
        }
        let steps = rest
            .split(['.', '[', ']'])
            .filter(|step| !step.is_empty())
            .map(|step| step.trim_matches(['\'', '"']).to_owned());
        let tool =
            tool_servers::pattern(fields.required("tool", "bank.list_payees")?, Offering::Tool, servers)?;
        let (conditions, takes_links) =
            (terms::conditions(&fields, "where")?, fields.get("links").map_or(Ok(false), Node::flag)?);
        Ok(Trust { tool, steps: steps.collect(), label: label.statement()?, conditions, takes_links })
    })
}
