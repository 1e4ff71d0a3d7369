//! What the policy answers: a decision, with its reason and perhaps a permit.

mod about;
mod decision;
mod permit;
mod reason;

pub use about::{About, Charge, Success};
pub(crate) use decision::Checked;
pub use decision::{Decision, Fix};
pub use permit::{Destination, Permit, Route};
pub use reason::Reason;
