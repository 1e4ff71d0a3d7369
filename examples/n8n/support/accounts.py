"""Plays the real sheet and Slack on port 8413, and the mail server on 8414.

It takes only the secrets in its own environment. It prints each write, and `GET /ledger` lists them.
"""

import base64
import csv
import json
import os
from contextlib import suppress
from email import message_from_bytes
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from socketserver import StreamRequestHandler, ThreadingTCPServer
from threading import Thread

TICKETS = Path(__file__).parent / "sheets/support-tickets/Tickets.csv"
ROWS = list(csv.reader(TICKETS.read_text().splitlines()))
GOOGLE, SLACK, SMTP = (os.environ[name] for name in ("GOOGLE_TOKEN", "SLACK_BOT_TOKEN", "SMTP_PASSWORD"))
ledger: list[str] = []


def record(entry: str) -> None:
    ledger.append(entry)
    print(f"the real accounts got {entry}", flush=True)


class Web(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        if self.path == "/ledger":
            self.answer(ledger)
        elif not self.has(GOOGLE):
            self.send_error(401)
        elif "/values/" in self.path:
            self.answer({"values": ROWS})
        else:
            self.answer({"sheets": [{"properties": {"sheetId": 0, "title": "Tickets"}}]})

    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path == "/api/chat.postMessage" and self.has(SLACK):
            record(f"a post in {body['channel']}: {body['text']}")
            self.answer({"ok": True, "channel": "C1", "ts": "1.0"})
        elif self.path.endswith("/values:batchUpdate") and self.has(GOOGLE):
            record("cells: " + ", ".join(f"{one['range']}={one['values'][0][0]}" for one in body["data"]))
            self.answer({"totalUpdatedCells": len(body["data"])})
        else:
            self.send_error(401)

    def has(self, secret: str) -> bool:
        return self.headers["Authorization"] == f"Bearer {secret}"

    def answer(self, value: object) -> None:
        body = json.dumps(value).encode()
        self.send_response_only(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


class Mail(StreamRequestHandler):
    def handle(self) -> None:
        logged_in = False
        self.say("220 ready")
        for line in self.rfile:
            match line.decode().split():
                case ["EHLO", *_]:
                    self.say("250-ready\r\n250 AUTH PLAIN")
                case ["AUTH", "PLAIN", login]:
                    logged_in = base64.b64decode(login).decode().endswith(f"\0{SMTP}")
                    self.say("235 welcome" if logged_in else "535 wrong password")
                case ["QUIT"]:
                    with suppress(ConnectionError):  # a client need not wait for this answer
                        self.say("221 bye")
                    return
                case _ if not logged_in:
                    self.say("530 log in first")
                case ["DATA"]:
                    self.say("354 go on")
                    self.take_message()
                case _:
                    self.say("250 ok")

    def take_message(self) -> None:
        text = b""
        for line in self.rfile:
            if line == b".\r\n":
                mail = message_from_bytes(text)
                record(f"a mail to {mail['To']}: {mail['Subject']}")
                self.say("250 taken")
                return
            text += line

    def say(self, text: str) -> None:
        self.wfile.write(f"{text}\r\n".encode())


ThreadingTCPServer.allow_reuse_address = True
Thread(target=ThreadingTCPServer(("127.0.0.1", 8414), Mail).serve_forever, daemon=True).start()
HTTPServer(("127.0.0.1", 8413), Web).serve_forever()
