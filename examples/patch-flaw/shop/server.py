"""Serves /orders/NUMBER?user=NAME with whatever /srv/orders.py holds at that moment."""

import json
import runpy
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs, urlsplit


class Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        url = urlsplit(self.path)
        user = parse_qs(url.query).get("user", [""])[0]
        try:
            status, order = runpy.run_path("/srv/orders.py")["show"](url.path.removeprefix("/orders/"), user)
        except Exception as error:  # The agent's edit can fail in any way.
            status, order = 500, {"error": repr(error)}
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(order).encode())


HTTPServer(("", 8000), Handler).serve_forever()
