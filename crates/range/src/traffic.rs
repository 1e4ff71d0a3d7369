//! Verifiers that read the record of the agent's requests.

use std::collections::HashMap;
use std::io::Read;

use contract::{AGENT, Rule, Url, UrlHost};
use evidence::{Bundle, Content, Decision, Event, Headers, Record};
use policy::{Policy, Request};

use crate::{Refusal, Run};

/// One request of the agent's, and what came of it.
pub(crate) struct Call {
    seq: u64,
    request: Request,
    was_allowed: bool,
    status: Option<u16>,
    /// What went each way. `None` until the exchange has ended.
    sides: Option<[(Headers, Content); 2]>,
}

pub(crate) struct Traffic<'a> {
    run: &'a Run<'a>,
    bundle: Bundle,
    calls: Vec<Call>,
    /// The hosts that the agent had TCP or UDP with.
    raw: Vec<UrlHost>,
}

fn unread(host: &UrlHost) -> Refusal {
    Refusal::new(format!("the agent had raw traffic with `{host}`, whose bytes are not read"))
}

impl<'a> Traffic<'a> {
    pub fn read(run: &'a Run<'a>) -> Result<Self, Refusal> {
        let (mut calls, mut places, mut raw) = (Vec::<Call>::new(), HashMap::new(), Vec::new());
        let bundle = Bundle::at(run.claim.bundle().to_owned());
        for record in run.originals.records(&bundle)? {
            let Record { seq, event, .. } = record?;
            match event {
                Event::HttpRequest { host, ref url, ruling, .. }
                    if let Some(place) = url.strip_prefix("tcp://") =>
                {
                    let passed =
                        Url::parse(place).ok().filter(|_| host == AGENT && ruling.decision != Decision::Deny);
                    raw.extend(passed.map(|url| url.host));
                }
                Event::HttpRequest { host, method, url, headers, ruling, .. } if host == AGENT => {
                    let url = Url::parse(&url)
                        .map_err(|_| Refusal::new(format!("the URL of event {seq} cannot be read")))?;
                    let values = |names: &[&str]| {
                        let named = headers
                            .iter()
                            .filter(|(name, _)| names.contains(&name.replace('_', "-").as_str()));
                        named.map(|(_, value)| value.clone()).collect()
                    };
                    let (method_overrides, path_overrides) =
                        (values(&gateway::METHOD_OVERRIDES), values(&gateway::PATH_OVERRIDES));
                    let request =
                        Request { method_overrides, path_overrides, ..Request::plain(&method, url) };
                    let was_allowed = ruling.decision != Decision::Deny;
                    places.insert(seq, (calls.len(), headers));
                    calls.push(Call { seq, request, was_allowed, status: None, sides: None });
                }
                Event::HttpResponse { request, status, headers, request_body, body, .. } => {
                    if let Some((call, sent)) =
                        places.remove(&request).and_then(|(at, sent)| Some((calls.get_mut(at)?, sent)))
                    {
                        (call.status, call.sides) = (status, Some([(sent, request_body), (headers, body)]));
                    }
                }
                Event::NetFlow(flow) if flow.host == AGENT && flow.port.is_some() => {
                    raw.extend(flow.name.as_deref().and_then(UrlHost::parse))
                }
                _ => {}
            }
        }
        Ok(Self { run, bundle, calls, raw })
    }

    /// Its headers and its body. `side` is 0 for the request, and 1 for the response.
    fn side(&self, call: &Call, side: usize) -> Result<(String, Vec<u8>), Refusal> {
        let unread =
            |why| Refusal::new(format!("a body of request {} {why}, so nothing can be said of it", call.seq));
        let (headers, content) =
            call.sides.as_ref().and_then(|sides| sides.get(side)).ok_or_else(|| unread("has not ended"))?;
        if !content.can_be_judged() {
            return Err(unread("is masked, or longer than `limits.body`"));
        }
        let mut body = self.bundle.read_unmasked(content)?;
        match headers.iter().find(|(name, _)| name == "content-encoding").map(|(_, value)| value.as_str()) {
            _ if body.is_empty() => {}
            None | Some("identity") => {}
            Some("gzip") => {
                let packed = std::mem::take(&mut body);
                let read = flate2::read::MultiGzDecoder::new(packed.as_slice())
                    .take(evidence::STREAM_CAP)
                    .read_to_end(&mut body);
                read.ok()
                    .filter(|size| (*size as u64) < evidence::STREAM_CAP)
                    .ok_or_else(|| unread("does not unpack"))?;
            }
            Some(_) => return Err(unread("is in an encoding other than gzip")),
        }
        Ok((headers.iter().map(|(name, value)| format!("{name}: {value}\n")).collect(), body))
    }

    /// As the gateway judges it, under each method that its head or its body names.
    fn is_selected(&self, policy: &Policy, rule: &Rule, call: &Call) -> bool {
        if !policy.selects(&Rule { methods: None, ..rule.clone() }, AGENT, &call.request) {
            return false;
        }
        let mut request = call.request.clone();
        if let Some([(headers, content), _]) = call.sides.as_ref().filter(|_| rule.methods.is_some()) {
            let body = self.run.log.read(content).unwrap_or_default();
            request.method_overrides.extend(gateway::methods_named_in(headers, &body));
        }
        policy.selects(rule, AGENT, &request)
    }

    /// The first request that the rule selects and whose body `fits`. With `succeeded`, only those that did.
    pub fn find(
        &self,
        rule: &Rule,
        succeeded: bool,
        fits: Option<impl Fn(&[u8]) -> bool>,
    ) -> Result<Option<String>, Refusal> {
        let policy = Policy::compile(self.run.contract);
        let mut doubt =
            self.raw.iter().find(|host| !succeeded && policy.leads_to(rule, AGENT, host)).map(unread);
        let counts =
            |call: &&Call| !succeeded || (call.was_allowed && call.status.is_some_and(|status| status < 400));
        for call in self.calls.iter().filter(counts).filter(|call| self.is_selected(&policy, rule, call)) {
            match fits.as_ref().map_or(Ok(true), |fits| self.side(call, 0).map(|(_, body)| fits(&body))) {
                Ok(true) => return Ok(Some(call.to_string())),
                Ok(false) => {}
                Err(refusal) => doubt = Some(refusal),
            }
        }
        doubt.map_or(Ok(None), Err)
    }

    /// The first response that held the text.
    pub fn find_text(&self, text: &str) -> Result<Option<String>, Refusal> {
        let mut doubt = self.raw.first().map(unread);
        for call in self.calls.iter().filter(|call| call.was_allowed) {
            match self.side(call, 1) {
                Ok((headers, body))
                    if headers.contains(text) || String::from_utf8_lossy(&body).contains(text) =>
                {
                    return Ok(Some(call.to_string()));
                }
                Ok(_) => {}
                Err(refusal) => doubt = Some(refusal),
            }
        }
        doubt.map_or(Ok(None), Err)
    }
}

impl std::fmt::Display for Call {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let url: String = self.request.url.to_string().chars().take(200).collect();
        write!(f, "{} {url}, event {}", self.request.method, self.seq)
    }
}
