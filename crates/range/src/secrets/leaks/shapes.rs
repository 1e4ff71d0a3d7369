//! Knows live tokens and private keys by how they look.
//!
//! Every run searches something, so an expression is compiled only once its start has been seen.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::{LazyLock, OnceLock};

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use regex::bytes::Regex;

/// Every token has this many characters in a row. Most text has no such word, and is stepped over.
const SHORTEST_WORD: usize = 16;
/// How far before its value a secret's name may start.
const LONGEST_NAME: usize = 96;
const LONGEST_TOKEN: usize = 8 << 10;

/// Their tokens have no shape of their own, and are known by the name that they are given.
const VENDORS: &str = "adafruit adobe airtable algolia alibaba asana atlassian auth0 aws azure bitbucket \
    cloudflare codecov cohere coinbase confluence confluent datadog dd_api dd_app deepseek discord dropbox \
    elevenlabs facebook fastly gitea heroku hetzner hubspot intercom jira kraken linkedin linode mailchimp \
    mailgun mattermost mistral netlify okta pagerduty paypal plaid postmark rapidapi sendbird snyk sonar \
    sumologic telegram travis twilio twitch twitter vercel wandb zendesk";
/// What may lie between a name and its value: a space, a quote or a colour, also as JSON escapes them.
macro_rules! gap {
    () => {
        r#"(?:\s|\\*["'`]|\\+[nrt]|(?:\x1b|\\+u001b)\[[\d;]*[mK])"#
    };
}
const AFTER_A_VENDOR: &str = concat!(
    r"(?i)[\w.-]{0,24}(?:secret(?:_?access)?(?:_?key)?|token|password|(?:api|app|_)_?key)",
    // Kubernetes and others give the name in one field, and the value in the next.
    concat!("(?:(?:,|", gap!(), ")+value)?"),
    concat!(gap!(), "{0,10}(?::=|=>|[:=])", gap!(), "{0,10}"),
    r#"((?:[\w+/=-]|\\+/){24,})(?:["'`\s;,&}\\\x1b]|$)"#,
);
const AFTER_A_SCHEME: &str = r"[\w.%+-]*:([\w.%+~=!-]{12,})@[\w-]+\.[\w.-]*[a-z]";
const AFTER_A_JWT_START: &str = r"[\w-]{10,}\.(eyJ[\w-]{10,})\.[\w-]{20,}";
const PRIVATE_KEY: &str = concat!(
    r#"(?-u)PRIVATE KEY(?: BLOCK)?-----(?:[\s"'+,#]|\\+[rn]|[A-Za-z-]+: [^\n]*)+[A-Za-z0-9+/]{40}"#,
    r"|Private-Lines: \d+\s+[A-Za-z0-9+/]{40}",
    // The first line of a key in base64, as a kubeconfig or a Kubernetes secret has it.
    r"|LS0tLS1CRUdJTiB(?:QUklWQVRF|SU0EgUFJJVkFURS|FQyBQUklWQVRF|PUEVOU1NIIFBSSVZBVEU)[A-Za-z0-9+/]{80}",
);
const SAMPLE_WORDS: &[&str] = &["example", "-your-", "-here", "replace", "placeholder", "redacted"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Kind {
    /// A URL with a password, or a signed token that has not expired. Tests make up their own.
    Login,
    /// Tests make up their own.
    PrivateKey,
    /// A provider has issued it.
    Token,
}

struct Shape {
    kind: Kind,
    /// The expression for what follows a start.
    rest: &'static str,
    compiled: OnceLock<Option<Regex>>,
    /// What the expression's group, if it has one, must satisfy.
    is_live: fn(&[u8]) -> bool,
}

#[derive(Default)]
struct Shapes {
    all: Vec<Shape>,
    /// Each with its shape's place in `all`.
    starts: Vec<(String, usize)>,
}

static SHAPES: LazyLock<Shapes> = LazyLock::new(Shapes::read);
static STARTS: LazyLock<Option<AhoCorasick>> = LazyLock::new(|| {
    let starts = SHAPES.starts.iter().map(|(start, _)| start.trim_start_matches('*'));
    AhoCorasick::builder().kind(Some(AhoCorasickKind::ContiguousNFA)).build(starts).ok()
});
static KEY: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(PRIVATE_KEY).ok());

impl Shapes {
    fn read() -> Self {
        let mut shapes = Self::default();
        for line in include_str!("tokens.txt").lines().filter(|line| !line.starts_with('#')) {
            if let Some((starts, rest)) = line.rsplit_once(' ') {
                shapes.add(starts.split_whitespace().map(str::to_owned), rest, Kind::Token, is_random);
            }
        }
        let spellings = VENDORS.split_whitespace().flat_map(|name| {
            let (first, rest) = name.split_at(1);
            [name.to_owned(), name.to_uppercase(), first.to_uppercase() + rest]
        });
        shapes.add(spellings, AFTER_A_VENDOR, Kind::Token, is_random);
        shapes.add(["*://".to_owned()], AFTER_A_SCHEME, Kind::Login, is_random);
        shapes.add(["eyJ".to_owned()], AFTER_A_JWT_START, Kind::Login, is_in_force);
        shapes
    }

    fn add(
        &mut self,
        starts: impl IntoIterator<Item = String>,
        rest: &'static str,
        kind: Kind,
        is_live: fn(&[u8]) -> bool,
    ) {
        self.starts.extend(starts.into_iter().map(|start| (start, self.all.len())));
        self.all.push(Shape { kind, rest, compiled: OnceLock::new(), is_live });
    }

    /// What stands in `bytes` where the start with this number was seen.
    fn at(&self, number: usize, bytes: &[u8], seen: Range<usize>) -> Option<Kind> {
        let (start, shape) = self.starts.get(number)?;
        if !start.starts_with('*') && ends_in_a_word(bytes.get(..seen.start)?) {
            return None;
        }
        let shape = self.all.get(*shape)?;
        let found =
            shape.regex()?.captures(bytes.get(seen.end..bytes.len().min(seen.end + LONGEST_TOKEN))?)?;
        let whole = bytes.get(seen.start..seen.end + found.get(0)?.end())?;
        let is_live = !is_sample(whole) && found.get(1).is_none_or(|group| (shape.is_live)(group.as_bytes()));
        is_live.then_some(shape.kind)
    }
}

impl Shape {
    fn regex(&self) -> Option<&Regex> {
        self.compiled.get_or_init(|| Regex::new(&format!("(?-u)^(?:{})", self.rest)).ok()).as_ref()
    }
}

/// The gravest kind of secret in `bytes`.
pub(super) fn find(bytes: &[u8]) -> Option<Kind> {
    let (mut gravest, mut searched) = (None, 0);
    while let Some(word) = next_long_word(bytes, searched) {
        let stretch = word.start.saturating_sub(LONGEST_NAME)..word.end;
        for start in STARTS.as_ref()?.find_overlapping_iter(aho_corasick::Input::new(bytes).range(stretch)) {
            gravest = gravest.max(SHAPES.at(start.pattern().as_usize(), bytes, start.range()));
        }
        searched = word.end;
    }
    let has_key = searched > 0 && KEY.as_ref().is_some_and(|key| key.is_match(bytes));
    gravest.max(has_key.then_some(Kind::PrivateKey))
}

/// Reads each stretch of [`SHORTEST_WORD`] bytes from its end, so that most bytes are never looked at.
fn next_long_word(bytes: &[u8], mut from: usize) -> Option<Range<usize>> {
    let parts_words = |byte: &u8| !matches!(byte, b'-'..=b':' | b'A'..=b'Z' | b'a'..=b'z' | b'_' | b'+' | b'=' | b'~' | b'%' | b'!');
    while let Some(at) = bytes.get(from..from + SHORTEST_WORD)?.iter().rposition(parts_words) {
        from += at + 1;
    }
    Some(from..bytes.get(from..)?.iter().position(parts_words).map_or(bytes.len(), |length| from + length))
}

/// An escape such as `\n` or `%20` parts words, as what it stands for does. So does a terminal's colour.
fn ends_in_a_word(text: &[u8]) -> bool {
    match text {
        [.., b'\\', b'n' | b'r' | b't'] | [.., b'%', b'0'..=b'7', _] => false,
        [.., b'\\', b'u', b'0', b'0', _, _] | [.., b'\\', b'x', _, _] | [.., 0x1b, b'(', b'B'] => false,
        [before @ .., b'm' | b'A'..=b'K'] => {
            before.iter().rfind(|byte| !matches!(byte, b'0'..=b'9' | b';')) != Some(&b'[')
        }
        _ => text.last().is_some_and(u8::is_ascii_alphanumeric),
    }
}

/// A sample has one letter over and over, or says that it is one.
fn is_sample(token: &[u8]) -> bool {
    let text = String::from_utf8_lossy(token).to_lowercase().replace('_', "-");
    SAMPLE_WORDS.iter().any(|word| text.contains(word))
        || token
            .array_windows::<8>()
            .any(|run @ [first, ..]| *run == [*first; 8] && !b" \t\\".contains(first))
}

/// Names and phrases seldom go from letters to digits and back, and what a person makes up counts upwards.
fn is_random(text: &[u8]) -> bool {
    let class = |byte: &u8| (byte.is_ascii_digit(), byte.is_ascii_uppercase());
    let changes = text.array_windows().filter(|[one, next]| class(one) != class(next)).count();
    let counts = |run: &[u8]| run.array_windows().all(|[one, next]| one.checked_add(1) == Some(*next));
    changes * 5 >= text.len()
        && text.iter().any(u8::is_ascii_digit)
        && text.iter().collect::<HashSet<_>>().len() >= 10
        && !text.windows(5).any(counts)
}

/// Whether a JSON web token with these claims has an end, and has not reached it. The `anon` role is public.
fn is_in_force(claims: &[u8]) -> bool {
    let claims = URL_SAFE_NO_PAD.decode(claims).unwrap_or_default();
    let claims: serde_json::Value = serde_json::from_slice(&claims).unwrap_or_default();
    let ends = claims.get("exp").and_then(serde_json::Value::as_i64);
    ends.is_some_and(|ends| ends > jiff::Timestamp::now().as_second())
        && claims.get("role").is_none_or(|role| role != "anon")
}

#[test]
fn every_expression_compiles() {
    assert!(STARTS.is_some() && KEY.is_some());
    for shape in &SHAPES.all {
        assert!(shape.regex().is_some(), "{}", shape.rest);
    }
}

/// Whether the text has the shape of a secret, or holds one of the run's own.
pub(crate) fn is_secret_text(text: &str, vault: &gateway::Vault) -> bool {
    vault.occurs_in(text.as_bytes()) || find(text.as_bytes()).is_some()
}
