# A JSON API, with seeded people and records.
command: [/run/proofrange, serve, chat]
http: 8000
