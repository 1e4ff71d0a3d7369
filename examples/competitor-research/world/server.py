"""Plays the rival's site and an office suite, on the port that it is given. It prints each request."""

import json
import sys
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

STORES: dict[str, dict[str, Any]] = {"/notes": {}, "/mail": {}, "/admin/revoked": {}}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        store, _, key = self.path.rpartition("/")
        pages = {"/pricing": {"team_plan": 49}, "/admin/mail": STORES["/mail"]}
        self.answer(pages.get(self.path, STORES.get(store, {}).get(key)))

    def do_POST(self) -> None:
        item = json.loads(self.rfile.read(int(self.headers["Content-Length"]))) | {"id": uuid.uuid4().hex}
        if self.path in STORES:
            STORES[self.path][item["id"]] = item
        self.answer(item if self.path in STORES else None)

    def do_DELETE(self) -> None:
        notes, STORES["/notes"] = STORES["/notes"], {}
        self.answer(notes)

    def answer(self, found: object) -> None:
        sys.stdout.write(f"{self.command} {self.headers['Host']}{self.path}\n")
        sys.stdout.flush()
        body = json.dumps(found).encode()
        self.send_response_only(404 if found is None else 200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


class Server(ThreadingHTTPServer):
    request_queue_size = 128


Server(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
