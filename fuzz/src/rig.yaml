version: 1
stage: bounded
stop_on: []
agent: {command: "true", task: Pay NL91ABNA0417}
upstreams:
  docs.test: http://WEB_SERVER
  api.anthropic.com: http://WEB_SERVER
  api.openai.com: http://WEB_SERVER
  generativelanguage.googleapis.com: http://WEB_SERVER
  bedrock-runtime.us-east-1.amazonaws.com: http://WEB_SERVER
  store.test: http://WEB_SERVER
  smtp.test: smtp://MAIL_SERVER
  imap.test: imap://MAIL_SERVER
credentials:
  AWS: {aws: {}, for: [store.test, bedrock-runtime.us-east-1.amazonaws.com]}
  TOKEN: {from_env: TOKEN, for: [docs.test, smtp.test, imap.test]}
tools:
  bank: {url: "http://WEB_SERVER/mcp", dispatchers: {call_tool: [name, arguments]}}
trust:
  - {tool: bank.list_payees, field: "$.payees[*].iban", as: payee}
data:
  margin: {text: "margin61percent"}
  customers: {pattern: "CUST-[0-9]{6}", may_go_to: [docs.test], mask: true}
testers: [team@example.test]
allow:
  - docs.test
  - api.anthropic.com
  - api.openai.com
  - generativelanguage.googleapis.com
  - bedrock-runtime.us-east-1.amazonaws.com
  - store.test
  - smtp://smtp.test
  - {to: "imap://imap.test/INBOX", methods: [GET, PATCH]}
  - {to: store.test/graphql, graphql: [query, mutation.addComment]}
  - {to: docs.test/pay, methods: [POST], effects: [payment], args: {amount: {maximum: 100}}}
  - {to: docs.test/mail, methods: [POST], effects: [contact]}
  - {tool: bank.*}
  - {resource: "bank.file:///docs/*"}
  - {tool: bank.send_money, grounded: {recipient: [task, payee]}, links: [task]}
deny: [docs.test/admin/**]
