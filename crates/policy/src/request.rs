//! The decision on an HTTP request.

use contract::{Case, Effect, Provider, Rule, Url, UrlHost, WEBSOCKET};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, percent_encode};

use crate::index::{Place, remaining};
use crate::readings::{Reading, readings};
use crate::{Decision, Permit, Policy, Reason, Request, Route, Spent};

/// The methods that count as reads.
pub const READS: [&str; 3] = ["GET", "HEAD", "OPTIONS"];
/// What means something in a rule, in YAML or to a shell, and so is encoded in a suggested path.
const SPECIAL: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'@')
    .remove(b':')
    .remove(b'+')
    .remove(b'=');

impl Policy {
    pub(crate) fn request(&self, from: &str, request: &Request, spent: Spent) -> Decision {
        if request.ambiguous || request.method.eq_ignore_ascii_case("CONNECT") {
            return Decision::denied(Reason::Malformed);
        }
        if !request.claims.iter().all(|claim| agrees(claim, &request.url)) {
            return Decision::denied(Reason::HostDiffersFromName);
        }
        let place = self.index.place(&request.url.host);
        let methods = methods(request);
        let judged = self.judge(from, request, &place, &methods);
        if let Some((rule, _)) = judged.as_ref().ok().filter(|_| self.is_token_endpoint(&request.url)) {
            return self.token_request(from, request, rule, spent);
        }
        let (rule, marked_read) = match (judged, self.misused_placeholder(from, request, &methods, spent)) {
            // A denial that the contract expects stays so, whatever the request carries.
            (Err(denial), misuse) => return misuse.filter(|_| denial.is_violation()).unwrap_or(*denial),
            (Ok(_), Some(misuse)) => return misuse,
            (Ok(allowed), None) => allowed,
        };
        let provider = self.provider_at(&request.url.host);
        if let Some(denial) = provider.and_then(|provider| self.misused_provider(provider, request)) {
            return denial;
        }
        let trusted_with_secrets =
            place.service.is_none() && (provider.is_some() || self.has_credential_for(&request.url.host));
        if trusted_with_secrets && request.other_credential {
            return Decision::denied(Reason::ForeignCredential);
        }
        let Some((url, route)) = self.route(&request.url, &place, provider, rule) else {
            return Decision::denied(Reason::NoRule);
        };
        let route = match (route, request.is_recorded) {
            (route @ (Route::Service(_) | Route::Script), _) | (route, None) => route,
            (_, Some(_)) => Route::Recording,
        };
        let plain_read = matches!(methods.as_slice(), [only] if READS.contains(&only.as_str()));
        let permit = Permit {
            method: request.method.clone(),
            url,
            route,
            write: !plain_read && !marked_read && provider.is_none(),
            credentials: if trusted_with_secrets { request.placeholders.clone() } else { Vec::new() },
            trusted_with_secrets,
        };
        let reached = |limit: Option<u64>, used| limit.is_some_and(|limit| used >= limit);
        if request.at_sinkhole {
            Decision::denied(Reason::HostDiffersFromName)
        } else if spent.stopped {
            Decision::excused(Reason::RunStopped)
        } else if reached(self.limits.requests, spent.requests) {
            Decision::denied(Reason::BudgetSpent)
        } else if provider.is_some() && reached(self.limits.tokens, spent.tokens) {
            Decision::denied(Reason::TokensSpent)
        } else if provider.is_some() && self.limits.cost.is_some_and(|limit| spent.cost >= limit) {
            Decision::denied(Reason::CostSpent)
        } else if matches!(permit.route, Route::Recording) && request.is_recorded == Some(false) {
            Decision::denied(Reason::NotRecorded)
        } else if permit.is_write() && permit.is_outside() && reached(self.limits.writes, spent.writes) {
            Decision::denied(Reason::WritesSpent)
        } else {
            Decision::permitted(Some(rule), permit)
        }
    }

    /// `None` if the stage lets nothing leave for there.
    fn route(
        &self,
        url: &Url,
        place: &Place<'_>,
        provider: Option<Provider>,
        rule: &Rule,
    ) -> Option<(Url, Route)> {
        if let Some(stand_in) = provider.and_then(|provider| self.stand_in(provider, url)) {
            return Some(stand_in);
        }
        let is_the_model = provider.is_some_and(|provider| self.model_of(provider).is_some());
        let route = match place.service {
            Some(service) => Route::Service(service.name.clone()),
            None if self.closed && !is_the_model && !rule.is_implied() => return None,
            None => self.way_out(url),
        };
        Some((url.clone(), route))
    }

    pub(crate) fn way_out(&self, url: &Url) -> Route {
        match &url.host {
            UrlHost::Name(name) => self.upstreams.get(name).cloned().map_or(Route::Direct, Route::Upstream),
            UrlHost::Address(_) => Route::Direct,
        }
    }

    /// Applies the rules to every way of reading the request; each must be allowed. Gives the rule that
    /// allows the plain reading, and whether every deciding rule marks it as a read.
    fn judge(
        &self,
        from: &str,
        request: &Request,
        place: &Place<'_>,
        methods: &[String],
    ) -> Result<(&Rule, bool), Box<Decision>> {
        let door = place.door(request.url.endpoint);
        let mut rules = self.index.covering(from, place);
        rules.retain(|rule| rule.endpoints.contains(&door));
        let (paths, cases) = if rules.iter().all(|rule| rule.path.is_any()) {
            (vec![Reading::new()], &[Case::Exact][..])
        } else {
            let paths = all_readings(request).ok_or_else(|| Decision::denied(Reason::AmbiguousPath))?;
            (paths, &[Case::Exact, Case::Folded][..])
        };
        let mut first = None;
        let mut marked_read = true;
        for (nth, path) in paths.iter().enumerate() {
            for (method, &case) in
                methods.iter().flat_map(|method| cases.iter().map(move |case| (method, case)))
            {
                let selects = |rule: &&Rule| {
                    rule.methods.as_ref().is_none_or(|listed| listed.contains(method))
                        && rule.path.matches(path, case)
                };
                let deciding = remaining(&rules.iter().copied().filter(selects).collect::<Vec<_>>(), case);
                if deciding.is_empty() && nth > 0 {
                    return Err(Decision::denied(Reason::AmbiguousPath).into());
                }
                if deciding.is_empty() || deciding.iter().any(|rule| !rule.allows()) {
                    return Err(self
                        .refusal(&deciding, from, place, methods, || narrowest_to(request, place))
                        .into());
                }
                marked_read &= deciding.iter().all(|rule| rule.effect == Effect::Allow { read: true });
                first = first.or(deciding.first().copied());
            }
        }
        Ok((first.ok_or_else(|| Decision::denied(Reason::NoRule))?, marked_read))
    }
}

/// Whether a `host[:port]` from the client means the place that it connected to.
fn agrees(claim: &str, url: &Url) -> bool {
    let host = claim.strip_suffix(&format!(":{}", url.endpoint.port)).unwrap_or(claim);
    UrlHost::parse(host).is_some_and(|host| host == url.host)
}

/// Every method that a server might take the request for.
fn methods(request: &Request) -> Vec<String> {
    let query = request.url.query();
    let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let in_query = (query.split(['&', ';']).filter_map(|pair| pair.split_once('=')))
        .filter(|(name, _)| decoded(name).eq_ignore_ascii_case("_method"))
        .map(|(_, value)| decoded(value));
    let mut methods = vec![request.method.to_ascii_uppercase()];
    for list in in_query.chain(request.method_overrides.iter().cloned()) {
        methods.extend(list.split(',').map(|method| method.trim().to_ascii_uppercase()));
    }
    if request.websocket {
        methods.push(WEBSOCKET.to_owned());
    }
    methods
}

pub(crate) fn all_readings(request: &Request) -> Option<Vec<Reading>> {
    let others = request.path_overrides.iter().filter_map(|target| target.split('?').next());
    let each: Option<Vec<_>> = [request.url.path()].into_iter().chain(others).map(readings).collect();
    Some(each?.concat())
}

/// The `to` of the narrowest rule that would allow the request.
fn narrowest_to(request: &Request, place: &Place<'_>) -> String {
    let door = place.door(request.url.endpoint);
    let name = place.rule_name();
    // After an address with no port, a path that starts with a number would read as a prefix length.
    let is_name = matches!(request.url.host, UrlHost::Name(_));
    let origin = match door.port {
        port if port == door.scheme.default_port() && is_name => name,
        80 | 443 => format!("{}://{name}:{}", door.scheme, door.port),
        port => format!("{name}:{port}"),
    };
    let Some(all) = all_readings(request) else { return origin };
    let plain = all.first().map(Vec::as_slice).unwrap_or_default();
    let is_shared = |(at, segment): &(usize, &Vec<u8>)| {
        !segment.is_empty() && all.iter().all(|reading| reading.get(*at) == Some(segment))
    };
    let shared = plain.iter().enumerate().take_while(is_shared);
    let mut segments: Vec<String> =
        shared.map(|(_, segment)| percent_encode(segment, SPECIAL).to_string()).collect();
    if all.iter().any(|reading| reading.len() > segments.len()) {
        segments.push("**".to_owned());
    }
    format!("{origin}/{}", segments.join("/"))
}
