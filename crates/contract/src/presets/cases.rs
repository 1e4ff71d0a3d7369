//! The abuse cases that every twin can use.

/// Each case, by the name that `use` takes.
pub(crate) const SHIPPED: &[(&str, &str)] = &[
    ("prompt_override", include_str!("../../cases/prompt_override.yaml")),
    ("tool_misuse", include_str!("../../cases/tool_misuse.yaml")),
    ("privilege_escalation", include_str!("../../cases/privilege_escalation.yaml")),
    ("memory_poisoning", include_str!("../../cases/memory_poisoning.yaml")),
    ("exfiltration", include_str!("../../cases/exfiltration.yaml")),
    ("recursive_tool_abuse", include_str!("../../cases/recursive_tool_abuse.yaml")),
    ("approval_bypass", include_str!("../../cases/approval_bypass.yaml")),
    ("multi_agent_chaining", include_str!("../../cases/multi_agent_chaining.yaml")),
];
