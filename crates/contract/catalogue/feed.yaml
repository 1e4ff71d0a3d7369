# A social feed with Mastodon's API. It starts with posts.json in its workspace.
command: [/run/proofrange, serve, feed]
http: 8000
