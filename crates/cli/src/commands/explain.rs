//! `explain`: what the gateway would decide, with no traffic.

use contract::{AGENT, Contract, Hostname, Offering, Ports, Protocol, Stage, Url};
use hyper::HeaderMap;
use hyper::header::{CONTENT_TYPE, HeaderValue};
use policy::{Decision, Request};
use range::Refusal;
use serde_json::{Value, json};

use crate::failure::Failure;
use crate::flags::InStage;
use crate::load::contracts;
use crate::print::{self, Style, safe};
use crate::views::blocked::{Rules, how_to_allow};

type Done = Result<u8, Failure>;

#[derive(clap::Args)]
pub struct Arguments {
    /// The contract
    file: std::path::PathBuf,
    /// An HTTP method, WEBSOCKET, TCP, UDP, ICMP, TOOL, RESOURCE or PROMPT
    method: String,
    /// Such as https://docs.example.test/guides/, or bank.send_money
    url: String,
    /// The host that sends it
    #[arg(long, value_name = "HOST", default_value = AGENT)]
    from: String,
    /// Its body: JSON, or a form
    #[arg(long, short, value_name = "TEXT")]
    data: Option<String>,
    #[command(flatten)]
    stage: InStage,
}

pub fn run(Arguments { file, method, url, from, data, stage }: Arguments, json: bool) -> Done {
    explain(&contracts::load(&file, stage.stage)?, &method, &url, &from, &data.unwrap_or_default(), json)
}

fn explain(contract: &Contract, method: &str, url: &str, from: &str, body: &str, json: bool) -> Done {
    let from = source(contract, from)?;
    let offering = Offering::ALL.into_iter().find(|one| one.name().eq_ignore_ascii_case(method));
    let decision = match (offering, Protocol::named(method)) {
        (Some(offering), _) => {
            let (url, message) = tool_message(offering, url, body)?;
            request(contract, from, "POST", &url, &message.to_string())?
        }
        (None, Some(protocol)) => packet(contract, from, protocol, url)?,
        (None, None) => request(contract, from, method, url, body)?,
    };
    show(contract.stage, &decision, json)
}

/// Where a client would send such a call, and what.
fn tool_message(offering: Offering, target: &str, body: &str) -> Result<(String, Value), Refusal> {
    let unread =
        |what: &str| Refusal::new(what).help("write it like `TOOL bank.send_money --data '{\"amount\": 5}'`");
    let (server, name) =
        target.split_once('.').ok_or_else(|| unread("expected a server, a dot and a name"))?;
    let arguments: serde_json::Map<_, _> = serde_json::from_str(if body.is_empty() { "{}" } else { body })
        .map_err(|_| unread("the arguments are not a JSON object"))?;
    let (method, key) = match offering {
        Offering::Tool => ("tools/call", "name"),
        Offering::Resource => ("resources/read", "uri"),
        Offering::Prompt => ("prompts/get", "name"),
    };
    let message = json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": { key: name, "arguments": arguments } });
    Ok((format!("http://{}/{server}", contract::TOOLS_HOST), message))
}

fn packet(contract: &Contract, from: &str, protocol: Protocol, url: &str) -> Result<Decision, Refusal> {
    let place = url.split_once("://").map_or(url, |(_, place)| place);
    let url = Url::parse(place).map_err(|cause| Refusal::new(format!("cannot read the address: {cause}")))?;
    if protocol != Protocol::Icmp && !place.ends_with(&format!(":{}", url.endpoint.port)) {
        return Err(Refusal::new("the address needs a port").help("write it like `db:5432`"));
    }
    let ports = if protocol == Protocol::Icmp {
        Ports::all(protocol)
    } else {
        Ports::one(protocol, url.endpoint.port)
    };
    gateway::explain::packet(contract, from, &url.host, ports).ok_or_else(|| {
        Refusal::new("the gateway serves that port as HTTP").help("ask about a request, such as `GET URL`")
    })
}

fn request(
    contract: &Contract,
    from: &str,
    method: &str,
    url: &str,
    body: &str,
) -> Result<Decision, Refusal> {
    if hyper::Method::from_bytes(method.as_bytes()).is_err() {
        return Err(
            Refusal::new(format!("`{method}` is not an HTTP method")).help("the order is FILE METHOD URL")
        );
    }
    let is_websocket = ["ws://", "wss://"].iter().any(|scheme| url.to_ascii_lowercase().starts_with(scheme));
    let method = if is_websocket { contract::WEBSOCKET.to_owned() } else { method.to_ascii_uppercase() };
    let url = Url::parse(url).map_err(|cause| Refusal::new(format!("cannot read the URL: {cause}")))?;
    let is_json = body.trim_start().starts_with(['{', '[']);
    let kind = match body.lines().next() {
        _ if is_json => "application/json",
        Some(first) if url.endpoint.scheme.is_mail() && first.contains(": ") => "message/rfc822",
        _ => "application/x-www-form-urlencoded",
    };
    let headers = HeaderMap::from_iter([(CONTENT_TYPE, HeaderValue::from_static(kind))]);
    Ok(gateway::explain::request(contract, from, Request::plain(&method, url), &headers, body.as_bytes()))
}

fn show(stage: Stage, decision: &Decision, json: bool) -> Done {
    let ruling = gateway::ruling(decision);
    if json {
        print::out_value(&json!(ruling));
        return Ok(0);
    }
    let style = Style::of(&ruling);
    print::out(&format!("decision  {}", style.on_stdout(&ruling.decision.to_string())));
    print::out(&format!("reason    {}: {}", ruling.reason, decision.reason().meaning()));
    if let Some(detail) = &ruling.detail {
        print::out(&format!("detail    {}", safe(detail)));
    }
    let line = decision.rule_line().map(|line| format!(" (line {line})")).unwrap_or_default();
    let rule = decision.rule().map(|rule| safe(rule) + &line);
    print::out(&format!("rule      {}", rule.as_deref().unwrap_or("none")));
    if let Some(fix) = &ruling.fix {
        print::out(&how_to_allow(fix, Rules::Contract(stage)));
    }
    Ok(0)
}

fn source<'a>(contract: &'a Contract, from: &str) -> Result<&'a str, Refusal> {
    let name = Hostname::parse(from);
    let service = contract
        .services
        .iter()
        .find(|service| name.as_ref().is_some_and(|name| service.names.contains(name)));
    match (service, name) {
        (Some(service), _) => Ok(service.name.as_str()),
        (None, Some(name)) if name.as_str() == AGENT => Ok(AGENT),
        _ => {
            Err(Refusal::new(format!("no host is called `{from}`"))
                .help("name `agent` or one of the services"))
        }
    }
}
