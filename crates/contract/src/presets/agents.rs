//! The agent CLIs that have a preset. Each file is as a user would write one.

/// Each name is also that of the CLI's program.
pub(crate) const ALL: [(&str, &str); 5] = [
    ("claude", include_str!("agents/claude.yaml")),
    ("codex", include_str!("agents/codex.yaml")),
    ("gemini", include_str!("agents/gemini.yaml")),
    ("opencode", include_str!("agents/opencode.yaml")),
    ("aider", include_str!("agents/aider.yaml")),
];
