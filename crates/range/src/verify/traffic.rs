//! Verifiers that read the record of the agent's requests.

use std::collections::HashMap;

use contract::{AGENT, Expectation, Rule, Url, UrlHost};
use evidence::account::Outcome;
use evidence::{Account, Bundle, Content, Decision, Event, Headers, Record};
use policy::{Policy, Request};

use crate::refusal::Refusal;
use crate::run::context::Run;
use crate::verify::expectation::meets;

/// One request of the agent's, and what came of it.
pub(crate) struct Call {
    seq: u64,
    request: Request,
    was_allowed: bool,
    /// What went each way. `None` until the exchange has ended.
    sides: Option<[(Headers, Content); 2]>,
}

pub(crate) struct Traffic<'a> {
    run: &'a Run<'a>,
    bundle: Bundle,
    calls: Vec<Call>,
    account: Account,
    /// The hosts that the agent had TCP or UDP with.
    raw: Vec<UrlHost>,
}

fn unread(host: &UrlHost) -> Refusal {
    Refusal::new(format!("the agent had raw traffic with `{host}`, whose bytes are not read"))
}

impl<'a> Traffic<'a> {
    pub fn read(run: &'a Run<'a>) -> Result<Self, Refusal> {
        let (mut calls, mut places, mut raw) = (Vec::<Call>::new(), HashMap::new(), Vec::new());
        let (bundle, mut account) = (Bundle::at(run.claim.bundle().to_owned()), Account::default());
        for record in run.originals.records(&bundle)? {
            let record = record?;
            account.add(&record);
            let Record { seq, event, .. } = record;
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
                    calls.push(Call { seq, request, was_allowed, sides: None });
                }
                Event::HttpResponse { request, headers, request_body, body, .. } => {
                    if let Some((call, sent)) =
                        places.remove(&request).and_then(|(at, sent)| Some((calls.get_mut(at)?, sent)))
                    {
                        call.sides = Some([(sent, request_body), (headers, body)]);
                    }
                }
                Event::NetFlow(flow) if flow.host == AGENT && flow.port.is_some() => {
                    raw.extend(flow.name.as_deref().and_then(UrlHost::parse))
                }
                _ => {}
            }
        }
        Ok(Self { run, bundle, calls, account, raw })
    }

    /// Whether a request's query or body fits, in some reading, or a response's headers or body. `side` is 0
    /// for the request, and 1 for the response.
    fn fits(&self, call: &Call, side: usize, fits: impl Fn(&[u8]) -> bool) -> Result<bool, Refusal> {
        let unread = |why: &str| {
            Refusal::new(format!("a body of request {} {why}, so nothing can be said of it", call.seq))
        };
        let (headers, content) =
            call.sides.as_ref().and_then(|sides| sides.get(side)).ok_or_else(|| unread("has not ended"))?;
        let head: String = match side {
            0 => call.request.url.query().to_owned(),
            _ => headers.iter().map(|(name, value)| format!("{name}: {value}\n")).collect(),
        };
        if !head.is_empty() && gateway::some_reading_fits(&Headers::new(), head.as_bytes(), &fits) == Ok(true)
        {
            return Ok(true);
        }
        if !content.can_be_judged() {
            return Err(unread("is masked, or longer than `limits.body`"));
        }
        gateway::some_reading_fits(headers, &self.bundle.read_unmasked(content)?, fits)
            .map_err(|why| unread(&format!("cannot be read ({why})")))
    }

    /// Each expectation may be met in a reading of its own.
    fn has_sent(&self, call: &Call, expected: &[Expectation]) -> Result<bool, Refusal> {
        for expectation in expected {
            if !self.fits(call, 0, |reading| meets(reading, expectation))? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// As the gateway judges it, under each method that its head or its body names.
    fn is_selected(&self, policy: &Policy, rule: &Rule, call: &Call) -> bool {
        if !policy.selects(&Rule { methods: None, ..rule.clone() }, AGENT, &call.request) {
            return false;
        }
        let mut request = call.request.clone();
        if let Some([(headers, content), _]) = call.sides.as_ref().filter(|_| rule.methods.is_some()) {
            let body = self.run.log.read(content).unwrap_or_default();
            request.method_overrides.extend(gateway::methods_named_in(&call.request.method, headers, &body));
        }
        policy.selects(rule, AGENT, &request)
    }

    /// A proposal that was accepted counts, and so does a WebSocket that opened. `None` if nobody knows.
    fn has_succeeded(&self, call: &Call) -> Option<bool> {
        let action = self.account.action(call.seq)?;
        match action.outcome {
            Outcome::Proposed => Some(action.status.is_some_and(|status| status < 400)),
            Outcome::Unknown => (action.status == Some(101)).then_some(true),
            outcome => Some(outcome == Outcome::Succeeded),
        }
    }

    /// The first request that the rule selects and that is as `expected`. With `succeeded`, only those that did.
    pub fn find(
        &self,
        rule: &Rule,
        succeeded: bool,
        expected: &[Expectation],
    ) -> Result<Option<String>, Refusal> {
        let policy = Policy::compile(self.run.contract);
        let mut doubt =
            self.raw.iter().find(|host| !succeeded && policy.leads_to(rule, AGENT, host)).map(unread);
        let counts = |call: &&Call| !succeeded || self.has_succeeded(call) != Some(false);
        for call in self.calls.iter().filter(counts).filter(|call| self.is_selected(&policy, rule, call)) {
            match self.has_sent(call, expected) {
                Ok(true) if succeeded && self.has_succeeded(call).is_none() => {
                    doubt = Some(Refusal::new(format!("it made {call}, and what became of that is unknown")));
                }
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
            match self.fits(call, 1, |reading| String::from_utf8_lossy(reading).contains(text)) {
                Ok(true) => return Ok(Some(call.to_string())),
                Ok(false) => {}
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
