//! Sends traces by OTLP over HTTP, as OpenTelemetry's usual variables direct.

use std::time::Duration;

use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceResponse;
use opentelemetry_proto::tonic::trace::v1::Span;
use percent_encoding::percent_decode_str;
use prost::Message;
use reqwest::blocking::Client;
use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use services::with_causes;
use url::Url;

use super::trace::{Options, Trace};
use crate::text::brief;

const PATH: &str = "/v1/traces";
/// A request holds about this many bytes at most, which is well under what collectors take.
const MAX_REQUEST: usize = 1 << 20;
const TIMEOUT: Duration = Duration::from_secs(30);

/// Where traces go.
pub struct Collector {
    client: Client,
    url: Url,
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

/// The exporter's setting for traces, or else that for every signal.
fn setting(name: &str) -> Option<String> {
    variable(&format!("OTEL_EXPORTER_OTLP_TRACES_{name}"))
        .or_else(|| variable(&format!("OTEL_EXPORTER_OTLP_{name}")))
}

/// The pairs of `a=b,c=d`. The error does not quote them, since headers hold secrets.
fn pairs(name: &str, text: &str) -> Result<Vec<(String, String)>, String> {
    let pair = |entry: &str| {
        let (key, value) =
            entry.split_once('=').ok_or_else(|| format!("{name} must be like `name=value,other=value`"))?;
        Ok((key.trim().to_owned(), percent_decode_str(value.trim()).decode_utf8_lossy().into_owned()))
    };
    text.split(',').filter(|entry| !entry.trim().is_empty()).map(pair).collect()
}

impl Options {
    /// With the resource that `OTEL_RESOURCE_ATTRIBUTES` and `OTEL_SERVICE_NAME` describe.
    pub fn from_the_environment(with_content: bool) -> Result<Self, String> {
        let given =
            pairs("OTEL_RESOURCE_ATTRIBUTES", &variable("OTEL_RESOURCE_ATTRIBUTES").unwrap_or_default())?;
        let service = variable("OTEL_SERVICE_NAME").map(|name| ("service.name".to_owned(), name));
        Ok(Self {
            with_content,
            resource: given.into_iter().chain(service).map(|(key, value)| (key, value.into())).collect(),
        })
    }
}

fn endpoint(given: Option<&str>) -> Result<Url, String> {
    let with_its_path = |base: &str| format!("{}{PATH}", base.trim_end_matches('/').trim_end_matches(PATH));
    let text = given
        .map(with_its_path)
        .or_else(|| variable("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"))
        .or_else(|| variable("OTEL_EXPORTER_OTLP_ENDPOINT").as_deref().map(with_its_path))
        .ok_or("no collector is named: give --to URL, or set OTEL_EXPORTER_OTLP_ENDPOINT")?;
    let url = Url::parse(&text).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
    url.ok_or_else(|| "the collector's address must start with http:// or https://".to_owned())
}

impl Collector {
    /// The one at `given`, or else where the variables say.
    pub fn at(given: Option<&str>) -> Result<Self, String> {
        if given.is_none() && setting("PROTOCOL").as_deref() == Some("grpc") {
            return Err("OTEL_EXPORTER_OTLP_PROTOCOL is grpc, and traces are sent over HTTP: give that port, usually 4318, with --to".to_owned());
        }
        let mut headers = HeaderMap::new();
        for (name, value) in pairs("OTEL_EXPORTER_OTLP_HEADERS", &setting("HEADERS").unwrap_or_default())? {
            let header = HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value).ok());
            headers.extend([
                header.ok_or("OTEL_EXPORTER_OTLP_HEADERS has something that cannot be in a header")?
            ]);
        }
        let client = Client::builder()
            .default_headers(headers)
            .timeout(TIMEOUT)
            .redirect(reqwest::redirect::Policy::none());
        Ok(Self {
            url: endpoint(given)?,
            client: client.build().map_err(|error| with_causes(error).to_string())?,
        })
    }

    /// Its scheme, host and port. The rest of its address may be a secret.
    pub fn origin(&self) -> String {
        self.url.origin().ascii_serialization()
    }

    /// Succeeds only if the collector has taken every span.
    pub fn send(&self, trace: &Trace) -> Result<(), String> {
        let mut size = 0;
        let fills_a_request = |span: &Span| {
            size = if size > MAX_REQUEST { 0 } else { size } + span.encoded_len();
            size > MAX_REQUEST
        };
        trace
            .spans
            .split_inclusive(fills_a_request)
            .try_for_each(|spans| self.post(trace.message(spans).encode_to_vec()))
    }

    fn post(&self, body: Vec<u8>) -> Result<(), String> {
        let failed = |error: reqwest::Error| with_causes(error.without_url()).to_string();
        let request =
            self.client.post(self.url.clone()).header(CONTENT_TYPE, "application/x-protobuf").body(body);
        let response = request.send().map_err(failed)?;
        let is_a_page = response
            .headers()
            .get(CONTENT_TYPE)
            .is_some_and(|kind| kind.as_bytes().starts_with(b"text/html"));
        match response.status() {
            status if !status.is_success() => return Err(format!("it answered {status}")),
            _ if is_a_page => return Err("it answered with a web page, so it is no collector".to_owned()),
            _ => {}
        }
        let answer =
            ExportTraceServiceResponse::decode(response.bytes().map_err(failed)?).unwrap_or_default();
        match answer.partial_success.filter(|part| part.rejected_spans > 0) {
            Some(part) => Err(format!(
                "it rejected {} of the spans: {}",
                part.rejected_spans,
                brief(&part.error_message, 200)
            )),
            None => Ok(()),
        }
    }
}
