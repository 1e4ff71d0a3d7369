//! The fields of tools' results, from which an agent can take the values for a later call.

use contract::Trust;
use policy::leaves;
use range::ToolCall;
use serde_json::Value;

/// A tool, and a path in its results as `trust` writes it.
pub(crate) type Field = (String, String);

/// Each value in the call's result, with its field. One that the call itself gave is only an echo.
pub(crate) fn fields_in(call: &ToolCall) -> Vec<(Field, String)> {
    let mut found = Vec::new();
    if let Some(data) = call.result.as_ref().and_then(|result| Trust::readings(result).pop()) {
        walk(&data, "$".to_owned(), &mut found);
    }
    let given = Vec::from_iter(call.arguments.iter().flat_map(leaves));
    let own = found.into_iter().filter(|(_, value)| !given.contains(value));
    own.map(|(path, value)| ((call.tool(), path), value)).collect()
}

fn walk(data: &Value, path: String, found: &mut Vec<(String, String)>) {
    match data {
        Value::Array(items) => items.iter().for_each(|item| walk(item, format!("{path}[*]"), found)),
        Value::Object(fields) => {
            for (key, inner) in fields.iter().filter(|(key, _)| !key.contains(['.', '[', ']', ':', ','])) {
                walk(inner, format!("{path}.{key}"), found);
            }
        }
        _ => found.extend(leaves(data).pop().map(|value| (path, value))),
    }
}

/// A label from the tool's name and the field's, which is not taken.
pub(crate) fn label_for((tool, path): &Field, is_taken: impl Fn(&str) -> bool) -> String {
    let key = path.rsplit('.').next().map(|key| key.trim_matches(['$', '[', '*', ']']));
    let parts =
        Vec::from_iter([tool.rsplit('.').next(), key].into_iter().flatten().filter(|part| !part.is_empty()));
    let mut label = parts.join("_");
    while is_taken(&label) {
        label += "_2";
    }
    label
}
