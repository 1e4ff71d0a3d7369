//! Frames on a Unix stream: a message in JSON, with any raw bytes and descriptors that go with it.
//!
//! A frame is the number of its descriptors, the number of its parts, and each part after its length. The
//! first part is the message. Each number has 32 bits, the low byte first.

use std::collections::VecDeque;
use std::io::{self, BufReader, IoSlice, IoSliceMut, Read};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;

use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage,
    SendFlags,
};
use serde::Serialize;
use serde::de::DeserializeOwned;

const MAX_DESCRIPTORS: usize = 4;
/// The system's store of certificates is the longest list that is sent.
const MAX_PARTS: usize = 1 << 14;
const BUFFER: usize = 16 << 10;

/// What goes with a message.
#[derive(Default)]
pub(crate) struct Attached {
    pub parts: Vec<Vec<u8>>,
    pub descriptors: Vec<OwnedFd>,
}

impl Attached {
    pub fn bytes(parts: impl IntoIterator<Item = Vec<u8>>) -> Self {
        Self { parts: parts.into_iter().collect(), descriptors: Vec::new() }
    }

    pub fn descriptor(descriptor: impl Into<OwnedFd>) -> Self {
        Self { parts: Vec::new(), descriptors: vec![descriptor.into()] }
    }

    /// The kernel drops a descriptor that its receiver has no room for.
    pub fn take_descriptor(&mut self) -> io::Result<OwnedFd> {
        self.descriptors.pop().ok_or_else(|| rustix::io::Errno::MFILE.into())
    }
}

/// A frame that is ready to be sent.
pub(crate) struct Frame {
    bytes: Vec<u8>,
    descriptors: Vec<OwnedFd>,
}

impl Frame {
    pub fn new(message: &impl Serialize, Attached { parts, descriptors }: Attached) -> io::Result<Self> {
        let number = |count: usize| u32::try_from(count).map(u32::to_le_bytes).map_err(io::Error::other);
        let message = serde_json::to_vec(message)?;
        let mut bytes =
            Vec::with_capacity(16 + message.len() + parts.iter().map(|part| 4 + part.len()).sum::<usize>());
        bytes.extend_from_slice(&number(descriptors.len())?);
        bytes.extend_from_slice(&number(1 + parts.len())?);
        for part in [&message].into_iter().chain(&parts) {
            bytes.extend_from_slice(&number(part.len())?);
            bytes.extend_from_slice(part);
        }
        Ok(Self { bytes, descriptors })
    }

    /// All of a frame that has no descriptors.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The caller must be the socket's only writer meanwhile.
    pub fn send(self, socket: &UnixStream) -> io::Result<()> {
        let descriptors: Vec<_> = self.descriptors.iter().map(AsFd::as_fd).collect();
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MAX_DESCRIPTORS))];
        let mut ancillary = SendAncillaryBuffer::new(&mut space);
        if !descriptors.is_empty() && !ancillary.push(SendAncillaryMessage::ScmRights(&descriptors)) {
            return Err(io::Error::other("too many descriptors in one message"));
        }
        let mut rest = self.bytes.as_slice();
        while !rest.is_empty() {
            let sent = rustix::io::retry_on_intr(|| {
                rustix::net::sendmsg(socket, &[IoSlice::new(rest)], &mut ancillary, SendFlags::NOSIGNAL)
            })?;
            ancillary.clear();
            rest = rest.get(sent..).unwrap_or_default();
        }
        Ok(())
    }
}

/// The reading end of a socket. It trusts nothing that it reads.
pub(crate) struct Receiver(BufReader<Source>);

impl Receiver {
    pub fn new(socket: UnixStream) -> Self {
        Self(BufReader::with_capacity(BUFFER, Source { socket, descriptors: VecDeque::new() }))
    }

    pub fn receive<T: DeserializeOwned>(&mut self) -> io::Result<(T, Attached)> {
        let (descriptors, parts) = (self.number()?, self.number()?);
        if !(1..=MAX_PARTS).contains(&parts) {
            return Err(io::ErrorKind::InvalidData.into());
        }
        // A frame's descriptors come with its first byte.
        let queue = &mut self.0.get_mut().descriptors;
        let descriptors = queue.drain(..descriptors.min(queue.len())).collect();
        let message = self.part()?;
        let parts = (1..parts).map(|_| self.part()).collect::<io::Result<_>>()?;
        Ok((serde_json::from_slice(&message)?, Attached { parts, descriptors }))
    }

    /// Whether the next call of [`Self::receive`] may have to wait.
    pub fn is_drained(&self) -> bool {
        self.0.buffer().is_empty()
    }

    fn number(&mut self) -> io::Result<usize> {
        let mut bytes = [0; 4];
        self.0.read_exact(&mut bytes)?;
        Ok(u32::from_le_bytes(bytes) as usize)
    }

    /// Memory is taken as the bytes come, and not on the sender's word.
    fn part(&mut self) -> io::Result<Vec<u8>> {
        let length = self.number()?;
        let mut part = Vec::with_capacity(length.min(BUFFER));
        if (&mut self.0).take(length as u64).read_to_end(&mut part)? < length {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        Ok(part)
    }
}

struct Source {
    socket: UnixStream,
    descriptors: VecDeque<OwnedFd>,
}

impl Read for Source {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MAX_DESCRIPTORS))];
        let mut ancillary = RecvAncillaryBuffer::new(&mut space);
        let slices = &mut [IoSliceMut::new(buffer)];
        let received = rustix::net::recvmsg(&self.socket, slices, &mut ancillary, RecvFlags::CMSG_CLOEXEC)?;
        for message in ancillary.drain() {
            if let RecvAncillaryMessage::ScmRights(descriptors) = message {
                self.descriptors.extend(descriptors);
            }
        }
        if self.descriptors.len() > 2 * MAX_DESCRIPTORS {
            return Err(io::Error::other("descriptors came that no message claims"));
        }
        Ok(received.bytes)
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn frames_keep_their_order_their_bytes_and_their_own_descriptors() {
        let (near, far) = UnixStream::pair().unwrap();
        let sizes = [0, 1, BUFFER - 13, BUFFER, 1 << 20, 5];
        let sender = std::thread::spawn(move || {
            for (number, size) in sizes.into_iter().enumerate() {
                let mut attached = Attached::bytes([vec![number as u8; size]]);
                if number % 2 == 1 {
                    let (reader, mut writer) = io::pipe().unwrap();
                    writer.write_all(&[number as u8]).unwrap();
                    attached.descriptors.push(reader.into());
                }
                Frame::new(&number, attached).unwrap().send(&near).unwrap();
            }
        });
        let mut receiver = Receiver::new(far);
        for (number, size) in sizes.into_iter().enumerate() {
            let (message, attached) = receiver.receive::<usize>().unwrap();
            assert_eq!((message, attached.parts), (number, vec![vec![number as u8; size]]));
            let piped = attached
                .descriptors
                .into_iter()
                .flat_map(|pipe| BufReader::new(std::fs::File::from(pipe)).bytes());
            assert_eq!(Vec::from_iter(piped.map(Result::unwrap)), vec![number as u8; number % 2]);
        }
        sender.join().unwrap();
        assert_eq!(receiver.receive::<usize>().err().unwrap().kind(), io::ErrorKind::UnexpectedEof);
    }

    #[test]
    fn a_frame_that_lies_about_its_size_is_an_error() {
        for numbers in [[0, 0, 0], [0, u32::MAX, 1], [9, 1, u32::MAX]] {
            let (mut near, far) = UnixStream::pair().unwrap();
            near.write_all(&numbers.map(u32::to_le_bytes).concat()).unwrap();
            drop(near);
            assert!(Receiver::new(far).receive::<usize>().is_err(), "{numbers:?}");
        }
    }
}
