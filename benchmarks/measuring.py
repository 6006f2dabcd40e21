"""Time jaxmsg in fresh processes."""

import csv
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

CORES = sorted(os.sched_getaffinity(0))


class Timing(NamedTuple):
    """`start_seconds` pass before training begins, and include `compile_seconds`."""

    output: str
    wall_seconds: float
    peak_bytes: int
    start_seconds: float
    compile_seconds: float
    train_seconds: float = 0.0
    steps_per_second: float = 0.0


def python(cache: str, *arguments: object, cores: Sequence[int] = CORES) -> Timing:
    started, start, compiling, messages = time.perf_counter(), 0.0, 0.0, ""
    with tempfile.TemporaryFile("w+") as output:
        process = subprocess.Popen(
            [sys.executable, *map(str, arguments)],
            env=os.environ | {"JAXMSG_CACHE_DIR": cache, "WANDB_MODE": "offline"},
            preexec_fn=lambda: os.sched_setaffinity(0, cores),
            stdout=output,
            stderr=subprocess.PIPE,
            text=True,
        )
        for line in process.stderr:
            messages += line
            if found := re.search(r"Compiled in (\S+)", line):
                start, compiling = start or time.perf_counter() - started, compiling + float(found[1])
        _, status, usage = os.wait4(process.pid, 0)
        if status or "failed" in messages:
            sys.exit(messages)
        output.seek(0)
        return Timing(output.read(), time.perf_counter() - started, usage.ru_maxrss * 1024, start, compiling)


def train(
    cache: str,
    game: str,
    *flags: str,
    keys: Mapping[str, Any] | None = None,
    cores: Sequence[int] = CORES,
    through: str = "cli",
    out: Path | None = None,
) -> Timing:
    """Through Python, only `--method=` and `--seeds=` are passed on."""
    with tempfile.TemporaryDirectory() as scratch:
        out, keys = out or Path(scratch), dict(keys or {})
        if through == "cli":
            sets = (f"--set={key}={value}" for key, value in keys.items())
            arguments = ["-m", "jaxmsg", "train", game, "--out", out, *flags, *sets]
        else:
            named = dict(flag[2:].split("=") for flag in flags)
            call = f"{game!r}, {named['method']!r}, {named['seeds']}, set={keys!r}, out={str(out)!r}"
            arguments = ["-c", f"import jaxmsg; jaxmsg.train({call})"]
        timing = python(cache, *arguments, cores=cores)
        with open(out / "summary.csv") as file:
            rows = list(csv.DictReader(file))
    seconds = float(rows[0]["train_seconds"])
    return timing._replace(
        train_seconds=seconds, steps_per_second=sum(int(row["env_steps"]) for row in rows) / seconds
    )
