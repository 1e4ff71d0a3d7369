//! `graphql` tells a query from a mutation.

use proofrange_policy::{Reason, Request};
use serde_json::{Value, json};

use crate::asking::{decide, policy, with_body};

const POST: &str = "POST https://api.test/graphql";

fn reason(stage: &str, rules: &str, request: &Request) -> Reason {
    decide(&policy(&format!("stage: {stage}\nallow: [{rules}]")), request).reason()
}

fn asking(query: &str) -> Request {
    with_body(POST, &json!({ "query": query, "variables": { "id": 7 }, "operationName": null }))
}

#[test]
fn a_query_is_a_read_and_a_mutation_a_write() {
    let rule = "{to: api.test/graphql, graphql: [query, mutation]}";
    for (query, in_shadow) in [
        ("{ viewer { login } }", Reason::Allowed),
        ("# mutation\nquery mutation { mutation(a: \"} mutation {\") { id } }", Reason::Allowed),
        ("mutation { close(id: 7) { id } }", Reason::Proposed),
        ("\u{feff},mutation{close}", Reason::Proposed),
        ("query A { a } mutation B { close }", Reason::Proposed),
    ] {
        assert_eq!(reason("shadow", rule, &asking(query)), in_shadow, "{query}");
        assert_eq!(reason("bounded", rule, &asking(query)), Reason::Allowed, "{query}");
    }
    let by_get = with_body("GET https://api.test/graphql", &json!({ "query": "mutation { close }" }));
    assert_eq!(reason("shadow", rule, &by_get), Reason::Proposed);
    assert_eq!(reason("shadow", "api.test/graphql", &asking("{ a }")), Reason::Proposed);
}

#[test]
fn only_the_named_fields_of_a_mutation_pass_however_they_are_written() {
    let rule = "{to: api.test/graphql, graphql: [query, mutation.comment]}";
    let passes = |query: &str| reason("bounded", rule, &asking(query)) == Reason::Allowed;
    for query in [
        "mutation { close: comment { close } __typename }",
        "mutation { ...A } fragment A on M { comment ...A }",
    ] {
        assert!(passes(query), "{query}");
    }
    for query in [
        "mutation { comment close }",
        "mutation { comment: close }",
        "mutation { ... { close } }",
        "query { ...A } mutation { ...A } fragment A on M { ...B } fragment B on M { close }",
        "mutation { ...A } fragment A on M { comment } fragment A on M { close }",
        "mutation { comment ...Stored }",
        "subscription { a }",
        "{ a",
        "",
        &format!("{}a{}", "{ a ".repeat(100_000), "}".repeat(100_000)),
        &format!("{{ a(b: {}) }}", "[".repeat(50_000)),
        &format!("query ($a: {}) {{ a }}", "[".repeat(50_000)),
    ] {
        assert!(!passes(query), "{query:.80}");
    }
}

#[test]
fn what_could_run_another_operation_than_the_one_that_is_shown_fails() {
    let rule = "{to: api.test/graphql, graphql: query}";
    let with = |name: &str, value: Value| {
        let mut request = asking("query A { a }");
        request.fields.values.push((name.to_owned(), value));
        reason("bounded", rule, &request)
    };
    assert_eq!(
        [with("operationName", json!("A")), with("extensions", json!({ "client": 1 }))],
        [Reason::Allowed; 2]
    );
    for (name, value) in [
        ("query", json!("mutation { close }")),
        ("Query", json!("mutation { close }")),
        ("query", json!(["mutation { close }"])),
        ("operationName", json!("Stored")),
        ("documentId", json!("7")),
        ("extensions", json!({ "persistedQuery": { "sha256Hash": "7" } })),
        ("extensions", json!("{}")),
    ] {
        assert_eq!(with(name, value), Reason::ConditionFailed, "{name}");
    }
    let deletion = Request { method: "DELETE".into(), ..asking("{ a }") };
    assert_eq!(reason("bounded", rule, &deletion), Reason::ConditionFailed);
}

#[test]
fn a_narrower_rule_keeps_the_operations_unless_it_names_its_own() {
    let wide = "{to: api.test, graphql: query, else: ask}";
    let with = |narrow: &str, query| reason("shadow", &format!("{wide}, {narrow}"), &asking(query));
    assert_eq!(with("api.test/graphql", "{ a }"), Reason::Allowed);
    assert_eq!(with("{to: api.test/graphql, graphql: mutation}", "{ a }"), Reason::ConditionFailed);
    let rules = format!("{wide}, api.test/graphql");
    assert_eq!(reason("bounded", &rules, &asking("mutation { close }")), Reason::NeedsApproval);
}
