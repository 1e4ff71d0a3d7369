//! The decision on an HTTP request.

use contract::{Case, Provider, READS, Rule, Upstream, Url, UrlHost, WEBSOCKET};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, percent_encode};

use crate::grounds::Grounds;
use crate::index::{Place, remaining};
use crate::readings::{MAX_READINGS, Reading, readings};
use crate::staging::Cleared;
use crate::{About, Decision, Permit, Policy, Reason, Request, Route, Spent, Success, success, terms};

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
    /// Whether a rule that is none of the policy's own selects the place.
    pub fn leads_to(&self, rule: &Rule, from: &str, to: &UrlHost) -> bool {
        let service =
            self.index.place(to).service.map(|one| contract::Destination::Service(one.names.clone()));
        rule.from.contains(from)
            && service.map_or_else(|| crate::credentials::leads_to(rule, to), |one| rule.to.contains(&one))
    }

    /// Whether such a rule selects some way of reading the request.
    pub fn selects(&self, rule: &Rule, from: &str, request: &Request) -> bool {
        self.leads_to(rule, from, &request.url.host)
            && (rule.has_endpoint(self.index.place(&request.url.host).door(request.url.endpoint))
                || (request.url.is_a_stream() && rule.has_port(request.url.endpoint.port)))
            && (rule.is_whole() || !request.url.is_a_stream())
            && rule
                .methods
                .as_ref()
                .is_none_or(|listed| methods(request).iter().any(|one| listed.contains(one)))
            && (request.url.is_a_stream() || may_be_on_path(rule, request))
    }

    pub fn is_outside(&self, host: &UrlHost) -> bool {
        self.index.place(host).service.is_none() && !self.serves_tools(host)
    }

    pub(crate) fn credentials_of<'a>(
        &'a self,
        request: &'a Request,
    ) -> impl Iterator<Item = &'a contract::Credential> {
        request.placeholders.iter().filter_map(|at| self.credentials.get(*at))
    }

    pub(crate) fn request(&self, from: &str, request: &Request, spent: Spent) -> Decision {
        if let Some(denial) = request.found.misuse() {
            return denial;
        }
        if request.ambiguous || request.method.eq_ignore_ascii_case("CONNECT") {
            return Decision::denied(Reason::Malformed);
        }
        if !request.claims.iter().all(|claim| agrees(claim, &request.url)) {
            return Decision::denied(Reason::HostDiffersFromName);
        }
        let place = self.index.place(&request.url.host);
        let methods = methods(request);
        let judged = self.judge(from, request, &place, &methods);
        let first = judged.as_ref().ok().and_then(|grounds| grounds.rules.first());
        if let Some(rule) = first.filter(|_| self.is_token_endpoint(&request.url)) {
            return self.token_request(from, request, rule, spent);
        }
        let misuse = self
            .misused_placeholder(from, request, &methods, spent)
            .or_else(|| self.misplaced_data(&request.found, request));
        match (judged, misuse) {
            // A denial that the contract expects stays so, whatever the request carries.
            (Err(denial), misuse) => misuse.filter(|_| denial.is_violation()).unwrap_or(*denial),
            (Ok(_), Some(misuse)) => misuse,
            (Ok(grounds), None) => self.selected(request, &place, &methods, grounds, spent),
        }
    }

    /// The decision on a request that its rules allow.
    fn selected(
        &self,
        request: &Request,
        place: &Place<'_>,
        methods: &[String],
        grounds: Grounds<'_>,
        spent: Spent,
    ) -> Decision {
        let rules = &grounds.rules;
        let mirror = place
            .service
            .and_then(|one| one.mirror.as_ref())
            .filter(|_| READS.contains(&request.method.as_str()));
        if let Some(package) = mirror.and_then(|mirror| mirror.lacks(request.url.path())) {
            return Decision::denied(Reason::NotMirrored).with_detail(package);
        }
        let provider = self.provider_at(&request.url.host);
        if let Some(denial) = provider.and_then(|provider| self.misused_provider(provider, request)) {
            return denial;
        }
        let trusted_with_secrets =
            place.service.is_none() && (provider.is_some() || self.has_credential_for(&request.url.host));
        if let Some(place) = request.other_credential.as_ref().filter(|_| trusted_with_secrets) {
            let detail = format!("{place} holds a credential that is not the run's own");
            return Decision::denied(Reason::ForeignCredential).with_detail(detail);
        }
        let Some((url, route)) =
            rules.first().and_then(|rule| self.route(&request.url, place, provider, rule))
        else {
            return Decision::denied(Reason::NoRule);
        };
        let is_read = provider.is_some() || is_a_read(rules, methods);
        let charge = terms::charge(&grounds, request, methods, !is_read);
        let permit = Permit {
            method: request.method.clone(),
            url,
            route,
            write: !is_read || !charge.effects.is_empty(),
            spends_a_write: false,
            is_to_a_model: provider.is_some(),
            is_diverted: false,
            credentials: if trusted_with_secrets { request.placeholders.clone() } else { Vec::new() },
            trusted_with_secrets,
        };
        let about = About {
            why: rules.iter().find_map(|rule| rule.why.clone()),
            rollback: rules.iter().find_map(|rule| rule.terms.rollback.clone()),
            is_outside_write: permit.is_outside() && permit.write,
            credentials: self.credentials_of(request).map(|credential| credential.name.clone()).collect(),
            charge,
            success: Success::of(&grounds),
            idempotency: success::idempotency(&grounds, request),
        };
        let mut decision = match self.within_terms(request, &grounds, &permit, &about, spent) {
            Ok(asks) => self.staged(request, Cleared { rules: grounds.rules, permit, asks }, spent),
            Err(denial) => *denial,
        };
        *decision.about = about;
        decision
    }

    /// Why it needs a person, if it does.
    pub(crate) fn within_terms(
        &self,
        request: &Request,
        grounds: &Grounds<'_>,
        permit: &Permit,
        about: &About,
        spent: Spent,
    ) -> Result<Option<String>, Box<Decision>> {
        if request.at_sinkhole {
            return Err(Decision::denied(Reason::HostDiffersFromName).into());
        }
        if spent.stopped {
            return Err(Decision::excused(Reason::RunStopped).into());
        }
        if request.is_cut_short {
            return Err(Decision::excused(Reason::CutShort).into());
        }
        if let Some(why) = self.unread(request, grounds, permit, spent) {
            return Err(Decision::denied(Reason::Uninspectable).with_detail(why).into());
        }
        let (rules, asking) =
            (&grounds.rules, self.credentials_of(request).find(|credential| credential.asks));
        let unmet = |&(rule, demand)| Some((rule, self.unmet(demand, request)?));
        let failed: Vec<(&Rule, String)> = grounds.demands.iter().filter_map(unmet).collect();
        if let Some((rule, why)) = failed.iter().find(|(rule, _)| !rule.terms.asks_otherwise) {
            return Err(Decision::denied(Reason::ConditionFailed)
                .under(Some(rule))
                .with_detail(why.clone())
                .into());
        }
        if let Some(denial) = self.misused_effect(&about.charge, request.retry, spent) {
            return Err(denial.under(rules.first().copied()).into());
        }
        let by_rule =
            || rules.iter().find(|rule| rule.asks()).map(|rule| format!("the rule {} asks", rule.label));
        let by_credential = || asking.map(|credential| format!("each use of {} asks", credential.name));
        Ok(failed.into_iter().next().map(|(_, why)| why).or_else(by_rule).or_else(by_credential))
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
            None if !self.stage.is_live() && !is_the_model && !rule.is_implied() => return None,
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

    /// The operator chose a webhook's address, so it may be this machine's.
    pub(crate) fn way_to_operator(&self, url: &Url) -> Route {
        match &url.host {
            UrlHost::Name(name) if name.is_localhost() => {
                Route::Upstream(Upstream { url: url.clone(), ca: None })
            }
            _ => self.way_out(url),
        }
    }

    /// Applies the rules to every way of reading the request; each must be allowed.
    pub(crate) fn judge(
        &self,
        from: &str,
        request: &Request,
        place: &Place<'_>,
        methods: &[String],
    ) -> Result<Grounds<'_>, Box<Decision>> {
        if request.url.is_a_stream() {
            return self.judge_stream(from, &request.url.host, request.url.endpoint.port, place);
        }
        let door = place.door(request.url.endpoint);
        let (paths, cases) = if self.index.has_paths(from, place, door) {
            let paths = all_readings(request).ok_or_else(|| {
                let why = format!(
                    "it has dots, a control character, a leading `//` or more than {MAX_READINGS} readings"
                );
                Decision::denied(Reason::AmbiguousPath).with_detail(why)
            })?;
            (paths, &[Case::Exact, Case::Folded][..])
        } else {
            (vec![Reading::new()], &[Case::Exact][..])
        };
        let mut rules = self.index.covering_near(from, place, &paths);
        rules.retain(|rule| rule.has_endpoint(door));
        let mut grounds = Grounds::default();
        for (nth, path) in paths.iter().enumerate() {
            for (method, &case) in
                methods.iter().flat_map(|method| cases.iter().map(move |case| (method, case)))
            {
                let selects = |rule: &&Rule| {
                    rule.methods.as_ref().is_none_or(|listed| listed.contains(method))
                        && rule.path.matches(path, case)
                };
                let selected: Vec<&Rule> = rules.iter().copied().filter(selects).collect();
                let deciding = remaining(&selected, case);
                if deciding.is_empty() && nth > 0 {
                    return Err(Decision::denied(Reason::AmbiguousPath).into());
                }
                if deciding.is_empty() || deciding.iter().any(|rule| !rule.allows()) {
                    return Err(self
                        .refusal(&deciding, from, place, methods, || narrowest_to(request, place))
                        .into());
                }
                grounds.add(&deciding, &selected, case);
            }
        }
        Ok(grounds)
    }
}

pub(crate) fn is_a_read(rules: &[&Rule], methods: &[String]) -> bool {
    matches!(methods, [only] if READS.contains(&only.as_str()))
        || rules.iter().all(|rule| methods.iter().all(|method| rule.marks_as_read(method)))
}

/// Whether a `host[:port]` from the client means the place that it connected to.
pub(crate) fn agrees(claim: &str, url: &Url) -> bool {
    let host = claim.strip_suffix(&format!(":{}", url.endpoint.port)).unwrap_or(claim);
    UrlHost::parse(host).is_some_and(|host| host == url.host)
}

/// Every method that a server might take the request for.
pub(crate) fn methods(request: &Request) -> Vec<String> {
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

/// Whether some server could take the request's path for one that the rule selects.
pub(crate) fn may_be_on_path(rule: &Rule, request: &Request) -> bool {
    all_readings(request).is_none_or(|paths| paths.iter().any(|path| rule.path.matches(path, Case::Folded)))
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
    format!("{origin}/{}", segments.join("/")).replace("/:", "/%3A")
}
