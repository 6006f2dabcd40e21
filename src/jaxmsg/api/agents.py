"""`restore` and `render`: trained agents, back in their game."""

import os
from pathlib import Path
from typing import Any

import jax

from jaxmsg import presets
from jaxmsg.api.folders import Folder, load
from jaxmsg.api.prerequisites import supplied
from jaxmsg.api.saved import Methods, saved_trainers
from jaxmsg.core.errors import InputError
from jaxmsg.core.files import write_whole
from jaxmsg.core.trainer import Trainer
from jaxmsg.engine.checkpoints import fill_leaves
from jaxmsg.results import plots
from jaxmsg.results.animation import animate


def restore(
    folder: Folder, run: str | None = None, *, game: presets.GameLike | None = None, method: Methods = None
) -> tuple[Trainer, Any]:
    """A run's trainer and final state. `game` and `method` are needed only if they were Python objects."""
    results = load(folder)
    label = results.config.runs[results.run_number(run)]
    (trainer,) = saved_trainers(results.config, game, method, [label.setting])
    (trainer,) = supplied(results.path, trainer, [label.seed])
    template = jax.eval_shape(type(trainer).init, trainer, jax.random.PRNGKey(0))
    return trainer, jax.device_put(fill_leaves(template, results.snapshot(run).state))


def render(
    folder: Folder,
    run: str | None = None,
    *,
    seed: int = 0,
    out: str | os.PathLike[str] | None = None,
    game: presets.GameLike | None = None,
    method: Methods = None,
) -> Path:
    """Draw a run: an episode as a .gif, or what it has learned as a .png or .pdf.

    By default it is whichever says more of the method, in `episodes/` in the run folder.
    """
    results = load(folder)
    name = results.config.runs[results.run_number(run)].name
    if not results.snapshot(name).finite:
        raise InputError(f"{name} diverged, so it has no policies to show")
    if not 0 <= seed < 2**32:
        raise InputError(f"seed={seed}: must be from 0 to {2**32 - 1}")
    if out is not None and Path(out).suffix.lower() not in (".gif", ".png", ".pdf"):
        raise InputError(f"{out}: the name must end in .gif, .png or .pdf")
    (trainer, state), key = restore(results, name, game=game, method=method), jax.random.key(seed)
    default = results.path / "episodes" / f"{name}-{seed}.{'gif' if trainer.animated else 'png'}"
    path = default if out is None else Path(out).expanduser()
    if (kind := path.suffix.lower()[1:]) == "gif":
        return write_whole(path, animate(trainer.episode(state, key)))
    diagrams, pictures = trainer.diagrams(state, key), trainer.pictures()
    if not diagrams and not pictures:
        raise InputError(f"{name} has nothing to show but episodes; end the name in .gif")
    return write_whole(
        path, plots.encode(plots.portrait(name, diagrams, pictures, results.policy(name)), kind)
    )
