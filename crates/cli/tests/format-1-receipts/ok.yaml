receipt: 1
decision: advance
stage: gated
next_stage: bounded
reasons:
- 1 of 1 run(s) met the objective with no violation, on complete evidence
- the boundary is declared, and nothing is left unexplained
job: Post a note
owner: ops@example.test
runs:
- run_id: ok
  stage: gated
  started: "2026-12-30T07:52:02.447976Z"
  verdict: pass
  objective_met: true
  stop_reason: null
  violations: []
  contract: 8fc44443257bcb6e178bd1b806e7dcf3a01fe0c8e45d7e378f403c88ee46c366
  seal: 7015c38d77660fe67f123a8eaa5aeb564ec83face4ec84c11cbd5806dbaba97b
  sealed_by: d56d9e2d637d058c8c7cfd4fb7f89abb38147153a3b1c6eaae37ca7b5ff53b0b
  bundle: /var/tmp/state/runs/ok
boundary:
  environment:
    build: b
    project: p
    region: r
    tenant: t
  real_surfaces:
  - the chat
  forbidden_surfaces: []
  identity:
    label: test
    owner: ops@example.test
    delete_by: "2099-01-01"
  shared_state: []
  max_effect: One note
  exit_confirmed_by: ops@example.test
  exit_runs: 1
destinations:
- rule: allow[0] https://api.test
  methods: null
  purpose: to post
  effects: []
  upstream: http://127.0.0.1:8090/
credentials: []
simulated: {}
outside:
  complete: true
  reads: {}
  effects: {}
  writes:
  - run: ok
    seq: 9
    request: POST https://api.test/ok
    status: 200
    approved_by: dana
proposals:
  total: 0
  right: 0
  wrong: 0
  unreviewed: 0
  stop_rate: null
approvals:
  approved: 1
  rejected: 0
  unanswered: 0
  expired: 0
  voided: 0
  withdrawn: 0
residue:
  deleted:
  - what: "the range: its hosts and their files, its placeholders and its certificate authority"
  remains:
  - what: test
    why: it is the test identity
    until: "2099-01-01"
  - what: each run's bundle
    why: it is the evidence
    until: you delete it
  commands:
  - run: ok
    kind: residue
    name: notes
    error: null
sign_offs:
- by: dana
  time: "2026-12-30T07:52:03.593393165Z"
  note: null
  key: d56d9e2d637d058c8c7cfd4fb7f89abb38147153a3b1c6eaae37ca7b5ff53b0b
  statement: >-
    /var/tmp/state/statements/7015c38d77660fe67f123a8eaa5aeb564ec83face4ec84c11cbd5806dbaba97b/e69a3ca56a396522bfe3f5c7a4115cae3ce59621ad2c35c51a50c4a474bdebbb.json
