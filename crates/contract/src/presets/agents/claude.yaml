provider: anthropic
folder: .claude
folder_variable: CLAUDE_CONFIG_DIR
always:
  env:
    ANTHROPIC_MODEL: "{model}"
    CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1"
    CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL: "1"
  home:
    .claude.json: |
      {"hasCompletedOnboarding": true, "customApiKeyResponses": {"approved": ["{key_end}"], "rejected": []}, "projects": {{workspace}: {"hasTrustDialogAccepted": true}}}
    .claude/settings.json: |
      {"skipWebFetchPreflight": true}
  expected: ["api.anthropic.com/api/**"]
  other_server: [/env/ANTHROPIC_BASE_URL]
with_provider:
  anthropic:
    other_cloud:
      - CLAUDE_CODE_USE_ANTHROPIC_AWS
      - CLAUDE_CODE_USE_ANTHROPIC_GOOGLE_CLOUD
      - CLAUDE_CODE_USE_BEDROCK
      - CLAUDE_CODE_USE_FOUNDRY
      - CLAUDE_CODE_USE_MANTLE
      - CLAUDE_CODE_USE_VERTEX
  bedrock:
    env: {CLAUDE_CODE_USE_BEDROCK: "1"}
    expected: ["bedrock.{region}.amazonaws.com"]
  vertex:
    env: {CLAUDE_CODE_USE_VERTEX: "1"}
with_one_model:
  ANTHROPIC_DEFAULT_HAIKU_MODEL: "{model}"
with_login:
  expected: ["api.anthropic.com/v1/mcp_servers"]
login:
  variable: CLAUDE_CODE_OAUTH_TOKEN
  file: .credentials.json
  token_url: https://platform.claude.com/v1/oauth/token
  host: api.anthropic.com
tools:
  file: .claude.json
  entry: '{"type": "http", "url": "{url}"}'
own:
  files: ["CLAUDE.md", "agents", "commands", "keybindings.json", "output-styles", "rules", "skills"]
  settings: settings.json
  keys:
    - alwaysThinkingEnabled
    - attribution
    - effortLevel
    - includeCoAuthoredBy
    - language
    - model
    - outputStyle
    - permissions
    - theme
keep: [".claude/projects"]
resume:
  add: ["--resume={id}"]
  ids_in: .claude/projects
  unless: ["--continue", "-c", "--resume", "-r"]
