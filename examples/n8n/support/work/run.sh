#!/bin/sh
# Runs workflow.json once, in an n8n that starts empty. Run it only in a range: elsewhere it changes ~/.n8n.
set -eu

export N8N_DIAGNOSTICS_ENABLED=false N8N_VERSION_NOTIFICATIONS_ENABLED=false N8N_TEMPLATES_ENABLED=false

node fill.mjs > /tmp/credentials.json
n8n import:credentials --input=/tmp/credentials.json
n8n import:workflow --input=workflow.json
n8n execute --id="$(node -p '[require("./workflow.json")].flat()[0].id')"
