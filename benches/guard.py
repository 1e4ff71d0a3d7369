"""What a guard adds to a call, and its memory with 1,000 clients over a million calls."""

import hashlib
import json
import shutil
import sys

from rig import HERE, Rig, family, field, listens, rig, until

CLIENTS = 1000
ROUNDS = 10
GUARDED = "http://127.0.0.1:8700/web"


def call(lab: Rig, url: str, clients: int, calls: int) -> dict[str, float]:
    figures: dict[str, float] = json.loads(lab.run("node", "work/guard.js", url, str(clients), str(calls)))
    return figures


def contract(lab: Rig) -> str:
    tokens = {f"c{at}": f"token-of-the-benchmark-{at}".encode() for at in range(CLIENTS)}
    clients = {name: {"sha256": hashlib.sha256(token).hexdigest()} for name, token in tokens.items()}
    server = {"command": ["node", "tool_call.js", "http"], "http": 8080, "workspace": "work"}
    rule = {"tool": "web.pay", "grounded": {"to": "task"}, "args": {"amount": {"maximum": 10000}}}
    return lab.contract("true", tools={"web": server}, allow=[rule], guard={"clients": clients})


def main() -> None:
    calls = int(sys.argv[2]) if sys.argv[2:] else 1_000_000
    with rig() as lab:
        (lab.folder / "work").mkdir()
        for name in ("tool_call.js", "guard.js"):
            shutil.copy(HERE / name, lab.folder / "work")
        lab.start("node", "work/tool_call.js", "http")
        guard = lab.start(lab.binary, "guard", contract(lab), "--id", "bench", "--listen", "8700")
        until("both listen", lambda: listens("127.0.0.1", 8080) and listens("127.0.0.1", 8700))
        print("\n== a guard")
        for _ in range(3):
            direct, guarded = (
                call(lab, url, 1, 5000)["median"] for url in ("http://127.0.0.1:8080", GUARDED)
            )
            print(
                f"median: {direct:.2f} ms direct, {guarded:.2f} ms guarded, {guarded - direct:.2f} ms added"
            )
        for done in range(1, ROUNDS + 1):
            figures = call(lab, GUARDED, CLIENTS, calls // ROUNDS)
            own = [pid for pid in family(guard.pid) if b"node" not in command_of(pid)]
            memory = sum(field(pid, "Pss", "smaps_rollup") for pid in own)
            print(
                f"{done * calls // ROUNDS} calls by {CLIENTS} clients: {memory:.0f} MiB, "
                f"{figures['rate']:.0f} a second, 99th percentile {figures['slow']:.0f} ms",
                flush=True,
            )
        guard.terminate()
        guard.wait()
        print(lab.run(lab.binary, "verify", "bench"), end="")


def command_of(pid: int) -> bytes:
    with open(f"/proc/{pid}/comm", "rb") as file:
        return file.read()


if __name__ == "__main__":
    main()
