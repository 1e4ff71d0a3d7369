//! A gateway whose hub is loopback, and whose outside is one server there that says 200 to everything.

#![expect(clippy::disallowed_methods, reason = "it plays a host, and connects to the gateway on loopback")]

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream, UdpSocket};
use std::os::fd::OwnedFd;
use std::sync::{Arc, LazyLock, Mutex, OnceLock};

use contract::{Contract, Hostname, Scheme, Url};
use evidence::{Event, Log, Ruling, StopReason, Waiting};
use hickory_proto::op::{Message, Query};
use hickory_proto::rr::RecordType;
use proofrange_gateway::{Authority, Child, Gateway, Holdings, Inspector, Vault, Wiring};

const ANY_PORT: (Ipv4Addr, u16) = (Ipv4Addr::LOCALHOST, 0);

static OUTSIDE: LazyLock<SocketAddr> = LazyLock::new(|| {
    let listener = TcpListener::bind(ANY_PORT).unwrap();
    let address = listener.local_addr().unwrap();
    let serve = |mut client: TcpStream| {
        BufReader::new(&client).read_line(&mut String::new())?;
        client.write_all(b"HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: 0\r\n\r\n")?;
        io::copy(&mut client, &mut io::sink())
    };
    std::thread::spawn(move || {
        for client in listener.incoming().flatten() {
            std::thread::spawn(move || serve(client));
        }
    });
    address
});

#[derive(Debug)]
pub struct Sent {
    pub method: String,
    pub url: Url,
    pub headers: Vec<(String, String)>,
    pub body: String,
    pub is_chunked: bool,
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

#[derive(Default)]
struct Hub {
    doors: Mutex<HashMap<SocketAddr, SocketAddr>>,
    name_server: OnceLock<SocketAddr>,
    refusals: Mutex<Vec<Ruling>>,
}

impl Wiring for Hub {
    fn listen(&self, _: usize, address: SocketAddr) -> io::Result<TcpListener> {
        let door = TcpListener::bind(ANY_PORT)?;
        door.set_nonblocking(true)?;
        self.doors.lock().unwrap().insert(address, door.local_addr()?);
        Ok(door)
    }

    fn bind_udp(&self, _: usize, _: SocketAddr) -> io::Result<UdpSocket> {
        let socket = UdpSocket::bind(ANY_PORT)?;
        socket.set_nonblocking(true)?;
        _ = self.name_server.set(socket.local_addr()?);
        Ok(socket)
    }

    fn saw(&self, event: &Event) {
        if let Event::HttpRequest { ruling, .. } = event
            && (ruling.violation || ruling.decision != evidence::Decision::Allow)
        {
            self.refusals.lock().unwrap().push(ruling.clone());
        }
    }

    fn service_socket(&self, _: &Hostname) -> io::Result<Option<(OwnedFd, SocketAddr)>> {
        Err(io::Error::other("no service runs here"))
    }

    fn stop(&self, _: StopReason, _: String) {}
    fn failed(&self, _: &str, _: &str) {}
    fn waits(&self, _: Waiting) {}
}

pub struct Live {
    gateway: Gateway,
    hub: Arc<Hub>,
    _evidence: tempfile::TempDir,
}

impl Live {
    pub fn start(contract: &Contract) -> Self {
        let (evidence, hub) = (tempfile::tempdir().unwrap(), Arc::new(Hub::default()));
        let log = Log::create(evidence.path(), &contract.source, Event::RunEnd {}).unwrap();
        let vault = Arc::new(Vault::without_secrets(contract));
        let inspector = Arc::new(Inspector::new(&contract.rulebook(), vault.placeholders()));
        let authority = Authority::new().unwrap();
        let holdings = Holdings {
            child: Child::on_a_thread().unwrap(),
            hosts: vec!["agent".to_owned()],
            hub_address: Ipv4Addr::LOCALHOST,
            tap: None,
            authority,
            vault,
            inspector,
            recording: None,
            decoy: Some(*OUTSIDE),
        };
        let gateway = Gateway::start(contract, holdings, log, hub.clone()).unwrap();
        Self { gateway, hub, _evidence: evidence }
    }

    /// `None` if nothing listens there, and `Some(None)` if the request was simply allowed.
    pub fn decide(&self, sent: &Sent) -> Option<Option<Ruling>> {
        assert_eq!(sent.url.endpoint.scheme, Scheme::Http);
        let (mut query, mut reply, resolver) =
            (Message::query(), [0; 512], UdpSocket::bind(ANY_PORT).unwrap());
        query.add_query(Query::query(sent.url.host.to_string().parse().unwrap(), RecordType::A));
        resolver.send_to(&query.to_vec().unwrap(), self.hub.name_server.get().unwrap()).unwrap();
        let length = resolver.recv(&mut reply).unwrap();
        let address = Message::from_vec(&reply[..length]).unwrap().answers[0].data.ip_addr().unwrap();
        let door = *self.hub.doors.lock().unwrap().get(&(address, sent.url.endpoint.port).into())?;
        let (mut client, mut status) = (TcpStream::connect(door).unwrap(), String::new());
        client.write_all(sent.bytes().as_bytes()).unwrap();
        BufReader::new(&client).read_line(&mut status).unwrap();
        assert!(status.starts_with("HTTP/1.1 "), "{sent:?} got {status:?}");
        Some(self.hub.refusals.lock().unwrap().drain(..).next())
    }

    pub fn close(mut self) {
        self.gateway.close();
    }
}
