//! A server that takes a key in the query repeats it in redirects and in links to the next page. The client
//! gets stars there, and sends them back.

use std::collections::HashSet;
use std::sync::Mutex;

use contract::Url;
use percent_encoding::percent_decode_str;
use policy::Policy;

use super::vault::{Secret, Vault};
use crate::sync::lock;

const MAX_FIELDS: usize = 1 << 10;

#[derive(Default)]
pub(crate) struct Links {
    /// Each field of a query that has held a placeholder, with the credential's place in the contract.
    fields: Mutex<HashSet<(String, usize)>>,
}

fn is_masked(value: &str) -> bool {
    let value: Vec<u8> = percent_decode_str(value).collect();
    value.len() >= Secret::SHORTEST && value.iter().all(|byte| *byte == b'*')
}

impl Links {
    /// Puts a placeholder back for stars, in a field that has held just one of the host's credentials.
    /// The request is then judged as if the client had sent the placeholder.
    pub fn mend(&self, url: &mut Url, policy: &Policy, vault: &Vault) {
        let Some((path, query)) = url.target.split_once('?') else { return };
        let own: Vec<(usize, &str)> = vault
            .placeholders()
            .enumerate()
            .filter(|(at, _)| policy.credential_is_for(*at, &url.host))
            .collect();
        let (mut fields, mut pairs) = (lock(&self.fields), Vec::new());
        for pair in query.split('&') {
            let (name, value) = pair.split_once('=').unwrap_or((pair, ""));
            if let Some((at, _)) = own.iter().find(|(_, placeholder)| *placeholder == value)
                && fields.len() < MAX_FIELDS
            {
                fields.insert((name.to_owned(), *at));
            }
            let held =
                own.iter().filter(|(at, _)| is_masked(value) && fields.contains(&(name.to_owned(), *at)));
            pairs.push(match held.collect::<Vec<_>>()[..] {
                [(_, placeholder)] => format!("{name}={placeholder}"),
                _ => pair.to_owned(),
            });
        }
        url.target = format!("{path}?{}", pairs.join("&"));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Held;

    #[test]
    fn stars_stand_for_the_one_placeholder_that_their_field_has_held() {
        let credential = "{from_env: X, for: [a.test]}";
        let text = format!(
            "{{version: 1, stage: bounded, agent: {{command: x}}, allow: [a.test], credentials: {{A: {credential}, B: {credential}}}}}"
        );
        let policy = Policy::compile(&contract::parse("test", &text, "/".as_ref()).unwrap());
        let vault = Vault::new(["one", "two"].map(|name| (name.to_owned(), Held::Nothing)).into());
        let links = Links::default();
        for (sent, wanted) in [
            ("a.test/?k=********", "/?k=********"),
            ("a.test/?k=one&&flag", "/?k=one&&flag"),
            ("a.test/next?page=2&k=********&q=********", "/next?page=2&k=one&q=********"),
            ("a.test/?k=%2A%2A%2A%2A%2a%2a%2a%2a", "/?k=one"),
            ("b.test/?k=********", "/?k=********"),
            ("a.test/?k=two", "/?k=two"),
            ("a.test/?k=********", "/?k=********"),
        ] {
            let mut url = Url::parse(sent).unwrap();
            links.mend(&mut url, &policy, &vault);
            assert_eq!(url.target, wanted, "{sent}");
        }
    }
}
