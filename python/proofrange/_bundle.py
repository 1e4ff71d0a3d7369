"""A run's evidence."""

import json
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, BinaryIO

from ._binary import command
from ._errors import Error


class Bundle:
    """A bundle's folder."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).absolute()

    def __repr__(self) -> str:
        return f"Bundle({str(self.path)!r})"

    def summary(self) -> dict[str, Any]:
        """As `proofrange show --json` gives it: the verdict is `unknown` unless the seal holds."""
        return self._ask("show")

    def account(self) -> dict[str, Any]:
        """As `proofrange actions --json` gives it: each request and call, and what became of it."""
        return self._ask("actions")

    def verify(self) -> bool:
        """Whether it is exactly what a trusted key sealed."""
        return command("verify", str(self.path)).returncode == 0

    def events(self, kind: str = "") -> Iterator[dict[str, Any]]:
        """Those of one kind, such as `http.request`, or of one family, such as `http`. No seal is checked."""
        with self._open("events.jsonl") as lines:
            # A live run's last line may be half written.
            for event in (json.loads(line) for line in lines if line.endswith(b"\n")):
                if kind in ("", event["kind"], event["kind"].partition(".")[0]):
                    yield event

    def read(self, content: Mapping[str, Any]) -> bytes:
        """What was kept of a body or a stream, such as an event's `stdout`."""
        if blob := content.get("blob"):
            if not blob.isalnum():
                raise Error(f"{blob!r} is not the name of a blob")
            with self._open(f"blobs/{blob}") as file:
                return file.read()
        return str(content.get("text") or "").encode()

    def _ask(self, name: str) -> dict[str, Any]:
        shown = command(name, str(self.path), "--json")
        if not shown.stdout:
            raise Error(shown.stderr.strip())
        answer: dict[str, Any] = json.loads(shown.stdout)
        return answer

    def _open(self, name: str) -> BinaryIO:
        """A bundle may have come from anyone, so no link in it is followed and no pipe is waited for."""
        file = self.path.resolve() / name
        if file.resolve() != file or (file.exists() and not file.is_file()):
            raise Error(f"{name} is not a plain file of the bundle")
        return file.open("rb")
