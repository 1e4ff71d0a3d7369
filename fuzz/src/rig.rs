//! A whole gateway on loopback, and the servers behind it, which say what the input says.

#![expect(clippy::disallowed_methods, reason = "it plays a host, and connects to the gateway on loopback")]

use std::cell::RefCell;
use std::collections::HashMap;
use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, Shutdown, SocketAddr, TcpListener, TcpStream, UdpSocket};
use std::os::fd::OwnedFd;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock, Mutex};
use std::time::Duration;

use contract::{AGENT, Credential, Hostname, Source};
use evidence::{Event, Log, StopReason, Waiting};
use gateway::{Authority, AwsKeys, Child, Gateway, Held, Holdings, Inspector, Secret, Vault};
use hickory_proto::op::{Message, Query};
use hickory_proto::rr::RecordType;

use crate::input::{Input, scratch};
use crate::{mail, traffic};

pub const SECRET: &str = "dummy-7c41d09b-secret";
pub const PLACEHOLDER: &str = "proofrange-0123456789abcdef0123456789abcdef";
/// It signs, so no server is ever sent it.
pub const AWS_SECRET: &str = "dummy-5e02f8aa-signing";
/// The seeds name it.
const AWS_PLACEHOLDER: &str = "proofrange-aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa";
/// The contract lets it go nowhere.
pub const GUARDED: &str = "margin61percent";
const ANY_PORT: (Ipv4Addr, u16) = (Ipv4Addr::LOCALHOST, 0);
const READ_TIMEOUT: Duration = Duration::from_secs(1);
/// A gateway is replaced once its evidence has this size.
const MAX_EVIDENCE: u64 = 16 << 20;

/// What the servers say.
pub static REPLY: Mutex<Vec<u8>> = Mutex::new(Vec::new());
static WEB_SERVER: LazyLock<SocketAddr> = LazyLock::new(|| server(traffic::serve));
static MAIL_SERVER: LazyLock<SocketAddr> = LazyLock::new(|| server(mail::serve));

fn server(serve: fn(&mut TcpStream) -> io::Result<()>) -> SocketAddr {
    let listener = TcpListener::bind(ANY_PORT).unwrap();
    let address = listener.local_addr().unwrap();
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            _ = client.set_read_timeout(Some(READ_TIMEOUT)).and_then(|()| serve(&mut client));
        }
    });
    address
}

/// Says all of [`REPLY`], and gives what the gateway sends from now on.
pub fn reply(client: &mut TcpStream) -> Vec<u8> {
    let words = REPLY.lock().unwrap().clone();
    say_and_hear(client, &words)
}

fn say_and_hear(other: &mut TcpStream, words: &[u8]) -> Vec<u8> {
    let mut heard = Vec::new();
    _ = other.write_all(words).and_then(|()| other.shutdown(Shutdown::Write));
    _ = other.read_to_end(&mut heard);
    heard
}

/// Reports a broken promise. A panic would end only the server's thread.
pub fn should_not_have_got(bytes: &[u8]) -> ! {
    eprintln!("the server got:\n{}", String::from_utf8_lossy(bytes));
    std::process::abort()
}

/// For each of the hub's addresses, the port of loopback that stands for it.
#[derive(Default)]
struct Loopback {
    listeners: Mutex<HashMap<SocketAddr, SocketAddr>>,
    name_server: Mutex<Option<SocketAddr>>,
    has_stopped: AtomicBool,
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
    fn stop(&self, _: StopReason, _: String) {
        self.has_stopped.store(true, Ordering::Relaxed);
    }
}

fn entry_of(credential: &Credential) -> (String, Held) {
    match credential.source {
        Source::Aws { .. } => {
            let keys = AwsKeys { id: "dummy".to_owned(), secret: AWS_SECRET.to_owned(), session_token: None };
            (AWS_PLACEHOLDER.to_owned(), Held::Aws(keys))
        }
        _ => (PLACEHOLDER.to_owned(), Held::Secret(Secret::new(SECRET).unwrap())),
    }
}

pub struct Rig {
    gateway: Gateway,
    log: Log,
    pub resolver: UdpSocket,
    wiring: Arc<Loopback>,
    /// A name is looked up once, since each look-up is evidence.
    doors: HashMap<(&'static str, u16), SocketAddr>,
}

impl Rig {
    fn new() -> Self {
        let source = include_str!("rig.yaml").replace("WEB_SERVER", &WEB_SERVER.to_string());
        let (source, folder) = (source.replace("MAIL_SERVER", &MAIL_SERVER.to_string()), scratch("log"));
        let contract =
            contract::parse("rig", &source, &scratch("")).unwrap_or_else(|error| panic!("{error}"));
        Input::new(&[]).write(&folder);
        let log = Log::create(&folder, &source, Event::RunEnd {}).unwrap();
        let vault = Arc::new(Vault::new(contract.credentials.iter().map(entry_of).collect()));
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
        Self { gateway, log, resolver, wiring, doors: HashMap::new() }
    }

    /// A gateway that has stopped refuses every later input unread, and the target would test nothing.
    fn is_spent(&self) -> bool {
        self.wiring.has_stopped.load(Ordering::Relaxed) || self.log.size() > MAX_EVIDENCE
    }

    pub fn with<T>(work: impl FnOnce(&mut Self) -> T) -> T {
        thread_local!(static RIG: RefCell<Option<Rig>> = const { RefCell::new(None) });
        RIG.with_borrow_mut(|rig| {
            if let Some(mut old) = rig.take_if(|rig| rig.is_spent()) {
                old.gateway.close();
            }
            work(rig.get_or_insert_with(Self::new))
        })
    }

    /// Sends all of `words` to a server's name and port, and gives all of the answer.
    pub fn talk(&mut self, to: (&'static str, u16), words: &[u8]) -> Vec<u8> {
        let door = *self.doors.entry(to).or_insert_with(|| {
            let address =
                look_up(&self.resolver, to.0).answers.first().and_then(|answer| answer.data.ip_addr());
            *self.wiring.listeners.lock().unwrap().get(&(address.unwrap(), to.1).into()).unwrap()
        });
        let mut client = TcpStream::connect(door).unwrap();
        client.set_read_timeout(Some(READ_TIMEOUT)).unwrap();
        say_and_hear(&mut client, words)
    }
}

/// Replies to earlier datagrams are passed over.
pub fn look_up(resolver: &UdpSocket, name: &str) -> Message {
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
