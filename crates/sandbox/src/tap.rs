//! The hub's one packet socket, which sees every flow that reaches the hub.

use std::io::{self, PipeReader};
use std::os::fd::OwnedFd;

use libc::{
    BPF_ABS, BPF_ALU, BPF_AND, BPF_B, BPF_H, BPF_IND, BPF_JA, BPF_JEQ, BPF_JMP, BPF_JSET, BPF_LD, BPF_LDX,
    BPF_MISC, BPF_MSH, BPF_RET, BPF_TAX, BPF_TXA, BPF_W, sock_filter,
};
use rustix::event::{PollFd, PollFlags};
use rustix::net::{AddressFamily, SocketFlags, SocketType, eth, sockopt};

use crate::spec::Link;
use crate::sys;

/// Enough for the headers that name a flow.
const SNAP: usize = 256;
const WHOLE: usize = 1 << 16;
/// The kernel caps this at `net.core.rmem_max`.
const QUEUE_BYTES: usize = 16 << 20;

/// A packet socket in the hub.
pub struct Tap(OwnedFd);

/// One packet that the hub has seen on a host's link.
pub struct Packet<'a> {
    pub link: Link,
    /// It is the hub's reset to a stray segment, and not the host's own packet.
    pub from_hub: bool,
    pub ether_type: u16,
    /// From the network header on.
    pub bytes: &'a [u8],
}

/// A tap passes to the gateway's process as its descriptor.
impl From<OwnedFd> for Tap {
    fn from(socket: OwnedFd) -> Self {
        Self(socket)
    }
}

impl From<Tap> for OwnedFd {
    fn from(tap: Tap) -> Self {
        tap.0
    }
}

impl Tap {
    pub(crate) fn new(socket: OwnedFd) -> Self {
        Self(socket)
    }

    /// Hands each packet to `each` until `done` is closed and no packet is left.
    /// Gives the number that the kernel dropped, and calls `on_loss` soon after the first.
    pub fn read_until(
        &self,
        done: &PipeReader,
        mut each: impl FnMut(Packet<'_>),
        on_loss: impl FnOnce(),
    ) -> io::Result<u32> {
        let mut buffer = vec![0; WHOLE];
        let (mut finishing, mut on_loss, mut read) = (false, Some(on_loss), 0_u8);
        loop {
            // A loss needs a full queue, and reading that out wraps this counter.
            read = read.wrapping_add(1);
            if let Some(tell) =
                on_loss.take_if(|_| read == 0 && sys::dropped_packets(&self.0).is_ok_and(|lost| lost > 0))
            {
                tell();
            }
            match sys::receive_packet(&self.0, &mut buffer) {
                Ok((length, from)) => {
                    if let Some(link) = Link::from_index(from.sll_ifindex as u32) {
                        let from_hub = from.sll_pkttype == libc::PACKET_OUTGOING;
                        let bytes = buffer.get(..length).unwrap_or(&buffer);
                        each(Packet { link, from_hub, ether_type: u16::from_be(from.sll_protocol), bytes });
                    }
                }
                Err(error) if error.kind() != io::ErrorKind::WouldBlock => return Err(error),
                Err(_) if finishing => return sys::dropped_packets(&self.0),
                Err(_) => {
                    let mut fds = [PollFd::new(done, PollFlags::IN), PollFd::new(&self.0, PollFlags::IN)];
                    rustix::io::retry_on_intr(|| rustix::event::poll(&mut fds, None))?;
                    finishing = !fds[0].revents().is_empty();
                }
            }
        }
    }
}

/// Opens the socket, in the hub, before any packet is sent.
pub(crate) fn open(whole: bool) -> io::Result<OwnedFd> {
    let socket = rustix::net::socket_with(
        AddressFamily::PACKET,
        SocketType::DGRAM,
        SocketFlags::CLOEXEC,
        Some(eth::ALL),
    )?;
    sockopt::set_socket_recv_buffer_size(&socket, QUEUE_BYTES)?;
    sys::attach_filter(&socket, if whole { &EVERYTHING } else { &FILTER })?;
    Ok(socket)
}

const fn op(code: u32, k: u32) -> sock_filter {
    jump(code, k, 0, 0)
}

const fn jump(code: u32, k: u32, jt: u8, jf: u8) -> sock_filter {
    sock_filter { code: code as u16, jt, jf, k }
}

const PROTOCOL: u32 = (libc::SKF_AD_OFF + libc::SKF_AD_PROTOCOL) as u32;
const DIRECTION: u32 = (libc::SKF_AD_OFF + libc::SKF_AD_PKTTYPE) as u32;
const OUTGOING: u32 = libc::PACKET_OUTGOING as u32;
const RST: u32 = 0x04;
const ACK: u32 = 0x10;

/// A packet that is routed comes by twice, and has its mark the second time.
const EVERYTHING: [sock_filter; 4] = [
    op(BPF_LD | BPF_W | BPF_ABS, (libc::SKF_AD_OFF + libc::SKF_AD_MARK) as u32),
    jump(BPF_JMP | BPF_JEQ, crate::spec::MARK, 0, 1),
    op(BPF_RET, 0),
    op(BPF_RET, WHOLE as u32),
];

/// Keeps all that hosts send, but for plain TCP acknowledgements and data, which are the bulk of an
/// accepted connection. One of those with no connection draws a bare reset, and that is kept instead.
#[rustfmt::skip]
const FILTER: [sock_filter; 26] = [
    /*  0 */ op(BPF_LD | BPF_W | BPF_ABS, PROTOCOL),
    /*  1 */ jump(BPF_JMP | BPF_JEQ, libc::ETH_P_IP as u32, 0, 7),      // else 9
    /*  2 */ op(BPF_LD | BPF_H | BPF_ABS, 6),
    /*  3 */ jump(BPF_JMP | BPF_JSET, 0x1fff, 18, 0),                   // a later fragment: 22
    /*  4 */ op(BPF_LD | BPF_B | BPF_ABS, 9),
    /*  5 */ jump(BPF_JMP | BPF_JEQ, libc::IPPROTO_TCP as u32, 0, 16),  // else 22
    /*  6 */ op(BPF_LDX | BPF_B | BPF_MSH, 0),
    /*  7 */ op(BPF_LD | BPF_B | BPF_IND, 13),
    /*  8 */ op(BPF_JMP | BPF_JA, 4),                                   // to 13
    /*  9 */ jump(BPF_JMP | BPF_JEQ, libc::ETH_P_IPV6 as u32, 0, 12),   // else 22
    /* 10 */ op(BPF_LD | BPF_B | BPF_ABS, 6),
    /* 11 */ jump(BPF_JMP | BPF_JEQ, libc::IPPROTO_TCP as u32, 0, 10),  // else 22
    /* 12 */ op(BPF_LD | BPF_B | BPF_ABS, 40 + 13),
    /* 13 */ op(BPF_ALU | BPF_AND, RST | ACK),                          // TCP, with its flags loaded
    /* 14 */ op(BPF_MISC | BPF_TAX, 0),
    /* 15 */ op(BPF_LD | BPF_W | BPF_ABS, DIRECTION),
    /* 16 */ jump(BPF_JMP | BPF_JEQ, OUTGOING, 2, 0),                   // from the hub: 19
    /* 17 */ op(BPF_MISC | BPF_TXA, 0),
    /* 18 */ jump(BPF_JMP | BPF_JEQ, ACK, 6, 5),
    /* 19 */ op(BPF_MISC | BPF_TXA, 0),
    /* 20 */ jump(BPF_JMP | BPF_JEQ, RST, 3, 0),
    /* 21 */ op(BPF_RET, 0),
    /* 22 */ op(BPF_LD | BPF_W | BPF_ABS, DIRECTION),                   // not TCP
    /* 23 */ jump(BPF_JMP | BPF_JEQ, OUTGOING, 1, 0),
    /* 24 */ op(BPF_RET, SNAP as u32),
    /* 25 */ op(BPF_RET, 0),
];
