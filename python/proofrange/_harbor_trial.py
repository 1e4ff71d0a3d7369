"""What a Harbor trial's folder tells of its agent and its rewards."""

import contextlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any


def about(trial: Path, task: str, role: str) -> dict[str, Any]:
    """`role` is `env` for the agent's own environment."""
    config = trial / "config.json"
    agent = json.loads(config.read_text()).get("agent", {}) if config.is_file() else {}
    name = agent.get("name") or agent.get("import_path") or "oracle"
    return {
        "harness": f"harbor {name}" + ("" if role == "env" else " (verifier)"),
        "task": task,
        "sample": task,
        "model": agent.get("model_name"),
        "log": str(trial.absolute()),
    }


def rewards(trial: Path) -> Iterator[tuple[str, float]]:
    """Those that the verifier has left, as Harbor reads them. A step's have its name before them."""
    steps = [(f"{step.name}.", step / "verifier") for step in sorted(trial.glob("steps/*"))]
    for prefix, folder in [("", trial / "verifier"), *steps]:
        # Harbor reports a reward that cannot be read.
        with contextlib.suppress(OSError, ValueError, TypeError, AttributeError):
            if (folder / "reward.json").exists():
                found = json.loads((folder / "reward.json").read_text())
            else:
                found = {"reward": (folder / "reward.txt").read_text()}
            yield from [(prefix + name, float(value)) for name, value in found.items()]
