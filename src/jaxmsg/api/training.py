"""`train` and `resume`."""

import contextlib
import os
import re
import shlex
import sys
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jax

from jaxmsg import presets
from jaxmsg.api import prerequisites
from jaxmsg.api import request as requests
from jaxmsg.api.contracts import check_games
from jaxmsg.api.running import run_sweep
from jaxmsg.api.saved import Methods, saved_spec, saved_trainers
from jaxmsg.api.unread import merge_unread
from jaxmsg.core import documents
from jaxmsg.core.errors import InputError, Interrupted
from jaxmsg.core.files import write_whole
from jaxmsg.core.trainer import Prerequisite, Trainer
from jaxmsg.engine import hosts, runtime
from jaxmsg.engine.sweep import Run
from jaxmsg.results.folder import RunFolder
from jaxmsg.results.manifest import Manifest

if TYPE_CHECKING:
    from jaxmsg.results.results import Results

SAVE_SECONDS = 30.0


def train(
    game: presets.GameLike | None = None,
    method: Methods = None,
    seeds: int | Iterable[int] | None = None,
    *,
    set: Mapping[str, Any] | None = None,
    sweep: Mapping[str, Any] | None = None,
    out: str | os.PathLike[str] | None = None,
    config: str | os.PathLike[str] | None = None,
    wandb: bool | None = None,
    deterministic: bool | None = None,
    runs_per_device: int | None = None,
    save_seconds: float = SAVE_SECONDS,
    progress: bool = True,
) -> "Results":
    """Train every method, at every combination of the `sweep` keys' values, on every seed.

    Args:
        game: A built-in name, a game file, `path.py:Name`, a dict of tables, a game, or a trainer.
        method: One or several: names, which `jaxmsg.list(game)` shows, `path.py:Name`, or trainer classes.
        seeds: A count (8 by default) or the seeds themselves.
        set: Key -> value, for every run.
        sweep: Key -> values.
        out: The run folder; by default a new one under `runs/`.
        config: A TOML file of these arguments. Those given here override it.
        wandb: Also log to Weights & Biases.
        deterministic: Use only GPU operations that give the same result every time.
        runs_per_device: The most runs that a device trains at once, vmapped. By default a CPU core takes
            one, and an accelerator as many as fit.
        save_seconds: Time between checkpoints.
        progress: Show a progress bar.
    """
    runtime.prepare()
    request = requests.gather(
        config, game=game, method=method, seeds=seeds, set=set, sweep=sweep, out=out, wandb=wandb,
        deterministic=deterministic, runs_per_device=runs_per_device,
    )  # fmt: skip
    spec = presets.game_spec(request.game)
    manifest, trainers = requests.plan(request, spec)
    _check_interval(save_seconds)
    if request.out is None and jax.process_count() > 1:
        raise InputError("with several processes, give them all the same --out folder")
    folder = RunFolder(request.out or _new_path(manifest))
    with contextlib.ExitStack() as held:
        with hosts.together():
            if hosts.leads():
                folder.require_unused()
                check_games(spec, [getattr(trainer, "game", None) for trainer in trainers])
                prerequisites.check(manifest, trainers)
        manifest, trainers = merge_unread(manifest, trainers)
        with hosts.together():
            if hosts.leads():
                held.enter_context(folder.locked())
                folder.require_unused()  # another process may have come and gone since
                write_whole(folder.config, manifest.model_dump_json(indent=1))
        try:
            return _complete(folder, manifest, spec, trainers, save_seconds, progress)
        except InputError:
            if hosts.leads() and not folder.checkpoints.folder.exists() and not folder.teachers.exists():
                folder.config.unlink()  # nothing was trained, so the corrected command may use the folder
            raise


def resume(
    path: str | os.PathLike[str],
    *,
    game: presets.GameLike | None = None,
    method: Methods = None,
    runs_per_device: int | None = None,
    save_seconds: float = SAVE_SECONDS,
    progress: bool = True,
) -> "Results":
    """Finish a sweep that was stopped. `game` and `method` are needed only if they were Python objects.

    `runs_per_device` is by default what the sweep last ran with.
    """
    runtime.prepare()
    _check_interval(save_seconds)
    folder = RunFolder(path)
    manifest = folder.manifest()
    asked = documents.validate(requests.Request, {"runs_per_device": runs_per_device})
    manifest.runs_per_device = asked.runs_per_device or manifest.runs_per_device
    spec, trainers = saved_spec(manifest, game), saved_trainers(manifest, game, method)
    with contextlib.ExitStack() as held:
        with hosts.together():
            if hosts.leads():
                held.enter_context(folder.locked())
                # In the present format, which the files that follow will have.
                write_whole(folder.config, manifest.model_dump_json(indent=1))
        return _complete(folder, manifest, spec, trainers, save_seconds, progress)


def _complete(
    folder: RunFolder,
    manifest: Manifest,
    spec: presets.GameSpec,
    trainers: Sequence[Trainer],
    save_seconds: float,
    shown: bool,
) -> "Results":
    game = spec.source.name if spec.source.built_in else spec.game
    how: dict[str, Any] = {"save_seconds": save_seconds, "progress": shown}
    how["runs_per_device"] = manifest.runs_per_device

    def train_first(path: Path, needed: Prerequisite) -> "Results":
        if shown and hosts.leads():
            print("Training the teachers first", file=sys.stderr)
        if RunFolder(path).config.exists():
            return resume(path, game=game, **how)
        return train(
            game,
            needed.method,
            manifest.seeds,
            set=needed.keys,
            out=path,
            deterministic=manifest.deterministic,
            **how,
        )

    with _resumable(folder):
        runs: list[Run] = []
        for trainer in trainers:
            prerequisites.provide(folder, manifest, trainer, train_first)
            for seed, own in zip(
                manifest.seeds, prerequisites.supplied(folder.path, trainer, manifest.seeds), strict=True
            ):
                runs.append(Run(len(runs), seed, own))
        return run_sweep(folder, manifest, runs, save_seconds, shown)


@contextlib.contextmanager
def _resumable(folder: RunFolder) -> Iterator[None]:
    again = f"jaxmsg resume {shlex.quote(str(folder.path))}"
    try:
        yield
    except OSError as error:
        raise OSError(f"{error}. Earlier checkpoints are kept; once that is fixed: {again}") from None
    except Interrupted:
        raise Interrupted(f"Stopped and saved. To go on: {again}") from None
    except KeyboardInterrupt:
        raise Interrupted(f"Stopped. To go on from the last checkpoint: {again}") from None


def _check_interval(seconds: float) -> None:
    if not seconds >= 0:
        raise InputError(f"save_seconds={seconds}: must be at least 0")


def _new_path(manifest: Manifest) -> Path:
    name = re.sub(r"[^\w-]+", "-", manifest.game.name)
    return Path("runs") / f"{name}-{time.strftime('%Y%m%d-%H%M%S')}-{manifest.id[:4]}"
