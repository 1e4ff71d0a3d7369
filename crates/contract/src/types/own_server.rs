//! The server that the user's own clients call in place of a model's maker, such as a company's proxy.

use super::{Contract, Model, Provider, Server, UrlParts, first_set};
use crate::dotenv::{self, Entry};

/// What the makers' SDKs and CLIs read.
fn variables(provider: Provider) -> &'static [&'static str] {
    match provider {
        Provider::Anthropic => &["ANTHROPIC_BASE_URL"],
        Provider::OpenAi => &["OPENAI_BASE_URL", "OPENAI_API_BASE"],
        Provider::Gemini => &["GOOGLE_GEMINI_BASE_URL"],
        _ => &[],
    }
}

impl Contract {
    /// The variable that names such a server, and its value, if the contract would pass that server by.
    pub fn own_model_server(&self) -> Option<(&'static str, String)> {
        let names = variables(self.model_at_its_maker()?.provider);
        let (name, url) = names.iter().find_map(|name| Some((*name, first_set(&[name])?)))?;
        self.passes_by(&url).then_some((name, url))
    }

    /// The variable that could name such a server, if none does.
    pub fn unset_server_variable(&self) -> Option<&'static str> {
        let names = variables(self.model.as_ref()?.provider);
        names.first().copied().filter(|_| first_set(names).is_none())
    }

    /// Whether a `.env` file's text names such a server, which the contract would pass by. A CLI may put its own
    /// name before the variable's.
    pub fn passes_by_one_in(&self, env_file: &str) -> bool {
        let names = self.model.as_ref().map_or(&[][..], |model| variables(model.provider));
        let is_one =
            |entry: &Entry<'_>| !entry.is_comment() && names.iter().any(|name| entry.name.ends_with(name));
        let mut servers = dotenv::entries(env_file).filter(is_one).filter_map(|entry| entry.unquoted());
        servers.any(|(_, server)| !server.is_empty() && self.passes_by(server))
    }

    /// Whether the contract would call the maker where the user's client calls `server`, which is a URL or a
    /// provider's name. The user's key and code are then not meant for the maker.
    pub fn passes_by(&self, server: &str) -> bool {
        self.model_at_its_maker().is_some_and(|model| {
            let url = UrlParts::split(server, false);
            server != model.provider.name()
                && !url.is_ok_and(|url| model.hosts.contains(&url.host.to_string()))
        })
    }

    /// Whether the model's maker would get the calls, though the contract does not say where they go.
    pub fn calls_the_maker(&self) -> bool {
        self.model_at_its_maker().is_some()
    }

    /// The model, unless the contract itself says where it is or which key it gets.
    fn model_at_its_maker(&self) -> Option<&Model> {
        let model = self.model.as_ref().filter(|model| matches!(model.server, Server::Provider))?;
        let is_stated = self.upstreams.keys().any(|name| model.hosts.iter().any(|own| own == name.as_str()))
            || self.credentials.iter().any(|own| own.is_the_models && !own.is_implied);
        (!is_stated).then_some(model)
    }
}
