//! The S3 store. Only this process has its keys; a pod gets signed addresses for its own three objects.

use std::fs::File;
use std::io::{self, Seek};
use std::time::Duration;

use contract::Kubernetes;
use range::Refusal;
use reqwest::StatusCode;
use reqwest::blocking::{Client, RequestBuilder, Response};
use rusty_s3::{Bucket, Credentials, S3Action, UrlStyle};

use super::cause::root_cause;

/// The longest that S3 honours a signature.
pub(super) const LONGEST_SIGNATURE: Duration = Duration::from_secs(7 * 24 * 3600);
const TRIES: u32 = 4;

/// Signs addresses in the bucket, which this process and the pods may reach by different URLs.
pub(super) struct Store {
    ours: Bucket,
    pods: Bucket,
    credentials: Credentials,
    prefix: String,
}

/// An object, and what its holder may do with it.
#[derive(Clone, Copy)]
pub(super) enum Grant<'a> {
    Get(&'a str),
    Put(&'a str),
    /// It may be put only if there is none yet.
    Claim(&'a str),
}

impl Store {
    pub fn open(settings: &Kubernetes, label: &str) -> Result<Self, Refusal> {
        let variable = |names: &[&str]| {
            names.iter().find_map(|name| std::env::var(name).ok().filter(|value| !value.is_empty()))
        };
        let credentials = Credentials::from_env().ok_or_else(|| {
            Refusal::new("the store needs AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")
                .help("on AWS: eval \"$(aws configure export-credentials --format env)\"")
        })?;
        let region = variable(&["AWS_REGION", "AWS_DEFAULT_REGION"]).unwrap_or("us-east-1".to_owned());
        let ours = variable(&["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"])
            .unwrap_or(format!("https://s3.{region}.amazonaws.com"));
        let bucket = |address: &String| {
            let bad = |cause: &dyn std::fmt::Display| {
                Refusal::new(format!("`{address}` is no address of a store: {cause}"))
            };
            let url = address.parse().map_err(|error| bad(&error))?;
            Bucket::new(url, UrlStyle::Path, settings.bucket.clone(), region.clone())
                .map_err(|error| bad(&error))
        };
        let (pods, prefix) =
            (bucket(settings.store_url.as_ref().unwrap_or(&ours))?, format!("{}{label}/", settings.prefix));
        Ok(Self { ours: bucket(&ours)?, pods, credentials, prefix })
    }

    pub fn for_us(&self, grant: Grant<'_>) -> String {
        self.sign(&self.ours, grant, Duration::from_secs(3600))
    }

    pub fn for_a_pod(&self, grant: Grant<'_>, lasts: Duration) -> String {
        self.sign(&self.pods, grant, lasts.min(LONGEST_SIGNATURE))
    }

    fn sign(&self, bucket: &Bucket, grant: Grant<'_>, lasts: Duration) -> String {
        let (Grant::Get(name) | Grant::Put(name) | Grant::Claim(name)) = grant;
        let (object, keys) = (format!("{}{name}", self.prefix), Some(&self.credentials));
        let mut put = bucket.put_object(keys, &object);
        match grant {
            Grant::Get(_) => return bucket.get_object(keys, &object).sign(lasts).into(),
            Grant::Put(_) => {}
            Grant::Claim(_) => put.headers_mut().insert("if-none-match", "*"),
        }
        put.sign(lasts).into()
    }
}

/// Transfers files to and from signed addresses.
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
    pub fn get(&self, address: &str) -> io::Result<Option<File>> {
        let Some(mut response) = send(StatusCode::NOT_FOUND, TRIES, || Ok(self.0.get(address)))? else {
            return Ok(None);
        };
        let mut file = tempfile::tempfile()?;
        io::copy(&mut response, &mut file)?;
        file.rewind().map(|()| Some(file))
    }

    pub fn put(&self, address: &str, file: &File) -> io::Result<()> {
        let request = || {
            let mut own = file.try_clone()?;
            own.rewind().map(|()| self.0.put(address).body(own))
        };
        send(StatusCode::CONTINUE, TRIES, request).map(drop)
    }

    /// Creates an object unless it exists, and says whether this call did so.
    pub fn claim(&self, address: &str) -> io::Result<bool> {
        let request = || Ok(self.0.put(address).header("if-none-match", "*").body("claimed\n"));
        send(StatusCode::PRECONDITION_FAILED, TRIES, request).map(|response| response.is_some())
    }
}

/// Sends a request up to `tries` times, and gives `None` for the status `no`. A signed address is a key, so
/// no error shows it.
fn send(
    no: StatusCode,
    tries: u32,
    request: impl Fn() -> io::Result<RequestBuilder>,
) -> io::Result<Option<Response>> {
    let (cause, may_pass) = match request()?.send() {
        Ok(response) if response.status().is_success() => return Ok(Some(response)),
        Ok(response) if response.status() == no => return Ok(None),
        Ok(response) => {
            let (status, text) = (response.status(), response.text().unwrap_or_default());
            let code = text
                .split_once("<Code>")
                .and_then(|(_, rest)| rest.split_once('<'))
                .map_or("", |(code, _)| code);
            (
                format!("the store answered {status} {code}"),
                !status.is_client_error() || status == StatusCode::TOO_MANY_REQUESTS,
            )
        }
        Err(error) => (format!("cannot reach the store: {}", root_cause(&error.without_url())), true),
    };
    if tries <= 1 || !may_pass {
        return Err(io::Error::other(cause));
    }
    std::thread::sleep(Duration::from_secs(1 << (TRIES - tries)));
    send(no, tries - 1, request)
}
