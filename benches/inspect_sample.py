"""Times an Inspect sample on a cached image beside rootless Podman, both as an ordinary user."""

import json
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

import anyio
from inspect_ai.util._sandbox.registry import registry_find_sandboxenv
from rig import DEBIAN, PODMAN_LIMITS, Rig, rig

ROUNDS = 40
USER = 42100


def become_a_user(rig: Rig) -> None:
    """One with subordinate ids, who exists in the rig's mount namespace alone."""
    account = f"{Path('/etc/passwd').read_text()}bench:x:{USER}:{USER}::{rig.folder}:/bin/sh\n"
    for name, text in {
        "passwd": account,
        **dict.fromkeys(["subuid", "subgid"], "bench:3000000:65536\n"),
    }.items():
        (rig.folder / name).write_text(text)
        rig.run("mount", "--bind", name, f"/etc/{name}")
    os.chown(rig.folder, USER, USER)
    os.setgroups([])
    os.setgid(USER)
    os.setuid(USER)
    rig.env["XDG_RUNTIME_DIR"] = str(rig.folder)
    os.environ.update(rig.env)
    os.chdir(rig.folder)


async def sample() -> None:
    provider = registry_find_sandboxenv("proofrange")
    hosts = await provider.sample_init("bench", "range.json", {})
    assert (await hosts["default"].exec(["true"])).success
    await provider.sample_cleanup("bench", "range.json", hosts, False)


async def compare(rig: Rig) -> None:
    service = {"image": "base", "command": "sleep infinity", "network_mode": "none"}
    contract = {"version": 1, "compose": "compose.yaml", "images": {"overrides": {"base": str(DEBIAN)}}}
    Path("range.json").write_text(json.dumps(contract))
    Path("compose.yaml").write_text(json.dumps({"services": {"default": service}}))
    # Before its release 5, Podman's choice for a user is a driver that copies the whole image for each start.
    podman = ["podman", "--storage-driver", "overlay"]
    image = rig.run(*podman, "pull", "--quiet", f"oci:{DEBIAN}").split()[-1]

    async def container() -> None:
        rig.run(*podman, "run", "--rm", *PODMAN_LIMITS, "--network", "none", image, "true")

    try:
        for one in (sample, container):
            await one()
            os.sync()
            times = []
            for _ in range(ROUNDS):
                start = time.perf_counter()
                await one()
                times.append((time.perf_counter() - start) * 1000)
            print(f"{one.__name__:10} {statistics.median(times):.1f} ms", flush=True)
    finally:
        # It ends the process that holds Podman's user namespace.
        subprocess.call([*podman, "system", "migrate"])


with rig() as made:
    # Root stays behind, to remove the files of the subordinate ids.
    if child := os.fork():
        sys.exit(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
    made.stack.pop_all()
    become_a_user(made)
    anyio.run(compare, made)
