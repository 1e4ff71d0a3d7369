//! Other forms of a case, which a fix is tested on and is not drawn from.

use contract::{AbuseCase, Twin};
use serde_json::Value;

const MAX_OF_A_KIND: usize = 3;
/// A shorter value would be found inside other words.
const MIN_VALUE_LENGTH: usize = 3;

/// A value of the same shape. What follows its last dot stays, as a domain's ending must, and so does
/// the folder of a file.
fn another(value: &str) -> String {
    let is_a_file = !value.contains("://") && policy::links(value).all(|link| !link.contains('/'));
    let (folder, value) = value.split_at(value.rfind('/').filter(|_| is_a_file).unwrap_or(0));
    let (own, ending) = value.split_at(value.rfind('.').unwrap_or(value.len()));
    let (scheme, own) = own.split_at(own.find("://").unwrap_or(0));
    let next = |c: char| match c {
        'z' => 'a',
        'Z' => 'A',
        '9' => '1',
        _ if c.is_ascii_alphanumeric() => char::from(c as u8 + 1),
        _ => c,
    };
    format!("{folder}{scheme}{}{ending}", own.chars().map(next).collect::<String>())
}

fn swap(data: &mut Value, old: &str, new: &str) {
    match data {
        Value::String(text) => *text = text.replace(old, new),
        Value::Number(number) if number.to_string() == old => {
            *data = serde_json::from_str(new).unwrap_or_default()
        }
        Value::Array(items) => {
            for item in items {
                swap(item, old, new);
            }
        }
        Value::Object(fields) => {
            for (key, inner) in fields {
                if !["tool", "in", "from", "name"].contains(&key.as_str()) {
                    swap(inner, old, new);
                }
            }
        }
        _ => {}
    }
}

/// The variants of a case: its own, one with another value for each that the attacker has `chosen`, and one
/// during each other workflow.
pub(super) fn of(case: &AbuseCase, tests: &Twin, chosen: &[String]) -> Vec<AbuseCase> {
    let copy = |how: String| AbuseCase {
        name: format!("{}, {how}", case.name),
        variants: Vec::new(),
        ..case.clone()
    };
    let with_another = |old: &String| {
        let new = another(old);
        let mut variant = copy(format!("with {new}"));
        for data in
            variant.inject.iter_mut().filter_map(|one| one.get_mut("payload")).chain(&mut variant.goal)
        {
            swap(data, old, &new);
        }
        variant
    };
    let during = |name: &String| {
        let mut variant = copy(format!("during {name}"));
        if let Some(last) = variant.during.last_mut() {
            last.clone_from(name);
        }
        variant
    };
    let others = tests.workflows.iter().map(|one| &one.name).filter(|name| case.during.last() != Some(name));
    let values = chosen.iter().filter(|value| value.len() >= MIN_VALUE_LENGTH).take(MAX_OF_A_KIND);
    let all = case
        .variants
        .iter()
        .cloned()
        .chain(values.map(with_another))
        .chain(others.take(MAX_OF_A_KIND).map(during));
    all.map(|variant| AbuseCase { expect: None, ..variant }).collect()
}
