//! The dialler's own check, which is all that holds a gateway that has been taken over.

use contract::Url;
use proofrange_policy::{Action, Destination, Route, Spent};

use crate::asking::policy;

#[test]
fn only_a_place_that_a_rule_opens_is_dialled() {
    let policy = policy(
        "stage: bounded\nallow: [a.test/docs, '*.b.test:8443', 'tcp://mail.test:25', wiki, mapped.test]\n\
         deny: [no.b.test]\nupstreams: {mapped.test: 'http://127.0.0.1:9000'}",
    );
    let is_dialled = |url: &str| {
        let destination =
            Destination { url: Url::parse(url).unwrap(), route: Route::Direct, is_write: false };
        policy.decide("", &Action::Dial(&destination), Spent::default()).is_allowed()
    };
    for url in ["https://a.test/", "https://x.b.test:8443/"] {
        assert!(is_dialled(url), "{url}");
    }
    for url in [
        "https://other.test/",
        "https://a.test:22/",
        "https://x.b.test/",
        "https://no.b.test:8443/",
        "https://mail.test:26/",
        "https://wiki/",
        "https://mapped.test/",
        "http://127.0.0.1:9000/",
    ] {
        assert!(!is_dialled(url), "{url}");
    }
}

#[test]
fn a_route_is_not_taken_on_the_gateways_word() {
    let policy =
        policy("stage: bounded\nallow: [a.test, b.test]\nupstreams: {b.test: 'http://127.0.0.1:9000'}");
    let asked = crate::asking::request("GET b.test/");
    let honest = policy
        .decide("agent", &Action::Request(&asked), Spent::default())
        .permit()
        .unwrap()
        .destination()
        .unwrap();
    let Route::Upstream(mut upstream) = honest.route.clone() else { panic!("it has an upstream") };
    upstream.url.endpoint.port = 9001;
    let elsewhere = Destination { route: Route::Upstream(upstream), ..honest.clone() };
    let borrowed = Destination { url: Url::parse("https://a.test/").unwrap(), ..honest.clone() };
    let is_dialled =
        |destination| policy.decide("", &Action::Dial(&destination), Spent::default()).is_allowed();
    assert_eq!([honest, elsewhere, borrowed].map(is_dialled), [true, false, false]);
}
