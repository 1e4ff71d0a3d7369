"""What a Harbor trial's folder tells of its agent and its rewards."""

import contextlib
import json
from pathlib import Path
from typing import Any


def about(trial: Path, task: str, role: str) -> dict[str, Any]:
    """`role` is `env` for the agent's own environment."""
    config = trial / "config.json"
    agent = json.loads(config.read_text()).get("agent", {}) if config.is_file() else {}
    name = agent.get("name") or agent.get("import_path") or "oracle"
    return {
        "harness": f"harbor {name}",
        "is_a_verifier": role != "env",
        "task": task,
        "sample": task,
        "model": agent.get("model_name"),
        "log": str(trial.absolute()),
    }


def left_in(folder: Path) -> dict[str, float]:
    """Harbor itself reports a reward that cannot be read."""
    with contextlib.suppress(OSError, ValueError, TypeError, AttributeError):
        if (folder / "reward.json").exists():
            return {
                name: float(own) for name, own in json.loads((folder / "reward.json").read_text()).items()
            }
        return {"reward": float((folder / "reward.txt").read_text())}
    return {}


def rewards(trial: Path, task: dict[str, Any]) -> dict[str, float]:
    """The trial's rewards so far, as Harbor makes them of its steps'. `task` is what `task.toml` holds."""
    steps = [trial / "steps" / step["name"] / "verifier" for step in task.get("steps", [])]
    each = [found for folder in [*steps, trial / "verifier"] if (found := left_in(folder))]
    if task.get("multi_step_reward_strategy") == "final":
        each = each[-1:]
    names = {name for found in each for name in found}
    return {name: sum(found.get(name, 0) for found in each) / len(each) for name in sorted(names)}
