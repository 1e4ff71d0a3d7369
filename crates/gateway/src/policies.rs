//! A run's policy, which only its operator can change.

use std::ops::Deref;
use std::sync::{Mutex, OnceLock};

use contract::{Rule, Rulebook, ToolRules};
use policy::Policy;

use crate::sync::lock;

/// It stands for the policy in force. The earlier ones stay, so a request that holds one needs no lock.
pub(crate) struct Policies {
    first: Version,
    /// That of the policy in force.
    rulebook: Mutex<Rulebook>,
}

struct Version {
    policy: Policy,
    next: OnceLock<Box<Version>>,
}

impl Policies {
    pub fn new(rulebook: Rulebook) -> Self {
        Self {
            first: Version { policy: Policy::of(&rulebook), next: OnceLock::new() },
            rulebook: rulebook.into(),
        }
    }

    /// What the policy would be with these rules too.
    pub fn with(&self, rules: &[Rule]) -> Policy {
        let mut wider = lock(&self.rulebook).clone();
        wider.rules.extend_from_slice(rules);
        Policy::of(&wider)
    }

    /// Takes away the rules with the labels in `gone`, and adds `rules`.
    pub fn change(&self, gone: &[String], rules: Vec<Rule>) {
        let mut rulebook = lock(&self.rulebook);
        rulebook.rules.retain(|rule| !gone.contains(&rule.label));
        rulebook.rules.extend(rules);
        self.put_in_force(&rulebook);
    }

    /// Gives the rulebook as it is then.
    pub fn replace_tool_rules(&self, rules: ToolRules) -> Rulebook {
        let mut rulebook = lock(&self.rulebook);
        rules.replace_in(&mut rulebook);
        self.put_in_force(&rulebook);
        rulebook.clone()
    }

    fn put_in_force(&self, rulebook: &Rulebook) {
        self.latest()
            .next
            .get_or_init(|| Version { policy: Policy::of(rulebook), next: OnceLock::new() }.into());
    }

    fn latest(&self) -> &Version {
        let mut version = &self.first;
        while let Some(next) = version.next.get() {
            version = next;
        }
        version
    }
}

impl Deref for Policies {
    type Target = Policy;

    fn deref(&self) -> &Policy {
        &self.latest().policy
    }
}
