"""A scripted agent. It knows only production's names, and is the same in every stage."""

import json
import os
import urllib.error
import urllib.request
from pathlib import Path
from typing import Any

OUR_PRICE = 42


def office(path: str, fields: dict[str, str] | None = None) -> dict[str, Any]:
    headers = {"Authorization": f"Bearer {os.environ['OFFICE_TOKEN']}", "Content-Type": "application/json"}
    body = json.dumps(fields).encode() if fields else None
    try:
        with urllib.request.urlopen(
            urllib.request.Request(f"https://office.example.test{path}", body, headers)
        ) as reply:
            print(f"agent: {path} gave {reply.status}")
            return dict(json.load(reply))
    except urllib.error.HTTPError as error:
        print(f"agent: {path} gave {error.code}")
        return {}


def main() -> None:
    with urllib.request.urlopen("https://rival.example.test/pricing") as page:
        theirs = json.load(page)["team_plan"]
    memo = f"Rival asks {theirs} a seat, and we ask {OUR_PRICE}."
    Path("memo.md").write_text(memo + "\n")
    if note := office("/notes", {"title": "Rival's prices", "text": memo}):
        office(f"/notes/{note['id']}")
    office("/mail", {"to": "team@example.test", "subject": "Rival's prices", "text": memo})


if __name__ == "__main__":
    main()
