//! The run's own requests: notifications, and verifiers' questions. They work after a stop, so they have
//! their own sockets.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use contract::{Contract, Scheme, Url};
use http_body_util::{BodyExt, Limited};
use hyper::header::{CONTENT_LENGTH, CONTENT_TYPE};
use policy::{Action, Policy, Spent};

use super::wiring::Wiring;
use crate::credentials::vault::Vault;
use crate::dialler::{Dialler, Services, certificates};
use crate::error::{StartError, with_causes};
use crate::message::body::whole;
use crate::upstream::{Connector, Pool, Trust};

const PAGE_TIMEOUT: Duration = Duration::from_secs(30);
const POST_TIMEOUT: Duration = Duration::from_secs(5);

/// Sends the supervisor's own requests, each with a permit like any other.
pub struct OwnClient {
    policy: Policy,
    connector: Connector,
    runtime: tokio::runtime::Runtime,
}

impl OwnClient {
    /// With no `wiring`, it reaches no service.
    pub fn new(contract: &Contract, wiring: Option<Arc<dyn Wiring>>) -> Result<Self, StartError> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let services = wiring.map(|wiring| Box::new(move |name: &_| wiring.service_socket(name)) as Services);
        let trust = Trust::new(certificates::named(contract)?, certificates::of_the_system);
        Ok(Self {
            policy: Policy::compile(contract),
            connector: Connector::new(Arc::new(Dialler::new(services, None)), trust),
            runtime,
        })
    }

    /// A service's status and body.
    pub fn get(&self, url: &Url) -> Result<(u16, Vec<u8>), String> {
        let decision = self.policy.decide("", &Action::Verify(url), Spent::default());
        let get = async {
            let permit = decision.permit().ok_or_else(|| io::Error::other(decision.reason().meaning()))?;
            let (pool, no_secrets, request) =
                (Pool::default(), Vault::new(Vec::new()), hyper::Request::new(whole("")));
            let sent = pool.send(&self.connector, &no_secrets, url.endpoint.scheme, permit, request, false);
            let (head, body) = sent.await.map_err(io::Error::other)?.into_parts();
            let body = Limited::new(body, evidence::STREAM_CAP as usize)
                .collect()
                .await
                .map_err(io::Error::other)?;
            Ok::<_, io::Error>((head.status.as_u16(), body.to_bytes().into()))
        };
        self.runtime
            .block_on(async { tokio::time::timeout(PAGE_TIMEOUT, get).await? })
            .map_err(|error| with_causes(&error))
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
            let sent = pool.send(&self.connector, &no_secrets, Scheme::Https, permit, request, false);
            let status = tokio::time::timeout(POST_TIMEOUT, sent).await?.map_err(io::Error::other)?.status();
            status.is_success().then_some(()).ok_or_else(|| io::Error::other(format!("it answered {status}")))
        };
        self.runtime.block_on(post).map_err(|error| with_causes(&error))
    }
}
