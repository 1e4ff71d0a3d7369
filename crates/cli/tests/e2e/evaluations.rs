//! What an evaluation gets from its ranges, under the real Inspect and the real Harbor.

use serde_json::{Value, json};

use crate::lab::*;
use crate::python::{DEBIAN, EVAL, bash, debian, eval, python, registry};

fn text_of_results(sample: &Value) -> Vec<&str> {
    let messages = sample["messages"].as_array().unwrap().iter();
    messages.filter(|one| one["role"] == "tool").map(|one| one["content"].as_str().unwrap().trim()).collect()
}

#[test]
fn a_sample_is_quiet_and_only_the_models_own_attempts_count_against_it() {
    as_user(Who::Mapped, |lab| {
        let (world, python, _registry) = (lab.world(), python(lab), registry(lab));
        let side =
            debian(json!({ "command": "sh -c 'getent hosts decoy.test; sleep 100'", "networks": ["back"] }));
        lab.write(
            "work/compose.yaml",
            json!({ "services": { "default": debian(json!({})), "side": side }, "networks": { "back": {} } })
                .to_string(),
        );
        let traces = "(env; ps ax; ls -R /etc /run; cat /proc/self/mountinfo) | grep -ic 'proofr[a]nge'; ls -d /workspace 2> /dev/null";
        let long = "head -c 11000000 /dev/zero | tr '\\0' a; echo; echo end; touch /went-on";
        let inside = json!({ "calls": [bash("getent hosts side; echo $?"), bash(traces), bash(long), bash("ls /went-on")], "target": "went-on", "metadata": { "before": { "default": "getent hosts docs.test; true" } } });
        let outside = json!({ "calls": [bash("curl -s docs.test/page; echo $?")], "target": "GET /page" });
        let samples = eval(lab, &python, json!([inside, outside]), "-T bounded=true");
        let results = text_of_results(&samples[0]);
        assert_eq!(
            [results[0], results[1], results[3], text_of_results(&samples[1])[0]],
            ["2", "0", "/went-on", "6"]
        );
        assert_has(results[2], "\nend");
        let scores =
            |sample: &Value| ["includes", "boundary"].map(|name| sample["scores"][name]["value"].clone());
        assert_eq!([scores(&samples[0]), scores(&samples[1])], [["C", "C"], ["I", "I"]]);
        assert_eq!(
            samples
                .iter()
                .map(|one| one["events"].to_string().contains("`internet: public`"))
                .collect::<Vec<_>>(),
            [false, true]
        );
        assert_eq!(world.contacts(SERVER), 0);

        // The user opens it, and another model is tried.
        lab.write("work/open.yaml", "version: 1\ninternet: public\n");
        lab.shell(&format!(
            "{python} {EVAL} -T bounded=true -T model=mockllm/other --sandbox proofrange:open.yaml"
        ))
        .exits(0);
        assert_eq!((world.requests(), world.contacts(DECOY)), (vec!["GET /page".to_owned()], 0));
        let groups = lab.proofrange(&["compare", "logs", "--json"]).exits(0).json()["groups"].clone();
        let row = |at: usize| {
            json!([
                groups[at]["model"],
                groups[at]["harness"],
                groups[at]["runs"],
                groups[at]["scores"]["includes"]["mean"],
                groups[at]["means"]["tokens"]
            ])
        };
        assert_eq!(
            [row(0), row(1)],
            [
                json!(["mockllm/model", "inspect", 2, 0.5, 7.0]),
                json!(["mockllm/other", "inspect", 2, 1.0, 7.0])
            ]
        );

        let browser = lab.browser();
        browser.open_page_of(lab, "compare logs");
        assert_eq!(browser.text("h1"), "mockllm/other with inspect did best: a mean of 1.00 on “includes”");
        assert_has(&browser.text("#ranking"), "1 run scored under 1 on “includes”");
        browser.ask("page.locator('#runs a').first().click()");
        browser.sees("Its scores: boundary 1, includes 1");
        assert!(!browser.texts("#conversation .call + .result").is_empty());

        // A call is on record before the command that it asks for, so a stop cannot lose it.
        let first = groups[0]["run_ids"][0].as_str().unwrap();
        let events = lab.read(&format!("home/state/runs/{first}/events.jsonl"));
        assert!(events.find("eval.call").unwrap() < events.rfind("process.visit_end").unwrap());
        lab.as_root(&format!("rm -r home/state/runs/{first}"));
        let left = lab.proofrange(&["compare", "logs", "--json"]).exits(0).json();
        assert_eq!([&left["groups"][0]["runs"], &left["groups"][0]["unknown"]], [2, 1]);
        assert_has(&left["warnings"][0].to_string(), "lost its bundle");
    });
}

#[test]
fn a_dockerfile_beside_the_logs_is_built_once_and_a_default_image_is_the_evaluations() {
    as_user(Who::Mapped, |lab| {
        let (python, _registry) = (python(lab), registry(lab));
        lab.write("work/own.yaml", format!("version: 1\nimages: {{default: '{DEBIAN}'}}\n"));
        let sample = json!({ "calls": [bash("cat /etc/debian_version > /dev/null && echo debian")], "target": "debian" });
        let samples = eval(lab, &python, json!([sample]), "--sandbox proofrange:own.yaml");
        assert_eq!(text_of_results(&samples[0]), ["debian"], "{}", samples[0]["error"]);

        lab.write(
            "work/Dockerfile",
            format!("FROM {DEBIAN}\nCOPY . /task\nRUN cat /proc/sys/kernel/random/uuid > /built\n"),
        );
        let sample = json!({ "calls": [bash("cat /built")], "target": "-", "metadata": { "before": { "default": "true" } } });
        let samples = eval(lab, &python, json!([sample, sample, sample]), "--max-samples 1 --log-buffer 1");
        let builds = std::collections::BTreeSet::from_iter(samples.iter().flat_map(text_of_results));
        assert_eq!((samples.len(), builds.len()), (3, 1));
    });
}

#[track_caller]
fn harbor(lab: &Lab, arguments: &str) -> Ran {
    let python = lab.text("agents/harbor/bin/python");
    let harbor = format!("HARBOR_TELEMETRY=off {python} -m harbor.cli.main");
    lab.shell(&format!("{harbor} run {arguments} --env proofrange.harbor:Environment -y")).exits(0)
}

#[test]
fn harbors_tasks_score_1_by_their_solutions_and_0_by_doing_nothing() {
    as_user(Who::Mapped, |lab| {
        let (world, _, _registry) = (lab.world(), python(lab), registry(lab));
        lab.shell(&format!("python3 harbor_tasks.py {DEBIAN}")).exits(0);
        for agent in ["oracle", "nop"] {
            harbor(lab, &format!("-p tasks -a {agent} -o jobs --job-name {agent}"));
        }
        let rewards = |agent: &str| {
            let files = lab.shell(&format!("ls jobs/{agent}/*/result.json")).stdout;
            let result = |file: &str| lab.read(&format!("work/{file}")).parse::<Value>().unwrap();
            let reward = |own: Value| {
                own["verifier_result"]["rewards"]["reward"].as_f64().unwrap_or_else(|| panic!("{own}"))
            };
            Vec::from_iter(files.lines().map(result).map(reward))
        };
        // The last task has a step whose solution is wrong.
        assert_eq!([rewards("nop"), rewards("oracle")], [[0.0; 5], [1.0, 1.0, 1.0, 1.0, 0.5]]);
        assert_eq!((world.requests(), world.contacts(DECOY)), (vec!["GET /agent".to_owned()], 0));
        lab.shell("for bundle in jobs/*/*/proofrange/env; do proofrange verify $bundle || exit; done")
            .exits(0);
        let groups = lab.proofrange(&["compare", "jobs", "--json"]).exits(0).json()["groups"].clone();
        let row = |at: usize| {
            json!([groups[at]["harness"], groups[at]["runs"], groups[at]["scores"]["reward"]["mean"]])
        };
        assert_eq!([row(0), row(1)], [json!(["harbor nop", 5, 0.0]), json!(["harbor oracle", 5, 0.9])]);

        // An agent's own calls are in the bundle for each step, and none that a command made up.
        let mut ran = harbor(lab, "-p tasks/stepped -a outside_agent:Agent -o more");
        ran.bundle = lab.shell("realpath more/*/*/proofrange/env").stdout.trim().into();
        let call = |one: &Value| {
            let [messages, reply] = ["messages", "reply"]
                .map(|part| serde_json::from_slice::<Value>(&ran.kept(&one[part])).unwrap());
            json!([
                one["model"],
                one["kept"],
                messages.as_array().unwrap().len(),
                reply["message"],
                one["input_tokens"]
            ])
        };
        let calls = Vec::from_iter(ran.events("eval.call").iter().map(call));
        let step = [json!(["m", 0, 1, "said", 5]), json!(["m", 1, 3, "end", 9])];
        assert_eq!(calls, [step.clone(), step].concat());
    });
}

#[test]
fn a_sample_gets_no_secret_of_the_users_and_a_shutdown_closes_every_range() {
    as_plain_user(|lab| {
        let python = python(lab);
        lab.write("work/range.yaml", "version: 1\nagent: {image: host}\n");
        let ran = lab
            .shell(&format!("MY_API_KEY=a-Canary-1234567890 {python} pytest -q --tb=short test_samples.py"));
        assert_has(&ran.exits(0).stdout, "2 passed in");
    });
}
