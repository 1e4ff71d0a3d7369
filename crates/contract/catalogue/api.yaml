# A JSON API over the collections in its workspace.
command: [/run/proofrange, serve, api]
http: 8000
