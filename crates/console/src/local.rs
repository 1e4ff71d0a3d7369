//! The door for one operator on loopback.
//!
//! Their token comes in the address's fragment. It outlasts a restart, so the page never sends it: whoever took
//! the port meanwhile would learn it. The page sends a pass in a header, which is the digest of the token, the
//! port and a value that is new at each start. A cookie would go to every other port of this machine too.

use std::net::{Ipv4Addr, TcpListener};
use std::{fs, io};

use control::Home;
use evidence::digest;
use hyper::header::{AUTHORIZATION, HOST};
use hyper::http::request::Parts;

use crate::reply::header;
use crate::secret::{self, is_secret};
use crate::visitor::Visitor;

pub(crate) struct Local {
    name: String,
    port: u16,
    token: String,
    pub start: String,
}

impl Local {
    /// With no `port`, it takes the one that it had last, or else any that is free.
    pub fn open(
        home: &Home,
        port: Option<u16>,
        name: String,
        renews: bool,
    ) -> io::Result<(Self, TcpListener)> {
        let [port_file, token_file] = ["port", "token"].map(|name| home.console().join(name));
        let bind = |port| TcpListener::bind((Ipv4Addr::LOCALHOST, port));
        let last = || bind(fs::read_to_string(&port_file).ok()?.parse().ok()?).ok();
        let listener = match port {
            Some(port) => bind(port)
                .map_err(|error| io::Error::other(format!("cannot listen on port {port}: {error}")))?,
            None => last().map_or_else(|| bind(0), Ok)?,
        };
        let kept = fs::read_to_string(&token_file).ok().filter(|token| token.len() == 64 && !renews);
        let (port, token) = (listener.local_addr()?.port(), kept.map_or_else(secret::random, Ok)?);
        secret::store(&port_file, &port.to_string())?;
        secret::store(&token_file, &token)?;
        Ok((Self { name, port, token, start: secret::random()? }, listener))
    }

    pub fn address(&self) -> String {
        format!("http://127.0.0.1:{}/#{}", self.port, self.token)
    }

    /// The origin of its own page, if the request has come under one of the console's own names.
    pub fn origin(&self, head: &Parts) -> Option<String> {
        let host = header(head, HOST)?;
        ["127.0.0.1", "localhost"]
            .iter()
            .any(|name| host == format!("{name}:{}", self.port))
            .then(|| format!("http://{host}"))
    }

    /// A secret that opens one run's report, and nothing else.
    pub fn ticket(&self, run: &str) -> String {
        digest(format!("report {run} {}", self.token).as_bytes())
    }

    pub fn admit(&self, head: &Parts) -> Option<Visitor> {
        let pass = digest(format!("{} {} {}", self.start, self.port, self.token).as_bytes());
        let has_the_pass = is_secret(header(head, AUTHORIZATION)?.strip_prefix("Bearer ")?, &pass);
        has_the_pass.then(|| Visitor {
            name: self.name.clone(),
            signed_in: None,
            may_approve: true,
            may_stop: true,
        })
    }
}
