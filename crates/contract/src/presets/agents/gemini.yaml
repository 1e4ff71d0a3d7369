provider: gemini
folder: .gemini
always:
  env:
    GEMINI_MODEL: "{model}"
    GEMINI_CLI_TRUST_WORKSPACE: "true"
with_key:
  home:
    .gemini/settings.json: |
      {"security": {"auth": {"selectedType": "gemini-api-key"}}, "privacy": {"usageStatisticsEnabled": false}, "general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false}}
with_login:
  home:
    .gemini/settings.json: |
      {"security": {"auth": {"selectedType": "oauth-personal"}}, "privacy": {"usageStatisticsEnabled": false}, "general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false}}
  expected: ["cloudcode-pa.googleapis.com/v1internal:recordCodeAssistMetrics"]
login:
  file: oauth_creds.json
  token_url: https://oauth2.googleapis.com/token
  host: cloudcode-pa.googleapis.com
  reads: ["oauth2.googleapis.com/tokeninfo", "www.googleapis.com/oauth2/v2/userinfo"]
tools:
  file: .gemini/settings.json
  entry: '{"httpUrl": "{url}"}'
own:
  files: ["GEMINI.md", "agents", "commands", "policies", "skills"]
  settings: settings.json
  keys: ["context", "model", "ui"]
  env_files: [".gemini/.env", ".env"]
keep: [".gemini/tmp", ".gemini/projects.json"]
resume:
  add: ["--resume=latest"]
  unless: ["--resume", "-r"]
