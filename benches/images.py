"""Times starts from an image and a snapshot beside Podman and runc, and measures the disk of ten images."""

import json
import os
import statistics
import subprocess
import time
from pathlib import Path

from rig import DEBIAN, PODMAN_LIMITS, Rig, rig

ROUNDS = 40


def contract(rig: Rig, name: str, agent: dict[str, str]) -> str:
    images = {"overrides": {"base": str(DEBIAN)}}
    file = rig.folder / f"{name}.json"
    file.write_text(json.dumps({"version": 1, "images": images, "agent": {"command": ["true"], **agent}}))
    rig.run(rig.binary, "fetch", file.name)
    return file.name


def megabytes(folder: Path) -> int:
    return int(subprocess.check_output(["du", "-sm", folder], text=True).split()[0])


def disk(rig: Rig) -> None:
    contract(rig, "base", {"image": "base"})
    one = megabytes(rig.folder / "state/cache")
    for number in range(10):
        (folder := rig.folder / f"task{number}").mkdir()
        (folder / "Dockerfile").write_text(f"FROM base\nRUN head -c 1M /dev/urandom > /own-{number}\n")
        contract(rig, folder.name, {"build": folder.name})
    ten = megabytes(rig.folder / "state/cache")
    print(f"the base {one} MB, with ten images {ten} MB, {ten / one:.2f} times")


def runc(rig: Rig) -> list[str]:
    rig.run("umoci", "unpack", "--image", f"{DEBIAN}:latest", "bundle")
    config = json.loads((file := rig.folder / "bundle/config.json").read_text())
    config["process"] |= {"args": ["true"], "terminal": False}
    file.write_text(json.dumps(config))
    return ["runc", "--root", str(rig.folder / "runc"), "run", "--bundle", "bundle", "bench"]


def podman(rig: Rig) -> list[str]:
    own = ["podman", "--root", str(rig.folder / "podman"), "--runroot", str(rig.folder / "podman-run")]
    # Podman leaves its store mounted.
    rig.stack.callback(
        lambda: subprocess.call(["umount", "--quiet", "--lazy", "podman/overlay"], cwd=rig.folder)
    )
    image = rig.run(*own, "pull", "--quiet", f"oci:{DEBIAN}").split()[-1]
    return [*own, "run", "--rm", *PODMAN_LIMITS, "--network", "none", image, "true"]


def took(rig: Rig, words: list[str]) -> float:
    start = time.perf_counter()
    rig.run(*words)
    return (time.perf_counter() - start) * 1000


def starts(rig: Rig) -> None:
    run = [rig.binary, "run", "base.json"]
    rig.run(*run, "--save", "ready", "--", "cp", "-r", "/usr/lib/python3.11", "/opt/set-up")
    commands = {"image": run, "snapshot": [*run, "--snapshot", "ready"]}
    for peer in (podman, runc):
        try:
            rig.run(*(words := peer(rig)))
            commands[peer.__name__] = words
        except RuntimeError as error:
            print(f"{peer.__name__} cannot run here: {error}")
    for name, words in commands.items():
        # A run syncs its bundle, and would wait for what the others have written too.
        os.sync()
        print(f"{name:10} {statistics.median(took(rig, words) for _ in range(ROUNDS)):.1f} ms")


with rig() as made:
    disk(made)
    starts(made)
