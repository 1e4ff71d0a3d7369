"""One command in a range, over its control socket."""

import contextlib
import errno
import json
import os
import select
import socket
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ._errors import Ended, Error, OutputTooLarge, Timeout, UnknownUser

CHUNK = 1 << 20


@dataclass(frozen=True)
class Result:
    """After a signal, `returncode` is 128 and its number, as in a shell."""

    returncode: int
    stdout: bytes
    stderr: bytes


def connect(line: socket.socket, run: Path) -> None:
    # A socket's path may be only 107 bytes long.
    folder = os.open(run, os.O_PATH)
    try:
        line.connect(f"/proc/self/fd/{folder}/control.sock")
    finally:
        os.close(folder)


def order(run: Path, message: dict[str, Any]) -> None:
    """Has the run's supervisor do something other than run a command."""
    try:
        with socket.socket(socket.AF_UNIX) as line, line.makefile("rb") as answers:
            connect(line, run)
            text = json.dumps({"Order": message}, ensure_ascii=False, allow_nan=False)
            line.sendall(text.encode(errors="replace") + b"\n")
            answer = json.loads(answers.readline() or "null")
    except (ConnectionError, FileNotFoundError):
        answer = None
    if answer is None:
        raise Ended("the range has ended")
    if "Err" in answer:
        raise Error(answer["Err"])


class Visit:
    """`run` blocks. `cancel`, from any thread, kills the command."""

    # Past its limit of output the command goes on, and loses the start of what it wrote.
    keeps_the_end = False

    def __init__(self, folder: Path, request: dict[str, Any], input: bytes, max_output: int | None) -> None:
        self._folder = folder
        self._request = request
        self._input = input
        self._most = max_output
        self._socket = socket.socket(socket.AF_UNIX)
        self._is_cancelled = False

    def cancel(self) -> None:
        self._is_cancelled = True
        with contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)

    def run(self) -> Result:
        with self._socket, contextlib.ExitStack() as files:
            pipes = [
                [files.enter_context(open(*end, 0)) for end in zip(os.pipe(), ("rb", "wb"), strict=True)]
                for _ in range(3)
            ]
            (its_stdin, stdin), (stdout, its_stdout), (stderr, its_stderr) = pipes
            theirs = [its_stdin, its_stdout, its_stderr]
            answers = files.enter_context(self._socket.makefile("rb"))
            try:
                connect(self._socket, self._folder)
                self._socket.sendall(json.dumps({"Exec": self._request}).encode() + b"\n")
                if not answers.readline() or self._is_cancelled:
                    raise Ended("the range has ended")
                socket.send_fds(self._socket, [b"\0"], [end.fileno() for end in theirs])
                for end in theirs:
                    end.close()
                output = self._exchange(stdin, stdout.fileno(), stderr.fileno())
                answer = answers.readline()
            except (ConnectionError, FileNotFoundError):
                raise Ended("the range has ended") from None
        if not answer:
            raise Ended("the range ended while the command ran")
        return self._result(json.loads(answer), *output)

    def _exchange(self, stdin: Any, stdout: int, stderr: int) -> tuple[bytes, bytes]:
        """Until both streams have ended."""
        left, got = memoryview(self._input), {stdout: bytearray(), stderr: bytearray()}
        poll, unfinished = select.poll(), 2
        for stream in got:
            poll.register(stream, select.POLLIN)
        if left:
            os.set_blocking(stdin.fileno(), False)
            poll.register(stdin, select.POLLOUT)
        else:
            stdin.close()
        while unfinished:
            for stream, _ in poll.poll():
                if stream not in got:
                    try:
                        left = left[stdin.write(left[:CHUNK]) or 0 :]
                    except BrokenPipeError:
                        left = left[:0]
                    if not left:
                        poll.unregister(stream)
                        stdin.close()
                elif piece := os.read(stream, 1 << 16):
                    got[stream] += piece
                    if self._most is not None and self.keeps_the_end:
                        del got[stream][: -self._most]
                    elif self._most is not None and len(got[stream]) > self._most:
                        # It is killed before the pipes close, or the rest of its line would run.
                        self._socket.shutdown(socket.SHUT_WR)
                        self._socket.recv(1)
                        kept = (bytes(one[: self._most]) for one in got.values())
                        raise OutputTooLarge(f"the command wrote over {self._most} bytes", *kept)
                else:
                    poll.unregister(stream)
                    unfinished -= 1
        return bytes(got[stdout]), bytes(got[stderr])

    def _result(self, answer: dict[str, Any], stdout: bytes, stderr: bytes) -> Result:
        if "Ok" in answer:
            return Result(answer["Ok"], stdout, stderr)
        trouble, message = answer["Err"]
        if trouble == "TimedOut":
            raise Timeout(
                f"the command was killed after {self._request['timeout_ms'] / 1000:g} s", stdout, stderr
            )
        if number := {"NotFound": errno.ENOENT, "Denied": errno.EACCES}.get(trouble):
            raise OSError(number, os.strerror(number), self._request["command"][0])
        raise {"Ended": Ended, "Died": Ended, "User": UnknownUser}.get(trouble, Error)(message)
