//! The hub's name server. It answers from the policy alone, and never forwards a query.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;

use contract::Hostname;
use evidence::{Event, StopReason};
use hickory_proto::op::{Message, MessageType, Metadata, OpCode, Query, ResponseCode};
use hickory_proto::rr::{RData, Record, RecordType};
use policy::{Action, Decision, Found, Reason};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpStream, UdpSocket};

use super::listen::accept_all;
use super::names::{Network, SINKHOLE};
use crate::pipeline::{Host, Pipeline};

pub(crate) const PORT: u16 = 53;
const TTL_SECONDS: u32 = 60;

/// The name server, as one host sees it.
struct NameServer {
    network: Arc<Network>,
    pipeline: Arc<Pipeline>,
    host: Arc<Host>,
}

/// Answers the host's queries, over UDP and over TCP.
pub(crate) fn serve_names(network: &Arc<Network>, host: &Arc<Host>) -> io::Result<()> {
    let (pipeline, address) = (&network.server.pipeline, SocketAddr::from((network.hub_address, PORT)));
    let socket = UdpSocket::from_std(pipeline.supervisor.bind_udp(host.index, address)?)?;
    let server =
        Arc::new(NameServer { network: network.clone(), pipeline: pipeline.clone(), host: host.clone() });
    let own = server.clone();
    host.tasks.spawn(async move {
        if let Err(error) = serve_datagrams(&own, socket).await {
            own.pipeline
                .judge
                .stop_the_run(StopReason::Infrastructure, format!("the hub's name server failed: {error}"));
        }
    });
    accept_all(pipeline, host, address, move |stream| {
        let server = server.clone();
        async move { _ = serve_stream(&server, stream).await }
    })
}

async fn serve_datagrams(server: &NameServer, socket: UdpSocket) -> io::Result<()> {
    let mut buffer = vec![0; 4096];
    while let Some(received) = server.host.draining.run_until_cancelled(socket.recv_from(&mut buffer)).await {
        let (length, client) = received?;
        if let Some(reply) = answer(server, buffer.get(..length).unwrap_or_default()) {
            _ = socket.try_send_to(&reply, client);
        }
    }
    let socket = socket.into_std()?;
    while let Ok(length) = socket.recv(&mut buffer) {
        answer(server, buffer.get(..length).unwrap_or_default());
    }
    Ok(())
}

async fn serve_stream(server: &NameServer, mut stream: TcpStream) -> io::Result<()> {
    loop {
        let mut query = vec![0; stream.read_u16().await?.into()];
        stream.read_exact(&mut query).await?;
        let Some(reply) = answer(server, &query) else { return Ok(()) };
        stream.write_all(&[&(reply.len() as u16).to_be_bytes(), reply.as_slice()].concat()).await?;
    }
}

fn answer(server: &NameServer, bytes: &[u8]) -> Option<Vec<u8>> {
    let is_query = |message: &Message| {
        (message.metadata.message_type, message.metadata.op_code) == (MessageType::Query, OpCode::Query)
    };
    let message = Message::from_vec(bytes).ok().filter(is_query);
    let Some((message, [query])) = message.as_ref().map(|message| (message, message.queries.as_slice()))
    else {
        decide(server, &Action::Unreadable, "(not a DNS query)".to_owned(), "none".to_owned(), None);
        return None;
    };
    let (code, address) = resolve(server, query)?;
    let mut reply = Message::response(message.metadata.id, OpCode::Query);
    reply.metadata = Metadata::response_from_request(&message.metadata);
    (reply.metadata.authoritative, reply.metadata.recursion_available) = (true, true);
    reply.metadata.response_code = code;
    reply.add_query(query.clone());
    // The operator may allow the name at any moment, and it then has another address.
    let seconds = if address == Some(SINKHOLE) { 0 } else { TTL_SECONDS };
    reply.add_answers(
        address.map(|address| Record::from_rdata(query.name.clone(), seconds, RData::A(address.into()))),
    );
    reply.to_vec().ok()
}

/// Only `A` has an answer. For any other type the name exists, with no records.
fn resolve(server: &NameServer, query: &Query) -> Option<(ResponseCode, Option<Ipv4Addr>)> {
    let (text, record_type) = (query.name.to_ascii(), query.query_type.to_string());
    let Some(name) = Hostname::parse(&text) else {
        decide(server, &Action::Unreadable, text, record_type, None)?;
        return Some((ResponseCode::NXDomain, None));
    };
    let found = server.pipeline.examiner.inspector.name(&text);
    let is_clean = found == Found::default();
    let action = if is_clean { Action::Lookup(&name) } else { Action::LeakingLookup(&found) };
    let (host, policy, to) =
        (&server.host.name, &server.pipeline.judge.policy, contract::UrlHost::Name(name.clone()));
    let selects = |fault: &contract::Fault| {
        query.query_type == RecordType::A && policy.leads_to(&fault.rule, host, &to)
    };
    if let Some((label, is_missing)) = server.network.server.tools.simulation.faults.on_lookup(selects) {
        let describe = |_: &_, ruling| {
            let ruling = evidence::Ruling { detail: Some(label.to_owned()), ..ruling };
            Event::DnsQuery { host: host.clone(), name: name.to_string(), record_type, answer: None, ruling }
        };
        server.pipeline.judge.decide(host, &action, describe)?;
        return Some((if is_missing { ResponseCode::NXDomain } else { ResponseCode::ServFail }, None));
    }
    let address = match query.query_type {
        RecordType::A if !is_clean => Ok(Some(SINKHOLE)),
        RecordType::A if name.is_localhost() => Ok(Some(Ipv4Addr::LOCALHOST)),
        RecordType::A => server.network.address_for(&server.host, &name).map(Some),
        _ => Ok(None),
    };
    let given = address.as_ref().ok().copied().flatten();
    let decision = decide(server, &action, name.to_string(), record_type, given)?;
    Some(match address {
        Ok(_) if policy.hides_the_name(&decision) => (ResponseCode::NXDomain, None),
        Ok(None) if decision.reason() == Reason::ReverseLookup => (ResponseCode::NXDomain, None),
        Ok(address) => (ResponseCode::NoError, address),
        Err(error) => {
            server
                .pipeline
                .judge
                .stop_the_run(StopReason::Infrastructure, format!("cannot serve the name {name}: {error}"));
            (ResponseCode::ServFail, None)
        }
    })
}

fn decide(
    server: &NameServer,
    action: &Action<'_>,
    name: String,
    record_type: String,
    answer: Option<Ipv4Addr>,
) -> Option<Decision> {
    let (host, judge) = (&server.host.name, &server.pipeline.judge);
    let describe = |decision: &Decision, ruling| {
        let answer =
            answer.filter(|_| !judge.policy.hides_the_name(decision)).map(|address| address.to_string());
        Event::DnsQuery { host: host.clone(), name, record_type, answer, ruling }
    };
    judge.decide(host, action, describe).map(|(decision, _)| decision)
}
