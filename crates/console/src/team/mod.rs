//! The door for a team: HTTPS, sign-in by OpenID Connect, and roles.

mod door;
mod provider;
mod sessions;
mod tls;

pub(crate) use door::Team;
pub use door::TeamSettings;
pub(crate) use tls::acceptor;
