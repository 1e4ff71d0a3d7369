"""A run of a million requests, `verify` on it, and 1,000 runs in a row. It fails if anything grows."""

import json
import os
import sys
import time
from contextlib import suppress
from pathlib import Path
from statistics import median

from rig import MIB, Process, Rig, field, rig

failures: list[str] = []


def expect(holds: bool, what: str) -> None:
    if not holds:
        failures.append(what)


def gateways_of(pid: int) -> list[int]:
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return [
        int(one) for one in children if b"proofrange-gateway" in Path(f"/proc/{one}/cmdline").read_bytes()
    ]


def stays_flat(name: str, process: Process) -> None:
    """Compares the second tenth of its life with the last but one."""
    samples = []
    while process.poll() is None:
        with suppress(OSError):
            pids = [process.pid, *gateways_of(process.pid)]
            descriptors = sum(len(os.listdir(f"/proc/{pid}/fd")) for pid in pids)
            samples.append((sum(field(pid, "RssAnon") for pid in pids), descriptors))
        time.sleep(0.1)
    expect(process.returncode == 0, f"{name} exited {process.returncode}")
    tenth = len(samples) // 10
    (memory, files), (later, more) = (
        [median(column) for column in zip(*samples[at * tenth : (at + 1) * tenth], strict=True)]
        for at in (1, 8)
    )
    print(f"{name}: {memory:.1f} to {later:.1f} MiB of its own, {files:.0f} to {more:.0f} descriptors")
    expect(later < memory + 2 and more <= files + 8, f"{name} grew")


def requests(bench: Rig) -> None:
    for count in (50_000, 500_000, 1_000_000):
        out = bench.folder / "bundle"
        file = bench.contract(
            f"hey -n {count} -c 20 https://origin.test/small >/dev/null", allow=["origin.test"]
        )
        if count < 1_000_000:
            bench.run(bench.binary, "run", file, "--out", "bundle")
        else:
            stays_flat("a million requests", bench.start(bench.binary, "run", file, "--out", "bundle"))
        allowed = json.loads((out / "summary.json").read_text())["metrics"]["requests_allowed"]
        expect(allowed == count, f"{allowed} of {count} requests are on record")
        seconds, peak = sorted(bench.timed(bench.binary, "verify", "bundle") for _ in range(3))[1]
        plain, _ = bench.timed("openssl", "sha256", "bundle/events.jsonl")
        size = (out / "events.jsonl").stat().st_size / MIB
        print(
            f"verify, {2 * count} events in {size:.0f} MiB: {seconds:.2f} s in {peak:.1f} MiB;",
            f"one hash takes {plain:.2f} s",
        )
        bench.run("rm", "-r", "bundle")


def held(bench: Rig) -> dict[str, int]:
    """What a run could leave behind."""
    return {
        "live folders": len(os.listdir(bench.folder / "state/live")),
        "mounts": len(Path("/proc/self/mounts").read_text().splitlines()),
        "cgroups": len(bench.run("find", "/sys/fs/cgroup", "-name", "proofrange-*").split()),
        "processes": bench.run("ps", "-e", "-o", "args").count("proofrange-init"),
        "sockets": len(bench.run("ss", "-Hanx").splitlines())
        + len(bench.run("ss", "-Hnt", "state", "established").splitlines()),
    }


def runs(bench: Rig) -> None:
    file = bench.contract("curl -fs https://origin.test/small > page", allow=["origin.test"])
    bench.run(bench.binary, "run", file)
    before = held(bench)
    times = [bench.timed(bench.binary, "run", file) for _ in range(1000)]
    for name, part in [("first", times[:100]), ("last", times[-100:])]:
        seconds, peak = (median(column) for column in zip(*part, strict=True))
        print(f"the {name} 100 of 1,000 runs: {seconds * 1000:.0f} ms and {peak:.1f} MiB each")
    (bench.folder / "batch.json").write_text(
        json.dumps({"version": 1, "contracts": [file], "repeats": 1000, "parallel": 1})
    )
    stays_flat(
        "a batch of 1,000",
        bench.start("sh", "-c", 'exec "$0" batch batch.json --out out >/dev/null', bench.binary),
    )
    print(f"before: {before}\nafter:  {held(bench)}")
    expect(held(bench) == before, "the runs left something behind")


with rig() as made:
    print("\n== soak")
    made.serve_origin()
    requests(made)
    runs(made)
sys.exit("; ".join(failures) or None)
