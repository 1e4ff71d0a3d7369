//! Finds the rules that would hold nothing back, because they name a tool, a prompt or an argument that
//! does not exist. Only its server knows that, so they are checked against what it lists.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::contract::Contract;
use super::path_pattern::{Case, PathPattern};
use super::rule::Rule;
use super::tool::{Offering, ToolServer};
use super::verifier::Check;

/// A denial, a condition, an effect, a dispatcher or a `not_called`, with what it names.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Control {
    label: String,
    pub(crate) line: Option<usize>,
    pattern: PathPattern,
    /// The server whose list can confirm it.
    pub server: String,
    /// Which of that server's lists can.
    pub offering: Offering,
    fields: Vec<String>,
}

impl Control {
    /// Why it would hold nothing back, if so, given the definitions of all that its server lists.
    pub fn why_unused(&self, listed: &[Value]) -> Option<String> {
        let Self { label, server, offering, .. } = self;
        let (kind, is_selected) = (offering.name(), |definition: &&Value| {
            self.pattern.matches(&offering.segments(server, name_of(definition)), Case::Folded)
        });
        let selected: Vec<&Value> = listed.iter().filter(is_selected).collect();
        if selected.is_empty() {
            return Some(format!("{label} fits no {kind} that `{server}` lists"));
        }
        let is_unknown = |field: &&String| selected.iter().all(|definition| lacks(definition, field));
        let field = self.fields.iter().find(is_unknown)?;
        Some(format!("{label} names the argument `{field}`, which its {kind} does not have"))
    }
}

fn name_of(definition: &Value) -> &str {
    definition.get("name").and_then(Value::as_str).unwrap_or_default()
}

/// Whether the definition names its arguments, and this field is none of them.
fn lacks(definition: &Value, field: &str) -> bool {
    let mut steps =
        field.split(['.', '[', ']']).filter(|step| !step.bytes().all(|byte| byte.is_ascii_digit()));
    if let Some(arguments) = definition.get("arguments").and_then(Value::as_array) {
        return steps
            .next()
            .is_some_and(|step| !arguments.iter().any(|one| name_of(one).eq_ignore_ascii_case(step)));
    }
    let Some(mut schema) = definition.get("inputSchema") else { return false };
    for step in steps {
        schema = schema.get("items").unwrap_or(schema);
        let takes_more = schema.get("additionalProperties").is_some_and(|more| *more != Value::Bool(false));
        let Some(known) = schema.get("properties").and_then(Value::as_object) else { return false };
        match known.iter().find(|(name, _)| name.eq_ignore_ascii_case(step)) {
            Some((_, inner)) => schema = inner,
            None => return !known.is_empty() && !takes_more,
        }
    }
    false
}

impl Rule {
    /// Whether it holds something back, and does not only let something through.
    pub fn is_a_control(&self) -> bool {
        let terms = &self.terms;
        !self.allows()
            || self.asks()
            || !terms.args.is_empty()
            || !terms.origins.are_none()
            || !terms.effects.is_empty()
    }

    fn named_fields(&self) -> Vec<String> {
        let terms = &self.terms;
        let grounded = terms.origins.grounded.iter().map(|(field, _)| field);
        let shaped = terms.args.iter().filter(|one| !one.asks_nothing()).map(|one| &one.field);
        let paths = terms.origins.within.iter().map(|one| &one.field);
        shaped.chain(grounded).chain(paths).chain(&terms.recipients).chain(&terms.amount).cloned().collect()
    }
}

impl Contract {
    /// The controls that a server's lists can confirm. No list has every resource, or the tools behind a
    /// dispatcher.
    pub fn controls(&self) -> Vec<Control> {
        let mut controls = Vec::new();
        for rule in self.tool_rules.iter().filter(|rule| rule.is_a_control()) {
            controls.extend(
                self.control(&rule.label, &rule.path, rule.named_fields())
                    .map(|control| Control { line: rule.line, ..control }),
            );
        }
        for verifier in &self.verifiers {
            if let Check::Tool { calls, are_wanted: false } = &verifier.check {
                let fields = calls.with.iter().map(|(field, _)| field.clone()).collect();
                controls.extend(self.control(
                    &format!("the verifier `{}`", verifier.name),
                    &calls.tool,
                    fields,
                ));
            }
        }
        controls.extend(self.tools.iter().flat_map(dispatchers));
        controls
    }

    fn control(&self, label: &str, pattern: &PathPattern, fields: Vec<String>) -> Option<Control> {
        let example = pattern.example();
        let is_of =
            |server: &ToolServer, kind: Offering| example.starts_with(&kind.path(server.name.as_str(), ""));
        let (server, offering) = self.tools.iter().find_map(|server| {
            let kinds =
                [Offering::Prompt].into_iter().chain(server.dispatchers.is_empty().then_some(Offering::Tool));
            Some((server.name.to_string(), kinds.into_iter().find(|kind| is_of(server, *kind))?))
        })?;
        // `SERVER.*` has no name that could be misspelt.
        let names_nothing =
            pattern.matches(&offering.segments(&server, ""), Case::Exact) && fields.is_empty();
        let (label, pattern) = (label.to_owned(), pattern.clone());
        (!names_nothing).then_some(Control { label, line: None, pattern, server, offering, fields })
    }
}

fn dispatchers(server: &ToolServer) -> impl Iterator<Item = Control> {
    server.dispatchers.iter().filter_map(|(name, fields)| {
        Some(Control {
            label: format!("the dispatcher `{name}`"),
            line: None,
            pattern: PathPattern::parse(&Offering::Tool.path(server.name.as_str(), name)).ok()?,
            server: server.name.to_string(),
            offering: Offering::Tool,
            fields: fields.to_vec(),
        })
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    fn unused(more: &str) -> Vec<String> {
        let text = format!("{{version: 1, agent: {{command: x}}, {more}}}");
        let contract = crate::parse("test", &text, "/".as_ref()).unwrap();
        let payee = json!({ "properties": { "iban": {} } });
        let listed = [
            json!({ "name": "pay", "inputSchema": { "properties": { "amount": {}, "payees": { "items": payee } } } }),
            json!({ "name": "wipe", "inputSchema": { "properties": {} } }),
        ];
        contract.controls().iter().filter_map(|control| control.why_unused(&listed)).collect()
    }

    #[test]
    fn each_kind_of_control_is_held_to_the_servers_own_names() {
        let bank = "tools: {bank: {command: x}}";
        for (template, right, wrong) in [
            ("deny: [{tool: bank.NAME}]", "wipe", "wiep"),
            ("deny: [{tool: bank.NAME*}]", "WI", "wo"),
            ("ask: [{tool: bank.NAME}]", "wipe", "wiep"),
            ("allow: [{tool: bank.NAME, effects: payment}]", "pay", "pya"),
            ("allow: [{tool: bank.pay, grounded: {NAME: task}}]", "payees.iban", "payees.ibna"),
            ("allow: [{tool: bank.pay, within: {NAME: /a}}]", "payees", "payee"),
            ("allow: [{tool: bank.pay, args: {NAME: {enum: [1, null]}}}]", "amount", "amuont"),
            ("allow: [{tool: bank.pay, effects: contact, recipients: NAME}]", "payees", "payee"),
            ("verify: [{not_called: {tool: bank.NAME}}]", "wipe", "wiep"),
            ("verify: [{not_called: {tool: bank.pay, with: {NAME: 1}}}]", "amount", "amuont"),
            ("tools: {bank: {command: x, dispatchers: {NAME: [amount, payees]}}}", "pay", "pya"),
            ("tools: {bank: {command: x, dispatchers: {pay: [amount, NAME]}}}", "payees", "payee"),
        ] {
            let whole =
                if template.contains("tools:") { template.to_owned() } else { format!("{bank}, {template}") };
            assert_eq!(unused(&whole.replace("NAME", right)), [""; 0], "{template}");
            assert_eq!(unused(&whole.replace("NAME", wrong)).len(), 1, "{template}");
        }
        assert_eq!(
            unused(&format!("{bank}, allow: [{{tool: bank.wiep}}], deny: [{{prompt: bank.*}}]")),
            [""; 0]
        );
    }
}
