//! The authorisation code flow with PKCE, against the team's OpenID provider.

use std::error::Error;
use std::io;
use std::time::Duration;

use evidence::SignedIn;
use openidconnect::core::{
    CoreAuthPrompt, CoreAuthenticationFlow, CoreClient, CoreClientAuthMethod, CoreGenderClaim,
    CoreJweContentEncryptionAlgorithm, CoreJwsSigningAlgorithm, CoreProviderMetadata,
};
use openidconnect::{
    AdditionalClaims, AuthType, AuthorizationCode, ClientId, ClientSecret, CsrfToken, EndpointMaybeSet,
    EndpointNotSet, EndpointSet, HttpRequest, HttpResponse, IdToken, IssuerUrl, Nonce, OAuth2TokenResponse,
    PkceCodeChallenge, PkceCodeVerifier, RedirectUrl, Scope, SyncHttpClient, TokenResponse, UserInfoClaims,
};
use serde::{Deserialize, Serialize};
use serde_json::Value;

const TIMEOUT: Duration = Duration::from_secs(15);

type Client = CoreClient<
    EndpointSet,
    EndpointNotSet,
    EndpointNotSet,
    EndpointNotSet,
    EndpointMaybeSet,
    EndpointMaybeSet,
>;
type Failure = Box<dyn Error>;

/// The claims that put a person in groups. Providers give each as a list, or as one name.
#[derive(Debug, Serialize, Deserialize)]
struct Groups {
    #[serde(default)]
    groups: Value,
    #[serde(default)]
    roles: Value,
}

impl AdditionalClaims for Groups {}

impl Groups {
    fn names(&self) -> impl Iterator<Item = String> {
        let all = [&self.groups, &self.roles].into_iter();
        let each = all.flat_map(|claim| claim.as_array().map_or(std::slice::from_ref(claim), Vec::as_slice));
        each.filter_map(|name| Some(name.as_str()?.to_owned()))
    }
}

struct Http(reqwest::blocking::Client);

impl SyncHttpClient for Http {
    type Error = io::Error;

    fn call(&self, request: HttpRequest) -> io::Result<HttpResponse> {
        let send = || {
            let answer = self.0.execute(request.try_into()?)?;
            let mut response = HttpResponse::default();
            (*response.status_mut(), *response.headers_mut()) = (answer.status(), answer.headers().clone());
            *response.body_mut() = answer.bytes()?.into();
            Ok(response)
        };
        send().map_err(services::with_causes)
    }
}

/// What the person's browser keeps while they are at the provider.
pub(super) struct Attempt {
    pub state: String,
    pub nonce: String,
    pub verifier: String,
}

pub(super) struct Provider {
    http: Http,
    /// As it was when the console started.
    metadata: CoreProviderMetadata,
    id: ClientId,
    secret: Option<ClientSecret>,
    callback: RedirectUrl,
}

impl Provider {
    pub fn discover(
        issuer: &str,
        id: String,
        secret: Option<String>,
        callback: String,
    ) -> Result<Self, Failure> {
        let client =
            reqwest::blocking::Client::builder().timeout(TIMEOUT).redirect(reqwest::redirect::Policy::none());
        let http = Http(client.build()?);
        let metadata = CoreProviderMetadata::discover(&IssuerUrl::new(issuer.to_owned())?, &http)?;
        let (id, secret) = (ClientId::new(id), secret.map(ClientSecret::new));
        Ok(Self { http, metadata, id, secret, callback: RedirectUrl::new(callback)? })
    }

    pub fn issuer(&self) -> &str {
        self.metadata.issuer()
    }

    fn client(&self, metadata: CoreProviderMetadata) -> Client {
        let methods = metadata.token_endpoint_auth_methods_supported();
        let takes_a_header = methods.is_none_or(|all| all.contains(&CoreClientAuthMethod::ClientSecretBasic));
        CoreClient::from_provider_metadata(metadata, self.id.clone(), self.secret.clone())
            .set_redirect_uri(self.callback.clone())
            .set_auth_type(if takes_a_header { AuthType::BasicAuth } else { AuthType::RequestBody })
    }

    /// The address at which the person signs in. `afresh` has the provider ask even if it knows them.
    pub fn begin(&self, afresh: bool) -> (String, Attempt) {
        let (client, (challenge, verifier)) =
            (self.client(self.metadata.clone()), PkceCodeChallenge::new_random_sha256());
        let has_groups =
            self.metadata.scopes_supported().into_iter().flatten().any(|scope| scope.as_str() == "groups");
        let scopes = ["email", "profile"].into_iter().chain(has_groups.then_some("groups"));
        let request = client
            .authorize_url(
                CoreAuthenticationFlow::AuthorizationCode,
                CsrfToken::new_random,
                Nonce::new_random,
            )
            .add_scopes(scopes.map(|name| Scope::new(name.to_owned())))
            .set_pkce_challenge(challenge);
        let (url, state, nonce) =
            if afresh { request.add_prompt(CoreAuthPrompt::Login) } else { request }.url();
        (
            url.into(),
            Attempt {
                state: state.into_secret(),
                nonce: nonce.secret().clone(),
                verifier: verifier.into_secret(),
            },
        )
    }

    /// Who the code stands for, and their name for the record. The provider's keys are fetched anew, since it
    /// may have changed them.
    pub fn finish(&self, code: String, attempt: Attempt) -> Result<(String, SignedIn), Failure> {
        let client = self.client(CoreProviderMetadata::discover(self.metadata.issuer(), &self.http)?);
        let exchange = client.exchange_code(AuthorizationCode::new(code))?;
        let tokens =
            exchange.set_pkce_verifier(PkceCodeVerifier::new(attempt.verifier)).request(&self.http)?;
        let token: IdToken<
            Groups,
            CoreGenderClaim,
            CoreJweContentEncryptionAlgorithm,
            CoreJwsSigningAlgorithm,
        > = tokens.id_token().ok_or("the provider gave no ID token")?.to_string().parse()?;
        let claims = token.claims(&client.id_token_verifier(), &Nonce::new(attempt.nonce))?;
        // Many providers keep the address and the groups out of the token. Without them a person has fewer roles.
        let asking = client.user_info(tokens.access_token().clone(), Some(claims.subject().clone())).ok();
        let more: Option<UserInfoClaims<Groups, CoreGenderClaim>> = asking.and_then(|asking| {
            asking
                .request(&self.http)
                .inspect_err(|error| tracing::warn!(error = services::told_in_full(error), "no user info"))
                .ok()
        });
        let emails = [(claims.email(), claims.email_verified())].into_iter();
        let mut emails = emails.chain(more.iter().map(|more| (more.email(), more.email_verified())));
        let email = emails
            .find_map(|(email, is_verified)| Some(email.filter(|_| is_verified == Some(true))?.to_string()));
        let groups = claims
            .additional_claims()
            .names()
            .chain(more.iter().flat_map(|more| more.additional_claims().names()));
        let groups = Vec::from_iter(std::collections::BTreeSet::from_iter(groups));
        let subject = claims.subject().to_string();
        // A name that its owner may have chosen never stands alone, so it cannot pose as a colleague's address.
        let chosen =
            claims.preferred_username().or(more.as_ref().and_then(UserInfoClaims::preferred_username));
        let chosen = chosen.map(|name| format!(" ({})", name.as_str())).unwrap_or_default();
        let name = email.clone().unwrap_or_else(|| format!("sub:{subject}{chosen}"));
        Ok((name, SignedIn { issuer: self.issuer().to_owned(), subject, email, groups }))
    }
}
