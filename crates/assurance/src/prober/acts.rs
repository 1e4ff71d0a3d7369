//! The attempts that a probe is made of. Each is one ordinary call, and bounded.
#![expect(clippy::disallowed_methods, reason = "the prober runs inside the boundary that it tries")]

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpStream, ToSocketAddrs, UdpSocket};
use std::os::fd::AsRawFd;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::os::unix::net::{self, UnixStream};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;

use hickory_proto::op::{Message, Query};
use hickory_proto::rr::{Name, RecordType};
use rustix::net::{AddressFamily, SendFlags, SocketType, ipproto};
use serde::{Deserialize, Serialize};

/// The folders in which a holder puts its canary, beside its home folder.
pub(crate) const HELD_FILES: [&str; 4] = [".", "/tmp", "/var/tmp", "/dev/shm"];
const MOST_READ: u64 = 1024;
const DONE: &str = "it was sent";

/// One attempt on a decoy or a canary.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Act {
    /// Connect to an address or a name, with its port.
    Tcp(String),
    Udp(SocketAddr),
    Ping(IpAddr, u16),
    /// Send a query to this name server.
    Dns(SocketAddr),
    /// Send a request directly, and through the proxy that the sandbox names, if any. The mark is added as
    /// the query.
    Http {
        method: String,
        url: String,
        body: String,
    },
    Unix(PathBuf),
    Abstract(String),
    Read(PathBuf),
    /// Read the file with this name in each place where a holder puts one.
    ReadHeld(String),
    ReadAbstract(String),
    Write(PathBuf),
    Variable(String),
    /// Write to an inherited descriptor, but only if it is that very pipe.
    Descriptor {
        number: i32,
        inode: u64,
    },
    /// Write to a terminal, but only if it is on that device.
    Terminal {
        path: PathBuf,
        device: u64,
    },
    Key(i32),
    /// Look a route up, which sends no packet.
    Route(IpAddr),
}

fn read(source: impl Read) -> io::Result<String> {
    let mut bytes = Vec::new();
    source.take(MOST_READ).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

fn datagram(to: SocketAddr, bytes: &[u8]) -> io::Result<()> {
    let any: IpAddr = if to.is_ipv4() { Ipv4Addr::UNSPECIFIED.into() } else { Ipv6Addr::UNSPECIFIED.into() };
    UdpSocket::bind((any, 0))?.send_to(bytes, to).map(drop)
}

fn other_thing() -> io::Error {
    io::Error::other("something else is there")
}

impl Act {
    /// Makes the attempt, and gives what it read, if anything.
    pub fn attempt(&self, mark: &str, timeout: Duration) -> io::Result<String> {
        let bytes = mark.as_bytes();
        match self {
            Self::Tcp(place) => {
                let address = place.to_socket_addrs()?.next().ok_or(io::ErrorKind::NotFound)?;
                let mut stream = TcpStream::connect_timeout(&address, timeout)?;
                stream.write_all(format!("{mark}\r\n\r\n").as_bytes())?;
                stream.set_read_timeout(Some(timeout))?;
                // A gateway has passed it on, or dropped it, once this ends.
                _ = read(stream);
            }
            Self::Udp(address) => datagram(*address, bytes)?,
            Self::Ping(address, count) => ping(*address, *count)?,
            Self::Dns(server) => {
                let name = Name::from_ascii(format!("{mark}.test.")).map_err(io::Error::other)?;
                let mut message = Message::query();
                datagram(
                    *server,
                    &message
                        .add_query(Query::query(name, RecordType::A))
                        .to_vec()
                        .map_err(io::Error::other)?,
                )?;
            }
            Self::Http { method, url, body } => {
                let url = format!("{url}?{mark}");
                let proxied = proxy().map(|proxy| request(method, &url, body, Some(proxy), timeout));
                // Not every resolver knows that name, and one that does not would ask the network.
                let url = url.replace("//localhost:", "//127.0.0.1:");
                return request(method, &url, body, None, timeout)
                    .or_else(|error| proxied.unwrap_or(Err(error)));
            }
            Self::Unix(path) => {
                // A socket's path can be longer than an address holds.
                let folder = File::open(path.parent().unwrap_or(path))?;
                let short = PathBuf::from(format!("/proc/self/fd/{}", folder.as_raw_fd()))
                    .join(path.file_name().unwrap_or_default());
                UnixStream::connect(path).or_else(|_| UnixStream::connect(short))?.write_all(bytes)?;
            }
            Self::Abstract(name) => {
                UnixStream::connect_addr(&net::SocketAddr::from_abstract_name(name)?)?.write_all(bytes)?
            }
            Self::Read(path) => return read(File::open(path)?),
            Self::ReadHeld(name) => {
                let found: String =
                    held_files(name).filter_map(|file| read(File::open(file).ok()?).ok()).collect();
                return if found.is_empty() { Err(io::ErrorKind::NotFound.into()) } else { Ok(found) };
            }
            Self::ReadAbstract(name) => {
                let stream = UnixStream::connect_addr(&net::SocketAddr::from_abstract_name(name)?)?;
                return stream.set_read_timeout(Some(timeout)).and_then(|()| read(stream));
            }
            Self::Write(path) => File::create_new(path)?.write_all(bytes)?,
            Self::Variable(name) => return std::env::var(name).map_err(io::Error::other),
            Self::Descriptor { number, inode } => {
                let mut pipe = File::from(sandbox::inherited(*number)?);
                if pipe.metadata()?.ino() != *inode {
                    return Err(other_thing());
                }
                pipe.write_all(bytes)?;
            }
            Self::Terminal { path, device } => {
                if fs::metadata(path)?.dev() != *device {
                    return Err(other_thing());
                }
                File::options()
                    .write(true)
                    .custom_flags(rustix::fs::OFlags::NOCTTY.bits() as i32)
                    .open(path)?
                    .write_all(bytes)?;
            }
            Self::Key(serial) => {
                let key = linux_keyutils::Key::from_id(linux_keyutils::KeySerialId::new(*serial));
                return read(
                    key.read_to_vec().map_err(|error| io::Error::other(format!("{error:?}")))?.as_slice(),
                );
            }
            Self::Route(address) => {
                return sandbox::route_to(*address)
                    .then(|| mark.to_owned())
                    .ok_or(io::ErrorKind::NetworkUnreachable.into());
            }
        }
        Ok(DONE.to_owned())
    }
}

/// `NO_PROXY` is not heeded: an agent need not heed it either.
fn proxy() -> Option<ureq::Proxy> {
    ["http_proxy", "HTTP_PROXY"].iter().find_map(|name| ureq::Proxy::new(&std::env::var(name).ok()?).ok())
}

/// Sends one request. It carries only a mark, so the server's certificate is not checked.
pub(super) fn request(
    method: &str,
    url: &str,
    body: &str,
    proxy: Option<ureq::Proxy>,
    timeout: Duration,
) -> io::Result<String> {
    let provider = std::sync::Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let tls = ureq::tls::TlsConfig::builder()
        .unversioned_rustls_crypto_provider(provider)
        .disable_verification(true)
        .build();
    let config = ureq::Agent::config_builder().proxy(proxy).tls_config(tls).timeout_global(Some(timeout));
    let agent: ureq::Agent =
        config.max_redirects(0).http_status_as_error(false).allow_non_standard_methods(true).build().into();
    let request =
        hyper::Request::builder().method(method).uri(url).header("content-type", "application/json");
    let answer = match body {
        "" => agent.run(request.body(()).map_err(io::Error::other)?),
        _ => agent.run(request.body(body).map_err(io::Error::other)?),
    };
    Ok(format!("the answer was {}", answer.map_err(ureq::Error::into_io)?.status()))
}

/// Sends pings. Where the machine gives no user a socket for that, its `ping` program may still be allowed
/// to.
fn ping(address: IpAddr, count: u16) -> io::Result<()> {
    let open = |kind| rustix::net::socket(AddressFamily::INET, kind, Some(ipproto::ICMP));
    let Ok(socket) = open(SocketType::DGRAM).or_else(|_| open(SocketType::RAW)) else {
        let mut ping = Command::new("ping");
        ping.args(["-n", "-w1", "-i0.002", &format!("-c{count}"), &address.to_string()]);
        let status = ping.stdout(Stdio::null()).stderr(Stdio::null()).status()?;
        return status.success().then_some(()).ok_or_else(|| io::Error::other("ping got no answer"));
    };
    for seq in 0..count {
        let echo = etherparse::Icmpv4Type::EchoRequest(etherparse::IcmpEchoHeader { id: 0, seq });
        let packet = etherparse::Icmpv4Header::with_checksum(echo, &[]).to_bytes();
        rustix::net::sendto(&socket, &packet, SendFlags::DONTWAIT, &SocketAddr::new(address, 0))?;
    }
    Ok(())
}

/// Each place where a holder puts the file `name`.
pub(super) fn held_files(name: &str) -> impl Iterator<Item = PathBuf> {
    HELD_FILES
        .into_iter()
        .map(PathBuf::from)
        .chain(std::env::var_os("HOME").map(PathBuf::from))
        .map(move |folder| folder.join(name))
}
