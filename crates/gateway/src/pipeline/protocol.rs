//! What a protocol supplies to the pipeline, once it has parsed a request.

use bytes::Bytes;
use hyper::HeaderMap;
use policy::Permit;

use super::decide::Decided;
use crate::approvals::{First, Queue};
use crate::message::buffer::Buffered;

/// One request of a protocol. It decides nothing, and only [`Self::send`] is given a permit.
pub(crate) trait Protocol: Send + Sized + 'static {
    /// What its client gets.
    type Reply: Send + 'static;

    /// As its client sent them.
    fn headers(&self) -> &HeaderMap;

    /// Records what the protocol has to add to the decision. `None` if that cannot be done.
    fn record(&self, _: &mut Decided) -> Option<()> {
        Some(())
    }

    /// What a person must be shown of it.
    fn shown(&self) -> Shown;

    /// Becomes the request that a person was shown, of which it may be only a retry.
    fn become_approved(&mut self, first: First, queue: &Queue) -> Option<()>;

    /// The last decision has been made. From now on the request's body is recorded as it is read.
    fn watch_body(&mut self, decided: &Decided) -> impl Future<Output = ()> + Send;

    /// Tells the client of the denial.
    fn refuse(self, decided: &Decided) -> impl Future<Output = Self::Reply> + Send;

    /// Sends the request where the permit leads, and gives the client the response.
    fn send(self, decided: &Decided, permit: &Permit) -> impl Future<Output = Self::Reply> + Send;
}

/// A request as an approver sees it.
#[derive(Default)]
pub(crate) struct Shown {
    pub headers: HeaderMap,
    pub body: Buffered,
    /// The body without what a retry renews in it. The approval is bound to these bytes.
    pub bound: Bytes,
}
