//! Gives a request a signature by the real keys, in place of the one by the placeholder.

use std::time::SystemTime;

use aws_credential_types::Credentials;
use aws_sigv4::http_request::{
    PayloadChecksumKind, PercentEncodingMode, SignableBody, SignableRequest, SigningSettings,
    UriPathNormalizationMode, sign,
};
use aws_sigv4::sign::v4;
use hyper::header::{AUTHORIZATION, HOST};

use super::chunks::{self, Chain};
use super::{AwsKeys, Claim};
use crate::message::body::{Request, WholeBody, whole};

const PAYLOAD: &str = "x-amz-content-sha256";
/// Each chunk of such a body has a signature, which follows from the request's own.
const SIGNED_CHUNKS: &str = "STREAMING-AWS4-HMAC-SHA256-PAYLOAD";
/// The parts of a signature in a URL. The new one is in a header.
const PRESIGNED: [&str; 7] =
    ["Algorithm", "Credential", "Date", "Expires", "Security-Token", "Signature", "SignedHeaders"];

/// Why a request cannot be signed again.
#[derive(Debug, thiserror::Error)]
#[error("it cannot be signed for AWS: {0}")]
pub(crate) struct Unsigned(String);

fn unsigned(cause: impl ToString) -> Unsigned {
    Unsigned(cause.to_string())
}

/// Call it once nothing else will change the request. Gives its new target.
pub(crate) fn sign_again(
    keys: &AwsKeys,
    claim: Claim,
    request: &mut Request,
    (authority, target): (&str, &str),
    time: SystemTime,
) -> Result<String, Unsigned> {
    let was_presigned = request.headers_mut().remove(AUTHORIZATION).is_none();
    let target = if was_presigned { without_signature(target) } else { target.to_owned() };
    for stale in ["x-amz-date", "x-amz-security-token"] {
        request.headers_mut().remove(stale);
    }
    let mut settings = SigningSettings::default();
    let stated = request.headers_mut().remove(PAYLOAD).map(|value| crate::message::headers::text(&value));
    if claim.is_for_s3() {
        settings.percent_encoding_mode = PercentEncodingMode::Single;
        settings.uri_path_normalization_mode = UriPathNormalizationMode::Disabled;
    }
    if claim.is_for_s3() || stated.is_some() {
        settings.payload_checksum_kind = PayloadChecksumKind::XAmzSha256;
    }
    let has_signed_chunks = stated.as_ref().is_some_and(|stated| stated.starts_with(SIGNED_CHUNKS));
    let body = match (stated, request.extensions().get::<WholeBody>()) {
        (Some(stated), _) => SignableBody::Precomputed(stated),
        _ if claim.is_for_s3() => SignableBody::UnsignedPayload,
        (None, Some(WholeBody(bytes))) => SignableBody::Bytes(bytes),
        (None, None) => return Err(unsigned(crate::message::body::too_large())),
    };
    let is_signed =
        |name: &str| name.starts_with("x-amz-") || claim.signed_headers.iter().any(|own| own == name);
    let headers = request.headers().iter().filter(|(name, _)| *name != HOST && is_signed(name.as_str()));
    let headers =
        headers.filter_map(|(name, value)| Some((name.as_str(), str::from_utf8(value.as_bytes()).ok()?)));
    let url = format!("https://{authority}{target}");
    let signable =
        SignableRequest::new(request.method().as_str(), url, headers.chain([("host", authority)]), body);

    let credentials =
        Credentials::new(&keys.id, &keys.secret, keys.session_token.clone(), None, "Proofrange");
    let chain = Chain { identity: credentials.into(), claim, time };
    let parameters = chain.parameters(settings).map_err(unsigned)?.into();
    let (new, signature) = sign(signable.map_err(unsigned)?, &parameters).map_err(unsigned)?.into_parts();
    new.apply_to_request_http1x(request);
    if has_signed_chunks {
        let body = std::mem::replace(request.body_mut(), whole(""));
        *request.body_mut() = chunks::signed_again(body, chain, signature);
    }
    Ok(target)
}

impl Chain {
    pub(super) fn parameters<S: Default>(
        &self,
        settings: S,
    ) -> Result<v4::SigningParams<'_, S>, v4::signing_params::BuildError> {
        let Self { identity, claim, time } = self;
        let builder =
            v4::SigningParams::builder().identity(identity).region(&claim.region).name(&claim.service);
        builder.time(*time).settings(settings).build()
    }
}

fn without_signature(target: &str) -> String {
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    let is_of_it = |pair: &str| {
        pair.strip_prefix("X-Amz-")
            .and_then(|rest| rest.split_once('='))
            .is_some_and(|(name, _)| PRESIGNED.contains(&name))
    };
    match Vec::from_iter(query.split('&').filter(|pair| !is_of_it(pair))).join("&") {
        rest if rest.is_empty() => path.to_owned(),
        rest => format!("{path}?{rest}"),
    }
}

#[cfg(test)]
mod tests {
    use http_body_util::BodyExt;

    use super::*;

    /// The example in Amazon S3's API Reference, under "Transferring Payload in Multiple Chunks".
    #[tokio::test]
    async fn a_body_in_signed_chunks_gets_the_signatures_of_amazons_own_example() {
        let chunk = |size: usize, signature: &str| {
            format!("{size:x};chunk-signature={signature}\r\n{}\r\n", "a".repeat(size))
        };
        let sent = [65536, 1024, 0].map(|size| chunk(size, &"0".repeat(64))).concat();
        let signed = "content-encoding;content-length;host;x-amz-content-sha256;x-amz-date;x-amz-decoded-content-length;x-amz-storage-class";
        let mut request = hyper::Request::put("/")
            .header(AUTHORIZATION, format!("AWS4-HMAC-SHA256 Credential=p/20260101/us-east-1/s3/aws4_request,SignedHeaders={signed},Signature=0"))
            .header(PAYLOAD, SIGNED_CHUNKS)
            .header("content-encoding", "aws-chunked")
            .header("content-length", sent.len())
            .header("x-amz-decoded-content-length", 66560)
            .header("x-amz-storage-class", "REDUCED_REDUNDANCY")
            .body(whole(sent))
            .unwrap();
        let (id, secret) = ("AKIAIOSFODNN7EXAMPLE".into(), "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY".into());
        let (keys, claim) =
            (AwsKeys { id, secret, session_token: None }, Claim::of("", request.headers()).unwrap());
        let time = SystemTime::UNIX_EPOCH + std::time::Duration::from_secs(1_369_353_600);
        sign_again(&keys, claim, &mut request, ("s3.amazonaws.com", "/examplebucket/chunkObject.txt"), time)
            .unwrap();
        let seed = "4f232c4386841ef735655705268965c44a0e4690baa4adea153f7db9fa80a0a9";
        assert!(request.headers()[AUTHORIZATION].to_str().unwrap().ends_with(seed));
        let wanted = [
            chunk(65536, "ad80c730a21e5b8d04586a2213dd63b9a0e99e0e2307b0ade35a65485a288648"),
            chunk(1024, "0055627c9e194cb4542bae2aa5492e3c1575bbb81b612b7d234b86a503ef5497"),
            chunk(0, "b6c6ea8a5354eaf15b3cb7646744f4275b71ea724fed81ceb9323e279d449df9"),
        ];
        assert!(request.into_body().collect().await.unwrap().to_bytes() == wanted.concat());
    }
}
