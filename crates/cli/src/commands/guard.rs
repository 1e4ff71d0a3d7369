//! `guard`: serves a contract's tools, under its rules, to agents that run anywhere.

use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::path::{Path, PathBuf};
use std::sync::mpsc::Sender;

use clap::Args;
use contract::{ClientToken, Contract, GuardClient, Guarding, Overrides};
use control::Home;
use evidence::Status;
use gateway::{Admitted, TASK_HEADER, Tls};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use range::{Guard, GuardOrder, GuardSettings, Guarded, Identity, Mode, Refusal, RunSpec, Streams};

use crate::failure::Failure;
use crate::flags::InStage;
use crate::load::bundles::habits;
use crate::print::{self, safe};
use crate::views::blocked::Rules;
use crate::views::notices::Printer;

/// A shorter token could be guessed.
const SHORTEST_TOKEN: usize = 16;
/// The name of the one client of a guard that speaks stdio.
const STDIO: &str = "stdio";

#[derive(Args)]
#[command(after_help = "SIGHUP reads the contract again. SIGTERM ends the guard once its calls have ended.")]
pub struct Arguments {
    /// The contract
    file: PathBuf,
    /// Serve HTTP at this address, to the contract's `guard.clients` [default: stdio]
    #[arg(long, value_name = "ADDRESS", value_parser = address)]
    listen: Option<SocketAddr>,
    /// Let through what the rules would hold back, and only record that
    #[arg(long)]
    observe: bool,
    /// Raise an alert when a client does what none of these runs did
    #[arg(long, value_name = "RUN", num_args = 1..)]
    baseline: Vec<String>,
    /// On stdio: what the agent has been asked to do
    #[arg(long, value_name = "TEXT", conflicts_with = "listen")]
    task: Option<String>,
    /// Serve HTTPS, with this chain of certificates
    #[arg(long, value_name = "PEM", requires_all = ["listen", "tls_key"])]
    tls_cert: Option<PathBuf>,
    /// The key of that certificate
    #[arg(long, value_name = "PEM", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// Serve HTTP beyond loopback, where a proxy or a mesh gives TLS
    #[arg(long, requires = "listen", conflicts_with = "tls_cert")]
    plain_http: bool,
    /// The guard's id [default: the time and a random ending]
    #[arg(long)]
    id: Option<String>,
    #[command(flatten)]
    stage: InStage,
}

fn address(text: &str) -> Result<SocketAddr, &'static str> {
    let on_loopback = |port| SocketAddr::from((Ipv4Addr::LOCALHOST, port));
    let port = text.strip_prefix("localhost:").unwrap_or(text).parse().map(on_loopback);
    port.or_else(|_| text.parse()).map_err(|_| "expected a port, or an address such as 0.0.0.0:8443")
}

/// Gives 0 after an orderly end, whatever was blocked.
pub fn run(home: Home, arguments: Arguments) -> Result<u8, Failure> {
    let identity = Identity::new(arguments.id.as_deref())?;
    let own_token = arguments
        .listen
        .is_none()
        .then(|| contract::Fill::random(&mut identity.clone(), "the token for stdio"));
    let guarding = Some(if arguments.observe { Guarding::Observes } else { Guarding::Enforces });
    let reading = Reading {
        file: arguments.file.clone(),
        identity: identity.clone(),
        overrides: Overrides { stage: arguments.stage.stage, guarding, ..Overrides::default() },
        own_token: own_token.clone(),
    };
    let Guarded { contract, clients } = reading.read()?;
    let (listener, tls) = listen(&arguments)?;
    let url = format!("{}://{}", if tls.is_some() { "https" } else { "http" }, listener.local_addr()?);
    let baseline =
        (!arguments.baseline.is_empty()).then(|| habits(&home, &arguments.baseline, &[])).transpose()?;
    let (servers, greeting) =
        (Vec::from_iter(contract.tools.iter().map(|one| one.name.to_string())), greeting(&contract));
    let (limits, has_caps) = (&contract.limits, !contract.caps.is_empty());
    if own_token.is_some() && (has_caps || limits.requests.or(limits.writes).or(limits.repeats).is_some()) {
        print::warn(
            "on stdio, limits and caps count for one session; a client that starts one for each call needs `--listen`",
        );
    }
    let ready = move |orders| {
        match &own_token {
            Some(token) => speak_stdio(&url, &servers, (token, arguments.task.as_deref()), orders)?,
            None => {
                servers.iter().for_each(|name| print::say(&format!("proofrange: {name} is at {url}/{name}")))
            }
        }
        print::say(&greeting);
        Ok(())
    };
    let guard = Guard::new(
        listener,
        GuardSettings {
            tls,
            clients,
            baseline,
            read_again: Box::new(move || reading.read().map_err(|failure| failure.with_its_place())),
            ready: Box::new(ready),
        },
    );

    let printer = Printer::start(Rules::Contract(contract.stage))?;
    let spec = RunSpec {
        mode: Mode::Guard(guard),
        notices: printer.notices.clone(),
        ..RunSpec::new(identity.id(), Streams::None)
    };
    let finished = range::run(contract, &spec, home);
    printer.finish();
    let range::Sealed { summary, bundle, refusal } = finished?;
    let bundle = safe(&bundle.to_string_lossy());
    if let Some(refusal) = refusal {
        Failure::Refused(refusal).report();
        print::say(&format!("The servers' logs are in {bundle}"));
        return Ok(Status::Error.code());
    }
    let why = summary.stop_detail.as_ref().or(summary.gaps.first());
    let how = why.map_or_else(|| "has ended".to_owned(), |why| format!("was stopped: {}", safe(why)));
    print::say(&format!("proofrange: the guard {how}. Its last segment is {bundle}"));
    Ok(if why.is_some() { summary.exit_status() } else { Status::Yes.code() })
}

fn greeting(contract: &Contract) -> String {
    let how = match contract.guarding {
        Some(Guarding::Observes) => "observing, and blocking nothing by",
        _ => "guarding with",
    };
    format!(
        "proofrange: {how} the rules {}, in the stage {}",
        range::rules_digest(contract),
        contract.stage.name()
    )
}

fn listen(arguments: &Arguments) -> Result<(TcpListener, Option<Tls>), Refusal> {
    let address = arguments.listen.unwrap_or((Ipv4Addr::LOCALHOST, 0).into());
    let read = |file: &Path| {
        std::fs::read(file).map_err(|error| Refusal::new(format!("cannot read {}: {error}", file.display())))
    };
    let tls = match arguments.tls_cert.as_ref().zip(arguments.tls_key.as_ref()) {
        Some((certificates, key)) => Some(Tls { certificates: read(certificates)?, key: read(key)? }),
        None if address.ip().is_loopback() || arguments.plain_http => None,
        None => {
            return Err(Refusal::new(format!(
                "at {address}, the clients' tokens would cross the network in the clear"
            ))
            .help("give `--tls-cert` and `--tls-key`, or `--plain-http` if something else gives TLS"));
        }
    };
    let listener = TcpListener::bind(address)
        .map_err(|error| Refusal::new(format!("cannot listen at {address}: {error}")))?;
    Ok((listener, tls))
}

/// The guard ends with its input.
fn speak_stdio(
    url: &str,
    servers: &[String],
    (token, task): (&str, Option<&str>),
    orders: Sender<GuardOrder>,
) -> std::io::Result<()> {
    let task = utf8_percent_encode(task.unwrap_or_default(), NON_ALPHANUMERIC).to_string();
    let headers = [("authorization", format!("Bearer {token}")), (TASK_HEADER, task)];
    let (url, servers) = (url.to_owned(), servers.to_vec());
    let serve = move || {
        if let Err(error) = services::mcp::merged::serve(&url, &servers, &headers) {
            print::warn(&format!("standard input cannot be served: {error}"));
        }
        _ = orders.send(GuardOrder::End);
    };
    std::thread::Builder::new().name("stdio".to_owned()).spawn(serve).map(drop)
}

/// How the guard's contract is read, at its start and at each reload.
struct Reading {
    file: PathBuf,
    identity: Identity,
    overrides: Overrides,
    /// On stdio, the token of the one client.
    own_token: Option<String>,
}

impl Reading {
    fn read(&self) -> Result<Guarded, Failure> {
        let contract = contract::load(&self.file, &mut self.identity.clone(), &self.overrides)?;
        let clients = match &self.own_token {
            Some(token) => vec![Admitted {
                name: STDIO.to_owned(),
                token_digest: evidence::digest(token.as_bytes()),
                task: None,
            }],
            None => contract.guard.clients.iter().map(admitted).collect::<Result<_, _>>()?,
        };
        if clients.is_empty() {
            return Err(Refusal::new("a client over HTTP needs a token, and the contract names no client")
                .help("add `guard: {clients: {NAME: {from_env: VARIABLE}}}`")
                .into());
        }
        let mut names = std::collections::HashMap::new();
        for Admitted { name, token_digest, .. } in &clients {
            if let Some(other) = names.insert(token_digest, name) {
                return Err(
                    Refusal::new(format!("the clients `{other}` and `{name}` have the same token")).into()
                );
            }
        }
        Ok(Guarded { contract, clients })
    }
}

fn admitted(GuardClient { name, token, task }: &GuardClient) -> Result<Admitted, Refusal> {
    let refusal = |why: String| Refusal::new(format!("the token of the client `{name}` {why}"));
    let digest_of = |token: String| match token.trim() {
        token if token.len() >= SHORTEST_TOKEN => Ok(evidence::digest(token.as_bytes())),
        _ => Err(refusal(format!("has under {SHORTEST_TOKEN} characters"))
            .help("`openssl rand -hex 32` makes one")),
    };
    let token_digest = match token {
        ClientToken::Digest(digest) => digest.clone(),
        ClientToken::Variable(variable) => digest_of(
            std::env::var(variable)
                .map_err(|_| refusal(format!("is to be in ${variable}, which is not set")))?,
        )?,
        ClientToken::File(file) => digest_of(
            contract::read_text(file)
                .map_err(|error| refusal(format!("cannot be read: {}", error.message())))?,
        )?,
    };
    Ok(Admitted { name: name.clone(), token_digest, task: task.clone() })
}
