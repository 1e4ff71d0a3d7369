//! What a running guard says of its rules.

use std::time::Duration;

use control::{Home, Live};
use evidence::Bundle;
use range::Refusal;
use serde::Deserialize;

const TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Deserialize)]
pub struct Guarding {
    /// Their digest.
    pub(super) rules: String,
    pub(super) observes: bool,
}

impl Guarding {
    /// Asks the guard at this URL, or reads the live segment of the one with this id.
    pub fn of(guard: &str, home: &Home) -> Result<Self, Refusal> {
        if guard.contains("://") {
            return Self::at(guard)
                .map_err(|cause| Refusal::new(format!("no guard answers at {guard}: {cause}")));
        }
        let live = Live::named(home, guard).filter(Live::is_alive);
        let segment =
            live.map(|live| Bundle::at(live.description.bundle.clone()).segment()).transpose()?.flatten();
        let none = || {
            Refusal::new(format!("no guard with the id `{guard}` runs here"))
                .help("`proofrange ps` lists those that do")
        };
        segment.map(|own| Self { rules: own.rules, observes: own.observes }).ok_or_else(none)
    }

    fn at(url: &str) -> Result<Self, Box<dyn std::error::Error>> {
        let (url, client) =
            (reqwest::Url::parse(url)?.join("/health")?, reqwest::blocking::Client::builder());
        // Plain HTTP needs no CA certificates, which a machine may lack.
        let client = if url.scheme() == "http" { client.tls_certs_only([]) } else { client };
        let answer = client.timeout(TIMEOUT).build()?.get(url).send()?.error_for_status()?;
        Ok(serde_json::from_reader(std::io::Read::take(answer, 1 << 16))?)
    }
}
