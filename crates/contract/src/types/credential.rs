//! A secret that stays at the gateway.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::command::Command;
use super::oversight::Hook;
use super::rule::Rule;
use super::url::Url;

/// The name of the credential that a model at Vertex implies.
pub const GOOGLES_CREDENTIAL: &str = "PROOFRANGE_GOOGLE";

/// One entry of `credentials`, or the model's key.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Credential {
    /// The variable that holds its placeholder.
    pub name: String,
    /// Where the secret is read from.
    pub source: Source,
    /// The secret is not sent as it is, but gets access tokens.
    pub oauth: Option<OAuth>,
    /// The hosts that are given the placeholder.
    pub holders: Vec<String>,
    /// The requests that it may go with.
    pub scope: Vec<Rule>,
    /// The scope in words, for the client that strays from it.
    pub scope_text: String,
    /// Where else than in a header or the query it is swapped.
    pub places: Places,
    /// How its placeholder starts, if not as its secret does.
    pub prefix: Option<String>,
    /// How long it works, from the start of the run.
    pub expires: Option<Duration>,
    /// It is the model's key, and so is used in every stage.
    pub is_the_models: bool,
    /// No entry declares it: it follows from `model`.
    pub is_implied: bool,
    /// Each use waits for an approval.
    pub asks: bool,
    /// How it is shown, before a live run, that it can only read.
    pub read_only: Option<ReadOnly>,
    /// Who issued it, for the receipt.
    pub issuer: Option<String>,
    /// Who revokes it, for the receipt.
    pub revoked_by: Option<String>,
    /// The command that revokes it when the run is stopped.
    pub revoke: Option<Hook>,
}

/// Two requests, of which the credential's issuer must take the first and refuse the second.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ReadOnly {
    /// A GET. Without it, a key that is simply wrong would pass.
    pub reads: Url,
    /// The method and the URL of a write that does no harm if it is taken.
    pub refuses: (String, Url),
    /// The write's body.
    pub body: String,
    /// The headers of both. `${NAME}` stands for the secret.
    pub headers: BTreeMap<String, String>,
    /// What the refusal holds, if the issuer does not answer 401 or 403.
    pub says: Option<String>,
}

/// The places for a secret that only some APIs have.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Places {
    /// The URL's path.
    pub path: bool,
    /// Fields of a form or of a JSON object. In JSON, a dot leads into an inner object.
    pub fields: Vec<String>,
}

/// How the gateway gets access tokens with a secret.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OAuth {
    /// The token endpoint.
    pub token_url: Url,
    /// The client's id, if not the file's own.
    pub client_id: Option<String>,
    /// What a token is asked for. With none, that is what the clients ask for.
    pub scopes: Vec<String>,
    /// The kind of grant.
    pub flow: Flow,
}

/// What the secret is, with which tokens are got. `at` is where in a holder's home folder its copy of the file goes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Flow {
    /// A file with a refresh token in it.
    Refresh {
        #[serde(with = "super::serialized::path")]
        at: PathBuf,
    },
    /// The key file of a service account of Google's, which acts for the user `subject`, or for itself.
    ServiceAccount {
        #[serde(with = "super::serialized::path")]
        at: PathBuf,
        subject: Option<String>,
    },
    /// A client's own secret.
    Client,
}

impl OAuth {
    /// Where in a holder's home folder its copy of the file goes, with placeholders in it.
    pub fn copy_at(&self) -> Option<&Path> {
        match &self.flow {
            Flow::Refresh { at } | Flow::ServiceAccount { at, .. } => Some(at),
            Flow::Client => None,
        }
    }
}

/// Where a secret is on the operator's machine.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Source {
    /// The first of these variables that is set. With `optional`, none need be.
    Env { names: Vec<String>, optional: bool },
    /// The text of this file.
    File(#[serde(with = "super::serialized::path")] PathBuf),
    /// What this command prints when it runs in `folder`.
    Command {
        command: Command,
        #[serde(with = "super::serialized::path")]
        folder: PathBuf,
    },
    /// The keys in AWS's usual variables, or those of a profile. The gateway signs with them.
    Aws { profile: Option<String> },
    /// A key for git over SSH. With no `file`, the keys that the user's own `ssh` would try.
    Ssh { file: Option<String>, known_hosts: Option<String> },
}
