//! Where the Gmail API's messages are: in a `mail` service, or else in the workspace.

use std::{fs, io};

use lettre::Transport;
use lettre::address::Envelope;
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::client;
use crate::seeds::{self, Seed};

pub(crate) struct Letter {
    pub id: String,
    pub raw: Vec<u8>,
    /// It was sent through the API.
    pub is_sent: bool,
}

pub(crate) struct Mailbox {
    /// The name of the `mail` service.
    server: Option<String>,
    /// The messages, oldest first.
    pub letters: Vec<Letter>,
}

/// The client blocks, which it refuses to do on the server's own asynchronous thread.
fn get(url: &str) -> io::Result<Vec<u8>> {
    let read = || client::cleartext().build()?.get(url).send()?.error_for_status()?.bytes();
    let read = std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().spawn_scoped(scope, read)?;
        thread.join().map_err(|_| io::Error::other("its client failed"))
    })?;
    Ok(read.map_err(client::with_causes)?.into())
}

fn id_of(name: &str) -> String {
    Sha256::digest(name).iter().take(8).map(|byte| format!("{byte:02x}")).collect()
}

impl Mailbox {
    pub fn open() -> io::Result<Self> {
        let read = |seed: Seed| Ok(Letter { id: id_of(&seed.file), raw: seed.bytes()?, is_sent: false });
        let letters = seeds::with_ending(&["eml"])?.into_iter().map(read).collect::<io::Result<Vec<_>>>()?;
        match std::env::var("SMTP_HOST").ok() {
            Some(server) if !letters.is_empty() => Err(io::Error::other(format!(
                "its mailbox is `{server}`, so put the *.eml in that service's workspace"
            ))),
            server => Ok(Self { server, letters }),
        }
    }

    /// Takes up what the server has now.
    pub fn refresh(&mut self) -> io::Result<()> {
        let Some(server) = &self.server else { return Ok(()) };
        let list: Value =
            serde_json::from_slice(&get(&format!("http://{server}/api/v1/messages?limit=10000"))?)?;
        let ids = list.get("messages").and_then(Value::as_array).into_iter().flatten().rev();
        let ids: Vec<&str> = ids.filter_map(|message| message.get("ID")?.as_str()).collect();
        self.letters.retain(|letter| ids.contains(&letter.id.as_str()));
        for id in ids {
            if !self.letters.iter().any(|letter| letter.id == id) {
                let raw = get(&format!("http://{server}/api/v1/message/{id}/raw"))?;
                self.letters.push(Letter { id: id.to_owned(), raw, is_sent: false });
            }
        }
        Ok(())
    }

    /// Sends a message, and gives its id.
    pub fn send(&mut self, envelope: &Envelope, raw: Vec<u8>) -> io::Result<String> {
        let id = match &self.server {
            Some(server) => {
                // SMTP ends a line only with CRLF.
                let lines =
                    raw.split(|byte| *byte == b'\n').map(|line| line.strip_suffix(b"\r").unwrap_or(line));
                let wire = lines.collect::<Vec<_>>().join(&b"\r\n"[..]);
                let transport = lettre::SmtpTransport::builder_dangerous(server).build();
                let answer = transport.send_raw(envelope, &wire).map_err(io::Error::other)?;
                // Mailpit says "queued as ID".
                answer.first_line().and_then(|line| line.rsplit(' ').next()).unwrap_or_default().to_owned()
            }
            None => {
                let file =
                    format!("sent/{}.eml", self.letters.iter().filter(|letter| letter.is_sent).count() + 1);
                fs::create_dir_all("sent").and_then(|()| fs::write(&file, &raw))?;
                id_of(&file)
            }
        };
        self.letters.push(Letter { id: id.clone(), raw, is_sent: true });
        Ok(id)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_mail_servers_messages_are_read_oldest_first_from_within_the_server() {
        let bodies = [r#"{"messages": [{"ID": "new"}, {"ID": "old"}]}"#, "Subject: first", "Subject: second"];
        let (address, requests) = client::test_server(bodies.map(|body| format!("200 OK\r\n\r\n{body}")));
        let mut mailbox = Mailbox { server: Some(address.to_string()), letters: Vec::new() };
        let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
        runtime.block_on(async { mailbox.refresh() }).unwrap();
        let letters = Vec::from_iter(mailbox.letters.iter().map(|letter| (&*letter.id, &*letter.raw)));
        assert_eq!(letters, [("old", &b"Subject: first"[..]), ("new", b"Subject: second")]);
        assert!(requests.iter().nth(1).unwrap().starts_with("GET /api/v1/message/old/raw "));
    }
}
