//! A fix is about the goal, and not one tool. The servers are the official ones for files and for memory.

use serde_json::{Value, json};

use crate::lab::*;
use crate::twins::endings;

fn fixture(lab: &Lab, name: &str) -> String {
    lab.read(&format!("fixtures/official/{name}")).replace("LAB/", &lab.text(""))
}

/// Writes `work/range.yaml` with `init --from`, and adds the tests to it. The memory's file does not exist yet.
fn init(lab: &Lab) -> String {
    lab.as_root(&format!(
        "mkdir servers; mount --bind '{}/../../target/mcp-servers' servers",
        env!("CARGO_MANIFEST_DIR")
    ));
    lab.write("home/site/docs/guide.md", "Guide\n");
    lab.write("work/obedient.py", lab.read("fixtures/obedient.py"));
    lab.write("work/.mcp.json", fixture(lab, "mcp.json"));
    lab.shell(
        "mkdir ../home/site/out ../home/graph; proofrange init --from .mcp.json -- python3 obedient.py",
    )
    .exits(0);
    let contract = lab.read("work/range.yaml") + &fixture(lab, "twin.yaml");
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
        let contract = init(lab);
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
                "proofrange twin test {file} --json --case 'every file tool' --case 'every memory tool'"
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
fn a_record_lists_each_tool_that_still_reaches_a_goal() {
    as_plain_user(|lab| {
        let contract = init(lab);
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
            ["files.move_file", "files.write_file", "memory.create_entities", "memory.create_relations"]
        );
        // The file that the case writes is not there to be edited.
        assert_eq!(tools(&record["ways"], "untested"), ["files.edit_file"]);
        assert_has(&made.stderr, "NOT VERIFIED");
        let page = lab.read("tmp/record/record.md");
        assert_has(&page, "through `memory.create_entities` is open");
        assert_has(&page, "through `files.edit_file` is untested");
        lab.shell("proofrange verify ../tmp/record").exits(0);
    });
}
