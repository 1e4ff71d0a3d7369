"""The sandbox provider for Inspect: one range, and one sealed bundle, for each sample."""

import math
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, overload

import anyio
from inspect_ai.event import Event
from inspect_ai.log import transcript
from inspect_ai.log._samples import sample_active
from inspect_ai.util import (
    ExecResult,
    OutputLimitExceededError,
    SandboxConnection,
    SandboxEnvironment,
    SandboxEnvironmentConfigType,
    SandboxEnvironmentLimits,
    SandboxEnvironmentSpec,
    SandboxTimeoutError,
    SandboxUnavailableError,
    SandboxUserUnsupportedError,
    sandboxenv,
    store,
)

from . import _files
from . import _inspect_notes as notes
from ._binary import binary, command
from ._errors import Ended, Error, OutputTooLarge, Refused, Timeout, UnknownUser
from ._inspect_config import PROVIDER, setting
from ._inspect_sample import Written, why_unfinished, written
from ._range import Starting, logger
from ._sample import SampleRange, in_thread, text_of
from ._visit import Result, Visit
from .inspect import boundary as boundary

FILE_SECONDS = 600
# The ranges that have had no cleanup, each with its task's name and configuration.
live: dict[SampleRange, tuple[str, object]] = {}


def link(about: dict[str, Any]) -> None:
    store().set("proofrange", about)
    transcript().info(about, source="proofrange")


def void_scores() -> None:
    """Inspect scores before it cleans up, and counts the score of a sample that then has an error."""
    for event in transcript().events:
        if event.event == "score":
            event.score.value = math.nan


def is_cancelled() -> bool:
    return isinstance(sys.exc_info()[1], anyio.get_cancelled_exc_class())


def note_the_outcome(held: SampleRange, events: Sequence[Event]) -> str | None:
    """Gives words for the log, if the sample may have failed for want of the internet."""
    scores = list(notes.scores(events))
    for score in scores:
        held.note_score(*score)
    numbers = [number for name, _, number in scores if not name.endswith("boundary")]
    return None if numbers and all(numbers) else held.missed_the_internet()


@sandboxenv(name=PROVIDER)
class Host(SandboxEnvironment):
    def __init__(self, held: SampleRange, name: str, calls: notes.Calls) -> None:
        super().__init__()
        self.range = held
        self._calls = calls
        self.name = name

    @classmethod
    def is_docker_compatible(cls) -> bool:
        # It names no `config_files`, since Inspect would put one that it finds before the task's own.
        return True

    @classmethod
    def default_concurrency(cls) -> int | None:
        return 32

    @classmethod
    async def sample_init(
        cls, task_name: str, config: SandboxEnvironmentConfigType | None, metadata: dict[str, str]
    ) -> dict[str, SandboxEnvironment]:
        named = written() or Written(Path.cwd(), SandboxEnvironmentSpec(PROVIDER, config))
        with setting(named, metadata) as (contract, harness):
            evaluation = (active := sample_active()) and active.eval_id
            supervisor = Starting(
                contract, fetch=True, runs_command=True, harness=harness, evaluation=evaluation
            )
            try:
                held = await in_thread(lambda: SampleRange(supervisor), supervisor.abandon)
            except Refused as refusal:
                if refusal.bundle:
                    link({"run_id": Path(refusal.bundle).name, "bundle": refusal.bundle})
                raise
        live[held] = (task_name, config)
        if about := notes.about_the_sample():
            held.note("Sample", **about)
        link({"run_id": held.id, "bundle": str(held.bundle.path)})
        agent, *services = held.hosts
        calls = notes.Calls(held)
        names = {held._service or "default": agent} | {name: name for name in services}
        return {name: cls(held, host, calls) for name, host in names.items()}

    @classmethod
    async def sample_cleanup(
        cls,
        task_name: str,
        config: SandboxEnvironmentConfigType | None,
        environments: dict[str, SandboxEnvironment],
        interrupted: bool,
    ) -> None:
        first = next(iter(environments.values())).as_type(cls)
        held = first.range
        live.pop(held, None)
        why = why_unfinished(interrupted)
        events = list(transcript().events)
        with anyio.CancelScope(shield=True):
            await in_thread(lambda: first._calls.note(events))
            if missed := await in_thread(lambda: note_the_outcome(held, events)):
                logger.warning("%s", missed)
            summary = await in_thread(lambda: held._end(why or "").summary())
        told = {
            key: summary[key] for key in ("run_id", "verdict", "objective_met", "violations", "stop_reason")
        }
        link(told | {"bundle": str(held.bundle.path)})
        has_lasted = summary["stop_detail"] == why if why else summary["verdict"] in ("pass", "fail")
        # An error from here would take the place of a cancellation.
        if not has_lasted and not is_cancelled():
            void_scores()
            cause = summary["stop_detail"] or "; ".join(summary["gaps"]) or "a verifier could not run"
            raise SandboxUnavailableError(f"the range {held.id} did not last to the sample's end: {cause}")

    @classmethod
    async def task_cleanup(
        cls, task_name: str, config: SandboxEnvironmentConfigType | None, cleanup: bool
    ) -> None:
        for held in [
            held for held, own in live.items() if task_name == "shutdown" or own == (task_name, config)
        ]:
            del live[held]
            await in_thread(held.stop)

    @classmethod
    async def cli_cleanup(cls, id: str | None) -> None:
        # Any command removes what a killed run left behind.
        done = await in_thread(lambda: command("ps") if id is None else command("stop", id))
        print(done.stdout + done.stderr, end="")

    async def _run(self, visit: Visit, limit: str) -> Result:
        if calls := self._calls.new_in(transcript().history.resident_events):
            await in_thread(lambda: self._calls.note(calls))
        try:
            return await in_thread(visit.run, visit.cancel)
        except Ended as error:
            # From a tool, Inspect would show the model its own error, go on, and score the sample.
            in_a_tool = any(event.event == "tool" and event.pending for event in transcript().events)
            raise (Ended if in_a_tool else SandboxUnavailableError)(f"{self.range.id}: {error}") from error
        except UnknownUser as error:
            raise SandboxUserUnsupportedError(str(error)) from error
        except Timeout as error:
            raise SandboxTimeoutError(
                str(error), text_of(error.stdout + error.stderr), reason="command"
            ) from error
        except OutputTooLarge as error:
            raise OutputLimitExceededError(limit, text_of(error.stdout + error.stderr)) from error

    async def exec(
        self,
        cmd: list[str],
        input: str | bytes | None = None,
        cwd: str | None = None,
        env: dict[str, str] | None = None,
        user: str | None = None,
        timeout: int | None = None,
        timeout_retry: bool = True,
        concurrency: bool = True,
    ) -> ExecResult[str]:
        limits = SandboxEnvironmentLimits
        visit = self.range._visit(
            cmd, self.name, user, cwd, env, input or b"", timeout, limits.MAX_EXEC_OUTPUT_SIZE
        )
        visit.keeps_the_end = True
        try:
            result = await self._run(visit, limits.MAX_EXEC_OUTPUT_SIZE_STR)
        except FileNotFoundError as error:
            return ExecResult(False, 127, "", f"{error.filename}: {error.strerror}\n")
        except Ended:
            raise
        except Error as error:
            return ExecResult(False, 126, "", f"{error}\n")
        return ExecResult(
            result.returncode == 0, result.returncode, text_of(result.stdout), text_of(result.stderr)
        )

    async def _use_file(
        self, words: list[str], file: str, user: str | None, content: str | bytes = b""
    ) -> bytes:
        limits = SandboxEnvironmentLimits
        visit = self.range._visit(
            words, self.name, user, None, _files.ENV, content, FILE_SECONDS, limits.MAX_READ_FILE_SIZE
        )
        try:
            result = await self._run(visit, limits.MAX_READ_FILE_SIZE_STR)
        except FileNotFoundError as error:
            raise SandboxUnavailableError(f"`{self.name}` has no `{words[0]}` to use files with") from error
        return _files.checked(result, file)

    async def write_file(self, file: str, contents: str | bytes, *, user: str | None = None) -> None:
        await self._use_file(_files.writing(file), file, user, contents)

    @overload
    async def read_file(self, file: str, text: Literal[True] = True, *, user: str | None = None) -> str: ...

    @overload
    async def read_file(self, file: str, text: Literal[False], *, user: str | None = None) -> bytes: ...

    async def read_file(self, file: str, text: bool = True, *, user: str | None = None) -> str | bytes:
        content = await self._use_file(_files.reading(file), file, user)
        return content.decode() if text else content

    async def connection(self, *, user: str | None = None) -> SandboxConnection:
        if self.range._supervisor.process.poll() is not None:
            raise ConnectionError(f"the range {self.range.id} has ended")
        who = ["--user", user] if user else []
        shell = ["sh", "-c", "command -v bash > /dev/null && exec bash -l; exec sh -l"]
        words = [binary(), "exec", self.range.id, "--in", self.name, *who, "--", *shell]
        return SandboxConnection(type="proofrange", command=shlex.join(words), container=self.name)
