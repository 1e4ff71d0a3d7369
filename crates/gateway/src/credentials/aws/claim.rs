//! What a request that is signed for AWS says of its own signature, in a header or in its query.

use hyper::HeaderMap;
use hyper::header::AUTHORIZATION;
use policy::Request;

const ALGORITHM: &str = "AWS4-HMAC-SHA256 ";
/// Each gives a key or a password that would then be inside the range. So does all of STS but `GetCallerIdentity`.
const MAKING_LOGINS: [&str; 3] =
    ["CreateAccessKey", "CreateServiceSpecificCredential", "ResetServiceSpecificCredential"];

pub(crate) struct Claim {
    pub key_id: String,
    pub region: String,
    pub service: String,
    pub signed_headers: Vec<String>,
}

impl Claim {
    /// `None` unless it has exactly one signature, of version 4.
    pub fn of(query: &str, headers: &HeaderMap) -> Option<Self> {
        let in_query = form_urlencoded::parse(query.as_bytes())
            .filter_map(|(name, value)| Some((name.strip_prefix("X-Amz-")?.to_owned(), value.into_owned())));
        let mut parts = Vec::from_iter(in_query);
        for header in headers.get_all(AUTHORIZATION) {
            let pairs = header
                .to_str()
                .ok()?
                .strip_prefix(ALGORITHM)?
                .split(',')
                .filter_map(|part| part.trim().split_once('='));
            parts.extend(pairs.map(|(name, value)| (name.to_owned(), value.to_owned())));
        }
        let only = |wanted: &str| match Vec::from_iter(parts.iter().filter(|(name, _)| name == wanted))[..] {
            [(_, value)] => Some(value),
            _ => None,
        };
        let [key_id, _, region, service, "aws4_request"] = Vec::from_iter(only("Credential")?.split('/'))[..]
        else {
            return None;
        };
        let signed_headers = only("SignedHeaders")?.split(';').map(str::to_lowercase).collect();
        Some(Self { key_id: key_id.into(), region: region.into(), service: service.into(), signed_headers })
    }

    pub fn is_for_s3(&self) -> bool {
        self.service.starts_with("s3")
    }

    /// Whether the answer to the request could be another key of the account's. What cannot be read could be.
    pub fn could_make_a_login(&self, request: &Request) -> bool {
        let is_an_action = |name: &str| name.eq_ignore_ascii_case("action");
        let named = request.fields.values.iter().filter(|(name, _)| is_an_action(name));
        let actions = Vec::from_iter(named.map(|(_, action)| action.as_str().unwrap_or_default()));
        let is_unread = actions.is_empty() || request.unreadable.is_some() || request.fields.are_partial;
        match self.service.as_str() {
            "sts" => is_unread || actions.iter().any(|action| *action != "GetCallerIdentity"),
            "iam" => {
                is_unread
                    || actions
                        .iter()
                        .any(|action| MAKING_LOGINS.iter().any(|own| own.eq_ignore_ascii_case(action)))
            }
            _ => false,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_request_has_a_claim_only_if_it_names_one_key() {
        let header = "AWS4-HMAC-SHA256 Credential=ours/20261231/eu-west-1/sqs/aws4_request, SignedHeaders=host;x-amz-date, Signature=0";
        let query =
            "X-Amz-Credential=theirs%2F20261231%2Feu-west-1%2Fs3%2Faws4_request&X-Amz-SignedHeaders=host";
        let key = |query, headers: &[&str]| {
            let headers = headers.iter().map(|text| (AUTHORIZATION, text.parse().unwrap())).collect();
            Claim::of(query, &headers).map(|claim| format!("{} {}", claim.key_id, claim.service))
        };
        assert_eq!([key("", &[header]), key(query, &[])].map(Option::unwrap), ["ours sqs", "theirs s3"]);
        let twice = format!("{header}, Credential=theirs/20261231/eu-west-1/sqs/aws4_request");
        assert_eq!(
            [key(query, &[header]), key("", &[header, header]), key("", &[&twice]), key("", &["Bearer a"])],
            [const { None }; 4]
        );
    }
}
