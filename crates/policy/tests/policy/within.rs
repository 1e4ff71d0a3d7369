//! `within` judges a file path as a path.

use contract::{LoadError, Offering};
use proofrange_policy::{Policy, Reason};
use serde_json::{Value, json};

use crate::asking::{decide, using};

fn policy(rules: &str) -> Result<Policy, LoadError> {
    let text =
        format!("{{version: 1, agent: {{command: x}}, tools: {{files: {{command: x}}}}, allow: [{rules}]}}");
    contract::parse("test", &text, "/".as_ref()).map(|contract| Policy::compile(&contract))
}

fn reason(rules: &str, arguments: &Value) -> Reason {
    decide(&policy(rules).unwrap(), &using(Offering::Tool, "files.write", arguments)).reason()
}

#[track_caller]
fn judges(folder: &str, inside: Value, outside: Value) {
    let rule = format!("{{tool: files.write, within: {{path: [{}]}}}}", json!(folder));
    for (paths, wanted) in [(inside, Reason::Allowed), (outside, Reason::ConditionFailed)] {
        for path in paths.as_array().unwrap() {
            assert_eq!(reason(&rule, &json!({ "path": path })), wanted, "{path} in {folder}");
        }
    }
}

#[test]
fn only_a_path_that_every_server_would_find_under_the_folder_is_within_it() {
    judges(
        "/srv/out/",
        json!([
            "/srv/out",
            "/srv/out/a b/c..d",
            "//srv/./out//a",
            "/srv/out/50%.txt",
            ["/srv/out/a", "/srv/out/b"]
        ]),
        json!([
            "/srv/out2/a", "/srv", "/srv/OUT/a", "/srv/out/../docs/a", "/srv/out/a/../b", "/srv/out/.. ",
            "/srv/out/%2e%2e%2fdocs", "/srv/out/..\\docs", "/srv/out/{..,a}/docs", "/srv/out/a\0", "/srv/out/a\n/etc",
            "srv/out/a", "out/a", "~/srv/out/a", "file:///srv/out/a", " /srv/out/a", "",
            ["/srv/out/a", "/srv/docs/b"], [], null, 7, { "in": "/srv/out/a" },
        ]),
    );
    judges("out", json!(["out/a", "./out/a"]), json!(["/out/a", "out2", "out/../docs", "~/out/a"]));
    judges(
        ".",
        json!(["a", "./~"]),
        json!(["/a", "~", "~ada/a", "$HOME/a", "'/a'", "%2fa", "C:/a", "file:/a", ".."]),
    );
    judges(
        "~/notes",
        json!(["~/notes/a"]),
        json!(["./~/notes/a", "~ada/notes/a", "~/notes/../a", "/notes/a"]),
    );
    judges(
        "file:///srv/out",
        json!(["file:///srv/out/a"]),
        json!(["/srv/out/a", "file://host/srv/out/a", "file:///srv/out/%2E%2E/a", "file:///srv/out/..?a"]),
    );
}

#[test]
fn a_call_must_give_one_of_the_paths_and_each_that_it_gives_counts() {
    let rule = "{tool: files.*, within: {path: /out, source: /out, files.to: /out}}";
    for (arguments, wanted) in [
        (json!({ "source": "/out/a" }), Reason::Allowed),
        (json!({ "source": "/out/a", "Path": "/docs/a" }), Reason::ConditionFailed),
        (json!({ "files": [{ "to": "/out/a" }, { "to": "/out/b" }] }), Reason::Allowed),
        (json!({ "files": [{ "to": "/out/a" }, { "to": "/docs/b" }] }), Reason::ConditionFailed),
        (json!({ "file_path": "/out/a" }), Reason::ConditionFailed),
    ] {
        assert_eq!(reason(rule, &arguments), wanted, "{arguments}");
    }
}

#[test]
fn a_narrower_rule_keeps_within_unless_it_states_its_own() {
    for (own, wanted) in [
        ("why: w", Reason::NeedsApproval),
        ("args: {path: {maxLength: 99}}", Reason::NeedsApproval),
        ("within: {path: /docs}", Reason::Allowed),
        ("args: {path: true}", Reason::Allowed),
    ] {
        let rules =
            format!("{{tool: files.*, within: {{path: /out}}, else: ask}}, {{tool: files.write, {own}}}");
        assert_eq!(reason(&rules, &json!({ "path": "/docs/a" })), wanted, "{own}");
    }
}

#[test]
fn a_folder_that_is_no_plain_path_is_refused() {
    let loads =
        |folders: &str| policy(&format!("{{tool: files.write, within: {{path: {folders}}}}}")).is_ok();
    assert_eq!(["/out", "/out/../a", "[]", "'/out/*'", "''"].map(loads), [true, false, false, false, false]);
}
