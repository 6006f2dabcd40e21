"""Agents that must be trained before a method can start, such as the team that a forward model watches.

What the method needs of them is copied into the run folder, so that it needs no other folder afterwards.
"""

import io
import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from jaxmsg.core.errors import InputError, blame
from jaxmsg.core.files import write_whole
from jaxmsg.core.trainer import Prerequisite, Trainer
from jaxmsg.data.examples import checksum
from jaxmsg.engine import hosts
from jaxmsg.results.folder import RunFolder
from jaxmsg.results.manifest import Manifest

if TYPE_CHECKING:
    from jaxmsg.results.results import Results


def check(manifest: Manifest, trainers: Sequence[Trainer]) -> None:
    """Refuse a folder that cannot supply the agents, before anything is written."""
    for trainer in trainers:
        if (needed := trainer.prerequisite()) and needed.folder:
            _extract(_open(needed.folder), manifest, needed)


def provide(
    folder: RunFolder, manifest: Manifest, trainer: Trainer, train: Callable[[Path, Prerequisite], "Results"]
) -> None:
    """`train(path, prerequisite)` finishes its sweep there, on this sweep's game and seeds."""
    if not (needed := trainer.prerequisite()) or (path := _path(folder.path, needed)).exists():
        return
    results = _open(needed.folder) if needed.folder else train(path.with_suffix(""), needed)
    with hosts.together():
        if hosts.leads():
            np.savez(content := io.BytesIO(), seeds=manifest.seeds, **_extract(results, manifest, needed))
            write_whole(path, content.getvalue())


def supplied(folder: Path, trainer: Trainer, seeds: Sequence[int]) -> list[Trainer]:
    """For each seed, the trainer with what it needs."""
    if not (needed := trainer.prerequisite()):
        return [trainer] * len(seeds)
    with blame(f"the teachers in {(path := _path(folder, needed))} cannot be read"), np.load(path) as saved:
        arrays = dict(saved)
        places = {seed: place for place, seed in enumerate(arrays["seeds"].tolist())}
        return [needed.supply(arrays, places[seed]) for seed in seeds]


def _path(folder: Path, needed: Prerequisite) -> Path:
    name = checksum(json.dumps(needed.identity, sort_keys=True).encode())[:8]
    return RunFolder(folder).teachers / f"{name}.npz"


def _open(source: str) -> "Results":
    from jaxmsg.api.folders import load  # pandas is slow to import

    with blame("teachers.source must be train, script, none or a finished run folder"):
        return load(source)


def _extract(results: "Results", manifest: Manifest, needed: Prerequisite) -> dict[str, Any]:
    """Seed s gets the run with that seed, or else run number s modulo their count."""
    config = results.config
    fitting = [
        index
        for index, setting in enumerate(config.settings)
        if setting.method == needed.method
        and (config.game.name == manifest.game.name or not needed.folder)
        and needed.required.items() <= setting.values.items()
    ]
    if len(fitting) != 1:
        raise InputError(
            f"teachers must come from one setting of {needed.method} on {manifest.game.name}, with the same "
            f"game keys and no teachers of its own; {results.path} has {len(fitting)}"
        )
    runs = {label.seed: label.name for label in config.runs if label.setting == fitting[0]}
    states = []
    for seed in manifest.seeds:
        name = runs.get(seed) or runs[config.seeds[seed % len(runs)]]
        if not (snapshot := results.snapshot(name)).finite:
            raise InputError(f"the teachers {name} in {results.path} diverged")
        states.append(snapshot.state)
    return needed.extract(config.settings[fitting[0]].values, states)
