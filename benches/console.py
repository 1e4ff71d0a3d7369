"""Times the console's search over 10,000 real runs, beside ripgrep searching their events."""

import hashlib
import json
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

RUNS = 10_000
ROUNDS = 20
QUERIES = ["", "host=host-4711.test", "q=import+failed", "job=job+7&verdict=failed", "q=nowhere"]


def make_runs(binary: str, folder: Path, variables: dict[str, str]) -> None:
    """Each is blocked from a host of its own."""

    def run(number: int) -> None:
        command = ["getent", "hosts", f"host-{number}.test"]
        contract = {"version": 1, "job": f"Import job {number % 40}", "agent": {"command": command}}
        file = folder / f"{number}.json"
        file.write_text(json.dumps(contract))
        subprocess.run([binary, "run", file], env=variables, capture_output=True, check=False)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(run, range(RUNS)))


def main(binary: str, folder: Path) -> None:
    variables = {"PATH": "/usr/bin:/bin", "HOME": str(folder), "PROOFRANGE_HOME": str(folder / "state")}
    make_runs(binary, folder, variables)
    began = time.perf_counter()
    with subprocess.Popen([binary, "console"], env=variables, stdout=subprocess.PIPE, text=True) as console:
        assert console.stdout
        origin, token = console.stdout.readline().strip().split("/#")
        start = json.load(urllib.request.urlopen(f"{origin}/api/start"))
        own = hashlib.sha256(f"{start} {origin.rsplit(':')[-1]} {token}".encode()).hexdigest()

        def search(query: str) -> tuple[float, int, int | None]:
            request = urllib.request.Request(
                f"{origin}/api/past?{query}", headers={"Authorization": f"Bearer {own}"}
            )
            before = time.perf_counter()
            answer = json.load(urllib.request.urlopen(request))
            return (time.perf_counter() - before) * 1000, answer["found"], answer["unread"]

        while search("")[2] != 0:
            time.sleep(0.2)
        print(f"It has read {search('')[1]} runs after {time.perf_counter() - began:.1f} s")
        for query in QUERIES:
            times = []
            for _ in range(ROUNDS):
                time.sleep(0.1)
                times.append(search(query)[0])
            middle, worst = statistics.median(times), max(times)
            print(f"{query:26} {search(query)[1]:6} found in {middle:.0f} ms, {worst:.0f} ms at worst")
        print(
            next(
                line
                for line in Path(f"/proc/{console.pid}/status").read_text().splitlines()
                if "VmHWM" in line
            )
        )
        console.terminate()
    peer = "rg -lF host-4711.test -g events.jsonl state/runs"
    subprocess.run(
        ["hyperfine", "--shell=none", "--warmup", "1", "--runs", "5", peer], cwd=folder, check=True
    )


with tempfile.TemporaryDirectory(dir="/var/tmp") as scratch:
    main(str(Path(sys.argv[1]).resolve()), Path(scratch))
