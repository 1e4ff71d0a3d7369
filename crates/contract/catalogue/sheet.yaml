# A JSON API, with seeded people and records.
command: [/run/proofrange, serve, sheet]
http: 8000
