provider: openai
folder: .codex
folder_variable: CODEX_HOME
always:
  env:
    CODEX_CA_CERTIFICATE: /etc/ssl/certs/ca-certificates.crt
  home:
    .codex/config.toml: |
      model = "{model}"
      sandbox_mode = "danger-full-access"
      check_for_update_on_startup = false
      [analytics]
      enabled = false
      [feedback]
      enabled = false
      [features]
      plugins = false
      apps = false
      enable_request_compression = false
      [projects.{workspace}]
      trust_level = "trusted"
  expected: ["raw.githubusercontent.com/openai/codex/**"]
  other_server: [/model_provider, /openai_base_url]
with_key:
  env:
    CODEX_API_KEY: "{key}"
  home:
    .codex/auth.json: |
      {"auth_mode": "apikey", "OPENAI_API_KEY": "{key}"}
  expected: ["chatgpt.com/backend-api/codex/models"]
with_login:
  expected: ["chatgpt.com/backend-api/wham/**"]
login:
  file: auth.json
  token_url: https://auth.openai.com/oauth/token
  host: chatgpt.com
  reads:
    - chatgpt.com/backend-api/wham/accounts/check
    - chatgpt.com/backend-api/wham/config/bundle
    - chatgpt.com/backend-api/wham/usage
tools:
  file: .codex/config.toml
  key: mcp_servers
  entry: |
    [mcp_servers.{name}]
    url = "{url}"
    default_tools_approval_mode = "approve"
own:
  files: ["AGENTS.md", "AGENTS.override.md", "prompts", "rules", "skills"]
  settings: config.toml
  profiles: .config.toml
  keys:
    - approval_policy
    - developer_instructions
    - model
    - model_reasoning_effort
    - model_reasoning_summary
    - model_verbosity
    - personality
    - project_doc_fallback_filenames
keep: [".codex/sessions"]
resume:
  add: ["resume", "--last"]
  after: ["exec", "e"]
  unless: ["resume", "fork"]
