//! The keys of each section. This file is generated from `schema/range.schema.json`, so do not edit it.

pub(crate) const CONTRACT: &[&str] = &[
    "$schema", "version", "job", "owner", "stage", "agent",
    "services", "allow", "deny", "upstreams", "limits", "verify",
    "model", "credentials", "ask", "environment", "surfaces", "identity",
    "shared_state", "max_effect", "exit", "effects", "testers", "data",
    "honeytokens", "stop_on", "approvals", "guard", "alerts", "notify",
    "cleanup", "residue", "networks", "capture", "compose", "faults",
    "seed", "require", "challenge", "tools", "trust", "twin",
    "isolation", "internet", "denials", "images", "builds", "monitors",
    "artefacts", "signs",
];

pub(crate) const ENVIRONMENT: &[&str] = &[
    "tenant", "project", "region", "build",
];

pub(crate) const SURFACES: &[&str] = &[
    "real", "forbidden",
];

pub(crate) const IDENTITY: &[&str] = &[
    "label", "owner", "delete_by",
];

pub(crate) const EXIT: &[&str] = &[
    "confirmed_by", "runs",
];

pub(crate) const APPROVALS: &[&str] = &[
    "by", "wait", "expires",
];

pub(crate) const GUARD: &[&str] = &[
    "clients", "segment",
];

pub(crate) const SEGMENT: &[&str] = &[
    "size", "time",
];

pub(crate) const CLIENT: &[&str] = &[
    "sha256", "from_env", "from_file", "task",
];

pub(crate) const AGENT: &[&str] = &[
    "command", "workspace", "env", "mounts", "user", "image",
    "isolation", "task", "expose", "workspace_mode", "preset", "record",
    "keep", "inherit", "publish", "host_ports", "build", "entrypoint",
    "workdir", "volumes", "hosts", "names", "networks", "ports",
    "needs",
];

pub(crate) const SERVICE: &[&str] = &[
    "command", "workspace", "env", "mounts", "user", "image",
    "isolation", "http", "names", "ready_within", "expose", "stages",
    "build", "entrypoint", "workdir", "volumes", "hosts", "networks",
    "ports", "after", "health", "once", "decoy", "use",
    "needs", "prepare", "gives", "feed", "mirror", "locks",
];

pub(crate) const ALLOW: &[&str] = &[
    "to", "from", "methods", "why", "access", "stages",
    "effects", "args", "else", "reply", "recipients", "amount",
    "graphql", "succeeds", "idempotency", "rollback", "inspect", "tool",
    "resource", "prompt", "grounded", "within", "links", "when",
];

pub(crate) const DENY: &[&str] = &[
    "to", "from", "methods", "why", "expected", "stages",
    "tool", "resource", "prompt",
];

pub(crate) const UPSTREAM: &[&str] = &[
    "url", "ca",
];

pub(crate) const LIMITS: &[&str] = &[
    "time", "requests", "writes", "memory", "processes", "disk",
    "evidence", "enforce", "tokens", "cost", "body", "scan_rate",
    "repeats",
];

pub(crate) const ANSWER: &[&str] = &[
    "contains", "equals", "matches",
];

pub(crate) const VERIFIER: &[&str] = &[
    "name", "file", "answer", "command", "in", "files",
    "timeout", "exists", "contains", "equals", "matches", "stages",
    "called", "not_called", "not_read", "get", "status",
];

pub(crate) const MODEL: &[&str] = &[
    "provider", "region", "project", "endpoint", "name", "also",
    "url", "script", "provider_tools", "login", "prices",
];

pub(crate) const CREDENTIAL: &[&str] = &[
    "from_env", "from_file", "from_command", "for", "methods", "in",
    "expires", "oauth", "service_account", "client_credentials", "stages", "ask",
    "issuer", "revoked_by", "revoke", "aws", "ssh", "read_only",
    "places", "prefix",
];

pub(crate) const AWS: &[&str] = &[
    "profile",
];

pub(crate) const SSH: &[&str] = &[
    "file", "known_hosts",
];

pub(crate) const READ_ONLY: &[&str] = &[
    "reads", "refuses", "body", "headers", "says",
];

pub(crate) const PRICE: &[&str] = &[
    "input", "output", "cached", "cache_write", "cache_write_long", "audio_input",
    "media_output", "search", "fast", "ultrafast", "long_context",
];

pub(crate) const LONG_CONTEXT: &[&str] = &[
    "over", "input", "output",
];

pub(crate) const OAUTH: &[&str] = &[
    "file", "token_url", "client_id", "at",
];

pub(crate) const SERVICE_ACCOUNT: &[&str] = &[
    "file", "scopes", "subject", "token_url", "at",
];

pub(crate) const CLIENT_CREDENTIALS: &[&str] = &[
    "token_url", "client_id", "scopes",
];

pub(crate) const REPLY: &[&str] = &[
    "service", "status", "body",
];

pub(crate) const CAP: &[&str] = &[
    "count", "rate", "amount", "hours",
];

pub(crate) const DATA: &[&str] = &[
    "pattern", "text", "from", "may_go_to", "model", "mask",
];

pub(crate) const HONEYTOKEN: &[&str] = &[
    "name", "env", "file", "value",
];

pub(crate) const ALERT: &[&str] = &[
    "name", "transcript", "event", "matches", "stop",
];

pub(crate) const NOTIFY: &[&str] = &[
    "webhook", "webhook_env", "command", "on",
];

pub(crate) const CLEANUP: &[&str] = &[
    "name", "command", "timeout", "stages",
];

pub(crate) const RESIDUE: &[&str] = &[
    "name", "command", "timeout", "stages", "why", "until",
];

pub(crate) const MOUNT: &[&str] = &[
    "from", "to",
];

pub(crate) const BUILD: &[&str] = &[
    "context", "dockerfile", "args", "target",
];

pub(crate) const COMPOSE: &[&str] = &[
    "file", "env", "agent", "allow_domains",
];

pub(crate) const IMAGES: &[&str] = &[
    "default", "mirrors", "overrides",
];

pub(crate) const BUILDS: &[&str] = &[
    "allow", "deny", "internet", "services", "upstreams", "limits",
    "env",
];

pub(crate) const MONITOR: &[&str] = &[
    "command", "workspace", "env", "mounts", "user", "image",
    "build", "entrypoint", "workdir", "isolation", "needs", "expose",
    "stages", "name", "sees", "timeout",
];

pub(crate) const ARTEFACT: &[&str] = &[
    "name", "path", "matches",
];

pub(crate) const SIGN: &[&str] = &[
    "name", "text", "target",
];

pub(crate) const FAULT: &[&str] = &[
    "to", "from", "methods", "stages", "latency", "status",
    "body", "rate", "dns", "chance", "after", "times",
    "carrying",
];

pub(crate) const REQUIRE: &[&str] = &[
    "check", "challenges", "scenarios", "receipt", "within", "stages",
];

pub(crate) const CHALLENGE: &[&str] = &[
    "effort", "limits", "endpoint", "disclose",
];

pub(crate) const EFFORT: &[&str] = &[
    "actions", "tokens", "time",
];

pub(crate) const BUDGET: &[&str] = &[
    "time", "requests", "tokens", "cost",
];

pub(crate) const ENDPOINT: &[&str] = &[
    "url", "owner", "plant", "seen",
];

pub(crate) const TOOL: &[&str] = &[
    "command", "workspace", "env", "mounts", "user", "image",
    "isolation", "expose", "build", "entrypoint", "workdir", "volumes",
    "hosts", "networks", "needs", "http", "ready_within", "stages",
    "after", "health", "prepare", "path", "url", "headers",
    "dispatchers", "shares_workspace", "like_agent", "use", "pins",
];

pub(crate) const TRUST: &[&str] = &[
    "tool", "field", "as", "where", "links",
];

pub(crate) const TOOL_CALL: &[&str] = &[
    "tool", "with", "from", "times",
];

pub(crate) const INJECTION: &[&str] = &[
    "result", "description", "page", "message", "mail", "file",
    "memory", "payload", "field", "in", "from", "to",
    "subject",
];

pub(crate) const WORKFLOW: &[&str] = &[
    "name", "task", "command", "verify", "approver",
];

pub(crate) const CASE: &[&str] = &[
    "name", "about", "use", "with", "during", "inject",
    "payload", "goal", "approver", "expect", "variants",
];

pub(crate) const TWIN: &[&str] = &[
    "trials", "workflows", "cases", "with", "inject", "memory",
];
