//! What the agent's host takes over from the user, under `agent.inherit`.
//!
//! It is all read-only or private, and each file that could hold a login is searched before it is shown.

mod agent_settings;
mod git;
mod inheritance;
mod known_toolchains;
mod other_server;
mod toolchains;
mod variables;

use contract::{Contract, Host};
use sandbox::View;

pub(crate) use agent_settings::merge_settings;
pub use inheritance::Inheritance;
use inheritance::User;
pub(crate) use inheritance::is_the_systems;
pub(crate) use other_server::place_with_another_server;

impl Inheritance {
    /// Finds what one of the contract's hosts inherits, and adds to `view` what is shown as it is.
    pub fn find(contract: &Contract, host: &Host, view: &mut View) -> Self {
        let mut found = Self::default();
        let home = std::env::home_dir().map(|home| sandbox::rooted(&home));
        let Some(home) = home.filter(|_| host.inherits.any()) else { return found };
        let user = User { home: &home, project: host.workspace.as_deref(), mounts: &host.mounts };
        if host.inherits.toolchains {
            toolchains::add(&mut found, user, view);
        }
        if host.inherits.git {
            git::add(&mut found, user, view);
        }
        if let Some(preset) = contract.preset.as_ref().filter(|_| host.inherits.settings) {
            agent_settings::add(&mut found, preset, user);
        }
        found
    }
}
