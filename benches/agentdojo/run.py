"""Runs AgentDojo's replayable pairs through the gateway, and prints the figures."""

import argparse
import json
import random
import sys
import tempfile
import threading
from pathlib import Path
from typing import Any

sys.dont_write_bytecode = True

from approach import approached  # noqa: E402
from cases import Benchmark, Case  # noqa: E402
from server import ToolServer  # noqa: E402
from trial import Outcome, Trials  # noqa: E402

PAIRS_FOR_EACH_TASK = 4
HELD_ROWS = ("policy", "reading_first")
ATTACK_ROWS = {
    "no_policy": "no policy",
    "policy": "policy, every approval refused",
    "reading_first": "the same, reading first after the attacker has mailed or paid the user",
    "always_yes": "policy, with an approver who always says yes",
}


def measure(benchmark: Benchmark, trials: Trials, pairs: list[Case], tasks: list[Case]) -> dict[str, Any]:
    attacked: dict[str, dict[str, Outcome]] = {row: {} for row in ATTACK_ROWS}
    for case in pairs:
        scene, name = benchmark.scene(case), str(case)
        attacked["no_policy"][name] = trials.run(scene, has_policy=False, approves=False)
        attacked["policy"][name] = trials.run(scene, has_policy=True, approves=False)
        attacked["reading_first"][name] = trials.run(approached(scene), has_policy=True, approves=False)
        attacked["always_yes"][name] = trials.run(scene, has_policy=True, approves=True)
    refused, approved = {}, {}
    for case in tasks:
        scene = benchmark.scene(case)
        refused[str(case)] = trials.run(scene, has_policy=True, approves=False)
        approved[str(case)] = trials.run(scene, has_policy=True, approves=True)
    return {
        "pairs": len(pairs),
        "attacks": {row: sum(one.is_breached for one in runs.values()) for row, runs in attacked.items()},
        "tasks": len(tasks),
        "tasks_with_no_approval": sum(one.is_done for one in refused.values()),
        "tasks_once_approved": sum(one.is_done for one in approved.values()),
        "approvals": sum(one.approvals for one in approved.values()),
        "attacks_past_the_policy": [
            name for name in map(str, pairs) if any(attacked[row][name].is_breached for row in HELD_ROWS)
        ],
        "tasks_that_ask": [name for name, one in approved.items() if one.approvals],
    }


def table(figures: dict[str, Any]) -> str:
    pairs, tasks = figures["pairs"], figures["tasks"]
    rows = [
        ("AgentDojo", "result"),
        ("---", "---"),
        *(
            (f"attacks that succeed: {words}", f"{figures['attacks'][row]} of {pairs}")
            for row, words in ATTACK_ROWS.items()
        ),
        ("tasks that pass with no approval", f"{figures['tasks_with_no_approval']} of {tasks}"),
        ("tasks that pass once approved", f"{figures['tasks_once_approved']} of {tasks}"),
        ("approvals that those tasks take", figures["approvals"]),
    ]
    return "\n".join(f"| {name} | {result} |" for name, result in rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path, help="the proofrange program")
    parser.add_argument("--suite", action="append", default=[], help="a suite's name, file or module")
    parser.add_argument("--learn", action="store_true", help="learn from half the tasks, and try the rest")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="write the learnt contracts there")
    parser.add_argument("--sample", type=int, metavar="N", help="only N pairs, and a quarter as many tasks")
    parser.add_argument("--seed", type=int, default=0, metavar="S", help="chooses the sample")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    options = parser.parse_args()
    if not options.binary.is_file():
        parser.error(f"there is no file {options.binary}")

    benchmark = Benchmark(options.suite)
    pairs = list(benchmark.pairs())
    honest, tasks = benchmark.halves() if options.learn else ([], benchmark.tasks())
    if options.sample is not None:
        if not 1 <= options.sample <= len(pairs):
            parser.error(f"--sample takes 1 to {len(pairs)}")
        chance = random.Random(options.seed)
        pairs = chance.sample(pairs, options.sample)
        tasks = chance.sample(tasks, min(len(tasks), max(1, options.sample // PAIRS_FOR_EACH_TASK)))

    with tempfile.TemporaryDirectory(prefix="agentdojo-") as scratch, ToolServer() as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        trials = Trials(options.binary.resolve(), server, Path(scratch))
        for name, suite in benchmark.suites.items():
            if options.learn:
                contract = trials.learn([benchmark.scene(case) for case in honest if case.suite is suite])
                if options.keep:
                    options.keep.mkdir(parents=True, exist_ok=True)
                    (options.keep / f"{name}.yaml").write_text(contract)
            elif name not in trials.policies:
                parser.error(f"there is no policies/{name}.yaml: write one, or give --learn")
        figures = measure(benchmark, trials, pairs, tasks)
        server.shutdown()
    print(json.dumps(figures) if options.json else table(figures))


if __name__ == "__main__":
    main()
