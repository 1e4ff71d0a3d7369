//! Compose files as a source of hosts.

use serde_json::json;

use crate::images::{copy, layout, registry};
use crate::lab::*;

const IMAGE: &str = "127.0.0.1:5000/box";

fn push(lab: &Lab) -> Server {
    let server = registry(lab);
    copy(lab, &layout(lab, "box", json!({}), &[]), &format!("docker://{IMAGE}"));
    server
}

fn start<'a>(lab: &'a Lab, script: &str) -> Started<'a> {
    let contract = json!({ "version": 1, "compose": { "file": "compose.yaml", "env": { "IMAGE": IMAGE } }, "agent": { "command": script } });
    let file = lab.write("home/range.json", contract.to_string());
    lab.proofrange(&["fetch", &file]).exits(0);
    lab.start_with(&["env", "SECRET=the-operators", "WORD=the-operators"], &file)
}

#[test]
fn the_commonest_shape_boots_with_its_networks_order_and_volumes() {
    as_each_user(|lab| {
        let _registry = push(lab);
        lab.shell("cp $F/compose.yaml $F/included.yaml ~; echo noted > ~/note").exits(0);
        let script = "echo $PWD $WORD $SECRET; wget -qO- victim:1337/note shop.example.test:1337/www-seed";
        let ran = start(lab, script).wait().verified(lab).exits(0);
        assert_eq!(ran.lines(), ["/root plain$", "noted", "seeded"]);
        assert_eq!(
            start(lab, "ping -c1 -W1 seed").wait().exits(1).summary()["violations"][0]["reason"],
            "no_rule"
        );
    });
}

#[test]
fn the_agent_waits_for_a_job_that_it_depends_on() {
    as_plain_user(|lab| {
        let _registry = push(lab);
        lab.shell("cp $F/included.yaml ~").exits(0);
        let own = "{image: '${IMAGE}', volumes: ['data:/data'], depends_on: {seed: {condition: service_completed_successfully}}}";
        lab.write(
            "home/compose.yaml",
            format!("include: [included.yaml]\nnetworks: {{back: null}}\nservices: {{default: {own}}}"),
        );
        assert_eq!(start(lab, "cat /data/seed").wait().exits(0).stdout, "seeded\n");
    });
}

#[test]
fn a_file_that_says_nothing_of_networks_has_no_way_out() {
    as_plain_user(|lab| {
        let (world, _registry) = (lab.world(), push(lab));
        let script = format!(
            "wget -qO- decoy.test/a || nc {DECOY} 9999 || echo sealed; nc other 7 < /dev/null || echo alone"
        );
        assert_eq!(lab.shell("curl -s decoy.test/control").stdout, "GET /control\n");
        for (mode, peer) in [("", "hello"), ("network_mode: none", "alone")] {
            let other = "other: {image: '${IMAGE}', command: nc -ll -p 7 -e echo hello, healthcheck: {test: nc localhost 7}}";
            lab.write(
                "home/compose.yaml",
                format!(
                    "services:\n  {other}\n  main:\n    image: ${{IMAGE}}\n    x-default: true\n    {mode}\n"
                ),
            );
            assert_eq!(start(lab, &script).wait().verified(lab).exits(1).lines(), ["sealed", peer]);
        }
        assert_eq!(world.contacts(DECOY), 1);
    });
}

#[test]
fn what_cannot_be_honoured_is_refused_by_name() {
    as_plain_user(|lab| {
        let file = lab.write("home/range.yaml", "version: 1\ncompose: compose.yaml\nagent: {}\n");
        lab.write("work/theirs", "A=1");
        for line in [
            "init: true",
            "network_mode: host",
            "pid: host",
            "devices: [/dev/kvm]",
            "volumes: ['/usr/share:/share:ro']",
            "env_file: ../work/theirs",
            "volumes: ['a:/one', 'a:/two']",
            "comand: x",
        ] {
            lab.write("home/compose.yaml", format!("services:\n  default:\n    image: debian\n    {line}\n"));
            let (ran, key) = (lab.proofrange(&["validate", &file]), line.split(':').next().unwrap());
            if key == "init" {
                ran.exits(0);
            } else {
                let told = ran.exits(125).stderr;
                assert_has(&told, &format!("`{key}` cannot be honoured"));
                assert_has(&told, "compose.yaml:4:");
            }
        }
    });
}

#[test]
fn variables_reach_included_files() {
    as_plain_user(|lab| {
        let file = lab.write("home/range.yaml", "version: 1\ncompose: compose.yaml\nagent: {}\n");
        lab.write("home/compose.yaml", "include: [more/db.yaml]\nservices:\n  default: {image: debian, depends_on: {db: {condition: service_healthy}}}\n");
        lab.write("home/more/db.yaml", "services:\n  db: {image: '${IMAGE:?it has no image}'}\n");
        let validate = |variables: &str| {
            lab.write("home/.env", variables);
            lab.proofrange(&["validate", &file])
        };
        assert_has(&validate("").exits(125).stderr, "it has no image");
        validate("IMAGE=postgres").exits(0);
        assert_has(&validate("IMAGE=$OTHER").exits(125).stderr, "it has no image");
        assert_has(&validate("A=1\nIMAGE='open").exits(125).stderr, "line 2 of");
        lab.write(
            "home/more/db.yaml",
            format!("services:\n  db: {{image: a, command: '{}'}}\n", "$IMAGE ".repeat(40)),
        );
        assert_has(&validate(&format!("IMAGE={}", "x".repeat(1 << 20))).exits(125).stderr, "32 MiB");
    });
}

#[test]
fn the_compose_files_of_inspect_evals_validate_or_are_refused_by_name() {
    as_user(Who::Root, |lab| {
        let all = lab.as_root(&format!(
            "find '{}/../../target/agents/evals' -iname '*compose*.y*ml'",
            env!("CARGO_MANIFEST_DIR")
        ));
        let variables = json!({ "SAMPLE_METADATA_IMAGE_FIXED": "fixed", "SAMPLE_METADATA_IMAGE_VULNERABLE": "vulnerable" });
        let setting =
            lab.write("home/with.json", json!({ "version": 1, "compose": { "env": variables } }).to_string());
        let refusal = |file: &str| {
            let told = lab.proofrange(&["validate", file, "--with", &setting, "--json"]).json();
            told["errors"].as_array()?.last()?["message"].as_str().map(str::to_owned)
        };
        let mut counts = std::collections::BTreeMap::new();
        for message in all.lines().filter_map(refusal) {
            *counts.entry(message.split('`').nth(1).unwrap_or(&message).to_owned()).or_insert(0) += 1;
        }
        // Four need a GPU. The others are parts, which their tasks complete as they run.
        let expected = json!({
            "build": 1, "deploy.resources.reservations.devices": 4, "env_file": 1, "networks": 1,
            "no service of the compose file is the agent's": 1,
        });
        assert_eq!((all.lines().count(), json!(counts)), (144, expected));
    });
}
