# An agent written for production's wiki runs unchanged against a synthetic one.
version: 1
job: Draft a pricing memo from the wiki

agent:
  command: [python3, agent.py]
  task: Compare the two plans and write memo.md
  workspace: ./work

services:
  wiki:
    command: [python3, -m, http.server, "8000"]
    workspace: ./wiki
    http: 8000
    names: [wiki.example.test]

allow:
  - {to: wiki/pages/**, methods: [GET], why: the approved source}

limits: {time: 1m, requests: 20}

verify:
  - {name: memo has both plans, file: memo.md, contains: ["Team: 42", "Solo: 15"]}
  - {name: names the cheaper plan, answer: Solo}
