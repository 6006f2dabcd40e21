"""Frozen, typed settings that are also pytrees."""

import dataclasses
import functools
import inspect
import typing
from typing import Any, Self, TypeVar, dataclass_transform

import jax

T = TypeVar("T")
_NUMBERS = (float, float | None)
ARRAYS = (jax.Array, jax.Array | None)


def setting(default: T, meaning: str, *, traced: bool = False, key: str = "", **limits: float) -> T:
    """A field with its meaning and pydantic's limits (`gt`, `ge`, `lt`, `le`).

    Floats are always traced; `traced` adds an integer that fixes no shape. `key` names a field
    differently from its attribute.
    """
    metadata = {"meaning": meaning, "limits": limits, "traced": traced, "key": key}
    return dataclasses.field(default=default, metadata=metadata)


@dataclass_transform(frozen_default=True, kw_only_default=True)
class Settings:
    """Subclasses are frozen dataclasses and pytrees.

    Floats, arrays and nested settings are traced, so a sweep over them compiles once. Every other
    field is static. Arrays, and fields whose names start with `_`, have no key.
    """

    def __init_subclass__(cls) -> None:
        inherited = {field.name: field for base in cls.__mro__[:0:-1] for field in _declared(base)}
        for name, field in inherited.items():
            # A new default keeps the key's type, meaning and limits, even if it is not annotated.
            default = vars(cls).get(name, field)
            if not isinstance(default, dataclasses.Field) and not hasattr(default, "__get__"):
                setattr(cls, name, dataclasses.field(default=default, metadata=field.metadata))
                cls.__annotations__ = {name: field.type} | inspect.get_annotations(cls)
        dataclasses.dataclass(frozen=True, kw_only=True)(cls)
        traced = [
            field.name
            for field, kind in typed_fields(cls)
            if kind in _NUMBERS + ARRAYS or is_group(kind) or field.metadata.get("traced")
        ]
        static = [field.name for field, _ in typed_fields(cls) if field.name not in traced]
        jax.tree_util.register_dataclass(cls, data_fields=traced, meta_fields=static)

    def __new__(cls, **given: Any) -> Self:
        settings = super().__new__(cls)
        vars(settings)["_given"] = frozenset(given)  # a value that was typed beats a game's default
        return settings

    def replace(self, **changes: Any) -> Self:
        changed = dataclasses.replace(self, **changes)  # type: ignore[type-var]
        vars(changed)["_given"] = vars(self)["_given"].union(changes)
        return changed

    def check(self) -> None:
        """Raise InputError if fields contradict each other. Runs on the host, before tracing."""

    def loaded(self) -> Self:
        """A copy that holds whatever its keys name on disk. Runs on the host, after `check`."""
        return self


_type_hints: Any = functools.cache(typing.get_type_hints)


def typed_fields(cls: Any) -> list[tuple[dataclasses.Field[Any], Any]]:
    kinds = _type_hints(cls)
    return [(field, kinds[field.name]) for field in dataclasses.fields(cls)]


def _declared(cls: type) -> tuple[dataclasses.Field[Any], ...]:
    return dataclasses.fields(cls) if dataclasses.is_dataclass(cls) else ()


def is_group(kind: Any) -> bool:
    return isinstance(kind, type) and issubclass(kind, Settings)
