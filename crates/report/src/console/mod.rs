//! The console: a web app on loopback, for one operator.
//!
//! Its token comes in the address's fragment and goes back in a header. A cookie would go to every
//! other port of this machine too.

mod api;
mod approvals;
pub(crate) mod events;
mod server;

pub use api::Operator;
pub use server::Console;
