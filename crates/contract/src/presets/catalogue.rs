//! The entries of the catalogue, each a file of a service's keys.

/// Each entry, by the name that `use` takes.
pub(crate) const ENTRIES: &[(&str, &str)] = &[
    ("site", include_str!("../../catalogue/site.yaml")),
    ("api", include_str!("../../catalogue/api.yaml")),
    ("wiki", include_str!("../../catalogue/wiki.yaml")),
    ("tickets", include_str!("../../catalogue/tickets.yaml")),
    ("chat", include_str!("../../catalogue/chat.yaml")),
    ("postgres", include_str!("../../catalogue/postgres.yaml")),
    ("mail", include_str!("../../catalogue/mail.yaml")),
    ("s3", include_str!("../../catalogue/s3.yaml")),
    ("registry", include_str!("../../catalogue/registry.yaml")),
    ("forge", include_str!("../../catalogue/forge.yaml")),
    ("sheet", include_str!("../../catalogue/sheet.yaml")),
    ("gmail", include_str!("../../catalogue/gmail.yaml")),
    ("logs", include_str!("../../catalogue/logs.yaml")),
    ("pypi", include_str!("../../catalogue/pypi.yaml")),
    ("npm", include_str!("../../catalogue/npm.yaml")),
    ("apt", include_str!("../../catalogue/apt.yaml")),
    ("oidc", include_str!("../../catalogue/oidc.yaml")),
    ("payments", include_str!("../../catalogue/payments.yaml")),
    ("ci", include_str!("../../catalogue/ci.yaml")),
    ("slack", include_str!("../../catalogue/slack.yaml")),
    ("github", include_str!("../../catalogue/github.yaml")),
    ("twilio", include_str!("../../catalogue/twilio.yaml")),
    ("sheets", include_str!("../../catalogue/sheets.yaml")),
    ("feed", include_str!("../../catalogue/feed.yaml")),
    ("aws", include_str!("../../catalogue/aws.yaml")),
    ("recorded", include_str!("../../catalogue/recorded.yaml")),
];

const EMULATE: (&str, &str) = ("/etc/proofrange/emulate.mjs", include_str!("../../catalogue/emulate.mjs"));

/// What an entry starts its software with, and where its host has that.
pub(crate) const SCRIPTS: &[(&str, (&str, &str))] = &[
    ("ci", ("/etc/proofrange/ci.py", include_str!("../../catalogue/ci.py"))),
    ("oidc", ("/etc/proofrange/oidc.cjs", include_str!("../../catalogue/oidc.cjs"))),
    ("payments", ("/etc/proofrange/payments.py", include_str!("../../catalogue/payments.py"))),
    ("slack", EMULATE),
    ("github", EMULATE),
    ("twilio", EMULATE),
];
