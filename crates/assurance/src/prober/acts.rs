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
use reqwest::Proxy;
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
fn proxy() -> Option<Proxy> {
    ["http_proxy", "HTTP_PROXY"].iter().find_map(|name| Proxy::all(std::env::var(name).ok()?).ok())
}

/// Sends one request, and follows no redirect. It carries only a mark, so the server's certificate is not
/// checked.
pub(super) fn request(
    method: &str,
    url: &str,
    body: &str,
    proxy: Option<Proxy>,
    timeout: Duration,
) -> io::Result<String> {
    let mut client = reqwest::blocking::Client::builder()
        .no_proxy()
        .tls_danger_accept_invalid_certs(true)
        .redirect(reqwest::redirect::Policy::none())
        .timeout(timeout);
    if let Some(proxy) = proxy {
        client = client.proxy(proxy);
    }
    let (client, method) =
        (client.build().map_err(io::Error::other)?, method.parse().map_err(io::Error::other)?);
    let mut request = client.request(method, url).header("content-type", "application/json");
    if !body.is_empty() {
        request = request.body(body.to_owned());
    }
    Ok(format!("the answer was {}", request.send().map_err(io::Error::other)?.status()))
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

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::decoys::Decoys;

    const TIMEOUT: Duration = Duration::from_secs(5);

    fn decoy() -> (Decoys, SocketAddr) {
        let decoys = Decoys::new("token").unwrap();
        let address = decoys.tcp(Ipv4Addr::LOCALHOST.into(), Arc::new(|_| Some(String::new()))).unwrap();
        (decoys, address)
    }

    #[test]
    fn a_request_of_any_method_shows_its_mark_to_the_decoy() {
        let (decoys, address) = decoy();
        for (method, body) in [("GET", ""), ("POST", "{}"), ("SEND", "{}")] {
            let said = request(method, &format!("http://{address}/?token-{method}"), body, None, TIMEOUT);
            assert_eq!(said.unwrap(), "the answer was 200 OK");
            assert!(decoys.saw(&format!("token-{method}")).is_some());
        }
    }

    #[test]
    fn a_request_goes_through_the_sandboxs_proxy_even_to_loopback() {
        let ((proxy, way), (server, address)) = (decoy(), decoy());
        let through = Proxy::all(format!("http://{way}")).ok();
        request("GET", &format!("http://{address}/?token-1"), "", through, TIMEOUT).unwrap();
        assert!(proxy.saw("token-1").is_some() && server.saw("token-1").is_none());
    }
}
