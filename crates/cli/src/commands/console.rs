//! `console`: serves the page on which people watch, approve, review and stop runs.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use clap::{ArgGroup, Args};
use console::{Console, Operator, Roles, TeamSettings};
use control::Home;
use evidence::{Outgoing, Status};
use range::Refusal;
use serde_json::{Value, json};
use url::Url;

use super::review::{self, Reviewed};
use super::stop;
use crate::failure::{Done, Failure};
use crate::flags::Person;
use crate::load::keys::trusted;
use crate::load::{batches, bundles};
use crate::print;
use crate::views::blocked::meaning;
use crate::views::reports;

#[derive(Args)]
pub struct Arguments {
    /// The port on 127.0.0.1 [default: the last one, or any that is free]
    #[arg(long, conflicts_with = "listen")]
    port: Option<u16>,
    /// Your name, for the record [default: $USER]
    #[arg(long = "as", value_name = "NAME", conflicts_with = "listen")]
    name: Option<String>,
    /// Make a new token, so that no address from an earlier start works
    #[arg(long, conflicts_with = "listen")]
    new_token: bool,
    #[command(flatten)]
    team: TeamArguments,
}

#[derive(Args)]
#[command(next_help_heading = "For a team", group(ArgGroup::new("role").multiple(true).requires("listen")))]
struct TeamArguments {
    /// The address and port to listen on, such as 0.0.0.0:8443
    #[arg(long, value_name = "ADDRESS", requires_all = ["oidc", "role"])]
    listen: Option<SocketAddr>,
    /// The OpenID provider at which people sign in. Its secret is taken from PROOFRANGE_OIDC_SECRET
    #[arg(long, value_name = "ISSUER", requires = "listen")]
    oidc: Option<String>,
    /// The console's client id at that provider
    #[arg(long, value_name = "ID", default_value = "proofrange", requires = "listen")]
    client_id: String,
    /// The address that people open. Register it at the provider, followed by /callback [default: https://ADDRESS]
    #[arg(long, requires = "listen")]
    url: Option<Url>,
    /// Its certificate and chain, as PEM. Only behind a proxy on this machine can it do without
    #[arg(long, value_name = "FILE", requires = "listen")]
    tls_cert: Option<PathBuf>,
    /// That certificate's private key, as PEM [default: in the certificate's file]
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// Who may watch: an email address, domain:NAME, group:NAME or sub:ID
    #[arg(long, value_name = "WHO", value_parser = contract::person, group = "role")]
    watch: Vec<String>,
    /// Who may also approve, reject and review
    #[arg(long, value_name = "WHO", value_parser = contract::person, group = "role")]
    approve: Vec<String>,
    /// Who may also stop runs
    #[arg(long, value_name = "WHO", value_parser = contract::person, group = "role")]
    stop: Vec<String>,
}

impl TeamArguments {
    /// `None` if the console is for one operator.
    fn settings(self) -> Result<Option<TeamSettings>, Refusal> {
        let Self { listen: Some(listen), oidc: Some(issuer), client_id, watch, approve, stop, .. } = self
        else {
            return Ok(None);
        };
        let tls = self.tls_cert.map(|file| [file.clone(), self.tls_key.unwrap_or(file)]);
        if tls.is_none() && !(listen.ip().is_loopback() && self.url.is_some()) {
            let help =
                "give --tls-cert and --tls-key, or listen on 127.0.0.1 behind a proxy whose address is --url";
            return Err(Refusal::new("a team's console is served only over HTTPS").help(help));
        }
        let own = Url::parse(&format!("https://{listen}"))
            .ok()
            .filter(|_| !listen.ip().is_unspecified() && listen.port() != 0);
        let url =
            self.url.or(own).filter(|url| url.scheme() == "https" && url.path() == "/").ok_or_else(|| {
                Refusal::new("--url must give the address that people open")
                    .help("write it like https://console.example.test:8443, with no path")
            })?;
        let is_here = |url: &Url| matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]"));
        if !Url::parse(&issuer).is_ok_and(|url| url.scheme() == "https" || is_here(&url)) {
            return Err(Refusal::new("--oidc must start with https://")
                .help("give the provider's issuer, as its own settings spell it"));
        }
        let client_secret = std::env::var(range::CONSOLE_SECRET_VARIABLE)
            .ok()
            .map(|secret| secret.trim().to_owned())
            .filter(|secret| !secret.is_empty());
        Ok(Some(TeamSettings {
            listen,
            url,
            tls,
            issuer,
            client_id,
            client_secret,
            roles: Roles { watch, approve, stop },
        }))
    }
}

/// Does for the console's buttons what `report`, `stop` and `review` do.
struct Commands(Home);

impl Commands {
    fn review(&self, run: &str, person: Person, mark: Option<(u64, bool)>) -> Result<Reviewed, String> {
        let marked = |wanted| {
            mark.iter().filter(|(_, right)| *right == wanted).map(|(seq, _)| seq.to_string()).collect()
        };
        let review = review::Arguments {
            run: run.to_owned(),
            right: marked(true),
            wrong: marked(false),
            raw: None,
            person,
        };
        review::mark(&self.0, &review).map_err(|failure| failure.to_string())
    }
}

impl Operator for Commands {
    fn page(&self, folder: &Path, link: &dyn Fn(&str) -> String) -> Result<String, String> {
        let (home, run) = (&self.0, folder.to_string_lossy());
        let page = || match (batches::named(home, &run), trusted(home, &[])?) {
            (None, trusted) => Ok(reports::of_a_run(home, &bundles::open(home, &run)?, &trusted).0),
            (Some((folder, _)), trusted) => {
                let all = batches::bundles(&folder)?;
                let link = |at: usize| Some(link(all.get(at)?.folder().file_name()?.to_str()?));
                Ok::<_, Failure>(report::compare::Comparison::of(&all, &trusted).page(&all, meaning, &link))
            }
        };
        page().map_err(|failure| failure.to_string())
    }

    fn stop(&self, by: &str, run: Option<&str>) -> Result<Vec<String>, String> {
        let results = stop::stop_runs(&self.0, run, Some(by)).map_err(|failure| failure.to_string())?;
        Ok(results
            .iter()
            .map(|(id, result)| stop::outcome(id, result).unwrap_or_else(|failure| failure.to_string()))
            .collect())
    }

    fn proposals(&self, run: &str, with_texts: bool) -> Result<Value, String> {
        Ok(self.review(run, Person::default(), None)?.as_json(with_texts))
    }

    fn mark(
        &self,
        by: &str,
        run: &str,
        seq: u64,
        is_right: Option<bool>,
        note: Option<String>,
    ) -> Result<Value, String> {
        let as_it_stands = || {
            let Reviewed { proposals, .. } = self.review(run, Person::default(), None)?;
            let own = proposals.iter().find(|one| one.seq == seq).and_then(|one| one.marks.get(by));
            Ok::<_, String>(own.ok_or("a note is kept with a mark, so press Right or Wrong")?.right)
        };
        let mark = (seq, is_right.map_or_else(as_it_stands, Ok)?);
        Ok(self.review(run, Person { name: Some(by.to_owned()), note }, Some(mark))?.as_json(false))
    }

    fn proposal(&self, run: &str, seq: u64) -> Result<Outgoing, String> {
        self.review(run, Person::default(), None)?.outgoing(seq).map_err(|refusal| refusal.message)
    }
}

pub fn run(mut home: Home, Arguments { port, name, new_token, team }: Arguments, json: bool) -> Done {
    let team = team.settings()?;
    home.create()?;
    let (console, advice) = match team {
        Some(settings) => {
            (Console::for_a_team(home.clone(), settings)?, "Your team signs in at this address.")
        }
        None => (
            Console::for_one(home.clone(), port, Person { name, note: None }.name(), new_token)?,
            "Open this address. Whoever has it can approve and stop your runs.",
        ),
    };
    print::say(&format!("{advice} Ctrl-C ends the console; the runs go on."));
    print::out(&if json { json!({ "url": console.address() }).to_string() } else { console.address() });
    console.serve(Box::new(Commands(home)), meaning)?;
    Ok(Status::Yes)
}
