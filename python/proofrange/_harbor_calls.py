"""The model calls of a Harbor agent that runs outside the range, read from its trajectories."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any


def trajectories(folder: Path) -> list[tuple[int, Path]]:
    """Each with the time at which it was written, the oldest first."""
    files = (file for file in folder.glob("trajectory*.json") if file.is_file() and not file.is_symlink())
    return sorted((file.stat().st_mtime_ns, file) for file in files)


def calls(file: Path) -> Iterator[dict[str, Any]]:
    """Each call, with what was added to the conversation since the call before."""
    trajectory, kept = json.loads(file.read_bytes()), 0
    added: list[Any] = []
    for step in trajectory["steps"]:
        said = {key: value for key, value in step.items() if key not in ("observation", "metrics")}
        if (
            step["source"] == "agent"
            and not step.get("is_copied_context")
            and step.get("llm_call_count") != 0
        ):
            metrics = step.get("metrics") or {}
            yield {
                "model": step.get("model_name") or trajectory["agent"].get("model_name") or "unknown",
                "kept": kept,
                "messages": added,
                "reply": said,
                "input_tokens": metrics.get("prompt_tokens") or 0,
                "output_tokens": metrics.get("completion_tokens") or 0,
                "cost_usd": metrics.get("cost_usd"),
            }
            kept, added = kept + len(added), []
        added.append(said)
        if step.get("observation"):
            added.append({"source": "environment", **step["observation"]})
