//! What a request asks of a GraphQL server, and whether a rule's `graphql` lets it.

use std::collections::{HashMap, HashSet};

use apollo_parser::Parser;
use apollo_parser::cst::{Definition, Document, Name, Selection, SelectionSet};
use contract::Operation;
use serde_json::Value;

use crate::action::Request;

/// Under any other name a server could take the id of a stored operation, which cannot be read here.
const FIELDS: &[&str] =
    &["query", "variables", "operationName", "extensions", "access_token", "api_key", "key"];
const MOST_TOKENS: usize = 100_000;
const DEEPEST: usize = 100;

/// A field at the top of an operation.
struct Asked {
    is_a_mutation: bool,
    field: String,
}

/// Why the request asks for more than `allowed`, if it does.
pub(crate) fn why_unmet(allowed: &[Operation], request: &Request) -> Option<String> {
    let is_allowed = |asked: &Asked| {
        allowed.iter().any(|own| {
            own.is_a_mutation == asked.is_a_mutation
                && (asked.field == "__typename" || own.field.as_ref().is_none_or(|own| *own == asked.field))
        })
    };
    match all_asked(request) {
        Err(why) => Some(why),
        Ok(all) => all.iter().find(|asked| !is_allowed(asked)).map(|asked| {
            let kind = if asked.is_a_mutation { "mutation" } else { "query" };
            format!("`{kind}.{:.100}` is not among its operations", asked.field)
        }),
    }
}

/// Whether the request is known to hold nothing but queries.
pub(crate) fn only_queries(request: &Request) -> bool {
    all_asked(request).is_ok_and(|all| all.iter().all(|asked| !asked.is_a_mutation))
}

/// Every operation of every document counts, whichever of them the request selects.
fn all_asked(request: &Request) -> Result<Vec<Asked>, String> {
    let fields = &request.fields;
    if !request.methods().iter().all(|method| method == "GET" || method == "POST") {
        return Err("GraphQL goes by GET or POST".to_owned());
    }
    if fields.are_partial || request.unreadable.is_some() {
        return Err("its body is not JSON or a form".to_owned());
    }
    if let Some((name, _)) = fields.values.iter().find(|(name, _)| !FIELDS.contains(&name.as_str())) {
        return Err(format!("`{name:.100}` is no field of a GraphQL request"));
    }
    let extensions = fields.get("extensions");
    if extensions.iter().any(|value| value.is_string()) || !fields.get("extensions.persistedQuery").is_empty()
    {
        return Err("it could name a stored operation, which cannot be read".to_owned());
    }
    let (mut all, mut names, mut tokens) = (Vec::new(), HashSet::new(), MOST_TOKENS);
    for text in fields.get("query") {
        let text = text.as_str().ok_or("its `query` is not text")?;
        let tree = Parser::new(text).token_limit(tokens).recursion_limit(DEEPEST).parse();
        tokens = tokens.saturating_sub(tree.token_limit().high);
        if tree.errors().next().is_some() {
            return Err("its `query` is not GraphQL, or is too large".to_owned());
        }
        read_document(&tree.document(), &mut all, &mut names)?;
    }
    let mut selected = fields.get("operationName").into_iter().filter_map(Value::as_str);
    match selected.any(|name| !name.is_empty() && !names.contains(name)) {
        _ if all.is_empty() => Err("it has no `query` with an operation in it".to_owned()),
        true => Err("its `operationName` is not in its `query`".to_owned()),
        false => Ok(all),
    }
}

fn text_of(name: Option<Name>) -> String {
    name.map(|name| name.text().to_string()).unwrap_or_default()
}

fn read_document(
    document: &Document,
    all: &mut Vec<Asked>,
    names: &mut HashSet<String>,
) -> Result<(), String> {
    let mut fragments: HashMap<String, Vec<SelectionSet>> = HashMap::new();
    let (mut queries, mut mutations) = (Vec::new(), Vec::new());
    for definition in document.definitions() {
        match definition {
            Definition::FragmentDefinition(fragment) => {
                let name = text_of(fragment.fragment_name().and_then(|name| name.name()));
                fragments.entry(name).or_default().extend(fragment.selection_set());
            }
            Definition::OperationDefinition(operation) => {
                names.insert(text_of(operation.name()));
                let list = match operation.operation_type() {
                    Some(kind) if kind.mutation_token().is_some() => &mut mutations,
                    Some(kind) if kind.query_token().is_none() => {
                        return Err("it is a subscription".to_owned());
                    }
                    _ => &mut queries,
                };
                list.extend(operation.selection_set());
            }
            _ => return Err("its `query` defines a schema".to_owned()),
        }
    }
    for (is_a_mutation, sets) in [(false, queries), (true, mutations)] {
        all.extend(
            top_fields(sets, fragments.clone())?.into_iter().map(|field| Asked { is_a_mutation, field }),
        );
    }
    Ok(())
}

/// Each fragment is opened once, so a circle of them ends.
fn top_fields(
    mut sets: Vec<SelectionSet>,
    mut fragments: HashMap<String, Vec<SelectionSet>>,
) -> Result<Vec<String>, String> {
    let mut fields = Vec::new();
    while let Some(set) = sets.pop() {
        for selection in set.selections() {
            match selection {
                Selection::Field(field) => fields.push(text_of(field.name())),
                Selection::InlineFragment(inner) => sets.extend(inner.selection_set()),
                Selection::FragmentSpread(spread) => {
                    let name = text_of(spread.fragment_name().and_then(|name| name.name()));
                    sets.append(fragments.get_mut(&name).ok_or("it uses a fragment that it does not hold")?);
                }
            }
        }
    }
    Ok(fields)
}
