"""What Inspect's provider and Harbor's environment share: the range of one sample."""

import contextlib
import math
from collections.abc import Callable
from typing import Any, TypeVar

import anyio
import anyio.to_thread

from ._errors import Error
from ._range import Range, Starting
from ._visit import order

T = TypeVar("T")


async def in_thread(work: Callable[[], T], cancel: Callable[[], None] | None = None) -> T:
    """The harness bounds the samples. Under the usual limit on threads, one would wait for another."""
    try:
        limiter = anyio.CapacityLimiter(math.inf)
        return await anyio.to_thread.run_sync(work, abandon_on_cancel=cancel is not None, limiter=limiter)
    except anyio.get_cancelled_exc_class():
        if cancel:
            cancel()
        raise


def text_of(output: bytes) -> str:
    return output.decode(errors="replace")


class SampleRange(Range):
    """Its supervisor is started first, so that a cancelled sample can let go of it."""

    def __init__(self, supervisor: Starting) -> None:
        self._await(supervisor)
        if self._withheld:
            lacks = "; ".join(self._withheld)
            raise self._refusal(f"the sample would run without {lacks}. A contract's `expose` gives it")

    def order(self, name: str, **fields: object) -> None:
        order(self._folder, {name: fields})

    def note(self, kind: str, **fields: object) -> None:
        """A range that has been stopped takes no more, and says so itself when it is closed."""
        with contextlib.suppress(Error):
            order(self._folder, {"Note": {kind: fields}})

    def note_score(self, name: str, value: Any, number: float | None) -> None:
        if number is not None and not math.isfinite(number):
            value, number = str(value), None
        self.note("Score", name=name, value=value, number=number)

    def missed_the_internet(self) -> str | None:
        """Words for a failed sample, if it looked for the internet that Docker would have given it."""
        denied = (event for event in self.bundle.events("dns") if event.get("decision") == "deny")
        names = sorted({event["name"] for event in denied if event["reason"] != "reverse_lookup"})
        names = [name for name in names if "." in name]
        if not (self._wants_the_internet and names):
            return None
        return (
            f"the sample looked for {', '.join(names[:5])}, and lacks the internet that Docker gives. "
            "`internet: public` in the evaluation's contract opens it"
        )
