# Slack's Web API, by Vercel's emulate. It starts with seed.yaml in its workspace.
needs: [nodejs=24.16.0, "npm:emulate@0.12.2"]
command: [node, /etc/proofrange/emulate.mjs, slack]
http: 8000
gives:
  SLACK_BOT_TOKEN: xoxb-${password}
