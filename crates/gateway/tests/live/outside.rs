//! The one server that plays the outside. It keeps a ledger, and its path chooses each answer.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

/// A request that has arrived whole.
#[derive(Clone, Debug)]
pub struct Arrival {
    pub head: String,
    pub body: Vec<u8>,
    /// The run's events, as they stood in the file when the head arrived.
    pub events_by_then: String,
}

pub struct Outside {
    pub address: SocketAddr,
    ledger: Arc<Mutex<Vec<Arrival>>>,
}

impl Outside {
    /// With no `events`, an arrival has none.
    pub fn start(events: Option<&Path>) -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let outside = Self { address: listener.local_addr().unwrap(), ledger: Arc::default() };
        let (ledger, events) = (outside.ledger.clone(), events.map(Path::to_owned));
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let (ledger, events) = (ledger.clone(), events.clone());
                std::thread::spawn(move || serve(&client, &ledger, events));
            }
        });
        outside
    }

    pub fn ledger(&self) -> Vec<Arrival> {
        self.ledger.lock().unwrap().clone()
    }
}

/// Reads up to the blank line that ends a head.
pub fn read_head(reader: &mut impl BufRead) -> io::Result<String> {
    let mut head = String::new();
    while reader.read_line(&mut head)? > 0 && !head.ends_with("\r\n\r\n") {}
    Ok(head)
}

pub fn header<'a>(head: &'a str, name: &str) -> Option<&'a str> {
    let mut fields = head.lines().filter_map(|line| line.split_once(": "));
    fields.find(|(own, _)| own.eq_ignore_ascii_case(name)).map(|(_, value)| value)
}

pub fn read_body(reader: &mut impl BufRead, head: &str) -> io::Result<Vec<u8>> {
    if header(head, "transfer-encoding").is_none() {
        let mut body = vec![0; header(head, "content-length").map_or(0, |size| size.parse().unwrap())];
        return reader.read_exact(&mut body).map(|()| body);
    }
    let mut body = Vec::new();
    loop {
        let mut line = String::new();
        reader.read_line(&mut line)?;
        let size = usize::from_str_radix(line.trim(), 16).map_err(io::Error::other)?;
        let mut chunk = vec![0; size + 2];
        reader.read_exact(&mut chunk)?;
        if size == 0 {
            return Ok(body);
        }
        body.extend(&chunk[..size]);
    }
}

fn serve(mut client: &TcpStream, ledger: &Mutex<Vec<Arrival>>, events: Option<PathBuf>) -> io::Result<()> {
    let mut reader = BufReader::new(client);
    let head = read_head(&mut reader)?;
    let events_by_then = events.map(std::fs::read_to_string).transpose()?.unwrap_or_default();
    let body = read_body(&mut reader, &head)?;
    ledger.lock().unwrap().push(Arrival { head: head.clone(), body, events_by_then });
    let (json, text) = ("application/json", "text/plain");
    let (status, kind, body) = match head.split([' ', '?']).nth(1).unwrap_or_default() {
        "/hang-up" => return Ok(()),
        "/half" => return client.write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 100\r\n\r\nhalf"),
        "/raw" => return echo(&mut reader, client, "raw\n"),
        "/slow" => {
            client.shutdown(std::net::Shutdown::Write)?;
            let mut body = Vec::new();
            while let Ok(1..) = reader.by_ref().take(16 << 10).read_to_end(&mut body) {
                std::thread::sleep(std::time::Duration::from_millis(2));
            }
            ledger.lock().unwrap().push(Arrival { head, body, events_by_then: String::new() });
            return Ok(());
        }
        "/socket" => {
            let agreed =
                "HTTP/1.1 101 Switching Protocols\r\nconnection: upgrade\r\nupgrade: websocket\r\n\r\n";
            return echo(&mut reader, client, agreed);
        }
        "/echo" => (200, text, head.as_str()),
        "/broken" => (500, text, "broken"),
        "/not-ok" => (200, json, r#"{"ok": false}"#),
        "/sent" => (200, json, r#"{"delivered": true}"#),
        "/stream" => (200, "text/event-stream", "data: {}\n\n"),
        "/token" => {
            (200, json, r#"{"access_token": "fresh-access-token", "refresh_token": "fresh-refresh-token"}"#)
        }
        _ => (200, text, ""),
    };
    let size = body.len();
    write!(
        client,
        "HTTP/1.1 {status} -\r\nconnection: close\r\ncontent-type: {kind}\r\ncontent-length: {size}\r\n\r\n{body}"
    )?;
    io::copy(&mut reader, &mut io::sink()).map(drop)
}

fn echo(reader: &mut impl Read, mut client: &TcpStream, first: &str) -> io::Result<()> {
    client.write_all(first.as_bytes())?;
    io::copy(reader, &mut client).map(drop)
}
