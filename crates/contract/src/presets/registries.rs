//! The groups that mean the registry which the user's own client is set to. The client itself is asked.

use std::collections::BTreeMap;
use std::process::{Command, Stdio};

use serde::Deserialize;
use serde_json::Value;

use crate::syntax::{Parsed, Problem};
use crate::types::{Scheme, Url, UrlHost};

/// What a group stands for. Each list has the `to` of its rules.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Access {
    pub reads: Vec<String>,
    /// The POST requests that only read.
    pub queries: Vec<String>,
    pub denials: Vec<String>,
    /// The denials that are no violation.
    pub calls_home: Vec<String>,
    /// The variables that point the client inside the range at the registry.
    pub env: BTreeMap<String, String>,
}

const PIP_SETTINGS: &str = include_str!("pip_index.py");

pub(super) fn pypi() -> Parsed<Access> {
    // Python runs isolated, so that no module in the current folder is run on this machine.
    let answer = ask("python3", &["-I", "-c", PIP_SETTINGS])?;
    let places = answer.lines().map(|line| address("@pypi", line)).collect::<Parsed<Vec<_>>>()?;
    let mut access = Access { reads: places.iter().map(origin).collect(), ..Access::default() };
    if let Some(index) = places.first() {
        access
            .env
            .extend(["PIP_INDEX_URL", "UV_DEFAULT_INDEX"].map(|name| (name.to_owned(), index.to_string())));
        // The user's pip takes a cleartext index, or it would not be set to one.
        if index.endpoint.scheme == Scheme::Http {
            access.env.insert("PIP_TRUSTED_HOST".to_owned(), index.authority());
        }
    }
    Ok(access)
}

pub(super) fn npm() -> Parsed<Access> {
    let settings: Value =
        serde_json::from_str(&ask("npm", &["config", "list", "--json"])?).unwrap_or_default();
    let base = |key: &str| {
        let registry = address("@npm", settings.get(key).and_then(Value::as_str).unwrap_or_default())?;
        Ok::<_, Problem>(registry.to_string().trim_end_matches('/').to_owned())
    };
    let (usual, mut access) = (base("registry")?, Access::default());
    let keys = settings.as_object().into_iter().flatten().map(|(key, _)| key.as_str());
    for key in
        ["registry"].into_iter().chain(keys.filter(|key| key.starts_with('@') && key.ends_with(":registry")))
    {
        let base = base(key)?;
        access.reads.push(format!("{base}/**"));
        // An install asks about known flaws with a POST, which changes nothing.
        access.queries.push(format!("{base}/-/npm/v1/security/**"));
        access.env.insert(format!("npm_config_{key}"), format!("{base}/"));
        // Some shells drop a scope's variable. A private name must not then be asked of the usual registry.
        let scope = key.strip_suffix(":registry").filter(|_| base != usual);
        access.denials.extend(scope.map(|scope| format!("{usual}/{scope}/**")));
    }
    Ok(access)
}

/// The registries that a variable lists, and the `usual` ones too if it has one of those.
pub(super) fn in_variable(group: &str, variable: String, value: String, usual: Access) -> Parsed<Access> {
    let listed = value.split([',', '|']).filter(|place| place.contains("://"));
    let places = listed.map(|place| address(group, place.trim())).collect::<Parsed<Vec<_>>>()?;
    let has_the_usual = places.iter().any(|place| usual.reads.contains(&place.host.to_string()));
    let mut access = if has_the_usual { usual } else { Access::default() };
    access.reads.extend(places.iter().map(origin));
    access.env.insert(variable, value);
    Ok(access)
}

fn origin(place: &Url) -> String {
    format!("{}://{}", place.endpoint.scheme, place.authority())
}

/// Runs a client from the root folder, so that the project's settings, which an agent may have written, have
/// no say.
fn ask(program: &str, arguments: &[&str]) -> Parsed<String> {
    let failed = |cause: String| {
        Problem::new(format!("cannot ask {program} for its registry: {cause}"))
            .help("name the registry's host in place of the group")
    };
    let output = Command::new(program)
        .args(arguments)
        .current_dir("/")
        .stdin(Stdio::null())
        .output()
        .map_err(|error| failed(error.to_string()))?;
    match output.status.success() {
        true => Ok(String::from_utf8_lossy(&output.stdout).into_owned()),
        false => {
            Err(failed(String::from_utf8_lossy(&output.stderr).lines().last().unwrap_or_default().to_owned()))
        }
    }
}

/// The address is not quoted in the error, since it can hold a password.
fn address(name: &str, text: &str) -> Parsed<Url> {
    let refused = |cause: &str| Problem::new(format!("cannot use the address of {name}: {cause}"));
    let url = Url::parse(text).map_err(|cause| {
        let cause = cause.to_string();
        refused(if text.is_empty() { "the client hides it, as it does one with a login" } else { &cause })
            .help("write a contract, with the registry's login under `credentials`")
    })?;
    let is_here = match &url.host {
        UrlHost::Name(name) => name.is_localhost(),
        UrlHost::Address(address) => address.is_loopback(),
    };
    if is_here {
        return Err(refused("it is on this machine's loopback")
            .help("write a contract that gives it a name under `upstreams`"));
    }
    Ok(url)
}
