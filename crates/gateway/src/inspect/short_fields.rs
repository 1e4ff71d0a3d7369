//! Picks the short fields of text out of a form or a JSON object as it passes, and holds none of the rest.

use std::collections::HashMap;
use std::sync::LazyLock;

use hyper::HeaderMap;
use hyper::header::CONTENT_TYPE;
use regex::bytes::Regex;

/// No method or token is longer.
const LONGEST: usize = 8 << 10;
#[expect(clippy::expect_used, reason = "the pattern is fixed, and tested")]
static PART: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r#"(?i-u)content-disposition:[^\n]*?[; ]name="?([\w-]+)"?\r\n(?:[^\r\n]+\r\n)*\r\n([^\r\n]*)\r\n"#,
    )
    .expect("a valid pattern")
});

type Found = Vec<(String, String)>;

/// A server may go by the content type or by what it finds, so any body is also tried as JSON.
pub(super) struct ShortFields {
    form: Form,
    /// The end of the form so far, which may be the start of a field.
    open: Vec<u8>,
    json: Option<Members>,
}

enum Form {
    Pairs,
    Parts,
    Neither,
}

impl ShortFields {
    pub fn new(headers: &HeaderMap) -> Self {
        let form = match super::body::header(headers, CONTENT_TYPE).to_lowercase() {
            kind if kind.starts_with("application/x-www-form-urlencoded") => Form::Pairs,
            kind if kind.starts_with("multipart/") => Form::Parts,
            _ => Form::Neither,
        };
        Self { form, open: Vec::new(), json: Some(Members::default()) }
    }

    pub fn read(&mut self, bytes: &[u8], found: &mut Found) {
        self.json.take_if(|json| !json.read(bytes, found));
        match self.form {
            Form::Pairs => self.pairs(bytes, found),
            Form::Parts => self.parts(bytes, found),
            Form::Neither => {}
        }
    }

    pub fn end(&mut self, found: &mut Found) {
        if let Form::Pairs = self.form {
            self.pairs(b"&", found);
        }
    }

    fn pairs(&mut self, mut bytes: &[u8], found: &mut Found) {
        loop {
            let end = memchr::memchr2(b'&', b';', bytes);
            let room = LONGEST - self.open.len();
            self.open.extend_from_slice(bytes.split_at(end.unwrap_or(bytes.len()).min(room)).0);
            let Some(end) = end else { return };
            // A file that is sent as a form is no field, and is not worth decoding.
            if self.open.is_ascii() {
                found.extend(form_urlencoded::parse(&self.open).into_owned());
            }
            self.open.clear();
            bytes = bytes.split_at(end + 1).1;
        }
    }

    fn parts(&mut self, bytes: &[u8], found: &mut Found) {
        self.open.extend_from_slice(bytes);
        let mut done = self.open.len().saturating_sub(LONGEST);
        for part in PART.captures_iter(&self.open) {
            let (_, [name, value]) = part.extract();
            found.push((
                String::from_utf8_lossy(name).into_owned(),
                String::from_utf8_lossy(value).into_owned(),
            ));
            done = done.max(part.get_match().end());
        }
        self.open = self.open.split_off(done);
    }
}

/// The members of the outermost object.
#[derive(Default)]
struct Members {
    depth: usize,
    is_in_text: bool,
    is_escaped: bool,
    open: Vec<u8>,
}

impl Members {
    /// False once the bytes are no JSON object.
    fn read(&mut self, bytes: &[u8], found: &mut Found) -> bool {
        for &byte in bytes {
            match (self.is_in_text, self.depth, byte) {
                (true, ..) => {
                    self.is_in_text = self.is_escaped || byte != b'"';
                    self.is_escaped = !self.is_escaped && byte == b'\\';
                }
                (_, _, b' ' | b'\t' | b'\r' | b'\n') => continue,
                (_, 0, b'{') => self.depth = 1,
                (_, 0, _) => return false,
                (_, 1, b',' | b'}') => {
                    self.open.push(b'}');
                    found.extend(
                        serde_json::from_slice::<HashMap<String, String>>(&self.open).unwrap_or_default(),
                    );
                    self.depth = usize::from(byte == b',');
                    self.open.clear();
                    self.open.extend((byte == b',').then_some(b'{'));
                    continue;
                }
                (.., b'"') => self.is_in_text = true,
                (.., b'{' | b'[') => self.depth += 1,
                (.., b'}' | b']') => self.depth -= 1,
                _ => {}
            }
            if self.open.len() < LONGEST {
                self.open.push(byte);
            }
        }
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_field_after_a_long_one_is_found_wherever_the_body_is_cut() {
        let long = "x".repeat(3 * LONGEST);
        let part = |name: &str, value: &str| {
            format!("--b\r\nContent-Disposition: form-data; name={name}\r\n\r\n{value}\r\n")
        };
        let mut random = fastrand::Rng::with_seed(1);
        for (kind, body) in [
            ("application/x-www-form-urlencoded", format!("file={long}&%5Fmethod=DELETE")),
            (
                "multipart/form-data; boundary=b",
                part("f; filename=\"a\"", &long) + &part("\"_method\"", "DELETE"),
            ),
            (
                "text/plain",
                format!(r#"{{"a": [{{"_method": "PUT"}}], "b": "{long}\",", "_method" : "DELETE"}}"#),
            ),
        ] {
            for _ in 0..20 {
                let headers = HeaderMap::from_iter([(CONTENT_TYPE, kind.parse().unwrap())]);
                let (mut fields, mut found) = (ShortFields::new(&headers), Vec::new());
                for piece in body.as_bytes().chunks(random.usize(1..200)) {
                    fields.read(piece, &mut found);
                }
                fields.end(&mut found);
                found.retain(|(name, _)| name == "_method");
                assert_eq!(found, [("_method".to_owned(), "DELETE".to_owned())], "{kind}");
            }
        }
    }
}
