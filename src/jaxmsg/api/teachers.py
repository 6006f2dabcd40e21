"""Trained teams that a method watches or plays beside.

Their weights are copied into the run folder, so that it needs no other folder afterwards.
"""

import io
import json
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from jaxmsg.data.examples import checksum
from jaxmsg.engine import hosts
from jaxmsg.engine.trainer import Trainer
from jaxmsg.errors import InputError, blame
from jaxmsg.files import write_whole
from jaxmsg.methods.rfm.teachers import Teachers
from jaxmsg.results.folder import RunFolder
from jaxmsg.results.manifest import Manifest
from jaxmsg.settings import keys

if TYPE_CHECKING:
    from jaxmsg.results.results import Results


def check(manifest: Manifest, trainers: Sequence[Any]) -> None:
    """Refuse a folder that cannot supply teachers, before anything is written."""
    for trainer in trainers:
        if _needs_weights(trainer) and trainer.teachers.source != "train":
            _team(_open(trainer.teachers.source), manifest, trainer)


def provide(
    folder: RunFolder, manifest: Manifest, trainer: Any, train: Callable[[Path, Mapping[str, Any]], "Results"]
) -> None:
    """`train(path, keys)` finishes a sweep of a2c there, on this sweep's game and seeds."""
    if not _needs_weights(trainer) or (path := _path(folder.path, trainer)).exists():
        return
    if trainer.teachers.source == "train":
        length = {"updates": trainer.teachers.updates} if trainer.teachers.updates else {}
        results = train(path.with_suffix(""), _game_keys(trainer) | length)
    else:
        results = _open(trainer.teachers.source)
    with hosts.together():
        if hosts.leads():
            np.savez(content := io.BytesIO(), **_team(results, manifest, trainer))
            write_whole(path, content.getvalue())


def taught(folder: Path, trainer: Any, seeds: Sequence[int]) -> list[Trainer]:
    """For each seed, the trainer with its teachers' weights."""
    if not _needs_weights(trainer):
        return [trainer] * len(seeds)
    with blame(f"the teachers in {(path := _path(folder, trainer))} cannot be read"), np.load(path) as saved:
        teams = dict(zip(saved["seeds"].tolist(), saved["parameters"], strict=True))
        hidden = tuple(saved["hidden"].tolist())
    return [trainer.replace(teachers=trainer.teachers.holding(teams[seed], hidden)) for seed in seeds]


def stand_in(trainer: Any) -> tuple[Trainer, Path | None]:
    """The trainer with blank teachers, so that it can be traced, and what identifies its real ones."""
    if not _needs_weights(trainer):
        return trainer, None
    return trainer.replace(teachers=trainer.teachers.blank(trainer.game)), _path(Path(), trainer)


def _needs_weights(trainer: Any) -> bool:
    return isinstance(teachers := getattr(trainer, "teachers", None), Teachers) and teachers.need_weights


def _game_keys(trainer: Any) -> dict[str, Any]:
    return json.loads(json.dumps({key.name: key.value for key in keys(trainer.game, "game.")}))


def _path(folder: Path, trainer: Any) -> Path:
    """Settings that would get the same teachers share them."""
    identity = json.dumps(
        [_game_keys(trainer), trainer.teachers.source, trainer.teachers.updates], sort_keys=True
    )
    return RunFolder(folder).teachers / f"{checksum(identity.encode())[:8]}.npz"


def _open(source: str) -> "Results":
    from jaxmsg.api.folders import load  # pandas is slow to import

    with blame("teachers.source must be train, script, none or a finished run folder"):
        return load(source)


def _team(results: "Results", manifest: Manifest, trainer: Any) -> dict[str, Any]:
    """A seed gets the run with its own seed, or else the one at its place, counting round."""
    wanted, config = _game_keys(trainer), results.config
    fitting = [
        index
        for index, setting in enumerate(config.settings)
        if (setting.method, setting.values.get("teachers.source")) == ("a2c", "none")
        and (config.game.name == manifest.game.name or trainer.teachers.source == "train")
        and wanted.items() <= setting.values.items()
    ]
    if len(fitting) != 1:
        raise InputError(
            f"teachers must come from one setting of a2c on {manifest.game.name}, with the same game keys "
            f"and no teachers of its own; {results.path} has {len(fitting)}"
        )
    runs = {label.seed: label.name for label in config.runs if label.setting == fitting[0]}
    teams = []
    for seed in manifest.seeds:
        name = runs.get(seed) or runs[config.seeds[seed % len(runs)]]
        if not (snapshot := results.snapshot(name)).finite:
            raise InputError(f"the teachers {name} in {results.path} diverged")
        teams.append(snapshot.state["weights:parameters"])
    values = config.settings[fitting[0]].values
    return {
        "seeds": manifest.seeds,
        "parameters": teams,
        "hidden": [values["agent.width"]] * values["agent.depth"],
    }
