"""`credibility` and `crossplay`: how trained senders fare with receivers that they did not train with."""

import contextlib
import itertools
import tempfile
import threading
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import jax
import numpy as np
import pandas as pd

from jaxmsg import presets
from jaxmsg.api.folders import Folder, load
from jaxmsg.api.saved import Methods, saved_trainers
from jaxmsg.core import documents
from jaxmsg.core.errors import InputError
from jaxmsg.core.files import write_whole
from jaxmsg.core.keys import configure, values
from jaxmsg.engine.checkpoints import Checkpoints, fill_leaves
from jaxmsg.engine.driver import Driver
from jaxmsg.engine.hardware import Hardware
from jaxmsg.engine.loop import evaluate, evaluation_marks
from jaxmsg.engine.sweep import Run
from jaxmsg.methods.signaling.trainer import SignalingState, SignalingTrainer
from jaxmsg.presets.part_files import register_file
from jaxmsg.results import plots, records
from jaxmsg.results.csv_files import write_csv
from jaxmsg.results.metrics import with_high_ends
from jaxmsg.results.progress import Progress
from jaxmsg.results.results import Results

_TRAINING_KEYS = ("updates", "episodes", "scoring_episodes")
_MOST_RECEIVERS = 1000
_MOST_MATRICES = 12


def credibility(
    folder: Folder,
    receivers: int = 2,
    *,
    set: Mapping[str, Any] | None = None,
    game: presets.GameLike | None = None,
    method: Methods = None,
    progress: bool = True,
) -> pd.DataFrame:
    """Freeze each run's sender, and train `receivers` fresh ones against it, each time from scratch.

    `set` changes the newcomers (`receiver.*`, `updates`, `episodes`, `scoring_episodes`). One row for
    each is returned, and written to the file in `attrs["path"]`. `share_kept` is measured from zero,
    so it is given only where the trained return is positive. `game` and `method` are needed only if
    they were Python objects.
    """
    results = load(folder)
    changes = {key: register_file(value, {}) for key, value in documents.dotted_keys(set or {}).items()}
    for key in changes:
        if not key.startswith("receiver.") and key not in _TRAINING_KEYS:
            raise InputError(
                f"{key}: only receiver.* and {', '.join(_TRAINING_KEYS)} can change for fresh receivers"
            )
    if not 1 <= receivers <= _MOST_RECEIVERS:
        raise InputError(f"receivers={receivers}: must be from 1 to {_MOST_RECEIVERS}")

    runs: list[Run] = []
    rows = []
    for trainer, states in _trained(results, game, method):
        newcomer = configure(trainer, changes)
        if "receiver.discount" in changes:
            newcomer.check_new_run()
        for (number, state), index in itertools.product(states.items(), range(receivers)):
            scheme = state.sender.policy and state.sender.policy.parameters
            seed = np.random.SeedSequence([results.config.runs[number].seed, index]).generate_state(1)[0]
            runs.append(Run(len(runs), int(seed), newcomer.replace(frozen_sender=scheme)))
            rows.append(_labels(results, number) | {"receiver": index})

    bar = Progress(sum(run.env_steps for run in runs), 0, progress)
    with tempfile.TemporaryDirectory() as scratch, contextlib.closing(bar):
        driver = Driver(
            runs, Checkpoints(Path(scratch)), Hardware.detect(results.config.deterministic), np.inf
        )
        driver.train(threading.Event(), bar)
    for run, row in zip(runs, rows, strict=True):
        snapshot = driver.finished[run.number]
        last = len(evaluation_marks(run.trainer.updates, run.trainer.evaluations)) - 1
        row["status"] = records.status(snapshot)
        for name in with_high_ends(run.trainer.reported, snapshot.scores):
            row[name] = snapshot.scores[name][last] if snapshot.finite else np.nan

    table = pd.DataFrame(rows)
    trained = table["run"].map(results.summary.set_index("run")["sender_return"])
    table = table.assign(
        trained_return=trained, share_kept=table["sender_return"] / trained.where(trained > 0)
    )
    # Each kind of newcomer has a file of its own, so that one study never replaces another.
    shown = values(newcomer) | {
        key: value for key, value in changes.items() if isinstance(value, str | float | int)
    }
    name = "".join(f"-{key}={shown.get(key)}" for key in sorted(changes)).replace(":", "-")
    table.attrs["path"] = write_csv(results.path / f"credibility-{receivers}{name}.csv", table)
    return table


def crossplay(
    folder: Folder, *, game: presets.GameLike | None = None, method: Methods = None
) -> pd.DataFrame:
    """Score each seed's sender with each seed's receivers, within every setting, with no training.

    One row for each pair is returned and written to `crossplay.csv`; `crossplay.png` has the matrices.
    """
    results, tables = load(folder), []
    for trainer, states in _trained(results, game, method):
        rows = []
        for (sender, speaking), (receiver, hearing) in itertools.product(states.items(), repeat=2):
            scores = jax.device_get(evaluate(trainer, speaking._replace(receivers=hearing.receivers)))
            pair = {"receiver_seed": results.config.runs[receiver].seed}
            shown = {name: scores[name][()] for name in with_high_ends(trainer.reported, scores)}
            rows.append(_labels(results, sender) | pair | shown)
        tables.append(pd.DataFrame(rows).rename(columns={"seed": "sender_seed"}))

    table = pd.concat(tables, ignore_index=True)
    by, shown = [*results.setting_columns, "sender_seed", "receiver_seed"], pd.concat(tables[:_MOST_MATRICES])
    figure = plots.heatmaps(shown, by, "receiver_seed", "sender_seed", results.config.reported[:2])
    write_whole(results.path / "crossplay.png", plots.encode(figure, "png"))
    table.attrs["path"] = write_csv(results.path / "crossplay.csv", table)
    return table


def _labels(results: Results, number: int) -> dict[str, Any]:
    return records.identity(results.config, number) | results.config.swept_values(
        results.config.runs[number].setting
    )


def _trained(
    results: Results, game: presets.GameLike | None, method: Methods
) -> Iterator[tuple[SignalingTrainer, dict[int, SignalingState]]]:
    """Each setting's trainer, with the final states of its runs that did not diverge, by number."""
    results.run_number(None)  # raises if every run diverged
    for setting, trainer in enumerate(saved_trainers(results.config, game, method)):
        if not isinstance(trainer, SignalingTrainer):
            raise InputError(f"{results.path} is not a sweep of a signaling game")
        template = jax.eval_shape(trainer.init, jax.random.PRNGKey(0))
        snapshots = (
            results.snapshot(label.name) for label in results.config.runs if label.setting == setting
        )
        if states := {
            int(each.number): fill_leaves(template, each.state) for each in snapshots if each.finite
        }:
            yield trainer, states
