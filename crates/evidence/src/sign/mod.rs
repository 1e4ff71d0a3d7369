//! Keys, and the two things that they sign: the seal of a bundle, and a statement about sealed runs.
//!
//! Both are in-toto statements in a DSSE envelope, signed with Ed25519.

mod envelope;
mod flaw;
mod keys;
pub(crate) mod seal;
mod statement;

pub(crate) use envelope::Subject;
pub use flaw::Flaw;
pub use keys::{KeyError, Keyring, PublicKey, SigningKey};
pub use statement::{Claim, Parts, Row, Statement, Trial};
