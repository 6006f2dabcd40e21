"""What a user asks `train` for: a config file, overridden by arguments, and planned into runs."""

import importlib.metadata
import itertools
import math
import os
import uuid
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pydantic

from jaxmsg.core import documents
from jaxmsg.core.errors import InputError, blame
from jaxmsg.core.keys import load, values
from jaxmsg.core.trainer import Trainer
from jaxmsg.presets import GameSpec
from jaxmsg.presets.part_files import IN_A_FILE, register_file
from jaxmsg.results.manifest import Manifest, Setting, Source

MOST_RUNS = 100_000
_Seed = Annotated[int, pydantic.Field(ge=0, lt=2**32)]


class Request(pydantic.BaseModel):
    game: Any = None
    method: Any = None
    seeds: Any = 8
    set: dict[str, Any] = {}
    sweep: dict[str, Any] = {}
    out: Path | None = None
    wandb: bool = False
    deterministic: bool = False
    runs_per_device: int | None = pydantic.Field(None, ge=1)

    @pydantic.field_validator("set", "sweep")
    @classmethod
    def _dotted(cls, table: dict[str, Any]) -> dict[str, Any]:
        return documents.dotted_keys(table)


class _Seeds(pydantic.BaseModel):
    seeds: list[_Seed] = pydantic.Field(min_length=1)


def gather(config: str | os.PathLike[str] | None, **arguments: Any) -> Request:
    """A key that an argument sets or sweeps replaces whatever the file says of it."""
    given = _request({name: value for name, value in arguments.items() if value is not None})
    if config is not None:
        base = _read(Path(config).expanduser())
        overridden = given.set.keys() | given.sweep.keys()
        changes = {name: getattr(given, name) for name in given.model_fields_set}
        for name in ("set", "sweep"):
            kept = {key: value for key, value in getattr(base, name).items() if key not in overridden}
            changes[name] = kept | getattr(given, name)
        given = base.model_copy(update=changes)
    if given.game is None:
        raise InputError("name a game; `jaxmsg list` shows the built-in ones")
    return given


def _request(document: Any) -> Request:
    request = documents.validate(Request, document)
    if both := request.set.keys() & request.sweep.keys():
        raise InputError(f"{min(both)} is both set and swept")
    return request


def _read(path: Path) -> Request:
    def beside(value: Any) -> Any:
        in_a_file = isinstance(value, str) and IN_A_FILE.fullmatch(value)
        return str(path.parent / Path(value).expanduser()) if in_a_file else value

    document = documents.parse(path)
    with blame(str(path)):
        request = _request(document)
    if isinstance(request.game, str) and "." in request.game:  # a path, which is relative to the file
        request.game = str(path.parent / Path(request.game).expanduser())
    if isinstance(request.method, str | list):
        named = _listed("method", request.method)
        request.method = [beside(name) for name in named]
    request.set = {key: beside(value) for key, value in request.set.items()}
    request.sweep = {key: [*map(beside, _listed(key, options))] for key, options in request.sweep.items()}
    return request


def plan(request: Request, spec: GameSpec) -> tuple[Manifest, list[Trainer]]:
    """Validate everything on the host. The trainers are in the order of the manifest's settings."""
    methods = []
    for given in [None] if request.method is None else _listed("method", request.method):
        spec, name = spec.offering(given)
        methods.append(name)
    _distinct("method", methods)
    seeds = _seeds(request.seeds)
    files: dict[str, Source] = {}
    fixed = {key: register_file(value, files) for key, value in request.set.items()}
    axes = {
        key: [register_file(each, files) for each in _listed(key, options)]
        for key, options in request.sweep.items()
    }
    if (runs := len(methods) * len(seeds) * math.prod(map(len, axes.values()))) > MOST_RUNS:
        raise InputError(f"the sweep has {runs:,} runs, over the limit of {MOST_RUNS:,}")

    points = list(itertools.product(methods, itertools.product(*axes.values())))
    asked = [(method, fixed | dict(zip(axes, point, strict=True))) for method, point in points]
    # A key need only belong to one of the settings: a user's part may be swept beside one of ours.
    trainers = [spec.trainer(method, changes, optional=changes) for method, changes in asked]
    spec.trainer(*asked[0], optional={key for trainer in trainers for key in values(trainer)})
    trainers = load(trainers)
    for trainer in trainers:
        trainer.check_new_run()
    settings = [
        Setting(method=method, values=values(trainer), steps_per_update=trainer.steps_per_update)
        for (method, _), trainer in zip(points, trainers, strict=True)
    ]
    reported = [name for name in trainers[0].reported if all(name in other.reported for other in trainers)]
    if any([trainer.reported[0]] != reported[:1] for trainer in trainers):
        raise InputError("these methods lead with different metrics, so they cannot share a sweep")
    for key, options in axes.items():
        if 0 < len({setting.values[key] for setting in settings if key in setting.values}) < len(options):
            raise InputError(f"{key}: a value is swept twice")
    manifest = Manifest(
        id=uuid.uuid4().hex,
        versions={
            name: importlib.metadata.version(name) for name in ("jaxmsg", "jax", "jaxlib", "flax", "optax")
        },
        game=spec.source,
        own_methods=dict(spec.sources),
        own_parts=files,
        seeds=seeds,
        swept=list(axes),
        reported=reported,
        deterministic=request.deterministic,
        runs_per_device=request.runs_per_device,
        wandb=request.wandb,
        settings=settings,
    )
    return manifest, trainers


def _listed(name: str, options: Any) -> list[Any]:
    if isinstance(options, str):
        options = options.split(",")
    elif hasattr(options, "tolist"):
        options = options.tolist()
    listed = list(options) if isinstance(options, Iterable) else [options]
    if not listed:
        raise InputError(f"{name}: give at least one value")
    return listed


def _distinct(name: str, options: list[Any]) -> list[Any]:
    if len(set(options)) < len(options):
        raise InputError(f"{name}: a value is given twice")
    return options


def _seeds(given: Any) -> list[int]:
    if isinstance(given, int | np.integer):
        if not 1 <= given <= MOST_RUNS:
            raise InputError(f"seeds={given}: must be from 1 to {MOST_RUNS:,}")
        return list(range(given))
    if isinstance(given, str) or not isinstance(given, Iterable):
        raise InputError(f"seeds={given!r}: must be a count or a list of seeds")
    return _distinct(
        "seeds", documents.validate(_Seeds, {"seeds": list(itertools.islice(given, MOST_RUNS + 1))}).seeds
    )
