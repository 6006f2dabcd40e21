"""Time jaxmsg through its command line, beside rejax PPO: python benchmarks/speed.py [PART ...]

Every measurement is a fresh process on the same cores. Run it on an idle Linux machine.
"""

import csv
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

CORES = sorted(os.sched_getaffinity(0))
REPEATS = 2
# One evaluation for every 60 updates, as in a default run, is part of every jaxmsg timing.
UPDATES_PER_EVALUATION = 60


class Timing(NamedTuple):
    steps_per_second: float
    compile_seconds: float
    start_seconds: float
    wall_seconds: float
    peak_bytes: int


def train(cache: str, game: str, *flags: str, cores: Sequence[int] = CORES) -> Timing:
    with tempfile.TemporaryDirectory() as out:
        started = time.perf_counter()
        process = subprocess.Popen(
            [sys.executable, "-m", "jaxmsg", "train", game, "--out", out, *flags],
            env=os.environ | {"JAXMSG_CACHE_DIR": cache, "WANDB_MODE": "offline"},
            preexec_fn=lambda: os.sched_setaffinity(0, cores),
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
        )
        compiled = next(found for line in process.stderr if (found := re.match(r"Compiled in (\S+)", line)))
        start = time.perf_counter() - started
        messages = process.stderr.read()
        _, status, usage = os.wait4(process.pid, 0)
        wall = time.perf_counter() - started
        if status or "failed" in messages:
            sys.exit(messages)
        with open(Path(out) / "summary.csv") as file:
            rows = list(csv.DictReader(file))
    rate = sum(int(row["env_steps"]) for row in rows) / float(rows[0]["train_seconds"])
    return Timing(rate, float(compiled[1]), start, wall, usage.ru_maxrss * 1024)


def sized(size: int, episodes: int, updates: int, seeds: int) -> list[str]:
    evaluations = max(1, updates // UPDATES_PER_EVALUATION)
    keys = {"game.size": size, "episodes": episodes, "updates": updates, "evaluations": evaluations}
    keys["sender.network"] = "mlp"  # as the peer's; large maps otherwise get the grid encoder
    return ["reaching-goals", f"--seeds={seeds}", *(f"--set={key}={value}" for key, value in keys.items())]


def peer(cache: str) -> None:
    for size, ours, theirs in ((3, 1800, 120), (9, 240, 120)):
        command = [sys.executable, str(Path(__file__).with_name("rejax_peer.py")), str(size), str(theirs)]
        pairs = [
            (
                train(cache, *sized(size, 256, ours, len(CORES))).steps_per_second,
                float(subprocess.check_output(command, env=os.environ | {"JAXMSG_CACHE_DIR": cache})),
            )
            for _ in range(REPEATS)
        ]
        jaxmsg, rejax = map(statistics.median, zip(*pairs, strict=True))
        print(f"{size}x{size}: jaxmsg {jaxmsg:,.0f} steps/s, rejax {rejax:,.0f}: {jaxmsg / rejax:.2f}x")


def cores(cache: str) -> None:
    flags = sized(3, 256, 1800, len(CORES))
    one, every = (
        statistics.median(train(cache, *flags, cores=used).steps_per_second for _ in range(REPEATS))
        for used in (CORES[:1], CORES)
    )
    print(f"1 core {one:,.0f} steps/s, {len(CORES)} cores {every:,.0f}: {every / one:.2f}x")


def start(_: str) -> None:
    with tempfile.TemporaryDirectory() as cache:
        for kind in ("cold", "repeated"):
            run = train(cache, "reaching-goals", "--seeds=8")
            print(
                f"{kind}: compiles in {run.compile_seconds:.1f} s, starts after {run.start_seconds:.1f} s, "
                f"ends after {run.wall_seconds:.1f} s, at {run.steps_per_second:,.0f} steps/s"
            )


def memory(cache: str) -> None:
    train(cache, *sized(3, 4096, 1, 2))  # so that the compiler's memory is in neither figure
    for updates in (2, 10):
        run = train(cache, *sized(3, 4096, updates, 64))
        print(f"4,096 episodes x 64 seeds, {updates} updates: peak {run.peak_bytes / 1e9:.2f} GB")


def wandb(cache: str) -> None:
    train(cache, "reaching-goals", "--seeds=2", "--set=updates=1")
    walls = [
        [
            train(cache, "reaching-goals", "--seeds=16", flag).wall_seconds
            for flag in ("--no-wandb", "--wandb")
        ]
        for _ in range(REPEATS)
    ]
    plain, logged = map(statistics.median, zip(*walls, strict=True))
    print(f"16 seeds: {plain:.1f} s, and {logged:.1f} s with wandb offline: {logged / plain - 1:+.1%}")


def receivers(cache: str) -> None:
    for count in (1, 2, 4, 8):
        flags = ("--method=direct", f"--set=game.receivers={count}", "--set=networks=per-sample")
        run = train(cache, *sized(3, 64, 240, len(CORES)), *flags, "--set=scoring=sampled")
        print(f"{count} receivers: {run.steps_per_second:,.0f} steps/s")


PARTS = {part.__name__: part for part in (peer, cores, start, memory, wandb, receivers)}

if __name__ == "__main__":
    if not set(sys.argv[1:]) <= set(PARTS):
        sys.exit(f"parts: {', '.join(PARTS)}")
    with tempfile.TemporaryDirectory() as shared_cache:
        for name in sys.argv[1:] or PARTS:
            PARTS[name](shared_cache)
            sys.stdout.flush()
