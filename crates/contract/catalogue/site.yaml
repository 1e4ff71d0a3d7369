# The files of its workspace.
command: [/run/proofrange, serve, site]
http: 8000
