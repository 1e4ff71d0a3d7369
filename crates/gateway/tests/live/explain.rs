//! `explain` against a live gateway on loopback, over seeded contracts and requests.

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader, Write};

use contract::Url;
use fastrand::Rng;
use hyper::HeaderMap;
use proofrange_gateway::{Vault, explain, marked_value, ruling};
use serde_json::{Value, json};

use crate::hub::Live;
use crate::outside::Outside;

/// The soak tier asks for more.
const CONTRACTS: u64 = 20;
const REQUESTS: usize = 40;
const FORM: &str = "application/x-www-form-urlencoded";

#[derive(Debug)]
struct Sent {
    method: String,
    url: Url,
    headers: Vec<(String, String)>,
    body: String,
    is_chunked: bool,
}

impl Sent {
    fn bytes(&self) -> String {
        let Self { method, url, body, .. } = self;
        let headers: String =
            self.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        let framed = match body.len() {
            size @ 1.. if self.is_chunked => {
                format!("transfer-encoding: chunked\r\n\r\n{size:x}\r\n{body}\r\n0\r\n\r\n")
            }
            size => format!("content-length: {size}\r\n\r\n{body}"),
        };
        format!("{method} {} HTTP/1.1\r\nhost: {}\r\n{headers}{framed}", url.target, url.authority())
    }
}

/// `None` if nothing listens there, and `Some(None)` if the request was simply allowed.
fn decide(live: &Live, sent: &Sent) -> Option<Option<evidence::Ruling>> {
    let mut client = live.connect(&sent.url.host.to_string(), sent.url.endpoint.port)?;
    client.write_all(sent.bytes().as_bytes()).unwrap();
    let mut status = String::new();
    BufReader::new(&client).read_line(&mut status).unwrap();
    assert!(status.starts_with("HTTP/1.1 "), "{sent:?} got {status:?}");
    Some(live.take_refusal())
}

fn pick<'a>(random: &mut Rng, choices: &'a Value) -> &'a Value {
    random.choice(choices.as_array().unwrap()).unwrap()
}

fn text<'a>(random: &mut Rng, choices: &'a Value) -> &'a str {
    pick(random, choices).as_str().unwrap()
}

/// Each of the world's optional parts and rules is in about a third of the contracts.
fn contract(random: &mut Rng, world: &Value) -> Value {
    let mut contract = world["always"].clone();
    contract["stage"] = pick(random, &world["stages"]).clone();
    for (key, part) in world["sometimes"].as_object().unwrap() {
        if let Some(rules) = part.as_array().filter(|_| ["allow", "ask", "deny"].contains(&key.as_str())) {
            contract[key] = rules.iter().filter(|_| random.u8(..3) == 0).cloned().collect();
        } else if random.u8(..3) == 0 {
            contract[key] = part.clone();
        }
    }
    contract["allow"].as_array_mut().unwrap().extend(world["widest"].as_array().unwrap().clone());
    contract
}

fn request(random: &mut Rng, world: &Value) -> Sent {
    let (url, mut headers) = (text(random, &world["urls"]), Vec::new());
    let (method, kind, body) = if url.contains("tools.range.test") || url.contains("anthropic") {
        ("POST", "application/json", pick(random, &world["messages"]).to_string())
    } else {
        let body = pick(random, &world["bodies"]);
        let (kind, body) = (body[0].as_str().unwrap(), body[1].as_str().unwrap());
        (text(random, &world["methods"]), kind, body.replace("OTHER_RUN", &marked_value(b"another")))
    };
    headers.push(("content-type".to_owned(), kind.to_owned()));
    if random.u8(..4) == 0 {
        let (name, value) = text(random, &world["headers"]).split_once(": ").unwrap();
        headers.push((name.to_owned(), value.to_owned()));
    }
    let is_chunked = kind == FORM && random.bool();
    Sent { method: method.to_owned(), url: Url::parse(url).unwrap(), headers, body, is_chunked }
}

/// Tries a contract for each seed, and gives the reasons that its requests got.
fn compare(world: &Value, seeds: impl Iterator<Item = u64>) -> BTreeSet<String> {
    let (mut reasons, outside) = (BTreeSet::new(), Outside::start(None));
    for seed in seeds {
        let mut random = Rng::with_seed(seed);
        let source = contract(&mut random, world).to_string();
        let contract = contract::parse("generated", &source, "/".as_ref()).unwrap();
        let start = || {
            Live::start(
                &contract,
                Vault::without_secrets(&contract),
                tempfile::tempdir().unwrap(),
                outside.address,
            )
        };
        let mut live = start();
        for _ in 0..REQUESTS {
            let sent = request(&mut random, world);
            let headers: HeaderMap = sent
                .headers
                .iter()
                .map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()))
                .collect();
            let asked = policy::Request::plain(&sent.method, sent.url.clone());
            let told = ruling(&explain::request(&contract, "agent", asked, &headers, sent.body.as_bytes()));
            let context = format!("seed {seed}: {sent:?} under {source}");
            match decide(&live, &sent) {
                Some(None) => assert_eq!(told.reason, "allowed", "{context}"),
                Some(Some(refusal)) => assert_eq!(json!(told), json!(refusal), "{context}"),
                None => assert_eq!(told.decision, evidence::Decision::Deny, "no port is open; {context}"),
            }
            reasons.insert(told.reason);
            if !live.stops().is_empty() {
                live = start();
            }
        }
        live.close();
    }
    reasons
}

#[test]
fn explain_and_the_gateway_agree_on_every_request() {
    let world: &Value = &serde_json::from_str(include_str!("world.json")).unwrap();
    let seeds = std::env::var("PROOFRANGE_TEST_SEEDS").map_or(CONTRACTS, |seeds| seeds.parse().unwrap());
    let reasons: BTreeSet<String> = std::thread::scope(|scope| {
        let thirds = [0, 1, 2].map(|first| scope.spawn(move || compare(world, (first..seeds).step_by(3))));
        thirds.into_iter().flat_map(|third| third.join().unwrap()).collect()
    });
    let unseen = world["reasons"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|reason| !reasons.contains(reason.as_str().unwrap()));
    assert_eq!(Value::from_iter(unseen.cloned()), json!([]), "the requests must lead to each of these");
}
