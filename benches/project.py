"""A run with no contract on a real tree: its start beside one `find`, and a build beside one outside."""

import random
import time
from statistics import median

from rig import Rig, rig

ROUNDS = 9
WORDS = ["let", "value", "return", "self", "if", "=", "{", "}\n"]
MAKEFILE = "program: $(patsubst %.c,%.o,$(wildcard *.c))\n\t$(CC) -shared -o $@ $^\nCFLAGS = -O2 -fPIC\n"


def fill(bench: Rig) -> None:
    """100 files of C, and 20 ignored files of up to 8 KiB in each of 5,000 folders."""
    chance, project = random.Random(1), bench.folder / "project"
    text = " ".join(chance.choices(WORDS, k=4000)).encode()
    for number in range(5000):
        folder = project / f"node_modules/package-{number // 50}/part-{number % 50}"
        folder.mkdir(parents=True)
        for name in range(20):
            (folder / f"module-{name}.js").write_bytes(text[: chance.randrange(8192)])
    for number in range(100):
        loop = "for (int i = 0; i < n; i++) for (int j = 0; j < i; j++) a[j] += a[i] * {} / (j + 1);"
        parts = [f"void f{number}_{n}(int *a, int n) {{ {loop.format(n)} }}\n" for n in range(60)]
        (project / f"{number}.c").write_text("#include <stdio.h>\n" + "".join(parts))
    (project / "Makefile").write_text(MAKEFILE)
    (project / ".gitignore").write_text("node_modules\n*.o\nprogram\n")
    commit = "git -c user.name=Bench -c user.email=bench@origin.test commit -qm First"
    bench.run("sh", "-c", f"cd project; git init -q; git add .; {commit}; sync; sleep 2")


def seconds(bench: Rig, *words: str) -> float:
    bench.run("sh", "-c", "rm -f project/*.o project/program; sync")
    start = time.monotonic()
    bench.run("env", "--chdir=project", *words)
    return time.monotonic() - start


def compare(bench: Rig, ways: dict[str, list[str]], rounds: int) -> None:
    """Takes them in turns. The first is the peer."""
    times = [[seconds(bench, *words) for words in ways.values()] for _ in range(rounds)]
    medians = [median(column) for column in zip(*times, strict=True)]
    for name, took in zip(ways, medians, strict=True):
        print(f"{name:<26} {took:.3f} s, {took / medians[0]:.2f} times the first")


with rig() as made:
    fill(made)
    inside, build = [made.binary, "run", "--"], ["make", "--silent", "--jobs=2"]
    print("\n== a project with 100,000 ignored files")
    print(f"{'the first run':<26} {seconds(made, *inside, 'true'):.3f} s")
    finds = {"find -size": ["find", ".", "-size", "+1G"], "find -name": ["find", ".", "-name", "none"]}
    compare(made, finds | {"a later run": [*inside, "true"]}, ROUNDS)
    compare(made, {"a build outside": build, "the same in a run": [*inside, *build]}, ROUNDS // 2)
