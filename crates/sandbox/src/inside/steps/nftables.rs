//! The hub's packet rules. They only mark what may pass; an unmarked packet stays in the hub, which refuses it.
//!
//! The numbers are those of `linux/netfilter/nf_tables.h`.

use std::io;
use std::net::Ipv4Addr;

use rustix::net::{AddressFamily, RecvFlags, SendFlags, SocketFlags, SocketType, netlink};

use crate::spec::{HUB_ADDRESS, Link, MARK, Passage, Routing};

const TABLE: &[u8] = b"range\0";
const ENTRY: &[u8] = b"entry\0";
/// A batch must fit the socket's buffer.
const BATCH_BYTES: usize = 96 << 10;
/// Just after connection tracking.
const PRIORITY: i32 = -150;
const NEW_CONNECTION: u32 = 8;
const ECHO_REQUEST: u8 = 8;

type Bytes = Vec<u8>;

fn attribute(kind: u16, value: &[u8]) -> Bytes {
    let mut bytes = [&(value.len() as u16 + 4).to_ne_bytes(), &kind.to_ne_bytes(), value].concat();
    bytes.resize(bytes.len().next_multiple_of(4), 0);
    bytes
}

fn nested(kind: u16, parts: &[Bytes]) -> Bytes {
    attribute(kind | libc::NLA_F_NESTED as u16, &parts.concat())
}

fn number(kind: u16, value: i32) -> Bytes {
    attribute(kind, &value.to_be_bytes())
}

/// Every expression here uses register 1.
fn expression(name: &str, fields: &[Bytes]) -> Bytes {
    nested(1, &[attribute(1, format!("{name}\0").as_bytes()), nested(2, fields)])
}

fn load(from: &str, key: i32) -> Bytes {
    expression(from, &[number(1, 1), number(2, key)])
}

fn payload(base: i32, offset: i32, length: i32) -> Bytes {
    expression("payload", &[number(1, 1), number(2, base), number(3, offset), number(4, length)])
}

fn compare(how: i32, value: &[u8]) -> Bytes {
    expression("cmp", &[number(1, 1), number(2, how), nested(3, &[attribute(1, value)])])
}

fn destination(how: i32, start: &[u8]) -> Bytes {
    [payload(libc::NFT_PAYLOAD_NETWORK_HEADER, 16, start.len() as i32), compare(how, start)].concat()
}

fn verdict(code: i32, chain: Option<&[u8]>) -> Bytes {
    let fields: Vec<Bytes> =
        [number(1, code)].into_iter().chain(chain.map(|name| attribute(2, name))).collect();
    expression("immediate", &[number(1, 0), nested(2, &[nested(2, &fields)])])
}

/// Marks the packet and its connection.
fn pass() -> Bytes {
    [
        expression("immediate", &[number(1, 1), nested(2, &[attribute(1, &MARK.to_ne_bytes())])]),
        expression("ct", &[number(2, libc::NFT_CT_MARK), number(4, 1)]),
        expression("meta", &[number(2, libc::NFT_META_MARK), number(3, 1)]),
        verdict(libc::NF_ACCEPT, None),
    ]
    .concat()
}

fn selects(Passage { to, protocol, ports: (first, last) }: &Passage) -> Vec<Bytes> {
    let transport = |offset, length| payload(libc::NFT_PAYLOAD_TRANSPORT_HEADER, offset, length);
    let within = match i32::from(*protocol) {
        libc::IPPROTO_ICMP => vec![transport(0, 1), compare(libc::NFT_CMP_EQ, &[ECHO_REQUEST])],
        _ => vec![
            transport(2, 2),
            compare(libc::NFT_CMP_GTE, &first.to_be_bytes()),
            compare(libc::NFT_CMP_LTE, &last.to_be_bytes()),
        ],
    };
    let place = destination(libc::NFT_CMP_EQ, &to.octets());
    [vec![place, load("meta", libc::NFT_META_L4PROTO), compare(libc::NFT_CMP_EQ, &[*protocol])], within]
        .concat()
}

/// Drops new flows past the rate, but for those to the name server and to the gateway's names.
fn throttle(count: u64, seconds: u64) -> Vec<Bytes> {
    let fields = [
        attribute(1, &count.to_be_bytes()),
        attribute(2, &seconds.to_be_bytes()),
        number(3, count.min(1 << 30) as i32),
        number(5, libc::NFT_LIMIT_F_INV),
    ];
    let [a, b, ..] = Ipv4Addr::new(198, 18, 0, 0).octets();
    vec![
        load("ct", libc::NFT_CT_STATE),
        compare(libc::NFT_CMP_EQ, &NEW_CONNECTION.to_ne_bytes()),
        destination(libc::NFT_CMP_NEQ, &HUB_ADDRESS.octets()),
        destination(libc::NFT_CMP_NEQ, &[a, b]),
        expression("limit", &fields),
        verdict(libc::NF_DROP, None),
    ]
}

fn message(kind: i32, flags: i32, body: &[u8]) -> Bytes {
    let (length, flags) = (body.len() as u32 + 16, (flags | libc::NLM_F_REQUEST) as u16);
    [&length.to_ne_bytes()[..], &(kind as u16).to_ne_bytes(), &flags.to_ne_bytes(), &[0; 8], body].concat()
}

/// The kernel answers an error whether or not it is asked to.
fn create(kind: i32, fields: &[Bytes]) -> Bytes {
    let body = [vec![libc::NFPROTO_IPV4 as u8, 0, 0, 0], attribute(1, TABLE), fields.concat()].concat();
    message(libc::NFNL_SUBSYS_NFTABLES << 8 | kind, libc::NLM_F_CREATE | libc::NLM_F_APPEND, &body)
}

fn rule(chain: &[u8], expressions: &[Bytes]) -> Bytes {
    create(libc::NFT_MSG_NEWRULE, &[attribute(2, chain), nested(4, expressions)])
}

pub(crate) fn install(routing: &Routing) -> io::Result<()> {
    let hook = nested(4, &[number(1, libc::NF_INET_PRE_ROUTING), number(2, PRIORITY)]);
    let mut messages = vec![
        create(libc::NFT_MSG_NEWTABLE, &[]),
        create(libc::NFT_MSG_NEWCHAIN, &[attribute(3, ENTRY), hook, attribute(7, b"filter\0")]),
        rule(ENTRY, &[load("ct", libc::NFT_CT_MARK), compare(libc::NFT_CMP_EQ, &MARK.to_ne_bytes()), pass()]),
    ];
    for (passages, link) in routing.passages.iter().zip((0..=u8::MAX).map(Link)) {
        let chain = format!("host{}\0", link.index()).into_bytes();
        let comes_from =
            [load("meta", libc::NFT_META_IIF), compare(libc::NFT_CMP_EQ, &link.index().to_ne_bytes())];
        messages.push(create(libc::NFT_MSG_NEWCHAIN, &[attribute(3, &chain)]));
        messages.push(rule(ENTRY, &[comes_from.concat(), verdict(libc::NFT_GOTO, Some(&chain))]));
        messages.extend(routing.rate.map(|(count, seconds)| rule(&chain, &throttle(count, seconds))));
        messages.extend(passages.iter().map(|passage| rule(&chain, &[selects(passage).concat(), pass()])));
    }
    send(&messages)
}

/// A batch is carried out within its `send`, so any error is there by the time that returns.
fn send(messages: &[Bytes]) -> io::Result<()> {
    let socket = rustix::net::socket_with(
        AddressFamily::NETLINK,
        SocketType::RAW,
        SocketFlags::CLOEXEC,
        Some(netlink::NETFILTER),
    )?;
    let edge = |kind| message(kind, 0, &[0, 0, 0, libc::NFNL_SUBSYS_NFTABLES as u8]);
    let longest = messages.iter().map(Vec::len).max().unwrap_or(1);
    for batch in messages.chunks(BATCH_BYTES / longest) {
        let bytes =
            [edge(libc::NFNL_MSG_BATCH_BEGIN), batch.concat(), edge(libc::NFNL_MSG_BATCH_END)].concat();
        rustix::net::send(&socket, &bytes, SendFlags::empty())?;
        let mut reply = [0; 20];
        match rustix::net::recv(&socket, &mut reply, RecvFlags::DONTWAIT) {
            Err(rustix::io::Errno::AGAIN) => {}
            Err(error) => return Err(error.into()),
            Ok(_) => {
                let [.., a, b, c, d] = reply;
                return Err(io::Error::from_raw_os_error(-i32::from_ne_bytes([a, b, c, d])));
            }
        }
    }
    Ok(())
}
