folder: .config/opencode
always:
  env:
    OPENCODE_DISABLE_AUTOUPDATE: "1"
    OPENCODE_DISABLE_DEFAULT_PLUGINS: "1"
    OPENCODE_DISABLE_LSP_DOWNLOAD: "1"
    OPENCODE_DISABLE_MODELS_FETCH: "1"
  home:
    .config/opencode/opencode.json: |
      {"share": "disabled", "autoupdate": false}
  # At each start it tries to install the package that plugins are written against.
  expected: ["registry.npmjs.org./@opencode-ai*/**"]
with_provider:
  anthropic:
    env:
      OPENCODE_CONFIG_CONTENT: '{"model": "anthropic/{model}", "small_model": "anthropic/{model}"}'
    other_server: [/provider/anthropic/options/baseURL]
  openai:
    env:
      OPENCODE_CONFIG_CONTENT: '{"model": "openai/{model}", "small_model": "openai/{model}"}'
    other_server: [/provider/openai/options/baseURL]
  gemini:
    env:
      GOOGLE_GENERATIVE_AI_API_KEY: "{key}"
      OPENCODE_CONFIG_CONTENT: '{"model": "google/{model}", "small_model": "google/{model}"}'
    other_server: [/provider/google/options/baseURL]
tools:
  file: .config/opencode/opencode.json
  key: mcp
  entry: '{"type": "remote", "url": "{url}"}'
own:
  files: [AGENTS.md, agent, agents, command, commands, skill, skills]
  settings: opencode.json
  keys: [agent, command, instructions, model, permission, small_model]
keep: [.local/share/opencode/opencode.db, .local/share/opencode/opencode.db-wal]
resume:
  add: [--continue]
  after: [run]
  unless: [--continue, -c, --session, -s]
