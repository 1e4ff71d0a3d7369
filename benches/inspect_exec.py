"""Times an `exec` through the Inspect provider, in turns with Inspect's own `local` provider."""

import os
import statistics
import tempfile
import time
from pathlib import Path

import anyio
from inspect_ai.util._sandbox.registry import registry_find_sandboxenv

ROUNDS = 1000
COMMANDS = [["true"], ["bash", "-c", "echo hello"]]


async def main(contract: Path) -> None:
    providers = {name: registry_find_sandboxenv(name) for name in ("local", "proofrange")}
    # Both run this machine's own programs.
    contract.write_text("version: 1\n")
    configs = {"local": None, "proofrange": str(contract)}
    hosts = {
        name: await provider.sample_init("bench", configs[name], {}) for name, provider in providers.items()
    }
    for command in COMMANDS:
        times: dict[str, list[float]] = {name: [] for name in hosts}
        for _ in range(ROUNDS):
            for name, own in hosts.items():
                start = time.perf_counter()
                result = await own["default"].exec(command)
                times[name].append((time.perf_counter() - start) * 1000)
                assert result.success
        local, ours = (statistics.median(own) for own in times.values())
        print(
            f"{' '.join(command):20} local {local:.2f} ms, proofrange {ours:.2f} ms, {ours / local:.2f} times"
        )
    for name, provider in providers.items():
        await provider.sample_cleanup("bench", configs[name], hosts[name], False)


with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
    os.environ["PROOFRANGE_HOME"] = folder
    anyio.run(main, Path(folder, "range.yaml"))
