//! The one bound on the bodies that a run holds in memory.

use std::io;

use bytes::Bytes;
use tokio::sync::watch;

const MAX_HELD: usize = 512 << 20;
/// A request can wait for room and a reply cannot, so requests leave the rest free.
const MAX_FOR_REQUESTS: usize = 384 << 20;

/// How many bytes are taken.
#[derive(Clone, Default)]
pub(crate) struct Room(watch::Sender<usize>);

/// Some of the room, until this is dropped.
pub(crate) struct Share {
    room: Room,
    size: usize,
}

impl Room {
    pub fn empty_share(&self) -> Share {
        Share { room: self.clone(), size: 0 }
    }

    pub async fn wait_for(&self, size: usize) -> Share {
        let (mut share, mut freed) = (self.empty_share(), self.0.subscribe());
        while !share.resize_within(size, MAX_FOR_REQUESTS) {
            _ = freed.changed().await;
        }
        share
    }
}

impl Share {
    pub fn resize(&mut self, size: usize) -> io::Result<()> {
        if self.resize_within(size, MAX_HELD) {
            return Ok(());
        }
        let most = contract::show_size(MAX_HELD as u64);
        Err(io::Error::other(format!("the run would hold more than {most} of bodies at once")))
    }

    pub fn shrink_to(&mut self, size: usize) {
        self.resize_within(size.min(self.size), MAX_HELD);
    }

    fn resize_within(&mut self, size: usize, bound: usize) -> bool {
        let old = self.size;
        self.room.0.send_if_modified(|taken| {
            if size <= old || *taken - old + size <= bound {
                (*taken, self.size) = (*taken - old + size, size);
            }
            size < old
        });
        self.size == size
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.shrink_to(0);
    }
}

/// Bytes that keep `reserved` alive for as long as any part of them is.
pub(crate) fn keeping(bytes: impl Into<Bytes>, reserved: impl Send + 'static) -> Bytes {
    struct Both<T>(Bytes, T);
    impl<T> AsRef<[u8]> for Both<T> {
        fn as_ref(&self) -> &[u8] {
            &self.0
        }
    }
    Bytes::from_owner(Both(bytes.into(), reserved))
}

#[cfg(test)]
mod tests {
    use std::task::{Context, Waker};

    use super::*;

    #[test]
    fn requests_wait_at_their_bound_and_replies_fail_at_the_whole() {
        let (room, mut context) = (Room::default(), Context::from_waker(Waker::noop()));
        let mut first = room.empty_share();
        first.resize(MAX_FOR_REQUESTS).unwrap();
        let body = keeping("body", first);
        let mut next = std::pin::pin!(room.wait_for(1));
        assert!(next.as_mut().poll(&mut context).is_pending());

        let mut reply = room.empty_share();
        reply.resize(MAX_HELD - MAX_FOR_REQUESTS).unwrap();
        assert!(reply.resize(MAX_HELD - MAX_FOR_REQUESTS + 1).unwrap_err().to_string().contains("512 MiB"));
        drop(body);
        assert!(next.poll(&mut context).is_ready());
    }
}
