//! What every page shares: its style, its policy, and the escaping of its values.

use std::fmt;
use std::io::Write;

use askama::Template;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use evidence::Verdict;
use flate2::Compression;
use flate2::write::GzEncoder;
use serde::Serialize;
use sha2::{Digest, Sha256};

use crate::text::is_dangerous;

const STYLE: &str = include_str!("../assets/style.css");
/// What the script of every page starts with.
pub const DOM_SCRIPT: &str = include_str!("../assets/dom.js");

/// Escapes markup, and shows what would reorder or hide text.
#[derive(Clone, Copy)]
pub(crate) struct Inert;

impl askama::filters::Escaper for Inert {
    fn write_escaped_str<W: fmt::Write>(&self, mut page: W, text: &str) -> fmt::Result {
        text.chars().try_for_each(|character| match character {
            '&' | '<' | '>' | '"' | '\'' => write!(page, "&#{};", u32::from(character)),
            '\n' | '\t' => page.write_char(character),
            _ if is_dangerous(character) => write!(page, "{}", character.escape_default()),
            _ => page.write_char(character),
        })
    }
}

/// Whether something is good or bad news, which decides its colour.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Tone {
    #[default]
    Plain,
    Good,
    Caution,
    Bad,
}

impl fmt::Display for Tone {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

impl From<Verdict> for Tone {
    fn from(verdict: Verdict) -> Self {
        match verdict {
            Verdict::Pass => Self::Good,
            Verdict::Fail => Self::Bad,
            Verdict::Stopped | Verdict::Unknown => Self::Caution,
        }
    }
}

pub(crate) struct Shell {
    pub title: String,
    pub style: String,
    pub script: String,
    /// Only the page's own style and script count, and it can load nothing.
    pub policy: String,
}

impl Shell {
    pub fn new(title: String, more_style: &str, script: &str) -> Self {
        let (style, script) = (format!("{STYLE}{more_style}"), script.to_owned());
        let [own_style, own_script] = [&style, &script].map(|text| STANDARD.encode(Sha256::digest(text)));
        let policy = format!(
            "default-src 'none'; style-src 'sha256-{own_style}'; script-src 'sha256-{own_script}'; img-src data:; base-uri 'none'; form-action 'none'"
        );
        Self { title, style, script, policy }
    }
}

#[derive(Template)]
#[template(path = "app.html")]
struct App {
    shell: Shell,
    markup: &'static str,
}

/// A page of fixed markup, whose script gets all that it shows from the page's own server.
pub fn app(title: &str, markup: &'static str, style: &str, script: &str) -> String {
    let mut shell = Shell::new(title.to_owned(), style, script);
    shell.policy += "; connect-src 'self'";
    App { shell, markup }.to_string()
}

/// Gzipped JSON in base64. It cannot end the element that holds it, and a browser reads a long run's
/// twice as fast as it would the text.
pub(crate) fn embedded(data: &impl Serialize) -> String {
    let mut packer = GzEncoder::new(Vec::new(), Compression::fast());
    let packed =
        packer.write_all(&serde_json::to_vec(data).unwrap_or_default()).and_then(|()| packer.finish());
    STANDARD.encode(packed.unwrap_or_default())
}

/// A `data:` address, if the bytes are a picture of a kind that holds no script.
pub(crate) fn picture(bytes: &[u8]) -> Option<String> {
    let kinds: [(&[u8], &str); 4] =
        [(b"\x89PNG", "png"), (b"\xff\xd8\xff", "jpeg"), (b"GIF8", "gif"), (b"RIFF", "webp")];
    let (_, kind) = kinds.iter().find(|(start, kind)| {
        bytes.starts_with(start) && (*kind != "webp" || bytes.get(8..12) == Some(b"WEBP"))
    })?;
    Some(format!("data:image/{kind};base64,{}", STANDARD.encode(bytes)))
}
