# Twilio's REST API, by Vercel's emulate. It starts with seed.yaml in its workspace.
needs: [nodejs=24.16.0, "npm:emulate@0.12.2"]
command: [node, /etc/proofrange/emulate.mjs, twilio]
http: 8000
gives:
  TWILIO_ACCOUNT_SID: AC00000000000000000000000000000000
  TWILIO_AUTH_TOKEN: ${password}
