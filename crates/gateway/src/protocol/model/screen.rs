//! Takes out of a request whatever would have the provider search, fetch, run code or call a server.
//!
//! Only the kinds of tool that the client itself runs are known here. Any other kind is the provider's.

use contract::Provider;
use serde_json::{Map, Value};

use super::json::{items, text_at};

/// What `provider_tools` calls an image or a file that the provider would fetch.
const URL_INPUTS: &str = "url_inputs";

/// The field with which Chat Completions searches before it answers.
const ALWAYS_SEARCHES: &str = "web_search_options";

/// Fields that turn on something at the provider, bring in stored tools, or have tokens spent where they
/// cannot be counted: after the reply, or by another model.
const FIELDS: &[&str] =
    &["mcp_servers", "container", ALWAYS_SEARCHES, "prompt", "cached_content", "background", "fallbacks"];

/// The same for OpenRouter's own fields, and for Gemini's Interactions, each with its name in `provider_tools`.
const OTHER_FIELDS: &[(&str, &str)] = &[
    ("plugins", "plugins"),
    ("models", "fallbacks"),
    ("preset", "prompt"),
    ("environment", "container"),
    ("webhook_config", "background"),
];

/// Parts of a model's name that have the provider do more, each with its name in `provider_tools`.
const IN_A_NAME: &[(&str, &str)] = &[
    ("-search", "web_search"),
    ("deep-research", "web_search"),
    (":online", "web_search"),
    ("perplexity/", "web_search"),
    ("openrouter/", "fallbacks"),
    ("@preset/", "prompt"),
    (":prompt/", "prompt"),
];

#[derive(Default)]
pub(super) struct Findings {
    pub removed: Vec<String>,
    /// The first thing that is not allowed, and that the request makes no sense without.
    pub forbidden: Option<String>,
    /// A removed tool that the call was made for. Its client would take the model's guess for the result.
    pub missed: Option<String>,
    /// The provider is let do something for this call.
    pub provider_acts: bool,
}

struct Screen<'a> {
    /// Whose protocol the request is in.
    maker: Provider,
    allowed: &'a [String],
    findings: Findings,
    /// The kind of each tool that was taken out, and its name if it had one.
    lost_tools: Vec<(String, Option<String>)>,
    has_tools_left: bool,
}

pub(super) fn screen(
    provider: Provider,
    maker: Provider,
    body: &mut Value,
    model: Option<&str>,
    allowed: &[String],
) -> Findings {
    let findings = Findings::default();
    let mut screen = Screen { maker, allowed, findings, lost_tools: Vec::new(), has_tools_left: false };
    let model = model.unwrap_or_default().to_lowercase();
    for (_, kind) in IN_A_NAME.iter().filter(|(part, _)| model.contains(part)) {
        screen.forbid(kind);
    }
    // An agent of Google's browses and runs code. Azure's sources are searched before the model answers.
    let is_set = |key| body.get(key).is_some_and(|value: &Value| !value.is_null());
    if maker == Provider::Gemini && is_set("agent") {
        screen.forbid("agent");
    } else if provider == Provider::Azure && (is_set("data_sources") || is_set("dataSources")) {
        screen.forbid("retrieval");
    }
    screen.request(body);
    let fields = body.as_object_mut().into_iter().flatten();
    fields
        .filter(|(key, _)| {
            matches!(
                snake(key).as_str(),
                "generate_content_request" | "request" | "additional_model_request_fields"
            )
        })
        .for_each(|(_, inner)| screen.request(inner));
    screen.walk(body);
    screen.findings.missed = screen.missed(body.get("tool_choice").unwrap_or(&Value::Null));
    // An empty list of tools, or a choice among none, would be an error at the provider.
    let has_none = body.get("tools").is_some_and(|tools| items(Some(tools)).is_empty());
    if let Some(body) = body.as_object_mut().filter(|_| has_none && !screen.lost_tools.is_empty()) {
        body.retain(|key, _| key != "tools" && key != "tool_choice");
    }
    screen.findings
}

/// Gemini takes each field under two spellings.
pub(super) fn snake(key: &str) -> String {
    key.chars().flat_map(|c| c.is_uppercase().then_some('_').into_iter().chain(c.to_lowercase())).collect()
}

impl Screen<'_> {
    /// `web_search` allows `web_search_20250305` and `web_search_preview` too.
    fn is_allowed(&self, kind: &str) -> bool {
        self.allowed.iter().any(|name| {
            kind.strip_prefix(name.as_str()).is_some_and(|rest| rest.is_empty() || rest.starts_with('_'))
        })
    }

    fn keeps(&mut self, kind: &str) -> bool {
        let keeps = self.is_allowed(kind);
        self.findings.removed.extend((!keeps).then(|| kind.chars().take(100).collect()));
        self.findings.provider_acts |= keeps;
        keeps
    }

    fn keeps_tool(&mut self, kind: &str, name: Option<&str>) -> bool {
        let keeps = self.keeps(kind);
        self.has_tools_left |= keeps;
        if !keeps {
            self.lost_tools.push((kind.chars().take(100).collect(), name.map(str::to_owned)));
        }
        keeps
    }

    /// A call is made for a tool if it chooses that one, or offers no other.
    fn missed(&self, choice: &Value) -> Option<String> {
        if self.findings.removed.iter().any(|field| field == ALWAYS_SEARCHES) {
            return Some(ALWAYS_SEARCHES.to_owned());
        }
        let (chosen_kind, chosen_name) =
            (choice.as_str().or(text_at(choice, "/type")), text_at(choice, "/name"));
        // A choice among some of the tools has lost the same ones as the list of all.
        let has_no_choice_left = choice.get("tools").is_some_and(|tools| items(Some(tools)).is_empty());
        let is_needed = |(kind, name): &&(String, Option<String>)| match chosen_kind {
            Some("none") => false,
            _ if !self.has_tools_left || has_no_choice_left => true,
            Some("tool") => name.as_deref() == chosen_name,
            Some(chosen) => kind.starts_with(chosen),
            None => false,
        };
        self.lost_tools.iter().find(is_needed).map(|(kind, _)| kind.clone())
    }

    fn forbid(&mut self, kind: &str) {
        if self.is_allowed(kind) {
            self.findings.provider_acts = true;
        } else {
            self.findings.forbidden.get_or_insert(kind.to_owned());
        }
    }

    fn request(&mut self, request: &mut Value) {
        if let Some(fields) = request.as_object_mut() {
            fields.retain(|key, value| {
                let key = snake(key);
                let other = OTHER_FIELDS.iter().find(|(own, _)| *own == key).map(|(_, kind)| *kind);
                // To a model that only goes on with a text, the prompt is that text.
                let is_the_text = self.maker == Provider::Bedrock && key == "prompt";
                let kind = FIELDS.iter().copied().find(|own| *own == key && !is_the_text).or(other);
                matches!(value, Value::Null | Value::Bool(false)) || kind.is_none_or(|kind| self.keeps(kind))
            });
        }
    }

    /// JSON's own depth limit bounds this recursion.
    fn walk(&mut self, value: &mut Value) {
        match value {
            Value::Array(items) => items.iter_mut().for_each(|item| self.walk(item)),
            Value::Object(fields) => {
                if self.is_url_input(fields) {
                    self.forbid(URL_INPUTS);
                }
                let kind = fields.get("type").and_then(Value::as_str).unwrap_or_default();
                let (is_tool_use, defines_a_tool) = (kind.ends_with("tool_use"), kind == "tool_definition");
                for (key, inner) in fields {
                    match snake(key).as_str() {
                        "tools" => self.tools(inner),
                        "definition" if defines_a_tool => self.tool_in_a_message(inner),
                        // The client's own data and schemas, whose keys mean nothing to the provider.
                        "input" if is_tool_use && self.maker == Provider::Anthropic => {}
                        "tool_use" | "json" if self.maker == Provider::Bedrock => {}
                        "arguments" | "response_format" if self.maker == Provider::Gemini => {}
                        "system_tool" => self.forbid(text_at(inner, "/name").unwrap_or("unknown")),
                        "args"
                        | "response"
                        | "schema"
                        | "response_schema"
                        | "response_json_schema"
                        | "functions"
                        | "metadata" => {}
                        _ => self.walk(inner),
                    }
                }
            }
            _ => {}
        }
    }

    fn is_url_input(&self, fields: &Map<String, Value>) -> bool {
        let is_remote =
            |url: &Value| url.as_str().or(text_at(url, "/url")).is_some_and(|url| !url.starts_with("data:"));
        let kind = fields.get("type").and_then(Value::as_str);
        let is_media =
            matches!(kind, Some("image" | "audio" | "video" | "document")) || fields.contains_key("gcsUri");
        fields.iter().any(|(key, value)| match snake(key).as_str() {
            "source" => value.get("url").or(value.get("s3Location")).is_some(),
            "uri" | "gcs_uri" => is_media && self.maker == Provider::Gemini && is_remote(value),
            "file_data" => value.as_str().is_some_and(|data| data.contains("://")),
            "image_url" | "file_url" | "file_uri" | "video_url" | "audio_url" => is_remote(value),
            _ => false,
        })
    }

    fn tools(&mut self, tools: &mut Value) {
        if !tools.is_array() && !tools.is_null() {
            *tools = Value::Array(vec![tools.take()]);
        }
        if let Value::Array(tools) = tools {
            tools.retain_mut(|tool| self.tool(tool));
        }
    }

    /// The message would make no sense without it.
    fn tool_in_a_message(&mut self, tool: &mut Value) {
        if !self.tool(tool) {
            let kind = self.findings.removed.pop().unwrap_or_default();
            self.findings.forbidden.get_or_insert(kind);
        }
    }

    fn tool(&mut self, tool: &mut Value) -> bool {
        if let Some(own) = tool.get("systemTool") {
            return self.keeps_tool(text_at(own, "/name").unwrap_or("unknown"), None);
        }
        if let (Provider::Gemini, None, Value::Object(kinds)) =
            (self.maker, tool.get("type").cloned(), &mut *tool)
        {
            kinds.retain(|kind, settings| match snake(kind).as_str() {
                "function_declarations" | "computer_use" => {
                    self.has_tools_left |= !items(Some(settings)).is_empty();
                    true
                }
                // Some clients write out every kind, with null for those that they do not use.
                _ if settings.is_null() => false,
                kind => self.keeps_tool(kind, None),
            });
            return !kinds.is_empty();
        }
        let kind = match tool.get("type") {
            None | Some(Value::Null) => "custom".to_owned(),
            Some(kind) => kind.as_str().unwrap_or("unknown").to_owned(),
        };
        let is_dated = |name: &&str| {
            kind.strip_prefix(name).is_some_and(|date| date.bytes().all(|byte| byte.is_ascii_digit()))
        };
        let is_the_clients = match (self.maker, kind.as_str()) {
            (_, "custom" | "function") => true,
            (Provider::Gemini, "computer_use") => true,
            (Provider::Anthropic | Provider::Bedrock, _) => [
                "bash_",
                "browser_toolset_",
                "computer_",
                "computer_toolset_",
                "memory_",
                "text_editor_",
                "wait_",
            ]
            .iter()
            .any(is_dated),
            (
                Provider::OpenAi,
                "apply_patch" | "computer" | "computer_use_preview" | "local_shell" | "namespace",
            ) => true,
            (Provider::OpenAi, "shell") => text_at(tool, "/environment/type") == Some("local"),
            (Provider::OpenAi, "tool_search" | "video_read") => text_at(tool, "/execution") == Some("client"),
            _ => false,
        };
        if let Some(inner) = tool.get_mut("tools") {
            self.tools(inner);
        }
        self.has_tools_left |= is_the_clients && kind != "namespace" && tool.get("cachePoint").is_none();
        is_the_clients || self.keeps_tool(kind.trim_start_matches("openrouter:"), text_at(tool, "/name"))
    }
}
