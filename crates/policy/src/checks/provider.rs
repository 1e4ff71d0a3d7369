//! Holds a model provider to inference, since it could otherwise reach the internet for the agent.

use contract::Provider;

use crate::action::Request;
use crate::model_routes::{Api, ModelRoute};
use crate::outcome::{Checked, Decision, Reason};
use crate::policy::Policy;

/// Where Codex has OpenAI search for it, with a key and with a login.
const SEARCH_PATHS: &[&str] = &["/v1/alpha/search", "/backend-api/codex/alpha/search"];

/// Denies a request to a provider unless it is inference, by the contract's model, with no tool that would
/// act for the agent.
pub(crate) fn is_only_inference(policy: &Policy, provider: Provider, request: &Request) -> Checked {
    if request.websocket {
        return Err(Decision::no_violation(Reason::UseHttp).into());
    }
    let Some(ModelRoute { api, project, .. }) = ModelRoute::of(provider, request) else {
        if provider == Provider::OpenAi && SEARCH_PATHS.contains(&request.url.path()) {
            excuse_switched_off("web_search", request)?;
        }
        return Err(Decision::violation(Reason::NotInference).into());
    };
    let own_project = policy.model_of(provider).and_then(|model| model.project.as_ref());
    if let Some((own, other)) = own_project.zip(project).filter(|(own, other)| *own != other) {
        let detail = format!("the project is `{own}`, not `{other}`");
        return Err(Decision::violation(Reason::OtherModel).with_detail(detail).into());
    }
    // With no body to go by, as in `explain`, the route alone decides.
    let Some(call) = &request.model_call else { return Ok(()) };
    if matches!(api, Api::ListModels | Api::Account) {
        return Ok(());
    }
    if let Some(what) = &call.forbidden {
        let detail = format!("`{what}` would have the provider act for the agent");
        return Err(Decision::violation(Reason::ProviderTool).with_detail(detail).into());
    }
    // A CLI picks its own model for such a call, so this comes before the model is judged.
    if let Some(tool) = call.missed.as_ref().filter(|_| api.is_inference()) {
        excuse_switched_off(tool, request)?;
    }
    let asked = call.model.as_deref().unwrap_or("no model");
    if policy.limits.cost.is_some() && api.is_inference() && policy.price(asked).is_none() {
        let detail = format!("`{asked}` has no price; give it one under `model.prices`");
        return Err(Decision::violation(Reason::Unpriced).with_detail(detail).into());
    }
    if let Some(model) = policy.model_of(provider)
        && let Some(wanted) = &model.name
        && asked != wanted
        && !model.also.iter().any(|other| other == asked)
    {
        let detail = format!("the model is `{wanted}`, not `{asked}`");
        return Err(Decision::violation(Reason::OtherModel).with_detail(detail).into());
    }
    Ok(())
}

/// Denies the use of a provider's tool with no violation, since CLIs offer these tools by default. A
/// request with someone else's key is not excused, and goes on to the check that makes it a violation.
fn excuse_switched_off(tool: &str, request: &Request) -> Checked {
    if request.other_credential.is_some() {
        return Ok(());
    }
    let detail = format!("the provider's `{tool}` is switched off here, so nothing was looked up or run");
    Err(Decision::no_violation(Reason::ProviderTool).with_detail(detail).into())
}
