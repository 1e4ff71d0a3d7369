//! OAuth credentials, whose tokens change while a run lasts.

mod account;
mod asking;
mod file;
mod grant;
mod jwt;

pub(crate) use asking::{Manner, TokenRequest};
pub use grant::Grant;
pub(crate) use grant::Tokens;
