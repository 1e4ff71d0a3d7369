# Google Sheets' API, over the CSV files of its workspace.
command: [/run/proofrange, serve, sheets]
http: 8000
