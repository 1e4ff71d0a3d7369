//! Finds what a request holds, so that the policy can judge it: its fields, its credentials, and the data
//! and honeytokens that the contract declares.

mod archives;
mod body;
mod examiner;
mod inspector;
mod marks;
mod names;
mod readings;
mod recorded;
mod short_fields;
mod sieve;

pub use examiner::methods_named_in;
pub(crate) use examiner::{Examiner, signature_of};
pub use inspector::Inspector;
pub(crate) use inspector::{carries, lines_of};
pub use marks::marked_value;
pub use recorded::{some_reading_fits, unpacked_body};
pub(crate) use sieve::Sieve;
