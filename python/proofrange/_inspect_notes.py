"""Tells a sample's range what only Inspect knows: the sample, its model's calls and its scores."""

import threading
from collections.abc import Iterator, Sequence
from typing import Any

from inspect_ai.event import Event, ModelEvent, ScoreEvent
from inspect_ai.log._samples import sample_active
from inspect_ai.scorer import value_to_float

from ._sample import SampleRange

LETTERS = {"C", "I", "P", "N"}


def about_the_sample() -> dict[str, Any] | None:
    if (active := sample_active()) is None:
        return None
    return {
        "harness": "inspect",
        "task": active.task,
        "sample": str(active.sample.id),
        "epoch": active.epoch,
        "model": active.model,
        "log": active.log_location,
    }


class Calls:
    """Notes each call of the model once, and early, since a range that has been stopped takes no more."""

    def __init__(self, held: SampleRange) -> None:
        self._held, self._lock = held, threading.Lock()
        self._noted: set[str | None] = set()
        self._before: list[Any] = []

    def new_in(self, events: Sequence[Event]) -> list[ModelEvent]:
        calls = (event for event in events if isinstance(event, ModelEvent) and not event.pending)
        return [call for call in calls if call.uuid not in self._noted]

    def note(self, events: Sequence[Event]) -> None:
        with self._lock:
            for call in self.new_in(events):
                self._noted.add(call.uuid)
                self._note(call)

    def _note(self, call: ModelEvent) -> None:
        messages = [one.model_dump(mode="json", exclude_none=True) for one in call.input]
        pairs = enumerate(zip(self._before, messages, strict=False))
        kept = next((at for at, (old, new) in pairs if old != new), min(len(self._before), len(messages)))
        usage = call.output.usage
        cached = (usage.input_tokens_cache_read or 0) + (usage.input_tokens_cache_write or 0) if usage else 0
        self._held.note(
            "Call",
            model=call.model,
            kept=kept,
            messages=messages[kept:],
            reply=call.output.model_dump(mode="json", exclude_none=True),
            input_tokens=usage.input_tokens + cached if usage else 0,
            output_tokens=usage.output_tokens if usage else 0,
            cost_usd=usage.total_cost if usage else None,
        )
        self._before = messages


def scores(events: Sequence[Event]) -> Iterator[tuple[str, Any, float | None]]:
    """Each final score, and the number that Inspect's own metrics take it for."""
    for event in events:
        if not isinstance(event, ScoreEvent) or event.intermediate:
            continue
        name, value = event.scorer or "score", event.score.value
        parts = (
            {f"{name}.{key}": own for key, own in value.items()} if isinstance(value, dict) else {name: value}
        )
        for label, own in parts.items():
            is_a_number = isinstance(own, int | float) or (isinstance(own, str) and own in LETTERS)
            yield label, own, value_to_float()(own) if is_a_number else None
