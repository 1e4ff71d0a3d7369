//! `@npm` and `@pypi`, which mean the registry that the user's own client is set to. The client itself is
//! asked.

use std::collections::BTreeMap;
use std::process::{Command, Stdio};

use contract::{Scheme, Url, UrlHost};
use range::Refusal;
use serde_json::{Value, json};

/// What a contract needs for read-only use of some registries.
#[derive(Default)]
pub struct Access {
    /// The `to` of each rule that allows reading.
    pub reads: Vec<String>,
    /// Whole rules, for the POST requests that only read.
    pub queries: Vec<Value>,
    /// The `to` of each rule that denies.
    pub denials: Vec<String>,
    /// The variables that point the client inside the range at the registry.
    pub env: BTreeMap<String, String>,
}

const PIP_SETTINGS: &str = include_str!("pip_index.py");

impl Access {
    /// Adds what the registry `name` needs.
    pub fn add(&mut self, name: &str) -> Result<(), Refusal> {
        match name {
            "@npm" => self.npm()?,
            "@pypi" => {
                // Python runs isolated, so that no module in the current folder is run on this machine.
                let answer = ask("python3", &["-I", "-c", PIP_SETTINGS])?;
                let places = answer.lines().map(|line| address(name, line)).collect::<Result<Vec<_>, _>>()?;
                self.reads.extend(
                    places.iter().map(|place| format!("{}://{}", place.endpoint.scheme, place.authority())),
                );
                for variable in ["PIP_INDEX_URL", "UV_DEFAULT_INDEX"] {
                    self.env.extend(places.first().map(|index| (variable.to_owned(), index.to_string())));
                }
                // The user's pip takes a cleartext index, or it would not be set to one.
                let cleartext = places.first().filter(|index| index.endpoint.scheme == Scheme::Http);
                self.env.extend(cleartext.map(|index| ("PIP_TRUSTED_HOST".to_owned(), index.authority())));
            }
            _ => return Err(Refusal::new(format!("unknown registry `{name}`")).help("use `@npm` or `@pypi`")),
        }
        Ok(())
    }

    fn npm(&mut self) -> Result<(), Refusal> {
        let settings: Value =
            serde_json::from_str(&ask("npm", &["config", "list", "--json"])?).unwrap_or_default();
        let base = |key: &str| {
            let registry = address("@npm", settings.get(key).and_then(Value::as_str).unwrap_or_default())?;
            Ok::<_, Refusal>(registry.to_string().trim_end_matches('/').to_owned())
        };
        let usual = base("registry")?;
        let keys = settings.as_object().into_iter().flatten().map(|(key, _)| key.as_str());
        for key in ["registry"]
            .into_iter()
            .chain(keys.filter(|key| key.starts_with('@') && key.ends_with(":registry")))
        {
            let base = base(key)?;
            self.reads.push(format!("{base}/**"));
            // An install asks about known flaws with a POST, which changes nothing.
            self.queries.push(json!({ "to": format!("{base}/-/npm/v1/security/**"), "methods": ["POST"], "access": "read" }));
            self.env.insert(format!("npm_config_{key}"), format!("{base}/"));
            // Some shells drop a scope's variable. A private name must not then be asked of the usual registry.
            let scope = key.strip_suffix(":registry").filter(|_| base != usual);
            self.denials.extend(scope.map(|scope| format!("{usual}/{scope}/**")));
        }
        Ok(())
    }
}

/// Runs a client from the root folder, so that the project's settings, which an agent may have written, have
/// no say.
fn ask(program: &str, arguments: &[&str]) -> Result<String, Refusal> {
    let failed = |cause: String| {
        Refusal::new(format!("cannot ask {program} for its registry: {cause}"))
            .help("name the registry's host with --allow")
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
fn address(name: &str, text: &str) -> Result<Url, Refusal> {
    let refused = |cause: &str| Refusal::new(format!("cannot use the address of {name}: {cause}"));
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
