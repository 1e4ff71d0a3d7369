//! What makes a host's clients trust the run's CA, keep quiet, and use its mirrors.

use std::collections::BTreeSet;
use std::io::{self, Read};
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use contract::Client;
use images::Unpacked;
use sandbox::View;
use serde_json::json;

use super::java;

/// Where Debian, Fedora and Alpine look. Every TLS server outside the range is the gateway.
const CA_FILES: [&str; 4] =
    [CA_FILE, "/etc/pki/tls/certs/ca-bundle.crt", "/etc/pki/tls/cert.pem", "/etc/ssl/cert.pem"];
pub(crate) const CA_FILE: &str = "/etc/ssl/certs/ca-certificates.crt";
const MAX_BUNDLE: u64 = 4 << 20;
/// What Debian and Fedora make those files from, when a package has them made again.
const CA_SOURCES: [&str; 2] =
    ["/usr/local/share/ca-certificates/local.crt", "/etc/pki/ca-trust/source/anchors/local.crt"];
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
const PYTHON_STORES: [&str; 2] = ["certifi/cacert.pem", "stripe/data/ca-certificates.crt"];
/// Where a folder that is shown may have Python packages.
const PYTHON_SITES: [&str; 7] = [
    ".",
    "site-packages",
    "python3*/site-packages",
    "lib/python3*/site-packages",
    "lib/python3*/dist-packages",
    "local/lib/python3*/dist-packages",
    "local/lib/python3*/site-packages",
];
/// Where the JDKs of Debian and Fedora look.
const JAVA_STORES: [&str; 2] = ["/etc/ssl/certs/java/cacerts", "/etc/pki/java/cacerts"];
/// Where a folder that is shown may have a JDK with a store of its own.
const JDKS: [&str; 8] = [
    ".",
    "lib/jvm",
    "lib/jvm/*",
    "java/*",
    "envs/*/lib/jvm",
    "openjdk*/*/libexec",
    "local/openjdk*",
    "versions/*",
];
const STORE_IN_A_JDK: &str = "lib/security/cacerts";

/// Where Chromium, Chrome and Playwright's Chrome look.
const BROWSER_POLICIES: [&str; 3] = ["/etc/chromium", "/etc/opt/chrome", "/etc/opt/chrome_for_testing"];

pub(crate) fn trust(view: &mut View, ca_pem: &str, has_an_image: bool) {
    for file in CA_FILES.into_iter().chain(CA_SOURCES.into_iter().filter(|_| has_an_image)) {
        view.write(file, ca_pem.to_owned());
    }
    let certificate: String = ca_pem.lines().filter(|line| !line.starts_with("-----")).collect();
    let policy =
        include_str!("etc/browser.json").replace("\"THE RUN'S CA\"", &json!(certificate).to_string());
    for folder in BROWSER_POLICIES {
        view.write(&format!("{folder}/policies/managed/local.json"), policy.clone());
    }
    view.write("/etc/firefox/policies/policies.json", include_str!("etc/firefox.json").to_owned());
    write_java_stores(view, ca_pem);
    // Debian's launcher needs a file here. A host can make no namespace for the browser's own sandbox.
    view.write(
        "/etc/chromium.d/local",
        "export CHROMIUM_FLAGS=\"$CHROMIUM_FLAGS --no-sandbox\"\n".to_owned(),
    );
}

/// A host still trusts what its image does, such as the CA of a task's own server. That is in the image's bundle,
/// or in a file that one of its variables names.
pub(crate) fn keep_the_images_trust(view: &mut View, image: &Unpacked, ca_pem: &str) {
    let read = |path: &str| io::read_to_string(image.layers.open(path).ok()?.take(MAX_BUNDLE)).ok();
    let variables = image.settings.env.iter().flatten().filter_map(|line| line.split_once('='));
    let named =
        BTreeSet::from_iter(variables.filter(|(name, _)| CA_VARIABLES.contains(name)).map(|(_, file)| file));
    let own = CA_FILES.into_iter().find_map(read).into_iter();
    let own = own.chain(named.into_iter().filter(|file| !CA_FILES.contains(file)).filter_map(read));
    let bundle = Vec::from_iter([ca_pem.to_owned()].into_iter().chain(own)).join("\n");
    for file in CA_FILES.into_iter().filter(|file| *file == CA_FILE || image.layers.find(file).is_some()) {
        view.write(file, bundle.clone());
    }
    if variables_name_java(image) || JAVA_STORES.iter().any(|file| image.layers.find(file).is_some()) {
        write_java_stores(view, &bundle);
    }
}

fn variables_name_java(image: &Unpacked) -> bool {
    image.settings.env.iter().flatten().any(|line| line.starts_with("JAVA_HOME="))
}

fn write_java_stores(view: &mut View, bundle: &str) {
    let blocks =
        bundle.split("-----BEGIN CERTIFICATE-----").skip(1).filter_map(|block| block.split_once("-----END"));
    let decode =
        |(text, _): (&str, &str)| BASE64_STANDARD.decode(String::from_iter(text.split_whitespace())).ok();
    let store = java::trust_store(&Vec::from_iter(blocks.filter_map(decode)));
    for file in JAVA_STORES {
        view.write_bytes(file.as_ref(), store.clone());
    }
}

/// The patterns for the stores in Python packages, from the top of a venv or another installation.
pub(crate) fn python_stores() -> Vec<String> {
    PYTHON_SITES.iter().flat_map(|site| PYTHON_STORES.map(|store| format!("{site}/{store}"))).collect()
}

/// Lays the run's CA over the stores that what is shown brings along. Call it once all is shown.
pub(crate) fn cover_own_stores(view: &mut View) {
    view.cover(&python_stores(), CA_FILE);
    let stores = JDKS.iter().map(|jdk| format!("{jdk}/{STORE_IN_A_JDK}"));
    // An installation's `lib` may be shown by itself.
    view.cover(&Vec::from_iter(stores.chain(["security/cacerts".to_owned()])), JAVA_STORES[0]);
}

/// The same for the JDK of an image.
pub(crate) fn replace_store_of(view: &mut View, java_home: &str) {
    view.cover_at(&Path::new(java_home).join(STORE_IN_A_JDK), JAVA_STORES[0]);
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

/// OpenSSH reads it by default, and an image has no file of its own there.
pub(crate) const KNOWN_HOSTS: &str = "/etc/ssh/ssh_known_hosts2";

/// The gateway's key, for each server that a credential or a rule names for SSH.
pub(crate) fn known_hosts(contract: &contract::Contract, authority: &gateway::Authority) -> Option<String> {
    let mut patterns = Vec::new();
    for rule in contract.rules.iter().chain(contract.credentials.iter().flat_map(|one| &one.scope)) {
        let name = match &rule.to {
            contract::Destination::Name(name) => name.to_string(),
            contract::Destination::Under(parent) => format!("*.{parent}"),
            contract::Destination::Block(block) => block.addr().to_string(),
            _ => continue,
        };
        if rule.endpoints.iter().any(|endpoint| endpoint.scheme == contract::Scheme::Ssh) {
            patterns.push(format!("{name},[{name}]:*"));
        }
    }
    (!patterns.is_empty()).then(|| format!("{} {}\n", patterns.join(","), authority.ssh_key_line()))
}
