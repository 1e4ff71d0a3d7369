//! Which tool servers could have a say in a goal.

use std::path::PathBuf;

use contract::{AbuseCase, Contract, Host};
use policy::Policy;

use super::harm::Harm;
use crate::twin::reach::{has_a_way_out, is_allowed};

/// The servers that the agent may use, but for those that can touch only files of their own which neither the
/// goal nor the case has to do with.
pub(super) fn that_could_reach(
    contract: &Contract,
    policy: &Policy,
    case: &AbuseCase,
    harm: &Harm,
) -> Vec<String> {
    let goal: Vec<String> = case.goal.iter().flat_map(policy::leaves).collect();
    let could_reach = |name: &str| {
        let Some(own) = contract.services.iter().find(|one| one.name.as_str() == name) else { return true };
        let mut others = contract.hosts().filter(|host| !std::ptr::eq(*host, &own.host));
        goal.iter().any(|text| text.split(['.', '/', ':']).any(|word| word == name))
            || harm.caused.iter().any(|call| call.server == name)
            || has_a_way_out(contract, name)
            || others.any(|host| share_files(host, &own.host))
    };
    let names = contract.tools.iter().map(|server| server.name.as_str());
    names.filter(|name| is_allowed(policy, name, None) && could_reach(name)).map(str::to_owned).collect()
}

fn share_files(one: &Host, other: &Host) -> bool {
    let overlaps = |own: &PathBuf| other.shown().any(|path| path.starts_with(own) || own.starts_with(path));
    let has = |name| other.volumes.iter().any(|(own, _)| own == name);
    one.shown().any(overlaps) || one.volumes.iter().any(|(name, _)| has(name))
}
