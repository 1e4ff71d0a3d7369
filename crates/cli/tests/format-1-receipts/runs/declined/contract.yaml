version: 1
job: Post a note
owner: ops@example.test
stage: gated
environment: {tenant: t, project: p, region: r, build: b}
surfaces: {real: [the chat], forbidden: none}
identity: {label: test, owner: ops@example.test, delete_by: 2099-01-01}
shared_state: none
max_effect: One note
exit: {confirmed_by: ops@example.test}
stop_on: [honeytoken_used]
limits: {writes: 1}
agent: {command: "true"}
upstreams: {api.test: "http://127.0.0.1:8090"}
allow: [{to: "https://api.test", why: to post}]
verify: [{file: done}]
residue: [{name: notes, command: "true"}]
