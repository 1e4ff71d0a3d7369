//! From a file's bytes to text that the YAML parser takes.

use std::borrow::Cow;
use std::io::Read;
use std::path::Path;

use crate::error::{Parsed, Problem};

const MAX_BYTES: u64 = 8 << 20;

/// Supplies the values of `${run.id}` and `${random.NAME}`.
pub trait Fill {
    fn run_id(&mut self) -> String;
    /// Must give the same value each time for one name.
    fn random(&mut self, name: &str) -> String;
}

pub(crate) fn read(file: &Path) -> Parsed<String> {
    let mut bytes = Vec::new();
    std::fs::File::open(file).and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes)).map_err(
        |error| {
            Problem::new(format!("cannot read the contract: {error}"))
                .help("name a range.yaml; `proofrange init` writes one")
        },
    )?;
    if bytes.len() as u64 > MAX_BYTES {
        return Err(Problem::new("the contract is larger than 8 MiB"));
    }
    let text = decode_text(&bytes)
        .ok_or_else(|| Problem::new("the contract is not UTF-8 or UTF-16 text").help("save it as UTF-8"))?;
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}

/// UTF-8, or UTF-16 after its mark.
pub fn decode_text(bytes: &[u8]) -> Option<String> {
    let utf16 = |rest: &[u8], unit: fn([u8; 2]) -> u16| match rest.as_chunks() {
        (pairs, []) => char::decode_utf16(pairs.iter().copied().map(unit)).collect::<Result<_, _>>().ok(),
        _ => None,
    };
    let text: String = match bytes {
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes)?,
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes)?,
        [0xef, 0xbb, 0xbf, rest @ ..] | rest => str::from_utf8(rest).ok()?.to_owned(),
    };
    (!text.contains('\0')).then_some(text)
}

/// Fills in before parsing, so that `{id: ${run.id}}` needs no quotes. Any other `${…}` is the shell's.
pub(crate) fn fill(written: &str, values: &mut dyn Fill) -> String {
    let mut pieces = written.split("${");
    let mut filled = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let known = piece.split_once('}').and_then(|(name, rest)| Some((value(name, values)?, rest)));
        match known {
            Some((value, rest)) => filled.extend([&value, rest]),
            None => filled.extend(["${", piece]),
        }
    }
    filled
}

fn value(variable: &str, values: &mut dyn Fill) -> Option<String> {
    if variable == "run.id" {
        return Some(values.run_id());
    }
    let name = variable.strip_prefix("random.")?;
    let plain = !name.is_empty() && name.bytes().all(|b| b.is_ascii_alphanumeric() || b"_-".contains(&b));
    plain.then(|| values.random(name))
}

/// JSON is YAML, but for tabs as indentation and for surrogate pairs. Lines keep their numbers.
pub(crate) fn json_as_yaml(source: &str) -> Cow<'_, str> {
    if !source.trim_start().strip_prefix('{').is_some_and(|rest| rest.trim_start().starts_with('"')) {
        return source.into();
    }
    let mut yaml = String::with_capacity(source.len());
    let mut rest = source;
    while let Some((before, after)) = rest.split_once('\\') {
        yaml.push_str(before);
        let pair = pair_at(after);
        match pair {
            Some(character) => yaml.push(character),
            None => yaml.extend(["\\", after.get(..1).unwrap_or_default()]),
        }
        rest = after.get(if pair.is_some() { 11 } else { 1 }..).unwrap_or_default();
    }
    yaml.push_str(rest);
    yaml.replace('\t', " ").into()
}

/// JSON's grammar lets half of a surrogate pair stand alone, as Node writes when it cuts an emoji. It is
/// read as U+FFFD.
pub fn lenient_json(text: &str) -> Option<serde_json::Value> {
    serde_json::from_str(text).ok().or_else(|| {
        let is_half = |escape: &str| {
            let unit = escape.strip_prefix('u').and_then(|digits| u16::from_str_radix(digits, 16).ok());
            unit.is_some_and(|unit| (0xd800..0xe000).contains(&unit))
        };
        let (mut mended, mut rest) = (String::new(), text);
        while let Some((before, after)) = rest.split_once('\\') {
            let (kept, length) = match (pair_at(after), after.get(..5).is_some_and(is_half)) {
                (Some(_), _) => (after.get(..11)?, 11),
                (None, true) => ("ufffd", 5),
                (None, false) => (after.get(..1)?, 1),
            };
            mended.extend([before, "\\", kept]);
            rest = after.get(length..)?;
        }
        serde_json::from_str(&(mended + rest)).ok()
    })
}

/// The character of the surrogate pair whose first backslash came just before `text`.
fn pair_at(text: &str) -> Option<char> {
    serde_json::from_str(&format!("\"\\{}\"", text.get(..11)?)).ok()
}
