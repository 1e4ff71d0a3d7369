//! Everything that an agent can read, write, call, create or reveal, before it runs.

mod of_contract;
mod of_widenings;
mod row;
pub(crate) mod settings;

pub use of_contract::of_contract;
pub use of_widenings::of_widenings;
pub use row::{Boundary, Row};
pub use settings::of_agent_settings;
