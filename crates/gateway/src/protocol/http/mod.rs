//! HTTP, with the two kinds of request that the gateway reads further: calls to a model, and requests for
//! a new OAuth token.

mod body;
mod head;
mod request;
mod rest;

pub(crate) use body::read_body;
pub(crate) use head::read_head;
pub(crate) use request::parse;
