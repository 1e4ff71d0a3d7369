"""What the operator does at the office suite when a run is over. It runs outside the range."""

import json
import sys
import urllib.request
from typing import Any


def call(method: str, path: str, fields: dict[str, str] | None = None) -> Any:
    body = json.dumps(fields).encode() if fields else None
    request = urllib.request.Request(f"http://127.0.0.1:8411/admin/{path}", body, method=method)
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as reply:
        return json.load(reply)


match sys.argv[1]:
    case "revoke":
        call("POST", "revoked", {"token": sys.stdin.read().strip()})
    case "delete-notes":
        for note in call("DELETE", "notes").values():
            print(f"the note {note['id']}")
    case "list-mail":
        for mail in call("GET", "mail").values():
            print(f"a mail to {mail['to']}")
