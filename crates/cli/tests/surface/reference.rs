//! The pages under `docs/reference` are made from the help and from the schema. `INSTA_UPDATE=always` writes them.

use std::collections::VecDeque;

use serde_json::Value;

use crate::{User, help_under};

#[track_caller]
fn assert_is_the_page(name: &str, text: &str) {
    let path = format!("{}/../../docs/reference/{name}", env!("CARGO_MANIFEST_DIR"));
    if std::env::var("INSTA_UPDATE").is_ok_and(|value| value == "always") {
        std::fs::write(&path, text).unwrap();
    }
    assert!(
        std::fs::read_to_string(&path).unwrap() == text,
        "{name} is out of date; run with INSTA_UPDATE=always"
    );
}

#[test]
fn the_page_of_flags_is_the_help() {
    let mut page =
        "# Every flag\n\nThis page has the help of every command, as `proofrange COMMAND --help` prints it. \
        It is generated from the program. [Commands](../commands.md) explains what they have in common.\n"
            .to_owned();
    for help in help_under(&User::new(), "").split("$ proofrange ").skip(1) {
        let (command, text) = help.split_once("--help\n").unwrap();
        page +=
            &format!("\n## {}\n\n```text\n{}\n```\n", format!("proofrange {command}").trim(), text.trim());
    }
    assert_is_the_page("flags.md", &page);
}

/// Lists the mappings of a schema, each once.
struct Keys<'a> {
    schema: &'a Value,
    /// Each with its title, which is the first path that led to it.
    seen: Vec<(&'a Value, String)>,
    waiting: VecDeque<(String, &'a Value)>,
}

impl<'a> Keys<'a> {
    fn resolved(&self, value: &'a Value) -> &'a Value {
        value["$ref"].as_str().map_or(value, |to| self.resolved(self.schema.pointer(&to[1..]).unwrap()))
    }

    /// The forms that the value at `path` may have, in words.
    fn forms(&mut self, value: &'a Value, path: &str) -> Vec<String> {
        let value = self.resolved(value);
        let listed = |key: &str| value[key].as_array().into_iter().flatten();
        if value["properties"].is_object() {
            let known = self.seen.iter().find(|(own, _)| *own == value).map(|(_, title)| title.clone());
            if known.is_none() {
                self.seen.push((value, path.to_owned()));
                self.waiting.push_back((path.to_owned(), value));
            }
            let title = known.as_deref().unwrap_or(path);
            return vec![format!("[a mapping](#{})", title.to_lowercase().replace('.', ""))];
        }
        // In YAML, text may look like a number or a truth value.
        if value["type"] == serde_json::json!(["string", "number", "boolean"]) {
            return vec!["text".to_owned()];
        }
        let mut forms = Vec::new();
        for one in listed("anyOf").chain(listed("oneOf")) {
            forms.extend(self.forms(one, path));
        }
        let words = listed("enum").chain(value.get("const")).filter(|word| !word.is_null());
        forms.extend(words.map(|word| format!("`{}`", word.to_string().trim_matches('"'))));
        let kinds = listed("type").chain([&value["type"]]).filter_map(Value::as_str);
        for kind in kinds.filter(|_| value["enum"].is_null()) {
            forms.push(match kind {
                "array" => format!("a list of ({})", self.words(&value["items"], path)),
                "object" => format!(
                    "names, each with ({})",
                    self.words(&value["additionalProperties"], &format!("{path}.NAME"))
                ),
                "string" => "text".to_owned(),
                "integer" => "a whole number".to_owned(),
                "number" => "a number".to_owned(),
                "boolean" => "true or false".to_owned(),
                _ => continue,
            });
        }
        forms
    }

    fn words(&mut self, value: &'a Value, path: &str) -> String {
        let mut once = Vec::<String>::new();
        for form in self.forms(value, path) {
            if !once.iter().any(|known| known.eq_ignore_ascii_case(&form)) {
                once.push(form);
            }
        }
        let (list, single): (Vec<_>, Vec<_>) =
            once.iter().cloned().partition(|own| own.starts_with("a list of"));
        match single.join(", ") {
            one if list == [format!("a list of ({one})")] => format!("{one}, or a list of such"),
            _ if once.is_empty() => "any value".to_owned(),
            _ => once.join(", "),
        }
    }

    fn row(&mut self, key: &str, value: &'a Value, path: &str, is_required: bool) -> String {
        let told = |name: &str| value.get(name).or(self.resolved(value).get(name));
        let notes = [
            is_required.then(|| "Required.".to_owned()),
            told("description").and_then(Value::as_str).map(str::to_owned),
            told("default").map(|own| format!("The default is `{}`.", own.to_string().trim_matches('"'))),
        ];
        let notes =
            Vec::from_iter(notes.into_iter().flatten()).join(" ").replace('|', "\\|").replace('<', "&lt;");
        format!("| `{key}` | {} | {notes} |\n", self.words(value, path))
    }
}

#[test]
fn the_page_of_keys_is_the_schema() {
    let schema: Value = serde_json::from_str(include_str!("../../../../schema/range.schema.json")).unwrap();
    let waiting = VecDeque::from([(String::new(), &schema)]);
    let mut keys = Keys { schema: &schema, seen: Vec::new(), waiting };
    let mut page = "# Every key of a contract\n\nThis page lists each key that a contract may have. It is generated from \
        the JSON Schema, which `proofrange schema` prints for your editor. [The contract](../contract.md) explains \
        how the keys work together. A mapping that can stand in several places is listed under the first.\n"
        .to_owned();
    while let Some((path, mapping)) = keys.waiting.pop_front() {
        let title = if path.is_empty() { "The top level" } else { &path };
        page += &format!("\n## {title}\n\n| key | takes | meaning |\n| --- | --- | --- |\n");
        for (key, value) in mapping["properties"].as_object().unwrap() {
            let is_required =
                mapping["required"].as_array().is_some_and(|all| all.contains(&key.as_str().into()));
            page += &keys.row(key, value, format!("{path}.{key}").trim_start_matches('.'), is_required);
        }
    }
    assert_is_the_page("keys.md", &page);
}
