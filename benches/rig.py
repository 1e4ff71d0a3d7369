"""What the benchmarks share: a scratch folder, a clean environment, and servers on the lab's loopback."""

import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

HERE = Path(__file__).resolve().parent
PATH = "/usr/local/bin:/usr/bin:/bin:/usr/sbin"
ORIGIN = "192.0.2.10"
MIB = 1 << 20
DEBIAN = HERE.parent / "target/agents/debian"
# Podman's own are higher than some machines allow.
PODMAN_LIMITS = ["--ulimit", "nofile=1024:1024", "--ulimit", "nproc=1024:1024"]
Process = subprocess.Popen[str]


def until(what: str, has_happened: Callable[[], object]) -> None:
    deadline = time.monotonic() + 300
    while not has_happened():
        if time.monotonic() > deadline:
            raise TimeoutError(what)
        time.sleep(0.02)


def listens(address: str, port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((address, port)) == 0


def field(pid: int, name: str, file: str = "status") -> float:
    """A line of /proc/PID/FILE, in MiB."""
    lines = Path(f"/proc/{pid}/{file}").read_text().splitlines()
    return sum(int(line.split()[1]) for line in lines if line.startswith(f"{name}:")) / 1024


def family(pid: int) -> list[int]:
    children = [
        child for file in Path(f"/proc/{pid}/task").glob("*/children") for child in file.read_text().split()
    ]
    return [pid, *(one for child in children for one in family(int(child)))]


class Rig:
    def __init__(self, folder: Path, stack: ExitStack) -> None:
        self.folder, self.stack = folder, stack
        self.binary = str(Path(sys.argv[1]).resolve())
        self.env = {"PATH": PATH, "HOME": str(folder), "PROOFRANGE_HOME": str(folder / "state")}
        self.count = 0

    def run(self, *words: str, status: int = 0) -> str:
        ran = subprocess.run(
            words, cwd=self.folder, env=self.env, capture_output=True, text=True, check=False
        )
        if ran.returncode != status:
            raise RuntimeError(
                f"{words[:6]} exited {ran.returncode}: {ran.stdout[-2000:]}{ran.stderr[-2000:]}"
            )
        return ran.stdout

    def timed(self, *words: str, status: int = 0) -> tuple[float, float]:
        """Seconds, and the most MiB in one process."""
        start = time.monotonic()
        self.run("/usr/bin/time", "--quiet", "--format=%M", "--output=peak", *words, status=status)
        return time.monotonic() - start, int((self.folder / "peak").read_text()) / 1024

    def start(self, *words: str) -> Process:
        """It is ended with the benchmark."""
        null, pipe = subprocess.DEVNULL, subprocess.PIPE
        process = subprocess.Popen(
            words, cwd=self.folder, env=self.env, stdin=null, stdout=pipe, stderr=null, text=True
        )
        self.stack.enter_context(process)
        self.stack.callback(process.terminate)
        return process

    def contract(self, command: str, **more: object) -> str:
        self.count += 1
        file = self.folder / f"range-{self.count}.json"
        contract = {"version": 1, "stage": "bounded", "agent": {"command": command}, **more}
        file.write_text(json.dumps(contract, indent=1))
        return str(file)

    def configure(self, name: str) -> str:
        """Copies a server's settings, with this folder for FOLDER."""
        (self.folder / name).write_text((HERE / name).read_text().replace("FOLDER", str(self.folder)))
        return str(self.folder / name)

    def serve_origin(self) -> None:
        """nginx as https://origin.test, with /small of 1 KiB and /large of 1 GiB."""
        new = ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
        self.run(*new, "-subj", "/CN=bench CA", "-keyout", "ca.key", "-out", "ca.pem")
        leaf = ["-addext", "subjectAltName=DNS:origin.test", "-addext", "basicConstraints=CA:FALSE"]
        signed = ["-CA", "ca.pem", "-CAkey", "ca.key", "-keyout", "origin.key", "-out", "origin.pem"]
        self.run(*new, "-subj", "/CN=origin.test", *leaf, *signed)
        self.run("chmod", "a+r", "ca.key", "origin.key")
        self.env["SSL_CERT_FILE"] = str(self.folder / "ca.pem")
        (self.folder / "site").mkdir()
        (self.folder / "site/small").write_bytes(os.urandom(512).hex().encode())
        self.run("truncate", "--size=1G", "site/large")
        self.start("nginx", "-c", self.configure("nginx.conf"), "-e", "stderr")
        until("nginx starts", lambda: listens(ORIGIN, 443))


@contextmanager
def rig() -> Iterator[Rig]:
    """Only in the lab. In a mount namespace of its own, /etc/hosts gives origin.test an address there."""
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        sys.exit("Run it through scripts/lab.")
    if "BENCH_HAS_MOUNTS" not in os.environ:
        os.execvpe(
            "unshare",
            ["unshare", "--mount", sys.executable, *sys.argv],
            os.environ | {"BENCH_HAS_MOUNTS": "1"},
        )
    with ExitStack() as stack:
        folder = Path(tempfile.mkdtemp(prefix="proofrange-bench.", dir="/var/tmp"))
        stack.callback(shutil.rmtree, folder)
        folder.chmod(0o755)
        made = Rig(folder, stack)
        (folder / "hosts").write_text(f"127.0.0.1 localhost\n{ORIGIN} origin.test\n")
        made.run("mount", "--bind", "hosts", "/etc/hosts")
        made.run("ip", "address", "add", f"{ORIGIN}/32", "dev", "lo")
        yield made
