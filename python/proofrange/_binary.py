"""Finds and runs the program that came in the wheel."""

import functools
import subprocess
from importlib import metadata
from pathlib import Path

from ._errors import Error


@functools.cache
def binary() -> str:
    """The control socket is private to one release, so no other `proofrange` will do."""
    listed = [Path(str(file.locate())) for file in metadata.files("proofrange") or []]
    # `pip install --target` puts it beside the package, and lists it elsewhere.
    for file in [Path(__file__).parent.parent / "bin/proofrange", *listed]:
        if file.name == "proofrange" and file.is_file():
            return str(file.resolve())
    raise Error("the program `proofrange` is missing from its package; install the wheel again")


def command(*words: str) -> "subprocess.CompletedProcess[str]":
    return subprocess.run(
        [binary(), *words], stdin=subprocess.DEVNULL, capture_output=True, encoding="utf-8", errors="replace"
    )
