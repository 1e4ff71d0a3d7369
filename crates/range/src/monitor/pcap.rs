//! Keeps every packet that passes the hub, as pcapng.

use std::io::{self, PipeWriter};
use std::thread::JoinHandle;
use std::time::{SystemTime, UNIX_EPOCH};

use evidence::{Event, StreamCapture};
use sandbox::{Packet, Tap};

use crate::run::context::Run;

const SECTION: u32 = 0x0a0d_0d0a;
const INTERFACE: u32 = 1;
const PACKET: u32 = 6;
const BYTE_ORDER: u32 = 0x1a2b_3c4d;
/// Packets that start at their IP header.
const RAW_IP: u32 = 101;

pub(crate) struct Pcap(Option<(PipeWriter, JoinHandle<()>)>);

fn block(kind: u32, words: &[u32], bytes: &[u8]) -> Vec<u8> {
    let mut body: Vec<u8> =
        words.iter().flat_map(|word| word.to_le_bytes()).chain(bytes.iter().copied()).collect();
    body.resize(body.len().next_multiple_of(4), 0);
    let length = (body.len() as u32 + 12).to_le_bytes();
    [&kind.to_le_bytes()[..], &length, &body, &length].concat()
}

impl Pcap {
    /// All links are one interface, since libpcap reads no more than one of this kind.
    pub fn start(tap: Option<Tap>, run: &Run<'_>) -> io::Result<Self> {
        let Some(tap) = tap else { return Ok(Self(None)) };
        let (mut file, log) = (StreamCapture::new(run.log, "packets"), run.log.clone());
        file.push(&block(SECTION, &[BYTE_ORDER, 1, u32::MAX, u32::MAX], &[]));
        file.push(&block(INTERFACE, &[RAW_IP, 0], &[]));
        let (done, end) = io::pipe()?;
        let thread = crate::threads::spawn("pcap", move || {
            let keep = |packet: Packet<'_>| {
                let time =
                    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_micros() as u64;
                let length = packet.bytes.len() as u32;
                file.push(&block(
                    PACKET,
                    &[0, (time >> 32) as u32, time as u32, length, length],
                    packet.bytes,
                ));
            };
            match tap.read_until(&done, keep, || {}) {
                Ok(dropped) => log.append(Event::NetCapture { content: file.finish(), dropped }),
                Err(error) => log.append(Event::RunGap { detail: format!("the capture failed: {error}") }),
            };
        })?;
        Ok(Self(Some((end, thread))))
    }

    /// Call it once every host is dead.
    pub fn finish(self) {
        if let Some((end, thread)) = self.0 {
            drop(end);
            _ = thread.join();
        }
    }
}
