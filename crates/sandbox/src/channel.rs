//! Messages and descriptors between the supervisor and its helpers.

use std::io::{self, IoSlice, IoSliceMut, Read, Write};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage,
    SendFlags,
};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::{Setup, SetupError, Step};

const MAX_DESCRIPTORS: usize = 8;
const MAX_MESSAGE: usize = 64 << 20;
/// A helper answers in microseconds. This only keeps a stuck one from holding up the supervisor.
const REPLY_TIMEOUT: Duration = Duration::from_secs(60);

/// Each message is its length, with the descriptors attached, then JSON.
pub(crate) struct Channel(UnixStream);

impl Channel {
    /// The supervisor's end, and the helper's.
    pub fn pair() -> io::Result<(Self, Self)> {
        let (near, far) = UnixStream::pair()?;
        near.set_read_timeout(Some(REPLY_TIMEOUT))?;
        near.set_write_timeout(Some(REPLY_TIMEOUT))?;
        Ok((Self(near), Self(far)))
    }

    pub fn send(&self, message: &impl Serialize, fds: &[BorrowedFd<'_>]) -> io::Result<()> {
        let body = serde_json::to_vec(message)?;
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MAX_DESCRIPTORS))];
        let mut attached = SendAncillaryBuffer::new(&mut space);
        if !fds.is_empty() && !attached.push(SendAncillaryMessage::ScmRights(fds)) {
            return Err(io::Error::other("too many descriptors in one message"));
        }
        let length = (body.len() as u32).to_le_bytes();
        rustix::io::retry_on_intr(|| {
            rustix::net::sendmsg(&self.0, &[IoSlice::new(&length)], &mut attached, SendFlags::NOSIGNAL)
        })?;
        (&self.0).write_all(&body)
    }

    pub fn receive<T: DeserializeOwned>(&self) -> io::Result<(T, Vec<OwnedFd>)> {
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MAX_DESCRIPTORS))];
        let mut attached = RecvAncillaryBuffer::new(&mut space);
        let mut length = [0; 4];
        let received = rustix::io::retry_on_intr(|| {
            rustix::net::recvmsg(
                &self.0,
                &mut [IoSliceMut::new(&mut length)],
                &mut attached,
                RecvFlags::CMSG_CLOEXEC,
            )
        })?;
        let length = u32::from_le_bytes(length) as usize;
        if received.bytes != 4 || length > MAX_MESSAGE {
            return Err(io::Error::new(io::ErrorKind::UnexpectedEof, "the helper process has gone"));
        }
        let mut fds = Vec::new();
        for message in attached.drain() {
            if let RecvAncillaryMessage::ScmRights(rights) = message {
                fds.extend(rights);
            }
        }
        let mut body = vec![0; length];
        (&self.0).read_exact(&mut body)?;
        Ok((serde_json::from_slice(&body)?, fds))
    }

    /// Sends a request, and reads the helper's reply with exactly `N` descriptors.
    pub fn ask<T: DeserializeOwned, const N: usize>(
        &self,
        request: &impl Serialize,
    ) -> Setup<(T, [OwnedFd; N])> {
        self.send(request, &[]).step("reach the range's helper")?;
        self.reply()
    }

    pub fn reply<T: DeserializeOwned, const N: usize>(&self) -> Setup<(T, [OwnedFd; N])> {
        let received = self.receive::<Setup<T>>();
        if received.is_err() {
            // A late reply would be taken for the answer to the next request.
            _ = self.0.shutdown(std::net::Shutdown::Both);
        }
        let (reply, fds) = received.step("hear from the range's helper")?;
        let lost = |_| SetupError::new("take a descriptor from the range's helper", "too many open files");
        Ok((reply?, fds.try_into().map_err(lost)?))
    }

    /// The helper's side of [`Self::reply`].
    pub fn answer<T: Serialize>(&self, reply: Setup<(T, Vec<OwnedFd>)>) -> io::Result<()> {
        match reply {
            Ok((value, fds)) => {
                self.send(&Setup::Ok(value), &fds.iter().map(AsFd::as_fd).collect::<Vec<_>>())
            }
            Err(error) => self.fail(error),
        }
    }

    pub fn fail(&self, error: SetupError) -> io::Result<()> {
        self.send(&Setup::<()>::Err(error), &[])
    }
}

impl AsFd for Channel {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

impl From<OwnedFd> for Channel {
    fn from(fd: OwnedFd) -> Self {
        Self(fd.into())
    }
}

impl From<Channel> for OwnedFd {
    fn from(channel: Channel) -> Self {
        channel.0.into()
    }
}
