"""Time the accelerator's path in under eight minutes: python benchmarks/accelerator.py [--small] [--out FILE]

Each result is printed and added to a file of JSON lines as it comes. It needs no network and no data set.
"""

import argparse
import functools
import importlib.util
import itertools
import json
import math
import signal
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import jax

import jaxmsg

HORIZON, DEFAULT_UPDATES, UPDATES_PER_EVALUATION = 50, 3000, 60
# No job starts after this, which leaves the last one a minute.
LAST_START_SECONDS = 7 * 60
# A stop is noticed between blocks of about a second, so a shorter run may finish first.
SHORTEST_STOPPABLE_SECONDS = 2.5
FAMILIES = (
    ("switch-riddle", "dial", {}),
    ("levers", "commnet", {}),
    ("referential", "advising", {}),
    ("pistonball", "adv-infopg", {}),
    ("coin-game", "rfm", {"teachers.source": "script"}),
)


class Size(NamedTuple):
    """A job that would take over `most_steps` gets fewer updates. rejax gets a tenth as many."""

    seeds: tuple[int, ...]
    episodes: tuple[int, ...]
    most_steps: float
    most_peer_episodes: int  # over all its seeds at once, for want of memory
    family_keys: dict[str, int]


FULL = Size((64, 1, 1024), (64, 4096), 1e10, 2**18, {"updates": 200, "evaluations": 2})
SMALL = Size((4,), (16,), 1e5, 64, {"updates": 2, "evaluations": 1, "episodes": 4, "scoring_episodes": 32})
Result = dict[str, Any]


def train(game: str, method: str, seeds: int, keys: dict[str, Any], out: Path, **how: Any) -> Result:
    started = time.perf_counter()
    results = jaxmsg.train(
        game, method, seeds, set=keys, out=out, runs_per_device=seeds, progress=False, **how
    )
    return {"game": game, "method": method, "seeds": seeds, **keys, **figures(results, started)}


def figures(results: jaxmsg.Results, started: float) -> Result:
    """`other_seconds` are mostly compilation."""
    summary, headline = results.summary, results.config.reported[0]
    seconds = float(summary["train_seconds"].iloc[0])
    return {
        "train_seconds": seconds,
        "other_seconds": round(time.perf_counter() - started - seconds, 1),
        "steps_per_second": round(summary["env_steps"].sum() / seconds),
        headline: float(results.table()[headline].iloc[0]),
        "worst_seed": float(summary[headline].min()),
        "diverged": int((summary["status"] != "ok").sum()),
    }


def main_job(size: Size, seeds: int, episodes: int, folder: Path) -> Result:
    updates = min(DEFAULT_UPDATES, math.ceil(size.most_steps / (seeds * episodes * HORIZON)))
    evaluations = math.ceil(updates / UPDATES_PER_EVALUATION)
    keys = {"episodes": episodes, "updates": updates, "evaluations": evaluations}
    ours = train("reaching-goals", "sgoc", seeds, keys, folder)
    if importlib.util.find_spec("rejax") is None:
        return ours | {"rejax": "not installed"}
    from rejax_peer import steps_per_second

    at_once = max(1, min(seeds // jax.device_count(), size.most_peer_episodes // episodes))
    theirs = steps_per_second(3, max(2, updates // 10), episodes, at_once)
    ratio = round(ours["steps_per_second"] / theirs, 2)
    return ours | {"rejax_runs_per_device": at_once, "rejax_steps_per_second": round(theirs), "ratio": ratio}


def resume(size: Size, folder: Path) -> Result:
    """`direct`, unbroken and then with a Ctrl-C on the way."""
    seeds, episodes = size.seeds[0], size.episodes[0]
    updates = min(DEFAULT_UPDATES, math.ceil(size.most_steps / (seeds * episodes * HORIZON)))
    while True:
        keys, whole = {"episodes": episodes, "updates": updates}, folder / str(updates)
        unbroken = train("reaching-goals", "direct", seeds, keys, whole)
        if unbroken["train_seconds"] > SHORTEST_STOPPABLE_SECONDS:
            break
        updates *= 4

    def interrupt() -> None:
        while not (broken / "checkpoint").exists():
            time.sleep(0.005)
        signal.raise_signal(signal.SIGINT)

    broken, stopped = folder / "broken", False
    threading.Thread(target=interrupt, daemon=True).start()
    try:
        train("reaching-goals", "direct", seeds, keys, broken, save_seconds=0)
    except KeyboardInterrupt:
        stopped = not (broken / "summary.csv").exists()
    started, resumed = time.perf_counter(), jaxmsg.resume(broken, progress=False)
    difference = resumed.summary["sender_return"] - jaxmsg.load(whole).summary["sender_return"]
    return unbroken | {
        "stopped": stopped,
        "resumed": figures(resumed, started),
        "largest_difference": float(difference.abs().max()),
    }


def jobs(size: Size) -> Iterator[tuple[str, Callable[[Path], Result]]]:
    """The most telling come first, in case time runs out."""
    grid = [
        (f"{seeds} seeds x {episodes} episodes", functools.partial(main_job, size, seeds, episodes))
        for episodes, seeds in itertools.product(size.episodes, size.seeds)
    ]
    yield from grid[: len(size.seeds)]
    yield "resume", functools.partial(resume, size)
    yield from grid[len(size.seeds) :]
    for game, method, keys in FAMILIES:
        yield method, functools.partial(train, game, method, size.seeds[0], keys | size.family_keys)


def main() -> None:
    began, parser = time.perf_counter(), argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--small", action="store_true", help="a size that runs on a CPU")
    parser.add_argument("--out", type=Path, default=Path("runs/accelerator.jsonl"), metavar="FILE")
    options = parser.parse_args()
    jaxmsg.prepare()
    if jax.default_backend() == "cpu" and not options.small:
        parser.error("JAX finds no GPU or TPU; --small runs on a CPU")
    options.out.parent.mkdir(parents=True, exist_ok=True)
    machine = {"device": jax.devices()[0].device_kind, "devices": jax.device_count(), "jax": jax.__version__}
    failed = False
    for name, job in jobs(SMALL if options.small else FULL):
        result: Result = {"skipped": "out of time"}
        if options.small or time.perf_counter() - began < LAST_START_SECONDS:
            try:
                with tempfile.TemporaryDirectory() as scratch:
                    result = job(Path(scratch))
            except (jaxmsg.InputError, jax.errors.JaxRuntimeError) as error:  # the other jobs may still work
                result, failed = {"failed": str(error)}, True
        line = json.dumps({"job": name, **result, **machine, "elapsed": round(time.perf_counter() - began)})
        print(line, flush=True)
        with options.out.open("a") as file:
            print(line, file=file)
    parser.exit(failed)


if __name__ == "__main__":
    main()
