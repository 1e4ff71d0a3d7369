//! Quotes and variables in a Dockerfile's instructions.

use std::collections::BTreeMap;
use std::io;
use std::iter::Peekable;
use std::str::Chars;

const MAX_NESTING: usize = 16;
/// The longest that a word may become, which is far beyond what a variable can hold.
const MAX_LENGTH: usize = 16 << 20;

/// The variables at one line of a Dockerfile.
pub(super) struct Variables {
    pub values: BTreeMap<String, String>,
    /// The character that makes the next one stand for itself.
    pub escape: char,
}

type Text<'a> = Peekable<Chars<'a>>;

impl Variables {
    /// The text with its variables filled in and its quotes taken out.
    pub fn word(&self, text: &str) -> io::Result<String> {
        self.until(&mut text.chars().peekable(), &|_| false, 0)
    }

    /// The same for each part of it between spaces that are not quoted.
    pub fn words(&self, text: &str) -> io::Result<Vec<String>> {
        let (mut text, mut words) = (text.chars().peekable(), Vec::new());
        loop {
            while text.next_if(|next| next.is_whitespace()).is_some() {}
            if text.peek().is_none() {
                return Ok(words);
            }
            words.push(self.until(&mut text, &char::is_whitespace, 0)?);
        }
    }

    /// A here-document with its variables filled in. Its quotes stay.
    pub fn document(&self, text: &str) -> io::Result<String> {
        self.quoted(&mut text.chars().peekable(), None, 0)
    }

    fn until(&self, text: &mut Text<'_>, ends: &dyn Fn(char) -> bool, depth: usize) -> io::Result<String> {
        let mut done = String::new();
        while let Some(next) = text.next_if(|next| !ends(*next)) {
            match next {
                '\'' => {
                    done.extend(std::iter::from_fn(|| text.next_if(|next| *next != '\'')));
                    text.next().ok_or_else(|| io::Error::other("a quote is not closed"))?;
                }
                '"' => done += &self.quoted(text, Some('"'), depth)?,
                '$' => self.fill(text, depth, &mut done)?,
                _ if next == self.escape => done.extend(text.next()),
                _ => done.push(next),
            }
        }
        Ok(done)
    }

    fn quoted(&self, text: &mut Text<'_>, quote: Option<char>, depth: usize) -> io::Result<String> {
        let mut done = String::new();
        loop {
            match text.next() {
                next if next == quote => return Ok(done),
                None => return Err(io::Error::other("a quote is not closed")),
                Some('$') => self.fill(text, depth, &mut done)?,
                Some(next) if next == self.escape => {
                    let is_special = |after: &char| ['$', next].contains(after) || Some(*after) == quote;
                    done.push(text.next_if(is_special).unwrap_or(next));
                }
                Some(next) => done.push(next),
            }
        }
    }

    /// Adds to `done` what stands for the variable after a `$`.
    fn fill(&self, text: &mut Text<'_>, depth: usize, done: &mut String) -> io::Result<()> {
        if depth > MAX_NESTING || done.len() > MAX_LENGTH {
            return Err(io::Error::other("its variables stand for too much"));
        }
        let has_braces = text.next_if_eq(&'{').is_some();
        let name = String::from_iter(std::iter::from_fn(|| {
            text.next_if(|next| next.is_alphanumeric() || *next == '_')
        }));
        let mut value = self.values.get(&name).cloned();
        if !has_braces || text.next_if_eq(&'}').is_some() {
            done.push_str(&if name.is_empty() { "$".to_owned() } else { value.unwrap_or_default() });
            return Ok(());
        }
        if text.next_if_eq(&':').is_some() {
            value = value.filter(|value| !value.is_empty());
        }
        let (sign, other) = (text.next(), self.until(text, &|next| next == '}', depth + 1)?);
        done.push_str(&match (sign, text.next(), value) {
            (Some('-' | '?'), Some(_), Some(value)) => value,
            (Some('-'), Some(_), None) | (Some('+'), Some(_), Some(_)) => other,
            (Some('+'), Some(_), None) => String::new(),
            (Some('?'), Some(_), None) => {
                return Err(io::Error::other(format!("`${name}` is not set: {other}")));
            }
            _ => {
                return Err(io::Error::other(format!(
                    "`${{{name}` must go on with `}}`, `:-`, `:+` or `:?`"
                )));
            }
        });
        Ok(())
    }
}

#[test]
fn words_are_read_as_docker_reads_them() {
    let values = [("A", "a b"), ("EMPTY", "")].map(|(name, value)| (name.to_owned(), value.to_owned()));
    let variables = Variables { values: values.into(), escape: '\\' };
    let line = r#"x=$A  y='$A' z="\"${A}\n\$" w=a\ b ${EMPTY:-${A}c}${EMPTY-d}${A:+e}${NONE+f} $ "#;
    assert_eq!(variables.words(line).unwrap(), ["x=a b", "y=$A", r#"z="a b\n$"#, "w=a b", "a bce", "$"]);
    assert_eq!(variables.document(r#"'$A' "\$A" \n"#).unwrap(), r#"'a b' "$A" \n"#);
    for wrong in ["'open", "\"open", "${A", "${A:-b", "${NONE:?why}", "${A/a/b}", &"${A:-".repeat(99)] {
        assert!(variables.word(wrong).is_err(), "{wrong}");
    }
}
