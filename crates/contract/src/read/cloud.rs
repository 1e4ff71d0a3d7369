//! Where a model is, at a provider that has regions, projects or a name for each customer.
//!
//! What the contract leaves out is taken from the variables that the provider's own clients read.

use crate::syntax::{Fields, Node, Parsed, Problem};
use crate::types::model::{AZURE_ENDPOINT_VARIABLE, VERTEX_PROJECT_VARIABLES, VERTEX_REGION_VARIABLES};
use crate::types::{AwsProfile, Credential, Hostname, Provider, Source, UrlParts, first_set};

/// The keys of `model` that only some providers have.
const KEYS: [(&str, &[Provider]); 3] = [
    ("region", &[Provider::Bedrock, Provider::Vertex]),
    ("project", &[Provider::Vertex]),
    ("endpoint", &[Provider::Azure]),
];

pub(super) struct Cloud {
    pub hosts: Vec<String>,
    pub region: Option<String>,
    pub project: Option<String>,
}

impl Cloud {
    pub fn read(provider: Provider, model: Option<&Fields<'_>>, credentials: &[Credential]) -> Parsed<Self> {
        let stated = |key| model.and_then(|fields| fields.get(key));
        for (key, owners) in KEYS {
            if let Some(node) = stated(key).filter(|_| !owners.contains(&provider)) {
                return Err(node.problem(format!("`{}` has no `{key}`", provider.name())).help("remove it"));
            }
        }
        // A script needs no account, and so any name will do.
        let needed = |key: &str, variable: &str, own: Option<String>, any: &str| {
            own.or(stated("script").map(|_| any.to_owned())).ok_or_else(|| {
                let problem = Problem::new(format!("a model at `{}` needs its {key}", provider.name()));
                let problem = problem.help(format!("give `model.{key}`, or set {variable}"));
                model.into_iter().fold(problem, |problem, fields| problem.at(fields.node.span))
            })
        };
        let listed = stated("region").into_iter().flat_map(Node::one_or_many).map(|node| node.parsed(region));
        let mut regions = listed.collect::<Parsed<Vec<_>>>()?;
        let mut project = stated("project").map(Node::string).transpose()?;
        match provider {
            Provider::Azure => {
                let host = match stated("endpoint") {
                    Some(node) => node.parsed(endpoint)?,
                    None => {
                        let own = first_set(&[AZURE_ENDPOINT_VARIABLE]);
                        endpoint(&needed(
                            "endpoint",
                            AZURE_ENDPOINT_VARIABLE,
                            own,
                            "script.openai.azure.com",
                        )?)?
                    }
                };
                return Ok(Self { hosts: vec![host], region: None, project: None });
            }
            Provider::Bedrock if regions.is_empty() => {
                let profile = credentials.iter().find_map(|credential| match &credential.source {
                    Source::Aws { profile } => profile.as_deref(),
                    _ => None,
                });
                regions.push(region(&needed(
                    "region",
                    "AWS_REGION",
                    AwsProfile::region(profile),
                    "us-east-1",
                )?)?);
            }
            Provider::Vertex => {
                let own = project.or_else(|| first_set(&VERTEX_PROJECT_VARIABLES));
                project = Some(needed("project", "GOOGLE_CLOUD_PROJECT", own, "script")?);
                if regions.is_empty() {
                    regions
                        .push(region(&first_set(&VERTEX_REGION_VARIABLES).unwrap_or("global".to_owned()))?);
                }
            }
            _ => {}
        }
        let hosts = match regions.as_slice() {
            [] => provider.hosts_in(""),
            some => some.iter().flat_map(|region| provider.hosts_in(region)).collect(),
        };
        Ok(Self { hosts, region: regions.into_iter().next(), project })
    }
}

fn region(text: &str) -> Parsed<String> {
    let name = Hostname::parse(text.trim()).filter(|name| !name.as_str().contains('.'));
    name.map(|name| name.to_string())
        .ok_or_else(|| Problem::new(format!("`{text}` is not a region")).help("write it like `eu-west-1`"))
}

/// Azure's portal shows it as a URL, at times with a path.
fn endpoint(text: &str) -> Parsed<String> {
    let name = Hostname::parse(&UrlParts::split(text.trim(), false)?.host);
    name.map(|name| name.to_string()).ok_or_else(|| {
        Problem::new(format!("`{text}` is not an endpoint"))
            .help("write it like `https://shop.openai.azure.com`")
    })
}
