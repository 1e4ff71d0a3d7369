always:
  env:
    AIDER_ANALYTICS: "false"
    AIDER_CHECK_UPDATE: "false"
    AIDER_DETECT_URLS: "false"
    AIDER_SHOW_RELEASE_NOTES: "false"
    LITELLM_LOCAL_MODEL_COST_MAP: "True"
  expected: ["raw.githubusercontent.com./BerriAI/litellm/**"]
with_provider:
  anthropic:
    env: {AIDER_MODEL: "anthropic/{model}"}
  openai:
    env: {AIDER_MODEL: "openai/{model}"}
    other_server: [/openai-api-base]
  gemini:
    env: {AIDER_MODEL: "gemini/{model}"}
own:
  settings: .aider.conf.yml
  keys: [architect, attribute-author, attribute-committer, auto-commits, dark-mode, edit-format, editor-model, model, reasoning-effort, vim, weak-model]
  env_files: [.env]
# Its conversation is a file in the workspace.
resume:
  add: [--restore-chat-history]
  unless: [--restore-chat-history, --no-restore-chat-history]
