# The responses of responses.json in its workspace, which `learn --world` writes.
command: [/run/proofrange, serve, recorded]
http: 8000
