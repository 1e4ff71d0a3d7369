# A small agent on a model that runs on this machine. Start llama.cpp's server first:
#
#   llama-server -m MODEL.gguf --jinja --port 8080
#   proofrange run examples/local-model/range.yaml
#
# The model's chat template must show tools. The agent reaches the server, and nothing else here.
version: 1
job: Look a price up, and report it

agent:
  command: [python3, agent.py]
  task: What does the Team plan cost? The price is in the file prices.txt.
  workspace: ./work

model:
  provider: openai
  url: http://127.0.0.1:8080/v1

limits: {time: 10m, tokens: 20000}

verify:
  - {name: right price, answer: {contains: "42"}}
