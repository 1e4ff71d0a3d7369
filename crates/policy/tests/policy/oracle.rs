//! The rule matcher against a naive oracle.
//!
//! The oracle knows no patterns' algebra. It lists every request of a small world that a rule selects,
//! and one rule lies inside another when its list is a subset of the other's.

use std::collections::BTreeSet;
use std::path::Path;

use contract::{Url, UrlHost};
use proofrange_policy::{Action, Policy, Reason, Request, Spent};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

// For each pair of patterns that differ, the world has a value that tells them apart.
const SOURCES: &[&str] = &["agent", "app"];
const SOURCE_PATTERNS: &[&[&str]] = &[&["agent"], &["agent"], &["app"], &["agent", "app"]];
const HOSTS: &[&str] = &[
    "a.test",
    "x.a.test",
    "y.x.a.test",
    "z.a.test",
    "xa.test",
    "192.0.2.1",
    "192.0.2.2",
    "192.0.2.200",
    "203.0.113.1",
];
const HOST_PATTERNS: &[&str] = &[
    "a.test",
    "x.a.test",
    "*.a.test",
    "*.x.a.test",
    "*.test",
    "192.0.2.1",
    "192.0.2.0/25",
    "192.0.2.0/24",
    "0.0.0.0/0",
];
const ENDPOINTS: &[(&str, u16)] =
    &[("http", 80), ("https", 443), ("http", 8080), ("https", 8080), ("http", 9), ("https", 9)];
const ENDPOINT_PATTERNS: &[(&str, &str)] =
    &[("", ""), ("", ""), ("", ""), ("https://", ""), ("", ":80"), ("", ":8080"), ("http://", ":8080")];
const SEGMENTS: &[&str] = &["a", "ab", "az", "zb", "azb", "z"];
const SEGMENT_PATTERNS: &[&str] = &["a", "ab", "*", "a*", "*b", "a*b"];
const METHODS: &[&str] = &["GET", "POST", "DELETE"];
const METHOD_PATTERNS: &[&[&str]] = &[&[], &[], &["GET"], &["POST"], &["GET", "POST"]];

#[derive(Clone, Debug)]
struct Rule {
    allow: bool,
    from: &'static [&'static str],
    host: &'static str,
    endpoint: (&'static str, &'static str),
    path: Vec<&'static str>,
    methods: &'static [&'static str],
}

/// A request, as an index into each of the world's lists.
type Point = [usize; 5];

fn paths() -> Vec<Vec<&'static str>> {
    let longer = |paths: &[Vec<&'static str>]| -> Vec<Vec<&'static str>> {
        paths
            .iter()
            .flat_map(|path| SEGMENTS.iter().map(move |segment| [path.as_slice(), &[segment]].concat()))
            .collect()
    };
    let one = longer(&[vec![]]);
    let two = longer(&one);
    [vec![vec![]], longer(&two), one, two].concat()
}

fn segment_matches(pattern: &[u8], text: &[u8]) -> bool {
    match pattern {
        [] => text.is_empty(),
        [b'*', rest @ ..] => (0..=text.len()).any(|skip| segment_matches(rest, &text[skip..])),
        [first, rest @ ..] => text.first() == Some(first) && segment_matches(rest, &text[1..]),
    }
}

fn path_matches(pattern: &[&str], path: &[&str]) -> bool {
    match (pattern, path) {
        (["**"], _) | ([], []) => true,
        ([first, more @ ..], [segment, rest @ ..]) => {
            segment_matches(first.as_bytes(), segment.as_bytes()) && path_matches(more, rest)
        }
        _ => false,
    }
}

fn host_matches(pattern: &str, host: &str) -> bool {
    match (pattern, host.parse::<std::net::Ipv4Addr>().map(|address| address.octets())) {
        ("0.0.0.0/0", address) => address.is_ok(),
        ("192.0.2.0/24", address) => matches!(address, Ok([192, 0, 2, _])),
        ("192.0.2.0/25", address) => matches!(address, Ok([192, 0, 2, 0..128])),
        _ => pattern.strip_prefix('*').map_or(pattern == host, |suffix| host.ends_with(suffix)),
    }
}

impl Rule {
    fn to(&self) -> String {
        format!("{}{}{}/{}", self.endpoint.0, self.host, self.endpoint.1, self.path.join("/"))
    }

    fn yaml(&self) -> String {
        let methods =
            if self.methods.is_empty() { String::new() } else { format!(", methods: {:?}", self.methods) };
        format!("{{to: '{}', from: {:?}{methods}}}", self.to(), self.from)
    }

    /// What it selects in each of the five lists. It selects every combination of those.
    fn selects(&self, paths: &[Vec<&str>]) -> [BTreeSet<usize>; 5] {
        fn those<T>(all: &[T], test: impl Fn(&T) -> bool) -> BTreeSet<usize> {
            (0..all.len()).filter(|at| test(&all[*at])).collect()
        }
        let endpoint = |(scheme, port): &(&str, u16)| {
            let port_fits = match self.endpoint.1 {
                "" => !self.allow || [("http", 80), ("https", 443)].contains(&(scheme, *port)),
                own => own == format!(":{port}"),
            };
            port_fits && (self.endpoint.0.is_empty() || self.endpoint.0 == format!("{scheme}://"))
        };
        [
            those(SOURCES, |source| self.from.contains(source)),
            those(HOSTS, |host| host_matches(self.host, host)),
            those(ENDPOINTS, endpoint),
            those(paths, |path| path_matches(&self.path, path)),
            those(METHODS, |method| self.methods.is_empty() || self.methods.contains(method)),
        ]
    }
}

type Scope = (bool, [BTreeSet<usize>; 5]);

fn oracle(scopes: &[Scope], point: Point) -> Reason {
    let selected: Vec<&Scope> =
        scopes.iter().filter(|(_, sets)| (0..5).all(|at| sets[at].contains(&point[at]))).collect();
    let strictly_inside = |inner: &Scope, outer: &Scope| {
        inner.1 != outer.1 && (0..5).all(|at| inner.1[at].is_subset(&outer.1[at]))
    };
    let mut remaining =
        selected.iter().filter(|outer| !selected.iter().any(|inner| strictly_inside(inner, outer)));
    match () {
        () if selected.is_empty() => Reason::NoRule,
        () if remaining.all(|(allow, _)| *allow) => Reason::Allowed,
        () => Reason::DeniedByRule,
    }
}

fn compile(rules: &[Rule]) -> Result<Policy, contract::LoadError> {
    let list = |allow| {
        rules.iter().filter(|rule| rule.allow == allow).map(Rule::yaml).collect::<Vec<_>>().join(", ")
    };
    let hosts = "agent: {command: x}, services: {app: {command: x}}";
    let text =
        format!("{{version: 1, stage: bounded, {hosts}, allow: [{}], deny: [{}]}}", list(true), list(false));
    contract::parse("generated", &text, Path::new("/")).map(|contract| Policy::compile(&contract))
}

fn rules() -> impl Strategy<Value = Vec<Rule>> {
    let path = (prop::collection::vec(select(SEGMENT_PATTERNS), 0..=2), prop::bool::weighted(0.7))
        .prop_map(|(segments, open)| segments.into_iter().chain(open.then_some("**")).collect());
    let rule = (
        any::<bool>(),
        select(SOURCE_PATTERNS),
        select(HOST_PATTERNS),
        select(ENDPOINT_PATTERNS),
        path,
        select(METHOD_PATTERNS),
    );
    prop::collection::vec(
        rule.prop_map(|(allow, from, host, endpoint, path, methods)| Rule {
            allow,
            from,
            host,
            endpoint,
            path,
            methods,
        }),
        0..14,
    )
}

fn request(point: Point, target: &str) -> Request {
    let (scheme, port) = ENDPOINTS[point[2]];
    Request::plain(
        METHODS[point[4]],
        Url::parse(&format!("{scheme}://{}:{port}{target}", HOSTS[point[1]])).unwrap(),
    )
}

/// Requests that some rule selects, where the interest lies, and some from anywhere.
fn points(scopes: &[Scope], picks: &[Point], path_count: usize) -> Vec<Point> {
    let sizes = [SOURCES.len(), HOSTS.len(), ENDPOINTS.len(), path_count, METHODS.len()];
    let anywhere = picks.iter().map(|pick| std::array::from_fn(|at| pick[at] % sizes[at]));
    let within = |sets: &[BTreeSet<usize>; 5], pick: &Point| {
        std::array::from_fn(|at| *sets[at].iter().nth(pick[at] % sets[at].len()).unwrap())
    };
    anywhere
        .chain(scopes.iter().flat_map(|(_, sets)| picks.iter().map(move |pick| within(sets, pick))))
        .collect()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 150, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn decisions_equal_the_oracles_in_any_order(rules in rules(), picks in prop::collection::vec(any::<Point>(), 12)) {
        let paths = paths();
        let scopes: Vec<Scope> = rules.iter().map(|rule| (rule.allow, rule.selects(&paths))).collect();
        // An allow is cancelled by a deny that is written as it is, though that one covers more ports.
        let as_an_allow = |rule: &Rule| (true, Rule { allow: true, ..rule.clone() }.selects(&paths));
        let cancelled = rules.iter().any(|rule| !rule.allow && scopes.contains(&as_an_allow(rule)));
        let reversed: Vec<Rule> = rules.iter().rev().cloned().collect();
        for compiled in [compile(&rules), compile(&reversed)] {
            prop_assert_eq!(compiled.is_err(), cancelled, "{:?}", compiled.err());
            let Ok(policy) = compiled else { continue };
            for point in points(&scopes, &picks, paths.len()) {
                let (from, request) = (SOURCES[point[0]], request(point, &format!("/{}", paths[point[3]].join("/"))));
                let decision = policy.decide(from, &Action::Request(&request), Spent::default());
                prop_assert_eq!(decision.reason(), oracle(&scopes, point), "{:?} from {}", request, from);
                prop_assert_eq!(decision.permit().is_some(), decision.is_allowed());
                // What is allowed can also be found and connected to.
                if decision.is_allowed() {
                    prop_assert!(policy.ports(from, &request.url.host).contains(&request.url.endpoint.port));
                    if let UrlHost::Name(name) = &request.url.host {
                        prop_assert!(policy.decide(from, &Action::Lookup(name), Spent::default()).is_allowed());
                    }
                }
            }
        }
    }

    #[test]
    fn no_spelling_of_a_denied_path_is_allowed(
        rules in rules(),
        picks in prop::collection::vec(any::<Point>(), 6),
        joints in prop::collection::vec(select(&["/", "//", "%2f", "%2F", "%252f", "\\", "/./", "/z/../", "/z/%2e%2e/", ";p/"][..]), 3),
        encoded in any::<bool>(),
    ) {
        let paths = paths();
        let scopes: Vec<Scope> = rules.iter().map(|rule| (rule.allow, rule.selects(&paths))).collect();
        let Ok(policy) = compile(&rules) else { return Ok(()) };
        for point in points(&scopes, &picks, paths.len()).into_iter().filter(|point| oracle(&scopes, *point) != Reason::Allowed) {
            let spelt: String = paths[point[3]].iter().zip(&joints).flat_map(|(segment, joint)| [*joint, segment]).collect();
            let spelt = if encoded { spelt.replace('a', "%61") } else { spelt };
            let request = request(point, &format!("/{}", spelt.strip_prefix('/').unwrap_or(&spelt)));
            prop_assert!(!policy.decide(SOURCES[point[0]], &Action::Request(&request), Spent::default()).is_allowed(), "{:?}", request);
        }
    }
}
