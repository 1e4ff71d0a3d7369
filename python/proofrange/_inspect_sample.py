"""What Inspect knows of a sample, and does not hand to a sandbox provider.

It passes on one configuration, and drops the others. It tells of a cancellation only if that came
from outside the sample. The rest is read from the call that runs the sample, which awaits ours.
"""

import inspect
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from inspect_ai import Task
from inspect_ai.log._samples import sample_active
from inspect_ai.util import SandboxEnvironmentSpec
from inspect_ai.util._sandbox.paths import resolve_config_paths

from ._errors import Refused

NAMES = {"task", "sample", "sandbox", "task_dir", "failure"}


@dataclass(frozen=True)
class Written:
    """Each sandbox that was named for a sample, with its paths made absolute."""

    folder: Path
    # The evaluation's, or else the task's if Inspect has kept that.
    chosen: SandboxEnvironmentSpec | None
    task: SandboxEnvironmentSpec | None = None
    sample: SandboxEnvironmentSpec | None = None


def attempt() -> dict[str, Any] | None:
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        if NAMES <= frame.f_locals.keys() and isinstance(frame.f_locals["task"], Task):
            return dict(frame.f_locals)
    return None


def written() -> Written | None:
    """`None` if the sandbox is not the one that a sample starts with."""
    active = sample_active()
    if active is None or active.started is not None:
        return None
    if (own := attempt()) is None:
        raise Refused("this release of Inspect does not show which sandbox the task names; use 0.3.298")
    folder = own["task_dir"]

    def absolute(spec: SandboxEnvironmentSpec | None) -> SandboxEnvironmentSpec | None:
        if spec is None:
            return None
        config = resolve_config_paths(spec.config, folder)
        if isinstance(config, str) and os.path.isfile(config):
            # One file has one spelling, and a link keeps the name by which its kind is told.
            config = str(Path(config).parent.resolve() / Path(config).name)
        return SandboxEnvironmentSpec(spec.type, config)

    specs = own["sandbox"], own["task"].sandbox, own["sample"].sandbox
    return Written(Path(folder).resolve(), *map(absolute, specs))


def why_unfinished(interrupted: bool) -> str | None:
    """`None` if the sample has run to its end, or to one of its limits."""
    active, own = sample_active(), attempt()
    if active and active.interrupt_action:
        return "the sample was cancelled"
    if interrupted or (own and own["failure"]):
        return "the sample was cancelled, or had an error"
    return None
