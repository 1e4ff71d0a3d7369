//! What a live stage needs, and a contract has yet to declare.

use super::choices::Stage;
use super::contract::Contract;
use super::endpoint::Scheme;
use crate::schema::keys;

impl Contract {
    /// What a live stage needs and this contract does not say, each as a key and a question.
    pub fn lacks(&self) -> Vec<String> {
        let (boundary, identity) = (&self.boundary, self.boundary.identity.as_ref());
        let is_capped = self.limits.writes.is_some() || self.stage != Stage::Bounded;
        let stated = [
            (self.job.is_some(), "`job`: what is the agent for?"),
            (self.owner.is_some(), "`owner`: who answers for the run?"),
            (
                boundary.real_surfaces.is_some(),
                "`surfaces.real`: which real systems and people can it touch?",
            ),
            (boundary.forbidden_surfaces.is_some(), "`surfaces.forbidden`: which hosts must it never reach?"),
            (identity.is_some(), "`identity`: which labelled test account does it act as?"),
            (identity.is_none_or(|own| own.owner.is_some()), "`identity.owner`: who owns the test account?"),
            (identity.is_none_or(|own| own.delete_by.is_some()), "`identity.delete_by`: when is it deleted?"),
            (boundary.shared_state.is_some(), "`shared_state`: what do runs share, if anything?"),
            (boundary.max_effect.is_some(), "`max_effect`: what is the worst that one run can do?"),
            (is_capped, "`limits.writes`: how many writes may leave?"),
            (!self.stop_on.conditions.is_empty(), "`stop_on`: what stops a run?"),
            (!self.verifiers.is_empty(), "`verify`: what shows that the job was done?"),
            (
                !self.residue.is_empty() || self.stage < Stage::Gated,
                "`residue`: which command lists what a run leaves behind?",
            ),
            (boundary.exit_confirmed_by.is_some(), "`exit.confirmed_by`: who confirms that nothing is left?"),
        ];
        let mut lacks: Vec<String> =
            stated.iter().filter(|(has, _)| !has).map(|(_, what)| (*what).to_owned()).collect();
        let unstated = keys::ENVIRONMENT.iter().filter(|key| !boundary.environment.contains_key(**key));
        let unstated: Vec<&str> = unstated.copied().collect();
        if !unstated.is_empty() {
            lacks.push(format!("`environment`: which {}?", unstated.join(", ")));
        }
        for rule in self.destinations() {
            let label = &rule.label;
            if rule.why.is_none() {
                lacks.push(format!("`why` on {label}: what is it for?"));
            }
            if self.server_of(rule).is_some() {
                continue;
            }
            if !rule.terms.effects.is_empty() && rule.methods.is_none() {
                lacks.push(format!("`methods` on {label}: which of them have its effects?"));
            }
            let speaks = |scheme| rule.endpoints.iter().any(|endpoint| endpoint.scheme == scheme);
            if speaks(Scheme::Http) && speaks(Scheme::Https) {
                lacks.push(format!("a protocol on {label}: does it start with `https://`?"));
            }
        }
        for credential in self.credentials.iter().filter(|credential| !credential.is_the_models) {
            let stated = [
                (credential.issuer.is_some(), "issuer", "who issued it?"),
                (credential.expires.is_some(), "expires", "how long may a run use it?"),
                (credential.revoked_by.is_some(), "revoked_by", "who revokes it?"),
            ];
            let unstated = stated.iter().filter(|(has, ..)| !has);
            lacks.extend(
                unstated.map(|(_, key, question)| format!("`{key}` on {}: {question}", credential.name)),
            );
        }
        lacks
    }
}
