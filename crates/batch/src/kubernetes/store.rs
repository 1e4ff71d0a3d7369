//! The S3 store. Only this process has its keys; a pod gets signed addresses for its own three objects.

use std::fs::File;
use std::time::Duration;

use contract::Kubernetes;
use range::Refusal;
use rusty_s3::{Bucket, Credentials, S3Action, UrlStyle};
use serde::{Deserialize, Serialize};

use super::transfers::{Failure, Transfers};

/// The longest that S3 honours a signature.
const LONGEST_SIGNATURE: Duration = Duration::from_secs(7 * 24 * 3600);
/// An object that is always there. While it can be read, a result that is denied is only missing.
const PROBE: &str = "results/probe";

/// The bucket, which this process and the pods may reach by different URLs.
pub(super) struct Store {
    ours: Bucket,
    pods: Bucket,
    credentials: Credentials,
    prefix: String,
    transfers: Transfers,
}

/// What a pod may do in the store. They last no longer than the keys that signed them.
#[derive(Serialize, Deserialize)]
pub(super) struct Addresses {
    pub inputs: String,
    pub claim: String,
    pub results: String,
}

/// An object, and what its holder may do with it.
#[derive(Clone, Copy)]
enum Grant<'a> {
    Get(&'a str),
    Put(&'a str),
    /// It may be put only if there is none yet.
    Claim(&'a str),
}

fn credentials() -> Result<Credentials, String> {
    let keys = range::aws_keys(None)?;
    Ok(match keys.session_token {
        Some(token) => Credentials::new_with_token(keys.id, keys.secret, token),
        None => Credentials::new(keys.id, keys.secret),
    })
}

fn inputs(digest: &str) -> String {
    format!("inputs/{digest}.tar.gz")
}

fn claim(id: &str) -> String {
    format!("claims/{id}")
}

fn results(id: &str) -> String {
    format!("results/{id}.tar")
}

impl Store {
    /// Fails unless the keys can both write and read.
    pub fn open(settings: &Kubernetes, label: &str) -> Result<Self, Refusal> {
        let credentials =
            credentials().map_err(|why| Refusal::new(format!("the store needs keys: {why}")))?;
        let region = contract::AwsProfile::region(None).unwrap_or("us-east-1".to_owned());
        let ours = contract::first_set(&["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"])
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
        let store = Self { ours: bucket(&ours)?, pods, credentials, prefix, transfers: Transfers::new()? };
        let written = store.transfers.put(&store.for_us(Grant::Put(PROBE)), &tempfile::tempfile()?);
        written.and_then(|()| store.probe()).map_err(|failure| Refusal::new(failure.to_string()))?;
        Ok(store)
    }

    /// Whether the store answers, and takes the keys.
    pub fn probe(&self) -> Result<(), Failure> {
        self.transfers.get(&self.for_us(Grant::Get(PROBE))).map(drop)
    }

    /// Reads the keys again, and says whether they have changed.
    pub fn renew(&mut self) -> Result<bool, String> {
        let now = credentials()?;
        Ok(std::mem::replace(&mut self.credentials, now) != self.credentials)
    }

    pub fn put_inputs(&self, digest: &str, file: &File) -> Result<(), Failure> {
        self.transfers.put(&self.for_us(Grant::Put(&inputs(digest))), file)
    }

    fn get(&self, name: &str) -> Result<Option<File>, Failure> {
        match self.transfers.get(&self.for_us(Grant::Get(name))) {
            Err(Failure::Denied) => self.probe().map(|()| None),
            other => other,
        }
    }

    pub fn results(&self, id: &str) -> Result<Option<File>, Failure> {
        self.get(&results(id))
    }

    /// Whether a pod has started this run. If none has, none ever will.
    pub fn was_claimed(&self, id: &str) -> Result<bool, Failure> {
        Ok(self.get(&claim(id))?.is_some()
            || !self.transfers.claim(&self.for_us(Grant::Claim(&claim(id))))?)
    }

    pub fn addresses(&self, id: &str, digest: &str, lasts: Duration) -> Addresses {
        let sign = |grant: Grant<'_>| self.sign(&self.pods, grant, lasts.min(LONGEST_SIGNATURE));
        Addresses {
            inputs: sign(Grant::Get(&inputs(digest))),
            claim: sign(Grant::Claim(&claim(id))),
            results: sign(Grant::Put(&results(id))),
        }
    }

    fn for_us(&self, grant: Grant<'_>) -> String {
        self.sign(&self.ours, grant, Duration::from_secs(3600))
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
