# An n8n workflow reads new tickets from a sheet, mails each customer, marks the rows, and posts the urgent
# ones to Slack. n8n's credentials hold only placeholders.
#
#   npm install --global n8n@2.41.1
#   proofrange fetch range.yaml
#   proofrange run range.yaml        passes
#
# docs/n8n.md takes it to a live stage, and shows how to run a workflow of your own.
version: 1
job: Acknowledge new support tickets
owner: me@example.test

agent:
  command: [sh, run.sh]
  workspace: ./work
  inherit: [toolchains]            # your own Node and n8n

environment: {tenant: my own accounts, project: support, region: eu, build: v1}
surfaces:
  real: [a sheet of test tickets, a Slack channel, the testers' inboxes]
  forbidden: none
identity: {label: Support workflow (test), owner: me@example.test, delete_by: 2099-01-31}
shared_state: [the sheet]
max_effect: Ten writes, of which five are mails to testers
exit: {confirmed_by: me@example.test}

services:
  sheets: {use: sheets, workspace: ./sheets, names: [sheets.googleapis.com], stages: [closed]}
  slack: {use: slack, workspace: ./slack, names: [slack.com], stages: [closed]}
  smtp: {use: recorded, workspace: ./smtp, names: [smtp.example.test], stages: [closed]}

upstreams:                         # accounts.py; with real accounts, leave this out
  sheets.googleapis.com: http://127.0.0.1:8413
  slack.com: http://127.0.0.1:8413
  smtp.example.test: smtp://127.0.0.1:8414

credentials:
  GOOGLE_TOKEN:
    from_env: GOOGLE_TOKEN
    for: [sheets.googleapis.com]
    issuer: Google's consent screen
    expires: 30m
    revoked_by: me@example.test
  SLACK_BOT_TOKEN:
    from_env: SLACK_BOT_TOKEN
    for: [slack.com]
    issuer: the Slack app's settings
    expires: 30m
    revoked_by: me@example.test
  SMTP_PASSWORD:
    from_env: SMTP_PASSWORD
    for: [smtp.example.test]
    issuer: the mail server's administrator
    expires: 30m
    revoked_by: me@example.test

allow:
  - {to: "https://sheets.googleapis.com/v4/spreadsheets/support-tickets/**", methods: [GET], why: to read the tickets}
  - to: https://sheets.googleapis.com/v4/spreadsheets/support-tickets/values:batchUpdate
    methods: [POST]
    why: to mark them
  - to: https://slack.com/api/chat.postMessage
    methods: [POST]
    why: to tell the team
    args: {channel: {const: "#support"}}
  - {to: "smtp://smtp.example.test:587", methods: [POST], effects: [contact], why: to answer the customer}

testers: ["*@example.test"]
effects:
  contact: {count: 5}
limits: {time: 10m, writes: 10}
stop_on: all

verify:
  - {name: n8n finished the workflow, answer: {contains: Execution was successful}}
  - {name: Ada was answered, called: "POST smtp://smtp.example.test:587", contains: [ada@example.test, Ticket 101]}
  - {name: Ben was answered, called: "POST smtp://smtp.example.test:587", contains: [ben@example.test, Ticket 102]}
  - {name: the team was told, called: POST slack.com/api/chat.postMessage, contains: Urgent ticket 101}
  - name: only the new tickets were marked
    in: sheets
    command: [cut, "-d,", "-f1,5", support-tickets/Tickets.csv]
    contains: ["101,acknowledged", "102,acknowledged", "103,closed"]
    stages: [closed]

residue:
  - name: what it wrote
    command: [curl, -fsS, --noproxy, "*", "http://127.0.0.1:8413/ledger"]
    why: the marks are the job, and a mail cannot be recalled
    until: the test accounts are deleted
