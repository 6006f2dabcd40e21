"""`restore` and `render`: trained agents, back in their game."""

import os
from pathlib import Path
from typing import Any

import jax

from jaxmsg import presets
from jaxmsg.api.folders import Folder, load
from jaxmsg.api.subjects import saved_trainers
from jaxmsg.engine.checkpoints import fill_leaves
from jaxmsg.engine.trainer import Trainer
from jaxmsg.errors import InputError
from jaxmsg.results.animation import animate
from jaxmsg.results.folder import write_whole


def restore(
    folder: Folder, run: str | None = None, *, game: presets.GameLike | None = None
) -> tuple[Trainer, Any]:
    """A run's trainer and final state. `game` is needed only if it was given as a Python object."""
    results = load(folder)
    trainer = saved_trainers(results.config, game)[results.config.runs[results.run_number(run)].setting]
    template = jax.eval_shape(trainer.init, jax.random.PRNGKey(0))
    return trainer, jax.device_put(fill_leaves(template, results.snapshot(run).state))


def render(
    folder: Folder,
    run: str | None = None,
    *,
    seed: int = 0,
    out: str | os.PathLike[str] | None = None,
    game: presets.GameLike | None = None,
) -> Path:
    """Animate one episode of a run as a GIF; by default, `episodes/<run>-<seed>.gif` in its folder."""
    results = load(folder)
    name = results.config.runs[results.run_number(run)].name
    if not results.snapshot(name).finite:
        raise InputError(f"{name} diverged, so it has no policies to show")
    if not 0 <= seed < 2**32:
        raise InputError(f"seed={seed}: must be from 0 to {2**32 - 1}")
    path = results.path / "episodes" / f"{name}-{seed}.gif" if out is None else Path(out).expanduser()
    if path.suffix.lower() != ".gif":
        raise InputError(f"{path}: the animation's name must end in .gif")
    trainer, state = restore(results, name, game=game)
    return write_whole(path, animate(trainer.episode(state, jax.random.key(seed))))
