version: 1
agent:
  command: [x
limits: {time: 1m}
