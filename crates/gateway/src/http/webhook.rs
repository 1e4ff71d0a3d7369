//! Posts a notification to the operator's own webhook. It works after a stop, so it has its own sockets.

use std::io;
use std::time::Duration;

use contract::{Contract, Scheme, Url};
use hyper::header::{CONTENT_LENGTH, CONTENT_TYPE};
use policy::{Action, Policy, Spent};

use super::upstream::Pool;
use super::whole;
use crate::dial::Dialler;
use crate::trust::Trust;
use crate::{StartError, Vault, explain};

const PATIENCE: Duration = Duration::from_secs(5);

pub struct Webhooks {
    policy: Policy,
    dialler: Dialler,
    runtime: tokio::runtime::Runtime,
}

impl Webhooks {
    pub fn new(contract: &Contract) -> Result<Self, StartError> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        Ok(Self {
            policy: Policy::compile(contract),
            dialler: Dialler::new(Trust::load(contract)?, None),
            runtime,
        })
    }

    /// The error does not hold the address, which is often a secret.
    pub fn post(&self, url: &Url, json: String) -> Result<(), String> {
        let decision = self.policy.decide("", &Action::Notify(url), Spent::default());
        let post = async {
            let permit = decision.permit().ok_or_else(|| io::Error::other(decision.reason().meaning()))?;
            let request = hyper::Request::builder()
                .header(CONTENT_TYPE, "application/json")
                .header(CONTENT_LENGTH, json.len());
            let request = request.body(whole(json)).map_err(io::Error::other)?;
            let (pool, no_secrets) = (Pool::default(), Vault::new(Vec::new()));
            let sent = pool.send(&self.dialler, &no_secrets, Scheme::Https, permit, request, false);
            let status = tokio::time::timeout(PATIENCE, sent).await?.map_err(io::Error::other)?.status();
            status.is_success().then_some(()).ok_or_else(|| io::Error::other(format!("it answered {status}")))
        };
        self.runtime.block_on(post).map_err(|error| explain(&error))
    }
}
