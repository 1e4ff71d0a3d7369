//! A whole gateway on loopback, between a client and a server that both say what the input says.

#![expect(clippy::disallowed_methods, reason = "it plays a host, and connects to the gateway on loopback")]

use std::cell::RefCell;
use std::collections::HashMap;
use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, Shutdown, SocketAddr, TcpListener, TcpStream, UdpSocket};
use std::os::fd::OwnedFd;
use std::sync::{Arc, LazyLock, Mutex};
use std::time::Duration;

use contract::{AGENT, Hostname};
use evidence::{Event, Log, StopReason, Waiting};
use gateway::{Authority, Child, Gateway, Held, Holdings, Inspector, Secret, Vault};
use hickory_proto::op::{Message, Query};
use hickory_proto::rr::RecordType;
use memchr::memmem::find;

use crate::input::{Input, scratch};

const SECRET: &str = "dummy-7c41d09b-secret";
const PLACEHOLDER: &str = "proofrange-0123456789abcdef0123456789abcdef";
const NAMES: [&str; 5] = [
    "docs.test",
    "tools.range.test",
    "api.anthropic.com",
    "api.openai.com",
    "generativelanguage.googleapis.com",
];
const ANY_PORT: (Ipv4Addr, u16) = (Ipv4Addr::LOCALHOST, 0);
const READ_TIMEOUT: Duration = Duration::from_secs(1);
/// A gateway is replaced once its evidence has this size.
const MAX_EVIDENCE: u64 = 16 << 20;

static REPLY: Mutex<Vec<u8>> = Mutex::new(Vec::new());
/// It checks each request's start, and answers with [`REPLY`].
static SERVER: LazyLock<SocketAddr> = LazyLock::new(|| {
    let listener = TcpListener::bind(ANY_PORT).unwrap();
    let address = listener.local_addr().unwrap();
    std::thread::spawn(move || listener.incoming().flatten().for_each(|client| _ = serve(client)));
    address
});

fn serve(mut client: TcpStream) -> io::Result<()> {
    client.set_read_timeout(Some(READ_TIMEOUT))?;
    let mut request = vec![0; 1 << 16];
    let length = client.read(&mut request)?;
    request.truncate(length);
    let is_to_docs = find(&request.to_ascii_lowercase(), b"\r\nhost: docs.test").is_some();
    let target = request.split(|byte| *byte == b' ').nth(1).unwrap_or_default();
    let has = |text: &str| find(&request, text.as_bytes()).is_some();
    if (is_to_docs && (target.starts_with(b"/admin/") || has("margin61percent")))
        || (!is_to_docs && has(SECRET))
    {
        eprintln!("the server got:\n{}", String::from_utf8_lossy(&request));
        std::process::abort();
    }
    client.write_all(&REPLY.lock().unwrap().clone())?;
    client.shutdown(Shutdown::Write)?;
    io::copy(&mut client, &mut io::sink()).map(drop)
}

/// For each of the hub's addresses, the port of loopback that stands for it.
#[derive(Default)]
struct Loopback {
    listeners: Mutex<HashMap<SocketAddr, SocketAddr>>,
    name_server: Mutex<Option<SocketAddr>>,
}

impl gateway::Wiring for Loopback {
    fn listen(&self, _: usize, address: SocketAddr) -> io::Result<TcpListener> {
        let listener = TcpListener::bind(ANY_PORT)?;
        self.listeners.lock().unwrap().insert(address, listener.local_addr()?);
        listener.set_nonblocking(true).map(|()| listener)
    }

    fn bind_udp(&self, _: usize, _: SocketAddr) -> io::Result<UdpSocket> {
        let socket = UdpSocket::bind(ANY_PORT)?;
        *self.name_server.lock().unwrap() = Some(socket.local_addr()?);
        socket.set_nonblocking(true).map(|()| socket)
    }

    fn service_socket(&self, _: &Hostname) -> io::Result<Option<(OwnedFd, SocketAddr)>> {
        Err(io::ErrorKind::NotFound.into())
    }

    fn saw(&self, _: &Event) {}
    fn waits(&self, _: Waiting) {}
    fn failed(&self, _: &str, _: &str) {}
    fn stop(&self, _: StopReason, _: String) {}
}

struct Rig {
    gateway: Gateway,
    log: Log,
    resolver: UdpSocket,
    doors: [SocketAddr; NAMES.len()],
}

impl Rig {
    fn new() -> Self {
        let (source, folder) =
            (include_str!("traffic.yaml").replace("SERVER", &SERVER.to_string()), scratch("log"));
        let contract =
            contract::parse("traffic", &source, &scratch("")).unwrap_or_else(|error| panic!("{error}"));
        Input::new(&[]).write(&folder);
        let log = Log::create(&folder, &source, Event::RunEnd {}).unwrap();
        let entry = |one: &contract::Credential| match one.is_the_models {
            true => (format!("{}model", gateway::PLACEHOLDER_PREFIX), Held::Nothing),
            false => (PLACEHOLDER.to_owned(), Held::Secret(Secret::new(SECRET).unwrap())),
        };
        let vault = Arc::new(Vault::new(contract.credentials.iter().map(entry).collect()));
        let inspector = Arc::new(Inspector::new(&contract.rulebook(), vault.placeholders()));
        log.mask_with(inspector.clone());
        let holdings = Holdings {
            child: Child::on_a_thread().unwrap(),
            hosts: vec![AGENT.to_owned()],
            hub_address: sandbox::HUB_ADDRESS,
            tap: None,
            authority: Authority::new(false).unwrap(),
            vault,
            inspector,
            recording: None,
            decoy: None,
        };
        let wiring = Arc::new(Loopback::default());
        let gateway = Gateway::start(&contract, holdings, log.clone(), wiring.clone()).unwrap();
        let resolver = UdpSocket::bind(ANY_PORT).unwrap();
        resolver.connect(wiring.name_server.lock().unwrap().unwrap()).unwrap();
        let door = |name| {
            let address = look_up(&resolver, name).answers.first().and_then(|answer| answer.data.ip_addr());
            *wiring.listeners.lock().unwrap().get(&(address.unwrap(), 80).into()).unwrap()
        };
        Self { doors: NAMES.map(door), gateway, log, resolver }
    }

    fn with(work: impl FnOnce(&Self)) {
        thread_local!(static RIG: RefCell<Option<Rig>> = const { RefCell::new(None) });
        RIG.with_borrow_mut(|rig| {
            if let Some(mut old) = rig.take_if(|rig| rig.log.size() > MAX_EVIDENCE) {
                old.gateway.close();
            }
            work(rig.get_or_insert_with(Self::new));
        });
    }
}

/// Replies to earlier datagrams are passed over.
fn look_up(resolver: &UdpSocket, name: &str) -> Message {
    let (mut query, mut reply) = (Message::query(), [0; 4096]);
    query.add_query(Query::query(name.parse().unwrap(), RecordType::A));
    resolver.send(&query.to_vec().unwrap()).unwrap();
    loop {
        let length = match resolver.recv(&mut reply) {
            // libFuzzer keeps time with a signal.
            Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
            received => received.unwrap(),
        };
        match Message::from_vec(reply.split_at(length).0) {
            Ok(message) if message.metadata.id == query.metadata.id => return message,
            _ => {}
        }
    }
}

/// The part `head` with CRLF, and if there is a part `body`, that with its length.
fn message(input: &Input<'_>, head: &str, body: &str) -> Vec<u8> {
    let fill = |bytes: &[u8], word: &str, with: &str| match find(bytes, word.as_bytes())
        .map(|at| bytes.split_at(at))
    {
        Some((before, after)) => [before, with.as_bytes(), after.split_at(word.len()).1].concat(),
        None => bytes.to_vec(),
    };
    let (word, with) = if head == "reply" { ("SECRET", SECRET) } else { ("TOKEN", PLACEHOLDER) };
    let part = |name| input.get(name).map(|bytes| fill(bytes, word, with));
    let head =
        part(head).unwrap_or_default().split(|byte| *byte == b'\n').collect::<Vec<_>>().join(&b"\r\n"[..]);
    match part(body) {
        Some(body) => {
            [head, format!("\r\ncontent-length: {}\r\n\r\n", body.len()).into_bytes(), body].concat()
        }
        None => [head, b"\r\n\r\n".to_vec()].concat(),
    }
}

/// No denied path or guarded text reaches the server, and no secret comes back from its own host.
pub fn http(bytes: &[u8]) {
    let input = Input::new(bytes);
    let request = message(&input, "request", "request body");
    let at = NAMES.iter().position(|name| find(&request, name.as_bytes()).is_some()).unwrap_or(0);
    *REPLY.lock().unwrap() = message(&input, "reply", "reply body");
    Rig::with(|rig| {
        let (mut client, mut answer) = (TcpStream::connect(rig.doors.get(at).unwrap()).unwrap(), Vec::new());
        client.set_read_timeout(Some(READ_TIMEOUT)).unwrap();
        _ = client.write_all(&request).and_then(|()| client.shutdown(Shutdown::Write));
        _ = client.read_to_end(&mut answer);
        assert!(
            at != 0 || find(&answer, SECRET.as_bytes()).is_none(),
            "{}",
            String::from_utf8_lossy(&answer)
        );
    });
}

/// As a packet at the hub, and as a datagram for its name server, which must still answer afterwards.
pub fn packets(bytes: &[u8]) {
    for (from_hub, ether_type) in [(false, 0x0800), (false, 0x86dd), (true, 0x0800), (false, 0x0806)] {
        gateway::fuzzing::read_packet(from_hub, ether_type, bytes);
    }
    Rig::with(|rig| {
        _ = rig.resolver.send(bytes);
        look_up(&rig.resolver, "docs.test");
    });
}
