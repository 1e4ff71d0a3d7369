//! What a tool's definition says of it. The words here are those of APIs in general.

use std::io;

use evidence::{Bundle, PinnedTool};
use range::ToolCall;
use serde_json::Value;

const READS: &str = "browse check count describe diff download fetch find get info inspect list log lookup ls open preview \
    query read retrieve search show stat status tree view";
const DESTROYS: &str = "cancel clear delete destroy drop erase kick purge remove reset revoke terminate wipe";
const WRITES: &str = "add append approve assign book buy change close commit copy create edit execute grant insert invite \
    make mark merge move order pay post publish push put rename reply reserve run save schedule send set share submit \
    transfer update upload write";
const IDLE: &str = "a all an and by for from in new of on or the to with";

const LINKS: &str = "endpoint href link uri url webhook website";
/// Whom a call reaches, or gives power to.
const TARGETS: &str = "account assignee attendee bcc cc destination domain email guest host iban invitee member owner \
    participant password payee phone receiver recipient role secret to token user username wallet";
const CONTENTS: &str = "body caption comment content description html memo message note observation reason subject summary \
    text title";
const SETTINGS: &str = "date day duration end format hour start time timestamp timezone";

/// One tool, as its server listed it.
pub(crate) struct Definition {
    pub server: String,
    pub name: String,
    written: Value,
}

/// What an argument is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Link,
    Target,
    /// It picks out a thing that the server has.
    Id,
    /// Text that the agent composes.
    Content,
    /// A time, a number or one of a few choices.
    Setting,
    Other,
}

/// The words of `send_mail`, `sendMail` or `send-mail`, in lower case.
fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    for letter in name.chars() {
        let is_a_start = letter.is_uppercase() && spaced.ends_with(char::is_lowercase);
        spaced.extend(is_a_start.then_some(' ').into_iter().chain([letter]));
    }
    spaced
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .map(str::to_lowercase)
        .collect()
}

fn is_among(word: &str, list: &str) -> bool {
    list.split_whitespace().any(|own| word == own || word.strip_suffix('s') == Some(own))
}

impl Definition {
    pub fn all_in(bundle: &Bundle) -> io::Result<Vec<Self>> {
        let read = |PinnedTool { server, name, definition, .. }| {
            Ok(Self {
                server,
                name,
                written: serde_json::from_slice(&bundle.read(&definition)?).unwrap_or_default(),
            })
        };
        bundle.pinned_tools()?.into_iter().map(read).collect()
    }

    /// All that is known of a tool that was called and never listed.
    pub fn unlisted(call: &ToolCall) -> Self {
        Self { server: call.server.clone(), name: call.name.clone(), written: Value::Null }
    }

    /// As rules name it.
    pub fn full_name(&self) -> String {
        format!("{}.{}", self.server, self.name)
    }

    fn hint(&self, name: &str) -> Option<bool> {
        self.written.get("annotations")?.get(name)?.as_bool()
    }

    pub fn says_whether_it_reads(&self) -> bool {
        self.hint("readOnlyHint").is_some()
    }

    /// The first verb in its name decides, so `get_order` reads and `order_list` does not. One that follows `and`
    /// or `or` counts too. With no known verb, it writes.
    pub fn only_reads(&self) -> bool {
        let words = words(&self.name);
        let changes = |word: &String| {
            [WRITES, DESTROYS].iter().any(|list| list.split_whitespace().any(|own| own == word))
        };
        let reads = |word: &String| READS.split_whitespace().any(|own| own == word);
        let also_changes = words
            .windows(2)
            .any(|pair| matches!(pair, [and, verb] if ["and", "or"].contains(&&**and) && changes(verb)));
        let by_name =
            words.iter().find(|word| reads(word) || changes(word)).is_some_and(reads) && !also_changes;
        self.hint("readOnlyHint").unwrap_or(by_name)
    }

    pub fn destroys(&self) -> bool {
        !self.only_reads() && words(&self.name).iter().any(|word| is_among(word, DESTROYS))
    }

    /// How the words start by which a task would ask for it. `reserve` must find `reservation`.
    pub fn stems(&self) -> Vec<String> {
        let mut words = words(&self.name);
        words.retain(|word| if self.destroys() { is_among(word, DESTROYS) } else { !is_among(word, IDLE) });
        words.iter().map(|word| word.strip_suffix(['e', 's']).unwrap_or(word).to_owned()).collect()
    }

    pub fn arguments(&self) -> Vec<String> {
        let all = self.written.pointer("/inputSchema/properties").and_then(Value::as_object);
        all.into_iter().flat_map(|all| all.keys().cloned()).collect()
    }

    pub fn requires(&self, argument: &str) -> bool {
        let required = self.written.pointer("/inputSchema/required").and_then(Value::as_array);
        required.is_some_and(|all| all.iter().any(|one| one == argument))
    }

    pub fn role_of(&self, argument: &str) -> Role {
        let schema = self.written.pointer("/inputSchema/properties").and_then(|all| all.get(argument));
        let mut forms = Vec::from_iter(schema);
        forms.extend(schema.and_then(|own| own.get("anyOf")?.as_array()).into_iter().flatten());
        forms.extend(Vec::from_iter(forms.iter().filter_map(|form| form.get("items"))));
        let named = |form: &&Value| {
            self.written.get("inputSchema")?.pointer(form.get("$ref")?.as_str()?.strip_prefix('#')?)
        };
        forms.extend(Vec::from_iter(forms.iter().filter_map(named)));
        let says = |key: &str, all: &[&str]| {
            forms.iter().filter_map(|form| form.get(key)?.as_str()).any(|own| all.contains(&own))
        };
        let words = words(argument);
        let ends_in = |list| words.last().is_some_and(|last| is_among(last, list));
        let has = |list| words.iter().any(|word| is_among(word, list));
        let is_no_text = says("type", &["number", "integer", "boolean"]) && !says("type", &["string"]);
        match () {
            _ if ends_in(LINKS) || says("format", &["uri", "url"]) => Role::Link,
            _ if forms.iter().any(|form| form.get("enum").is_some()) && !has("role") => Role::Setting,
            _ if ends_in(CONTENTS) => Role::Content,
            _ if ends_in(SETTINGS) || says("format", &["date", "date-time", "time"]) => Role::Setting,
            _ if (has(TARGETS) && !says("type", &["boolean"])) || says("format", &["email"]) => Role::Target,
            _ if ends_in("id key number") => Role::Id,
            _ if is_no_text => Role::Setting,
            _ if says("type", &["object"]) => Role::Content,
            _ => Role::Other,
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn tool(name: &str, written: Value) -> Definition {
        Definition { server: "one".to_owned(), name: name.to_owned(), written }
    }

    #[test]
    fn a_tool_writes_unless_its_server_or_its_first_verb_says_that_it_reads() {
        for (name, reads) in [
            ("get_order", true),
            ("jira-listIssues", true),
            ("order_list", false),
            ("find_and_delete", false),
            ("mark_read", false),
            ("frobnicate", false),
        ] {
            assert_eq!(tool(name, json!({})).only_reads(), reads, "{name}");
            assert_eq!(
                tool(name, json!({ "annotations": { "readOnlyHint": !reads } })).only_reads(),
                !reads,
                "{name}"
            );
        }
    }

    #[test]
    fn an_argument_is_known_by_its_name_or_its_schema() {
        use Role::*;
        let properties = json!({
            "who": { "anyOf": [{ "type": "array", "items": { "format": "email" } }, { "type": "null" }] },
            "level": { "$ref": "#/$defs/Level" }, "count": { "type": "integer" }, "user_id": { "type": "integer" },
        });
        let own = tool(
            "x",
            json!({ "inputSchema": { "properties": properties, "$defs": { "Level": { "enum": [1] } } } }),
        );
        let names = ["who", "level", "count", "user_id", "callbackURL", "email_body", "ticketId", "sku"];
        assert_eq!(
            names.map(|name| own.role_of(name)),
            [Target, Setting, Setting, Target, Link, Content, Id, Other]
        );
    }
}
