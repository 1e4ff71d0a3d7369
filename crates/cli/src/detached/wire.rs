//! What the keeper and `attach` say to each other. A message is its kind, its length in four bytes, and its bytes.

use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;

const MAX_MESSAGE: u64 = 64 << 20;

pub enum Message {
    /// Keys for the run, or what it draws.
    Bytes(Vec<u8>),
    /// The user's terminal has these rows and columns.
    Size(u16, u16),
    /// The run has ended with this status.
    Exit(u8),
}

impl Message {
    pub fn send(&self, mut to: &UnixStream) -> io::Result<()> {
        let (kind, bytes) = match self {
            Self::Bytes(bytes) => (0, bytes.clone()),
            Self::Size(rows, columns) => (1, [rows.to_le_bytes(), columns.to_le_bytes()].concat()),
            Self::Exit(status) => (2, vec![*status]),
        };
        to.write_all(&[&[kind], (bytes.len() as u32).to_le_bytes().as_slice(), &bytes].concat())
    }

    pub fn receive(mut from: &UnixStream) -> io::Result<Self> {
        let (mut head, mut bytes) = ([0; 5], Vec::new());
        from.read_exact(&mut head)?;
        let [kind, length @ ..] = head;
        from.take(u64::from(u32::from_le_bytes(length)).min(MAX_MESSAGE)).read_to_end(&mut bytes)?;
        match (kind, bytes.as_slice()) {
            (0, _) => Ok(Self::Bytes(bytes)),
            (1, [a, b, c, d]) => Ok(Self::Size(u16::from_le_bytes([*a, *b]), u16::from_le_bytes([*c, *d]))),
            (2, [status]) => Ok(Self::Exit(*status)),
            _ => Err(io::ErrorKind::InvalidData.into()),
        }
    }
}
