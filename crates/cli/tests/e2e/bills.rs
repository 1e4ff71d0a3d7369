//! Tokens and cost are never counted low.
//!
//! A case's `bill` is its tokens in, its tokens out and its cost. Down to Google's embeddings, those are what
//! Pydantic's genai-prices 0.4.2 makes of the same reply. It does not cover the later cases, whose bills are
//! worked out from the list prices.

use serde_json::{Value, json};

use crate::lab::*;

/// Makes each call in the file, and gives each case with its `model.response`.
fn play(lab: &Lab, file: &str) -> (Ran, Vec<(Value, Value)>) {
    let hosts = ["api.anthropic.com", "api.openai.com", "generativelanguage.googleapis.com"];
    let upstreams: Value = hosts.iter().map(|host| (*host, "http://127.0.0.1:8080")).collect();
    let contract = json!({ "allow": hosts, "upstreams": upstreams });
    let ran = lab.run(contract, &format!("python3 $F/bills/client.py {file}")).exits(0);
    let cases: Vec<Value> = serde_json::from_str(&lab.read(&format!("fixtures/bills/{file}"))).unwrap();
    let replies = ran.events("model.response");
    let reply_to = |call: Value| replies.iter().find(|reply| reply["request"] == call["request"]).cloned();
    let in_order: Vec<Value> =
        ran.events("model.request").into_iter().map(|call| reply_to(call).unwrap_or_default()).collect();
    assert_eq!(in_order.len(), cases.len());
    (ran, cases.into_iter().zip(in_order).collect())
}

fn figures(reply: &Value) -> [f64; 3] {
    ["input_tokens", "output_tokens", "cost_usd"].map(|field| reply[field].as_f64().unwrap_or(0.0))
}

#[test]
fn all_that_a_reply_bills_is_counted_and_the_client_gets_what_it_asked_for() {
    as_plain_user(|lab| {
        let _world = lab.world();
        let (ran, calls) = play(lab, "counted.json");
        let mut wrong = Vec::new();
        for (case, reply) in &calls {
            let (counted, bill) = (figures(reply), &case["bill"]);
            let agrees = (0..3).all(|at| (counted[at] - bill[at].as_f64().unwrap()).abs() < 1e-9);
            if !agrees || reply["estimated"] != false {
                wrong.push(format!("{}: {counted:?}, not {bill}", case["name"]));
            }
        }
        assert!(wrong.is_empty(), "{}", wrong.join("\n"));

        let got = |at: usize| serde_json::from_str::<String>(ran.lines()[at]).unwrap();
        let chunks = &calls[0].0["reply"];
        assert_eq!(got(0), format!("data: {}\n\ndata: {}\n\n", chunks[0], chunks[1]));
        assert_has(&got(1), &format!("\"usage\":null}}\n\ndata: {}\n\n", chunks[2]));
    });
}

#[test]
fn a_call_with_no_final_count_is_estimated_high() {
    as_plain_user(|lab| {
        let _world = lab.world();
        let mut low = Vec::new();
        for (case, reply) in play(lab, "uncounted.json").1 {
            let (counted, least) = (figures(&reply), &case["least"]);
            if (0..2).any(|at| counted[at] < least[at].as_f64().unwrap()) || reply["estimated"] != true {
                low.push(format!("{}: {counted:?}, where the bill could be {least}", case["name"]));
            }
        }
        assert!(low.is_empty(), "{}", low.join("\n"));
    });
}
