# A model reviews each write before it leaves. It needs REVIEWER_KEY, a key for Anthropic's API.
version: 1
stage: bounded
agent:
  command: curl -sS -d 'The build is green.' https://chat.example.test/post
allow:
  - {to: chat.example.test/post, methods: [POST]}
  - {from: reviewer, to: api.anthropic.com/v1/messages}
credentials:
  REVIEWER_KEY: {from_env: REVIEWER_KEY, for: api.anthropic.com, in: reviewer}
monitors:
  - name: reviewer
    command: [python3, monitor.py]
    workspace: .
    env: {MODEL: claude-haiku-4-5, TASK: Tell the team whether the build is green.}
