//! Has OAuth tokens renewed. The real exchange is the supervisor's, and a host sees only placeholders.

use std::sync::Arc;
use std::time::{Duration, Instant};

use evidence::Event;
use policy::Action;

use super::replies;
use super::state::Pipeline;
use crate::credentials::oauth::{Grant, Manner};
use crate::link::messages::Renewal;
use crate::message::body::Response;

/// A host cannot make the gateway ask more often than this.
const AT_MOST_EVERY: Duration = Duration::from_secs(5);

/// Answers a client's request for a new token.
pub(crate) async fn answer(pipeline: &Arc<Pipeline>, at: usize, asked: Manner) -> Response {
    let Some((placeholder, grant)) = pipeline.examiner.vault.grant(at) else {
        return replies::not_refreshed();
    };
    grant.note(asked);
    match renew(pipeline, at).await {
        true => replies::with_body("application/json", grant.reply_with(placeholder).to_string().into()),
        false => replies::not_refreshed(),
    }
}

/// If this fails, the request goes with the token that there is, and its server says what is wrong.
pub(crate) async fn if_expired(pipeline: &Arc<Pipeline>, at: usize) {
    if pipeline.examiner.vault.grant(at).is_some_and(|(_, grant)| grant.is_due()) {
        renew(pipeline, at).await;
    }
}

/// In a task of its own: a client that hangs up must not cost the operator a new refresh token.
async fn renew(pipeline: &Arc<Pipeline>, at: usize) -> bool {
    let (refreshes, pipeline) = (&pipeline.refreshes, pipeline.clone());
    let renewal = refreshes.spawn(async move {
        let (_, grant) = pipeline.examiner.vault.grant(at)?;
        let mut last = grant.turn.lock().await;
        if let Some((time, _)) = last.filter(|_| grant.lacks_a_scope()) {
            tokio::time::sleep(AT_MOST_EVERY.saturating_sub(time.elapsed())).await;
        }
        if last.is_none_or(|(time, _)| time.elapsed() >= AT_MOST_EVERY) {
            let worked = decide_and_renew(&pipeline, at, grant).await;
            *last = Some((Instant::now(), worked));
        }
        last.map(|(_, worked)| worked)
    });
    renewal.await.ok().flatten().unwrap_or(false)
}

/// Where nothing may leave, the placeholder is as good as it was, and so that counts as renewed.
async fn decide_and_renew(pipeline: &Pipeline, at: usize, grant: &Grant) -> bool {
    if pipeline.simulator.replays_everything() {
        return true;
    }
    let (credential, url) = (grant.name.clone(), grant.settings.token_url.to_string());
    let describe = |_: &_, ruling| Event::HttpRefresh { credential, url, ruling };
    let Some((decision, refresh)) = pipeline.judge.decide("", &Action::Refresh(at), describe) else {
        return false;
    };
    let Some(permit) = decision.permit() else { return true };
    let Renewal { tokens, rotated } = pipeline.supervisor.renew(at, grant.manner()).await;
    if let Some(tokens) = tokens {
        pipeline.examiner.vault.take_up(grant, tokens);
    }
    if let Err(cause) = &rotated {
        pipeline.supervisor.failed(&permit.url().authority(), cause);
    }
    let has_worked = rotated.is_ok();
    pipeline.supervisor.record(Event::HttpRefreshed {
        refresh,
        rotated: rotated == Ok(true),
        error: rotated.err(),
    });
    has_worked
}
