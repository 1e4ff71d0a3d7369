//! How long a client says that it waits for an answer.

use std::time::Duration;

use hyper::HeaderMap;

/// The SDKs of OpenAI, Anthropic and others give seconds in these.
const IN_SECONDS: [&str; 2] = ["x-stainless-timeout", "x-stainless-read-timeout"];
/// The last letter of gRPC's timeout is its unit.
const GRPC_UNITS: [(char, f64); 6] =
    [('H', 3600.0), ('M', 60.0), ('S', 1.0), ('m', 1e-3), ('u', 1e-6), ('n', 1e-9)];

pub(super) fn stated(headers: &HeaderMap) -> Option<Duration> {
    let text = |name: &str| headers.get(name)?.to_str().ok();
    let span = |number: &str, unit: f64| Duration::try_from_secs_f64(number.parse::<f64>().ok()? * unit).ok();
    let seconds = IN_SECONDS.map(|name| span(text(name)?, 1.0));
    let grpc = GRPC_UNITS.map(|(letter, unit)| span(text("grpc-timeout")?.strip_suffix(letter)?, unit));
    seconds.into_iter().chain(grpc).flatten().min()
}

#[test]
fn a_timeout_is_read_in_its_own_unit() {
    for (name, value, seconds) in [
        ("x-stainless-timeout", "600", Some(600)),
        ("x-stainless-read-timeout", "30.0", Some(30)),
        ("x-stainless-read-timeout", "None", None),
        ("x-stainless-timeout", "-1", None),
        ("grpc-timeout", "2M", Some(120)),
        ("grpc-timeout", "5000m", Some(5)),
    ] {
        let headers = HeaderMap::from_iter([(name.parse().unwrap(), value.parse().unwrap())]);
        assert_eq!(stated(&headers), seconds.map(Duration::from_secs), "{name}: {value}");
    }
}
