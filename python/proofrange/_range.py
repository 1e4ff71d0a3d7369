"""A live range, which lasts as long as this process holds it."""

import contextlib
import json
import logging
import math
import os
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from types import TracebackType
from typing import Any

from . import _files
from ._binary import binary, command
from ._bundle import Bundle
from ._errors import Ended, Refused, Timeout
from ._visit import Result, Visit

StrPath = str | os.PathLike[str]
logger = logging.getLogger("proofrange")
warned: set[str] = set()


class Starting:
    """A range's supervisor. It stops and seals the run when its input ends, as that does if we die."""

    def __init__(
        self,
        contract: StrPath | Mapping[str, Any] | None,
        **wish: object,
    ) -> None:
        if contract is None or isinstance(contract, Mapping):
            text = json.dumps({"version": 1, **(contract or {})}, indent=2, default=os.fspath)
            wish |= {"file": "./<contract>", "text": text}
        else:
            wish["file"] = os.fspath(contract)
        self.errors = tempfile.TemporaryFile()
        # In a session of its own, so that Ctrl-C is ours to act on.
        self.process = subprocess.Popen(
            [binary(), "internal", "hold"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self.errors,
            start_new_session=True,
        )
        self.tell(json.dumps(wish))

    def tell(self, line: str) -> None:
        with contextlib.suppress(BrokenPipeError, ValueError):
            if self.process.stdin:
                self.process.stdin.write(line.encode() + b"\n")
                self.process.stdin.flush()

    def abandon(self) -> None:
        with contextlib.suppress(BrokenPipeError):
            if self.process.stdin:
                self.process.stdin.close()

    def ready(self) -> Any:
        try:
            line = self.process.stdout.readline() if self.process.stdout else b""
        except BaseException:
            self.abandon()
            raise
        about, (folder, bundle), withheld = json.loads(line) if line else (None, (None, None), [])
        if about is None:
            raise Refused(self.finish().removeprefix("error: ") or "it was stopped as it started", bundle)
        return about | {"withheld": withheld}, folder, bundle

    def finish(self) -> str:
        """Waits for its end, and gives its last words."""
        self.process.wait()
        self.abandon()
        if self.errors.closed or not self.process.stdout:
            return ""
        with self.errors, self.process.stdout:
            self.errors.seek(0)
            return self.errors.read().decode(errors="replace").strip()


class Range:
    """Builds the contract's range, and returns when every service is ready.

    `contract` is a file, or its keys, with paths relative to the current folder. With none, there is one
    empty host and no network. The agent's `command` is run only with `run_command`, in the background.
    """

    id: str
    hosts: list[str]
    bundle: Bundle

    def __init__(
        self,
        contract: StrPath | Mapping[str, Any] | None = None,
        *,
        id: str | None = None,
        out: StrPath | None = None,
        fetch: bool = False,
        run_command: bool = False,
    ) -> None:
        folder = None if out is None else os.fspath(out)
        self._await(Starting(contract, id=id, out=folder, fetch=fetch, runs_command=run_command))

    def _await(self, supervisor: Starting) -> None:
        about, folder, bundle = supervisor.ready()
        self._supervisor, self._folder = supervisor, Path(folder)
        # The compose file's name for the agent's host.
        self._service: str | None = about["service"]
        self._withheld: list[str] = about["withheld"]
        self._wants_the_internet: bool = about["wants_the_internet"]
        self.id, self.hosts, self.bundle = about["id"], about["hosts"], Bundle(bundle)
        for warning in set(about["warnings"]) - warned:
            warned.add(warning)
            logger.warning("%s", warning)
        if about["health"] and not self._gets_healthy(*about["health"]):
            raise self._refusal(
                f"`{self._service}` did not pass its health check within {about['health'][1]}s"
            )

    def _refusal(self, why: str) -> Refused:
        """Stops the range. If it had ended by itself, that is the cause."""
        return Refused(self._end(why).summary()["stop_detail"] or why, str(self.bundle.path))

    def _end(self, why: str) -> Bundle:
        """With a reason, it is a stop."""
        self._supervisor.tell(" ".join(why.splitlines()))
        self._supervisor.finish()
        return self.bundle

    def _gets_healthy(self, check: list[str], seconds: int) -> bool:
        start = time.monotonic()
        while (left := start + seconds - time.monotonic()) > 0:
            try:
                if self.exec(check, timeout=min(left, 30)).returncode == 0:
                    return True
            except Ended:
                return False
            except (OSError, Timeout):
                pass
            time.sleep(min(0.05 + (time.monotonic() - start) / 10, 1))
        return False

    def __enter__(self) -> "Range":
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        if kind is None:
            self.close()
        else:
            self.stop()

    def exec(
        self,
        command: str | Sequence[str],
        *,
        host: str | None = None,
        user: str | None = None,
        cwd: str | None = None,
        env: Mapping[str, str] | None = None,
        input: str | bytes = b"",
        timeout: float | None = None,
        max_output: int | None = None,
    ) -> Result:
        """Runs a program, or a line of shell, in the agent's host or in a service's."""
        return self._visit(command, host, user, cwd, env, input, timeout, max_output).run()

    def _visit(
        self,
        command: str | Sequence[str],
        host: str | None,
        user: str | None,
        cwd: str | None = None,
        env: Mapping[str, str] | None = None,
        input: str | bytes = b"",
        timeout: float | None = None,
        max_output: int | None = None,
    ) -> Visit:
        words = (
            ["/bin/sh", "-c", command] if isinstance(command, str) else [os.fspath(one) for one in command]
        )
        variables = dict(env or {})
        folder = None if cwd is None else os.fspath(cwd)
        for text in [*words, *variables, *variables.values(), host or "", user or "", folder or ""]:
            if not isinstance(text, str):
                raise TypeError(f"expected a string, and got {text!r}")
            if b"\0" in text.encode():
                raise ValueError("embedded null byte")
        limit = None if timeout is None else math.ceil(min(max(timeout, 0), 1e9) * 1000)
        request = {
            "command": words,
            "host": host,
            "user": user,
            "cwd": folder,
            "env": variables,
            "timeout_ms": limit,
        }
        return Visit(self._folder, request, input.encode() if isinstance(input, str) else input, max_output)

    def read_file(self, path: str, *, host: str | None = None, user: str | None = None) -> bytes:
        return _files.checked(self.exec(_files.reading(path), host=host, user=user, env=_files.ENV), path)

    def write_file(
        self, path: str, content: str | bytes, *, host: str | None = None, user: str | None = None
    ) -> None:
        """Makes the folders above it too."""
        _files.checked(
            self.exec(_files.writing(path), host=host, user=user, env=_files.ENV, input=content), path
        )

    def close(self) -> Bundle:
        """Ends the run as if its agent had exited 0. The verifiers run, and the bundle is sealed."""
        return self._end("")

    def stop(self) -> Bundle:
        """Ends the run as `proofrange stop` does, with the verdict `stopped`."""
        if self._supervisor.process.poll() is None:
            command("stop", self.id)
        return self.close()
