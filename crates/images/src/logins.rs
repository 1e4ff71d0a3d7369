//! What the user has set up for a registry with `docker` or `podman`: a login, and a CA of its own.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use crate::store::read_json;

/// The name under which Docker keeps the login for its own registry.
const DOCKER_HUB: &str = "https://index.docker.io/v1/";

fn variable(name: &str) -> Option<PathBuf> {
    std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

fn own_folder(name: &str, usual: &str) -> Option<PathBuf> {
    variable(name).or_else(|| Some(std::env::home_dir()?.join(usual)))
}

/// The user and the password for a repository, from the first file that has them.
pub(crate) fn login(registry: &str, repository: &str) -> Option<(String, String)> {
    let files = [
        variable("REGISTRY_AUTH_FILE"),
        variable("XDG_RUNTIME_DIR").map(|folder| folder.join("containers/auth.json")),
        own_folder("XDG_CONFIG_HOME", ".config").map(|folder| folder.join("containers/auth.json")),
        own_folder("DOCKER_CONFIG", ".docker").map(|folder| folder.join("config.json")),
    ];
    let place = Path::new(&scope(registry)).join(repository);
    files.into_iter().flatten().find_map(|file| {
        let settings: Value = read_json(&file).ok()?;
        let helper = most_specific(settings.get("credHelpers"), &place).or(settings.get("credsStore"));
        let from_a_helper = || ask_helper(helper?.as_str()?, &scope(registry));
        from_a_helper().or_else(|| stored(&settings, &place))
    })
}

/// What a key in such a file stands for: a registry, and perhaps a namespace. A URL stands for its host alone.
fn scope(key: &str) -> String {
    let name = key.split_once("://").map_or(key, |(_, rest)| rest.split('/').next().unwrap_or(rest));
    let hub = ["index.", "registry-1."].iter().find_map(|start| name.strip_prefix(start));
    hub.filter(|rest| rest.starts_with("docker.io")).unwrap_or(name).to_owned()
}

fn most_specific<'a>(entries: Option<&'a Value>, place: &Path) -> Option<&'a Value> {
    let fitting =
        entries?.as_object()?.iter().filter(|(key, _)| !key.is_empty() && place.starts_with(scope(key)));
    fitting.max_by_key(|(key, _)| scope(key).len()).map(|(_, entry)| entry)
}

fn stored(settings: &Value, place: &Path) -> Option<(String, String)> {
    let encoded = most_specific(settings.get("auths"), place)?.get("auth")?.as_str()?;
    let pair = String::from_utf8(BASE64_STANDARD.decode(encoded).ok()?).ok()?;
    pair.split_once(':').map(|(user, password)| (user.to_owned(), password.to_owned()))
}

/// `None` if the helper is missing, or has no login there.
fn ask_helper(name: &str, registry: &str) -> Option<(String, String)> {
    let mut command = Command::new(format!("docker-credential-{name}"));
    let mut helper =
        command.arg("get").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().ok()?;
    _ = helper
        .stdin
        .take()?
        .write_all(if registry == "docker.io" { DOCKER_HUB } else { registry }.as_bytes());
    let answer: Value = serde_json::from_slice(&helper.wait_with_output().ok()?.stdout).ok()?;
    let field = |key| answer.get(key)?.as_str().map(str::to_owned);
    field("Username").zip(field("Secret"))
}

/// The certificates that are trusted for this registry alone, as PEM.
pub(crate) fn authorities(registry: &str) -> Vec<Vec<u8>> {
    let own = own_folder("XDG_CONFIG_HOME", ".config")
        .into_iter()
        .flat_map(|top| ["containers", "docker"].map(|tool| top.join(tool)));
    let folders = own.chain(["/etc/containers", "/etc/docker"].map(PathBuf::from));
    let files =
        folders.flat_map(|folder| fs::read_dir(folder.join("certs.d").join(registry))).flatten().flatten();
    let files =
        files.map(|entry| entry.path()).filter(|file| file.extension().is_some_and(|ending| ending == "crt"));
    files.flat_map(fs::read).collect()
}

#[test]
fn the_most_specific_login_is_taken_and_none_of_another_registry() {
    let entry = |user: &str| serde_json::json!({ "auth": BASE64_STANDARD.encode(format!("{user}:word")) });
    let settings = serde_json::json!({ "auths": {
        "reg.test/red": entry("red"), "reg.test": entry("all"), "reg.test/blue": entry("blue"), DOCKER_HUB: entry("hub"),
    } });
    for (place, user) in [
        ("reg.test/blue/app", Some("blue")),
        ("reg.test/red/app", Some("red")),
        ("reg.test/reddish/app", Some("all")),
        ("reg.test.example/red/app", None),
        ("docker.io/library/debian", Some("hub")),
    ] {
        assert_eq!(stored(&settings, place.as_ref()).map(|(user, _)| user).as_deref(), user, "{place}");
    }
}
