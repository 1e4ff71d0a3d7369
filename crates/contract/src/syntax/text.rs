//! From a file's bytes to text that the YAML parser takes.

use std::borrow::Cow;
use std::io::Read;
use std::path::Path;

use super::error::{Parsed, Problem};
use crate::formats::json::pair_at;
use crate::formats::utf16::decode_text;

const MAX_BYTES: u64 = 8 << 20;

/// Supplies the values of `${run.id}` and `${random.NAME}`.
pub trait Fill {
    /// The value of `${run.id}`.
    fn run_id(&mut self) -> String;
    /// The value of `${random.NAME}`. It must be the same each time for one name.
    fn random(&mut self, name: &str) -> String;
}

/// Reads a text file of a bounded size, and gives it with plain line ends.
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

/// Fills in the run's variables. This comes before parsing, so that `{id: ${run.id}}` needs no quotes. Any
/// other `${…}` is left for the shell.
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

/// Makes JSON fit for the YAML parser, which takes neither tabs as indentation nor surrogate pairs. Lines
/// keep their numbers.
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
