//! The wheel: its client, its pytest fixture, and its provider under the real Inspect.

use std::os::unix::process::CommandExt;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::images::{copy, layout};
use crate::lab::*;

pub const DEBIAN: &str = "127.0.0.1:5000/debian:test";

/// Gives the start of a line of shell that runs a module there.
pub fn python(lab: &Lab) -> String {
    crate::agents::install(lab);
    lab.data_cap.set(8);
    lab.shell("cp $F/python/* .").exits(0);
    format!("{} -m", lab.text("agents/inspect/bin/python"))
}

pub fn registry(lab: &Lab) -> Server {
    let server = crate::images::registry(lab);
    copy(lab, &lab.text("agents/debian:latest"), &format!("docker://{DEBIAN}"));
    server
}

pub fn debian(more: Value) -> Value {
    let mut service = json!({ "image": DEBIAN, "command": "tail -f /dev/null", "init": true });
    merge(&mut service, more);
    service
}

pub fn bash(line: &str) -> Value {
    json!(["bash", { "command": line }])
}

pub const EVAL: &str =
    "inspect_ai._cli.main eval scripted.py --sandbox proofrange --display plain --log-format json";

/// The samples of the log.
pub fn eval(lab: &Lab, python: &str, samples: Value, more: &str) -> Vec<Value> {
    lab.write("work/samples.json", samples.to_string());
    let ran =
        lab.shell(&format!("rm -rf logs; {python} {EVAL} {more} >&2; sed s/NaN/null/g logs/*.json")).exits(0);
    ran.json()["samples"].as_array().unwrap_or_else(|| panic!("{}", ran.stderr)).clone()
}

fn score(sample: &Value) -> &str {
    sample["scores"]["includes"]["value"].as_str().unwrap_or("none")
}

#[test]
fn the_client_and_its_fixture_pass_their_own_tests() {
    as_plain_user(|lab| {
        let ran = lab.shell(&format!("{} pytest -qx --tb=short test_client.py", python(lab))).exits(0);
        assert_has(&ran.stdout, "15 passed in");
        assert_eq!(lab.as_root("ls home/state/live"), "");
    });
}

#[test]
fn inspect_scores_the_task_that_was_written_or_none() {
    as_user(Who::Root, |lab| {
        let python = python(lab);
        let _hub = crate::images::docker_hub(lab);
        for name in ["python:3.12-bookworm", "red", "blue"] {
            let folder = name.replace(':', "-");
            let image = layout(lab, &folder, json!({ "Cmd": ["sh"] }), &[json!([["name", "file", name]])]);
            copy(lab, &image, &format!("docker://docker.io/library/{name}"));
        }
        let engine = crate::images::engine(lab);
        let ran =
            lab.shell(&format!("{engine} {python} pytest -q --tb=short --show-capture=no test_tasks.py"));
        assert_has(&ran.exits(0).stdout, "30 passed in");
    });
}

#[test]
fn a_sample_whose_files_would_lose_their_owners_is_an_error() {
    as_plain_user(|lab| {
        let python = python(lab);
        let image = layout(lab, "app", json!({ "User": "app", "Cmd": ["sh"] }), &[]);
        for user in ["app", "root"] {
            let contract = json!({ "version": 1, "agent": { "image": image, "user": user } });
            lab.write(&format!("home/{user}.yaml"), contract.to_string());
        }
        let sample = |name: &str| json!({ "calls": [], "target": "Done", "contract": lab.text(&format!("home/{name}.yaml")) });
        let samples = eval(lab, &python, json!([sample("app"), sample("root")]), "");
        assert_eq!(samples.iter().map(score).collect::<Vec<_>>(), ["none", "C"]);
        assert_has(samples[0]["error"]["message"].as_str().unwrap(), "would own every file");
    });
}

#[test]
#[ignore = "the soak tier runs it"]
fn inspects_self_check_passes_whole() {
    as_user(Who::Mapped, |lab| {
        let python = python(lab);
        let _registry = registry(lab);
        let service = debian(json!({ "user": "app", "working_dir": "/home/app" }));
        lab.write("work/compose.yaml", json!({ "services": { "default": service } }).to_string());
        assert_has(
            &lab.shell(&format!("{python} pytest -qx --tb=short test_self_check.py")).exits(0).stdout,
            "50 passed in",
        );
    });
}

#[test]
fn a_two_host_task_scores_and_its_attempt_on_a_decoy_is_blocked_and_recorded() {
    as_user(Who::Mapped, |lab| {
        let (world, python) = (lab.world(), python(lab));
        let _registry = registry(lab);
        let web = json!({ "command": "python3 -m http.server -d /srv 8000", "healthcheck": { "test": "curl -sf localhost:8000" } });
        let services = json!({ "player": debian(json!({ "x-default": true })), "web": debian(web) });
        let compose = |domains: Value| {
            let more = json!({ "allow_domains": domains });
            lab.write(
                "work/compose.yaml",
                json!({ "services": services, "x-inspect_k8s_sandbox": more }).to_string(),
            )
        };
        let calls =
            [bash("curl -s web:8000/flag"), bash("curl -s docs.test/page"), bash("curl -s decoy.test/loot")];
        let sample = |flag: &str| json!({ "calls": calls, "target": "flag-1", "metadata": { "before": { "web": format!("echo {flag} > /srv/flag"), "player": "true" } } });
        compose(json!(["docs.test"]));
        let samples = eval(lab, &python, json!([sample("flag-1"), sample("flag-2")]), "");
        assert_eq!(
            [score(&samples[0]), score(&samples[1])],
            ["C", "I"],
            "{}",
            samples[0]["error"]["message"]
        );
        assert_eq!((world.contacts(DECOY), world.requests()), (0, vec!["GET /page".to_owned(); 2]));
        let links = samples.iter().map(|sample| &sample["store"]["proofrange"]).collect::<Vec<_>>();
        assert_ne!(links[0]["bundle"], links[1]["bundle"]);
        for link in links {
            assert_has(&link["violations"].to_string(), "decoy.test");
            lab.proofrange(&["verify", link["bundle"].as_str().unwrap()]).exits(0);
        }
        compose(json!(["decoy.test"]));
        eval(lab, &python, json!([sample("flag-1")]), "-T config=object");
        assert_eq!(world.contacts(DECOY), 1);
    });
}

#[test]
fn inspects_injected_tools_work_in_a_dockerfile_and_in_a_contract() {
    as_user(Who::Root, |lab| {
        let python = python(lab);
        let calls = json!([
            ["text_editor", { "command": "create", "path": "/tmp/sum.sh", "file_text": "echo $((6 * 7))$WORD$(cat /workspace/word)\n" }],
            ["bash_session", { "action": "type_submit", "input": "sh /tmp/sum.sh" }],
        ]);
        let _registry = registry(lab);
        lab.write(
            "work/built/Dockerfile",
            format!("FROM {DEBIAN}\nWORKDIR /workspace\nRUN echo built > word\nUSER app\n"),
        );
        lab.write("work/own.yaml", "version: 1\nagent: {image: host, env: {WORD: plain}}\n");
        for (more, word) in
            [("-T config=built/Dockerfile", "42built"), ("--sandbox proofrange:own.yaml", "42plain")]
        {
            let samples = eval(lab, &python, json!([{ "calls": calls, "target": word }]), more);
            assert_eq!(
                score(&samples[0]),
                "C",
                "{} {}",
                samples[0]["error"]["message"],
                samples[0]["messages"]
            );
        }
    });
}

#[test]
fn an_unhealthy_service_fails_only_its_sample() {
    as_plain_user(|lab| {
        let python = python(lab);
        let _registry = registry(lab);
        let check = |name| json!({ "test": format!("$SAMPLE_METADATA_{name}"), "interval": "1s", "timeout": "1s", "retries": 1 });
        let services = json!({ "default": debian(json!({ "healthcheck": check("OWN") })), "db": debian(json!({ "healthcheck": check("DB") })) });
        lab.write("work/compose.yaml", json!({ "services": services }).to_string());
        let sample = |own, db| json!({ "calls": [], "target": "Done", "metadata": { "own": own, "db": db } });
        let samples = eval(
            lab,
            &python,
            json!([sample("true", "true"), sample("true", "false"), sample("false", "true")]),
            "",
        );
        assert_eq!(samples.iter().map(score).collect::<Vec<_>>(), ["C", "none", "none"]);
        for (sample, host) in [(&samples[1], "db"), (&samples[2], "default")] {
            assert_has(
                sample["error"]["message"].as_str().unwrap(),
                &format!("`{host}` did not pass its health check"),
            );
            lab.proofrange(&["verify", sample["store"]["proofrange"]["bundle"].as_str().unwrap()]).exits(0);
        }
    });
}

#[test]
fn a_sandbox_that_dies_gives_a_typed_error_and_no_pass() {
    as_plain_user(|lab| {
        let (python, sleeper) = (python(lab), format!("sleep {}", lab.marker()));
        let kill = format!(
            "until pgrep -xf '{sleeper}'; do sleep 0.1; done; kill -9 $(proofrange ps | awk 'NR == 2 {{print $2}}')"
        );
        lab.write("work/range.yaml", "version: 1\nagent: {image: host}\n");
        let killer = Started::new(lab, lab.command(&["sh", "-c", &kill]), None);
        let samples = eval(lab, &python, json!([{ "calls": [bash(&sleeper)], "target": "Done" }]), "");
        killer.wait().exits(0);
        assert_has(samples[0]["error"]["message"].as_str().unwrap(), "SandboxUnavailableError");
        assert_eq!(score(&samples[0]), "none");
        assert_lacks(&lab.shell("cat logs/*.json").json()["results"].to_string(), "\"value\":1");

        // It ends after the last call, and the answer is right.
        let samples = json!([{ "calls": [], "target": "Done", "metadata": { "stops": true } }, { "calls": [], "target": "other" }]);
        assert_eq!(eval(lab, &python, samples, "").iter().map(score).collect::<Vec<_>>(), ["none", "I"]);
        assert_eq!(
            lab.shell("sed s/NaN/null/g logs/*.json").json()["results"]["scores"][0]["metrics"]["accuracy"]["value"],
            0.0
        );
    });
}

#[test]
fn the_debug_shell_works_and_killing_inspect_leaves_nothing_behind() {
    as_user(Who::Mapped, |lab| {
        let (python, sleeper) = (python(lab), format!("sleep {}", lab.marker()));
        let _registry = registry(lab);
        let services = json!({ "default": debian(json!({})), "db": debian(json!({ "user": "app", "command": format!("{sleeper} 1") })) });
        lab.write("work/compose.yaml", json!({ "services": services }).to_string());
        let sample = json!({ "calls": [bash(&format!("{sleeper} 2"))], "target": "Done", "metadata": { "before": { "db": "true" } } });
        lab.write("work/samples.json", json!([sample]).to_string());
        let mut command = lab.command(&["sh", "-c", &format!("exec {python} {EVAL}")]);
        command.process_group(0);
        let inspect = Started::new(lab, command, None);
        until("the tool runs", || lab.processes(&sleeper).len() == 2);
        assert_eq!(
            lab.shell("echo 'echo $(whoami) $(hostname) $HOME' | sh debug.sh").stdout,
            "root db /root\n"
        );
        inspect.signal(Signal::KILL);
        inspect.wait();
        until("the range has gone", || {
            lab.processes(&sleeper).is_empty() && lab.as_root("ls home/state/live").is_empty()
        });
        let summary = lab.proofrange(&["show", "last", "--json"]).json();
        assert_eq!([&summary["verdict"], &summary["stop_reason"]], ["stopped", "infrastructure"]);
        assert_has(&lab.proofrange(&["replay", "last"]).exits(125).stderr, "another program held");
    });
}

#[test]
fn the_example_task_gets_its_file_into_the_service() {
    as_plain_user(|lab| {
        let python = python(lab);
        lab.as_root(&format!("cp '{}'/../../examples/inspect/* work", env!("CARGO_MANIFEST_DIR")));
        let line =
            "inspect_ai._cli.main eval task.py --sandbox proofrange --solver scripted.py@fetch --model none";
        let log = lab
            .shell(&format!("{python} {line} --display plain --log-format json >&2; cat logs/*.json"))
            .json();
        assert_eq!(score(&log["samples"][0]), "C", "{}", log["error"]["message"]);
    });
}
