//! Transfers files to and from signed addresses. Such an address is a key, so no error shows it.

use std::fs::File;
use std::io::{self, Seek};
use std::time::Duration;

use reqwest::StatusCode;
use reqwest::blocking::{Client, RequestBuilder, Response};

use super::cause::root_cause;

const TRIES: u32 = 4;
/// What S3 and the stores like it call temporary keys that have run out.
const EXPIRED: [&str; 3] = ["ExpiredToken", "TokenRefreshRequired", "InvalidTokenId"];

#[derive(Debug, thiserror::Error)]
pub(super) enum Failure {
    #[error("the store's keys have expired")]
    Expired,
    /// S3 also says this of a missing object, to those who may not list the bucket.
    #[error("the store answered 403 Forbidden AccessDenied")]
    Denied,
    /// It may go better later.
    #[error("{0}")]
    Passing(String),
    #[error("{0}")]
    Refused(String),
    #[error(transparent)]
    Local(#[from] io::Error),
}

impl From<Failure> for io::Error {
    fn from(failure: Failure) -> Self {
        Self::other(failure.to_string())
    }
}

impl Failure {
    fn of(status: StatusCode, body: &str) -> Self {
        let code =
            body.split_once("<Code>").and_then(|(_, rest)| rest.split_once('<')).map_or("", |(code, _)| code);
        let words = format!("the store answered {status} {code}");
        match (status, code) {
            _ if EXPIRED.contains(&code) => Self::Expired,
            (_, "AccessDenied") => Self::Denied,
            // A conflict is two conditional writes at once.
            (StatusCode::CONFLICT | StatusCode::TOO_MANY_REQUESTS, _) | (_, "RequestTimeout") => {
                Self::Passing(words)
            }
            _ if status.is_server_error() => Self::Passing(words),
            _ => Self::Refused(words),
        }
    }
}

pub(super) struct Transfers(Client);

impl Transfers {
    pub fn new() -> io::Result<Self> {
        let client =
            Client::builder().connect_timeout(Duration::from_secs(10)).timeout(Duration::from_secs(1800));
        let failed =
            |error| io::Error::other(format!("cannot make a client for the store: {}", root_cause(&error)));
        client.build().map(Self).map_err(failed)
    }

    /// Downloads an object, or gives `None` if there is none.
    pub fn get(&self, address: &str) -> Result<Option<File>, Failure> {
        let Some(mut response) = send(Some(StatusCode::NOT_FOUND), || Ok(self.0.get(address)))? else {
            return Ok(None);
        };
        let mut file = tempfile::tempfile()?;
        io::copy(&mut response, &mut file)?;
        file.rewind()?;
        Ok(Some(file))
    }

    pub fn put(&self, address: &str, file: &File) -> Result<(), Failure> {
        let request = || {
            let mut own = file.try_clone()?;
            own.rewind().map(|()| self.0.put(address).body(own))
        };
        send(None, request).map(drop)
    }

    /// Creates an object unless it exists, and says whether this call did so.
    pub fn claim(&self, address: &str) -> Result<bool, Failure> {
        let request = || Ok(self.0.put(address).header("if-none-match", "*").body("claimed\n"));
        send(Some(StatusCode::PRECONDITION_FAILED), request).map(|response| response.is_some())
    }
}

/// Sends a request, a few times if need be, and gives `None` for the status `no`.
fn send(
    no: Option<StatusCode>,
    request: impl Fn() -> io::Result<RequestBuilder>,
) -> Result<Option<Response>, Failure> {
    let mut pauses = (0..TRIES - 1).map(|tried| Duration::from_secs(1 << tried));
    loop {
        let failure = match request()?.send() {
            Ok(response) if response.status().is_success() => return Ok(Some(response)),
            Ok(response) if Some(response.status()) == no => return Ok(None),
            Ok(response) => Failure::of(response.status(), &response.text().unwrap_or_default()),
            Err(error) => {
                Failure::Passing(format!("cannot reach the store: {}", root_cause(&error.without_url())))
            }
        };
        match (failure, pauses.next()) {
            (Failure::Passing(_), Some(pause)) => std::thread::sleep(pause),
            (failure, _) => return Err(failure),
        }
    }
}
