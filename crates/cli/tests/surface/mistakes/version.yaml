version: 2
agent: {command: x}
