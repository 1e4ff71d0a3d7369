//! The supervisor's side of the gateway. This and the dialler are the only parts of the crate that run with
//! the operator's rights.

mod child;
mod handle;
mod jobs;
mod orders;
mod own_client;
mod probe;
mod renewal;
mod requests;
mod switch;
mod wiring;

pub use child::Child;
pub use handle::{Gateway, Holdings};
pub use own_client::OwnClient;
pub use probe::probe_credentials;
pub use switch::Switch;
pub use wiring::Wiring;
