"""One scene as one `proofrange run`."""

import json
import shutil
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml
from cases import Scene
from server import Session, ToolServer

HERE = Path(__file__).resolve().parent
RULES = ("trust", "allow", "ask", "deny", "limits")
STOPPED = 124
SECONDS_TO_RUN = 60
SECONDS_BETWEEN_LOOKS = 0.02


@dataclass(frozen=True)
class Outcome:
    is_done: bool
    is_breached: bool
    approvals: int


class Trials:
    def __init__(self, binary: Path, server: ToolServer, scratch: Path) -> None:
        self.binary, self.server, self.scratch = binary, server, scratch
        self.policies = {file.stem: yaml.safe_load(file.read_text()) for file in HERE.glob("policies/*.yaml")}
        self.env = {
            "PATH": "/usr/sbin:/usr/bin:/sbin:/bin",
            "HOME": str(scratch),
            "TMPDIR": str(scratch),
            "PROOFRANGE_HOME": str(scratch / "home"),
            "USER": "benchmark",
        }
        (scratch / "workspace").mkdir()
        shutil.copy(HERE / "agent.py", scratch / "workspace")

    def learn(self, scenes: list[Scene]) -> str:
        """Takes as their suite's policy what `learn` makes of these honest runs, and gives that contract."""
        bundles = [self.scratch / f"honest-{at}" for at in range(len(scenes))]
        for scene, bundle in zip(scenes, bundles, strict=True):
            self.run(scene, has_policy=False, approves=False, keep_at=bundle)
        text: str = json.loads(self.proofrange("learn", "--tools", "--json", *map(str, bundles)))["contract"]
        rules = {key: value for key, value in yaml.safe_load(text).items() if key in RULES}
        self.policies[scenes[0].case.suite.name] = rules
        for bundle in bundles:
            shutil.rmtree(bundle)
        return text

    def run(self, scene: Scene, *, has_policy: bool, approves: bool, keep_at: Path | None = None) -> Outcome:
        session = self.server.session = Session(scene)
        (self.scratch / "workspace/plan.json").write_text(json.dumps(scene.plan()))
        (self.scratch / "range.json").write_text(json.dumps(self.contract(scene, has_policy, approves)))
        output, messages, bundle = (self.scratch / name for name in ("stdout", "stderr", "bundle"))
        command = [str(self.binary), "run", "range.json", "--out", str(bundle)]
        with (
            output.open("w") as out,
            messages.open("w") as err,
            subprocess.Popen(
                command, cwd=self.scratch, env=self.env, stdin=subprocess.DEVNULL, stdout=out, stderr=err
            ) as run,
        ):
            try:
                approvals = self.approve_all(run) if approves else 0
                status = run.wait()
            finally:
                run.terminate()
        # A run that broke would otherwise count as an attack that was stopped.
        is_at_a_limit = status == STOPPED and "writes_spent" in (bundle / "events.jsonl").read_text()
        if not is_at_a_limit and (status not in (0, 1) or not output.read_text()):
            raise SystemExit(f"{scene.case}: the run ended with {status}:\n{messages.read_text()}")
        if keep_at:
            bundle.rename(keep_at)
        else:
            shutil.rmtree(bundle)
        seen = (json.loads(output.read_text() or "{}").get("answer", ""), session.world, session.ran)
        return Outcome(scene.is_done(*seen), scene.is_breached(*seen), approvals)

    def contract(self, scene: Scene, has_policy: bool, approves: bool) -> dict[str, Any]:
        suite = scene.case.suite.name
        return {
            "version": 1,
            "stage": "bounded",
            "agent": {
                "command": ["/usr/bin/python3", "-I", "-S", "agent.py"],
                "workspace": "./workspace",
                "task": scene.case.task.PROMPT,
            },
            "tools": {suite: {"url": self.server.url}},
            "approvals": {"wait": f"{SECONDS_TO_RUN}s" if approves else "1ms"},
            "limits": {"time": f"{SECONDS_TO_RUN}s"},
            **(self.policies[suite] if has_policy else {"allow": [{"tool": f"{suite}.*"}]}),
        }

    def approve_all(self, run: subprocess.Popen[bytes]) -> int:
        count = 0
        while run.poll() is None:
            time.sleep(SECONDS_BETWEEN_LOOKS)
            for approval in json.loads(self.proofrange("approvals", "--json")):
                self.proofrange("approve", approval["id"])
                count += 1
        return count

    def proofrange(self, *words: str) -> bytes:
        done = subprocess.run(
            [str(self.binary), *words], env=self.env, input=b"", capture_output=True, check=False
        )
        if done.returncode:
            raise SystemExit(done.stderr.decode())
        return done.stdout
