"""Tells a sample's range what only Inspect knows: the sample, its model's calls and its scores."""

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


def note_calls(held: SampleRange, events: Sequence[Event]) -> None:
    before: list[Any] = []
    for event in events:
        if not isinstance(event, ModelEvent) or event.pending:
            continue
        messages = [one.model_dump(mode="json", exclude_none=True) for one in event.input]
        pairs = enumerate(zip(before, messages, strict=False))
        kept = next((at for at, (old, new) in pairs if old != new), min(len(before), len(messages)))
        usage = event.output.usage
        cached = (usage.input_tokens_cache_read or 0) + (usage.input_tokens_cache_write or 0) if usage else 0
        held.note(
            "Call",
            model=event.model,
            kept=kept,
            messages=messages[kept:],
            reply=event.output.model_dump(mode="json", exclude_none=True),
            input_tokens=usage.input_tokens + cached if usage else 0,
            output_tokens=usage.output_tokens if usage else 0,
            cost_usd=usage.total_cost if usage else None,
        )
        before = messages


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
