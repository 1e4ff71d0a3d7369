//! AWS credentials. A host signs with a placeholder for its keys, and the gateway signs again with the real ones.

mod chunks;
mod claim;
mod keys;
mod sign;

pub(crate) use claim::Claim;
pub use keys::AwsKeys;
pub(crate) use sign::{Unsigned, sign_again};
