//! What in a contract deserves a second look.

use contract::{Contract, EffectClass, Flow, OAuth, Rule, Scheme, Source};
use policy::Policy;

/// What is valid in the contract, but probably not what its author meant.
pub fn warnings(contract: &Contract) -> Vec<String> {
    let roots = contract.rules.iter().filter(|rule| rule.path.is_root() && !rule.allows());
    let mut warnings: Vec<String> = roots
        .map(|rule| {
            format!(
                "line {}: a lone `/` denies only the root page; remove it to deny the whole site",
                rule.line.unwrap_or_default()
            )
        })
        .collect();
    let too_wide = contract.rules.iter().filter(|rule| Policy::is_too_wide(rule));
    warnings.extend(too_wide.map(|rule| {
        format!("{}; `run` refuses it", gateway::StartError::BlockTooWide(rule.line.unwrap_or_default()))
    }));
    for credential in contract.credentials.iter() {
        if let Some(OAuth { flow: Flow::Refresh { .. }, .. }) = credential.oauth
            && let Source::File(file) = &credential.source
            && rustix::fs::access(file, rustix::fs::Access::WRITE_OK).is_err()
        {
            let file = file.display();
            warnings.push(format!(
                "{file} cannot be written, so if its refresh token is replaced, the new one is lost"
            ));
        }
    }
    for (class, _) in
        contract.caps.iter().filter(|(class, cap)| !cap.forbidden && **class != EffectClass::Deletion)
    {
        let sends_mail =
            |rule: &Rule| rule.endpoints.iter().any(|at| at.scheme.in_the_clear() == Scheme::Smtp);
        let has_it = |rule: &Rule| {
            rule.terms.effects.contains(class) || (*class == EffectClass::Contact && sends_mail(rule))
        };
        let is_idle = !contract.rules.iter().chain(&contract.tool_rules).any(has_it);
        let name = class.name();
        warnings
            .extend((is_idle && contract.stage.is_live()).then(|| {
                format!("the cap on `{name}` holds nothing, since no rule has `effects: [{name}]`")
            }));
    }
    warnings.extend(contract.remarks.iter().map(|remark| format!("in the compose file, {remark}")));
    warnings
}
