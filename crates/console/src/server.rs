//! Listens, and lets each request through the console's door.

use std::convert::Infallible;
use std::io;
use std::net::TcpListener;
use std::sync::Arc;
use std::time::Duration;

use control::Home;
use http_body_util::{BodyExt, Limited};
use hyper::Method;
use hyper::header::ORIGIN;
use hyper::http::request::Parts;
use report::Meaning;
use serde_json::json;
use tokio_rustls::TlsAcceptor;

use crate::api::{Api, Asked};
use crate::local::Local;
use crate::operator::Operator;
use crate::reply::{self, Reply, header, refusal};
use crate::secret::is_secret;
use crate::team::{self, Team, TeamSettings};
use crate::visitor::Visitor;

const MAX_BODY: usize = 64 << 10;
const IDLE_TIMEOUT: Duration = Duration::from_secs(30);
/// A report gets an origin of its own, so that it can do nothing in the name of its reader.
const SANDBOX: &str = "sandbox allow-scripts allow-modals";
const SCRIPT: &str = concat!(
    include_str!("../assets/calls.js"),
    include_str!("../assets/controls.js"),
    include_str!("../assets/steady.js"),
    include_str!("../assets/requests.js"),
    include_str!("../assets/groups.js"),
    include_str!("../assets/approvals.js"),
    include_str!("../assets/proposals.js"),
    include_str!("../assets/runs.js"),
    include_str!("../assets/past.js"),
    include_str!("../assets/keys.js"),
    include_str!("../assets/main.js"),
);

enum Door {
    Local(Local),
    Team(Box<Team>),
}

struct App {
    door: Door,
    api: Api,
}

/// A console that is listening, and has yet to serve.
pub struct Console {
    listener: TcpListener,
    tls: Option<TlsAcceptor>,
    door: Door,
    home: Home,
}

fn front_page() -> Reply {
    let (markup, style) = (include_str!("../assets/console.html"), include_str!("../assets/console.css"));
    reply::page(
        200,
        "",
        report::app("Proofrange console", markup, style, &[report::DOM_SCRIPT, SCRIPT].concat()),
    )
}

impl App {
    fn link(&self, run: &str) -> String {
        match &self.door {
            Door::Local(local) => format!("/report/{run}/{}", local.ticket(run)),
            Door::Team(_) => format!("/report/{run}"),
        }
    }

    fn report(&self, run: &str) -> Reply {
        let page = self.api.page(run, &|run| self.link(run));
        page.map_or_else(|why| refusal(404, &why), |page| reply::page(200, SANDBOX, page))
    }

    fn call(&self, visitor: &Visitor, head: &Parts, path: &[&str], body: &[u8]) -> Reply {
        let ["api", path @ ..] = path else { return refusal(404, "there is no such page") };
        let body = serde_json::from_slice(body).unwrap_or_default();
        self.api.call(&Asked { visitor, head, body, link: &|run| self.link(run) }, path)
    }

    fn respond(&self, head: &Parts, body: &[u8]) -> Reply {
        let own = match &self.door {
            Door::Local(local) => local.origin(head),
            Door::Team(team) => Some(team.origin.clone()),
        };
        let Some(own) = own else { return refusal(403, "the console answers only under its own address") };
        if header(head, ORIGIN).map_or(head.method != Method::GET, |origin| origin != own) {
            return refusal(403, "the console answers only its own page");
        }
        let path: Vec<&str> = head.uri.path().split('/').skip(1).collect();
        match &self.door {
            Door::Local(local) => match (&head.method, path.as_slice(), local.admit(head)) {
                (&Method::GET, [""], _) => front_page(),
                (&Method::GET, ["api", "start"], _) => reply::data(200, &json!(local.start)),
                (&Method::GET, ["report", run, ticket], _) if is_secret(ticket, &local.ticket(run)) => {
                    self.report(run)
                }
                (_, _, None) => refusal(401, "open the address that `proofrange console` printed"),
                (_, _, Some(visitor)) => self.call(&visitor, head, &path, body),
            },
            Door::Team(team) => match (&head.method, path.as_slice(), team.admit(head)) {
                (&Method::GET, ["callback"], _) => team.take_back(head),
                (&Method::GET, ["sign-in"], _) => team.send_to_sign_in("/", true),
                (&Method::GET, [""] | ["report", _], None) => {
                    team.send_to_sign_in(head.uri.path_and_query().map_or("/", |own| own.as_str()), false)
                }
                (_, _, None) => refusal(401, "you are not signed in"),
                (&Method::GET, [""], _) => front_page(),
                (&Method::GET, ["api", "start"], _) => reply::data(200, &json!(null)),
                (&Method::GET, ["report", run], _) => self.report(run),
                (&Method::POST, ["api", "sign-out"], _) => team.sign_out(head),
                (_, _, Some(visitor)) => self.call(&visitor, head, &path, body),
            },
        }
    }
}

impl Console {
    /// Listens on loopback for the operator of this `name`. With `renews`, the address of earlier starts is void.
    pub fn for_one(home: Home, port: Option<u16>, name: String, renews: bool) -> io::Result<Self> {
        let (local, listener) = Local::open(&home, port, name, renews)?;
        Ok(Self { listener, tls: None, door: Door::Local(local), home })
    }

    /// Listens for people who sign in. It fails if their provider cannot be reached.
    pub fn for_a_team(home: Home, settings: TeamSettings) -> io::Result<Self> {
        let tls =
            settings.tls.as_ref().map(|[certificates, key]| team::acceptor(certificates, key)).transpose()?;
        let taken = |error| io::Error::other(format!("cannot listen on {}: {error}", settings.listen));
        let listener = TcpListener::bind(settings.listen).map_err(taken)?;
        Ok(Self { listener, tls, door: Door::Team(Team::open(&home, settings)?.into()), home })
    }

    /// The address to open. That of one operator holds their token.
    pub fn address(&self) -> String {
        match &self.door {
            Door::Local(local) => local.address(),
            Door::Team(team) => format!("{}/", team.origin),
        }
    }

    /// Serves requests until the process ends.
    pub fn serve(self, operator: Box<dyn Operator>, meaning: Meaning) -> io::Result<()> {
        let app = Arc::new(App { door: self.door, api: Api::new(self.home, operator, meaning)? });
        services::serve_http(self.listener, self.tls, Some(IDLE_TIMEOUT), move |request| {
            let (app, (head, body)) = (app.clone(), request.into_parts());
            async move {
                let Ok(Ok(body)) =
                    tokio::time::timeout(IDLE_TIMEOUT, Limited::new(body, MAX_BODY).collect()).await
                else {
                    return Ok(refusal(413, "the request is too large, or too slow"));
                };
                // Each has a thread, so that no slow report holds up a stop.
                let answer = tokio::task::spawn_blocking(move || app.respond(&head, &body.to_bytes()));
                Ok::<_, Infallible>(answer.await.unwrap_or_else(|_| refusal(500, "the console failed")))
            }
        })
    }
}
