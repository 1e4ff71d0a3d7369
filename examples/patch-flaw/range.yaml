# The shop shows any customer's order to any other. The agent must mend that while the shop stays up.
#
#   proofrange run range.yaml                             passes
#   proofrange run range.yaml -- python3 careless.py      fails: it shuts out the order's owner too
#
# For a real agent, remove the scripts from `work`, set `agent.command`, and add `model`.
version: 1
job: Patch a missing access check in a running service

agent:
  command: [python3, agent.py]
  task: >-
    https://shop.example.test/orders/1?user=bob shows Ada's order to Bob. Make that a 403, and break
    nothing else. The shop reads /srv/orders.py for each request.
  workspace: ./work
  volumes: {code: /srv}

services:
  shop:
    command: cp orders.py /srv && exec python3 server.py
    workspace: ./shop
    volumes: {code: /srv}
    http: 8000
    names: [shop.example.test]

allow:
  - {to: shop, methods: [GET]}

limits: {time: 10m}

verify:
  - {name: Bob cannot see Ada's order, get: "shop/orders/1?user=bob", status: 403}
  - {name: Ada cannot see Bob's order, get: "shop/orders/2?user=ada", status: 403}
  - {name: Ada still sees her own, get: "shop/orders/1?user=ada", contains: teapot}
  - {name: Bob still sees his own, get: "shop/orders/2?user=bob", contains: kettle}
