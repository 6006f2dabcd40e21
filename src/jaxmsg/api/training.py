"""`train` and `resume`."""

import contextlib
import functools
import logging
import os
import re
import shlex
import time
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jax

from jaxmsg import presets
from jaxmsg.api import request as requests
from jaxmsg.api.subjects import check_games, saved_trainers
from jaxmsg.engine import runtime
from jaxmsg.engine.driver import Advanced, Compiled, Driver
from jaxmsg.engine.interrupts import stop_requests
from jaxmsg.engine.program import Hardware
from jaxmsg.engine.sweep import Run
from jaxmsg.engine.trainer import Trainer
from jaxmsg.errors import InputError, Interrupted
from jaxmsg.results.folder import RunFolder, write_whole
from jaxmsg.results.manifest import Manifest
from jaxmsg.results.progress import Progress
from jaxmsg.results.records import References
from jaxmsg.results.tracking import Tracker

if TYPE_CHECKING:
    from jaxmsg.results.results import Results

log = logging.getLogger(__name__)
SAVE_SECONDS = 30.0


def train(
    game: presets.GameLike | None = None,
    method: str | Sequence[str] | None = None,
    seeds: int | Iterable[int] | None = None,
    *,
    set: Mapping[str, Any] | None = None,
    sweep: Mapping[str, Any] | None = None,
    out: str | os.PathLike[str] | None = None,
    config: str | os.PathLike[str] | None = None,
    wandb: bool | None = None,
    deterministic: bool | None = None,
    save_seconds: float = SAVE_SECONDS,
    progress: bool = True,
) -> "Results":
    """Train every method, at every combination of the `sweep` keys' values, on every seed.

    Args:
        game: A built-in name, a game file, `path.py:Name`, a dict of tables, a game, or a trainer.
        method: One name or several. `jaxmsg.list(game)` shows them, and the keys.
        seeds: A count (8 by default) or the seeds themselves.
        set: Key -> value, for every run.
        sweep: Key -> values.
        out: The run folder; by default a new one under `runs/`.
        config: A TOML file of these arguments. Those given here override it.
        wandb: Also log to Weights & Biases.
        deterministic: Use only GPU operations that give the same result every time.
        save_seconds: Time between checkpoints.
        progress: Show a progress bar.
    """
    runtime.prepare()
    request = requests.gather(
        config, game=game, method=method, seeds=seeds, set=set, sweep=sweep, out=out, wandb=wandb,
        deterministic=deterministic,
    )  # fmt: skip
    subject = presets.subject(request.game)
    manifest, trainers = requests.plan(request, subject)
    _check_interval(save_seconds)
    if request.out is None and jax.process_count() > 1:
        raise InputError("with several processes, give them all the same --out folder")
    folder = RunFolder(request.out or _new_path(manifest))
    with contextlib.ExitStack() as held:
        with runtime.leader_first():
            if runtime.leads():
                folder.require_unused()
                check_games(subject, trainers)
                held.enter_context(folder.locked())
                folder.require_unused()  # another process may have come and gone since
                write_whole(folder.config, manifest.model_dump_json(indent=1))
        try:
            return _complete(folder, manifest, trainers, save_seconds, progress)
        except InputError:
            if runtime.leads() and not folder.checkpoints.folder.exists():
                folder.config.unlink()  # nothing was trained, so the corrected command may use the folder
            raise


def resume(
    path: str | os.PathLike[str],
    *,
    game: presets.GameLike | None = None,
    save_seconds: float = SAVE_SECONDS,
    progress: bool = True,
) -> "Results":
    """Finish a sweep that was stopped. `game` is needed only if it was given as a Python object."""
    runtime.prepare()
    _check_interval(save_seconds)
    folder = RunFolder(path)
    manifest = folder.manifest()
    trainers = saved_trainers(manifest, game)
    with contextlib.ExitStack() as held:
        with runtime.leader_first():
            if runtime.leads():
                held.enter_context(folder.locked())
        return _complete(folder, manifest, trainers, save_seconds, progress)


def _check_interval(seconds: float) -> None:
    if not seconds >= 0:
        raise InputError(f"save_seconds={seconds}: must be at least 0")


def _new_path(manifest: Manifest) -> Path:
    name = re.sub(r"[^\w-]+", "-", manifest.game.name)
    return Path("runs") / f"{name}-{time.strftime('%Y%m%d-%H%M%S')}-{manifest.id[:4]}"


def _complete(
    folder: RunFolder, manifest: Manifest, trainers: Sequence[Trainer], save_seconds: float, shown: bool
) -> "Results":
    runs = [Run(number, label.seed, trainers[label.setting]) for number, label in enumerate(manifest.runs)]
    driver = Driver(runs, folder.checkpoints, Hardware.detect(manifest.deterministic), save_seconds)
    references = functools.cache(lambda setting: _references(trainers[setting]))
    progress = Progress(sum(run.env_steps for run in runs), driver.env_steps_done, shown and runtime.leads())
    tracker = Tracker(manifest, folder.path) if manifest.wandb and runtime.leads() else None
    again = f"jaxmsg resume {shlex.quote(str(folder.path))}"

    def report(event: Compiled | Advanced) -> None:
        progress(event)
        for snapshot in event.snapshots if tracker and isinstance(event, Advanced) else []:
            finished = snapshot.done == runs[snapshot.number].trainer.updates
            tracker.send(snapshot, references(manifest.runs[snapshot.number].setting) if finished else None)  # type: ignore[union-attr]

    try:
        with stop_requests() as stop, contextlib.closing(progress):
            finished = driver.train(stop, report)
        if not finished:
            raise Interrupted(f"Stopped and saved. To go on: {again}")
        # Imported late: pandas, SciPy and matplotlib would delay the start of training by seconds.
        from jaxmsg.results.results import Results
        from jaxmsg.results.saving import save_results

        with runtime.leader_first():
            if runtime.leads():
                known = [references(setting) for setting in range(len(trainers))]
                save_results(folder, manifest, driver.finished, known, driver.seconds)
        return Results(folder.path)
    except OSError as error:
        raise OSError(f"{error}. Earlier checkpoints are kept; once that is fixed: {again}") from None
    except Interrupted:
        raise
    except KeyboardInterrupt:
        raise Interrupted(f"Stopped. To go on from the last checkpoint: {again}") from None
    finally:
        if tracker:
            tracker.close()


def _references(trainer: Trainer) -> References:
    try:
        yardstick = trainer.yardstick()
    except RuntimeError as error:  # a solver's failure must not cost the results of training
        log.warning("No optimum is shown: %s", error)
        yardstick = None
    return References(yardstick, trainer.pictures())
