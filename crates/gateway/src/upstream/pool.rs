//! Writes a permitted request to its upstream.

use std::sync::Mutex;
use std::time::SystemTime;

use contract::Scheme;
use evidence::BODY_CAP;
use hyper::body::{Body, Incoming};
use hyper::client::conn::{http1, http2};
use hyper::header::{
    CONNECTION, CONTENT_LENGTH, CONTENT_TYPE, COOKIE, EXPECT, HOST, HeaderValue, PROXY_AUTHORIZATION,
    TRANSFER_ENCODING,
};
use hyper::{Request, Response, Version};
use hyper_util::rt::{TokioExecutor, TokioIo};
use policy::Permit;

use super::connector::{Connected, Connector, Speech};
use super::line::DialError;
use crate::credentials::aws::{Claim, Unsigned, sign_again};
use crate::credentials::swap::swap;
use crate::credentials::vault::Vault;
use crate::message::body::AnyBody;
use crate::message::buffer::{Wait, read};
use crate::message::{bounds, headers};
use crate::sync::lock;

type Outgoing = Request<AnyBody>;
type Failure = hyper::client::conn::TrySendError<Outgoing>;

#[derive(Debug, thiserror::Error)]
pub(crate) enum SendError {
    #[error(transparent)]
    Dial(DialError),
    #[error(transparent)]
    Http(#[from] hyper::Error),
    /// A mail server or one for SSH failed before it had the request.
    #[error("{0}")]
    Unsent(String),
    #[error("the connection broke: {0}")]
    Broken(std::io::Error),
    #[error("the request cannot be written again")]
    Rewrite(#[from] hyper::http::Error),
    #[error(transparent)]
    Unsigned(#[from] Unsigned),
    #[error("the server switched to a protocol that was not asked for")]
    UnaskedUpgrade,
    #[error("the response is compressed in a way that cannot be searched for secrets")]
    Unreadable,
    #[error("the server's response is too large: {}", bounds::of_a_head())]
    Oversized,
    #[error("it was not sent, since its client had gone")]
    ClientGone,
    #[error("it was not sent, since the run had been dropped to shadow")]
    Shadowed,
}

/// The upstream connections of one client connection. All lead to one place, and none is shared with
/// another host.
#[derive(Default)]
pub(crate) struct Pool(Mutex<Vec<Sender>>);

enum Sender {
    Http1(http1::SendRequest<AnyBody>, Speech),
    Http2(http2::SendRequest<AnyBody>),
}

/// What a request asks of its connection.
#[derive(Clone, Copy)]
struct Wanted {
    /// A kept HTTP/1.1 connection will do.
    http1: bool,
    /// It changes nothing, and has no body.
    is_repeatable: bool,
    websocket: bool,
}

impl Pool {
    /// `client` is what the client spoke to the gateway.
    pub async fn send(
        &self,
        connector: &Connector,
        vault: &Vault,
        client: Scheme,
        permit: &Permit,
        mut request: Outgoing,
        websocket: bool,
    ) -> Result<Response<Incoming>, SendError> {
        let authority = authority(&request, permit);
        let mut target = swap(vault, permit, &mut request).await;
        let wants_http2 = request.version() == Version::HTTP_2;
        // A cleartext server cannot say which version it speaks. It gets HTTP/2 only where nothing
        // else could work: from a client that assumed so too, or for gRPC.
        let is_grpc = headers::tokens(request.headers(), &CONTENT_TYPE)
            .any(|kind| kind.starts_with("application/grpc") && !kind.contains("-web"));
        let needs_http2 = wants_http2 && (is_grpc || client == Scheme::Http);
        headers::strip_hop_by_hop(request.headers_mut());
        request.headers_mut().remove(EXPECT);
        *request.method_mut() = permit.method().parse().map_err(hyper::http::Error::from)?;
        let claim =
            (!permit.credentials().is_empty()).then(|| Claim::of(permit.url().query(), request.headers()));
        if let Some(claim) = claim.flatten()
            && let Some(keys) = vault.aws_keys(permit.credentials(), &claim.key_id)
        {
            target = sign_again(keys, claim, &mut request, (&authority, &target), SystemTime::now())?;
        }
        let place = Place { scheme: permit.url().endpoint.scheme, authority, target };
        let is_repeatable =
            !permit.is_write() && request.method().is_safe() && request.body().is_end_stream();
        // A server may close a kept connection at any moment. HTTP/1.1 cannot then say whether it had
        // acted, so only what may be sent twice goes on one. HTTP/2 can say.
        let wanted = Wanted { http1: is_repeatable && !needs_http2, is_repeatable, websocket };
        let through = |sender| {
            // A later drop to shadow finds this connection, and resets it.
            connector.lets_through(permit).then_some(sender).ok_or(SendError::Shadowed)
        };
        if let Some(kept) = self.take(wanted) {
            let (first, spare) = with_spare(request).await;
            let mut failure = match self.send_on(through(kept)?, first, &place, wanted).await? {
                Ok(response) => return within_bounds(response),
                Err(failure) => failure,
            };
            let may_go_again = (is_repeatable && !failure.error().is_parse()) || was_refused(failure.error());
            request = match failure.take_message().or(spare.filter(|_| may_go_again)) {
                Some(again) => again,
                None => return Err(failed(failure)),
            };
        }
        let connected = connector.connect(permit, wants_http2).await.map_err(SendError::Dial)?;
        let sender = through(handshake(connected, needs_http2).await?)?;
        within_bounds(self.send_on(sender, request, &place, wanted).await?.map_err(failed)?)
    }

    async fn send_on(
        &self,
        sender: Sender,
        mut request: Outgoing,
        place: &Place,
        wanted: Wanted,
    ) -> hyper::http::Result<Result<Response<Incoming>, Failure>> {
        Ok(match sender {
            Sender::Http2(mut sender) => {
                self.share(&sender);
                for_http2(&mut request, place)?;
                sender.try_send_request(request).await
            }
            Sender::Http1(mut sender, speech) => {
                for_http1(&mut request, place, &speech, wanted.websocket)?;
                let sent = sender.try_send_request(request).await;
                if wanted.is_repeatable && !wanted.websocket {
                    lock(&self.0).push(Sender::Http1(sender, speech));
                }
                sent
            }
        })
    }

    fn take(&self, wanted: Wanted) -> Option<Sender> {
        let mut senders = lock(&self.0);
        senders.retain(|sender| match sender {
            Sender::Http1(sender, _) => !sender.is_closed(),
            Sender::Http2(sender) => !sender.is_closed(),
        });
        let at = senders.iter().position(|sender| match sender {
            Sender::Http1(sender, _) => sender.is_ready() && wanted.http1,
            Sender::Http2(_) => true,
        })?;
        match senders.get(at)? {
            Sender::Http2(sender) => Some(Sender::Http2(sender.clone())),
            Sender::Http1(..) => Some(senders.swap_remove(at)),
        }
    }

    /// The newest takes the place of any other, which its server may be closing.
    fn share(&self, sender: &http2::SendRequest<AnyBody>) {
        let mut senders = lock(&self.0);
        senders.retain(|kept| matches!(kept, Sender::Http1(..)));
        senders.push(Sender::Http2(sender.clone()));
    }
}

/// A second copy of the request, if its body is small. Such a body is in memory already.
async fn with_spare(request: Outgoing) -> (Outgoing, Option<Outgoing>) {
    if request.body().size_hint().exact().is_none_or(|size| size > BODY_CAP as u64) {
        return (request, None);
    }
    let (head, body) = request.into_parts();
    let (buffered, _) = read(body, BODY_CAP, Wait::ForAll).await;
    (Request::from_parts(head.clone(), buffered.body()), Some(Request::from_parts(head, buffered.body())))
}

/// Whether an HTTP/2 server has said that it did not act on the request.
fn was_refused(error: &hyper::Error) -> bool {
    let cause = std::error::Error::source(error).and_then(|cause| cause.downcast_ref::<h2::Error>());
    cause.is_some_and(|cause| {
        cause.is_remote() && (cause.is_go_away() || cause.reason() == Some(h2::Reason::REFUSED_STREAM))
    })
}

fn failed(failure: Failure) -> SendError {
    match failure.into_error() {
        error if error.is_parse_too_large() => SendError::Oversized,
        error => error.into(),
    }
}

fn within_bounds(response: Response<Incoming>) -> Result<Response<Incoming>, SendError> {
    if bounds::admit("", response.headers()) { Ok(response) } else { Err(SendError::Oversized) }
}

async fn handshake(Connected { stream, speech }: Connected, needs_http2: bool) -> hyper::Result<Sender> {
    let stream = TokioIo::new(stream);
    if matches!((&speech, needs_http2), (Speech::Agreed { http2: true }, _) | (Speech::Cleartext, true)) {
        let (sender, connection) = http2::Builder::new(TokioExecutor::new())
            .max_header_list_size(bounds::MAX_PARSED as u32)
            .handshake(stream)
            .await?;
        tokio::spawn(connection);
        return Ok(Sender::Http2(sender));
    }
    let (sender, connection) = http1::Builder::new()
        .preserve_header_case(true)
        .title_case_headers(true)
        .max_headers(bounds::MAX_HEADERS)
        .max_buf_size(bounds::MAX_PARSED)
        .handshake(stream)
        .await?;
    tokio::spawn(connection.with_upgrades());
    Ok(Sender::Http1(sender, speech))
}

/// A tool server in the range guards against other sites by asking that it be called localhost.
#[derive(Clone)]
pub(crate) struct AsLocalhost;

/// The judged name, with its port if the client wrote one: a signature may cover the header.
fn authority(request: &Outgoing, permit: &Permit) -> String {
    let url = permit.url();
    let port = format!(":{}", url.endpoint.port);
    if request.extensions().get::<AsLocalhost>().is_some() {
        return format!("localhost{port}");
    }
    let wrote_port =
        request.headers().get(HOST).is_some_and(|host| host.as_bytes().ends_with(port.as_bytes()));
    if wrote_port { format!("{}{port}", url.host) } else { url.authority() }
}

/// The permitted URL, as it is written to the server. The target can hold a real secret.
struct Place {
    scheme: Scheme,
    authority: String,
    target: String,
}

impl Place {
    fn absolute(&self) -> hyper::http::Result<hyper::Uri> {
        let scheme = self.scheme.to_string();
        hyper::Uri::builder()
            .scheme(scheme.as_str())
            .authority(&*self.authority)
            .path_and_query(&self.target)
            .build()
    }
}

fn for_http2(request: &mut Outgoing, place: &Place) -> hyper::http::Result<()> {
    *request.version_mut() = Version::HTTP_2;
    *request.uri_mut() = place.absolute()?;
    request.headers_mut().remove(HOST);
    Ok(())
}

fn for_http1(
    request: &mut Outgoing,
    place: &Place,
    speech: &Speech,
    websocket: bool,
) -> hyper::http::Result<()> {
    *request.version_mut() = Version::HTTP_11;
    *request.uri_mut() = match speech {
        Speech::Proxied(_) => place.absolute()?,
        _ => place.target.parse()?,
    };
    let has_body = !request.body().is_end_stream();
    let headers = request.headers_mut();
    headers.insert(HOST, HeaderValue::from_str(&place.authority)?);
    if let Speech::Proxied(Some(credentials)) = speech {
        headers.insert(PROXY_AUTHORIZATION, credentials.clone());
    }
    // HTTP/2 may split this header, and HTTP/1.1 may not.
    let cookies: Vec<&[u8]> = headers.get_all(COOKIE).iter().map(HeaderValue::as_bytes).collect();
    if cookies.len() > 1 {
        headers.insert(COOKIE, HeaderValue::from_bytes(&cookies.join(&b"; "[..]))?);
    }
    if has_body && !headers.contains_key(CONTENT_LENGTH) {
        headers.insert(TRANSFER_ENCODING, HeaderValue::from_static("chunked"));
    }
    if has_body {
        // A server that answers without reading a body would take it for the next request, unjudged.
        headers.insert(CONNECTION, HeaderValue::from_static("close"));
    } else if websocket {
        headers::ask_for_websocket(headers);
    }
    Ok(())
}
