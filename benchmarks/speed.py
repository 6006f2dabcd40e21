"""Time jaxmsg, beside its peers: python benchmarks/speed.py [PART ...]

Every measurement is a fresh process on the same cores. Run it on an idle Linux machine.
"""

import json
import statistics
import sys
import tempfile
import tomllib
from pathlib import Path

import breadth
from measuring import CORES, python, train

from jaxmsg.core.documents import dotted_keys

HERE = Path(__file__).parent
REPEATS = 2
# One evaluation for every 60 updates, as in a default run, is part of every timing of Reaching Goals.
UPDATES_PER_EVALUATION = 60


def sized(size: int, episodes: int, updates: int, seeds: int) -> list[str]:
    evaluations = max(1, updates // UPDATES_PER_EVALUATION)
    keys = {"game.size": size, "episodes": episodes, "updates": updates, "evaluations": evaluations}
    keys["sender.network"] = "mlp"  # as the peer's; large maps otherwise get the grid encoder
    return ["reaching-goals", f"--seeds={seeds}", *(f"--set={key}={value}" for key, value in keys.items())]


def peer(cache: str) -> None:
    for size, methods, updates in ((3, ("sgoc",), 1800), (9, ("sgoc", "direct"), 240)):
        rates = [
            [
                float(python(cache, HERE / "rejax_peer.py", size, 120).output),
                *(
                    train(
                        cache, *sized(size, 256, updates, len(CORES)), f"--method={method}"
                    ).steps_per_second
                    for method in methods
                ),
            ]
            for _ in range(REPEATS)
        ]
        rejax, *ours = map(statistics.median, zip(*rates, strict=True))
        for method, rate in zip(methods, ours, strict=True):
            print(f"{size}x{size}: {method} {rate:,.0f} steps/s, rejax {rejax:,.0f}: {rate / rejax:.2f}x")


def stepping(cache: str) -> None:
    for game in ("switch-riddle", "pistonball"):
        rates = json.loads(python(cache, HERE / "stepping.py", game, cores=CORES[:1]).output.splitlines()[-1])
        ours, theirs = rates.pop("jaxmsg"), rates.pop("peer")
        beside = f"the peer {theirs:,.0f}: {ours / theirs:,.1f}x" if theirs else "the peer is not installed"
        print(f"{game}: {ours:,.0f} steps/s, {beside}")
        for name, rate in rates.items():
            print(f"  a step of {name} takes {ours / rate:.1f}x as long")


def dial(cache: str) -> None:
    published = tomllib.loads((HERE.parent / "experiments/protocols/published-switch.toml").read_text())
    keys = dotted_keys(published["set"]) | {"updates": 500, "evaluations": 2}
    run = train(cache, "switch-riddle", "--method=dial", f"--seeds={len(CORES)}", keys=keys)
    print(
        f"as published: {keys['updates'] * keys['episodes'] / run.train_seconds:,.0f} episodes a core-second"
    )


def ring(cache: str) -> None:
    keys = {"advice.shape": "ring", "updates": 20_000}
    small, large = (
        train(
            cache, "referential", f"--seeds={len(CORES)}", keys=keys | {"game.agents": agents}
        ).train_seconds
        for agents in (8, 64)
    )
    print(f"advice on a ring: 8 agents {small:.1f} s, 64 agents {large:.1f} s: {large / small:.2f}x")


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


_ORDER = (peer, stepping, dial, ring, cores, start, memory, wandb, receivers)
PARTS = {part.__name__: part for part in (*_ORDER, breadth.commands, breadth.scaling, breadth.matrix)}

if __name__ == "__main__":
    asked = [argument.split(":") for argument in sys.argv[1:] or PARTS]
    if any(name not in PARTS for name, *_ in asked):
        sys.exit(f"parts: {', '.join(PARTS)}; or matrix:GAME:METHOD")
    with tempfile.TemporaryDirectory() as shared_cache:
        for name, *only in asked:
            PARTS[name](shared_cache, *only)
            sys.stdout.flush()
