//! OAuth credentials, whose tokens change while a run lasts.

mod file;
mod grant;

pub use grant::Grant;
pub(crate) use grant::{TokenRequest, Tokens};
