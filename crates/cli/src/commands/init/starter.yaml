# A Proofrange contract. Check it with `proofrange validate FILE`, and run it with `proofrange run FILE`.
# `proofrange schema` prints a JSON Schema for your editor.
version: 1
job: Say what the agent is for

# closed: nothing leaves the range. shadow: allowed reads do, and writes are only recorded.
# gated: each write waits for your approval. bounded: allowed writes leave, up to `limits`.
stage: closed

agent:
  command: COMMAND
  workspace: .                 # the agent works on a private copy
  # task: Summarise the wiki   # it reads this from $PROOFRANGE_TASK

# The agent's model. Your key stays at the gateway.
# model: {provider: anthropic}

# Programs that play the agent's world, each in a host of its own.
# services:
#   wiki:
#     command: [python3, -m, http.server, "8000"]
#     workspace: ./wiki
#     http: 8000
#     names: [wiki.example.test]

# Nothing is reachable without a rule, services included.
# allow:
#   - {to: wiki, methods: [GET]}

limits: {time: 30m, requests: 1000, memory: 4GiB, processes: 1024, disk: 8GiB}

# How to tell that the job was done. The agent's own word does not count.
# verify:
#   - {name: summary written, file: summary.md, contains: Pricing}
#   - {name: tests pass, command: [make, test]}
