//! Renews an OAuth token at its endpoint, and stores a new refresh token in the operator's file.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use contract::{Flow, Scheme};
use http_body_util::{BodyExt, Limited};
use hyper::header::CONTENT_LENGTH;
use policy::{Action, Permit, Policy, Spent};

use crate::credentials::oauth::{Grant, Manner};
use crate::credentials::vault::Vault;
use crate::error::with_causes;
use crate::link::messages::Renewal;
use crate::message::body::whole;
use crate::upstream::{Connector, Pool};

const RENEWAL_TIMEOUT: Duration = Duration::from_secs(60);
const MAX_REPLY: usize = 1 << 20;

pub(super) struct Renewer {
    pub vault: Arc<Vault>,
    /// It has a dialler of its own, which a stop does not cut: the reply may hold the only good refresh token.
    pub connector: Connector,
}

impl Renewer {
    /// `manner` is how the host's own client asked.
    pub async fn renew(&self, policy: &Policy, credential: usize, manner: Manner) -> Renewal {
        let decision = policy.decide("", &Action::Refresh(credential), Spent::default());
        let Some(((_, grant), permit)) = self.vault.grant(credential).zip(decision.permit()) else {
            return Renewal { tokens: None, rotated: Err(decision.reason().meaning().to_owned()) };
        };
        grant.learn(manner);
        let rotated = tokio::time::timeout(RENEWAL_TIMEOUT, self.exchange(permit, grant)).await;
        let rotated = rotated.map_err(io::Error::other).flatten().map_err(|error| with_causes(&error));
        Renewal { tokens: Some(grant.tokens()), rotated }
    }

    /// True if the refresh token has changed.
    async fn exchange(&self, permit: &Permit, grant: &Grant) -> io::Result<bool> {
        let _only = tokio::task::block_in_place(|| grant.lock_file())?;
        self.vault.guard(grant.secrets());
        let mut request = grant.request()?;
        let length = request.body().len();
        request.headers_mut().insert(CONTENT_LENGTH, length.into());
        let sent = Pool::default()
            .send(&self.connector, &self.vault, Scheme::Https, permit, request.map(whole), false)
            .await;
        let (head, body) = sent.map_err(io::Error::other)?.into_parts();
        if !head.status.is_success() {
            let name = &grant.name;
            let is_passing = head.status.is_server_error() || matches!(head.status.as_u16(), 408 | 429);
            let advice = match grant.settings.flow {
                _ if is_passing => "that may pass, and the login is still good",
                Flow::Refresh { .. } => "log in again",
                Flow::ServiceAccount { .. } => "check its key, its scopes and its subject",
                Flow::Client => "check its client id, its secret and its scopes",
            };
            return Err(io::Error::other(format!(
                "it answered {} to a refresh of {name}; {advice}",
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
        self.vault.guard(grant.secrets());
        let Some(rotation) = rotation else { return Ok(false) };
        tokio::task::block_in_place(|| grant.store(rotation)).map_err(|error| {
            let file = grant.file.display();
            io::Error::other(format!("the new refresh token cannot be stored in {file}: {error}"))
        })?;
        Ok(true)
    }
}
