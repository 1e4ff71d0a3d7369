//! A run's trace, as OpenTelemetry's own Python packages read it.

use serde_json::{Value, json};

use crate::lab::*;
use crate::reports::asker;

const SETTINGS: &str = "OTEL_EXPORTER_OTLP_ENDPOINT=http://127.0.0.1:4318 OTEL_SERVICE_NAME=shop \
    OTEL_EXPORTER_OTLP_HEADERS=Authorization=Bearer%20team";

#[test]
fn a_collector_gets_the_shape_of_each_run_and_its_words_only_when_asked() {
    as_plain_user(|lab| {
        let (_world, _) = (lab.world(), crate::agents::install(lab));
        let (python, log) = (lab.text("agents/sdk/bin/python"), lab.write("tmp/spans", ""));
        let _collector = Server::start(lab.command(&[&python, "../fixtures/collector.py", &log]));
        let watching = format!("{SETTINGS} exec proofrange traces --watch 2> ../tmp/said > ../tmp/sent");
        lab.write("tmp/said", "");
        let watcher = Server::start(lab.command(&["sh", "-c", &watching]));
        until("it watches", || lab.read("tmp/said").contains("from now on"));

        let commands = ["curl -sd a=1 docs.test/hushed", "curl -s decoy.test/hushed"];
        let mut more = asker(lab, "one", &commands, "A hushed reply");
        let verify = json!([{ "name": "saved", "file": "none", "equals": "" }]);
        merge(&mut more, json!({ "stage": "gated", "allow": ["docs.test"], "verify": verify }));
        let started = lab.start(more, "");
        lab.answer("approve", &lab.approval());
        let ran = started.wait().exits(1);
        until("it is sent", || lab.read("tmp/sent").contains("run0 is the trace"));
        let take = || {
            let all =
                Vec::<Value>::from_iter(lab.read("tmp/spans").lines().map(|line| line.parse().unwrap()));
            lab.write("tmp/spans", "");
            all
        };
        let spans = take();
        let killed = lab.start(json!({}), "echo ready; sleep 900").until_printed("ready");
        killed.signal(rustix::process::Signal::KILL);
        until("the killed run is sent", || lab.read("tmp/sent").contains("run1 is the trace"));
        drop(watcher);
        assert_eq!(take()[0]["proofrange.stop_reason"], "supervisor_died");
        let column = |key: &str| Vec::from_iter(spans.iter().map(|span| span[key].clone()));
        let (chat, tool) = ("chat one", "execute_tool sh");
        let names = [
            "invoke_agent python3 asker.py",
            chat,
            tool,
            "POST docs.test",
            "approval",
            chat,
            tool,
            "GET decoy.test",
            chat,
        ];
        assert_eq!(column("name"), names);
        assert_eq!(
            column("is_error"),
            [true, false, false, false, false, false, false, true, false],
            "{spans:#?}"
        );
        assert_eq!([&spans[1]["parent"], &spans[4]["parent"]], [&spans[0]["id"], &spans[3]["id"]]);
        assert_eq!([&spans[0]["service.name"], &spans[1]["gen_ai.provider.name"]], ["shop", "anthropic"]);
        let tokens: u64 = column("gen_ai.usage.input_tokens").iter().filter_map(Value::as_u64).sum();
        assert_eq!(ran.summary()["metrics"]["input_tokens"], tokens);
        let result = spans[0]["events"].as_array().unwrap().last().unwrap();
        assert_eq!(
            [&result["gen_ai.evaluation.name"], &result["gen_ai.evaluation.score.label"]],
            ["saved", "fail"]
        );
        for words in ["hushed", "Update the prices", "dana"] {
            assert_lacks(&json!(spans).to_string(), words);
        }

        lab.shell(&format!("{SETTINGS} proofrange traces run0 --content")).exits(0);
        let again = take();
        assert_eq!(Vec::from_iter(again.iter().map(|span| span["id"].clone())), column("id"));
        let reply: Value = again[8]["gen_ai.output.messages"].as_str().unwrap().parse().unwrap();
        assert_eq!(reply[0]["parts"], json!([{ "type": "text", "content": "A hushed reply" }]));
        assert_eq!(again[2]["gen_ai.tool.call.result"], "POST /hushed\n");
        assert_eq!(again[4]["proofrange.approval.by"], "dana");
        let file = lab.proofrange(&["export", "run0", "--format", "otlp", "--out", "-"]).json();
        assert_eq!(file["resourceSpans"][0]["scopeSpans"][0]["spans"][0]["traceId"], spans[0]["trace"]);
        assert_has(
            &lab.proofrange(&["traces", "run0", "--to", "http://127.0.0.1:4318"]).exits(125).stderr,
            "401",
        );
        assert_has(&lab.proofrange(&["traces", "run0"]).exits(125).stderr, "no collector is named");
    });
}
