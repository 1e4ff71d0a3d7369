//! Where faults, replays and a twin's payloads join the pipeline.
//!
//! A simulator can tell the policy that it has an answer, and can change what a host reads. It has no way
//! to a server, and no permit is its to make, so whoever audits the boundary can leave `simulate/` unread.

use std::pin::Pin;

use contract::Stage;
use hyper::HeaderMap;
use policy::{Permit, Request};

use crate::message::body::Response;
use crate::message::room::Room;
use crate::recording::Shape;

pub(crate) trait Simulator: Send + Sync {
    /// Notes in `judged` which faults strike it, and what else would answer in place of its server. Gives
    /// its response in the run that is replayed, if there is one.
    fn prepare(
        &self,
        host: &str,
        judged: &mut Request,
        headers: &HeaderMap,
        shape: Option<Shape>,
        stage: Stage,
    ) -> Option<Response>;

    /// Whether [`Self::edit`] will change the response to this request, which must then come unpacked.
    fn will_edit(&self, host: &str, judged: &Request) -> bool;

    /// Sees a server's response before it is recorded.
    fn edit<'a>(
        &'a self,
        passing: Passing<'a>,
        response: Response,
    ) -> Pin<Box<dyn Future<Output = Response> + Send + 'a>>;

    /// In a twin, what every approval request is answered with.
    fn approves(&self) -> Option<bool>;

    /// Whether this is a replay in which nothing at all leaves.
    fn replays_everything(&self) -> bool;
}

/// The request whose response is passing.
pub(crate) struct Passing<'a> {
    /// Of its `http.request` event.
    pub seq: u64,
    pub host: &'a str,
    pub judged: &'a Request,
    pub permit: &'a Permit,
    pub room: &'a Room,
}
