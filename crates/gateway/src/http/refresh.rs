//! Renews OAuth tokens. The real exchange is the gateway's own, and a host sees only placeholders.

use std::io;
use std::time::{Duration, Instant};

use contract::Scheme;
use evidence::Event;
use http_body_util::{BodyExt, Limited};
use hyper::Response;
use hyper::header::CONTENT_LENGTH;
use policy::{Action, Permit};

use super::upstream::Pool;
use super::{AnyBody, replies, whole};
use crate::oauth::{Grant, TokenRequest};
use crate::{Asker, Shared, explain};

/// A host cannot make the gateway ask more often than this.
const AT_MOST_EVERY: Duration = Duration::from_secs(5);
const PATIENCE: Duration = Duration::from_secs(60);
const MAX_REPLY: usize = 1 << 20;

/// Answers a client's request for a new token.
pub(super) async fn answer(asker: &Asker, at: usize, asked: Option<TokenRequest>) -> Response<AnyBody> {
    let Some(((placeholder, grant), asked)) = asker.shared.vault.grant(at).zip(asked) else {
        return replies::not_refreshed();
    };
    grant.learn(asked);
    match renew(asker, at).await {
        true => replies::scripted("application/json", grant.reply_with(placeholder).to_string().into()),
        false => replies::not_refreshed(),
    }
}

/// If this fails, the request goes with the token that there is, and its server says what is wrong.
pub(super) async fn if_expired(asker: &Asker, at: usize) {
    if asker.shared.vault.grant(at).is_some_and(|(_, grant)| grant.is_due()) {
        renew(asker, at).await;
    }
}

/// In a task of its own: a client that hangs up must not cost the operator a new refresh token.
async fn renew(asker: &Asker, at: usize) -> bool {
    let shared = asker.shared.clone();
    let renewal = asker.shared.refreshes.spawn(async move {
        let (_, grant) = shared.vault.grant(at)?;
        let mut last = grant.turn.lock().await;
        if last.is_none_or(|(time, _)| time.elapsed() >= AT_MOST_EVERY) {
            let worked = decide_and_renew(&shared, at, grant).await;
            *last = Some((Instant::now(), worked));
        }
        last.map(|(_, worked)| worked)
    });
    renewal.await.ok().flatten().unwrap_or(false)
}

/// Where nothing may leave, the placeholder is as good as it was, and so that counts as renewed.
async fn decide_and_renew(shared: &Shared, at: usize, grant: &Grant) -> bool {
    if shared.recording.as_ref().is_some_and(|recording| !recording.pinned) {
        return true;
    }
    let (credential, url) = (grant.name.clone(), grant.settings.token_url.to_string());
    let describe = |_: &_, ruling| Event::HttpRefresh { credential, url, ruling };
    let Some((decision, refresh)) = shared.judge.decide("", &Action::Refresh(at), describe) else {
        return false;
    };
    let Some(permit) = decision.permit() else { return true };
    let renewed = tokio::time::timeout(PATIENCE, exchange(shared, permit, grant)).await;
    let renewed = renewed.map_err(io::Error::other).flatten();
    let error = renewed.as_ref().err().map(|error| explain(error));
    error.iter().for_each(|cause| shared.wiring.failed(&permit.url().authority(), cause));
    shared.log.append(Event::HttpRefreshed { refresh, rotated: matches!(renewed, Ok(true)), error });
    renewed.is_ok()
}

/// True if the refresh token has changed.
async fn exchange(shared: &Shared, permit: &Permit, grant: &Grant) -> io::Result<bool> {
    let _only = tokio::task::block_in_place(|| grant.lock_file())?;
    shared.vault.guard(grant.secrets());
    let mut request = grant.request().map_err(io::Error::other)?;
    let length = request.body().len();
    request.headers_mut().insert(CONTENT_LENGTH, length.into());
    let sent = Pool::default()
        .send(&shared.own_dialler, &shared.vault, Scheme::Https, permit, request.map(whole), false)
        .await;
    let (head, body) = sent.map_err(io::Error::other)?.into_parts();
    if !head.status.is_success() {
        let name = &grant.name;
        return Err(io::Error::other(format!(
            "it answered {} to a refresh of {name}; log in again",
            head.status
        )));
    }
    let reply = Limited::new(body, MAX_REPLY).collect().await.map_err(|error| {
        io::Error::other(format!(
            "its reply, which may have {}, cannot be read: {error}",
            contract::show_size(MAX_REPLY as u64)
        ))
    })?;
    let rotation = grant.accept(&reply.to_bytes())?;
    shared.vault.guard(grant.secrets());
    let Some(rotation) = rotation else { return Ok(false) };
    tokio::task::block_in_place(|| grant.store(rotation)).map_err(|error| {
        let file = grant.settings.file.display();
        io::Error::other(format!("the new refresh token cannot be stored in {file}: {error}"))
    })?;
    Ok(true)
}
