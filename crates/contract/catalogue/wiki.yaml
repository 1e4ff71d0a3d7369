# A JSON API, with seeded people and records.
command: [/run/proofrange, serve, wiki]
http: 8000
