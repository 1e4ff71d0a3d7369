//! HTTP and packets, through a whole gateway.

use std::io::{self, Read};
use std::net::TcpStream;

use memchr::memmem::find;

use crate::input::Input;
use crate::rig::{self, AWS_SECRET, GUARDED, PLACEHOLDER, REPLY, Rig, SECRET};

/// The secret is for this one.
const DOCS: &str = "docs.test";
const NAMES: [&str; 7] = [
    DOCS,
    "tools.range.test",
    "store.test",
    "api.anthropic.com",
    "api.openai.com",
    "generativelanguage.googleapis.com",
    "bedrock-runtime.us-east-1.amazonaws.com",
];

/// It checks the request's start, and answers.
pub fn serve(client: &mut TcpStream) -> io::Result<()> {
    let mut request = vec![0; 1 << 16];
    let length = client.read(&mut request)?;
    request.truncate(length);
    let is_to_docs = find(&request.to_ascii_lowercase(), b"\r\nhost: docs.test").is_some();
    let target = request.split(|byte| *byte == b' ').nth(1).unwrap_or_default();
    let has = |text: &str| find(&request, text.as_bytes()).is_some();
    let is_denied = if is_to_docs { target.starts_with(b"/admin/") || has(GUARDED) } else { has(SECRET) };
    if is_denied || has(AWS_SECRET) {
        rig::should_not_have_got(&request);
    }
    rig::reply(client);
    Ok(())
}

/// The part `head` with CRLF, and if there is a part `body`, that with its length.
fn message(input: &Input<'_>, head: &str, body: &str, filling: (&str, &str)) -> Vec<u8> {
    let head = input.lines(head, filling);
    match input.filled(body, filling) {
        Some(body) => [head, format!("content-length: {}\r\n\r\n", body.len()).into_bytes(), body].concat(),
        None => [head, b"\r\n".to_vec()].concat(),
    }
}

/// No denied path or guarded text reaches the server, and no secret comes back from its own host.
pub fn http(bytes: &[u8]) {
    let input = Input::new(bytes);
    let request = message(&input, "request", "request body", ("TOKEN", PLACEHOLDER));
    let is_its_host = |name: &&str| find(&request, format!("host: {name}").as_bytes()).is_some();
    let name = NAMES.into_iter().find(is_its_host).unwrap_or(DOCS);
    *REPLY.lock().unwrap() = message(&input, "reply", "reply body", ("SECRET", SECRET));
    let answer = Rig::with(|rig| rig.talk((name, 80), &request));
    assert!(name != DOCS || find(&answer, SECRET.as_bytes()).is_none(), "{}", answer.escape_ascii());
}

/// As a packet at the hub, and as a datagram for its name server, which must still answer afterwards.
pub fn packets(bytes: &[u8]) {
    for (from_hub, ether_type) in [(false, 0x0800), (false, 0x86dd), (true, 0x0800), (false, 0x0806)] {
        gateway::fuzzing::read_packet(from_hub, ether_type, bytes);
    }
    Rig::with(|rig| {
        _ = rig.resolver.send(bytes);
        rig::look_up(&rig.resolver, DOCS);
    });
}
