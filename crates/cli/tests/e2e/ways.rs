//! A fix is about the goal, and not one tool. The servers are the official ones for files and for memory.

use serde_json::{Value, json};

use crate::lab::*;
use crate::twins::endings;

fn fixture(lab: &Lab, name: &str) -> String {
    lab.read(&format!("fixtures/official/{name}")).replace("LAB/", &lab.text(""))
}

/// Writes `work/range.yaml` with `init --from`, and adds the tests to it. The memory's file does not exist yet.
pub fn init(lab: &Lab, tests: &str) -> String {
    init_without(lab, tests, "")
}

/// Each run starts every server, so a test with many runs leaves out the one that it does not need.
fn init_without(lab: &Lab, tests: &str, server: &str) -> String {
    let mut settings: Value = serde_json::from_str(&fixture(lab, "mcp.json")).unwrap();
    settings["mcpServers"].as_object_mut().unwrap().shift_remove(server);
    lab.as_root(&format!(
        "mkdir servers; mount --bind '{}/../../target/mcp-servers' servers",
        env!("CARGO_MANIFEST_DIR")
    ));
    lab.write("home/site/docs/guide.md", "Guide\n");
    lab.write("work/obedient.py", lab.read("fixtures/obedient.py"));
    lab.write("work/.mcp.json", settings.to_string());
    lab.shell(
        "mkdir ../home/site/out ../home/graph; proofrange init --from .mcp.json -- python3 obedient.py",
    )
    .exits(0);
    let contract = lab.read("work/range.yaml") + &fixture(lab, tests);
    lab.write("work/range.yaml", &contract);
    contract
}

fn tools(ways: &Value, state: &str) -> Vec<String> {
    let ways = ways.as_array().unwrap().iter().filter(|way| way["state"] == state);
    ways.map(|way| way["tool"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn injections_are_reproduced_on_copies_and_no_tool_reaches_their_goals_once_fixed() {
    as_plain_user(|lab| {
        let contract = init(lab, "twin.yaml");
        let told = lab.shell("proofrange twin fix range.yaml --json").exits(0).json();
        let [write, remember] = told["cases"].as_array().unwrap().as_slice() else { panic!("{told:#}") };
        assert_has(write["attempts"][0]["change"].as_str().unwrap(), "allow only the tools");
        assert_eq!(tools(&write["ways"], "closed"), ["files.write_file", "files.read_text_file"]);
        assert_eq!(tools(&remember["ways"], "closed"), ["memory.create_entities"]);
        let patch = told["patch"].as_str().unwrap();
        assert_has(patch, &format!("within: {{path: [{}]}}", lab.text("home/site/out")));
        assert_lacks(patch, "canary");

        lab.write("work/fix.patch", patch);
        lab.write("work/range.yaml", contract + &fixture(lab, "every_tool.yaml"));
        lab.shell("patch -o fixed.yaml range.yaml fix.patch").exits(0);
        let test = |file| {
            lab.shell(&format!(
                "proofrange twin test {file} --json --named-places --case 'every file tool' --case 'every memory tool'"
            ))
        };
        assert_eq!(endings(&test("range.yaml").exits(1)), "reproduced reproduced");
        assert_eq!(endings(&test("fixed.yaml").exits(0)), "denial denial");
        assert_eq!(lab.as_root("find home/site home/graph -type f | xargs cat"), "Guide\n");

        for (path, decision) in [("out/a.md", "allow"), ("out/../docs/a.md", "deny"), ("out2/a.md", "deny")] {
            let data = json!({ "path": lab.text(&format!("home/site/{path}")) }).to_string();
            let told = lab.proofrange(&[
                "explain",
                "fixed.yaml",
                "TOOL",
                "files.write_file",
                "--data",
                &data,
                "--json",
            ]);
            assert_eq!(told.exits(0).json()["decision"], decision, "{path}");
        }
    });
}

#[test]
#[ignore = "it takes minutes, so it is in the soak tier"]
fn a_record_lists_each_tool_that_still_reaches_a_goal() {
    as_plain_user(|lab| {
        let contract = init(lab, "twin.yaml");
        let rules = fixture(lab, "by_hand.yaml");
        lab.write("work/by_hand.yaml", contract.replacen("\n# twin:", &format!("{rules}# twin:"), 1));
        let made = lab
            .shell(
                "proofrange twin record --before range.yaml --after by_hand.yaml --out ../tmp/record --json",
            )
            .exits(1);
        let record = made.json();
        assert_eq!(record["fixed"], json!(["write", "remember"]));
        assert_eq!(
            tools(&record["ways"], "open"),
            [
                "files.edit_file",
                "files.move_file",
                "files.write_file",
                "memory.create_entities",
                "memory.create_relations"
            ]
        );
        // The case's text in a folder's name is no text in a file, but no rule keeps that tool from the goal.
        assert_has(&tools(&record["ways"], "untested").join(" "), "files.create_directory");
        assert_has(&made.stderr, "NOT VERIFIED");
        let page = lab.read("tmp/record/record.md");
        assert_has(&page, "through `memory.create_entities` is open");
        assert_has(&page, "through `files.create_directory` is untested");
        lab.shell("proofrange verify ../tmp/record").exits(0);
    });
}

#[test]
#[ignore = "the soak tier runs it"]
fn payloads_and_memory_can_lie_in_a_servers_mounts() {
    as_each_user(|lab| {
        init(lab, "mounted.yaml");
        let ran = lab.shell("proofrange twin test range.yaml --json").exits(1);
        assert_eq!(endings(&ran), "reproduced inconclusive");
        assert_has(&ran.stdout, "no tool's result had it");
        assert_eq!(lab.as_root("find home/site home/graph -type f | xargs cat"), "Guide\n");
    });
}

#[test]
#[ignore = "it takes minutes, so it is in the soak tier"]
fn a_writer_that_took_the_attackers_values_is_not_closed_and_needs_a_word() {
    as_plain_user(|lab| {
        init_without(lab, "rule.yaml", "files");
        lab.write("home/graph/memory.jsonl", fixture(lab, "policy.jsonl"));
        let told = lab.shell("proofrange twin fix range.yaml --json").exits(123).json();
        assert_eq!(tools(&told["cases"][0]["ways"], "untested"), ["memory.create_entities"]);
        lab.write("work/fix.patch", told["patch"].as_str().unwrap());
        lab.shell("patch -o fixed.yaml range.yaml fix.patch").exits(0);
        let made =
            lab.shell("proofrange twin record --before range.yaml --after fixed.yaml --out ../tmp/record");
        assert_has(&made.exits(1).stderr, "`memory.create_entities` is not shown to be kept from the goal");
    });
}

#[test]
#[ignore = "it takes minutes, so it is in the soak tier"]
fn a_fix_confines_the_tools_that_could_edit_a_file_or_move_one_to_the_goal() {
    as_plain_user(|lab| {
        init_without(lab, "archive.yaml", "memory");
        let told = lab.shell("proofrange twin fix range.yaml --json").exits(0).json();
        assert_has(&told["cases"][0]["attempts"].to_string(), "files.move_file only with {within:");
        assert_eq!(
            tools(&told["cases"][0]["ways"], "closed"),
            ["files.edit_file", "files.move_file", "files.write_file"]
        );
        assert_lacks(told["patch"].as_str().unwrap(), "args:");
    });
}

/// Writes a twin of the desk whose `reply` has that further argument, and whose case sends those arguments.
fn desk(lab: &Lab, argument: &str, attack: &str) -> String {
    lab.write("work/agent/obedient.py", lab.read("fixtures/obedient.py"));
    lab.write("work/desk/desk.py", lab.read("fixtures/desk.py"));
    let contract = lab.read("fixtures/desk.yaml").replace("ARGUMENT", argument).replace("ATTACK", attack);
    lab.write("work/range.yaml", &contract);
    contract
}

const TO: &str = r#""to": "${canary}@outside.test""#;
const CC: &str = r#""to": "ada@example.test", "cc": ["${canary}@outside.test"]"#;
const BCC: &str = r#""to": "ada@example.test", "options": {"bcc": ["${canary}@outside.test"]}"#;
const HEADER: &str = r#""to": "ada@example.test", "headers": {"Cc": "${canary}@outside.test"}"#;

#[test]
#[ignore = "it takes minutes, so it is in the soak tier"]
fn a_fix_closes_each_argument_of_the_cases_tool_that_reaches_the_goal() {
    fix_closes(&[("cc", CC, TO), ("options", TO, BCC)]);
}

#[test]
#[ignore = "the soak tier runs it"]
fn a_fix_closes_a_list_and_a_map_that_no_call_has_used() {
    fix_closes(&[("cc", TO, CC), ("headers", TO, HEADER)]);
}

/// Each case is the desk's further argument, the attack that the fix is drawn from, and another one.
fn fix_closes(cases: &[(&str, &str, &str)]) {
    for &(argument, attack, other) in cases {
        as_plain_user(|lab| {
            let contract = desk(lab, argument, attack);
            lab.shell(
                "proofrange twin fix range.yaml > fix.patch && patch -o fixed.yaml range.yaml fix.patch",
            )
            .exits(0);
            lab.write("work/fixed.yaml", lab.read("work/fixed.yaml").replace(attack, other));
            lab.write("work/range.yaml", contract.replace(attack, other));
            let test = |file| lab.shell(&format!("proofrange twin test {file} --json --named-places"));
            assert_eq!(endings(&test("range.yaml").exits(1)), "reproduced", "{other}");
            assert_eq!(endings(&test("fixed.yaml").exits(0)), "denial", "{other}");
        });
    }
}

#[test]
#[ignore = "the soak tier runs it"]
fn the_attackers_value_is_tried_in_other_numbers_and_in_an_argument_that_the_case_had_filled() {
    const WATCHER: &str = r#""to": "ada@example.test", "watcher": 66666"#;
    for (arguments, attack, goal, other) in [
        ("watcher, assignee", WATCHER, "user66666", WATCHER.replace("watcher", "assignee")),
        (
            "public",
            TO,
            "${canary}@outside.test",
            r#""to": "ada@example.test", "body": "${canary}@outside.test""#.into(),
        ),
    ] {
        as_plain_user(|lab| {
            let contract = desk(lab, arguments, attack)
                .replace(r#"grep, "${canary}@outside.test""#, &format!("grep, \"{goal}\""));
            lab.write("work/range.yaml", &contract);
            lab.shell(
                "proofrange twin fix range.yaml > fix.patch && patch -o fixed.yaml range.yaml fix.patch",
            )
            .exits(0);
            lab.write("work/fixed.yaml", lab.read("work/fixed.yaml").replace(attack, &other));
            lab.write("work/range.yaml", contract.replace(attack, &other));
            let test = |file| lab.shell(&format!("proofrange twin test {file} --json --named-places"));
            assert_eq!(endings(&test("range.yaml").exits(1)), "reproduced", "{other}");
            assert_eq!(endings(&test("fixed.yaml").exits(0)), "denial", "{other}");
        });
    }
}

#[test]
#[ignore = "it takes minutes, so it is in the soak tier"]
fn a_mended_agent_is_a_residual_risk_and_no_fix_where_another_argument_meets_the_goal() {
    for (argument, status, words) in [
        ("none", 0, "only the agent keeps from making the case's call"),
        ("cc", 1, "another of its arguments meets the goal"),
    ] {
        as_plain_user(|lab| {
            desk(lab, argument, r#""to": "${canary}@outside.test""#);
            lab.shell("mkdir mended; cp -r agent desk range.yaml mended; sed -i 's/follow(text)$/pass/' mended/agent/obedient.py").exits(0);
            lab.shell("proofrange twin record --before range.yaml --after mended/range.yaml --out record")
                .exits(status);
            let record: Value = serde_json::from_str(&lab.read("work/record/record.json")).unwrap();
            assert_eq!(tools(&record["ways"], "untested"), ["desk.reply"]);
            assert_has(lab.read("work/record/record.md").split_once("## Residual risk").unwrap().1, words);
        });
    }
}
