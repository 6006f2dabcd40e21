"""config.json: everything that defines a sweep, with every default resolved."""

import functools
from typing import Any, NamedTuple

import pydantic

FORMAT = 2


class Source(pydantic.BaseModel):
    """Where a game, a method or a part came from. With no optional field, it was a Python object."""

    name: str
    built_in: bool = False
    tables: dict[str, Any] | None = None
    path: str | None = None
    sha256: str | None = None
    imports: dict[str, str] = {}  # the checksum of each file that it imports, by its path from that folder


class Setting(pydantic.BaseModel):
    """One method at one point of the sweep. It stands for every value of the swept keys that are `unread`."""

    method: str
    values: dict[str, Any]
    steps_per_update: int
    unread: list[str] = []

    def swept_value(self, key: str) -> Any:
        if key in self.unread or key not in self.values:
            return "any"
        return "auto" if self.values[key] is None else self.values[key]


class RunLabel(NamedTuple):
    name: str
    setting: int
    seed: int


class Manifest(pydantic.BaseModel):
    format: int = FORMAT
    id: str
    versions: dict[str, str]
    game: Source
    own_methods: dict[str, Source] = {}
    own_parts: dict[str, Source] = {}
    seeds: list[int]
    swept: list[str]
    reported: list[str]
    deterministic: bool
    runs_per_device: int | None = None
    wandb: bool
    settings: list[Setting]

    @functools.cached_property
    def runs(self) -> list[RunLabel]:
        """Every setting with every seed. A run's place in this list is its number."""
        labels, seen = [], dict.fromkeys((setting.method for setting in self.settings), 0)
        for index, setting in enumerate(self.settings):
            prefix = f"{setting.method}-{seen[setting.method]}" if self.swept else setting.method
            seen[setting.method] += 1
            labels += [RunLabel(f"{prefix}-seed{seed}", index, seed) for seed in self.seeds]
        return labels

    def swept_values(self, setting: int) -> dict[str, Any]:
        return {key: self.settings[setting].swept_value(key) for key in self.swept}
