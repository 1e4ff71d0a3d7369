//! Shows before a run that a credential can only read: its issuer takes one request, and refuses another.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use contract::{Contract, Credential, ReadOnly, Scheme, Source, Url};
use evidence::reading::{Reading, Says};
use evidence::{Event, Log};
use http_body_util::{BodyExt, Limited};
use hyper::header::{AUTHORIZATION, CONTENT_LENGTH, CONTENT_TYPE, HeaderValue};
use policy::{Action, Policy, Spent};

use super::renewal::Renewer;
use crate::credentials::vault::Vault;
use crate::dialler::{Dialler, certificates};
use crate::error::with_causes;
use crate::message::body::{Request, WholeBody, whole};
use crate::upstream::{Connector, Pool, Trust};

const TIMEOUT: Duration = Duration::from_secs(30);
const MAX_REPLY: usize = 4 << 20;

/// Probes each credential that has `read_only`. The error says why the run must not start.
pub fn probe_credentials(contract: &Contract, vault: &Arc<Vault>, log: &Log) -> Result<(), String> {
    if !contract.stage.is_live() || contract.credentials.iter().all(|one| one.read_only.is_none()) {
        return Ok(());
    }
    let named = certificates::named(contract).map_err(|error| with_causes(&error))?;
    let connector =
        Connector::new(Arc::new(Dialler::new(None, None)), Trust::new(named, certificates::of_the_system));
    let prober = Prober {
        policy: Policy::compile(contract),
        renewer: Renewer { vault: vault.clone(), connector },
        log,
    };
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build();
    let runtime = runtime.map_err(|error| error.to_string())?;
    for (at, credential) in contract.credentials.iter().enumerate() {
        let Some(probe) = &credential.read_only else { continue };
        let shown = runtime.block_on(prober.show(at, credential, probe));
        shown.map_err(|error| {
            format!("{} is not shown to be read-only: {}", credential.name, with_causes(&error))
        })?;
    }
    Ok(())
}

struct Prober<'a> {
    policy: Policy,
    renewer: Renewer,
    log: &'a Log,
}

impl Prober<'_> {
    async fn show(&self, at: usize, credential: &Credential, probe: &ReadOnly) -> io::Result<()> {
        if credential.oauth.is_some() {
            self.renewer
                .renew(&self.policy, at, Default::default())
                .await
                .rotated
                .map_err(io::Error::other)?;
        }
        let (status, body) = self.ask(at, credential, probe, false).await?;
        let said = serde_json::from_slice(&body).ok().map(|json| Reading::of_json(&json, false).says);
        if !(200..300).contains(&status) || said.is_some_and(|says| says != Says::Succeeded) {
            return Err(io::Error::other(format!(
                "it cannot read {} either, which answered {status}",
                probe.reads
            )));
        }
        let ((method, url), name) = (&probe.refuses, credential.name.clone());
        let seq = self.log.append(Event::CredentialProbe {
            credential: name,
            method: method.clone(),
            url: url.to_string(),
        });
        let seq = seq.filter(|seq| self.log.make_durable(*seq, None));
        let probe_seq = seq.ok_or_else(|| io::Error::other("the probe cannot be recorded"))?;
        let (status, body) = self.ask(at, credential, probe, true).await?;
        let refused = match &probe.says {
            Some(words) => String::from_utf8_lossy(&body).contains(words),
            None => matches!(status, 401 | 403),
        };
        self.log.append(Event::CredentialProbed {
            probe: probe_seq,
            status,
            refused,
            body: self.log.keep(&body),
        });
        let wanted = probe.says.as_ref().map_or("401 or 403".to_owned(), |words| format!("`{words}`"));
        let taken =
            || io::Error::other(format!("{method} {url} was answered with {status}, and not with {wanted}"));
        refused.then_some(()).ok_or_else(taken)
    }

    async fn ask(
        &self,
        at: usize,
        credential: &Credential,
        probe: &ReadOnly,
        writes: bool,
    ) -> io::Result<(u16, Vec<u8>)> {
        let Renewer { vault, connector } = &self.renewer;
        let placeholder = vault.placeholders().nth(at).unwrap_or_default();
        let decision =
            self.policy.decide("", &Action::Probe { credential: at, placeholder, writes }, Spent::default());
        let permit = decision.permit().ok_or_else(|| io::Error::other(decision.reason().meaning()))?;
        let request = request(credential, probe, permit.url(), placeholder, writes)?;
        let exchange = async {
            let sent = Pool::default().send(connector, vault, Scheme::Https, permit, request, false).await;
            let (head, body) = sent.map_err(io::Error::other)?.into_parts();
            let mut body = Vec::from(
                Limited::new(body, MAX_REPLY).collect().await.map_err(io::Error::other)?.to_bytes(),
            );
            vault.mask(&mut body);
            Ok((head.status.as_u16(), body))
        };
        tokio::time::timeout(TIMEOUT, exchange).await?
    }
}

/// It holds the placeholder, as a host's request would.
fn request(
    credential: &Credential,
    probe: &ReadOnly,
    url: &Url,
    placeholder: &str,
    writes: bool,
) -> io::Result<Request> {
    let filled = |text: &str| text.replace(&format!("${{{}}}", credential.name), placeholder);
    let body = Bytes::from(if writes { filled(&probe.body) } else { String::new() });
    let mut request =
        hyper::Request::builder().header(CONTENT_LENGTH, body.len()).header("user-agent", "proofrange");
    for (name, value) in &probe.headers {
        request = request.header(name, filled(value));
    }
    if let Source::Aws { .. } = credential.source {
        let (service, region) = aws_scope(&url.host.to_string());
        let claim = format!("Credential={placeholder}/0/{region}/{service}/aws4_request, SignedHeaders=host");
        request = request.header(AUTHORIZATION, format!("AWS4-HMAC-SHA256 {claim}, Signature=0"));
    }
    let mut request =
        request.extension(WholeBody(body.clone())).body(whole(body.clone())).map_err(io::Error::other)?;
    if let Some(first) = body.first() {
        let kind =
            if b"{[".contains(first) { "application/json" } else { "application/x-www-form-urlencoded" };
        request.headers_mut().entry(CONTENT_TYPE).or_insert(HeaderValue::from_static(kind));
    }
    Ok(request)
}

/// The service and the region in a name such as `shop.s3.eu-west-1.amazonaws.com`.
fn aws_scope(host: &str) -> (String, String) {
    let mut labels = host.trim_end_matches(".amazonaws.com").rsplit('.').map(str::to_owned);
    match labels.next().unwrap_or_default() {
        region if region.ends_with(|c: char| c.is_ascii_digit()) && region.contains('-') => {
            (labels.next().unwrap_or_default(), region)
        }
        service => (service, "us-east-1".to_owned()),
    }
}
