//! AWS's services answer in one of a few protocols.

use hyper::header::CONTENT_TYPE;
use hyper::{HeaderMap, StatusCode};
use serde_json::json;

use super::spoken::Spoken;
use crate::credentials::aws::Claim;
use crate::message::headers::tokens;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Protocol {
    Ec2,
    Json,
    Query,
    S3,
}

fn xml(status: StatusCode, body: String) -> Spoken {
    Spoken { status, kind: "application/xml", body, headers: Vec::new() }
}

impl Protocol {
    pub(super) fn of(claim: &Claim, headers: &HeaderMap) -> Self {
        match claim.service.as_str() {
            _ if claim.is_for_s3() => Self::S3,
            "ec2" => Self::Ec2,
            "cloudfront" | "route53" => Self::Query,
            _ if tokens(headers, &CONTENT_TYPE).any(|kind| kind.contains("form-urlencoded")) => Self::Query,
            _ => Self::Json,
        }
    }

    pub(super) fn error(self, status: StatusCode, message: &str) -> Spoken {
        let code = if status == StatusCode::FORBIDDEN { "AccessDenied" } else { "ServiceUnavailable" };
        let text = message.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
        let error = format!("<Error><Code>{code}</Code><Message>{text}</Message></Error>");
        match self {
            Self::Ec2 => xml(status, format!("<Response><Errors>{error}</Errors></Response>")),
            Self::Json => {
                let body = json!({ "__type": code, "message": message });
                Spoken { headers: vec![("x-amzn-errortype", code)], ..Spoken::json(status, &body) }
            }
            Self::Query => xml(status, format!("<ErrorResponse>{error}</ErrorResponse>")),
            Self::S3 => xml(status, error),
        }
    }

    /// A result with nothing in it.
    pub(super) fn success(self, action: Option<&str>) -> Spoken {
        let action =
            action.filter(|action| action.bytes().all(|byte| byte.is_ascii_alphanumeric())).unwrap_or("");
        match self {
            Self::Json => Spoken::json(StatusCode::OK, &json!({})),
            Self::Ec2 | Self::Query => {
                xml(StatusCode::OK, format!("<{action}Response><{action}Result/></{action}Response>"))
            }
            Self::S3 => {
                Spoken { headers: vec![("etag", "\"proposed\"")], ..xml(StatusCode::OK, String::new()) }
            }
        }
    }
}
