# A JSON API, with seeded people and records.
command: [/run/proofrange, serve, tickets]
http: 8000
