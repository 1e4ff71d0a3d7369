//! `@npm` and `@pypi`: the registry that the user's own client is set to. The client is asked.

use std::collections::BTreeMap;
use std::process::{Command, Stdio};

use contract::Url;
use range::Refusal;
use serde_json::{Value, json};

/// What a contract needs for read-only use of some registries.
#[derive(Default)]
pub struct Access {
    /// Each is a rule's `to`.
    pub reads: Vec<String>,
    /// Whole rules.
    pub queries: Vec<Value>,
    pub env: BTreeMap<&'static str, String>,
}

const PIP_SETTINGS: &str = include_str!("pip_index.py");

impl Access {
    pub fn add(&mut self, name: &str) -> Result<(), Refusal> {
        match name {
            "@npm" => {
                let registry = address(name, ask("npm", &["config", "get", "registry"])?.trim())?;
                let base = registry.to_string().trim_end_matches('/').to_owned();
                self.reads.push(format!("{base}/**"));
                // An install asks about known flaws with a POST, which changes nothing.
                self.queries.push(json!({ "to": format!("{base}/-/npm/v1/security/**"), "methods": ["POST"], "access": "read" }));
                self.env.insert("NPM_CONFIG_REGISTRY", format!("{base}/"));
            }
            "@pypi" => {
                // Isolated, so that no module in the current folder is run on this machine.
                let answer = ask("python3", &["-I", "-c", PIP_SETTINGS])?;
                let places = answer.lines().map(|line| address(name, line)).collect::<Result<Vec<_>, _>>()?;
                self.reads.extend(
                    places.iter().map(|place| format!("{}://{}", place.endpoint.scheme, place.authority())),
                );
                for variable in ["PIP_INDEX_URL", "UV_DEFAULT_INDEX"] {
                    self.env.extend(places.first().map(|index| (variable, index.to_string())));
                }
            }
            _ => return Err(Refusal::new(format!("unknown registry `{name}`")).help("use `@npm` or `@pypi`")),
        }
        Ok(())
    }
}

/// From the root folder, so that settings in the project, which an agent may have written, have no say.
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
    Url::parse(text).map_err(|cause| {
        Refusal::new(format!("cannot use the address of {name}: {cause}"))
            .help("write a contract, with the registry's login under `credentials`")
    })
}
