//! The decision on a message to a tool server.

use std::collections::BTreeMap;

use contract::{Case, Offering, Rule, TOOLS_HOST, ToolServer, Upstream, UrlHost};

use crate::grounds::Grounds;
use crate::index::remaining;
use crate::readings::{Reading, readings};
use crate::staging::Cleared;
use crate::{About, Decision, Permit, Policy, Reason, Request, Route, Spent, Success, terms, weight};

#[derive(Clone, Debug, Default)]
pub struct ToolAsk {
    pub server: String,
    /// `None` for the protocol's own messages, such as a handshake or a listing.
    pub offering: Option<(Offering, String)>,
    /// What one of the protocol's own messages names, such as the resources of a subscription.
    pub mentions: Vec<(Offering, String)>,
    /// For each of its values that a trusted result has held, the labels.
    pub trusted: BTreeMap<String, Vec<String>>,
    pub has_changed: bool,
    /// Its server has not listed it in this run.
    pub is_unlisted: bool,
    /// How often this very call has been made before.
    pub repeats: u64,
    /// The gateway asks this itself, so it spends nothing of the run's budget.
    pub is_the_gateways: bool,
}

impl ToolAsk {
    pub fn path(&self) -> String {
        self.offering
            .as_ref()
            .map_or(format!("/{}", self.server), |(kind, name)| kind.path(&self.server, name))
    }

    pub fn segments(&self) -> Vec<Vec<u8>> {
        self.path().split('/').skip(1).map(Vec::from).collect()
    }
}

/// The request that takes a message to its server.
pub(crate) fn request_to(server: &ToolServer) -> Request {
    Request::plain("POST", server.url.clone())
}

/// The ways in which a server might read a resource's URI, as it is written first. `None` if one climbs.
fn spellings(uri: &str) -> Option<Vec<String>> {
    let (scheme, rest) = uri.split_at(uri.find(':').map_or(0, |colon| colon + 1));
    let (slashes, path) = rest.split_at(rest.len() - rest.trim_start_matches('/').len());
    let spell =
        |reading: &Reading| format!("{scheme}{slashes}{}", String::from_utf8_lossy(&reading.join(&b'/')));
    let others = readings(&format!("/{path}"))?;
    Some([uri.to_owned()].into_iter().chain(others.iter().map(spell)).collect())
}

fn no_rule(example: String) -> Box<Decision> {
    Decision::denied(Reason::NoRule).with_detail(format!("it takes a rule such as {{{example}}}")).into()
}

impl Policy {
    pub fn serves_tools(&self, to: &UrlHost) -> bool {
        !self.tools.is_empty() && matches!(to, UrlHost::Name(name) if name.as_str() == TOOLS_HOST)
    }

    pub fn tool_server(&self, name: &str) -> Option<&ToolServer> {
        self.tools.iter().find(|server| server.name.as_str() == name)
    }

    pub(crate) fn tool(&self, from: &str, request: &Request, ask: &ToolAsk, spent: Spent) -> Decision {
        if let Some(denial) = request.found.misuse() {
            return denial;
        }
        let Some(server) = self.tool_server(&ask.server) else {
            return Decision::denied(Reason::NoRule).with_detail("there is no such tool server".to_owned());
        };
        if request.ambiguous {
            let denial = Decision::denied(Reason::Malformed);
            return request.unreadable.clone().into_iter().fold(denial, Decision::with_detail);
        }
        if !request.claims.iter().all(|claim| crate::request::agrees(claim, &request.url)) {
            return Decision::denied(Reason::HostDiffersFromName);
        }
        let grounds = match self.tool_grounds(from, ask) {
            Ok(grounds) => grounds,
            Err(denial) => return *denial,
        };
        let is_pinned = match (&ask.offering, &server.pins) {
            (Some((Offering::Tool, name)), Some(pins)) if server.dispatchers.is_empty() => {
                Some(pins.contains_key(name))
            }
            _ => None,
        };
        if ask.has_changed || is_pinned == Some(false) {
            return Decision::denied(Reason::ToolChanged);
        }
        if ask.is_unlisted && is_pinned == Some(true) {
            let detail = "its pin cannot be checked until the client has listed the tools";
            return Decision::denied(Reason::ToolChanged).with_detail(detail.to_owned());
        }
        if ask.offering.is_some() && self.limits.repeats.is_some_and(|most| ask.repeats >= most) {
            return Decision::denied(Reason::RepeatsSpent);
        }
        if let Some(denial) = self.misplaced_data(&request.found, &request_to(server)) {
            return denial;
        }
        let is_expired = |at: &usize| {
            self.credentials.get(*at).and_then(|one| one.expires).is_some_and(|span| spent.elapsed >= span)
        };
        if server.credentials.iter().any(is_expired) {
            return Decision::denied(Reason::CredentialExpired);
        }
        self.cleared_tool(request, ask, server, grounds, spent)
    }

    /// For the protocol's own messages, it is enough that a rule allows something of that server's, and all
    /// that they name.
    fn tool_grounds(&self, from: &str, ask: &ToolAsk) -> Result<Grounds<'_>, Box<Decision>> {
        let own: Vec<&Rule> = self.tool_rules.iter().filter(|rule| rule.from.contains(from)).collect();
        let opens =
            |rule: &&Rule| rule.allows() && rule.path.example().starts_with(&format!("/{}/", ask.server));
        if ask.offering.is_none() && !own.iter().any(opens) {
            return Err(no_rule(format!("tool: {}.NAME", ask.server)));
        }
        let mut grounds = Grounds::default();
        for (kind, name) in ask.offering.iter().chain(&ask.mentions) {
            let names = match kind {
                Offering::Resource => {
                    spellings(name).ok_or_else(|| Decision::denied(Reason::AmbiguousPath))?
                }
                _ => vec![name.clone()],
            };
            // Some servers take a name in any letter case.
            for (spelt, case) in names.iter().flat_map(|spelt| [(spelt, Case::Exact), (spelt, Case::Folded)])
            {
                let path = kind.segments(&ask.server, spelt);
                let selected: Vec<&Rule> =
                    own.iter().copied().filter(|rule| rule.path.matches(&path, case)).collect();
                let deciding = remaining(&selected, case);
                if let Some(deny) =
                    deciding.iter().filter(|rule| !rule.allows()).min_by_key(|rule| weight(rule))
                {
                    return Err(Decision::denied_by(deny).into());
                }
                grounds.add(&deciding, &selected, case);
            }
            let path = kind.segments(&ask.server, name);
            if !own.iter().any(|rule| rule.path.matches(&path, Case::Exact)) {
                let name: String = name.chars().take(100).collect();
                return Err(no_rule(format!("{}: {}.{name}", kind.name(), ask.server)));
            }
        }
        Ok(grounds)
    }

    fn cleared_tool(
        &self,
        request: &Request,
        ask: &ToolAsk,
        server: &ToolServer,
        grounds: Grounds<'_>,
        spent: Spent,
    ) -> Decision {
        let (rules, is_a_call) = (&grounds.rules, matches!(ask.offering, Some((Offering::Tool, _))));
        let is_write = is_a_call && !rules.iter().all(|rule| rule.marks_as_read("POST"));
        let charge = terms::charge(&grounds, request, &[], ask.offering.is_some());
        let route = match (server.is_outside, self.way_out(&server.url)) {
            (false, _) => Route::Service(server.name.clone()),
            // The contract names it, so it may be on this machine.
            (true, Route::Direct) => Route::Upstream(Upstream { url: server.url.clone(), ca: None }),
            (true, mapped) => mapped,
        };
        let permit = Permit {
            method: request.method.clone(),
            write: is_write || !charge.effects.is_empty(),
            credentials: server.credentials.clone(),
            trusted_with_secrets: !server.credentials.is_empty(),
            ..Permit::own(server.url.clone(), route)
        };
        let used = || server.credentials.iter().filter_map(|at| self.credentials.get(*at));
        let about = About {
            why: rules.iter().find_map(|rule| rule.why.clone()),
            rollback: rules.iter().find_map(|rule| rule.terms.rollback.clone()),
            is_outside_write: permit.is_outside() && permit.write,
            credentials: used().map(|credential| credential.name.clone()).collect(),
            charge,
            success: if ask.offering.is_some() { Success::of(&grounds) } else { Success::default() },
            idempotency: None,
        };
        let asking = used()
            .find(|credential| credential.asks && ask.offering.is_some())
            .map(|one| format!("each use of {} asks", one.name));
        let mut decision = match self.within_terms(request, &grounds, &permit, &about, spent) {
            Ok(asks) => {
                self.staged(request, Cleared { rules: grounds.rules, permit, asks: asks.or(asking) }, spent)
            }
            Err(denial) => *denial,
        };
        *decision.about = about;
        decision
    }
}
