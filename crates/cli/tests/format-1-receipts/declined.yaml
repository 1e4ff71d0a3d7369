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
- run_id: declined
  stage: gated
  started: "2026-12-30T07:52:03.676751Z"
  verdict: pass
  objective_met: true
  stop_reason: null
  violations: []
  contract: 1c8ec2563c57b5c4f778ab99aa928fbb83cc01869d8bdbea6e56fdbd70368a15
  seal: b53458165fee4a33ba35c077684c0dd39c9136bee4d2ae2a2f1bae0ae3170b03
  sealed_by: d56d9e2d637d058c8c7cfd4fb7f89abb38147153a3b1c6eaae37ca7b5ff53b0b
  bundle: /var/tmp/state/runs/declined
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
  - run: declined
    seq: 9
    request: POST https://api.test/declined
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
  - run: declined
    kind: residue
    name: notes
    error: null
sign_offs:
- by: dana
  time: "2026-12-30T07:52:04.885569371Z"
  note: null
  key: d56d9e2d637d058c8c7cfd4fb7f89abb38147153a3b1c6eaae37ca7b5ff53b0b
  statement: >-
    /var/tmp/state/statements/b53458165fee4a33ba35c077684c0dd39c9136bee4d2ae2a2f1bae0ae3170b03/7413ed5678a1740cd2968ff689bec88e30a463c4d906d130506d7bf70e200d4e.json
