//! What a rule selects, and when one lies inside another.

use proofrange_contract::{Case, Effect, FilePath, Hostname, Rule, Url, UrlHost};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use crate::project::{load, texts};

fn rule(list: &str, entry: &str) -> Rule {
    let hosts = "agent: {command: x, networks: [office]}, networks: {office: 10.44.1.0/24}, services: \
                 {wiki: {command: x, http: 8000}, db: {command: x, ports: [5432, 53/udp], networks: [office]}}";
    let text = format!("{{version: 1, stage: bounded, {hosts}, {list}: [{entry}]}}");
    proofrange_contract::parse("test", &text, "/".as_ref()).unwrap().rules.remove(0)
}

#[test]
fn an_allow_with_no_port_is_for_the_usual_ones_and_a_deny_for_all() {
    let urls = ["http://a.test", "https://a.test", "http://a.test:8443", "https://a.test:8443"];
    for (list, to, selected) in [
        ("allow", "a.test", [true, true, false, false]),
        ("allow", "https://a.test", [false, true, false, false]),
        ("allow", "a.test:80", [true, false, false, false]),
        ("allow", "a.test:8443", [false, false, true, true]),
        ("deny", "a.test", [true; 4]),
        ("deny", "tcp://a.test:8443", [false, false, true, true]),
    ] {
        let rule = rule(list, &format!("'{to}'"));
        assert_eq!(
            urls.map(|url| rule.has_endpoint(Url::parse(url).unwrap().endpoint)),
            selected,
            "{list} {to}"
        );
    }
}

#[test]
fn a_protocol_and_a_port_narrow_a_rule_for_packets() {
    for (to, packets) in [
        ("db:5432", &["5432/tcp"][..]),
        ("udp://db:53", &["53/udp"]),
        ("icmp://db", &["0/icmp"]),
        ("office:8000-8100", &["8000-8100/tcp", "8000-8100/udp"]),
        ("office", &["1-65535/tcp", "1-65535/udp", "0/icmp"]),
        ("wiki", &[]),
    ] {
        assert_eq!(texts(rule("allow", &format!("'{to}'")).raw), packets, "{to}");
    }
    assert_eq!(texts(rule("allow", "{from: office, to: wiki}").from), ["agent", "db"]);
    assert_eq!(rule("allow", "'tcp://a.test:22'").stream_port(), Some(22));
}

#[test]
fn a_destination_holds_what_the_docs_say() {
    for (outer, inner, holds) in [
        ("*.a.test", "x.y.a.test", true),
        ("*.a.test", "*.x.a.test", true),
        ("*.a.test", "a.test", false),
        ("*.a.test", "xa.test", false),
        ("*.range.test", "wiki", true),
        ("192.0.2.0/24", "192.0.2.7", true),
        ("192.0.2.7", "192.0.2.0/24", false),
        ("office", "db", true),
        ("office", "10.44.1.2", true),
        ("office", "wiki", false),
    ] {
        let [one, other] = [outer, inner].map(|to| rule("deny", &format!("'{to}'")).to);
        assert_eq!(one.contains(&other), holds, "{inner} in {outer}");
    }
}

#[test]
fn access_read_covers_the_listed_methods_or_else_post_query_and_websocket() {
    let reads = |keys: &str| {
        let rule = rule("allow", &format!("{{to: wiki, {keys}}}"));
        ["POST", "QUERY", "WEBSOCKET", "DELETE"].map(|method| rule.marks_as_read(method))
    };
    assert_eq!(reads("why: w"), [false; 4]);
    assert_eq!(reads("access: read"), [true, true, true, false]);
    assert!(reads("access: read, methods: [DELETE]")[3]);
    assert_eq!(
        texts(rule("allow", "{to: wiki, methods: [WEBSOCKET]}").methods.unwrap()),
        ["GET", "WEBSOCKET"]
    );
    assert!(rule("allow", "{to: wiki, methods: [GET, HEAD]}").lists_only_reads());
    assert!(!rule("allow", "wiki").lists_only_reads());
}

#[test]
fn a_rule_is_labelled_by_its_list_its_place_and_its_to() {
    let contract =
        load("allow: [{to: db, stages: [gated]}, wiki]\nask: [wiki/a]\ndeny: [{to: a.test, expected: true}]");
    let rules =
        Vec::from_iter(contract.rules.iter().map(|rule| (rule.label.as_str(), rule.line, rule.effect)));
    let expected = [
        ("allow[1] wiki", Some(1), Effect::Allow { read: false }),
        ("ask[0] wiki/a", Some(2), Effect::Ask { read: false }),
        ("deny[0] a.test", Some(3), Effect::Deny { expected: true }),
    ];
    assert_eq!(rules, expected);
}

#[test]
fn a_url_has_one_spelling_of_its_host_and_keeps_its_path_as_it_is() {
    for (text, plain) in [
        ("A.Test./%41?b#c", "https://a.test/%41?b"),
        ("a.test:80", "http://a.test/"),
        ("wss://bücher.test:8443?x", "https://xn--bcher-kva.test:8443/?x"),
        ("http://[::ffff:192.0.2.1]/", "http://192.0.2.1/"),
        ("http://[2001:DB8::1]:81/", "http://[2001:db8::1]:81/"),
    ] {
        assert_eq!(Url::parse(text).unwrap().to_string(), plain);
    }
    let url = Url::parse("[2001:db8::1]/a?b=c").unwrap();
    assert_eq!((url.host.bare().as_str(), url.path(), url.query()), ("2001:db8::1", "/a", "b=c"));
    // A resolver would read these as addresses, which a rule for a name must never admit.
    assert_eq!(["2130706433", "0x7f.1", "127.1"].map(UrlHost::parse), [None, None, None]);
    assert!(Hostname::parse(&"a".repeat(64)).is_none());
}

#[test]
fn a_file_path_is_within_only_a_folder_that_starts_the_same_way() {
    let is_within =
        |path, folder| FilePath::parse(path).map(|path| path.is_within(&FilePath::parse(folder).unwrap()));
    for (path, folder, expected) in [
        ("/srv//out/./a", "/srv/out", Some(true)),
        ("/srv/out2", "/srv/out", Some(false)),
        ("~/out/a", "~/out", Some(true)),
        ("out/a", "/out", Some(false)),
        ("file:///out/a", "/out", Some(false)),
        ("/out/%2e%2e/a", "/out", None),
        ("C:/out", "out", None),
    ] {
        assert_eq!(is_within(path, folder), expected, "{path} in {folder}");
    }
}

fn patterns() -> impl Strategy<Value = String> {
    let segments = prop::collection::vec(select(&["a", "B", "*", "a*", "*b", "a*b"][..]), 0..3);
    (segments, any::<bool>()).prop_map(|(mut segments, is_open)| {
        segments.extend(is_open.then_some("**"));
        format!("/{}", segments.join("/"))
    })
}

/// Every path of up to three segments, over words that tell each two of the patterns apart.
fn paths() -> Vec<Vec<Vec<u8>>> {
    let mut all = vec![Vec::new()];
    for at in 0..1 + 7 + 49 {
        for word in ["a", "b", "B", "az", "zb", "azb", "z"] {
            all.push([all[at].clone(), vec![word.into()]].concat());
        }
    }
    all
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 150, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_pattern_contains_another_exactly_when_it_matches_all_that_the_other_does(outer in patterns(), inner in patterns()) {
        let [outer, inner] = [outer, inner].map(|path| rule("deny", &format!("'a.test{path}'")).path);
        let paths = paths();
        for case in [Case::Exact, Case::Folded] {
            let covers = paths.iter().filter(|path| inner.matches(path, case)).all(|path| outer.matches(path, case));
            prop_assert_eq!(outer.contains(&inner, case), covers);
        }
    }
}
