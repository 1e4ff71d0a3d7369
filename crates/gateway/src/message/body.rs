//! The one type of body that passes through the gateway.

use bytes::Bytes;
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full};

/// The largest body that is read whole.
pub(crate) const MAX_BODY: usize = 32 << 20;

pub(crate) type AnyBody = UnsyncBoxBody<Bytes, std::io::Error>;
pub(crate) type Request = hyper::Request<AnyBody>;
pub(crate) type Response = hyper::Response<AnyBody>;

/// A body that is all in memory.
pub(crate) fn whole(bytes: impl Into<Bytes>) -> AnyBody {
    Full::new(bytes.into()).map_err(|never| match never {}).boxed_unsync()
}

/// Says of a body that it is past [`MAX_BODY`].
pub(crate) fn too_large() -> String {
    format!("it is larger than {}", contract::show_size(MAX_BODY as u64))
}

/// A request's extension: all of its body, if that was read before the decision and a credential goes with it.
#[derive(Clone)]
pub(crate) struct WholeBody(pub Bytes);
