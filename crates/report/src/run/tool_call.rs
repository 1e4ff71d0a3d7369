//! A model's call of a tool, as its user would have seen it: an edit as a diff, and a command as it was typed.

use serde_json::{Map, Value};

use crate::diff::{self, Differ};
use crate::transcript::Call;

const PATHS: [&str; 4] = ["file_path", "path", "filePath", "notebook_path"];
/// The names of what is replaced and of what replaces it, in the tools of different agents.
const EDITS: [[&str; 2]; 4] = [
    ["old_string", "new_string"],
    ["old_str", "new_str"],
    ["oldText", "newText"],
    ["oldString", "newString"],
];
const NEW_FILES: [&str; 2] = ["content", "file_text"];
const PATCH: &str = "*** Begin Patch";

/// Every argument is in one of its parts.
#[derive(Default)]
pub(crate) struct ShownCall {
    pub name: String,
    pub path: String,
    pub diffs: Vec<Vec<diff::Line>>,
    /// Each other argument's name and text. A free-form tool's input has no name.
    pub fields: Vec<(String, String)>,
}

fn take_text(fields: &mut Map<String, Value>, names: &[&str]) -> Option<String> {
    let name = names.iter().find(|name| fields.get(**name).is_some_and(Value::is_string))?;
    fields.shift_remove(*name)?.as_str().map(str::to_owned)
}

fn take_edit(fields: &mut Map<String, Value>, differ: &mut Differ) -> Option<Vec<diff::Line>> {
    let text = |name| fields.get(name).and_then(Value::as_str);
    let (names, old, new) = EDITS.iter().find_map(|names| Some((names, text(names[0])?, text(names[1])?)))?;
    let lines = Some(differ.of_parts(old, new)).filter(|lines| !lines.is_empty())?;
    fields.retain(|name, _| !names.contains(&name.as_str()));
    Some(lines)
}

/// Codex may give a patch as a string in a line of JavaScript. Gives the patch, and the code without it.
fn patch_in_code(code: &str) -> Option<(String, String)> {
    let (before, rest) = code.split_at(code.find(&format!("\"{PATCH}"))?);
    let mut strings = serde_json::Deserializer::from_str(rest).into_iter::<String>();
    let patch = strings.next()?.ok()?;
    Some((patch, format!("{before}[the patch above]{}", rest.get(strings.byte_offset()..)?)))
}

impl ShownCall {
    pub fn of(Call { name, arguments, .. }: &Call, differ: &mut Differ) -> Self {
        let mut shown = Self { name: name.clone(), ..Self::default() };
        let mut fields = match arguments {
            Value::Object(fields) => fields.clone(),
            Value::Null => Map::new(),
            other => Map::from_iter([(String::new(), other.clone())]),
        };
        shown.path = take_text(&mut fields, &PATHS).unwrap_or_default();
        shown.diffs.extend(take_edit(&mut fields, differ));
        if let Some(Value::Array(edits)) = fields.get_mut("edits") {
            shown.diffs.extend(edits.iter_mut().filter_map(|edit| take_edit(edit.as_object_mut()?, differ)));
            edits.retain(|edit| edit.as_object().is_none_or(|rest| !rest.is_empty()));
        }
        if let Some(text) = (!shown.path.is_empty()).then(|| take_text(&mut fields, &NEW_FILES)).flatten() {
            shown.diffs.push(differ.of_parts("", &text));
        }
        for (name, value) in fields {
            match value {
                Value::Array(rest) if name == "edits" && rest.is_empty() => {}
                Value::String(text) if text.trim_start().starts_with(PATCH) => {
                    shown.diffs.push(diff::of_a_patch(&text))
                }
                Value::String(code) if let Some((patch, rest)) = patch_in_code(&code) => {
                    shown.diffs.push(diff::of_a_patch(&patch));
                    shown.fields.push((name, rest));
                }
                Value::String(text) => shown.fields.push((name, text)),
                other => shown.fields.push((name, format!("{other:#}"))),
            }
        }
        shown
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_agents_edit_is_a_diff_and_no_argument_is_lost() {
        let patch = "*** Begin Patch\n-a\n+b\n*** End Patch";
        for (arguments, others) in [
            (
                json!({ "file_path": "f", "old_string": "a", "new_string": "b", "replace_all": true }),
                vec!["true"],
            ),
            (json!({ "path": "f", "edits": [{ "oldText": "a", "newText": "b" }] }), vec![]),
            (json!(patch), vec![]),
            (
                json!(format!("await tools.apply_patch({});", json!(patch))),
                vec!["await tools.apply_patch([the patch above]);"],
            ),
        ] {
            let shown = ShownCall::of(&Call::new(None, "edit".to_owned(), arguments), &mut Differ::default());
            let changed = shown.diffs.iter().flatten().filter(|line| line.class != "hunk");
            assert_eq!(Vec::from_iter(changed.map(|line| &line.text)), ["-a", "+b"]);
            assert_eq!(Vec::from_iter(shown.fields.iter().map(|(_, text)| text)), others);
        }
    }
}
