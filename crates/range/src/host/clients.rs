//! What makes a host's clients trust the run's CA, keep quiet, and use its mirrors.

use contract::Client;
use sandbox::View;
use serde_json::json;

/// Where Debian, Fedora and Alpine look. Every TLS server in a range is the gateway, so the run's CA
/// is the only one needed.
const CA_FILES: [&str; 4] =
    [CA_FILE, "/etc/pki/tls/certs/ca-bundle.crt", "/etc/pki/tls/cert.pem", "/etc/ssl/cert.pem"];
pub(crate) const CA_FILE: &str = "/etc/ssl/certs/ca-certificates.crt";
/// For clients that carry a store of their own.
pub(crate) const CA_VARIABLES: &[&str] = &[
    "AWS_CA_BUNDLE",
    "CARGO_HTTP_CAINFO",
    "CURL_CA_BUNDLE",
    "DENO_CERT",
    "GIT_SSL_CAINFO",
    "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH",
    "HTTPLIB2_CA_CERTS",
    "NODE_EXTRA_CA_CERTS",
    "PIP_CERT",
    "REQUESTS_CA_BUNDLE",
    "SSL_CERT_FILE",
];

/// Python packages that carry a store of their own, and heed no variable.
pub(crate) const PYTHON_STORES: &[&str] = &["certifi/cacert.pem", "stripe/data/ca-certificates.crt"];

/// Where Chromium, Chrome and Playwright's Chrome look.
const BROWSER_POLICIES: [&str; 3] = ["/etc/chromium", "/etc/opt/chrome", "/etc/opt/chrome_for_testing"];

pub(crate) fn trust(view: &mut View, ca_pem: &str) {
    for file in CA_FILES {
        view.write(file, ca_pem.to_owned());
    }
    let certificate: String = ca_pem.lines().filter(|line| !line.starts_with("-----")).collect();
    let policy =
        include_str!("etc/browser.json").replace("\"THE RUN'S CA\"", &json!(certificate).to_string());
    for folder in BROWSER_POLICIES {
        view.write(&format!("{folder}/policies/managed/proofrange.json"), policy.clone());
    }
    // Debian's launcher needs a file here. A host can make no namespace for the browser's own sandbox.
    view.write(
        "/etc/chromium.d/proofrange",
        "export CHROMIUM_FLAGS=\"$CHROMIUM_FLAGS --no-sandbox\"\n".to_owned(),
    );
}

/// The files that a mirror's `gives` name. The first mirror of a kind keeps them, as it does the variables.
pub(crate) fn point_at_mirror(view: &mut View, client: Client, name: &str, password: &str) {
    let files = match client {
        Client::Pip => Vec::new(),
        // Without a token, npm does not try to publish.
        Client::Npm => vec![("npmrc", format!("//{name}/:_authToken={password}\n"))],
        Client::Apt => vec![
            ("apt.conf", include_str!("etc/apt.conf").to_owned()),
            ("sources.list", format!("deb [trusted=yes] http://{name}/ ./\n")),
        ],
    };
    for (file, text) in files {
        let path = format!("/etc/proofrange/{file}");
        if !view.writes(path.as_ref()) {
            view.write(&path, text);
        }
    }
}
