version: 1
agent: {command: x}
services: {wiki: {command: x, http: 8000}}
allow:
  - {to: wikki/pages, method: [GET]}
